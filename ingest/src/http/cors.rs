//! Decides which pages may post, and tells their browsers.

use http::{HeaderMap, HeaderValue, header::*};

use crate::refusal::{Reason, Refusal};

/// A browser sends a plain-text POST without asking first, so an origin that is not listed must be refused here.
pub fn allowed_origin(
    request: &HeaderMap,
    listed: &[String],
) -> Result<Option<HeaderValue>, Refusal> {
    let Some(origin) = request.get(ORIGIN) else { return Ok(None) };
    match listed.iter().any(|it| it == "*" || it == origin) {
        true => Ok(Some(origin.clone())),
        false => {
            Err(Reason::OriginNotAllowed.because("the page's origin is not in http.corsOrigins"))
        }
    }
}

/// Lets the page read the answer, a refusal too.
pub fn allow(origin: HeaderValue, answer: &mut HeaderMap) {
    answer.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    // `sendBeacon` always includes credentials. An Ingest reads no cookie, so that gives a page nothing.
    answer.insert(ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
    answer.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Retry-After"));
    answer.insert(VARY, HeaderValue::from_static("Origin"));
}

/// Any header may be sent, since tracing libraries add their own.
pub fn preflight(request: &HeaderMap, answer: &mut HeaderMap) {
    answer.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("POST"));
    answer.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200"));
    if let Some(names) = request.get(ACCESS_CONTROL_REQUEST_HEADERS) {
        answer.insert(ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
}
