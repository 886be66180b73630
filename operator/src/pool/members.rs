//! Decides which version of each Pipe a pool's pods are given. A Pipe that runs is never put out by another.

use std::{collections::BTreeSet, sync::Arc};

use penstock_crds::{ByteSize, member::MAX_POOL_PIPES};
use sha2::{Digest, Sha256};

use super::roster::{Offer, Placement};
use crate::resources::{PipeFile, StoredPipe};

/// The files are spread over this many ConfigMaps, since one holds only 1 MiB.
pub const SHARDS: usize = 16;
/// Leaves room for the files to grow as the Pipes' histories do.
const SHARD_BYTES: usize = 800 << 10;

pub struct Candidate {
    pub pipe: Arc<StoredPipe>,
    /// What the pods have now. It stays for as long as no later version can replace it.
    pub given: Option<Arc<PipeFile>>,
    pub offer: Option<Arc<Offer>>,
}

#[derive(Default)]
pub struct Members {
    /// Each Pipe that the pods are to run, with its file.
    pub files: Vec<(Arc<StoredPipe>, Arc<PipeFile>)>,
    pub answers: Vec<(Arc<StoredPipe>, Arc<Offer>, Placement)>,
    /// The Secrets of every Pipe that runs, or will once they are mounted.
    pub mounts: BTreeSet<String>,
    /// Whether some file is of an earlier version, whose Secrets may not be among `mounts`.
    pub has_unknown_mounts: bool,
}

impl Members {
    /// The `candidates` come oldest first. Every pod has the Secrets in `mounted`.
    pub fn choose(candidates: Vec<Candidate>, budget: usize, mounted: &BTreeSet<String>) -> Self {
        let mut load = Load::default();
        candidates.iter().filter_map(|it| it.given.as_deref()).for_each(|file| load.add(file));
        let mut members = Self::default();
        for Candidate { pipe, mut given, offer } in candidates {
            let mut is_current = false;
            if let Some(offer) = offer {
                let placement = match load.replace(given.as_deref(), &offer.file, budget) {
                    Err(why) => Placement::Full(why),
                    Ok(()) => {
                        members.mounts.extend(offer.mounts.iter().cloned());
                        // The same revision needs other Secrets only on pods that have other connections.
                        is_current = offer.mounts.is_subset(mounted)
                            || given.as_ref().is_some_and(|it| it.revision == offer.file.revision);
                        if is_current { Placement::Given } else { Placement::AwaitsMounts }
                    }
                };
                given = is_current.then(|| offer.file.clone()).or(given);
                members.answers.push((pipe.clone(), offer, placement));
            }
            members.has_unknown_mounts |= given.is_some() && !is_current;
            members.files.extend(given.map(|file| (pipe, file)));
        }
        members
    }

    pub fn await_mounts(&self) -> bool {
        self.answers.iter().any(|(_, _, placement)| *placement == Placement::AwaitsMounts)
    }

    /// The least budget with which all of them run.
    pub fn least_budget(&self) -> usize {
        self.files.iter().map(|(_, file)| file.spec.least_share()).sum()
    }
}

/// A Pipe stays in one ConfigMap, since a file that moved between two could be in neither for a moment.
pub fn shard(file: &PipeFile) -> usize {
    usize::from(Sha256::digest(&file.name)[0]) % SHARDS
}

#[derive(Clone, Default)]
struct Load {
    pipes: usize,
    shares: usize,
    bytes: [usize; SHARDS],
}

impl Load {
    fn add(&mut self, file: &PipeFile) {
        self.pipes += 1;
        self.shares += file.spec.least_share();
        self.bytes[shard(file)] += file.text.len();
    }

    /// Only what grows can be refused.
    fn replace(
        &mut self,
        old: Option<&PipeFile>,
        new: &PipeFile,
        budget: usize,
    ) -> Result<(), String> {
        let (mut after, shard) = (self.clone(), shard(new));
        after.add(new);
        if let Some(old) = old {
            after.pipes -= 1;
            after.shares -= old.spec.least_share();
            after.bytes[shard] -= old.text.len();
        }
        let is_edit = old.is_none_or(|old| old.revision != new.revision);
        if after.pipes > MAX_POOL_PIPES {
            return Err(format!(
                "it has {MAX_POOL_PIPES} Pipes, the most that a pool runs; use another pool"
            ));
        }
        if after.shares > budget.max(self.shares) {
            return Err(format!(
                "this Pipe needs {} of its memoryBudget of {}, which the others have taken; raise that, or use another pool",
                ByteSize(new.spec.least_share()),
                ByteSize(budget)
            ));
        }
        if is_edit && after.bytes[shard] > SHARD_BYTES.max(self.bytes[shard]) {
            return Err(
                "its ConfigMaps have no room for this Pipe's spec; use another pool, or none"
                    .into(),
            );
        }
        *self = after;
        Ok(())
    }
}
