//! The sink's checkpoint: what it stores in the metadata of a partition's offset commit.
//!
//! It takes two entries there. The one under the sink's name says which publication is the latest. The other, under
//! `#` and a digest of that name, says how far that publication has got. Release 0.1.0 wrote only the first.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fmt,
    hash::{BuildHasher, RandomState},
};

use sha2::{Digest, Sha256};

const VERSION: &str = "1";
/// The checkpoint of a sink that the Pipe no longer has is kept only while all of them fit in this. A broker's default
/// limit is 4 KiB for the whole of the metadata.
const SPARE_BYTES: usize = 1 << 10;

/// The entries of all sinks, for one partition.
pub type Entries = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id(pub u64);

impl Id {
    /// Seeded by the system, so that two pods that start together still differ.
    pub fn random() -> Self {
        Self(RandomState::new().hash_one(()))
    }

    pub fn digest(text: &str) -> Self {
        let digest = Sha256::digest(text);
        Self(u64::from_be_bytes(*digest.first_chunk().expect("a digest is longer than an id")))
    }

    /// Identifies one pass over a partition into one URL. A replay or a new URL begins another pass, which writes
    /// old offsets again.
    pub fn of_pass(url: &str, replay: Option<&str>) -> Self {
        Self::digest(&format!("{}\n{}", url.trim_end_matches('/'), replay.unwrap_or_default()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Checkpoint {
    /// The partition's staging folder, which each owner takes over from the last. It is random, so that no other
    /// group, cluster or sink that writes to the same URL shares it.
    pub staging: Id,
    pub latest: Option<Latest>,
}

/// The latest publication whose files were all staged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Latest {
    pub publication: Id,
    pub pass: Id,
    /// This and earlier publications hold the pass's records up to this offset.
    pub through: i64,
    pub state: State,
}

/// `endpoint` is a digest of the address at which the store was reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    /// Release 0.1.0 wrote the checkpoint.
    Unknown,
    /// Any of its files may have been moved into place since. Earlier publications reach the offset `previous`.
    Staged { endpoint: Id, files: usize, previous: Option<i64> },
    /// All of its files were moved into place.
    Moved { endpoint: Id },
}

/// A later release wrote the checkpoint.
#[derive(Debug, PartialEq)]
pub(super) struct Unreadable;

impl Checkpoint {
    pub fn read(entries: &Entries, sink: &str) -> Result<Option<Self>, Unreadable> {
        let state = entries.get(&state_key(sink)).map_or("", String::as_str);
        entries.get(sink).map(|text| Self::parse(text, state).ok_or(Unreadable)).transpose()
    }

    fn parse(text: &str, state: &str) -> Option<Self> {
        let (staging, latest) = match text.split(' ').collect::<Vec<_>>()[..] {
            [VERSION, staging] => (staging, None),
            [VERSION, staging, publication, pass, through] => {
                let latest = Latest {
                    publication: Id::parse(publication)?,
                    pass: Id::parse(pass)?,
                    through: through.parse().ok()?,
                    state: State::parse(state, publication).unwrap_or(State::Unknown),
                };
                (staging, Some(latest))
            }
            _ => return None,
        };
        Some(Self { staging: Id::parse(staging)?, latest })
    }

    pub fn entries(&self, sink: &str) -> Entries {
        let staging = self.staging;
        let Some(Latest { publication, pass, through, state }) = self.latest else {
            return Entries::from([(sink.to_owned(), format!("{VERSION} {staging}"))]);
        };
        let state = match state {
            State::Unknown => String::new(),
            State::Staged { endpoint, files, previous } => {
                format!("{publication} {endpoint} {files} {}", previous.unwrap_or(-1))
            }
            State::Moved { endpoint } => format!("{publication} {endpoint}"),
        };
        let text = format!("{VERSION} {staging} {publication} {pass} {through}");
        Entries::from([(sink.to_owned(), text), (state_key(sink), state)])
    }

    /// The offset up to which this pass's records must not be written again.
    pub fn published(&self, pass: Id) -> Option<i64> {
        self.latest.filter(|latest| latest.pass == pass).map(|latest| latest.through)
    }
}

impl State {
    /// Release 0.1.0 copies this entry unread into its own commits, so it may be about an earlier publication.
    fn parse(text: &str, publication: &str) -> Option<Self> {
        match text.strip_prefix(publication)?.split_whitespace().collect::<Vec<_>>()[..] {
            [endpoint] => Some(Self::Moved { endpoint: Id::parse(endpoint)? }),
            [endpoint, files, previous] => Some(Self::Staged {
                endpoint: Id::parse(endpoint)?,
                files: files.parse().ok()?,
                previous: Some(previous.parse().ok()?).filter(|&offset: &i64| offset >= 0),
            }),
            _ => None,
        }
    }
}

fn state_key(sink: &str) -> String {
    format!("#{}", Id::digest(sink))
}

/// Drops the checkpoints of renamed and removed sinks, which would otherwise pile up until the broker refuses the commit.
///
/// One that is ahead of `start`, the offset at which reading begins, is kept while there is room: if its sink comes
/// back, as in a rollback, it keeps those records from being written twice.
pub fn prune_checkpoints(entries: &mut Entries, sinks: &[penstock_crds::Sink], start: Option<i64>) {
    let all = std::mem::take(entries);
    let entries_of = |name: &str| -> Entries {
        let keys = [name.to_owned(), state_key(name)];
        keys.into_iter().filter_map(|key| all.get(&key).cloned().map(|text| (key, text))).collect()
    };
    let bytes = |of: &Entries| of.iter().map(|(key, text)| key.len() + text.len()).sum::<usize>();
    entries.extend(sinks.iter().flat_map(|sink| entries_of(&sink.name)));
    let mut ahead: Vec<_> = all
        .keys()
        .filter(|name| !entries.contains_key(*name))
        .filter_map(|name| Some((Checkpoint::read(&all, name).ok()??.latest?.through, name)))
        .filter(|&(through, _)| Some(through) >= start)
        .collect();
    ahead.sort_by_key(|&(through, _)| Reverse(through));
    for spare in ahead.into_iter().map(|(_, name)| entries_of(name)) {
        if bytes(entries) + bytes(&spare) <= SPARE_BYTES {
            entries.extend(spare);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOVED: State = State::Moved { endpoint: Id(3) };

    fn checkpoint(publication: u64, through: i64, state: State) -> Checkpoint {
        let pass = Id::of_pass("s3://lake/orders", None);
        let latest = Latest { publication: Id(publication), pass, through, state };
        Checkpoint { staging: Id(1), latest: Some(latest) }
    }

    #[test]
    fn a_checkpoint_covers_only_its_own_url_and_replay() {
        let checkpoint = checkpoint(2, 7, MOVED);
        assert_eq!(checkpoint.published(Id::of_pass("s3://lake/orders/", None)), Some(7));
        assert_eq!(checkpoint.published(Id::of_pass("s3://lake/orders", Some("again"))), None);
        assert_eq!(checkpoint.published(Id::of_pass("s3://lake/other", None)), None);
    }

    #[test]
    fn every_state_is_read_back_and_a_later_version_is_refused() {
        let staged = |previous| State::Staged { endpoint: Id(3), files: 2, previous };
        for state in [State::Unknown, staged(None), staged(Some(0)), MOVED] {
            let written = checkpoint(2, 7, state);
            assert_eq!(Checkpoint::read(&written.entries("lake"), "lake"), Ok(Some(written)));
        }
        let later = Entries::from([("lake".to_owned(), "2 0000000000000001".to_owned())]);
        assert_eq!(Checkpoint::read(&later, "lake"), Err(Unreadable));
    }

    #[test]
    fn the_state_of_an_earlier_publication_says_nothing_of_the_latest() {
        let (mut entries, next) =
            (checkpoint(2, 7, MOVED).entries("lake"), checkpoint(4, 9, State::Unknown));
        entries.insert("lake".into(), next.entries("lake")["lake"].clone());
        assert_eq!(Checkpoint::read(&entries, "lake"), Ok(Some(next)));
    }

    #[test]
    fn a_removed_sinks_checkpoint_stays_only_while_it_is_ahead_and_there_is_room() {
        let name = |through| format!("{through:063}");
        let kept = |start| {
            let written = |through| checkpoint(2, through, MOVED).entries(&name(through));
            let mut entries: Entries = (0..40).flat_map(written).collect();
            let sinks = [penstock_crds::Sink { name: name(0), ..Default::default() }];
            prune_checkpoints(&mut entries, &sinks, start);
            let kept: Vec<_> = (0..40).filter(|&it| entries.contains_key(&name(it))).collect();
            assert_eq!(entries, kept.iter().copied().flat_map(written).collect());
            kept
        };
        assert_eq!(kept(Some(40)), [0]);
        assert_eq!(kept(Some(39)), [0, 39]);
        assert_eq!(kept(None), [0, 35, 36, 37, 38, 39]);
    }
}
