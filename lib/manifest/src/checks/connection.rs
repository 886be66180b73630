//! Kafka and registry blocks, and the `tls` and `auth` that sinks share with them.

use penstock_crds::{
    AwsAuth, HttpAuth, KafkaAuth, KafkaConnection, OAuth, RegistryConnection, Tls,
};

use super::{bootstrap_servers, exactly_one, http_url, properties, registry_urls};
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
        let at = &format!("{at}.registry");
        problems.check(format!("{at}.url"), registry_urls(&registry.url));
        http_security(&registry.url, registry.tls.as_ref(), registry.auth.as_ref(), at, problems);
        no_elasticsearch_auth(registry.auth.as_ref(), at, problems);
    }
}

fn kafka_block(kafka: &KafkaConnection, at: &str, problems: &mut Problems) {
    problems.check(format!("{at}.bootstrapServers"), bootstrap_servers(&kafka.bootstrap_servers));
    if let Some(tls) = &kafka.tls {
        client_certificate(tls, at, problems);
        if tls.enabled == Some(false) && (tls.ca.is_some() || tls.certificate.is_some()) {
            problems.add(
                format!("{at}.tls.enabled"),
                "is false, so the certificates beside it would go unused",
            );
        }
    }
    if let Some(KafkaAuth { plain, scram_sha256, scram_sha512, oauth, aws }) = &kafka.auth {
        let mechanisms = [
            ("plain", plain.is_some()),
            ("scramSha256", scram_sha256.is_some()),
            ("scramSha512", scram_sha512.is_some()),
            ("oauth", oauth.is_some()),
            ("aws", aws.is_some()),
        ];
        problems.check(format!("{at}.auth"), exactly_one(&mechanisms));
        token_sources(oauth.as_ref(), aws.as_ref(), at, problems);
    }
    for name in kafka.properties.keys() {
        problems.check(format!("{at}.properties.{name}"), properties::check(name));
    }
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
        client_certificate(tls, at, problems);
        let token_url =
            auth.and_then(|auth| auth.oauth.as_ref()).map_or("", |oauth| &oauth.token_url);
        if tls.enabled.is_some() {
            problems.add(
                format!("{at}.tls.enabled"),
                "is for Kafka only; here the URL's scheme decides",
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
        token_sources(oauth.as_ref(), aws.as_ref(), at, problems);
    }
}

pub(crate) fn no_elasticsearch_auth(auth: Option<&HttpAuth>, at: &str, problems: &mut Problems) {
    if auth.is_some_and(|auth| auth.api_key.is_some() || auth.aws.is_some()) {
        problems.add(format!("{at}.auth"), "`apiKey` and `aws` are for Elasticsearch sinks only");
    }
}

fn client_certificate(tls: &Tls, at: &str, problems: &mut Problems) {
    if tls.certificate.is_some() != tls.key.is_some() {
        problems.add(format!("{at}.tls"), "set `certificate` and `key` together");
    }
}

fn token_sources(oauth: Option<&OAuth>, aws: Option<&AwsAuth>, at: &str, problems: &mut Problems) {
    if let Some(oauth) = oauth {
        problems.check(format!("{at}.auth.oauth.tokenUrl"), http_url(&oauth.token_url));
    }
    if let Some(aws) = aws {
        problems.check(format!("{at}.auth.aws.region"), aws_region(&aws.region));
    }
}

/// A region becomes part of a host's name.
pub(crate) fn aws_region(region: &str) -> Result<(), &'static str> {
    super::namespace(region).or(Err("must be a region's name, such as eu-west-1"))
}
