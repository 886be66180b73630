//! Where a newly assigned partition starts, and where it ends if it is to be read only so far.

use jiff::Timestamp;
use penstock_crds::{Request, StartAt};
use penstock_kafka::{TIMEOUT, TopicPartition};
use penstock_net::Failure;

use super::{
    ConsumerSpec, Plan, RunMode,
    cluster::{Cluster, Commit, Commits},
    commit_metadata::{CommitMetadata, Fate},
    requests::{is_future, partition_of},
};

#[derive(Debug, Default, PartialEq)]
pub struct Start {
    /// `None` is the beginning of the log.
    pub offset: Option<i64>,
    pub end: Option<i64>,
    pub metadata: CommitMetadata,
    /// What the group has committed.
    pub committed: Option<Commit>,
    /// The group has read an earlier topic of this name.
    pub log_was_replaced: bool,
}

/// Where to look up a start's offset, and the id of the replay that asks for it, if one does.
type Lookup<'a> = (StartAt, Option<&'a str>);

/// A request that this process has seen end has no further effect, whatever the commits say.
pub fn find_starts(
    cluster: &Cluster<'_>,
    spec: &ConsumerSpec,
    plan: &Plan,
    partitions: &[TopicPartition],
) -> Result<Vec<Start>, Failure> {
    let has_ended = |request: &str| spec.outcomes.has_ended(request);
    let (history, now) = (&spec.history, Timestamp::now());
    let mut commits = cluster.committed(partitions)?;
    let uncommitted = || partitions.iter().filter(|it| !commits.contains_key(it));
    // A commit that names its log is never believed just because the broker is slow to name the present one.
    let needs_logs = commits.values().any(|commit| commit.metadata.log.is_some())
        || uncommitted().any(|(topic, _)| history.has_read(topic));
    let logs = match needs_logs {
        true => cluster.log_ids(partitions, TIMEOUT)?,
        false => cluster.log_ids_if_known(partitions),
    };
    let recreated: Vec<_> = uncommitted()
        .filter(|(topic, _)| logs.get(topic).is_some_and(|log| history.was_recreated(topic, log)))
        .collect();
    let mut past = CommitMetadata::default();
    if commits.len() < partitions.len() {
        (commits, past) = give_first_offsets(cluster, spec, &has_ended)?;
    }
    let (mut starts, mut lookups) = (Vec::new(), Vec::new());
    for partition in partitions {
        let end = plan.ends.as_ref().map(|ends| ends.get(partition).copied().unwrap_or(0));
        let commit = commits.remove(partition);
        let (mut start, lookup) = choose(spec, commit, &past, end, &has_ended, now);
        let logs = logs.get(&partition.0).zip(start.metadata.log.as_ref());
        start.log_was_replaced =
            recreated.contains(&partition) || logs.is_some_and(|(log, old)| log.replaces(old));
        lookups.push(lookup.or(start.log_was_replaced.then_some((StartAt::Earliest, None))));
        starts.push(start);
    }
    look_up(cluster, partitions, &lookups, &mut starts)?;
    let has_started = spec.start_at == StartAt::Latest && history.has_started_all(&spec.topics);
    for (partition, start) in partitions.iter().zip(&mut starts) {
        note_fates(plan, partition, start, &has_ended);
        if let Some(log) = logs.get(&partition.0)
            && start.metadata.log.replace(log.clone()).is_some_and(|earlier| log.mirrors(&earlier))
        {
            start.metadata.start_anew(now);
        }
        if has_started {
            start.metadata.mark_started(&spec.topics);
        }
    }
    Ok(starts)
}

/// A new replay, and `Latest` for a topic or pattern that the group first meets, fix the start of all partitions at
/// once. One that has no commit after that was added since, and none of its records must be passed over.
///
/// Returns all of the group's commits, and the metadata for a partition that has none.
fn give_first_offsets(
    cluster: &Cluster<'_>,
    spec: &ConsumerSpec,
    has_ended: &impl Fn(&str) -> bool,
) -> Result<(Commits, CommitMetadata), Failure> {
    let (listing, mut commits) = spec.look_at_group(cluster)?;
    let mut past = CommitMetadata::default();
    spec.replays()
        .filter(|it| has_ended(&it.id) || commits.values().any(|c| c.metadata.has_applied(&it.id)))
        .for_each(|replay| past.mark_applied(&replay.id));
    let mut metadata = past.clone();
    let replay = apply_replays(&spec.requests, &mut metadata, has_ended);
    if commits.is_empty() && replay.is_none() {
        spec.expiry(cluster, &listing)?.map_or(Ok(()), Err)?;
    }
    let starts_at_end =
        |topic| spec.start_at == StartAt::Latest && !spec.history.has_started(&spec.topics, topic);
    let unset: Vec<_> = (listing.partitions.iter())
        .filter(|it| !commits.contains_key(it) && (replay.is_some() || starts_at_end(&it.0)))
        .cloned()
        .collect();
    if unset.is_empty() {
        return Ok((commits, past));
    }
    let start = |_| Start { metadata: metadata.clone(), ..Start::default() };
    let mut starts: Vec<_> = unset.iter().map(start).collect();
    let lookups = vec![replay.or(Some((StartAt::Latest, None))); unset.len()];
    look_up(cluster, &unset, &lookups, &mut starts)?;
    let commit = |Start { offset, metadata, .. }| Some(Commit { offset: offset?, metadata });
    let first: Commits = unset
        .into_iter()
        .zip(starts)
        .filter_map(|(at, start)| Some((at, commit(start)?)))
        .collect();
    cluster.commit_all(&first)?;
    spec.history.note_commits(&spec.topics, &first);
    commits.extend(first);
    Ok((commits, past))
}

/// Sets the offset of each start that has a lookup, with one question to Kafka for each place.
fn look_up(
    cluster: &Cluster<'_>,
    partitions: &[TopicPartition],
    lookups: &[Option<Lookup<'_>>],
    starts: &mut [Start],
) -> Result<(), Failure> {
    let mut distinct: Vec<Lookup<'_>> = Vec::new();
    for lookup in lookups.iter().flatten() {
        if !distinct.contains(lookup) {
            distinct.push(*lookup);
        }
    }
    for lookup @ (place, replay) in distinct {
        let indexes = || (0..partitions.len()).filter(|&index| lookups[index] == Some(lookup));
        let asked: Vec<_> = indexes().map(|index| partitions[index].clone()).collect();
        let counted = if replay.is_some() { &asked[..] } else { &[] };
        let firsts = cluster.offsets_at(counted, StartAt::Earliest)?;
        let offsets = cluster.offsets_at(&asked, place)?;
        for index in indexes() {
            let (partition, start) = (&partitions[index], &mut starts[index]);
            let offset = offsets[partition];
            let earlier = start.offset.replace(offset).filter(|_| !start.log_was_replaced);
            if let Some(id) = replay {
                let by = offset - earlier.unwrap_or(firsts[partition]);
                start.metadata.mark_moved(id, by, earlier.is_none());
            }
        }
    }
    Ok(())
}

fn choose<'a>(
    spec: &'a ConsumerSpec,
    committed: Option<Commit>,
    if_uncommitted: &CommitMetadata,
    end: Option<i64>,
    has_ended: &impl Fn(&str) -> bool,
    now: Timestamp,
) -> (Start, Option<Lookup<'a>>) {
    let offset = committed.as_ref().map(|commit| commit.offset);
    let mut metadata = committed.as_ref().map_or(if_uncommitted, |it| &it.metadata).clone();
    let (end, lookup) = match &spec.mode {
        RunMode::Redrive(id) => {
            // The first sidecar to come fixes the end, so that letters which fail again are not taken up again.
            if !metadata.has_applied(id) {
                metadata.mark_applied(id);
                metadata.end = end;
            }
            metadata.end = metadata.end.min(end);
            // A known offset gives even an empty partition a commit, which says that it is done.
            (metadata.end, offset.is_none().then_some((StartAt::Earliest, None)))
        }
        RunMode::Forever | RunMode::UntilEnd => {
            let is_past_time = |&at: &_| matches!(at, StartAt::Time(_)) && !is_future(at, now);
            let first_time = Some(spec.start_at).filter(|at| offset.is_none() && is_past_time(at));
            let replay = apply_replays(&spec.requests, &mut metadata, has_ended);
            (end, replay.or(first_time.map(|time| (time, None))))
        }
    };
    (Start { offset, end, metadata, committed, log_was_replaced: false }, lookup)
}

/// Of several new replays, the last one decides the place.
fn apply_replays<'a>(
    requests: &'a [Request],
    metadata: &mut CommitMetadata,
    has_ended: &impl Fn(&str) -> bool,
) -> Option<Lookup<'a>> {
    let mut lookup = None;
    for Request { id, replay, .. } in requests {
        if let Some(replay) = replay.as_ref().filter(|_| !metadata.has_applied(id)) {
            metadata.mark_applied(id);
            if !has_ended(id) {
                metadata.replay = Some(id.clone());
                lookup = Some((replay.from, Some(id.as_str())));
            }
        }
    }
    lookup
}

/// Puts on record what becomes of the partition's skips, and which requests are refused.
fn note_fates(
    plan: &Plan,
    partition: &TopicPartition,
    start: &mut Start,
    has_ended: &impl Fn(&str) -> bool,
) {
    plan.refused.iter().for_each(|id| start.metadata.set_fate(id, Fate::Refused));
    plan.requests.iter().for_each(|request| start.metadata.note_body(request));
    let committed = start.committed.as_ref().map(|commit| commit.offset);
    for Request { id, skip, .. } in &plan.requests {
        let Some(skip) = skip.as_ref().filter(|it| partition_of(it) == *partition) else {
            continue;
        };
        let is_to_come = start.offset <= Some(skip.offset)
            && !has_ended(id)
            && plan.skips.iter().any(|(in_log, _)| in_log == id);
        let fate = match start.metadata.fate(id) {
            Some(Fate::Skipping) if committed > Some(skip.offset) => Fate::Skipped,
            Some(fate) => fate,
            None if is_to_come => Fate::Skipping,
            None => Fate::Past,
        };
        start.metadata.set_fate(id, fate);
    }
}

#[cfg(test)]
mod tests {
    use penstock_crds::Replay;

    use super::*;

    fn reading(mode: RunMode, replays: &[(&str, StartAt)]) -> ConsumerSpec {
        let replay = |&(id, from): &(&str, _)| Request {
            id: id.into(),
            replay: Some(Replay { from }),
            ..Request::default()
        };
        ConsumerSpec::with(mode, replays.iter().map(replay).collect())
    }

    fn choose(
        spec: &ConsumerSpec,
        commit: Option<Commit>,
        end: Option<i64>,
    ) -> (Start, Option<StartAt>) {
        let (none, now) = (CommitMetadata::default(), Timestamp::UNIX_EPOCH);
        let (start, lookup) = super::choose(spec, commit, &none, end, &|_| false, now);
        (start, lookup.map(|(place, _)| place))
    }

    fn after(start: Start, offset: i64) -> Option<Commit> {
        Some(Commit { offset, metadata: start.metadata })
    }

    #[test]
    fn a_replay_moves_a_partition_once_even_if_an_older_pod_gets_it_back() {
        let old_pod = reading(RunMode::Forever, &[("one", StartAt::Earliest)]);
        let new_pod = reading(RunMode::Forever, &[("two", StartAt::Latest)]);
        let (start, lookup) = choose(&old_pod, Some(Commit::default()), None);
        assert_eq!(lookup, Some(StartAt::Earliest));
        let (start, lookup) = choose(&new_pod, after(start, 5), None);
        assert_eq!(lookup, Some(StartAt::Latest));
        let (start, lookup) = choose(&old_pod, after(start, 9), None);
        assert_eq!(
            (lookup, start.offset, start.metadata.replay.as_deref()),
            (None, Some(9), Some("two"))
        );
    }

    #[test]
    fn a_redrive_keeps_its_end_across_a_restart_and_the_next_one_takes_a_new_end() {
        let (first, second) = (
            reading(RunMode::Redrive("a".into()), &[]),
            reading(RunMode::Redrive("b".into()), &[]),
        );
        let (start, _) = choose(&first, None, Some(10));
        let (start, _) = choose(&first, after(start, 4), Some(14));
        assert_eq!((start.offset, start.end), (Some(4), Some(10)));
        assert_eq!(choose(&second, after(start, 10), Some(14)).0.end, Some(14));
    }
}
