//! Looks at the topics and the group now and then, for the lag and for what has ended across all replicas.

use std::collections::BTreeMap;

use penstock_crds::{Request, StartAt, report::RequestOutcome};
use penstock_net::Failure;
use rdkafka::consumer::{Consumer, ConsumerContext};

use super::{
    Goal,
    bookmark::LogId,
    cluster::{Cluster, Commit, Commits, Offsets, TopicPartition, classified, partitions_in},
    plan::Reading,
};

#[derive(Default)]
pub struct Survey {
    /// Of this sidecar's partitions.
    pub logs: BTreeMap<String, LogId>,
    pub firsts: Offsets,
    pub ends: Offsets,
    /// Taken only while there is a goal or a request to watch.
    pub group: Option<Group>,
    /// Why one of the topics cannot be read, though others may be.
    pub unreadable: Option<Failure>,
}

pub struct Group {
    partitions: Vec<TopicPartition>,
    commits: Commits,
}

pub fn take<C: ConsumerContext>(
    cluster: &Cluster<'_, C>,
    reading: &Reading,
    with_group: bool,
) -> Result<Survey, Failure> {
    let topics =
        if with_group { reading.topics.clone() } else { reading.topics.without_patterns() };
    let mut survey = Survey::default();
    match cluster.partitions(&topics) {
        Ok(partitions) if with_group => {
            survey.group = Some(Group { commits: cluster.committed(&partitions)?, partitions })
        }
        Ok(_) => {}
        Err(failure) if failure.class == penstock_net::Class::Outage => return Err(failure),
        Err(failure) => survey.unreadable = Some(failure),
    }
    let own = partitions_in(&classified(cluster.0.assignment())?);
    survey.logs = cluster.log_ids(&own);
    survey.firsts = cluster.offsets_at(&own, StartAt::Earliest)?;
    survey.ends = cluster.offsets_at(&own, StartAt::Latest)?;
    Ok(survey)
}

impl Group {
    /// `None` while the request is still to be carried out somewhere.
    pub fn outcome(&self, request: &Request) -> Option<RequestOutcome> {
        let message = if let Some(skip) = &request.skip {
            self.commits
                .get(&(skip.topic.clone(), skip.partition))
                .filter(|commit| commit.offset > skip.offset)?;
            format!("{} partition {} is past offset {}", skip.topic, skip.partition, skip.offset)
        } else {
            let from = request.replay.as_ref()?.from;
            self.all(|commit| commit.bookmark.has_applied(&request.id)).then_some(())?;
            format!("moved {} partitions to {from}", self.partitions.len())
        };
        Some(RequestOutcome { id: request.id.clone(), succeeded: true, message })
    }

    pub fn has_reached(&self, reading: &Reading, ends: &Offsets) -> bool {
        match &reading.goal {
            Goal::Forever => false,
            Goal::UntilEnd => {
                // Until a replay is applied, the commits say nothing of how far it has come.
                let mut replays =
                    reading.requests.iter().filter(|request| request.replay.is_some());
                replays.all(|replay| self.outcome(replay).is_some())
                    && ends.iter().all(|(partition, &end)| {
                        self.commits.get(partition).is_some_and(|it| it.offset >= end)
                    })
            }
            Goal::Redrive(id) => {
                self.all(|it| it.bookmark.has_applied(id) && Some(it.offset) >= it.bookmark.end)
            }
        }
    }

    fn all(&self, holds: impl Fn(&Commit) -> bool) -> bool {
        self.partitions.iter().all(|partition| self.commits.get(partition).is_some_and(&holds))
    }
}
