//! A reply, read up to a limit.

use std::time::{Duration, SystemTime};

use http::{
    StatusCode,
    header::{HeaderMap, RETRY_AFTER},
};

use crate::{Failure, Service};

/// A wrong clock or a typing mistake at the service must not stop a Pipe for days.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const DETAIL_BYTES: usize = 1024;

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub(crate) body: Vec<u8>,
    /// Why `body` is only a beginning. The status holds all the same.
    pub(crate) incomplete: Option<Failure>,
}

impl Response {
    /// A whole reply that no service sent, such as a user's sample.
    pub fn new(status: StatusCode, headers: HeaderMap, body: Vec<u8>) -> Self {
        Self { status, headers, body, incomplete: None }
    }

    /// See [`crate::HttpClient::refusal`].
    pub fn refusal(&self, service: &Service) -> Failure {
        let detail = Some(self.excerpt()).filter(|excerpt| !excerpt.is_empty());
        Failure { detail, retry_after: self.retry_after(), ..service.refusal(self.status) }
    }

    /// Fails if the body was over the client's limit, or broke off.
    pub fn body(&self) -> Result<&[u8], Failure> {
        self.incomplete.clone().map_or(Ok(&self.body), Err)
    }

    /// The start of the body, for `Failure::detail`.
    pub fn excerpt(&self) -> String {
        String::from_utf8_lossy(&self.body[..self.body.len().min(DETAIL_BYTES)]).into_owned()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(self.headers.get(RETRY_AFTER)?.to_str().ok()?, SystemTime::now())
    }
}

fn retry_after(text: &str, now: SystemTime) -> Option<Duration> {
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(now).ok()?,
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_capped() {
        let now = httpdate::parse_http_date("Thu, 01 Jan 2026 00:00:00 GMT").unwrap();
        for (text, seconds) in [
            ("7", Some(7)),
            ("86400", Some(300)),
            ("Thu, 01 Jan 2026 00:00:30 GMT", Some(30)),
            ("Fri, 02 Jan 2026 00:00:00 GMT", Some(300)),
            ("Wed, 31 Dec 2025 00:00:00 GMT", None),
            ("-1", None),
            ("soon", None),
        ] {
            assert_eq!(retry_after(text, now), seconds.map(Duration::from_secs), "{text}");
        }
    }
}
