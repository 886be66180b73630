//! What the bodies of the HTTP and Elasticsearch sinks have in common.

use std::{borrow::Cow, io::Write};

use flate2::{Compression, write::GzEncoder};
use http::{HeaderMap, HeaderValue, header::CONTENT_ENCODING};
use penstock_crds::BodyCompression;

/// Appends the JSON as one line. In valid JSON a line break can only be space between tokens.
pub fn push_line(out: &mut Vec<u8>, json: &[u8]) {
    let start = out.len();
    out.extend_from_slice(json);
    for at in memchr::memchr2_iter(b'\n', b'\r', json) {
        out[start + at] = b' ';
    }
    out.push(b'\n');
}

/// The bytes to send. If they are compressed, `headers` says so.
pub fn compress(
    body: Cow<'_, [u8]>,
    compression: BodyCompression,
    headers: &mut HeaderMap,
) -> Vec<u8> {
    match compression {
        BodyCompression::None => body.into_owned(),
        BodyCompression::Gzip => {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            let mut gzip = GzEncoder::new(Vec::with_capacity(body.len() / 4), Compression::fast());
            gzip.write_all(&body)
                .and_then(|()| gzip.finish())
                .expect("writing to memory cannot fail")
        }
    }
}
