//! Decides when a fault fires, and remembers which have.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::scenario::Scenario;

pub struct Faults {
    pub fired: BTreeSet<&'static str>,
    pub random: Rng,
    common: bool,
    /// Those that could keep a run from ever reaching its end. They stop after a while.
    pub kills: bool,
    pub rare: bool,
}

impl Faults {
    pub fn of(scenario: &Scenario) -> Self {
        let &Scenario { seed, faults, kills, rare_faults, .. } = scenario;
        Self {
            fired: BTreeSet::new(),
            random: Rng::with_seed(seed),
            common: faults,
            kills,
            rare: rare_faults,
        }
    }

    pub fn fires(&mut self, fault: &'static str, one_in: u32) -> bool {
        let fires = self.common && self.random.u32(..one_in) == 0;
        self.fired.extend(fires.then_some(fault));
        fires
    }

    pub fn fires_rarely(&mut self, fault: &'static str, one_in: u32) -> bool {
        self.rare && self.fires(fault, one_in)
    }
}
