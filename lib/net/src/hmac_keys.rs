//! Reads the Secrets behind `hmacKeys`.

use std::collections::BTreeMap;

use penstock_crds::SecretRef;
use penstock_manifest::Secrets;

use penstock_rules::{Evaluator, HmacKeys};

use crate::{Failure, Rotating, read_secret};

/// A shorter key could be found by trying them all, and then every pseudonym could be guessed.
const MIN_KEY_BYTES: usize = 16;

/// `None` if there are no keys.
pub struct HmacSecrets(Option<Rotating<HmacKeys>>);

impl HmacSecrets {
    pub fn new(keys: &BTreeMap<String, SecretRef>, secrets: &Secrets) -> Self {
        let references = keys.clone();
        Self(
            (!references.is_empty())
                .then(|| Rotating::new(secrets, keys.values(), move |it| read(&references, it))),
        )
    }

    pub fn failure(&self) -> Option<Failure> {
        self.0.as_ref()?.get().err()
    }

    /// Hands the rules the current keys. No record may go through them while this fails, since it would be called bad.
    pub fn supply(&self, rules: &mut Evaluator) -> Result<(), Failure> {
        if let Some(keys) = &self.0 {
            rules.set_hmac_keys(keys.get()?);
        }
        Ok(())
    }
}

fn read(references: &BTreeMap<String, SecretRef>, secrets: &Secrets) -> Result<HmacKeys, Failure> {
    let mut keys = HmacKeys::default();
    for (name, reference) in references {
        let secret = read_secret(secrets, reference)?;
        if secret.expose().len() < MIN_KEY_BYTES {
            return Err(Failure::misconfiguration(
                "SecretInvalid",
                format!("hmacKeys.{name} has fewer than {MIN_KEY_BYTES} bytes"),
                "make one with `openssl rand -hex 32`",
            ));
        }
        keys.insert(name, secret.expose().as_bytes());
    }
    Ok(keys)
}
