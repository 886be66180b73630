//! `penstock peek`: prints a topic's records as JSON lines, and commits nothing.

mod line;
mod viewer;

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Context;
use penstock_crds::{Format, KafkaConnection, KeyFormat, RegistryConnection, Source, StartAt};
use penstock_manifest::{Kind, Problems, Secrets, ValidatedPipe};
use penstock_sidecar::{
    Position,
    peek::{Next, Reader, Selection, Start},
};
use viewer::Viewer;

use crate::inputs::{ConnectionArgs, Purpose};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The topic, or a regular expression that starts with ^. Default: the topics of --pipe.
    #[arg(required_unless_present = "pipe")]
    topic: Option<String>,
    /// Where to start: `start`, `end` (which follows), or a time such as 2026-01-31T09:00:00Z.
    #[arg(long, value_name = "PLACE", default_value = "start", value_parser = place, group = "start")]
    from: StartAt,
    /// Starts this many offsets before the end of each partition.
    #[arg(long, value_name = "N", group = "start")]
    last: Option<u32>,
    /// Starts at this offset of --partition.
    #[arg(long, requires = "partition", group = "start", value_parser = clap::value_parser!(i64).range(0..))]
    offset: Option<i64>,
    /// Reads only this partition.
    #[arg(short, long, value_parser = clap::value_parser!(i32).range(0..))]
    partition: Option<i32>,
    /// Stops after this many records.
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,
    /// Waits for new records, where it would stop at the end.
    #[arg(short, long)]
    follow: bool,
    /// Reads values as avro, protobuf, json, text or binary, without detection.
    #[arg(long, value_parser = format)]
    format: Option<Format>,
    /// The same, for keys, which may also be int or long.
    #[arg(long, value_name = "FORMAT", value_parser = key_format)]
    key_format: Option<KeyFormat>,
    /// The Protobuf message's full name, for producers that leave the message indexes out.
    #[arg(long, value_name = "NAME")]
    message_type: Option<String>,
    /// Reads as the Pipe in this path does, and shows what its rules would do. Repeat it for the Pipe's Secrets.
    #[arg(long, value_name = "PATH")]
    pipe: Vec<PathBuf>,
    #[command(flatten)]
    connections: ConnectionArgs,
    /// One of the connections in --connections. Default: `default`.
    #[arg(long, value_name = "NAME", conflicts_with = "pipe", requires = "connections")]
    connection: Option<String>,
    /// Secret manifests for that connection's `tls` and `auth`.
    #[arg(long, value_name = "PATH", conflicts_with = "pipe")]
    secrets: Vec<PathBuf>,
}

const EXAMPLES: &str = "\
Examples:
  penstock peek orders --kafka kafka:9092 --registry http://registry:8081 -n 10
  penstock peek orders --kafka kafka:9092 --last 5 --follow
  penstock peek --pipe pipe.yaml --kafka kafka:9092";

/// What to read and how, from a Pipe or from the flags alone.
struct Target {
    kafka: KafkaConnection,
    registry: Option<RegistryConnection>,
    secrets: Secrets,
    source: Source,
    pipe: Option<ValidatedPipe>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let target = args.target()?;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let printed = print(&args, &target, runtime.handle());
    // A lookup under way, of a name for instance, must not hold up the exit.
    runtime.shutdown_background();
    match printed {
        Err(error)
            if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) =>
        {
            Err(error)
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn print(args: &Args, target: &Target, runtime: &tokio::runtime::Handle) -> anyhow::Result<()> {
    let selection = Selection {
        topics: target.source.topics.clone(),
        partition: args.partition,
        start: args
            .offset
            .map(Start::Offset)
            .or(args.last.map(Start::Last))
            .unwrap_or(Start::At(args.from)),
        follow: args.follow || args.from == StartAt::Latest,
    };
    let mut viewer = Viewer::new(target, runtime)?;
    let mut reader = Reader::open(&target.kafka, &target.secrets, runtime.clone(), &selection)?;
    if selection.follow {
        eprintln!("following {}; Ctrl-C stops", selection.topics.join(", "));
    }
    let (mut out, mut printed) = (BufWriter::new(io::stdout().lock()), 0);
    while args.count != Some(printed) {
        match reader.read()? {
            Next::Records((topic, partition), batch) => {
                for record in batch.iter_from(0) {
                    if args.count != Some(printed) {
                        let position =
                            Position { topic: topic.as_str(), partition, offset: record.offset };
                        viewer.print(position, &record, &mut out)?;
                        printed += 1;
                    }
                }
            }
            Next::Idle => out.flush()?,
            Next::End if printed == 0 => {
                eprintln!("no records there; --follow waits for new ones");
                break;
            }
            Next::End => break,
        }
    }
    Ok(out.flush()?)
}

impl Args {
    fn target(&self) -> anyhow::Result<Target> {
        let mut target =
            if self.pipe.is_empty() { self.bare_target()? } else { self.pipe_target()? };
        let source = &mut target.source;
        if let Some(topic) = &self.topic {
            source.topics = vec![topic.clone()];
        }
        source.value.format = self.format.unwrap_or(source.value.format);
        source.value.message_type = self.message_type.clone().or(source.value.message_type.take());
        source.key.format = self.key_format.unwrap_or(source.key.format);
        Ok(target)
    }

    fn pipe_target(&self) -> anyhow::Result<Target> {
        let (pipe, secrets) = self.connections.load_pipe(&self.pipe, Purpose::Read)?;
        let (kafka, registry, source) =
            (pipe.kafka.clone(), pipe.registry.clone(), pipe.spec.source.clone());
        Ok(Target { kafka, registry, secrets, source, pipe: Some(pipe) })
    }

    fn bare_target(&self) -> anyhow::Result<Target> {
        let connection = self.connections.connection(self.connection.as_deref())?;
        let kafka = connection.kafka.context(
            "no brokers are given; pass --kafka ADDR, --connections FILE or --pipe PATH",
        )?;
        let mut problems = Problems::new();
        let documents = penstock_manifest::load(&self.secrets, &mut problems);
        // With no Pipe to name a namespace, the first Secret that has one does.
        let mut secrets = documents
            .iter()
            .filter(|document| matches!(document.kind(), Kind::Secret | Kind::ConfigMap));
        let namespace =
            secrets.find_map(|secret| secret.text("metadata.namespace")).unwrap_or_default();
        let secrets = Secrets::from_documents(
            &documents,
            namespace,
            self.connections.common.secrets_dir.clone(),
            &mut problems,
        );
        Ok(problems.into_result(Target {
            kafka,
            registry: connection.registry,
            secrets,
            source: Source::default(),
            pipe: None,
        })?)
    }
}

fn place(text: &str) -> Result<StartAt, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "start" | "earliest" => Ok(StartAt::Earliest),
        "end" | "latest" => Ok(StartAt::Latest),
        _ => text.parse().or(Err("write start, end, or a time such as 2026-01-31T09:00:00Z")),
    }
}

fn format(text: &str) -> Result<Format, &'static str> {
    let formats =
        [Format::Auto, Format::Avro, Format::Protobuf, Format::Json, Format::Text, Format::Binary];
    named(&formats, text).ok_or("write auto, avro, protobuf, json, text or binary")
}

fn key_format(text: &str) -> Result<KeyFormat, &'static str> {
    use KeyFormat::{Auto, Avro, Binary, Int, Json, Long, Protobuf, Text};
    named(&[Auto, Avro, Protobuf, Json, Text, Binary, Int, Long], text)
        .ok_or("write auto, avro, protobuf, json, text, binary, int or long")
}

fn named<T: Copy + std::fmt::Debug>(choices: &[T], text: &str) -> Option<T> {
    choices.iter().copied().find(|choice| format!("{choice:?}").eq_ignore_ascii_case(text))
}
