//! What a resource's own `kafka` or `registry` block does to its connection's.
//!
//! A block with an address replaces the connection's whole, so the connection's credentials never go to that address.
//! A block without one keeps the connection's address and whom it trusts there, and says who is calling. Its `auth`
//! replaces the connection's whole too, so the connection's client secret never goes to another token endpoint.

use penstock_crds::{Connection, KafkaConnection, RegistryConnection, Tls};

use crate::checks;

/// The field at fault, such as `kafka.tls`, and what is wrong with it.
type Refusal = (&'static str, String);

pub trait Override: Sized {
    /// The connection as a resource with these `own` blocks uses it. `checks::blocks` has judged the blocks themselves.
    fn with(self, own: Self) -> Result<Self, Refusal>;
}

impl Override for Connection {
    fn with(self, own: Self) -> Result<Self, Refusal> {
        let kafka = match (self.kafka, own.kafka) {
            (Some(shared), Some(own)) if !own.has_address() => Some(add_to_kafka(shared, own)?),
            (None, Some(own)) if !own.has_address() => {
                return Err(nothing_to_add_to("kafka", "bootstrapServers"));
            }
            (shared, own) => own.or(shared),
        };
        let registry = match (self.registry, own.registry) {
            (Some(shared), Some(own)) if !own.has_address() => Some(add_to_registry(shared, own)?),
            (None, Some(own)) if !own.has_address() => {
                return Err(nothing_to_add_to("registry", "url"));
            }
            (shared, own) => own.or(shared),
        };
        Ok(Self { kafka, registry })
    }
}

fn nothing_to_add_to(block: &'static str, address: &str) -> Refusal {
    let message = format!(
        "`{address}` is required, since the connection has no `{block}` block to add to (on the command line, pass --connections)"
    );
    (block, message)
}

fn add_to_kafka(
    mut shared: KafkaConnection,
    own: KafkaConnection,
) -> Result<KafkaConnection, Refusal> {
    if own.tls.is_some() && shared.tls.as_ref().is_some_and(|tls| tls.enabled == Some(false)) {
        return Err(("kafka.tls", "would go unused, since the connection turns TLS off".into()));
    }
    for name in own.properties.keys() {
        shared.properties.retain(|other, _| !checks::same_property(name, other));
    }
    shared.properties.extend(own.properties);
    Ok(KafkaConnection {
        tls: presenting(shared.tls, own.tls),
        auth: own.auth.or(shared.auth),
        ..shared
    })
}

fn add_to_registry(
    mut shared: RegistryConnection,
    own: RegistryConnection,
) -> Result<RegistryConnection, Refusal> {
    if shared.glue.is_some() && own != RegistryConnection::default() {
        return Err((
            "registry",
            "would go unused, since the connection's registry is AWS Glue".into(),
        ));
    }
    if own.tls.is_some() && !shared.url.to_ascii_lowercase().contains("https://") {
        let message = "would go unused, since the connection's URL does not start with https://";
        return Err(("registry.tls", message.into()));
    }
    checks::apicurio_ids(&shared.url, own.apicurio_ids)
        .map_err(|why| ("registry.apicurioIds", why.into()))?;
    for name in own.headers.keys() {
        shared.headers.retain(|other, _| !name.eq_ignore_ascii_case(other));
    }
    shared.headers.extend(own.headers);
    Ok(RegistryConnection {
        tls: presenting(shared.tls, own.tls),
        auth: own.auth.or(shared.auth),
        apicurio_ids: own.apicurio_ids.or(shared.apicurio_ids),
        ..shared
    })
}

/// The connection's trust, with the resource's client certificate if it has one.
fn presenting(shared: Option<Tls>, own: Option<Tls>) -> Option<Tls> {
    match own.filter(|own| own.certificate.is_some()) {
        Some(Tls { certificate, key, .. }) => {
            Some(Tls { certificate, key, ..shared.unwrap_or_default() })
        }
        None => shared,
    }
}
