//! `penstock demo`: an Ingest and a Pipe, run as they really are, with a broker, a registry and a receiver in this process.

mod app;
mod orders;
mod services;
mod story;

use std::{io, process::ExitCode, sync::mpsc};

use anyhow::Context;
use orders::ORDERS;
use penstock_crds::{KafkaConnection, StartAt};
use penstock_kafka::{AfterRefusal, Delivery, Message, MockBroker, Producer, RawBatch};
use penstock_manifest::{
    Addresses, Environment, Problems, Secrets, load_text, validate_ingest, validate_pipe,
};
use penstock_net::Failure;
use penstock_sidecar::{
    Mode, Options,
    peek::{Next, Reader, Selection, Start},
};

use serde::de::DeserializeOwned;
use story::Story;
use tokio::runtime::Handle;

const INGEST: &str = include_str!("ingest.yaml");
const PIPE: &str = include_str!("pipe.yaml");
const TOPIC: &str = "orders";
const DEAD_LETTERS: &str = "orders.dead";

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let broker = MockBroker::with_topics(&[TOPIC, DEAD_LETTERS])
        .context("cannot start the embedded broker")?;
    let (arrived, arrivals) = mpsc::channel();
    let manifest = PIPE.replace("RECEIVER", &runtime.block_on(services::receiver(arrived))?);
    let registry = runtime.block_on(services::registry())?;
    let addresses = Addresses { kafka: Some(broker.address()), registry: Some(registry) };
    let environment = Environment { addresses, ..Environment::default() };
    let ingest = validate_ingest(&parse(INGEST)?, &environment)?;
    let mut pipe = validate_pipe(&parse(&manifest)?, &environment)?;
    // Under the classic protocol, the embedded broker waits three seconds for other members.
    pipe.kafka.properties.insert("group.protocol".into(), "consumer".into());

    let mut story = Story::new(io::stdout());
    story.opening(INGEST, &runtime.block_on(app::post_orders(ingest))?);
    runtime.block_on(write_orders(&pipe.kafka))?;
    story.middle(&ORDERS, &manifest);
    let options = Options { mode: Mode::UntilEnd, ..Options::default() };
    let summary = penstock_sidecar::run(pipe.clone(), Secrets::default(), options)?;
    anyhow::ensure!(summary.reached_end, "the demo was stopped");
    story.ending(
        arrivals.try_iter(),
        &read_dead_letters(&pipe.kafka, runtime.handle())?,
        &summary.report,
    );
    Ok(ExitCode::SUCCESS)
}

fn parse<T: DeserializeOwned>(manifest: &str) -> Result<T, Problems> {
    let mut problems = Problems::new();
    let documents = load_text("the demo's manifest", manifest, &mut problems);
    let resource = documents.first().and_then(|document| document.read("", &mut problems));
    problems.finish(resource)
}

async fn write_orders(kafka: &KafkaConnection) -> Result<(), Failure> {
    let messages = ORDERS.iter().map(|order| Message {
        topic: TOPIC,
        key: Some(order.key.as_bytes()),
        value: Some(order.value),
        ..Message::default()
    });
    let producer = Producer::new(kafka, &Secrets::default(), 1 << 20, AfterRefusal::WriteAll);
    let messages: Vec<_> = messages.collect();
    producer.send(&messages).await.into_iter().try_for_each(|delivery| match delivery {
        Delivery::Failed(failure) => Err(failure),
        Delivery::Written | Delivery::Unsent => Ok(()),
    })
}

fn read_dead_letters(kafka: &KafkaConnection, runtime: &Handle) -> Result<RawBatch, Failure> {
    let all = Selection {
        topics: vec![DEAD_LETTERS.into()],
        partition: None,
        start: Start::At(StartAt::Earliest),
        follow: false,
    };
    let (mut reader, mut letters) =
        (Reader::open(kafka, &Secrets::default(), runtime.clone(), &all)?, RawBatch::default());
    loop {
        match reader.read()? {
            Next::Records(_, batch) => batch.iter_from(0).for_each(|letter| letters.push(letter)),
            Next::Idle => {}
            Next::End => return Ok(letters),
        }
    }
}
