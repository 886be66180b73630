//! Decodes a record, runs a Pipe's rules on it if there is one, and says what came of it.

use std::{
    io::Write,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use penstock_crds::PipeSpec;
use penstock_kafka::RawRecord;
use penstock_net::{Class, Failure, HmacSecrets};
use penstock_rules::Evaluator;
use penstock_sidecar::{
    Position,
    decode::{Decoded, Decoder},
};
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;

use super::{Target, line::Line};
use crate::decision::Decision;

const ASK_EVERY: Duration = Duration::from_millis(100);
/// Long enough for a few retries, and short enough for somebody at a terminal.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Viewer {
    decoder: Decoder,
    rules: Option<Rules>,
}

struct Rules {
    evaluator: Evaluator,
    spec: Arc<PipeSpec>,
}

impl Viewer {
    pub fn new(target: &Target, runtime: &Handle) -> Result<Self, Failure> {
        let this_thread = thread::current();
        let wake = Arc::new(move || this_thread.unpark());
        let decoder = Decoder::new(
            &target.source,
            target.registry.as_ref(),
            &target.secrets,
            runtime.clone(),
            wake,
        )?;
        let mut rules = target
            .pipe
            .as_ref()
            .map(|pipe| Rules { evaluator: pipe.rules.evaluator(), spec: pipe.spec.clone() });
        if let Some(Rules { evaluator, spec }) = &mut rules {
            HmacSecrets::new(&spec.hmac_keys, &target.secrets).supply(evaluator)?;
        }
        Ok(Self { decoder, rules })
    }

    /// A bad record is a line like any other. Trouble with the registry is an error, since it says nothing of the record.
    pub fn print(
        &mut self,
        position: Position<&str>,
        record: &RawRecord,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let mut line = Line::new(position, record);
        let shown = wait_for(&mut self.decoder, position, record, out, |decoded| {
            line.add_json("key", decoded.key)
                .add("format", decoded.format)
                .add("schema", schema(decoded));
            match &mut self.rules {
                Some(rules) => rules.show(position, record, decoded, &mut line),
                None => _ = line.add_json("value", decoded.json),
            }
        })?;
        if let Err(bad) = shown {
            let key_alone = RawRecord { value: None, ..*record };
            let key = wait_for(&mut self.decoder, position, &key_alone, out, |it| {
                _ = line.add_json("key", it.key)
            })?;
            if key.is_err() {
                line.add_base64("rawKey", record.key);
            }
            line.add("error", bad.to_string()).add_base64("rawValue", record.value);
        }
        Ok(out.write_all(&line.finish())?)
    }
}

/// The inner error is the record's own fault.
fn wait_for(
    decoder: &mut Decoder,
    position: Position<&str>,
    record: &RawRecord,
    out: &mut impl Write,
    show: impl FnOnce(&Decoded),
) -> anyhow::Result<Result<(), Failure>> {
    let started = Instant::now();
    loop {
        match decoder.decode(position.topic, record, true) {
            Ok(Some(decoded)) => {
                show(&decoded);
                return Ok(Ok(()));
            }
            Ok(None) => {}
            Err(failure) => match failure.class {
                Class::BadRecord => return Ok(Err(failure)),
                Class::Outage if started.elapsed() < OUTAGE_TIMEOUT => {}
                _ => return Err(anyhow::Error::new(failure).context(position.to_string())),
            },
        }
        out.flush()?;
        thread::park_timeout(ASK_EVERY);
    }
}

fn schema(decoded: &Decoded) -> Option<Map<String, Value>> {
    let schema = decoded.schema?;
    let facts = [
        ("id", json!(schema.id)),
        ("guid", json!(schema.guid)),
        ("subject", json!(schema.subject)),
        ("version", json!(schema.version)),
    ];
    Some(
        facts
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name.into(), value))
            .collect(),
    )
}

impl Rules {
    fn show(
        &mut self,
        position: Position<&str>,
        record: &RawRecord,
        decoded: &Decoded,
        line: &mut Line,
    ) {
        let headers: Vec<_> = record.headers.collect();
        let input = decoded.input(position, record.timestamp, &headers);
        let decision = Decision::of(&self.spec, &input, self.evaluator.apply(&input));
        match (decision.dropped, &decision.bad) {
            (Some(cause), _) => line.add("dropped", cause),
            (_, Some(message)) => line.add("error", message.as_str()),
            _ => line.add("sinks", &decision.sinks[..]),
        };
        if !decision.placement.is_empty() {
            line.add_json("placement", Some(decision.placement_json().as_bytes()));
        }
        if !decision.failed_quality.is_empty() {
            line.add("failedQuality", &decision.failed_quality[..]);
        }
        line.add_json("value", decision.value.as_deref());
    }
}
