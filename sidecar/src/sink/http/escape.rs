//! Keeps a record's text as text in a path, a query or a header.

use http::{HeaderName, HeaderValue};
use penstock_net::{Failure, Url};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::sink::key::ALL_BUT_UNRESERVED;

/// Common servers refuse a longer line, with a status that would not blame the record.
const MAX_ESCAPED_BYTES: usize = 8000;

const IN_HEADER: &AsciiSet = &CONTROLS.add(b'%');
const IN_CLOUD_EVENTS_HEADER: &AsciiSet = &IN_HEADER.add(b' ').add(b'"');

/// The URL with the segments added to its path.
pub fn url(base: &Url, segments: &[String]) -> Result<Url, Failure> {
    let mut url = base.clone();
    if segments.is_empty() {
        return Ok(url);
    }
    let mut path = base.path().trim_end_matches('/').to_owned();
    for segment in segments {
        // Escaping is not enough: proxies such as nginx decode a path before they resolve its dots.
        if matches!(segment.as_str(), "" | ".")
            || segment.split(['/', '\\']).any(|part| part == "..")
        {
            let message =
                "http.pathExpression gave a segment that is empty, or would leave the URL's path";
            return Err(Failure::bad_record("InvalidPath", message).with_detail(segment));
        }
        path.push('/');
        path.extend(utf8_percent_encode(segment, ALL_BUT_UNRESERVED));
    }
    if path.len() > MAX_ESCAPED_BYTES {
        let message =
            format!("http.pathExpression gave a path of more than {MAX_ESCAPED_BYTES} bytes");
        return Err(Failure::bad_record("InvalidPath", message));
    }
    url.set_path(&path);
    Ok(url)
}

/// Adds a parameter to the URL's query.
pub fn add_to_query(url: &mut Url, name: &str, value: &str) -> Result<(), Failure> {
    let [name, value] = [name, value].map(|text| utf8_percent_encode(text, ALL_BUT_UNRESERVED));
    let query = match url.query().unwrap_or_default() {
        "" => format!("{name}={value}"),
        earlier => format!("{earlier}&{name}={value}"),
    };
    if url.path().len() + query.len() > MAX_ESCAPED_BYTES {
        let message =
            format!("the path and http.query would have more than {MAX_ESCAPED_BYTES} bytes");
        return Err(Failure::bad_record("QueryTooLong", message));
    }
    url.set_query(Some(&query));
    Ok(())
}

/// Percent-encodes `%` and whatever is not printable ASCII.
pub fn header(name: &HeaderName, text: &str) -> Result<HeaderValue, Failure> {
    let escaped = if name.as_str().starts_with("ce-") { IN_CLOUD_EVENTS_HEADER } else { IN_HEADER };
    printable_header(name, utf8_percent_encode(text, escaped).collect())
}

/// For text that is escaped already.
pub fn printable_header(name: &HeaderName, text: String) -> Result<HeaderValue, Failure> {
    HeaderValue::try_from(text).ok().filter(|value| value.len() <= MAX_ESCAPED_BYTES).ok_or_else(
        || {
            let message =
                format!("the {name} header would have more than {MAX_ESCAPED_BYTES} bytes");
            Failure::bad_record("HeaderTooLong", message)
        },
    )
}

#[cfg(test)]
mod tests {
    use penstock_net::Class;
    use percent_encoding::percent_decode_str;

    use super::*;

    fn joined(base: &str, segments: &[&str]) -> Result<String, Class> {
        let segments: Vec<_> = segments.iter().map(|&segment| segment.into()).collect();
        url(&base.parse().unwrap(), &segments).map(Into::into).map_err(|failure| failure.class)
    }

    fn awkward_text(random: &mut fastrand::Rng) -> String {
        let pieces = [
            ".", "..", "/", "\\", "%2e", "%", "?", "#", ";", "\r\n", "\t", " ", "\0", "é", "a", "@",
        ];
        (0..random.usize(0..5)).map(|_| random.choice(pieces).unwrap()).collect()
    }

    #[test]
    fn segments_go_between_the_path_and_the_query() {
        assert_eq!(joined("http://h/v1/?a=b", &["x y", "7"]).unwrap(), "http://h/v1/x%20y/7?a=b");
        assert_eq!(joined("http://h", &["a/b?c#d"]).unwrap(), "http://h/a%2Fb%3Fc%23d");
        assert_eq!(joined("http://h/v1/", &[]).unwrap(), "http://h/v1/");
    }

    #[test]
    fn a_segment_that_could_climb_or_vanish_is_a_bad_record() {
        for segment in ["", ".", "..", "../admin", "a/../../b", "..\\admin", &"x".repeat(9000)] {
            assert_eq!(joined("http://h/v1", &[segment]), Err(Class::BadRecord), "{segment}");
        }
    }

    #[test]
    fn any_text_is_refused_or_arrives_as_one_segment() {
        let mut random = fastrand::Rng::with_seed(1);
        for text in (0..2000).map(|_| awkward_text(&mut random)) {
            if let Ok(url) = joined("http://h/v1", &[&text]) {
                let segment = url.strip_prefix("http://h/v1/").unwrap();
                assert!(!segment.contains(['/', '?', '#']), "{url}");
                assert_eq!(percent_decode_str(segment).decode_utf8().unwrap(), text);
            }
        }
    }

    #[test]
    fn any_text_is_one_parameter_of_a_query() {
        let mut random = fastrand::Rng::with_seed(3);
        for text in (0..2000).map(|_| awkward_text(&mut random) + "&admin=1+") {
            let mut url: Url = "http://h/v1?a=b".parse().unwrap();
            add_to_query(&mut url, "q", &text).unwrap();
            let pairs: Vec<_> = url.query_pairs().collect();
            assert_eq!(pairs, [("a".into(), "b".into()), ("q".into(), text.into())]);
        }
    }

    #[test]
    fn any_text_survives_in_a_header() {
        let mut random = fastrand::Rng::with_seed(2);
        for text in (0..2000).map(|_| awkward_text(&mut random)) {
            let value = header(&HeaderName::from_static("x-note"), &text).unwrap();
            assert_eq!(percent_decode_str(value.to_str().unwrap()).decode_utf8().unwrap(), text);
        }
    }

    #[test]
    fn cloud_events_headers_also_escape_spaces_and_quotes() {
        let value = |name| header(&HeaderName::from_static(name), "a \"b\"").unwrap();
        assert_eq!(value("x-note"), "a \"b\"");
        assert_eq!(value("ce-subject"), "a%20%22b%22");
    }
}
