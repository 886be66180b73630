//! What the sink keeps with a partition's committed offset.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
};

use sha2::{Digest, Sha256};

const VERSION: &str = "1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id(pub u64);

impl Id {
    /// Seeded by the system, so that two pods that start together still differ.
    pub fn random() -> Self {
        Self(RandomState::new().hash_one(()))
    }

    /// Stands for one pass over a partition into one place. After a replay or a move, old offsets are written again.
    pub fn of_pass(url: &str, replay: Option<&str>) -> Self {
        let digest = Sha256::digest(format!(
            "{}\n{}",
            url.trim_end_matches('/'),
            replay.unwrap_or_default()
        ));
        Self(u64::from_be_bytes(*digest.first_chunk().expect("a digest is longer than an id")))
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
pub(super) struct Note {
    /// The staging folder that this partition's owners hand on. Being random, it is shared with no other group,
    /// cluster or sink that writes to the same place.
    pub staging: Id,
    pub latest: Option<Noted>,
}

/// A publication that was wholly staged, and so has happened, even if its files have yet to be moved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Noted {
    pub publication: Id,
    pub pass: Id,
    /// This and earlier publications hold the pass's records up to this offset.
    pub through: i64,
}

impl Note {
    pub fn parse(text: &str) -> Option<Self> {
        let (staging, latest) = match text.split(' ').collect::<Vec<_>>()[..] {
            [VERSION, staging] => (staging, None),
            [VERSION, staging, publication, pass, through] => {
                let (publication, pass) = (Id::parse(publication)?, Id::parse(pass)?);
                (staging, Some(Noted { publication, pass, through: through.parse().ok()? }))
            }
            _ => return None,
        };
        Some(Self { staging: Id::parse(staging)?, latest })
    }

    /// The offset up to which this pass's records must not be written again.
    pub fn published(&self, pass: Id) -> Option<i64> {
        self.latest.filter(|latest| latest.pass == pass).map(|latest| latest.through)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{VERSION} {}", self.staging)?;
        match self.latest {
            Some(Noted { publication, pass, through }) => {
                write!(out, " {publication} {pass} {through}")
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_vouches_only_for_its_own_place_and_replay() {
        let pass = Id::of_pass("s3://lake/orders", None);
        let written =
            Note { staging: Id(1), latest: Some(Noted { publication: Id(2), pass, through: 7 }) };
        let note = Note::parse(&written.to_string()).unwrap();
        assert_eq!(note.published(Id::of_pass("s3://lake/orders/", None)), Some(7));
        assert_eq!(note.published(Id::of_pass("s3://lake/orders", Some("again"))), None);
        assert_eq!(note.published(Id::of_pass("s3://lake/other", None)), None);
        assert_eq!(Note::parse("2 0000000000000001"), None);
    }
}
