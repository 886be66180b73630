//! Decides whether a request is carried out, and says what came of it.

use jiff::{SignedDuration, Timestamp};
use penstock_crds::{Request, Skip, StartAt, report::RequestOutcome};
use penstock_kafka::{Offsets, TopicPartition};

use super::{
    cluster::{Commit, Commits, Listing},
    commit_metadata::Fate,
};

/// Someone who writes the present time may have a clock that is this far ahead.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);
const NO_EFFECT: &str = "0 records passed over, 0 to be repeated";

pub fn is_future(place: StartAt, now: Timestamp) -> bool {
    matches!(place, StartAt::Time(time) if time > now + CLOCK_SKEW)
}

pub fn partition_of(skip: &Skip) -> TopicPartition {
    (skip.topic.clone(), skip.partition)
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn succeeded(id: &str, message: String) -> RequestOutcome {
    RequestOutcome { id: id.into(), succeeded: true, message }
}

fn refused(id: &str, why: &str) -> RequestOutcome {
    let message = format!("not carried out: {why}; {NO_EFFECT}");
    RequestOutcome { id: id.into(), succeeded: false, message }
}

fn done_before(id: &str) -> RequestOutcome {
    succeeded(id, format!("the group has been through it before; this time {NO_EFFECT}"))
}

fn already_past(id: &str, Skip { topic, partition, offset }: &Skip) -> RequestOutcome {
    let place = format!("{topic} partition {partition} was already past offset {offset}");
    succeeded(id, format!("{place}: 0 records passed over"))
}

fn refused_before(id: &str) -> RequestOutcome {
    refused(id, "it was refused before, or its topic has been replaced since; give it a new id")
}

/// A Pipe that is renamed or restored brings along the requests of its earlier life.
pub fn refused_as_inherited(id: &str) -> RequestOutcome {
    let why = "the Pipe was created with it and its group does not remember it, so it may be left \
        from an earlier Pipe; if it is still wanted, give it a new id";
    refused(id, why)
}

/// How things stand before the consumer joins its group.
pub struct Situation<'a> {
    pub listing: &'a Listing,
    pub commits: &'a Commits,
    /// Needed only for skips.
    pub ends: &'a Offsets,
    /// The ids of the requests that the Pipe was created with.
    pub inherited: &'a [String],
    pub now: Timestamp,
}

impl Situation<'_> {
    /// The outcome of a replay or skip that is to have no effect, or `None` for one that is to be carried out.
    pub fn rules_out(&self, request: &Request) -> Option<RequestOutcome> {
        let id = &request.id;
        if self.commits.values().any(|it| it.metadata.knows_another_body(request)) {
            return Some(refused(
                id,
                "its id was used before for another request; give it a new id",
            ));
        }
        let outcome = match (&request.skip, &request.replay) {
            (Some(skip), _) => self.rules_out_skip(id, skip),
            (_, replay) => self.rules_out_replay(id, replay.as_ref()?.from),
        };
        // Otherwise a mistyped time or offset would take effect at a restart, once the clock or the log has reached it.
        let was_refused =
            self.commits.values().any(|it| it.metadata.fate(id) == Some(Fate::Refused));
        match outcome {
            Some(outcome) if !outcome.succeeded => Some(outcome),
            _ if was_refused => Some(refused_before(id)),
            outcome => outcome,
        }
    }

    fn rules_out_skip(&self, id: &String, skip: &Skip) -> Option<RequestOutcome> {
        let partition = partition_of(skip);
        let commit = self.commits.get(&partition);
        if self.inherited.contains(id) && commit.is_none_or(|it| it.metadata.fate(id).is_none()) {
            let is_past = commit.is_some_and(|it| it.offset > skip.offset);
            return Some(if is_past { already_past(id, skip) } else { refused_as_inherited(id) });
        }
        // A mistyped offset must not lie in wait for a good record.
        let exists = self.ends.get(&partition).is_some_and(|&end| skip.offset < end);
        (!exists).then(|| refused(id, "the Pipe's topics have no record at that position"))
    }

    fn rules_out_replay(&self, id: &String, from: StartAt) -> Option<RequestOutcome> {
        let refusal = if self.inherited.contains(id) {
            refused_as_inherited(id)
        } else if is_future(from, self.now) {
            let why = format!("{from} is in the future; to drop the backlog, replay from Latest");
            refused(id, &why)
        } else {
            // It must not wait for a topic to appear, and then pass over its first records.
            let has_no_topic = self.listing.may_exist().next().is_none();
            return has_no_topic
                .then(|| succeeded(id, format!("no topic exists yet: {NO_EFFECT}")));
        };
        let has_begun = self.commits.values().any(|it| it.metadata.has_applied(id));
        Some(if has_begun { done_before(id) } else { refusal })
    }
}

/// `None` while the record is still to come. `is_final` says that no replay is yet to move the partition.
pub fn skip_outcome(
    id: &str,
    skip: &Skip,
    commit: &Commit,
    is_final: bool,
) -> Option<RequestOutcome> {
    let Skip { topic, partition, offset } = skip;
    let skipped = || {
        let place = format!("{topic} partition {partition} is past offset {offset}");
        succeeded(id, format!("{place}: 1 record passed over"))
    };
    let is_past = commit.offset > *offset;
    match commit.metadata.fate(id) {
        Some(Fate::Skipping) => is_past.then(skipped),
        Some(Fate::Skipped) => Some(skipped()),
        Some(Fate::Past) => Some(already_past(id, skip)),
        Some(Fate::Refused) => Some(refused_before(id)),
        None => (is_final && is_past).then(|| already_past(id, skip)),
    }
}

/// For a replay that every partition has been through.
pub fn replay_outcome(id: &str, from: StartAt, commits: &Commits) -> RequestOutcome {
    let moves: Vec<_> = commits.values().filter_map(|it| it.metadata.move_by(id)).collect();
    if moves.is_empty() {
        let message = format!(
            "it was carried out before, or a later replay took its place; this time {NO_EFFECT}"
        );
        return succeeded(id, message);
    }
    let sum =
        |direction: i64| moves.iter().map(|it| (it.by * direction).max(0) as usize).sum::<usize>();
    let mut message = format!(
        "moved {} to {from}: {} passed over, {} to be repeated",
        counted(moves.len(), "partition"),
        counted(sum(1), "record"),
        sum(-1)
    );
    if let count @ 1.. = moves.iter().filter(|it| it.from_first).count() {
        let partitions = counted(count, "partition");
        message +=
            &format!("; for {partitions} without an offset, that counts from the first record");
    }
    succeeded(id, message)
}

#[cfg(test)]
mod tests {
    use penstock_crds::Replay;

    use super::*;

    /// `Some(true)` is done before, `Some(false)` refused, and `None` to be carried out.
    fn ruling(request: &Request, is_inherited: bool, commit: Option<Commit>) -> Option<bool> {
        let partition = ("t".to_owned(), 0);
        let situation = Situation {
            listing: &Listing { partitions: vec![partition.clone()], ..Listing::default() },
            commits: &commit.map(|it| (partition.clone(), it)).into_iter().collect(),
            ends: &[(partition, 10)].into(),
            inherited: &Vec::from_iter(is_inherited.then(|| "r".into())),
            now: Timestamp::UNIX_EPOCH,
        };
        situation.rules_out(request).map(|outcome| outcome.succeeded)
    }

    fn commit(offset: i64, change: impl Fn(&mut Commit)) -> Option<Commit> {
        let mut commit = Commit { offset, ..Commit::default() };
        change(&mut commit);
        Some(commit)
    }

    #[test]
    fn a_replay_that_is_inherited_or_in_the_future_never_moves_anything() {
        let replay = |second| Request {
            id: "r".into(),
            replay: Some(Replay { from: StartAt::Time(Timestamp::from_second(second).unwrap()) }),
            ..Request::default()
        };
        let applied = || commit(3, |it| it.metadata.mark_applied("r"));
        let refused = commit(3, |it| it.metadata.set_fate("r", Fate::Refused));
        assert_eq!(ruling(&replay(30), false, None), None);
        assert_eq!(ruling(&replay(30), false, refused), Some(false));
        assert_eq!(ruling(&replay(90), false, None), Some(false));
        assert_eq!(ruling(&replay(90), false, applied()), Some(true));
        assert_eq!(ruling(&replay(0), true, commit(3, |_| {})), Some(false));
        assert_eq!(ruling(&replay(0), true, applied()), Some(true));
    }

    #[test]
    fn an_inherited_skip_goes_on_only_if_the_group_had_begun_it() {
        let skip = Some(Skip { topic: "t".into(), partition: 0, offset: 5 });
        let skip = Request { id: "r".into(), skip, ..Request::default() };
        let begun = commit(5, |it| it.metadata.set_fate("r", Fate::Skipping));
        assert_eq!(ruling(&skip, true, begun), None);
        assert_eq!(ruling(&skip, true, commit(5, |_| {})), Some(false));
        assert_eq!(ruling(&skip, true, commit(6, |_| {})), Some(true));
    }
}
