//! Decodes a record, runs a Pipe's rules on it if there is one, and says what came of it.

use std::{
    io::Write,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use penstock_net::{Class, Failure};
use penstock_rules::{Evaluator, Verdict};
use penstock_sidecar::{
    decode::{Decoded, Decoder},
    record::{Position, RawRecord},
};
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;

use super::{Target, line::Line};

const ASK_EVERY: Duration = Duration::from_millis(100);
/// Long enough for a few retries, and short enough for somebody at a terminal.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(3);

pub struct Viewer {
    decoder: Decoder,
    rules: Option<Rules>,
}

struct Rules {
    evaluator: Evaluator,
    sinks: Vec<String>,
    quality: Vec<String>,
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
        let rules = target.pipe.as_ref().map(|pipe| Rules {
            evaluator: pipe.rules.evaluator(),
            sinks: pipe.spec.sinks.iter().map(|sink| sink.name.clone()).collect(),
            quality: pipe.spec.quality.iter().map(|rule| rule.name.clone()).collect(),
        });
        Ok(Self { decoder, rules })
    }

    /// A bad record is a line like any other. Trouble with the registry is an error, since it says nothing of the record.
    pub fn print(
        &mut self,
        position: &Position<String>,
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
            let key_alone = RawRecord { value: None, ..record.clone() };
            let key = wait_for(&mut self.decoder, position, &key_alone, out, |it| {
                _ = line.add_json("key", it.key)
            })?;
            if key.is_err() {
                line.add_base64("rawKey", record.key.as_deref());
            }
            line.add("error", bad.to_string()).add_base64("rawValue", record.value.as_deref());
        }
        Ok(out.write_all(&line.finish())?)
    }
}

/// The inner error is the record's own fault.
fn wait_for(
    decoder: &mut Decoder,
    position: &Position<String>,
    record: &RawRecord,
    out: &mut impl Write,
    show: impl FnOnce(&Decoded),
) -> anyhow::Result<Result<(), Failure>> {
    let started = Instant::now();
    loop {
        match decoder.decode(&position.topic, record, true) {
            Ok(Some(decoded)) => {
                show(&decoded);
                return Ok(Ok(()));
            }
            Ok(None) => {}
            Err(failure) => match failure.class {
                Class::BadRecord => return Ok(Err(failure)),
                Class::Outage if started.elapsed() < OUTAGE_PATIENCE => {}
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
        position: &Position<String>,
        record: &RawRecord,
        decoded: &Decoded,
        line: &mut Line,
    ) {
        let headers: Vec<_> = record.header_pairs().collect();
        let position = Position {
            topic: position.topic.as_str(),
            partition: position.partition,
            offset: position.offset,
        };
        let outcome = self.evaluator.apply(&decoded.input(position, record.timestamp, &headers));
        let mut value = decoded.json;
        match &outcome.verdict {
            Verdict::Send(delivery) => {
                value = delivery.mapped.as_ref().map(|mapped| mapped.json).or(value);
                line.add("sinks", chosen(&self.sinks, delivery.sinks.into()));
                let placed = self
                    .sinks
                    .iter()
                    .zip(&delivery.placements)
                    .filter(|(_, it)| **it != Default::default());
                let placed: Map<_, _> =
                    placed.map(|(sink, it)| (sink.clone(), placement(it))).collect();
                if !placed.is_empty() {
                    line.add("placement", placed);
                }
            }
            Verdict::Drop(cause) => _ = line.add("dropped", cause.as_str()),
            Verdict::Bad(bad) => _ = line.add("error", bad.message.as_str()),
        }
        if outcome.quality.failed != 0 {
            line.add("failedQuality", chosen(&self.quality, outcome.quality.failed));
        }
        line.add_json("value", value);
    }
}

fn placement(placement: &penstock_rules::Placement) -> Value {
    let key = placement.key.as_deref().map(String::from_utf8_lossy);
    json!({"target": placement.target, "key": key, "headers": placement.headers})
}

fn chosen(names: &[String], bits: u64) -> Vec<&str> {
    names
        .iter()
        .enumerate()
        .filter(|(index, _)| bits >> index & 1 == 1)
        .map(|(_, name)| name.as_str())
        .collect()
}
