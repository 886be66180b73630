//! Decides what became of a publication that is in the checkpoint while its offsets are not yet committed.
//!
//! A file leaves staging when it is moved into place, but also when somebody deletes it, and a published file may be
//! compacted or consumed. So an empty staging folder proves neither that the records arrived nor that they did not.

use std::collections::BTreeSet;

use super::{
    checkpoint::{Id, State},
    format::ENDINGS,
};

/// What storage shows of one publication.
#[derive(Clone, Default)]
pub(super) struct Evidence {
    /// The paths of its files that are staged or in place.
    pub files: BTreeSet<String>,
    /// The manifest is deleted only after the checkpoint says `Moved`. While it is there, staging has not been emptied.
    pub has_manifest: bool,
    /// The lake holds a file that the sink did not write, or that was not listed, and into which the records may have been compacted.
    pub has_foreign_file: bool,
    /// The user has stated that the records reached the lake.
    pub is_confirmed: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Recovery {
    /// Move the files that are still staged, and skip the publication's records.
    Finish,
    /// None of its records reached the lake. Skip only those up to this offset.
    WriteAgainAfter(Option<i64>),
    InDoubt,
}

impl Evidence {
    /// Takes a file under the sink's URL, outside staging, into account.
    pub fn see(&mut self, path: &str, publication: Id) {
        match publication_of(path) {
            Some(id) if id == publication => _ = self.files.insert(path.to_owned()),
            Some(_) => {}
            None => self.has_foreign_file = true,
        }
    }

    /// Whether the publication is known to have arrived, or can be finished.
    pub fn suffices(&self, state: State) -> bool {
        self.is_confirmed
            || match state {
                State::Staged { files, .. } => self.files.len() >= files,
                // One file shows that a new endpoint leads to the same store.
                State::Moved { .. } | State::Unknown => !self.files.is_empty(),
            }
    }

    /// `start` is the committed offset, and `here` the endpoint that is now in use.
    pub fn decide(&self, state: State, start: i64, here: Id) -> Recovery {
        let left_no_trace = self.files.is_empty() && !self.has_manifest && !self.has_foreign_file;
        match state {
            _ if self.suffices(state) => Recovery::Finish,
            // Behind another endpoint, it is not known whether uncommitted earlier publications are there.
            State::Staged { endpoint, previous, .. }
                if left_no_trace && (endpoint == here || previous < Some(start)) =>
            {
                Recovery::WriteAgainAfter(previous)
            }
            _ => Recovery::InDoubt,
        }
    }
}

/// `first` is the publication's first offset, and `index` tells apart the files of one folder.
pub(super) fn file_name(
    partition: i32,
    first: i64,
    publication: Id,
    index: usize,
    ending: &str,
) -> String {
    format!("part-{partition}-{first:012}-{publication}-{index}.{ending}")
}

pub(super) fn publication_of(path: &str) -> Option<Id> {
    let name = path.rsplit('/').next()?.split_once('.');
    let (name, _) = name.filter(|(_, ending)| ENDINGS.contains(ending))?;
    match name.split('-').collect::<Vec<_>>()[..] {
        ["part", _, first, id, _] if first.len() >= 12 && id.len() == 16 => Id::parse(id),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{Recovery::*, *};

    const HERE: Id = Id(1);
    const ELSEWHERE: Id = Id(2);
    const OURS: Id = Id(3);

    fn decide(state: State, paths: &[&str], has_manifest: bool) -> Recovery {
        let mut evidence = Evidence { has_manifest, ..Evidence::default() };
        paths.iter().for_each(|path| evidence.see(path, OURS));
        evidence.decide(state, 10, HERE)
    }

    fn staged(endpoint: Id, previous: i64) -> State {
        State::Staged { endpoint, files: 2, previous: Some(previous) }
    }

    #[test]
    fn records_are_written_again_only_if_their_publication_left_no_trace() {
        let earlier = file_name(0, 0, Id(4), 0, "parquet");
        let [one, two] =
            ["a=1", "a=2"].map(|it| format!("{it}/{}", file_name(0, 15, OURS, 0, "parquet")));
        let state = staged(HERE, 14);
        assert_eq!(decide(state, &[&earlier], false), WriteAgainAfter(Some(14)));
        assert_eq!(decide(state, &[&earlier], true), InDoubt);
        assert_eq!(decide(state, &["a=1/part-00000-5e1f-c000.snappy.parquet"], false), InDoubt);
        assert_eq!(decide(state, &[&one, &one], false), InDoubt);
        assert_eq!(decide(state, &[&one, &format!("{one}.bak")], false), InDoubt);
        assert_eq!(decide(state, &[&one, &two, "compacted.parquet"], false), Finish);
        assert_eq!(decide(State::Unknown, &[&earlier], false), InDoubt);
    }

    #[test]
    fn another_endpoint_is_the_same_store_only_if_it_has_the_files() {
        let moved = State::Moved { endpoint: ELSEWHERE };
        assert_eq!(decide(moved, &[&file_name(0, 15, OURS, 0, "parquet")], false), Finish);
        assert_eq!(decide(moved, &[], false), InDoubt);
        assert_eq!(decide(staged(ELSEWHERE, 9), &[], false), WriteAgainAfter(Some(9)));
        assert_eq!(decide(staged(ELSEWHERE, 10), &[], false), InDoubt);
    }
}
