//! Turns a `kafka` block into librdkafka's settings.

use penstock_crds::{KafkaAuth, KafkaConnection, Login, Tls, ValueRef};
use penstock_manifest::Secrets;
use penstock_net::{Failure, SecretWatch, read_secret};
use rdkafka::{ClientConfig, config::RDKafkaLogLevel};

/// The settings that consumers and producers share, with the user's `properties` on top.
pub fn client_config(
    connection: &KafkaConnection,
    secrets: &Secrets,
) -> Result<ClientConfig, Failure> {
    // Left to itself, OpenSSL frees its state at exit, under librdkafka's threads that are still closing.
    openssl_sys::init();
    let mut config = ClientConfig::new();
    config
        .set_log_level(RDKafkaLogLevel::Info)
        .set("bootstrap.servers", &connection.bootstrap_servers)
        .set("security.protocol", security_protocol(connection))
        .set("client.id", "penstock")
        .set("allow.auto.create.topics", "false")
        .set("socket.keepalive.enable", "true")
        .set("reconnect.backoff.max.ms", "5000")
        .set("enable.metrics.push", "false");
    let mut values = Vec::new();
    if let Some(tls) = &connection.tls {
        values.extend([
            ("ssl.ca.pem", tls.ca.clone()),
            ("ssl.certificate.pem", tls.certificate.as_ref().map(ValueRef::from)),
            ("ssl.key.pem", tls.key.as_ref().map(ValueRef::from)),
        ]);
    }
    if let Some((mechanism, login)) = connection.auth.as_ref().map(mechanism) {
        config.set("sasl.mechanisms", mechanism);
        values.push(("sasl.username", login.map(|login| login.username.clone())));
        values.push(("sasl.password", login.map(|login| ValueRef::from(&login.password))));
    }
    for (property, reference) in values {
        if let Some(reference) = reference {
            config.set(property, read_secret(secrets, reference)?.expose());
        }
    }
    config.extend(connection.properties.clone());
    Ok(config)
}

/// Watches the Secrets that only a new client can take up. Those of OAuth are read anew for each token.
pub fn secret_watch(connection: &KafkaConnection, secrets: &Secrets) -> SecretWatch {
    let tls = connection.tls.iter().flat_map(Tls::references);
    let login = connection.auth.as_ref().and_then(|auth| mechanism(auth).1);
    SecretWatch::new(secrets, tls.chain(login.into_iter().flat_map(Login::references)))
}

fn security_protocol(connection: &KafkaConnection) -> &'static str {
    let sasl = connection.auth.is_some();
    match (sasl, connection.tls.as_ref().map_or(sasl, |tls| tls.enabled != Some(false))) {
        (false, false) => "plaintext",
        (false, true) => "ssl",
        (true, false) => "sasl_plaintext",
        (true, true) => "sasl_ssl",
    }
}

fn mechanism(auth: &KafkaAuth) -> (&'static str, Option<&Login>) {
    [
        ("PLAIN", &auth.plain),
        ("SCRAM-SHA-256", &auth.scram_sha256),
        ("SCRAM-SHA-512", &auth.scram_sha512),
    ]
    .into_iter()
    .map(|(name, login)| (name, login.as_ref()))
    .find(|(_, login)| login.is_some())
    .unwrap_or(("OAUTHBEARER", None))
}
