//! The offsets that are stored beside the rows: for each table and partition, how far its records are dealt with.

use std::time::{SystemTime, UNIX_EPOCH};

use penstock_net::Failure;
use penstock_table::sql::{Dialect, literal};

use super::{
    Settings,
    catalog::{Answer, TableName},
    partitions::Partition,
};

/// One row of the offsets table.
#[derive(Clone, Copy, Debug)]
struct Stored<'a> {
    pass: &'a str,
    next: i64,
    /// When its writer last knew that it owned the partition, in microseconds.
    owned_at: i64,
}

#[derive(Debug, PartialEq)]
enum Resume {
    /// The records below this offset are in the table, are dead letters, or were dropped by a rule.
    At(i64),
    /// A later owner has begun another pass.
    Superseded,
    /// The database no longer has the records from this offset on, which it had confirmed.
    Lost(i64),
}

/// A partition's place in one transaction.
pub(super) struct Cursor<'a> {
    pub partition: &'a Partition,
    pub next: i64,
    /// What `next` was at the start.
    first: i64,
    /// That of the stored row, if there is one.
    owned_at: Option<i64>,
}

/// Within a pass the offsets decide, so a former owner can only write what the present one would. Offsets of two
/// passes cannot be compared, so there the later owner wins.
fn resume(stored: Option<Stored<'_>>, pass: &str, owned_at: i64, confirmed: Option<i64>) -> Resume {
    let next = match stored {
        Some(stored) if stored.pass == pass => stored.next,
        Some(stored) if stored.owned_at >= owned_at => return Resume::Superseded,
        _ => 0,
    };
    if confirmed > Some(next) { Resume::Lost(next) } else { Resume::At(next) }
}

pub(super) fn create(table: &TableName) -> String {
    format!(
        "CREATE TABLE {} (table_name varchar(255) NOT NULL, consumer_group varchar(1024) NOT NULL, \
         checkpoint_id varchar(16) NOT NULL, sink varchar(255), topic varchar(255), partition_id integer, \
         replay varchar(255), next_offset bigint, owned_at bigint, \
         PRIMARY KEY (table_name, consumer_group, checkpoint_id))",
        table.offsets
    )
}

/// In PostgreSQL it locks the rows until the transaction ends. Where there is none yet, the primary key lets only one
/// of two writers add it.
pub(super) fn select(table: &TableName, settings: &Settings, partitions: &[&Partition]) -> String {
    let lock = if settings.dialect == Dialect::Postgres { " FOR UPDATE" } else { "" };
    format!(
        "SELECT 'offset', checkpoint_id, replay, next_offset, owned_at FROM {} WHERE {}{lock}",
        table.offsets,
        rows_of(table, settings, partitions)
    )
}

fn rows_of(table: &TableName, settings: &Settings, partitions: &[&Partition]) -> String {
    let checkpoints = Vec::from_iter(partitions.iter().map(|it| literal(&it.checkpoint)));
    format!(
        "table_name = {} AND consumer_group = {} AND checkpoint_id IN ({})",
        literal(&table.table),
        literal(&settings.group),
        checkpoints.join(", ")
    )
}

impl<'a> Cursor<'a> {
    pub fn new(
        partition: &'a Partition,
        answer: &Answer,
        table: &TableName,
        owned_at: SystemTime,
    ) -> Result<Self, Failure> {
        let row = answer.rows("offset").find(|row| row.get(1) == Some(&partition.checkpoint));
        let stored = row.map(|row| {
            let number = |place| row.get(place).and_then(|it: &str| it.parse().ok()).unwrap_or(0);
            Stored { pass: row.get(2).unwrap_or_default(), next: number(3), owned_at: number(4) }
        });
        let confirmed = partition.confirmed(&table.quoted);
        let (topic, number) = (&partition.assignment.topic, partition.assignment.partition);
        match resume(stored, partition.pass(), micros(owned_at), confirmed) {
            Resume::At(next) => {
                Ok(Self { partition, next, first: next, owned_at: stored.map(|it| it.owned_at) })
            }
            Resume::Superseded => Err(Failure::outage(
                "VersionConflict",
                format!("a later owner of {topic} partition {number} has written to the table"),
            )
            .with_fix("if that lasts, set the clocks of the Pipe's nodes right")),
            Resume::Lost(next) => Err(Failure::misconfiguration(
                "RowsLost",
                format!(
                    "the database no longer has offsets {next} to {} of {topic} partition {number}, which it had \
                     committed: it was restored, a standby that was behind took over, or {} was changed",
                    confirmed.unwrap_or_default() - 1,
                    table.offsets
                ),
                "add a replay request from before those records, or restart the Pipe to go on without them",
            )),
        }
    }

    /// For records whose offsets are neither checked nor stored.
    pub fn unchecked(partition: &'a Partition) -> Self {
        Self { partition, next: 0, first: i64::MAX, owned_at: None }
    }

    /// `None` if it has not moved.
    pub fn store(
        &self,
        table: &TableName,
        settings: &Settings,
        owned_at: SystemTime,
    ) -> Option<String> {
        let Self { partition, next, .. } = *self;
        let (offsets, pass) = (&table.offsets, literal(partition.pass()));
        let owned_at = micros(owned_at).max(self.owned_at.unwrap_or(0));
        (next > self.first).then(|| match self.owned_at {
            Some(_) => format!(
                "UPDATE {offsets} SET replay = {pass}, next_offset = {next}, owned_at = {owned_at} WHERE {}",
                rows_of(table, settings, &[partition])
            ),
            None => {
                let assignment = &partition.assignment;
                let names =
                    [&table.table, &settings.group, &partition.checkpoint, &settings.name, &assignment.topic];
                format!(
                    "INSERT INTO {offsets} VALUES ({}, {}, {pass}, {next}, {owned_at})",
                    names.map(|name| literal(name)).join(", "),
                    assignment.partition
                )
            }
        })
    }

    /// Once the transaction has committed.
    pub fn confirm(&self, table: &TableName) {
        if self.next >= self.first {
            self.partition.note_confirmed(&table.quoted, self.next);
        }
    }
}

fn micros(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_decide_within_a_pass_and_the_later_owner_between_passes() {
        let stored = Some(Stored { pass: "replay-1", next: 50, owned_at: 1000 });
        assert_eq!(resume(None, "", 1, None), Resume::At(0));
        assert_eq!(resume(stored, "replay-1", 1, Some(20)), Resume::At(50));
        assert_eq!(resume(stored, "replay-2", 1001, None), Resume::At(0));
        assert_eq!(resume(stored, "", 999, Some(80)), Resume::Superseded);
    }

    #[test]
    fn a_database_that_has_gone_back_is_noticed() {
        let stored = Some(Stored { pass: "", next: 50, owned_at: 1000 });
        assert_eq!(resume(stored, "", 2000, Some(51)), Resume::Lost(50));
        assert_eq!(resume(stored, "replay-1", 2000, Some(5)), Resume::Lost(0));
        assert_eq!(resume(None, "", 2000, Some(5)), Resume::Lost(0));
        assert_eq!(resume(None, "", 2000, Some(0)), Resume::At(0));
    }
}
