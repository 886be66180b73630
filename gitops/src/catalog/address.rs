//! What may be shown of an address. A catalog is published, and a URL can hold a credential in most of its parts.

use penstock_crds::{Address, Sink};
use serde::Serialize;
use url::{Position, Url};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Contact {
    pub text: String,
    href: Option<String>,
}

impl Contact {
    /// A URL in it loses its user, password, query and fragment. Only a web or mail address becomes a link.
    pub fn new(written: &str) -> Self {
        let words: Vec<_> = written.split_whitespace().map(public_word).collect();
        let text = words.join(" ");
        let is_mail = text.split_once('@').is_some_and(|(user, domain)| {
            let is_plain = |part: &str| {
                !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || ".-_+".contains(c))
            };
            is_plain(user) && is_plain(domain) && domain.contains('.')
        });
        let is_web =
            words.len() == 1 && (text.starts_with("https://") || text.starts_with("http://"));
        let href =
            if is_mail { Some(format!("mailto:{text}")) } else { is_web.then(|| text.clone()) };
        Self { text, href }
    }
}

fn public_word(word: &str) -> String {
    let Some((before, _)) = word.split_once("://") else { return word.into() };
    let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
    let public = Url::parse(&word[lead.len()..]).map(|url| without_secrets(&url));
    format!("{lead}{}", public.unwrap_or_else(|_| "…".into()))
}

fn without_secrets(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

/// The kind of a sink, and where it leads. An HTTP sink shows only its host: a webhook's path is its password.
pub(super) fn destination(sink: &Sink) -> (&'static str, String) {
    let part = |text: &str, part: fn(&Url) -> String| {
        Url::parse(text).map(|url| part(&url)).unwrap_or_default()
    };
    let host = |url: &Url| url[Position::BeforeHost..Position::AfterPort].to_owned();
    let queue =
        |url: &Url| url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default().into();
    let description = sink.describe();
    let address = match description.address {
        Address::Endpoint(url) => part(url, host),
        Address::Queue(url) => part(url, queue),
        Address::Storage(url) => part(url, without_secrets),
        Address::Secret => "an address from a Secret".into(),
        Address::Name(name) => name.into(),
        Address::ChosenForEachRecord => "chosen for each record".into(),
    };
    (description.title, address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_contact_is_linked_only_if_it_is_a_web_or_mail_address() {
        for (written, text, href) in [
            ("a.b@shop.example", "a.b@shop.example", Some("mailto:a.b@shop.example")),
            ("#checkout", "#checkout", None),
            ("@checkout", "@checkout", None),
            ("javascript:alert(1)", "javascript:alert(1)", None),
            ("javascript://a/%0Aalert(1)", "javascript://a/%0Aalert(1)", None),
            (
                "HTTPS://me:pw@wiki.example/a?t=pw#pw",
                "https://wiki.example/a",
                Some("https://wiki.example/a"),
            ),
            ("Ana (https://me:pw@wiki.example/a)", "Ana (https://wiki.example/a)", None),
            ("see https://me:pw@/", "see …", None),
        ] {
            let expected = Contact { text: text.into(), href: href.map(Into::into) };
            assert_eq!(Contact::new(written), expected);
        }
    }
}
