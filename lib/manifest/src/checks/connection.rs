//! Kafka and registry blocks, and the `tls` and `auth` that sinks share with them.

use penstock_crds::{
    ApicurioIds, AwsAuth, GlueRegistry, HttpAuth, KafkaAuth, KafkaConnection, Login, OAuth,
    RegistryConnection, Tls, ValueRef,
};

use super::{
    apicurio_root, base_url, bootstrap_servers, exactly_one, http_url, properties, registry_urls,
};
use crate::Problems;

/// The `kafka` and `registry` blocks under `at`.
pub(crate) fn blocks(
    kafka: Option<&KafkaConnection>,
    registry: Option<&RegistryConnection>,
    at: &str,
    problems: &mut Problems,
) {
    if let Some(kafka) = kafka {
        kafka_block(kafka, &format!("{at}.kafka"), problems);
    }
    if let Some(registry) = registry {
        registry_block(registry, &format!("{at}.registry"), problems);
    }
}

fn kafka_block(kafka: &KafkaConnection, at: &str, problems: &mut Problems) {
    if kafka.has_address() {
        problems
            .check(format!("{at}.bootstrapServers"), bootstrap_servers(&kafka.bootstrap_servers));
    } else {
        keeps_trust(kafka.tls.as_ref(), at, "bootstrapServers", problems);
        for name in kafka.properties.keys().filter(|name| properties::bears_on_trust(name)) {
            problems.add(format!("{at}.properties.{name}"), only_beside("bootstrapServers"));
        }
    }
    if let Some(tls) = &kafka.tls {
        optional_tls(tls, at, problems);
    }
    if let Some(KafkaAuth { plain, scram_sha256, scram_sha512, oauth, aws }) = &kafka.auth {
        let logins =
            [("plain", plain), ("scramSha256", scram_sha256), ("scramSha512", scram_sha512)];
        let mut mechanisms = logins.map(|(name, login)| (name, login.is_some())).to_vec();
        mechanisms.extend([("oauth", oauth.is_some()), ("aws", aws.is_some())]);
        problems.check(format!("{at}.auth"), exactly_one(&mechanisms));
        for (name, given) in logins {
            given.iter().for_each(|given| login(given, &format!("{at}.auth.{name}"), problems));
        }
        token_sources(oauth.as_ref(), aws.as_ref(), at, problems);
        for (name, value) in oauth.iter().flat_map(|oauth| &oauth.extensions) {
            problems
                .check(format!("{at}.auth.oauth.extensions.{name}"), sasl_extension(name, value));
        }
    }
    for name in kafka.properties.keys() {
        problems.check(format!("{at}.properties.{name}"), properties::check(name));
    }
}

/// The grammar of RFC 7628, section 3.1.
fn sasl_extension(name: &str, value: &str) -> Result<(), &'static str> {
    if name.is_empty() || name == "auth" || !name.chars().all(|c| c.is_ascii_alphabetic()) {
        Err(
            "an extension's name is only letters, and not `auth`; leave out the Java client's `extension_`",
        )
    } else if value.is_empty() || !value.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
        Err("must be printable ASCII, and not empty")
    } else {
        Ok(())
    }
}

fn registry_block(registry: &RegistryConnection, at: &str, problems: &mut Problems) {
    let RegistryConnection { url, glue, apicurio_ids: ids, tls, auth, headers } = registry;
    if let Some(GlueRegistry { region, endpoint }) = glue {
        problems.check(format!("{at}.glue.region"), aws_region(region));
        problems
            .check(format!("{at}.glue.endpoint"), endpoint.as_deref().map(base_url).transpose());
        if *registry != (RegistryConnection { glue: glue.clone(), ..Default::default() }) {
            problems.add(format!("{at}.glue"), "takes no other field beside it");
        }
        return;
    }
    if registry.has_address() {
        problems.check(format!("{at}.url"), registry_urls(url));
        problems.check(format!("{at}.apicurioIds"), apicurio_ids(url, *ids));
        http_security(url, tls.as_ref(), auth.as_ref(), at, problems);
    } else {
        keeps_trust(tls.as_ref(), at, "url", problems);
        tls.iter().for_each(|tls| certificates(tls, at, problems));
        http_security(url, None, auth.as_ref(), at, problems);
        // A gateway may choose the registry behind it by a header, and would pass the credentials on.
        for name in headers.keys() {
            let lower = name.to_ascii_lowercase();
            if lower.ends_with("host") || lower.contains("forwarded") {
                problems.add(format!("{at}.headers.{name}"), only_beside("url"));
            } else if auth.is_none() {
                let message = "needs `auth` or `url` beside it, since a header could send the connection's credentials elsewhere";
                problems.add(format!("{at}.headers.{name}"), message);
            }
        }
    }
    no_elasticsearch_auth(auth.as_ref(), at, problems);
}

pub(crate) fn apicurio_ids(urls: &str, ids: Option<ApicurioIds>) -> Result<(), &'static str> {
    if ids.is_none() || urls.split(',').all(|url| apicurio_root(url).is_some()) {
        Ok(())
    } else {
        Err("needs a URL of Apicurio's, which ends like /apis/ccompat/v7 or /apis/registry/v2")
    }
}

/// For a block without an address: trusting another CA, or none, would let another server take the connection's credentials.
fn keeps_trust(tls: Option<&Tls>, at: &str, address: &str, problems: &mut Problems) {
    let Some(tls) = tls else { return };
    for (field, is_set) in [("ca", tls.ca.is_some()), ("enabled", tls.enabled.is_some())] {
        if is_set {
            problems.add(format!("{at}.tls.{field}"), only_beside(address));
        }
    }
    if *tls == Tls::default() {
        problems.add(format!("{at}.tls"), only_beside(address));
    }
}

fn only_beside(address: &str) -> String {
    format!(
        "needs `{address}` beside it: a connection decides where its credentials go, and whom it trusts there"
    )
}

/// The `tls` and `auth` under `at`, beside `url`.
pub(crate) fn http_security(
    url: &str,
    tls: Option<&Tls>,
    auth: Option<&HttpAuth>,
    at: &str,
    problems: &mut Problems,
) {
    if let Some(tls) = tls {
        certificates(tls, at, problems);
        let token_url =
            auth.and_then(|auth| auth.oauth.as_ref()).map_or("", |oauth| &oauth.token_url);
        if tls.enabled.is_some() {
            problems.add(
                format!("{at}.tls.enabled"),
                "is for Kafka and databases only; here the URL's scheme decides",
            );
        } else if ![url, token_url].iter().any(|url| url.to_ascii_lowercase().contains("https://"))
        {
            problems.add(
                format!("{at}.tls"),
                "would go unused, since the URL does not start with https://",
            );
        }
    }
    if let Some(HttpAuth { basic, bearer, oauth, api_key, aws }) = auth {
        let ways = [
            ("basic", basic.is_some()),
            ("bearer", bearer.is_some()),
            ("oauth", oauth.is_some()),
            ("apiKey", api_key.is_some()),
            ("aws", aws.is_some()),
        ];
        problems.check(format!("{at}.auth"), exactly_one(&ways));
        basic.iter().for_each(|basic| login(basic, &format!("{at}.auth.basic"), problems));
        if oauth.as_ref().is_some_and(|oauth| !oauth.extensions.is_empty()) {
            let message = "are for Kafka only; a registry takes the same as `headers`";
            problems.add(format!("{at}.auth.oauth.extensions"), message);
        }
        token_sources(oauth.as_ref(), aws.as_ref(), at, problems);
    }
}

pub(crate) fn no_elasticsearch_auth(auth: Option<&HttpAuth>, at: &str, problems: &mut Problems) {
    if auth.is_some_and(|auth| auth.api_key.is_some() || auth.aws.is_some()) {
        problems.add(format!("{at}.auth"), "`apiKey` and `aws` are for Elasticsearch sinks only");
    }
}

/// `at` is the login's own path.
pub(crate) fn login(login: &Login, at: &str, problems: &mut Problems) {
    problems.check(format!("{at}.username"), one_source(&login.username));
}

fn one_source(reference: &ValueRef) -> Result<(), String> {
    exactly_one(&[
        ("value", reference.value.is_some()),
        ("configMapKeyRef", reference.config_map_key_ref.is_some()),
        ("secretKeyRef", reference.secret_key_ref.is_some()),
    ])?;
    match &reference.value {
        Some(value) if value.trim().is_empty() => Err("`value` must not be empty".into()),
        Some(value) if value.contains("PRIVATE KEY-----") => {
            Err("holds a private key, which belongs in a Secret".into())
        }
        _ => Ok(()),
    }
}

/// For a `tls` that `enabled` can turn off.
pub(crate) fn optional_tls(tls: &Tls, at: &str, problems: &mut Problems) {
    certificates(tls, at, problems);
    if tls.enabled == Some(false) && (tls.ca.is_some() || tls.certificate.is_some()) {
        problems.add(
            format!("{at}.tls.enabled"),
            "is false, so the certificates beside it would go unused",
        );
    }
}

/// The `tls` under `at`.
pub(crate) fn certificates(tls: &Tls, at: &str, problems: &mut Problems) {
    if let Some(ca) = &tls.ca
        && problems.check(format!("{at}.tls.ca"), one_source(ca)).is_some()
        && ca.value.as_ref().is_some_and(|pem| !pem.contains("-----BEGIN CERTIFICATE-----"))
    {
        let message = "must be PEM text that starts with -----BEGIN CERTIFICATE-----, not base64 or a file's name";
        problems.add(format!("{at}.tls.ca.value"), message);
    }
    if tls.certificate.is_some() != tls.key.is_some() {
        problems.add(format!("{at}.tls"), "set `certificate` and `key` together");
    }
}

fn token_sources(oauth: Option<&OAuth>, aws: Option<&AwsAuth>, at: &str, problems: &mut Problems) {
    if let Some(oauth) = oauth {
        problems.check(format!("{at}.auth.oauth.tokenUrl"), http_url(&oauth.token_url));
        problems.check(format!("{at}.auth.oauth.clientId"), one_source(&oauth.client_id));
    }
    if let Some(aws) = aws {
        problems.check(format!("{at}.auth.aws.region"), aws_region(&aws.region));
    }
}

/// A region becomes part of a host's name.
pub(crate) fn aws_region(region: &str) -> Result<(), &'static str> {
    super::namespace(region).or(Err("must be a region's name, such as eu-west-1"))
}
