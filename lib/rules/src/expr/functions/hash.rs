//! Digests that stand in for a value.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::{Call, convert::bytes_of};
use crate::expr::{
    fault::{Result, fault},
    node::Node,
    value::Value,
};

/// The keys of `hmac`, by name. It has no `Debug`.
#[derive(Default)]
pub struct HmacKeys(Vec<(String, Hmac<Sha256>)>);

impl HmacKeys {
    pub fn insert(&mut self, name: &str, key: &[u8]) {
        self.0.push((name.into(), keyed(key)));
    }
}

fn keyed(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

/// The name of the key, if the node is a call of `hmac`.
pub(in crate::expr) fn hmac_key_of(node: &Node) -> Option<&str> {
    let Node::Call { function, arguments, .. } = node else { return None };
    match &arguments[..] {
        [_, Node::Text(name)] if function.name() == "hmac" => Some(name),
        _ => None,
    }
}

pub(super) fn sha256<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(hex(&Sha256::digest(bytes_of(&call.arguments[0])?)))
}

pub(super) fn hmac<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let name = call.text(1)?;
    let mac = match call.hmac_keys {
        Some(HmacKeys(keys)) => {
            let found = keys.iter().find(|(known, _)| known == name);
            found.ok_or_else(|| fault("its key has not been read"))?.1.clone()
        }
        None => keyed(b""),
    };
    Ok(hex(&mac.chain_update(bytes_of(&call.arguments[0])?).finalize().into_bytes()))
}

fn hex<'a>(digest: &[u8]) -> Value<'a> {
    let digits = digest
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16));
    Value::text(digits.collect::<String>())
}
