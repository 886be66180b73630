//! The PostgreSQL and Redshift sinks: for each table of a request, one transaction that writes its rows and its offsets.

mod catalog;
mod classify;
mod connection;
mod encode;
mod evolve;
mod key;
mod load;
mod offsets;
mod partitions;
mod rows;
mod session;
mod transaction;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use penstock_crds::{Database, Ddl, TableMode, TableSink};
use penstock_manifest::DatabaseUrl;
use penstock_net::Failure;
use penstock_table::sql::Dialect;

use self::{
    classify::Classifier, connection::Connections, evolve::Comments, partitions::Partitions,
    transaction::Attempt,
};
use super::{
    Batching, Checkpoints, Limits, Recheck, Reply, Request, Sink, SinkContext, SinkEvents,
    TwoPhase, Verdict,
};
use crate::record::{Assignment, AssignmentId, Record};

const POSTGRES_DEFAULTS: (Duration, Limits) = (
    Duration::from_secs(30),
    Limits {
        max_records: 2000,
        max_bytes: 1 << 20,
        max_wait: Duration::from_millis(50),
        max_in_flight: 2,
        repeats_keys: true,
    },
);
/// Its commits are slow, and its writers take turns at the offsets table.
const REDSHIFT_DEFAULTS: (Duration, Limits) = (
    Duration::from_secs(300),
    Limits {
        max_records: 10_000,
        max_bytes: 8 << 20,
        max_wait: Duration::from_secs(1),
        max_in_flight: 1,
        repeats_keys: true,
    },
);

pub struct Table {
    settings: Settings,
    /// `None` if an expression chooses it.
    table: Option<String>,
    limits: Limits,
    classifier: Classifier,
    connections: Connections,
    partitions: Partitions,
    comments: Comments,
}

/// What the parts that do no I/O need to know of the sink.
#[derive(Clone)]
struct Settings {
    /// The sink's place in the Pipe's `sinks`.
    index: usize,
    name: String,
    group: String,
    /// `postgres` or `redshift`.
    field: &'static str,
    dialect: Dialect,
    mode: TableMode,
    ddl: Ddl,
    sends_key: bool,
    /// Whether its tables are named after what records hold, and so must not be named in logs and status.
    hides_names: bool,
    timeout: Duration,
}

impl Table {
    pub fn new(
        context: &SinkContext,
        database: Database,
        table: &TableSink,
    ) -> Result<Self, Failure> {
        let sink = context.spec();
        let (dialect, (timeout, limits)) = match database {
            Database::Postgres => (Dialect::Postgres, POSTGRES_DEFAULTS),
            Database::Redshift => (Dialect::Redshift, REDSHIFT_DEFAULTS),
        };
        let settings = Settings {
            index: context.index,
            name: sink.name.clone(),
            group: context.pipe.group.clone(),
            field: database.field(),
            dialect,
            mode: table.mode,
            ddl: table.ddl,
            sends_key: sink.sends_key(),
            hides_names: context.pipe.rules.name_quotes_record(context.index),
            timeout: table.timeout.map_or(timeout, |timeout| timeout.0),
        };
        let url = DatabaseUrl::parse(&table.url, database).map_err(|fix| {
            Failure::misconfiguration(
                "InvalidUrl",
                format!("{}.url is invalid", settings.field),
                fix,
            )
        })?;
        let classifier = Classifier::new(&settings, &url);
        Ok(Self {
            connections: Connections::new(url, table, dialect, &classifier, &context.secrets),
            table: table.table.clone(),
            limits: limits.with_settings(sink),
            partitions: Partitions::default(),
            comments: Comments::default(),
            classifier,
            settings,
        })
    }

    /// A failure after some tables have been written repeats nothing, since each table has its own offsets.
    async fn attempt(
        self: Arc<Self>,
        request: Request,
        recheck: Option<Recheck>,
    ) -> Result<Vec<Verdict>, Failure> {
        let records = request.records.to_vec();
        let owned = self.partitions.of(&records, self.settings.timeout).await?;
        let write = |table, records| {
            let (owned_at, recheck) = (request.owned_at, recheck.as_ref());
            Attempt { sink: &self, table, records, owned: &owned, owned_at, recheck }
        };
        if let Some(table) = &self.table {
            return write(table, &records).run().await;
        }
        let mut tables = IndexMap::<&str, (Vec<usize>, Vec<Record<'_>>)>::new();
        for (place, record) in records.iter().enumerate() {
            let table = record.placement(self.settings.index).target.first();
            let (places, records) = tables.entry(table.map_or("", String::as_str)).or_default();
            places.push(place);
            records.push(*record);
        }
        let mut verdicts = vec![Verdict::Unsent; records.len()];
        for (table, (places, records)) in &tables {
            for (&place, verdict) in places.iter().zip(write(table, records).run().await?) {
                verdicts[place] = verdict;
            }
        }
        Ok(verdicts)
    }

    fn reply(
        self: Arc<Self>,
        request: Request,
        recheck: Option<Recheck>,
    ) -> BoxFuture<'static, Reply> {
        Box::pin(async move {
            match self.attempt(request, recheck).await {
                Ok(all) if all.iter().all(|it| matches!(it, Verdict::Accepted)) => Reply::Accepted,
                Ok(verdicts) => Reply::Each(verdicts),
                Err(failure) => Reply::Failed(failure),
            }
        })
    }
}

impl Batching for Table {
    fn limits(&self) -> Limits {
        self.limits
    }
}

impl Sink for Table {
    fn reads_key(&self) -> bool {
        self.settings.sends_key
    }

    fn send(self: Arc<Self>, request: Request) -> BoxFuture<'static, Reply> {
        self.reply(request, None)
    }

    fn send_rechecked(
        self: Arc<Self>,
        request: Request,
        recheck: Recheck,
    ) -> BoxFuture<'static, Reply> {
        self.reply(request, Some(recheck))
    }

    fn two_phase(self: Arc<Self>) -> Option<Arc<dyn TwoPhase>> {
        Some(self)
    }
}

/// Rows are durable as soon as they are accepted. The sink needs the rest of what a two-phase sink gets: each partition
/// in offset order, no record behind one whose dead letter is unwritten, and a checkpoint.
impl TwoPhase for Table {
    fn recover(
        self: Arc<Self>,
        assignment: Arc<Assignment>,
        checkpoints: &Checkpoints,
        _start: Option<i64>,
        events: SinkEvents,
    ) {
        self.partitions.open(assignment, &self.settings.name, checkpoints, &events);
    }

    fn prepare(&self, _assignment: AssignmentId) {}

    fn commit(&self, assignment: AssignmentId) {
        self.partitions.confirm(assignment);
    }

    fn abort(&self, assignment: AssignmentId) {
        self.partitions.close(assignment);
    }

    /// Only a second append does harm. A record that failed before `tableExpression` has no table to look in.
    fn has_recovered(self: Arc<Self>, record: &Record<'_>) -> BoxFuture<'static, bool> {
        let (partition, offset) = (self.partitions.get(record.assignment.id), record.raw.offset);
        let partition =
            partition.filter(|it| it.is_resumed && self.settings.mode == TableMode::Append);
        Box::pin(async move {
            let Some((partition, table)) = partition.zip(self.table.as_ref()) else { return false };
            transaction::next_offset(&self, table, &partition)
                .await
                .is_some_and(|next| offset < next)
        })
    }
}
