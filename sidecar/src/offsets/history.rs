//! What the Pipe is known to have read, for when Kafka no longer shows it. A group without offsets may be new, its
//! offsets may have expired, or its topics may have been made anew, and each calls for another start.
//!
//! It outlasts every session of this process. In a cluster, the operator also hands it from pod to pod.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use penstock_crds::History;
use penstock_net::Failure;

use super::{
    cluster::{Commits, Listing, LogIds},
    commit_metadata::LogId,
    topics::Topics,
};

#[derive(Clone, Default)]
pub struct SharedHistory(Arc<Mutex<History>>);

impl SharedHistory {
    pub fn new(history: History) -> Self {
        Self(Arc::new(Mutex::new(history)))
    }

    pub fn get(&self) -> History {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What was read as another group, or from another cluster, says nothing about this one.
    pub fn locate(&self, group: &str, servers: &str, cluster: String) {
        let mut history = self.lock();
        if history.group != group || history.cluster != cluster {
            *history = History { group: group.into(), cluster, ..History::default() };
        }
        history.servers = servers.into();
    }

    /// Takes in commits that the group is known to hold.
    pub fn note_commits(&self, topics: &Topics, commits: &Commits) {
        let mut history = self.lock();
        let mut previous = None;
        for ((topic, _), commit) in commits {
            let log = commit.metadata.log.as_ref().filter(|log| log.cluster() == history.cluster);
            let known = history.topics.entry(topic.clone()).or_default();
            log.iter().for_each(|log| log.topic().clone_into(known));
            if previous.replace(topic) != Some(topic) {
                mark_started(&mut history, topics.selecting(topic));
            }
        }
    }

    /// Takes in all of the Pipe's partitions, and all of their commits.
    pub fn note_group(&self, topics: &Topics, listing: &Listing, commits: &Commits) {
        self.note_commits(topics, commits);
        let mut history = self.lock();
        if commits.values().any(|commit| commit.metadata.has_started(topics)) {
            mark_started(&mut history, topics.entries());
        }
        // An entry that selects nothing has no past to pass over: all that it selects later is newer than the Pipe.
        let selected: Vec<_> = listing.may_exist().flat_map(|it| topics.selecting(it)).collect();
        mark_started(&mut history, topics.entries().filter(|entry| !selected.contains(entry)));
    }

    /// Whether `startAt: Latest` has had its effect on the topic, or on the pattern that selects it.
    pub fn has_started(&self, topics: &Topics, topic: &str) -> bool {
        let history = self.lock();
        topics.selecting(topic).any(|entry| history.started.iter().any(|it| it == entry))
    }

    pub fn has_started_all(&self, topics: &Topics) -> bool {
        let history = self.lock();
        topics.entries().all(|entry| history.started.iter().any(|it| it == entry))
    }

    pub fn has_read(&self, topic: &str) -> bool {
        self.lock().topics.contains_key(topic)
    }

    /// Whether the group's offsets were for an earlier topic of this name.
    pub fn was_recreated(&self, topic: &str, log: &LogId) -> bool {
        self.lock().topics.get(topic).is_some_and(|read| !read.is_empty() && read != log.topic())
    }

    /// For a group that has no offsets. Deleting a topic deletes its offsets too, so only a topic that is still the
    /// same shows that they have expired.
    pub fn expiry(&self, listing: &Listing, logs: &LogIds) -> Option<Failure> {
        let history = self.lock();
        let (topic, _) = listing.partitions.iter().find(|(topic, _)| {
            let present = logs.get(topic).map_or("", LogId::topic);
            history.topics.get(topic).is_some_and(|read| read == present)
        })?;
        Some(Failure::misconfiguration(
            "OffsetsExpired",
            format!(
                "group {} has read {topic} before, but its offsets have expired or were deleted",
                history.group
            ),
            "add a replay request that says where to go on: from the time at which the Pipe stopped, Earliest or Latest",
        ))
    }
}

fn mark_started<'a>(history: &mut History, entries: impl Iterator<Item = &'a str>) {
    for entry in entries {
        if !history.started.iter().any(|it| it == entry) {
            history.started.push(entry.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::cluster::Commit, *};

    fn listing(topics: &[&str]) -> Listing {
        let partitions = topics.iter().map(|topic| (topic.to_string(), 0)).collect();
        Listing { partitions, ..Listing::default() }
    }

    fn history() -> SharedHistory {
        let history = SharedHistory::default();
        history.locate("g", "kafka:9092", LogId::new("c", 0).cluster().into());
        history
    }

    #[test]
    fn only_an_entry_that_is_known_to_select_nothing_has_started_without_a_commit() {
        let entries = ["there", "missing", "forbidden", "^none-.*"].map(String::from);
        let (topics, history) = (Topics::new(&entries).unwrap(), history());
        let mut listing = listing(&["there"]);
        for (topic, reason) in [("missing", "TopicMissing"), ("forbidden", "KafkaForbidden")] {
            listing.unreadable.push((topic.into(), Failure::misconfiguration(reason, "", "")));
        }
        history.note_group(&topics, &listing, &Commits::new());
        assert_eq!(history.get().started, ["missing", "^none-.*"]);
        assert!(history.has_started(&topics, "none-1") && !history.has_started_all(&topics));
    }

    #[test]
    fn offsets_have_expired_only_for_the_same_topic_group_and_cluster() {
        let (topics, history) = (Topics::new(&["t".into()]).unwrap(), history());
        let mut commit = Commit::default();
        commit.metadata.log = Some(LogId::new("c", 1));
        history.note_commits(&topics, &[(("t".into(), 0), commit)].into());
        let has_expired = |topic: &str, id| {
            let logs = [(topic.into(), LogId::new("c", id))].into();
            history.expiry(&listing(&[topic]), &logs).is_some()
        };
        assert!(has_expired("t", 1) && !has_expired("t", 2) && !has_expired("other", 1));
        assert!(history.was_recreated("t", &LogId::new("c", 2)));
        history.locate("g", "alias:9092", LogId::new("c", 0).cluster().into());
        assert!(has_expired("t", 1));
        history.locate("new", "alias:9092", LogId::new("c", 0).cluster().into());
        assert!(!has_expired("t", 1));
    }
}
