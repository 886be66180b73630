//! Where a newly assigned partition starts, and where it ends if it is to be read only so far.

use jiff::Timestamp;
use penstock_crds::{Request, StartAt};
use penstock_net::Failure;
use rdkafka::consumer::ConsumerContext;

use super::{
    Goal,
    bookmark::Bookmark,
    cluster::{Cluster, Commit, Commits, TIMEOUT, TopicPartition},
    plan::{Plan, Reading},
};

#[derive(Debug, Default, PartialEq)]
pub struct Start {
    /// `None` is the beginning of the log.
    pub offset: Option<i64>,
    pub end: Option<i64>,
    pub bookmark: Bookmark,
    /// What the group has committed.
    pub committed: Option<Commit>,
    /// The commit was made for an earlier topic of this name.
    pub log_was_replaced: bool,
}

/// `read_before` tells the topics that this process has read, whose commits can only be missing if the topic is new.
pub fn find<C: ConsumerContext>(
    cluster: &Cluster<'_, C>,
    reading: &Reading,
    plan: &Plan,
    partitions: &[TopicPartition],
    read_before: impl Fn(&str) -> bool,
) -> Result<Vec<Start>, Failure> {
    let mut commits = cluster.committed(partitions)?;
    // A commit that names its log is never believed just because the broker is slow to name the present one.
    let logs = match commits.values().any(|commit| commit.bookmark.log.is_some()) {
        true => cluster.log_ids(partitions, TIMEOUT)?,
        false => cluster.log_ids_if_known(partitions),
    };
    if reading.start_at == StartAt::Latest {
        let unread: Vec<_> =
            partitions.iter().filter(|(topic, _)| !read_before(topic)).cloned().collect();
        seed_at_the_end(cluster, reading, &unread, &mut commits)?;
    }
    let is_uncommitted = |partition| !commits.contains_key(partition);
    let past = match partitions.iter().any(is_uncommitted) {
        true => past_replays(cluster, reading)?,
        false => Bookmark::default(),
    };
    let mut starts = Vec::new();
    let mut lookups: Vec<(StartAt, Vec<usize>)> = Vec::new();
    for (index, partition) in partitions.iter().enumerate() {
        let end = plan.ends.as_ref().map(|ends| ends.get(partition).copied().unwrap_or(0));
        let (mut start, mut lookup) = choose(reading, commits.remove(partition), &past, end);
        if let Some(log) = logs.get(&partition.0) {
            let earlier = start.bookmark.log.replace(log.clone());
            start.log_was_replaced = earlier.as_ref().is_some_and(|earlier| log.replaces(earlier));
            if earlier.is_some_and(|earlier| log.mirrors(&earlier)) {
                start.bookmark.start_anew(Timestamp::now());
            }
            lookup = lookup.or(start.log_was_replaced.then_some(StartAt::Earliest));
        }
        starts.push(start);
        match lookups.iter_mut().find(|(place, _)| Some(*place) == lookup) {
            Some((_, indexes)) => indexes.push(index),
            None => lookups.extend(lookup.map(|place| (place, vec![index]))),
        }
    }
    for (place, indexes) in lookups {
        let asked: Vec<_> = indexes.iter().map(|&index| partitions[index].clone()).collect();
        let offsets = cluster.offsets_at(&asked, place)?;
        indexes
            .into_iter()
            .for_each(|index| starts[index].offset = offsets.get(&partitions[index]).copied());
    }
    Ok(starts)
}

/// `Latest` is fixed for all partitions at once, when the group first meets a topic or pattern. Any that still have
/// no commit later were added since, and start at their beginning so that their first records are not passed over.
fn seed_at_the_end<C: ConsumerContext>(
    cluster: &Cluster<'_, C>,
    reading: &Reading,
    partitions: &[TopicPartition],
    commits: &mut Commits,
) -> Result<(), Failure> {
    for partition in partitions {
        if !commits.contains_key(partition) {
            let siblings = cluster.partitions(&reading.topics.selecting(&partition.0))?;
            let known = cluster.committed(&siblings)?;
            commits.extend(if known.is_empty() {
                cluster.seed(cluster.offsets_at(&siblings, StartAt::Latest)?)?
            } else {
                known
            });
        }
    }
    Ok(())
}

/// The replays that the group has begun. A partition that was added since is not theirs to move: one to the end
/// would pass over its first records.
fn past_replays<C: ConsumerContext>(
    cluster: &Cluster<'_, C>,
    reading: &Reading,
) -> Result<Bookmark, Failure> {
    let mut past = Bookmark::default();
    if reading.replays().next().is_some() {
        let commits = cluster.committed(&cluster.partitions(&reading.topics)?)?;
        reading
            .replays()
            .filter(|replay| commits.values().any(|it| it.bookmark.has_applied(&replay.id)))
            .for_each(|replay| past.mark_applied(&replay.id));
    }
    Ok(past)
}

/// Also returns the place to look up, if the start's offset is to come from one.
fn choose(
    reading: &Reading,
    committed: Option<Commit>,
    if_uncommitted: &Bookmark,
    end: Option<i64>,
) -> (Start, Option<StartAt>) {
    let offset = committed.as_ref().map(|commit| commit.offset);
    let mut bookmark = committed.as_ref().map_or(if_uncommitted, |it| &it.bookmark).clone();
    let (end, lookup) = match &reading.goal {
        Goal::Redrive(id) => {
            // The first sidecar to come fixes the end, so that letters which fail again are not taken up again.
            if !bookmark.has_applied(id) {
                bookmark.mark_applied(id);
                bookmark.end = end;
            }
            bookmark.end = bookmark.end.min(end);
            // A known offset gives even an empty partition a commit, which says that it is done.
            (bookmark.end, offset.is_none().then_some(StartAt::Earliest))
        }
        Goal::Forever | Goal::UntilEnd => {
            let first_time = Some(reading.start_at)
                .filter(|at| offset.is_none() && matches!(at, StartAt::Time(_)));
            (end, apply_replays(&reading.requests, &mut bookmark).or(first_time))
        }
    };
    (Start { offset, end, bookmark, committed, log_was_replaced: false }, lookup)
}

/// Of several new replays, the last one decides the place.
fn apply_replays(requests: &[Request], bookmark: &mut Bookmark) -> Option<StartAt> {
    let mut place = None;
    for request in requests {
        if let Some(replay) = request.replay.as_ref().filter(|_| !bookmark.has_applied(&request.id))
        {
            bookmark.mark_applied(&request.id);
            bookmark.replay = Some(request.id.clone());
            place = Some(replay.from);
        }
    }
    place
}

#[cfg(test)]
mod tests {
    use penstock_crds::Replay;

    use super::{super::topics::Topics, *};

    fn reading(goal: Goal, replays: &[(&str, StartAt)]) -> Reading {
        let replay = |&(id, from): &(&str, _)| Request {
            id: id.into(),
            replay: Some(Replay { from }),
            ..Request::default()
        };
        Reading {
            topics: Topics::new(&[]).unwrap(),
            group: "g".into(),
            start_at: StartAt::Earliest,
            start_from_group: None,
            requests: replays.iter().map(replay).collect(),
            goal,
        }
    }

    fn choose(
        reading: &Reading,
        commit: Option<Commit>,
        end: Option<i64>,
    ) -> (Start, Option<StartAt>) {
        super::choose(reading, commit, &Bookmark::default(), end)
    }

    fn after(start: Start, offset: i64) -> Option<Commit> {
        Some(Commit { offset, bookmark: start.bookmark })
    }

    #[test]
    fn a_replay_moves_a_partition_once_even_if_an_older_pod_gets_it_back() {
        let old_pod = reading(Goal::Forever, &[("one", StartAt::Earliest)]);
        let new_pod = reading(Goal::Forever, &[("two", StartAt::Latest)]);
        let (start, lookup) = choose(&old_pod, Some(Commit::default()), None);
        assert_eq!(lookup, Some(StartAt::Earliest));
        let (start, lookup) = choose(&new_pod, after(start, 5), None);
        assert_eq!(lookup, Some(StartAt::Latest));
        let (start, lookup) = choose(&old_pod, after(start, 9), None);
        assert_eq!(
            (lookup, start.offset, start.bookmark.replay.as_deref()),
            (None, Some(9), Some("two"))
        );
    }

    #[test]
    fn a_redrive_keeps_its_end_across_a_restart_and_the_next_one_takes_a_new_end() {
        let (first, second) =
            (reading(Goal::Redrive("a".into()), &[]), reading(Goal::Redrive("b".into()), &[]));
        let (start, _) = choose(&first, None, Some(10));
        let (start, _) = choose(&first, after(start, 4), Some(14));
        assert_eq!((start.offset, start.end), (Some(4), Some(10)));
        assert_eq!(choose(&second, after(start, 10), Some(14)).0.end, Some(14));
    }
}
