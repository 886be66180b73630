//! What the demo prints.

use std::{
    fmt::Display,
    io::{IsTerminal, Stdout, Write},
};

use penstock_crds::report::Report;
use penstock_kafka::RawBatch;

use super::{DEAD_LETTERS, TOPIC, app::Exchange, orders::Order, services::Arrival};

const SHOWN_BYTES: usize = 16;
const SHOWN_CHARACTERS: usize = 3 * SHOWN_BYTES - 1;

pub struct Story {
    out: Stdout,
    is_styled: bool,
}

impl Story {
    pub fn new(out: Stdout) -> Self {
        Self { is_styled: out.is_terminal() && std::env::var_os("NO_COLOR").is_none(), out }
    }

    pub fn opening(&mut self, manifest: &str, exchanges: &[Exchange]) {
        self.line("A Kafka broker, a schema registry and an HTTP receiver are running inside this process.");
        self.heading("The Ingest: it takes JSON, and writes it with the topic's Avro schema");
        manifest.lines().for_each(|line| self.line(format!("  {line}")));
        self.heading(format!("In: an app posts to /topics/{TOPIC}"));
        for Exchange { body, status, answer } in exchanges {
            self.line(format!("  {body}\n    {status} {}", answer.trim_end()));
        }
    }

    pub fn middle(&mut self, orders: &[Order], manifest: &str) {
        self.heading(format!(
            "Also in: other producers write {} records straight to the topic",
            orders.len()
        ));
        for order in orders {
            self.line(format!(
                "  {}  {:<15}  {}",
                order.key,
                order.written_as,
                glimpse(order.value)
            ));
        }
        self.heading("The Pipe: it names no format, since each record's is detected");
        manifest.lines().for_each(|line| self.line(format!("  {line}")));
    }

    pub fn ending(
        &mut self,
        arrivals: impl Iterator<Item = Arrival>,
        letters: &RawBatch,
        report: &Report,
    ) {
        self.heading("Out: the receiver gets JSON, without the email addresses");
        for Arrival { key, body, status } in arrivals {
            let shown = if status.is_success() {
                &body
            } else {
                "an outage is never a bad record: it is sent again"
            };
            self.line(format!("  {key}  {}  {shown}", status.as_u16()));
        }
        self.heading(format!(
            "Dead letters: {DEAD_LETTERS} keeps the original bytes, and says why"
        ));
        for letter in letters.iter_from(0) {
            let text = |bytes: Option<&[u8]>| {
                String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
            };
            self.line(format!("  {}  {}", text(letter.key), text(letter.header("penstock.error"))));
        }
        let Report { delivered, dropped, dead_letters, .. } = report;
        self.heading(format!("Committed: {delivered} delivered, {dropped} dropped by the filter, {dead_letters} dead letter"));
        self.line("\nNow look at a topic of your own:\n  penstock peek TOPIC --kafka HOST:9092 --registry URL");
    }

    fn heading(&mut self, text: impl Display) {
        let (bold, plain) = if self.is_styled { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
        self.line(format!("\n{bold}{text}{plain}"));
    }

    /// A reader who has left, as `head` does, is no reason to fail.
    fn line(&mut self, text: impl Display) {
        _ = writeln!(self.out, "{text}");
    }
}

/// The start of a value: as text if it is text, else in hex.
fn glimpse(value: &[u8]) -> String {
    let whole = match value.iter().all(u8::is_ascii_graphic) {
        true => String::from_utf8_lossy(value).into_owned(),
        false => value.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "),
    };
    format!(
        "{whole:.SHOWN_CHARACTERS$}{}",
        if whole.len() > SHOWN_CHARACTERS { " ..." } else { "" }
    )
}
