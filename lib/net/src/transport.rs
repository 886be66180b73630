//! Connections to one origin: TLS, the pool, timeouts and bounded replies.

use std::time::Duration;

use penstock_crds::Tls;
use penstock_manifest::Secrets;
use reqwest::{Certificate, Client, ClientBuilder, Identity, Request, Url};
use url::Host;

use crate::{Failure, Response, Rotating, Service, Symptom, read_secret};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Transport {
    pub service: Service,
    pub timeout: Duration,
    pub body_limit: usize,
    pool: Rotating<Client>,
}

/// What `tls.ca` does to the system's certificates.
#[derive(Clone, Copy)]
pub(crate) enum SystemRoots {
    Replaced,
    Kept,
}

impl Transport {
    pub fn new(
        service: Service,
        url: &Url,
        tls: &Tls,
        roots: SystemRoots,
        secrets: &Secrets,
    ) -> Self {
        let build = {
            let (service, url, tls) = (service.clone(), url.clone(), tls.clone());
            move |secrets: &Secrets| {
                let builder = match url.scheme() {
                    "https" => secure(builder(&url), &service, &tls, roots, secrets)?,
                    // Loading the system's certificates costs memory, and fails where there are none. The client
                    // copies each request in case HTTP/2 turns it away unread, and speaks that only over TLS.
                    _ => builder(&url).tls_certs_only([]).retry(reqwest::retry::never()),
                };
                builder.build().map_err(|_| {
                    let wanted =
                        "a CA, unless the system has some, and a key that matches its certificate";
                    service.unusable("tls", wanted)
                })
            }
        };
        let references = [&tls.ca, &tls.certificate, &tls.key].into_iter().flatten();
        let pool = Rotating::new(secrets, references, build);
        Self { service, timeout: Duration::from_secs(15), body_limit: 64 << 10, pool }
    }

    pub async fn send(&self, request: Request) -> Result<Response, Failure> {
        self.send_with_limit(request, self.body_limit).await
    }

    pub async fn send_with_limit(
        &self,
        mut request: Request,
        body_limit: usize,
    ) -> Result<Response, Failure> {
        *request.timeout_mut() = Some(self.timeout);
        let unreachable = |error: reqwest::Error| {
            let symptom =
                if error.is_connect() { Symptom::NoConnection } else { Symptom::NoAnswer };
            self.service.unreachable(&error, self.timeout).with_symptom(symptom)
        };
        let mut reply = self.pool.get()?.execute(request).await.map_err(unreachable)?;
        let mut body = Vec::new();
        let incomplete = loop {
            match reply.chunk().await {
                Ok(None) => break None,
                Ok(Some(chunk)) => {
                    let room = body_limit - body.len();
                    body.extend_from_slice(&chunk[..chunk.len().min(room)]);
                    if chunk.len() > room {
                        let what = format!("more than {} KiB", body_limit >> 10);
                        break Some(self.service.unexpected(&what));
                    }
                }
                Err(error) => break Some(unreachable(error)),
            }
        };
        let headers = std::mem::take(reply.headers_mut());
        Ok(Response { status: reply.status(), headers, body, incomplete })
    }
}

fn builder(url: &Url) -> ClientBuilder {
    let builder = Client::builder()
        .user_agent(concat!("penstock/", env!("CARGO_PKG_VERSION")))
        // A followed redirect turns a POST into a GET whose 200 looks like delivery.
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        // All HTTP/2 requests share one connection, which a timeout alone never replaces.
        .http2_keep_alive_interval(Duration::from_secs(20))
        .http2_keep_alive_timeout(CONNECT_TIMEOUT);
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if is_local { builder.no_proxy() } else { builder }
}

fn secure(
    mut builder: ClientBuilder,
    service: &Service,
    tls: &Tls,
    roots: SystemRoots,
    secrets: &Secrets,
) -> Result<ClientBuilder, Failure> {
    if let Some(ca) = &tls.ca {
        let trusted = Certificate::from_pem_bundle(read_secret(secrets, ca)?.expose().as_bytes());
        let trusted = trusted.ok().filter(|trusted| !trusted.is_empty());
        let trusted = trusted.ok_or_else(|| service.unusable("tls.ca", "PEM certificates"))?;
        builder = match roots {
            SystemRoots::Replaced => builder.tls_certs_only(trusted),
            SystemRoots::Kept => builder.tls_certs_merge(trusted),
        };
    }
    if tls.certificate.is_some() || tls.key.is_some() {
        let mut pem = String::new();
        for part in [&tls.certificate, &tls.key].into_iter().flatten() {
            pem.extend([read_secret(secrets, part)?.expose(), "\n"]);
        }
        let unusable = |_| service.unusable("tls", "a PEM certificate and its unencrypted PEM key");
        builder = builder.identity(Identity::from_pem(pem.as_bytes()).map_err(unusable)?);
    }
    Ok(builder)
}
