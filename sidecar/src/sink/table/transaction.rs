//! One attempt at one table: the transaction that writes its rows and offsets, and before it any that changes the table.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use penstock_crds::{TableMode, TableSink};
use penstock_net::{Class, Failure};
use penstock_table::sql::{Dialect, Naming};
use tokio::time::timeout;

use super::{
    Settings, Table,
    catalog::{Answer, StoredTable, TableName},
    classify::{About, Classifier, is_missing, is_race},
    connection::Connection,
    encode::Encoder,
    evolve::{Needs, Surroundings},
    key,
    load::Load,
    offsets::{self, Cursor},
    partitions::Partition,
    session::Session,
};
use crate::{
    record::Record,
    sink::{self, Recheck, Verdict},
};

/// A change of the table that waits for a lock makes its readers wait too.
const LOCK_WITHIN: Duration = Duration::from_secs(3);
/// After this long the server ends the transaction of a frozen sidecar, whose locks would hold the next owner up.
const IDLE_WITHIN: Duration = Duration::from_secs(10);
/// Enough to create a table, lose a race to another replica, and add its comments.
const MAX_ROUNDS: usize = 6;

pub(super) struct Attempt<'a> {
    pub sink: &'a Table,
    /// As the user or the expression gave it.
    pub table: &'a str,
    pub records: &'a [Record<'a>],
    pub owned: &'a [Arc<Partition>],
    pub owned_at: SystemTime,
    pub recheck: Option<&'a Recheck>,
}

enum Round {
    Committed(Vec<Verdict>),
    Outdated,
    /// The rows can be written, but these statements should run first.
    Uncommented(Vec<String>),
}

impl Attempt<'_> {
    pub async fn run(self) -> Result<Vec<Verdict>, Failure> {
        let Table { settings, classifier, .. } = self.sink;
        let name = match TableSink::split_name(self.table) {
            Ok(name) => name,
            Err(fault) => {
                let message =
                    format!("the name that {}.tableExpression gave {fault}", settings.field);
                let failure = Failure::bad_record("InvalidTable", message);
                return Ok(vec![Verdict::Failed(failure); self.records.len()]);
            }
        };
        let connection = in_time(self.sink, self.sink.connections.take(classifier)).await?;
        let (name, naming) = locate(name, &connection.session, settings);
        let needs = Needs::of(self.records, name, naming, settings);
        let conceal = |failure: &mut Failure| {
            if settings.hides_names {
                failure.detail = Some(format!(
                    "in {}: {}",
                    needs.name.quoted,
                    failure.detail.as_deref().unwrap_or(&failure.message)
                ));
                (failure.message, failure.fix) =
                    (shown(&needs, &failure.message), shown(&needs, &failure.fix));
            }
        };
        let mut result = self.rounds(connection, &needs).await;
        match &mut result {
            Err(failure) => conceal(failure),
            Ok(verdicts) => verdicts.iter_mut().for_each(|it| {
                if let Verdict::Failed(failure) = it {
                    conceal(failure)
                }
            }),
        }
        result
    }

    async fn rounds(
        &self,
        mut connection: Connection,
        needs: &Needs,
    ) -> Result<Vec<Verdict>, Failure> {
        let classifier = &self.sink.classifier;
        for _ in 0..MAX_ROUNDS {
            let session = &connection.session;
            let round = match in_time(self.sink, self.write(session, needs)).await {
                Ok(Round::Committed(verdicts)) => {
                    connection.release();
                    return Ok(verdicts);
                }
                // After any other failure the next attempt connects again, and so finds a new primary.
                Err(failure) if failure.class != Class::BadRecord => return Err(failure),
                round => round,
            };
            in_time(self.sink, ask(session, "ROLLBACK", classifier)).await?;
            match round {
                Ok(Round::Uncommented(comments)) => self.comment(session, needs, &comments).await?,
                Ok(_) => {
                    let has_table;
                    (connection, has_table) = self.evolve(connection, needs).await?;
                    if !has_table {
                        connection.release();
                        return Ok(self.without_table());
                    }
                }
                Err(failure) => {
                    connection.release();
                    return Err(failure);
                }
            }
        }
        Err(Failure::outage("TableChanging", format!("others keep changing {}", needs.name.quoted)))
    }

    /// Unless it commits, the transaction is left open.
    async fn write(&self, session: &Session, needs: &Needs) -> Result<Round, Failure> {
        let (Table { settings, classifier, .. }, name) = (self.sink, &needs.name);
        let owned = |run: &[Record<'_>]| {
            self.owned.iter().find(|it| it.assignment.id == run[0].assignment.id)
        };
        let partitions = Vec::from_iter(self.runs().filter_map(owned).map(Arc::as_ref));
        // The lock keeps the columns as they are read. For a redrive it also keeps every other writer out.
        let lock = match (settings.dialect, self.recheck) {
            (Dialect::Postgres, None) => {
                format!("LOCK TABLE {} IN ROW EXCLUSIVE MODE", name.quoted)
            }
            (Dialect::Postgres, Some(_)) => format!("LOCK TABLE {} IN EXCLUSIVE MODE", name.quoted),
            (Dialect::Redshift, _) => format!("LOCK {}", name.offsets),
        };
        let statements = [
            begin(session, settings, Some(settings.timeout)),
            lock,
            name.describe(settings.dialect),
            offsets::select(name, settings, &partitions),
        ];
        let answer = match session.ask(&statements.join("; ")).await {
            Err(error) if is_missing(&error) => return Ok(Round::Outdated),
            answer => answer.map_err(|error| classifier.statement(&error, About::Table))?,
        };
        let table = StoredTable::read(&answer);
        let plan = needs.plan(&table, Surroundings { has_schema: true, has_offsets: true })?;
        if !table.exists() || !plan.statements.is_empty() {
            return Ok(Round::Outdated);
        }
        let comments = self.sink.comments.untried(plan.comments);
        if !comments.is_empty() {
            return Ok(Round::Uncommented(comments));
        }
        if let Some(recheck) = self.recheck {
            recheck().await?;
        }
        // A redrive decides anew each time whether a letter may replace a row, so to repeat one does no harm.
        let is_checked =
            settings.mode == TableMode::Append || self.records[0].redriven_from.is_none();
        let cursor = |partition| match is_checked {
            true => Cursor::new(partition, &answer, name, self.owned_at),
            false => Ok(Cursor::unchecked(partition)),
        };
        let mut cursors = partitions.into_iter().map(cursor).collect::<Result<Vec<_>, _>>()?;
        let mut encoder = Encoder::new((name, &table), needs.naming, settings, self.records);
        let verdicts = self.encode(&mut encoder, &mut cursors).await?;

        let refused = |error| classifier.statement(&error, About::Rows);
        for step in &encoder.rows.steps() {
            let load = Load { name, table: &table, rows: &encoder.rows, step };
            if !load.run(&session.client, settings.dialect).await.map_err(refused)? {
                let mut unchanged = self.records.iter().map(|it| it.unchanged(settings.index));
                return Err(sink::nothing_to_keep(
                    unchanged.find(|it| !it.is_empty()).unwrap_or_default(),
                ));
            }
        }
        let stores = cursors.iter().filter_map(|it| it.store(name, settings, self.owned_at));
        let statements = Vec::from_iter(stores.chain(["COMMIT".into()]));
        // A deferred constraint refuses its row only now.
        session.ask(&statements.join("; ")).await.map_err(refused)?;
        cursors.iter().for_each(|cursor| cursor.confirm(name));
        Ok(Round::Committed(verdicts))
    }

    /// A partition's stored offset says that all before it is dealt with, so it stops at a record that is not taken.
    async fn encode(
        &self,
        encoder: &mut Encoder<'_>,
        cursors: &mut [Cursor<'_>],
    ) -> Result<Vec<Verdict>, Failure> {
        let mut verdicts = Vec::with_capacity(self.records.len());
        for (run, cursor) in self.runs().zip(cursors) {
            let end = verdicts.len() + run.len();
            for record in run {
                // Other Pipes share the runtime's thread.
                tokio::task::consume_budget().await;
                match (record.raw.offset >= cursor.next).then(|| encoder.push(record)) {
                    None => {}
                    Some(Ok(true)) => cursor.next = record.raw.offset + 1,
                    Some(Ok(false)) => break,
                    Some(Err(failure)) if failure.class == Class::BadRecord => {
                        verdicts.push(Verdict::Failed(failure));
                        break;
                    }
                    Some(Err(failure)) => return Err(failure),
                }
                verdicts.push(Verdict::Accepted);
            }
            verdicts.resize(end, Verdict::Unsent);
        }
        Ok(verdicts)
    }

    /// The records of each partition.
    fn runs(&self) -> impl Iterator<Item = &[Record<'_>]> {
        self.records.chunk_by(|one, next| one.assignment.id == next.assignment.id)
    }

    /// The records are deletes, which have nothing to delete, or have no key.
    fn without_table(&self) -> Vec<Verdict> {
        let keys = self.records.iter().map(|record| key::of(record, self.sink.settings.index));
        keys.map(|key| key.map_or_else(Verdict::Failed, |_| Verdict::Accepted)).collect()
    }

    /// Widening a column can rewrite a large table, so the change goes on after the attempt has given up on it.
    async fn evolve(
        &self,
        connection: Connection,
        needs: &Needs,
    ) -> Result<(Connection, bool), Failure> {
        let (table, classifier, needs) =
            (&needs.name.quoted, self.sink.classifier.clone(), needs.clone());
        let was_written = self.owned.iter().any(|partition| partition.confirmed(table).is_some());
        let task = tokio::spawn(async move {
            let has_table = change(&connection.session, &needs, was_written, &classifier).await?;
            Ok((connection, has_table))
        });
        let result = timeout(self.sink.settings.timeout, task).await.ok().and_then(Result::ok);
        result.unwrap_or_else(|| {
            Err(Failure::outage(
                "TableChanging",
                format!("the change of {table} is still under way"),
            ))
        })
    }

    /// Comments are worth no delay, and only the table's owner may set them.
    async fn comment(
        &self,
        session: &Session,
        needs: &Needs,
        comments: &[String],
    ) -> Result<(), Failure> {
        let Table { settings, classifier, .. } = self.sink;
        let begin = begin(session, settings, Some(settings.timeout));
        let statements = format!("{begin}; {}; COMMIT", comments.join("; "));
        in_time(self.sink, async {
            let Err(failure) = ask(session, &statements, classifier).await else { return Ok(()) };
            tracing::warn!("cannot set the columns' comments: {}", shown(needs, &failure.message));
            ask(session, "ROLLBACK", classifier).await.map(drop)
        })
        .await
    }
}

/// Returns whether there is a table now, or may be one that another replica has made.
async fn change(
    session: &Session,
    needs: &Needs,
    was_written: bool,
    classifier: &Classifier,
) -> Result<bool, Failure> {
    let (name, settings) = (&needs.name, &needs.settings);
    let describe = format!("{}; {}", name.describe_schema(), name.describe(settings.dialect));
    let plan = |answer: Answer| {
        let around =
            Surroundings { has_schema: answer.has("schema"), has_offsets: answer.has("offsets") };
        let table = StoredTable::read(&answer);
        needs.plan(&table, around).map(|plan| (plan.statements, table.exists()))
    };
    let (mut statements, exists) = plan(ask(session, &describe, classifier).await?)?;
    if statements.is_empty() {
        return Ok(exists);
    }
    ask(session, &begin(session, settings, None), classifier).await?;
    if statements.iter().any(|statement| statement.starts_with("ALTER")) {
        // A type that was chosen before another replica's change could be narrower than the one that it made.
        let locked = format!("LOCK TABLE {}; {describe}", name.quoted);
        (statements, _) = plan(ask(session, &locked, classifier).await?)?;
    }
    let all = statements.iter().map(String::as_str).chain(["COMMIT"]);
    match session.ask(&Vec::from_iter(all).join("; ")).await {
        Ok(_) if was_written && !exists => {
            tracing::warn!(
                "{} was gone and is made anew; a replay brings its earlier rows back",
                shown(needs, &name.quoted)
            )
        }
        Ok(_) => statements
            .iter()
            .for_each(|it| tracing::info!("sink {} ran {}", settings.name, shown(needs, it))),
        Err(error) if is_race(&error) => drop(ask(session, "ROLLBACK", classifier).await?),
        Err(error) => {
            let failure = classifier.statement(&error, About::Table);
            return Err(match failure.class {
                Class::Misconfiguration => {
                    let fix = format!(
                        "{}; or have the owner run: {};",
                        failure.fix,
                        statements.join("; ")
                    );
                    failure.with_fix(fix)
                }
                _ => failure,
            });
        }
    }
    Ok(true)
}

/// Where the partition's records that the table lacks begin, if that can be learnt.
pub(super) async fn next_offset(sink: &Table, table: &str, partition: &Partition) -> Option<i64> {
    let Table { settings, classifier, .. } = sink;
    let table = TableSink::split_name(table).ok()?;
    let read = async {
        let connection = sink.connections.take(classifier).await?;
        let (name, _) = locate(table, &connection.session, settings);
        let mut next = partition.confirmed(&name.quoted);
        if next.is_none() {
            let select = offsets::select(&name, settings, &[partition]);
            let answer = ask(&connection.session, &select, classifier).await?;
            let cursor = Cursor::new(partition, &answer, &name, SystemTime::now())?;
            cursor.confirm(&name);
            next = Some(cursor.next);
        }
        connection.release();
        Ok(next)
    };
    in_time(sink, read).await.ok().flatten()
}

/// A text about the table, as logs and status may have it.
fn shown(needs: &Needs, text: &str) -> String {
    if needs.settings.hides_names { needs.name.concealed(text) } else { text.into() }
}

fn locate(
    (schema, table): (Option<&str>, &str),
    session: &Session,
    settings: &Settings,
) -> (TableName, Naming) {
    // A PostgreSQL server has its own limit for names, whichever dialect it is spoken to in.
    let server = if session.version > 8 { Dialect::Postgres } else { settings.dialect };
    let naming = Naming::new(server, settings.mode == TableMode::Append);
    let naming = Naming { dialect: settings.dialect, ..naming };
    (TableName::new(schema, table, &session.current_schema, naming), naming)
}

/// Every setting ends with the transaction, so that a pooler can pass the session on.
fn begin(session: &Session, settings: &Settings, within: Option<Duration>) -> String {
    let set = |name: &str, time: Duration| {
        format!("; SET LOCAL {name} TO {}", time.as_millis().min(i32::MAX as u128))
    };
    let within = within.unwrap_or_default();
    if settings.dialect == Dialect::Redshift {
        return format!("BEGIN{}", set("statement_timeout", within));
    }
    // Only this setting also ends a transaction whose client has frozen in the middle of a message.
    let whole = (session.version >= 17).then(|| set("transaction_timeout", within));
    [
        "BEGIN ISOLATION LEVEL READ COMMITTED",
        &set("statement_timeout", within),
        &set("lock_timeout", LOCK_WITHIN),
        &set("idle_in_transaction_session_timeout", IDLE_WITHIN),
        &whole.unwrap_or_default(),
        // Kafka's offset is committed on the strength of this commit, so it must outlast a crash.
        "; SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'",
    ]
    .concat()
}

async fn ask(
    session: &Session,
    statements: &str,
    classifier: &Classifier,
) -> Result<Answer, Failure> {
    session.ask(statements).await.map_err(|error| classifier.statement(&error, About::Table))
}

async fn in_time<T>(
    sink: &Table,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout(sink.settings.timeout, work).await.unwrap_or_else(|_| Err(sink.classifier.timed_out()))
}
