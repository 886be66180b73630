//! Decides what becomes of one record: a topic's rules, then its schema.

use std::borrow::Cow;

use penstock_json::unquoted;
use penstock_registry::Target;
use penstock_rules::{DropCause, Evaluator, Input, Outcome, Rules, Verdict};

use super::batch::Batch;
use crate::{
    budget::Claim,
    refusal::{Reason, Refusal},
};

/// What a record batch that holds one record takes, besides the key and the value.
const BATCH_OVERHEAD: usize = 100;

/// Encodes the records of one request.
pub struct Encoding<'a> {
    pub rules: &'a Rules,
    pub evaluator: Evaluator,
    pub topic: &'a str,
    /// Milliseconds since the epoch.
    pub arrived_at: i64,
    /// The topic's `max.message.bytes`, if it can be read.
    pub max_bytes: Option<usize>,
    pub batch: Batch,
    pub claim: Claim<'a>,
}

impl Encoding<'_> {
    /// A record that is refused leaves the batch as it was.
    pub fn add(&mut self, json: &str, target: Option<&Target>) -> Result<(), Refusal> {
        let Self { rules, evaluator, topic, arrived_at, max_bytes, batch, claim } = self;
        let json = json.as_bytes();
        let input =
            Input { value: Some(json), topic, timestamp: Some(*arrived_at), ..Input::default() };
        let Outcome { quality, verdict } = evaluator.apply(&input);
        let refuse = |reason: Reason, message: String, detail: Option<&str>| {
            let detail = detail.map(|it| format!(" ({it:.200})")).unwrap_or_default();
            Refusal { quality, ..reason.because(message + &detail) }
        };
        match verdict {
            Verdict::Drop(DropCause::Filter) => batch.tally.filtered += 1,
            Verdict::Drop(_) => batch.tally.dropped += 1,
            Verdict::Bad(bad) => {
                // An expression may hold what clients must not know, such as a salt. So may a value that it computed.
                return Err(refuse(
                    Reason::RuleFailed,
                    rules.without_expressions(&bad.message),
                    None,
                ));
            }
            Verdict::Send(delivery) => {
                let json = delivery.mapped.map_or(json, |mapped| mapped.json);
                let value = match target {
                    None => Cow::from(json),
                    Some(target) => Cow::from(target.encoder.encode(json).map_err(|mismatch| {
                        let message = format!("it does not fit {}: {mismatch}", target.name);
                        refuse(Reason::SchemaMismatch, message, mismatch.detail().as_deref())
                    })?),
                };
                let key = delivery.placements.first().and_then(|it| it.key.as_deref());
                let key = key.and_then(|json| unquoted(str::from_utf8(json).ok()?));
                let size = key.as_deref().map_or(0, str::len) + value.len();
                if let Some(limit) = max_bytes.filter(|limit| size + BATCH_OVERHEAD > *limit) {
                    let message =
                        format!("it takes {size} bytes, and the topic's limit is {limit}");
                    return Err(refuse(Reason::TooLarge, message, None));
                }
                claim.try_resize(batch.size_with(size))?;
                batch.push(key.as_deref().map(str::as_bytes), &value);
            }
        }
        batch.tally.add_quality(quality);
        batch.records += 1;
        Ok(())
    }
}
