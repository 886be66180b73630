//! What a client may ask of an Ingest. `docs/ingest.md` states each.

use std::time::Duration;

/// Both as it is sent and after gzip.
pub const MAX_BODY_BYTES: usize = 10 << 20;
pub const MAX_LINE_BYTES: usize = 4 << 20;
/// For an HTTP request's head, and for the first line over TCP. It is also each connection's read buffer.
pub const MAX_HEAD_BYTES: usize = 16 << 10;
/// An Ingest takes one connection for each this many bytes of its memory budget.
pub const BUDGET_PER_CONNECTION: usize = 16 << 10;

/// For a TLS handshake, and then for the first request's head or the first line.
pub const OPENING_TIME: Duration = Duration::from_secs(10);
/// For a body or a line to arrive whole, and for an acknowledgement to be read.
pub const TRANSFER_TIME: Duration = Duration::from_secs(30);
/// Longer than a load balancer's usual 60 s, so that it never reuses a connection that is being closed.
pub const HTTP_IDLE_TIME: Duration = Duration::from_secs(75);
/// When memory or connections run out, clients that have kept the Ingest waiting this long make way.
pub const SLOW_AFTER: Duration = Duration::from_secs(2);
/// How long an HTTP client waits for Kafka or the registry before it is told to come back.
pub const SERVICE_TIME: Duration = Duration::from_secs(5);
/// Below the 30 s that Kubernetes gives a pod, less the time that its Service takes to forget it.
pub const DRAIN_TIME: Duration = Duration::from_secs(20);
