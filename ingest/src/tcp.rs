//! Serves one TCP connection: reads the lines that have come, writes them, acknowledges them, and only then reads on.

use std::time::Duration;

use futures_util::FutureExt;
use serde::Deserialize;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    time::{sleep, timeout},
};

use crate::{
    budget::{Claim, busy},
    input::{LineBuffer, Records},
    limits::{MAX_HEAD_BYTES, OPENING_TIME, SLOW_AFTER, TRANSFER_TIME},
    refusal::{Reason, Refusal},
    state::State,
    topic::{Patience, Topic},
};

/// Lines that are waiting are gathered up to this size, and written together.
const BATCH_BYTES: usize = 256 << 10;
const RETRY_AFTER: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FirstLine {
    topic: String,
    token: Option<String>,
}

struct Connection<'a, S> {
    stream: BufReader<S>,
    state: &'a State,
    lines: LineBuffer,
    claim: Claim<'a>,
    has_ended: bool,
    acknowledged: u64,
}

/// Says whether the client may have an answer still to read.
pub async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, state: &State) -> bool {
    let mut connection = Connection {
        stream: BufReader::with_capacity(MAX_HEAD_BYTES, stream),
        state,
        lines: LineBuffer::default(),
        claim: state.budget.incoming.claim(),
        has_ended: false,
        acknowledged: 0,
    };
    let Err(refusal) = connection.run().await else { return true };
    // A stop is no refusal of what the client sent.
    if !*state.stopping.borrow() {
        state.metrics.answered(Some(&refusal));
    }
    let was_slow = matches!(refusal.reason, Reason::Busy | Reason::TooSlow);
    let record = refusal.record.unwrap_or(connection.acknowledged);
    connection.say(refusal.at(record).to_json()).await.is_ok() && !was_slow
}

impl<S: AsyncRead + AsyncWrite + Unpin> Connection<'_, S> {
    async fn run(&mut self) -> Result<(), Refusal> {
        let state = self.state;
        let first = tokio::select! {
            first = self.first_line() => first?,
            refusal = state.budget.time_is_up(OPENING_TIME) => return Err(refusal),
            () = state.stop_begun() => return Err(stopping()),
        };
        let Some(FirstLine { topic, token }) = first else { return Ok(()) };
        let admit = || state.admit(&topic, token.as_deref().map(str::as_bytes));
        admit()?;
        while !self.has_ended {
            tokio::select! {
                biased;
                () = state.stop_begun() => return Err(stopping()),
                read = self.read_lines() => read?,
            }
            // A token that was withdrawn ends the connections that it opened.
            self.deliver(admit()?).await?;
            self.claim.try_resize(self.lines.held())?;
        }
        Ok(())
    }

    /// `None` if the client sends nothing.
    async fn first_line(&mut self) -> Result<Option<FirstLine>, Refusal> {
        let malformed = || {
            Reason::Unreadable.because(r#"the first line must be {"topic": NAME, "token": TOKEN}"#)
        };
        let (mut head, mut line) = ((&mut self.stream).take(MAX_HEAD_BYTES as u64), Vec::new());
        while head.read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
            if let Some(json) = Records::lines(&line).next() {
                let first = json.ok().and_then(|json| serde_json::from_str(json).ok());
                return first.map(Some).ok_or_else(malformed);
            }
            line.clear();
        }
        if head.limit() == 0 { Err(malformed()) } else { Ok(None) }
    }

    /// Waits for a whole line or the end, then takes what else has come.
    async fn read_lines(&mut self) -> Result<(), Refusal> {
        let budget = &self.state.budget;
        let made_way = async {
            sleep(SLOW_AFTER).await;
            budget.connections.shortage().await;
        };
        // A quiet client may stay for as long as its connection is not needed.
        if self.lines.held() == 0 {
            tokio::select! {
                biased;
                read = self.read_when_there_is_room() => read?,
                () = made_way => return Err(busy()),
            }
        }
        let finish_line = async {
            while self.lines.whole_lines().is_empty() && !self.has_ended {
                self.lines.check_length()?;
                self.read_when_there_is_room().await?;
            }
            Ok::<_, Refusal>(())
        };
        tokio::select! {
            biased;
            read = finish_line => read?,
            refusal = budget.time_is_up(TRANSFER_TIME) => return Err(refusal),
        }
        while !self.has_ended && self.lines.held() < BATCH_BYTES {
            if !matches!(self.read().now_or_never(), Some(Ok(()))) {
                break;
            }
        }
        Ok(())
    }

    async fn read_when_there_is_room(&mut self) -> Result<(), Refusal> {
        loop {
            match self.read().await {
                Err(refusal) if refusal.reason == Reason::Busy => sleep(RETRY_AFTER).await,
                read => return read,
            }
        }
    }

    async fn read(&mut self) -> Result<(), Refusal> {
        let Ok(bytes) = self.stream.fill_buf().await else {
            // A line that a broken connection leaves unfinished may be cut short, and still be JSON.
            self.has_ended = true;
            return Ok(());
        };
        let length = bytes.len();
        self.claim.try_resize(self.lines.held() + length)?;
        self.lines.push(bytes);
        self.stream.consume(length);
        if length == 0 {
            self.lines.finish();
            self.has_ended = true;
        }
        Ok(())
    }

    /// Writes the whole lines, up to one that is refused for good.
    async fn deliver(&mut self, topic: &Topic) -> Result<(), Refusal> {
        let (state, first) = (self.state, self.acknowledged);
        loop {
            let (lines, before) = (self.lines.whole_lines(), self.acknowledged);
            let records = Records::lines(lines).skip((before - first) as usize);
            let mut encoded = topic.encode(records, lines.len(), &state.budget).await;
            let mut written = Ok(());
            while encoded.batch.records > 0 {
                written = topic.write(&mut encoded.batch, Patience::Full).await;
                self.acknowledge(before + encoded.batch.durable()).await?;
                match &written {
                    Err(refusal) if refusal.reason.is_temporary() => pause(state).await?,
                    _ => break,
                }
            }
            let in_stream = |it: Refusal| Refusal { record: it.record.map(|at| before + at), ..it };
            written.map_err(in_stream)?;
            match encoded.refusal.take() {
                None => break,
                // Now that the records before it have given their memory back, it is judged again.
                Some(_) if self.acknowledged > before => {}
                Some(refusal) if refusal.reason.is_temporary() => pause(state).await?,
                Some(refusal) => {
                    topic.metrics.refused(&refusal);
                    return Err(in_stream(refusal));
                }
            }
        }
        self.lines.discard_whole_lines();
        Ok(())
    }

    async fn acknowledge(&mut self, durable: u64) -> Result<(), Refusal> {
        if durable == self.acknowledged {
            return Ok(());
        }
        self.acknowledged = durable;
        self.state.metrics.answered(None);
        self.say(format!("{{\"ack\":{durable}}}\n")).await
    }

    async fn say(&mut self, line: String) -> Result<(), Refusal> {
        let write = async {
            self.stream.write_all(line.as_bytes()).await?;
            self.stream.flush().await
        };
        let written = timeout(TRANSFER_TIME, write).await.ok().and_then(Result::ok);
        written
            .ok_or_else(|| Reason::TooSlow.because("the client does not read its acknowledgements"))
    }
}

/// Between attempts while Kafka is down or the budget is full. A stop does not wait for either to end.
async fn pause(state: &State) -> Result<(), Refusal> {
    timeout(RETRY_AFTER, state.stop_begun()).await.map_or(Ok(()), |()| Err(stopping()))
}

fn stopping() -> Refusal {
    Reason::Unavailable
        .because("the Ingest is stopping; connect again and send on from this record")
}
