//! What one consumer reads, and how far.

use std::collections::BTreeSet;

use penstock_crds::{Request, StartAt};
use penstock_kafka::TIMEOUT;
use penstock_manifest::ValidatedPipe;
use penstock_net::Failure;

use super::{Cluster, Commits, Outcomes, SharedHistory, Topics, cluster::Listing};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RunMode {
    #[default]
    Forever,
    UntilEnd,
    /// Reads the dead letters, under this id.
    Redrive(String),
}

/// What one consumer reads: the Pipe's source, or its dead letters.
#[derive(Clone, Default)]
pub struct ConsumerSpec {
    pub topics: Topics,
    pub subscription: BTreeSet<String>,
    pub group: String,
    pub history: SharedHistory,
    pub start_at: StartAt,
    pub start_from_group: Option<String>,
    /// Replays and skips.
    pub requests: Vec<Request>,
    pub outcomes: Outcomes,
    /// The ids of the requests that the Pipe was created with.
    pub inherited: Vec<String>,
    pub mode: RunMode,
    /// The sink has gone by the time of a stop, so no drain waits for it.
    pub sink_stops_first: bool,
}

impl ConsumerSpec {
    pub fn replays(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.replay.is_some())
    }

    /// Whether the end of the run or of a request is waited for, which only the whole group's commits can show.
    pub fn watches_group(&self) -> bool {
        self.mode != RunMode::Forever
            || self.requests.iter().any(|request| !self.outcomes.has_ended(&request.id))
    }

    /// What comes from the process and not from the manifest is left at its default.
    pub fn of(pipe: &ValidatedPipe, mode: RunMode) -> Result<Self, Failure> {
        let source = &pipe.spec.source;
        let letters = pipe.spec.dead_letter.as_ref();
        let skips_a_letter = |request: &Request| {
            request.skip.as_ref().zip(letters).is_some_and(|(skip, it)| skip.topic == it.topic)
        };
        let requests = pipe.spec.requests.iter().filter(|request| request.redrive.is_none());
        let (for_letters, requests) = requests.cloned().partition(skips_a_letter);
        let RunMode::Redrive(_) = mode else {
            let topics = Topics::new(&source.topics)?;
            let protocol = pipe.kafka.properties.get("group.protocol");
            return Ok(Self {
                subscription: topics.subscription(protocol.is_some_and(|it| it == "consumer"))?,
                topics,
                group: pipe.group.clone(),
                start_at: source.start_at.unwrap_or_default(),
                start_from_group: source.start_from_group.clone(),
                requests,
                mode,
                ..Self::default()
            });
        };
        let letters = letters.ok_or_else(|| {
            Failure::misconfiguration(
                "NoDeadLetters",
                "the Pipe has no dead letters to redrive",
                "set spec.deadLetter",
            )
        })?;
        Ok(Self {
            topics: Topics::new(std::slice::from_ref(&letters.topic))?,
            subscription: [letters.topic.clone()].into(),
            group: format!("{}.redrive", pipe.group),
            start_at: StartAt::Earliest,
            start_from_group: None,
            requests: for_letters,
            mode,
            ..Self::default()
        })
    }

    /// All of its partitions and their commits, of which the history takes note.
    pub fn look_at_group(&self, cluster: &Cluster<'_>) -> Result<(Listing, Commits), Failure> {
        let listing = cluster.list(&self.topics)?;
        let commits = cluster.committed(&listing.partitions)?;
        self.history.note_group(&self.topics, &listing, &commits);
        Ok((listing, commits))
    }

    /// For a group that has no offsets: why it must not simply start afresh, if it had some.
    pub fn expiry(
        &self,
        cluster: &Cluster<'_>,
        listing: &Listing,
    ) -> Result<Option<Failure>, Failure> {
        let mut read = listing.partitions.clone();
        read.retain(|(topic, _)| self.history.has_read(topic));
        Ok(self.history.expiry(listing, &cluster.log_ids(&read, TIMEOUT)?))
    }
}

#[cfg(test)]
impl ConsumerSpec {
    pub fn with(mode: RunMode, requests: Vec<Request>) -> Self {
        Self { mode, requests, ..Self::default() }
    }
}
