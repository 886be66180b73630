//! The benchmark's floor: a consumer that polls and does nothing, with Penstock's allocator.
//!
//! usage: floor BROKERS TOPIC GROUP PROGRESS_FILE

use std::{fs::File, io::Write, time::Duration};

use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, group, progress] = &arguments[..] else {
        anyhow::bail!("usage: floor BROKERS TOPIC GROUP PROGRESS_FILE");
    };
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", group)
        .set("auto.offset.reset", "earliest")
        .set("fetch.queue.backoff.ms", "5")
        .create()?;
    consumer.subscribe(&[topic])?;
    let mut progress = File::create(progress)?;
    let records = std::iter::repeat_with(|| consumer.poll(Duration::from_millis(100))).flatten();
    for (record, count) in records.zip(1u64..) {
        record?;
        if count.is_multiple_of(1000) {
            progress.write_all(b".")?;
        }
    }
    Ok(())
}
