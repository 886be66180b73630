FROM rust:1.95-slim-bookworm AS build
# librdkafka is compiled from source, against the system's OpenSSL and zlib.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ make perl pkg-config libssl-dev zlib1g-dev
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --package penstock \
    && install -D target/release/penstock /image/usr/bin/penstock \
    && install -D --mode 644 --target-directory /image/usr/lib/"$(gcc -print-multiarch)" \
        /usr/lib/"$(gcc -print-multiarch)"/libz.so.1

# glibc, libgcc, OpenSSL and the CA certificates; no shell and no package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /image /
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
# A number, so that kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/usr/bin/penstock"]
