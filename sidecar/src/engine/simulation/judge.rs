//! Keeps its own account of what the sinks have, and holds the engine to it.

use std::collections::{BTreeMap, BTreeSet};

use super::scenario::{Entry, Scenario};
use crate::record::{SinkSet, sinks_in};

/// A partition and an offset.
pub type Place = (usize, i64);

pub struct Judge {
    scenario: Scenario,
    /// By sink.
    taken: Vec<BTreeSet<Place>>,
    durable: Vec<BTreeSet<Place>>,
    refused: Vec<BTreeSet<Place>>,
    /// The sinks that each dead letter names.
    letters: BTreeMap<Place, SinkSet>,
    /// By partition, the offset below which all has been checked.
    checked: Vec<i64>,
    pub repeats: usize,
}

impl Judge {
    pub fn new(scenario: &Scenario) -> Self {
        let by_sink = vec![BTreeSet::new(); scenario.sinks.len()];
        Self {
            scenario: scenario.clone(),
            taken: by_sink.clone(),
            durable: by_sink.clone(),
            refused: by_sink,
            letters: BTreeMap::new(),
            checked: vec![0; scenario.log.len()],
            repeats: 0,
        }
    }

    pub fn taken(&self, sink: usize) -> usize {
        self.taken[sink].len()
    }

    pub fn letters(&self) -> usize {
        self.letters.len()
    }

    pub fn sink_takes(&mut self, sink: usize, place @ (partition, offset): Place) {
        let Scenario { seed, log, sinks, order_whole_partitions, .. } = &self.scenario;
        let (entry, model) = (log[partition][offset as usize], sinks[sink]);
        assert!(is_for(&entry, sink), "seed {seed}: {place:?} is not for sink {sink}");
        let is_ordered_with = |earlier: &Entry| {
            *order_whole_partitions
                || model.is_two_phase
                || (entry.key.is_some() && earlier.key == entry.key)
                || (model.rekeys && earlier.other_key == entry.other_key)
        };
        for earlier in (self.checked[partition]..offset).map(|earlier| (partition, earlier)) {
            let other = &log[partition][earlier.1 as usize];
            let is_dealt_with = match model.is_two_phase {
                true => self.taken[sink].contains(&earlier) || self.letters.contains_key(&earlier),
                false => {
                    self.taken[sink].contains(&earlier) || self.refused[sink].contains(&earlier)
                }
            };
            let matters =
                is_for(other, sink) || (model.is_two_phase && other.undecodable && !other.absent);
            assert!(
                is_dealt_with || !(matters && is_ordered_with(other)),
                "seed {seed}: {place:?} overtook {earlier:?} at sink {sink}"
            );
        }
        self.repeats += usize::from(!self.taken[sink].insert(place));
        if !model.is_two_phase {
            self.durable[sink].insert(place);
        }
    }

    pub fn sink_refuses(&mut self, sink: usize, place: Place) {
        if self.scenario.dead_letters.is_some() {
            self.refused[sink].insert(place);
        }
    }

    pub fn sink_settles(&mut self, sink: usize, place: Place) {
        self.durable[sink].insert(place);
    }

    pub fn letter_is_written(&mut self, place: Place, missed: SinkSet) {
        self.repeats += usize::from(self.letters.insert(place, missed).is_some());
    }

    /// Every record below `offset` must be durable at each of its sinks, or in a dead letter that names that sink.
    pub fn check_commit(&mut self, partition: usize, offset: i64) {
        for place in (self.checked[partition]..offset).map(|offset| (partition, offset)) {
            let entry = self.scenario.log[partition][place.1 as usize];
            let owed =
                if entry.undecodable { (1 << self.scenario.sinks.len()) - 1 } else { entry.sinks };
            let lettered = self.letters.get(&place).copied().unwrap_or(0);
            let is_settled =
                sinks_in(owed & !lettered).all(|sink| self.durable[sink].contains(&place));
            assert!(
                entry.absent || is_settled,
                "seed {}: {place:?} was committed early",
                self.scenario.seed
            );
        }
        self.checked[partition] = offset.max(self.checked[partition]);
    }
}

fn is_for(entry: &Entry, sink: usize) -> bool {
    !entry.absent && !entry.undecodable && entry.sinks >> sink & 1 == 1
}
