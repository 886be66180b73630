//! The tokens that clients present and the certificate that the Ingest does. Both follow their Secrets.

use std::sync::Arc;

use penstock_crds::{IngestSpec, SecretRef, ServerTls, report::Stuck};
use penstock_manifest::Secrets;
use penstock_net::{Failure, HmacSecrets, Rotating, read_secret};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};
use tokio_rustls::TlsAcceptor;

use crate::{
    checked::Checked,
    refusal::{Reason, Refusal},
};

/// Digests are compared, so that the time taken does not show a token's length either.
type TokenDigest = [u8; 32];

pub struct Credentials {
    /// `None` if anybody may write. One token's missing Secret does not shut out the others.
    tokens: Option<Rotating<Vec<Result<TokenDigest, Failure>>>>,
    tls: Option<Rotating<TlsAcceptor>>,
    /// The last that could be used. It goes on serving while a Secret holds a new certificate with the old key.
    acceptor: Checked<TlsAcceptor>,
    /// Read here only for status.
    hmac_keys: HmacSecrets,
    health: Checked<()>,
}

impl Credentials {
    pub fn new(spec: &IngestSpec, secrets: &Secrets) -> Self {
        let references = spec.auth.tokens.clone();
        let digests = move |secrets: &Secrets| {
            Ok(references.iter().map(|it| digest_in(secrets, it)).collect())
        };
        let tls = spec.tls.as_ref().map(|tls| {
            let own = tls.clone();
            Rotating::new(secrets, [&tls.certificate, &tls.key], move |it| acceptor(it, &own))
        });
        Self {
            tokens: (!spec.auth.anonymous)
                .then(|| Rotating::new(secrets, &spec.auth.tokens, digests)),
            tls,
            acceptor: Checked::default(),
            hmac_keys: HmacSecrets::new(&spec.hmac_keys, secrets),
            health: Checked::default(),
        }
    }

    pub fn authorize(&self, token: Option<&[u8]>) -> Result<(), Refusal> {
        let Some(tokens) = &self.tokens else { return Ok(()) };
        let Some(token) = token else {
            return Err(Reason::Unauthorized.because("a token is required"));
        };
        let known = tokens.get().map_err(|failure| Refusal::unavailable(&failure))?;
        let presented = Sha256::digest(token);
        let matches = known.iter().flatten().map(|digest| digest[..].ct_eq(&presented[..]));
        if matches.fold(Choice::from(0), |any, is_equal| any | is_equal).into() {
            return Ok(());
        }
        // It may be the token whose Secret is missing, and a client that is told 401 throws its records away.
        Err(match known.iter().find_map(|digest| digest.as_ref().err()) {
            Some(failure) => Refusal::unavailable(failure),
            None => Reason::Unauthorized.because("the token is not known"),
        })
    }

    /// `None` without TLS.
    pub fn acceptor(&self) -> Option<Result<TlsAcceptor, Failure>> {
        Some(match self.tls.as_ref()?.get() {
            Ok(acceptor) => {
                self.acceptor.set(Ok((*acceptor).clone()));
                Ok((*acceptor).clone())
            }
            Err(failure) => self.acceptor.latest().unwrap_or(Err(failure)),
        })
    }

    pub fn stuck(&self) -> Option<Stuck> {
        let tls = self.tls.as_ref().and_then(|tls| tls.get().err());
        let token = || self.tokens.as_ref()?.get().ok()?.iter().find_map(|it| it.clone().err());
        self.health
            .set(tls.or_else(token).or_else(|| self.hmac_keys.failure()).map_or(Ok(()), Err));
        self.health.stuck()
    }
}

fn digest_in(secrets: &Secrets, reference: &SecretRef) -> Result<TokenDigest, Failure> {
    let key = &reference.secret_key_ref;
    match read_secret(secrets, reference)?.expose().trim() {
        token if token.is_empty() || token.contains(char::is_control) => {
            Err(Failure::misconfiguration(
                "InvalidToken",
                format!("key {} of Secret {} is empty, or has several lines", key.key, key.name),
                "put one token in each key, and list each under auth.tokens",
            ))
        }
        token => Ok(Sha256::digest(token).into()),
    }
}

fn acceptor(secrets: &Secrets, tls: &ServerTls) -> Result<TlsAcceptor, Failure> {
    let (chain, key) = (read_secret(secrets, &tls.certificate)?, read_secret(secrets, &tls.key)?);
    // The parsers' own errors can quote the key.
    let config = || {
        let chain =
            CertificateDer::pem_slice_iter(chain.expose().as_bytes()).collect::<Result<_, _>>();
        let key = PrivateKeyDer::from_pem_slice(key.expose().as_bytes());
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        builder
            .with_safe_default_protocol_versions()
            .ok()?
            .with_no_client_auth()
            .with_single_cert(chain.ok()?, key.ok()?)
            .ok()
    };
    let mut config = config().ok_or_else(|| {
        Failure::misconfiguration(
            "InvalidCertificate",
            "tls.certificate and tls.key cannot be used",
            "they must hold a certificate and its own key, as unencrypted PEM",
        )
    })?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
