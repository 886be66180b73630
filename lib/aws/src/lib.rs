//! The AWS credential chain, loaded on first use, and Signature Version 4.

mod chain;
mod client;

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use aws_config::meta::credentials::CredentialsProviderChain;
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, SharedCredentialsProvider, error::CredentialsError, future},
};
use aws_sigv4::{
    http_request::{
        self, PayloadChecksumKind, SignableBody, SignableRequest, SignatureLocation,
        SigningInstructions, SigningSettings,
    },
    sign::v4::SigningParams,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
pub use client::{bounded, http_client};
use penstock_net::{Failure, Request, Url, header::HeaderValue};
use tokio::sync::Mutex;

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(300);
/// However many requests need credentials, the chain is asked no more often than this.
const PAUSE: Duration = Duration::from_secs(5);
const CHAIN_TIMEOUT: Duration = Duration::from_secs(10);
const MSK_TOKEN_LIFETIME: Duration = Duration::from_secs(900);

/// Clones share their credentials.
#[derive(Clone)]
pub struct Aws {
    region: String,
    chain: Arc<OnceLock<CredentialsProviderChain>>,
    latest: Arc<Mutex<Option<Answer>>>,
}

struct Answer {
    credentials: Result<Credentials, Failure>,
    /// `None` for credentials that never expire.
    ask_again_at: Option<SystemTime>,
}

impl Aws {
    pub fn new(region: &str) -> Self {
        Self { region: region.into(), chain: Arc::default(), latest: Arc::default() }
    }

    /// For an SDK client.
    pub fn provider(&self) -> SharedCredentialsProvider {
        SharedCredentialsProvider::new(self.clone())
    }

    /// Credentials that cannot be renewed go on serving until they expire.
    pub async fn credentials(&self) -> Result<Credentials, Failure> {
        let mut latest = self.latest.lock().await;
        if let Some(answer) =
            latest.as_ref().filter(|it| it.ask_again_at.is_none_or(|at| SystemTime::now() < at))
        {
            return answer.credentials.clone();
        }
        let asked = Box::pin(self.ask_chain()).await;
        let now = SystemTime::now();
        let previous = latest.take().and_then(|answer| answer.credentials.ok());
        let credentials =
            asked.or_else(|failure| previous.filter(|it| it.expiry() > Some(now)).ok_or(failure));
        let due = credentials
            .as_ref()
            .map_or(Some(now), |it| it.expiry().map(|at| at - RENEW_BEFORE_EXPIRY));
        *latest = Some(Answer {
            credentials: credentials.clone(),
            ask_again_at: due.map(|at| at.max(now + PAUSE)),
        });
        credentials
    }

    async fn ask_chain(&self) -> Result<Credentials, Failure> {
        let chain = self.chain.get_or_init(|| chain::build(&self.region));
        let message = match tokio::time::timeout(CHAIN_TIMEOUT, chain.provide_credentials()).await {
            Ok(Ok(credentials)) => return Ok(credentials),
            Err(_) | Ok(Err(CredentialsError::ProviderTimedOut(_))) => {
                return Err(Failure::outage(
                    "AwsCredentialsUnavailable",
                    "the source of AWS credentials did not answer",
                )
                .with_fix("if that lasts, check the IAM role of pod.serviceAccountName"));
            }
            Ok(Err(CredentialsError::CredentialsNotLoaded(_))) => "no AWS credentials were found",
            // The error itself may quote what a credential process printed.
            Ok(Err(_)) => "the source of AWS credentials gave none",
        };
        let fix = "give pod.serviceAccountName an IAM role, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; \
                   for a profile, run `aws sso login`, or try its credential_process";
        Err(Failure::misconfiguration("AwsCredentialsMissing", message, fix))
    }

    /// Signs a finished request for a service such as `es` or `aoss`.
    pub async fn sign(&self, request: &mut Request, service: &str) -> Result<(), Failure> {
        let signer = Signer {
            credentials: self.credentials().await?,
            region: &self.region,
            now: SystemTime::now(),
        };
        signer.add_headers(request, service).ok_or_else(unsignable)
    }

    /// The OAUTHBEARER token that Amazon MSK takes, and when it ends.
    pub async fn msk_token(&self) -> Result<(String, SystemTime), Failure> {
        let signer = Signer {
            credentials: self.credentials().await?,
            region: &self.region,
            now: SystemTime::now(),
        };
        let ends = signer.now + MSK_TOKEN_LIFETIME;
        let ends = signer.credentials.expiry().map_or(ends, |expiry| expiry.min(ends));
        Ok((signer.msk_token().ok_or_else(unsignable)?, ends))
    }
}

impl ProvideCredentials for Aws {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.credentials().await.map_err(CredentialsError::provider_error)
        })
    }
}

impl fmt::Debug for Aws {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Aws({})", self.region)
    }
}

fn unsignable() -> Failure {
    let fix = "check auth.aws.region, and that the credentials hold no line break";
    Failure::misconfiguration("AwsSigningFailed", "a request to AWS cannot be signed", fix)
}

struct Signer<'a> {
    credentials: Credentials,
    region: &'a str,
    now: SystemTime,
}

impl Signer<'_> {
    fn sign(
        &self,
        request: SignableRequest,
        service: &str,
        settings: SigningSettings,
    ) -> Option<SigningInstructions> {
        let identity = self.credentials.clone().into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(self.region)
            .name(service)
            .time(self.now);
        let params = params.settings(settings).build().ok()?.into();
        Some(http_request::sign(request, &params).ok()?.into_parts().0)
    }

    fn add_headers(&self, request: &mut Request, service: &str) -> Option<()> {
        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let headers = request
            .headers()
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(
            request.body().and_then(|body| body.as_bytes()).unwrap_or_default(),
        );
        let signable =
            SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body)
                .ok()?;
        for header in self.sign(signable, service, settings)?.into_parts().0 {
            let mut value = HeaderValue::from_str(header.value()).ok()?;
            value.set_sensitive(true);
            request.headers_mut().insert(header.name(), value);
        }
        Some(())
    }

    /// A presigned `kafka-cluster:Connect` URL, in base64.
    fn msk_token(&self) -> Option<String> {
        let url =
            format!("https://kafka.{}.amazonaws.com/?Action=kafka-cluster%3AConnect", self.region);
        let mut url = Url::parse(&url).ok()?;
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(MSK_TOKEN_LIFETIME);
        let signable =
            SignableRequest::new("GET", url.as_str(), std::iter::empty(), SignableBody::empty())
                .ok()?;
        let signature = self.sign(signable, "kafka-cluster", settings)?;
        url.query_pairs_mut()
            .extend_pairs(signature.params())
            .append_pair("User-Agent", "penstock");
        Some(BASE64_URL_SAFE_NO_PAD.encode(url.as_str()))
    }
}

/// The signatures were worked out apart from this code, with Python's `hmac`.
#[cfg(test)]
mod tests {
    use penstock_net::Method;

    use super::*;

    fn signer() -> Signer<'static> {
        let credentials = Credentials::new("id", "secret", Some("a+b".into()), None, "test");
        Signer {
            credentials,
            region: "eu-west-1",
            now: SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600),
        }
    }

    #[test]
    fn an_msk_token_is_a_presigned_connect_url() {
        let url = String::from_utf8(
            BASE64_URL_SAFE_NO_PAD.decode(signer().msk_token().unwrap()).unwrap(),
        )
        .unwrap();
        assert!(
            url.starts_with(
                "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect&"
            )
        );
        assert!(url.contains("&X-Amz-Security-Token=a%2Bb&"));
        assert!(url.contains(
            "&X-Amz-Signature=3d97e5637d23a0cbef6dbba25729fe77feff2330c10c8054cbb4460f267edead&"
        ));
    }

    #[test]
    fn a_signature_covers_the_port_the_body_and_the_session() {
        let mut request =
            Request::new(Method::POST, "https://search.example:9200/_bulk".parse().unwrap());
        *request.body_mut() = Some("{}\n".into());
        signer().add_headers(&mut request, "es").unwrap();
        let authorization = request.headers()["authorization"].to_str().unwrap();
        assert!(authorization.ends_with(
            "Signature=8dd901521335175275c9f655059195e203d8331b1b33f95627d1e5c76302d5fb"
        ));
    }
}
