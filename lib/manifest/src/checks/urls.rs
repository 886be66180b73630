//! Addresses. No message repeats one, since it could hold a credential.

use url::Url;

/// An absolute URL with one of the schemes, and no credentials.
pub(crate) fn url_with_scheme(text: &str, schemes: &[&str]) -> Result<Url, String> {
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| {
        schemes.iter().any(|wanted| scheme.eq_ignore_ascii_case(wanted))
    });
    if !has_scheme {
        return Err(format!("must start with {}://", schemes.join(":// or ")));
    }
    let url = Url::parse(text).map_err(|error| format!("is not a URL: {error}"))?;
    if !url.username().is_empty() || url.password().is_some() {
        Err("must not hold a user name or password; keep them in a Secret and set `auth`".into())
    } else if url.fragment().is_some() {
        Err("must not hold a `#`; write it as %23".into())
    } else {
        Ok(url)
    }
}

pub(crate) fn http_url(text: &str) -> Result<Url, String> {
    url_with_scheme(text, &["http", "https"])
}

/// A URL that a client adds its own paths and parameters to.
pub(crate) fn base_url(text: &str) -> Result<Url, String> {
    let url = http_url(text)?;
    if url.query().is_some() { Err("must not hold a query".into()) } else { Ok(url) }
}

pub(crate) fn registry_urls(text: &str) -> Result<(), String> {
    text.split(',').try_for_each(|url| base_url(url.trim()).map(drop))
}

/// For a URL or a path of one of Apicurio's APIs, the part in front of `/apis`.
pub fn apicurio_root(url: &str) -> Option<&str> {
    let apis = ["/apis/ccompat/v", "/apis/registry/v"];
    apis.into_iter().find_map(|api| Some(url.rsplit_once(api)?.0))
}

/// Each broker as a lowercase `host:port`.
pub(crate) fn brokers(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(str::trim).filter(|broker| !broker.is_empty()).map(|broker| {
        let address =
            broker.split_once("://").map_or(broker, |(_, address)| address).to_ascii_lowercase();
        if address.contains(':') && !address.ends_with(']') {
            address
        } else {
            format!("{address}:9092")
        }
    })
}

pub(crate) fn bootstrap_servers(list: &str) -> Result<(), String> {
    let is_host = |host: &str| {
        !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c))
    };
    let is_address = |broker: String| {
        broker
            .rsplit_once(':')
            .is_some_and(|(host, port)| is_host(host) && port.parse::<u16>().is_ok())
    };
    // Kafka's own tools take a listener's protocol in front, but a URL is another service's.
    let has_url = ["http://", "https://"].iter().any(|scheme| list.contains(scheme));
    if !has_url && brokers(list).next().is_some() && brokers(list).all(is_address) {
        Ok(())
    } else {
        Err("write brokers as host:port, separated by commas".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brokers_may_name_their_protocol_but_are_no_urls() {
        assert!(bootstrap_servers("a:9092, SASL_SSL://b:9093").is_ok());
        assert!(bootstrap_servers("a:9092,http://b:8081").is_err());
    }
}
