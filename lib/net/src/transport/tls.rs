//! Whom a client trusts, and which certificate it shows.

use std::sync::{Arc, OnceLock};

use penstock_crds::Tls;
use penstock_manifest::Secrets;
use rustls::{
    ClientConfig, RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use rustls_platform_verifier::Verifier;

use super::self_signed::AlsoSelfSigned;
use crate::{Failure, Service, read_secret};

/// What `tls.ca` does to the system's certificates.
#[derive(Clone, Copy)]
pub(crate) enum SystemRoots {
    Replaced,
    Kept,
}

type Certificates = Vec<CertificateDer<'static>>;
type Identity = (Certificates, PrivateKeyDer<'static>);

/// For a client that does not go through `HttpClient`. It offers no ALPN protocol.
pub fn tls_config(
    service: &Service,
    tls: &Tls,
    secrets: &Secrets,
) -> Result<ClientConfig, Failure> {
    config(service, tls, SystemRoots::Replaced, secrets)
}

pub(super) fn config(
    service: &Service,
    tls: &Tls,
    roots: SystemRoots,
    secrets: &Secrets,
) -> Result<ClientConfig, Failure> {
    let trusted = match &tls.ca {
        Some(ca) => certificates(read_secret(secrets, ca)?.expose())
            .ok_or_else(|| service.unusable("tls.ca", "PEM certificates"))?,
        None => Vec::new(),
    };
    let mut own = None;
    if tls.certificate.is_some() || tls.key.is_some() {
        let mut pem = String::new();
        for part in [&tls.certificate, &tls.key].into_iter().flatten() {
            pem.extend([read_secret(secrets, part)?.expose(), "\n"]);
        }
        let unusable = || service.unusable("tls", "a PEM certificate and its unencrypted PEM key");
        own = Some(identity(&pem).ok_or_else(unusable)?);
    }
    assemble(trusted, roots, own).map_err(|_| {
        let wanted = "a CA, unless the system has some, and a key that matches its certificate";
        service.unusable("tls", wanted)
    })
}

fn certificates(pem: &str) -> Option<Certificates> {
    let found: Result<Certificates, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    found.ok().filter(|found| !found.is_empty())
}

fn identity(pem: &str) -> Option<Identity> {
    let key = PrivateKeyDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok).last()?;
    Some((certificates(pem)?, key))
}

/// One for the process, since the system's certificates take a few hundred kilobytes.
fn system_verifier(provider: Arc<CryptoProvider>) -> Result<Arc<Verifier>, rustls::Error> {
    static LOADED: OnceLock<Arc<Verifier>> = OnceLock::new();
    if let Some(loaded) = LOADED.get() {
        return Ok(loaded.clone());
    }
    let verifier = Verifier::new(provider)?;
    Ok(LOADED.get_or_init(|| Arc::new(verifier)).clone())
}

fn assemble(
    trusted: Certificates,
    roots: SystemRoots,
    own: Option<Identity>,
) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    let usual: Arc<dyn ServerCertVerifier> = match roots {
        SystemRoots::Replaced if !trusted.is_empty() => {
            let mut store = RootCertStore::empty();
            trusted.iter().try_for_each(|certificate| store.add(certificate.clone()))?;
            WebPkiServerVerifier::builder_with_provider(store.into(), provider)
                .build()
                .map_err(|error| rustls::Error::General(error.to_string()))?
        }
        _ if trusted.is_empty() => system_verifier(provider)?,
        _ => Arc::new(Verifier::new_with_extra_roots(trusted.clone(), provider)?),
    };
    // rustls calls every verifier but its own dangerous.
    let verifier = Arc::new(AlsoSelfSigned { usual, trusted });
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    match own {
        Some((chain, key)) => builder.with_client_auth_cert(chain, key),
        None => Ok(builder.with_no_client_auth()),
    }
}
