//! Classes what went wrong with an HTTP service, and words it. A message names the host, but never the path, query,
//! credential or body.

use std::{io, time::Duration};

use http::StatusCode;
use rustls::CertificateError;
use url::Url;

use crate::{
    Class, Failure, Symptom,
    send_error::{SendError, cause},
};

const GLUE: &str = "registry.glue";

/// What a client talks to, as messages name it.
#[derive(Clone, Debug)]
pub struct Service {
    role: Role,
    name: String,
    /// The block of settings that holds the URL, `tls` and `auth`.
    settings: String,
    /// Whether its URL comes from a Secret, so that not even its host may be named.
    is_concealed: bool,
    /// The field of the block that holds the URL, if it is not the usual one.
    url_field: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Registry,
    Sink,
    Token,
}

macro_rules! reason {
    ($service:expr, $cause:literal) => {
        match $service.role {
            Role::Registry => concat!("Registry", $cause),
            Role::Sink => concat!("Sink", $cause),
            Role::Token => concat!("TokenEndpoint", $cause),
        }
    };
}

impl Service {
    pub fn registry() -> Self {
        Self {
            role: Role::Registry,
            name: "the registry".into(),
            settings: "registry".into(),
            is_concealed: false,
            url_field: None,
        }
    }

    /// `block` is the sink's field in the manifest, such as `http`.
    pub fn sink(name: &str, block: &str) -> Self {
        Self {
            role: Role::Sink,
            name: format!("sink {name}"),
            settings: block.into(),
            is_concealed: false,
            url_field: None,
        }
    }

    /// AWS Glue's registry, whose address is `registry.glue.endpoint` if it is not the region's.
    pub fn glue() -> Self {
        Self {
            role: Role::Registry,
            name: "AWS Glue".into(),
            settings: GLUE.into(),
            is_concealed: false,
            url_field: None,
        }
    }

    /// Names the service's host in all later messages.
    pub fn at(self, address: &str) -> Self {
        Self { name: format!("{} at {address}", self.name), ..self }
    }

    /// `settings` is the block whose `auth.oauth` names the endpoint.
    pub(crate) fn token_endpoint(settings: &str) -> Self {
        Self {
            role: Role::Token,
            name: "the token endpoint".into(),
            settings: settings.into(),
            is_concealed: false,
            url_field: None,
        }
    }

    pub fn with_url_field(self, field: &'static str) -> Self {
        Self { url_field: Some(field), ..self }
    }

    /// For a service whose URL is in the setting `urlFrom`.
    pub fn concealed(self) -> Self {
        Self { is_concealed: true, ..self }
    }

    pub(crate) fn is_concealed(&self) -> bool {
        self.is_concealed
    }

    pub(crate) fn settings(&self) -> &str {
        &self.settings
    }

    fn url_setting(&self) -> String {
        let field = match self.role {
            Role::Token => "auth.oauth.tokenUrl",
            Role::Registry if self.settings == GLUE => "region (or endpoint)",
            Role::Registry => "url (or --registry)",
            Role::Sink if self.is_concealed => "urlFrom",
            Role::Sink => "url",
        };
        format!("{}.{}", self.settings, self.url_field.unwrap_or(field))
    }

    /// Parses the service's URL, and names its host in all later messages.
    pub(crate) fn locate(self, url: &str) -> Result<(Self, Url), Failure> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(url) = url else {
            let message = format!("the address of {} is not a URL", self.name);
            let fix = format!("start {} with http:// or https://", self.url_setting());
            return Err(Failure::misconfiguration("InvalidUrl", message, fix));
        };
        let service =
            if self.is_concealed { self } else { self.at(&url.origin().ascii_serialization()) };
        Ok((service, url))
    }

    /// For a URL that is valid in a browser, but not in HTTP.
    pub(crate) fn invalid_url(&self) -> Failure {
        let message = format!(
            "the address of {} is too long, or has a character that needs escaping",
            self.name
        );
        Failure::misconfiguration("InvalidUrl", message, format!("check {}", self.url_setting()))
    }

    pub(crate) fn unusable(&self, field: &str, wanted: &str) -> Failure {
        let message = format!("{}.{field} cannot be used for {}", self.settings, self.name);
        Failure::misconfiguration("SecretInvalid", message, format!("it must hold {wanted}"))
    }

    /// Only a sink can blame a record.
    pub fn refusal(&self, status: StatusCode) -> Failure {
        let words = status.canonical_reason().unwrap_or_default();
        let message = format!("{} answered {} {words}", self.name, status.as_u16());
        let (settings, url) = (&self.settings, self.url_setting());
        let wrong = |reason, fix| (Class::Misconfiguration, reason, fix);
        let (class, reason, fix) = match (status.as_u16(), self.role) {
            (429, Role::Sink) => (
                Class::Outage,
                "SinkThrottled",
                "if that lasts, lower the sink's maxInFlight or maxRequestsPerSecond".into(),
            ),
            (429, _) => (Class::Outage, reason!(self, "Throttled"), String::new()),
            (408 | 425 | 500..=599, _) => {
                (Class::Outage, reason!(self, "Unavailable"), String::new())
            }
            (400 | 413 | 415 | 422, Role::Sink) => {
                (Class::BadRecord, "SinkRefusedRecord", String::new())
            }
            (400 | 401 | 403, Role::Token) => wrong(
                "TokenRefused",
                format!("check the client and scope in {settings}.auth.oauth"),
            ),
            (401, _) => wrong(
                reason!(self, "Unauthorized"),
                format!("check the credentials in {settings}.auth"),
            ),
            (403, _) => wrong(
                reason!(self, "Forbidden"),
                format!("grant access to the identity in {settings}.auth"),
            ),
            (300..=399, _) => wrong(
                reason!(self, "Redirected"),
                format!("redirects are never followed: set {url} to the final address"),
            ),
            (404 | 410, _) => wrong(reason!(self, "NotFound"), format!("check {url}")),
            _ => wrong(reason!(self, "UnexpectedReply"), format!("check {url}")),
        };
        Failure::new(class, reason, message.trim_end())
            .with_fix(fix)
            .with_symptom(Symptom::of_status(status.as_u16()))
    }

    /// For a reply that is not what the service's API gives: `what` follows "answered with".
    pub fn unexpected(&self, what: &str) -> Failure {
        let message = format!("{} answered with {what}", self.name);
        let fix = format!("check {}", self.url_setting());
        Failure::misconfiguration(reason!(self, "UnexpectedReply"), message, fix)
    }

    pub(crate) fn unreachable(&self, error: &SendError, timeout: Duration) -> Failure {
        if let Some(failure) = self.tls_failure_in(error) {
            return failure;
        }
        let name = &self.name;
        if error.is_timeout() && !error.is_connect() {
            let message = format!("{name} did not answer within {timeout:?}");
            let failure = Failure::outage(reason!(self, "TimedOut"), message);
            return match self.role {
                Role::Sink => {
                    failure.with_fix(format!("if it needs longer, raise {}.timeout", self.settings))
                }
                Role::Registry | Role::Token => failure,
            };
        }
        let why = match cause::<io::Error>(error) {
            _ if error.is_dns() => "its name does not resolve".into(),
            _ if error.is_timeout() => "connecting timed out".into(),
            Some(error) if error.raw_os_error().is_some() => error.kind().to_string(),
            _ => "the connection ended before a whole reply".into(),
        };
        let url = self.url_setting();
        let fix = match error.is_dns() {
            true => format!("check the host name in {url}"),
            false => {
                format!("if that lasts, check that it is running, and the host and port in {url}")
            }
        };
        Failure::outage(reason!(self, "Unreachable"), format!("cannot reach {name}: {why}"))
            .with_fix(fix)
    }

    /// Words a failed handshake, if that is among the error's causes.
    pub fn tls_failure_in(&self, error: &(dyn std::error::Error + 'static)) -> Option<Failure> {
        use rustls::{AlertDescription as Alert, Error::*};
        let (settings, url) = (&self.settings, self.url_setting());
        let (why, fix) = match cause::<rustls::Error>(error)? {
            InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. })
                if presented.is_empty() =>
            {
                (
                    "its certificate names no host",
                    "issue it again with the host in subjectAltName; the common name is not read"
                        .into(),
                )
            }
            InvalidCertificate(
                CertificateError::InvalidPurpose | CertificateError::InvalidPurposeContext { .. },
            ) => (
                "its certificate is not one for a server",
                "issue it again with the usage serverAuth".into(),
            ),
            InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            ) => ("its certificate is for another name", format!("check {url}")),
            InvalidCertificate(
                CertificateError::Expired | CertificateError::ExpiredContext { .. },
            ) => ("its certificate has expired", "renew the certificate".into()),
            InvalidCertificate(_) => (
                "its certificate is not trusted",
                format!(
                    "set {settings}.tls.ca to the CA that signed it, or to the certificate itself if it is self-signed"
                ),
            ),
            AlertReceived(Alert::InternalError) => return None,
            AlertReceived(_) => (
                "it refused the handshake",
                format!("check {settings}.tls.certificate and {settings}.tls.key"),
            ),
            InvalidMessage(_) => {
                ("it does not speak TLS", format!("check the scheme and port in {url}"))
            }
            PeerIncompatible(_) => {
                ("it offers nothing that is safe to use", "turn on TLS 1.2 or 1.3 there".into())
            }
            _ => return None,
        };
        let message = format!("no TLS connection to {}: {why}", self.name);
        Some(Failure::misconfiguration(reason!(self, "TlsFailed"), message, fix))
    }
}
