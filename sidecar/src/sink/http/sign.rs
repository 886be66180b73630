//! Standard Webhooks signatures.

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The specification's floor. A shorter key is more likely a password pasted in the wrong place.
pub const MIN_KEY_BYTES: usize = 24;

#[derive(Clone)]
pub struct SigningKey(Hmac<Sha256>);

impl SigningKey {
    /// Reads `whsec_` and base64. The prefix is optional, as it is in the specification's own libraries.
    pub fn parse(secret: &str) -> Option<Self> {
        let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok()?;
        Hmac::new_from_slice(&key).ok().filter(|_| key.len() >= MIN_KEY_BYTES).map(Self)
    }
}

/// The value of `webhook-signature`.
pub fn signatures(keys: &[SigningKey], id: &str, unix_seconds: u64, body: &[u8]) -> String {
    let prefix = format!("{id}.{unix_seconds}.");
    let signature = |key: &SigningKey| {
        let mac = key.0.clone().chain_update(&prefix).chain_update(body).finalize();
        format!("v1,{}", BASE64_STANDARD.encode(mac.into_bytes()))
    };
    keys.iter().map(signature).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_signs_the_id_the_time_and_the_body() {
        let secret = BASE64_STANDARD.encode("0123456789abcdefghijklmn");
        let keys =
            [format!("whsec_{secret}"), secret].map(|text| SigningKey::parse(&text).unwrap());
        let expected = "v1,LmaHz9dJvX+5nolpEGDi2OZ6ODxBe4QriV+ss8TU76g=";
        assert_eq!(signatures(&keys, "m1", 1_700_000_000, b"{}"), format!("{expected} {expected}"));
    }

    #[test]
    fn a_secret_that_is_short_or_not_base64_is_refused() {
        for secret in ["", "whsec_", "whsec_c2hvcnQ=", "correct horse battery staple, twice over"] {
            assert!(SigningKey::parse(secret).is_none(), "{secret}");
        }
    }
}
