//! Where a Pipe's controller and its pool's meet: the Pipe offers the file for its pool's pods, and the pool answers.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use kube::runtime::reflector::ObjectRef;

use crate::resources::{PipeFile, StoredPipe};

/// A Pipe that is valid, and whose Secrets exist.
#[derive(Debug)]
pub struct Offer {
    pub file: Arc<PipeFile>,
    /// The names of its Secrets.
    pub mounts: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// The pods have its file.
    Given,
    AwaitsMounts,
    /// With the reason.
    Full(String),
}

#[derive(Default)]
pub struct Roster(Mutex<HashMap<ObjectRef<StoredPipe>, Entry>>);

struct Entry {
    /// The Pipe's uid and generation. An offer lapses with an edit, so none outlasts another leader's term.
    version: (Option<String>, Option<i64>),
    offer: Arc<Offer>,
    placement: Option<Placement>,
}

fn version(pipe: &StoredPipe) -> (Option<String>, Option<i64>) {
    (pipe.metadata.uid.clone(), pipe.metadata.generation)
}

impl Roster {
    /// Returns the pool's answer to this revision, once it has given one.
    pub fn offer(&self, pipe: &StoredPipe, offer: Offer) -> Option<Placement> {
        let (mut entries, key) = (self.0.lock().unwrap(), ObjectRef::from_obj(pipe));
        let earlier = entries.remove(&key);
        let placement = earlier
            .filter(|it| it.offer.file.revision == offer.file.revision)
            .and_then(|it| it.placement);
        let entry =
            Entry { version: version(pipe), offer: Arc::new(offer), placement: placement.clone() };
        entries.insert(key, entry);
        placement
    }

    pub fn forget(&self, pipe: &ObjectRef<StoredPipe>) {
        self.0.lock().unwrap().remove(pipe);
    }

    pub(super) fn offer_of(&self, pipe: &StoredPipe) -> Option<Arc<Offer>> {
        let entries = self.0.lock().unwrap();
        let entry = entries.get(&ObjectRef::from_obj(pipe))?;
        (entry.version == version(pipe)).then(|| entry.offer.clone())
    }

    /// Returns whether that is news to the Pipe.
    pub(super) fn answer(&self, pipe: &StoredPipe, offer: &Offer, placement: Placement) -> bool {
        let mut entries = self.0.lock().unwrap();
        let entry = entries.get_mut(&ObjectRef::from_obj(pipe));
        entry
            .filter(|entry| entry.offer.file.revision == offer.file.revision)
            .is_some_and(|entry| entry.placement.replace(placement.clone()) != Some(placement))
    }
}
