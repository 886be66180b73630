//! Looks at the topics and the group now and then, for the lag and for what has ended across all replicas.

use penstock_crds::{Request, StartAt, report::RequestOutcome};
use penstock_kafka::{Offsets, TopicPartition};
use penstock_net::Failure;

use super::{
    ConsumerSpec, RunMode,
    cluster::{Cluster, Commit, Commits, LogIds},
    requests::{partition_of, replay_outcome, skip_outcome},
};

/// How much a snapshot looks at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// Only `logs` and `ends`, which is enough to see that a quiet consumer misses nothing.
    Ends,
    #[default]
    Topics,
    /// Also the whole group's commits.
    Group,
}

#[derive(Default)]
pub struct Snapshot {
    pub scope: Scope,
    /// Of this sidecar's partitions.
    pub logs: LogIds,
    pub firsts: Offsets,
    pub ends: Offsets,
    /// Taken only while there is an end or a request to watch.
    pub group: Option<Group>,
    /// Why one of the topics cannot be read, though others may be.
    pub unreadable: Option<Failure>,
    /// Why a dead letter could not be written, if one were due.
    pub no_dead_letters: Option<Failure>,
}

pub struct Group {
    partitions: Vec<TopicPartition>,
    commits: Commits,
}

pub fn take_snapshot(
    cluster: &Cluster<'_>,
    spec: &ConsumerSpec,
    own: &[TopicPartition],
    scope: Scope,
) -> Result<Snapshot, Failure> {
    // Even a replica that is given no partition must know what was there when the Pipe started.
    if spec.start_at == StartAt::Latest && !spec.history.has_started_all(&spec.topics) {
        spec.look_at_group(cluster)?;
    }
    let mut snapshot = Snapshot { scope, ..Snapshot::default() };
    if scope == Scope::Ends {
        snapshot.logs = cluster.log_ids_if_known(own);
        snapshot.ends = cluster.offsets_at(own, StartAt::Latest)?;
        return Ok(snapshot);
    }
    let with_group = scope == Scope::Group;
    let topics = if with_group { spec.topics.clone() } else { spec.topics.without_patterns() };
    match cluster.partitions(&topics) {
        Ok(partitions) if with_group => {
            snapshot.group = Some(Group { commits: cluster.committed(&partitions)?, partitions })
        }
        Ok(_) => {}
        Err(failure) if failure.class == penstock_net::Class::Outage => return Err(failure),
        Err(failure) => snapshot.unreadable = Some(failure),
    }
    snapshot.logs = cluster.log_ids_if_known(own);
    snapshot.firsts = cluster.offsets_at(own, StartAt::Earliest)?;
    snapshot.ends = cluster.offsets_at(own, StartAt::Latest)?;
    Ok(snapshot)
}

impl Group {
    /// `None` while the request is still to be carried out somewhere.
    pub fn outcome(&self, spec: &ConsumerSpec, request: &Request) -> Option<RequestOutcome> {
        if let Some(skip) = &request.skip {
            let commit = self.commits.get(&partition_of(skip))?;
            // A replay that is yet to be applied may bring the record back.
            let is_final = spec.replays().all(|replay| commit.metadata.has_applied(&replay.id));
            return skip_outcome(&request.id, skip, commit, is_final);
        }
        let from = request.replay.as_ref()?.from;
        self.all(|commit| commit.metadata.has_applied(&request.id))
            .then(|| replay_outcome(&request.id, from, &self.commits))
    }

    pub fn has_reached(&self, spec: &ConsumerSpec, ends: &Offsets) -> bool {
        match &spec.mode {
            RunMode::Forever => false,
            RunMode::UntilEnd => {
                // Until a replay is applied, the commits say nothing of how far it has come.
                spec.replays().all(|replay| self.outcome(spec, replay).is_some())
                    && ends.iter().all(|(partition, &end)| {
                        self.commits.get(partition).is_some_and(|it| it.offset >= end)
                    })
            }
            RunMode::Redrive(id) => {
                self.all(|it| it.metadata.has_applied(id) && Some(it.offset) >= it.metadata.end)
            }
        }
    }

    fn all(&self, holds: impl Fn(&Commit) -> bool) -> bool {
        self.partitions.iter().all(|partition| self.commits.get(partition).is_some_and(&holds))
    }
}

#[cfg(test)]
mod tests {
    use penstock_crds::{Replay, Skip};

    use super::*;

    #[test]
    fn a_skip_is_not_over_while_a_replay_may_bring_its_record_back() {
        let replay = Some(Replay { from: StartAt::Earliest });
        let skip = Some(Skip { topic: "t".into(), partition: 0, offset: 2 });
        let requests = vec![
            Request { id: "replay".into(), replay, ..Request::default() },
            Request { id: "skip".into(), skip, ..Request::default() },
        ];
        let spec = ConsumerSpec::with(RunMode::Forever, requests);
        let is_over = |offset, applied| {
            let mut commit = Commit { offset, ..Commit::default() };
            commit.metadata.mark_applied(applied);
            let partition = ("t".to_owned(), 0);
            let group = Group {
                partitions: vec![partition.clone()],
                commits: [(partition, commit)].into(),
            };
            group.outcome(&spec, &spec.requests[1]).is_some()
        };
        assert_eq!(
            [is_over(5, "another"), is_over(2, "replay"), is_over(3, "replay")],
            [false, false, true]
        );
    }
}
