//! An HTTP body's compression, charset and layout, as its headers declare them.

use std::{borrow::Cow, io::Read};

use encoding_rs::{Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;
use http::{
    HeaderMap, HeaderValue,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use mime::Mime;

use super::Records;
use crate::{
    limits::MAX_BODY_BYTES,
    refusal::{Reason, Refusal},
};

/// `sendBeacon` calls a string plain text, and `curl -d` calls anything a form.
const JSON_TYPES: [&str; 3] =
    ["application/json", "text/plain", "application/x-www-form-urlencoded"];
const LINE_TYPES: [&str; 3] = ["application/x-ndjson", "application/ndjson", "application/jsonl"];

const SMALL_BODY_BYTES: usize = 128 << 10;

pub struct BodyFormat {
    is_gzip: bool,
    is_lines: bool,
    charset: &'static Encoding,
}

impl BodyFormat {
    pub fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
        let mut codings = (headers.get_all(CONTENT_ENCODING).iter())
            .map(HeaderValue::as_bytes)
            .filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case(b"identity"));
        let is_gzip = match (codings.next(), codings.next()) {
            (None, _) => false,
            (Some(name), None) if name.eq_ignore_ascii_case(b"gzip") => true,
            _ => return Err(Reason::UnsupportedType.because("the only Content-Encoding is gzip")),
        };
        let (is_lines, charset) = match headers.get(CONTENT_TYPE) {
            None => (false, UTF_8),
            Some(declared) => layout_and_charset(declared).ok_or_else(|| {
                Reason::UnsupportedType.because(
                    "the Content-Type must be application/json or application/x-ndjson, in a known charset",
                )
            })?,
        };
        Ok(Self { is_gzip, is_lines, charset })
    }

    pub fn inflate(&self, body: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        if !self.is_gzip {
            return Ok(body);
        }
        let (mut gzip, mut inflated) = (MultiGzDecoder::new(&body[..]), Vec::new());
        // A large body gets all its room at once, since a buffer that keeps doubling leaves its earlier copies behind.
        for size in [SMALL_BODY_BYTES, MAX_BODY_BYTES + 1] {
            let room = size - inflated.len();
            inflated.reserve_exact(room);
            let read = gzip.by_ref().take(room as u64).read_to_end(&mut inflated);
            read.map_err(|error| {
                Reason::Unreadable.because(format!("the body is not gzip: {error}"))
            })?;
            if inflated.len() < size {
                inflated.shrink_to_fit();
                return Ok(inflated);
            }
        }
        Err(Refusal::too_large("the body, after gzip,", MAX_BODY_BYTES))
    }

    pub fn text<'a>(&self, body: &'a [u8]) -> Result<Cow<'a, str>, Refusal> {
        match self.charset.decode(body) {
            (text, _, false) => Ok(text),
            (_, charset, true) => Err(Reason::Unreadable.because(format!(
                "the body is not {} text; declare its charset in Content-Type, or its gzip in Content-Encoding",
                charset.name()
            ))),
        }
    }

    pub fn records<'a>(&self, text: &'a str) -> Records<'a> {
        if self.is_lines { Records::lines(text.as_bytes()) } else { Records::json(text) }
    }
}

fn layout_and_charset(content_type: &HeaderValue) -> Option<(bool, &'static Encoding)> {
    let declared: Mime = content_type.to_str().ok()?.parse().ok()?;
    let is_lines = LINE_TYPES.contains(&declared.essence_str());
    let is_json =
        JSON_TYPES.contains(&declared.essence_str()) || declared.suffix() == Some(mime::JSON);
    let charset = match declared.get_param(mime::CHARSET) {
        Some(label) => Encoding::for_label_no_replacement(label.as_str().as_bytes())?,
        None => UTF_8,
    };
    (is_lines || is_json).then_some((is_lines, charset))
}
