//! The headers that carry credentials.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;
use penstock_crds::{HttpAuth, Login, SecretRef};
use penstock_manifest::Secrets;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{Rotating, Service, read_secret};

/// `None` if the text holds what a header cannot, such as a line break.
pub(crate) fn sensitive(text: String) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

pub(crate) fn basic(username: &str, password: &str) -> HeaderValue {
    let encoded = BASE64_STANDARD.encode(format!("{username}:{password}"));
    sensitive(format!("Basic {encoded}")).expect("base64 is fit for a header")
}

/// Moves `user:password@` out of a URL and into an `Authorization` value.
pub(crate) fn take_login(url: &mut Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let login = basic(&decoded(url.username()), &decoded(url.password().unwrap_or_default()));
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(login)
}

/// The `Authorization` value for the ways that need nothing but Secrets.
pub(crate) fn authorization(
    service: &Service,
    auth: &HttpAuth,
    secrets: &Secrets,
) -> Option<Rotating<HeaderValue>> {
    if let Some(login) = &auth.basic {
        let Login { username, password } = login.clone();
        return Some(Rotating::new(secrets, login.references(), move |secrets| {
            let (username, password) =
                (read_secret(secrets, &username)?, read_secret(secrets, &password)?);
            Ok(basic(username.expose(), password.expose()))
        }));
    }
    let bearer = auth.bearer.as_ref().map(|bearer| ("auth.bearer.token", "Bearer ", &bearer.token));
    let (field, prefix, reference) =
        bearer.or(auth.api_key.as_ref().map(|key| ("auth.apiKey", "ApiKey ", key)))?;
    Some(secret_header(service, field, prefix, reference, secrets))
}

pub(crate) fn secret_header(
    service: &Service,
    field: &str,
    prefix: &'static str,
    reference: &SecretRef,
    secrets: &Secrets,
) -> Rotating<HeaderValue> {
    let (unusable, wanted) = (service.unusable(field, "one line of text"), reference.clone());
    Rotating::new(secrets, [reference], move |secrets| {
        let value = format!("{prefix}{}", read_secret(secrets, &wanted)?.expose());
        sensitive(value).ok_or_else(|| unusable.clone())
    })
}
