//! The sink's client, which is made anew when a URL from a Secret changes.

use std::sync::Arc;

use penstock_crds::HttpSink;
use penstock_manifest::Secrets;
use penstock_net::{Failure, HttpClient, Rotating, Service, read_secret};

use super::encode::header_name;

pub enum Endpoint {
    Fixed(Arc<HttpClient>),
    FromSecret(Rotating<HttpClient>),
}

impl Endpoint {
    pub fn new(sink: &str, settings: &HttpSink, secrets: &Secrets) -> Result<Self, Failure> {
        let service = Service::sink(sink, "http");
        let Some(reference) = &settings.url_from else {
            let url = settings.url.as_deref().unwrap_or_default();
            return Ok(Self::Fixed(client(service, url, settings, secrets)?.into()));
        };
        let (wanted, settings) = (reference.clone(), settings.clone());
        Ok(Self::FromSecret(Rotating::new(secrets, [reference], move |secrets| {
            let url = read_secret(secrets, &wanted)?;
            client(service.clone().concealed(), url.expose(), &settings, secrets)
        })))
    }

    pub fn client(&self) -> Result<Arc<HttpClient>, Failure> {
        match self {
            Self::Fixed(client) => Ok(client.clone()),
            Self::FromSecret(client) => client.get(),
        }
    }
}

fn client(
    service: Service,
    url: &str,
    settings: &HttpSink,
    secrets: &Secrets,
) -> Result<HttpClient, Failure> {
    let (tls, auth) = (settings.tls.as_ref(), settings.auth.as_ref());
    let mut client = HttpClient::new(service, url, tls, auth, secrets)?;
    if let Some(timeout) = settings.timeout {
        client = client.with_timeout(timeout.0);
    }
    for header in &settings.headers {
        if let Some(secret) = &header.value_from {
            client = client.with_secret_header(header_name(&header.name)?, secret);
        }
    }
    Ok(client)
}
