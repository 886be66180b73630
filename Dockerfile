FROM rust:1.95-slim-trixie AS build
# librdkafka is compiled from source, against the system's OpenSSL and zlib.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ make perl pkg-config libssl-dev zlib1g-dev
WORKDIR /source
COPY . .
# Debian 13's OpenSSL needs zstd as well as zlib.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --package penstock \
    && install -D target/release/penstock /image/usr/bin/penstock \
    && libraries=/usr/lib/"$(gcc -print-multiarch)" \
    && install -D --mode 644 --target-directory /image"$libraries" "$libraries"/libz.so.1 "$libraries"/libzstd.so.1

# glibc, libgcc, OpenSSL and the CA certificates; no shell and no package manager.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /image /
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
# A number, so that kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/usr/bin/penstock"]
