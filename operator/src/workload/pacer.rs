//! Lets a change to the chart reach a few resources at a time, and no more once it has broken one.
//!
//! A resource asks for its turn, and is then on trial until its new pods have done well for a while. A label on its
//! Deployment records the trial, so a new leader takes up where the last one was.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::{
    Upgrades,
    status::{Verdict, ready},
};

/// No turn is given until nobody new has asked for this long, so that the order holds when all ask at a leader's start.
const GATHER: Duration = Duration::from_secs(3);
/// Long enough for a new pod to meet a sink's outage, and for the operator to hear of it.
const SOAK: Duration = Duration::from_secs(10);
/// A quiet Pipe meets a broken sink or registry only with its next record, so a failure counts for this much longer.
const WATCH: Duration = Duration::from_secs(600);
/// How long a resource that was already failing may keep its turn.
const FAILING_TURN: Duration = Duration::from_secs(120);
/// How often a resource on trial is looked at, and the least time before one that waits asks again.
pub const RECHECK: Duration = Duration::from_secs(2);
/// Added for each that waits, so that a large fleet asks no more than 50 times a second.
const RECHECK_EACH: Duration = Duration::from_millis(20);
/// A resource that is not heard of for this much longer than expected is gone, or no longer needs a turn.
const FORGET: Duration = Duration::from_secs(20);

/// The order of turns: a mistake shows first where it is noticed and does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Healthy,
    Unhealthy,
    /// Its old pod must stop before the new one starts.
    NoSpare,
    /// It has no pods now, so it can show nothing.
    NoPods,
}

/// How a resource is doing, with the Pipes that it runs if it is a pool.
#[derive(Default)]
pub struct Health {
    /// Each as `Pipe shop/orders says KafkaUnreachable`.
    failing: Vec<String>,
    /// Those that fail, and those that are on their way.
    pub unready: usize,
}

impl Health {
    pub fn add(&mut self, kind: &str, namespace: &str, name: &str, conditions: &[Condition]) {
        // Neither is the fault of the pods that a rollout replaces.
        let is_harmless = |reason: &str| ["Suspended", "RestartNeeded"].contains(&reason);
        let Some(ready) =
            ready(conditions).filter(|it| it.status != "True" && !is_harmless(&it.reason))
        else {
            return;
        };
        self.unready += 1;
        if conditions.iter().all(|condition| condition.type_ != "Reconciling") {
            self.failing.push(format!("{kind} {namespace}/{name} says {}", ready.reason));
        }
    }
}

/// What is seen of a resource on trial.
pub struct Sighting<'a> {
    pub health: &'a Health,
    pub is_rolled_out: bool,
    pub lacks_room: bool,
}

#[derive(Default)]
pub struct Pacer {
    limits: Upgrades,
    /// Both by the resource's uid.
    trials: HashMap<String, Trial>,
    waiting: HashMap<String, (Rank, Instant)>,
    last_newcomer: Option<Instant>,
}

struct Trial {
    state: State,
    /// [`Health::unready`] when it began. Only more than that counts against the change.
    unready_before: usize,
    began: Instant,
    seen: Instant,
}

#[derive(PartialEq)]
enum State {
    Rolling,
    WellSince(Instant),
    Failed(String),
    /// It has no room for a spare pod, and needs another turn to stop its old one first.
    Parked,
    /// Its turn is over, but a failure still halts those that wait.
    Passed,
    /// Remembered for a while, since the cache may still show its label.
    Ended,
}

impl Trial {
    fn new(unready_before: usize, now: Instant) -> Self {
        Self { state: State::Rolling, unready_before, began: now, seen: now }
    }

    fn is_running(&self) -> bool {
        matches!(self.state, State::Rolling | State::WellSince(_))
    }

    fn is_over(&self) -> bool {
        matches!(self.state, State::Passed | State::Ended)
    }

    fn next_state(&self, sighting: &Sighting, now: Instant) -> State {
        let Health { failing, unready } = sighting.health;
        if sighting.lacks_room {
            return State::Parked;
        }
        if let Some(failure) = failing.iter().min().filter(|_| failing.len() > self.unready_before)
        {
            return State::Failed(failure.clone());
        }
        let is_well = sighting.is_rolled_out && *unready <= self.unready_before;
        match self.state {
            State::WellSince(since) if is_well && now - since >= SOAK => State::Passed,
            State::WellSince(since) if is_well => State::WellSince(since),
            _ if is_well => State::WellSince(now),
            _ if self.unready_before > 0 && now - self.began >= FAILING_TURN => State::Ended,
            _ => State::Rolling,
        }
    }
}

impl Pacer {
    pub fn new(limits: Upgrades) -> Self {
        Self { limits, ..Self::default() }
    }

    /// What its Deployment's label should hold, if it is on trial.
    pub fn trial(&self, uid: &str) -> Option<usize> {
        let trial = self.trials.get(uid).filter(|trial| !trial.is_over())?;
        Some(trial.unready_before)
    }

    pub fn knows(&self, uid: &str) -> bool {
        self.trials.contains_key(uid)
    }

    /// Follows a trial: one that this leader began, or else the one that the Deployment's label records.
    pub fn observe(&mut self, uid: &str, label: Option<usize>, sighting: &Sighting, now: Instant) {
        if let Some(unready_before) = label.filter(|_| !self.knows(uid)) {
            self.trials.insert(uid.to_owned(), Trial::new(unready_before, now));
        }
        let Some(trial) = self.trials.get_mut(uid) else { return };
        let next = trial.next_state(sighting, now);
        let fails_late = trial.state == State::Passed
            && matches!(next, State::Failed(_))
            && !self.waiting.is_empty();
        if fails_late || !trial.is_over() {
            (trial.state, trial.seen) = (next, now);
        }
    }

    /// For a resource whose pods no longer depend on a turn, as after an edit.
    pub fn release(&mut self, uid: &str) {
        self.stop_waiting(uid);
        self.end_trial(uid);
    }

    pub fn end_trial(&mut self, uid: &str) {
        self.trials.entry(uid.to_owned()).and_modify(|trial| trial.state = State::Ended);
    }

    pub fn stop_waiting(&mut self, uid: &str) {
        self.waiting.remove(uid);
    }

    /// Gives a turn, or says why not. `knows_all_trials` is false while some label has yet to be observed.
    pub fn ask(
        &mut self,
        uid: &str,
        rank: Rank,
        health: &Health,
        knows_all_trials: impl FnOnce(&Self) -> bool,
        now: Instant,
    ) -> Result<(), Verdict> {
        self.forget_silent(now);
        // The change that mends a failed trial must not wait for that trial.
        let has_turn = (self.trials.get(uid))
            .is_some_and(|trial| trial.state != State::Parked && !trial.is_over());
        if !has_turn {
            let expires = now + self.recheck() + FORGET;
            if self.waiting.insert(uid.to_owned(), (rank, expires)).is_none() {
                self.last_newcomer = Some(now);
            }
            if let Some(failure) = self.halted_by() {
                let message = format!(
                    "a change to the chart has stopped, because {failure} since it took the change; correct the chart's values or roll them back, or mend or suspend that one"
                );
                return Err(Verdict::failing("UpgradeHalted", message));
            }
            if !(self.has_turn_for(rank, now) && knows_all_trials(self)) {
                let message = "a change to the chart is rolling out, and waits for its turn here";
                return Err(Verdict::reconciling("UpgradeWaiting", message));
            }
        }
        self.stop_waiting(uid);
        if has_turn || rank != Rank::NoPods {
            let unready_before = self.trial(uid).unwrap_or(health.unready);
            self.trials.insert(uid.to_owned(), Trial::new(unready_before, now));
        }
        Ok(())
    }

    /// When a resource that got no turn should ask again.
    pub fn recheck(&self) -> Duration {
        RECHECK.max(RECHECK_EACH * self.waiting.len() as u32)
    }

    /// How many resources wait for a turn, and whether a failure holds them.
    pub fn summary(&mut self, now: Instant) -> (usize, bool) {
        self.forget_silent(now);
        (self.waiting.len(), self.halted_by().is_some())
    }

    fn has_turn_for(&self, rank: Rank, now: Instant) -> bool {
        let running = self.trials.values().filter(|trial| trial.is_running()).count();
        let at_once = if rank <= Rank::Unhealthy { self.limits.at_once } else { 1 };
        running < at_once
            && self.last_newcomer.is_none_or(|at| now - at >= GATHER)
            && self.waiting.values().all(|(other, _)| *other >= rank)
    }

    fn halted_by(&self) -> Option<&str> {
        let failures = self.trials.values().filter_map(|trial| match &trial.state {
            State::Failed(failure) => Some(failure.as_str()),
            _ => None,
        });
        failures.clone().min().filter(|_| failures.count() > self.limits.max_failed)
    }

    fn forget_silent(&mut self, now: Instant) {
        self.trials.retain(|_, trial| {
            let kept = if trial.state == State::Passed { WATCH } else { RECHECK + FORGET };
            now.saturating_duration_since(trial.seen) < kept
        });
        self.waiting.retain(|_, (_, expires)| now < *expires);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Resources that ask and are observed as the controllers would have them, on a clock of its own.
    struct Fleet {
        pacer: Pacer,
        now: Instant,
        waiting: Vec<(&'static str, Rank)>,
        /// In the order of their turns.
        upgraded: Vec<&'static str>,
        broken: Vec<&'static str>,
    }

    fn health(fails: bool) -> Health {
        let failing = Vec::from_iter(fails.then(|| "Pipe a says KafkaUnreachable".to_owned()));
        Health { unready: failing.len(), failing }
    }

    impl Fleet {
        fn new(
            max_failed: usize,
            waiting: &[(&'static str, Rank)],
            broken: &[&'static str],
        ) -> Self {
            let pacer = Pacer::new(Upgrades { at_once: 2, max_failed });
            let (waiting, broken) = (waiting.to_vec(), broken.to_vec());
            Self { pacer, now: Instant::now(), waiting, upgraded: Vec::new(), broken }
        }

        /// Returns the reasons for which those that still wait were last refused.
        fn run(&mut self, seconds: u64) -> Vec<String> {
            let mut reasons = Vec::new();
            for _ in 0..seconds {
                self.now += Duration::from_secs(1);
                for name in &self.upgraded {
                    let fails = self.broken.contains(name);
                    let sighting = Sighting {
                        health: &health(fails),
                        is_rolled_out: !fails,
                        lacks_room: false,
                    };
                    self.pacer.observe(name, None, &sighting, self.now);
                }
                reasons.clear();
                self.waiting.retain(|(name, rank)| {
                    let before = health(*rank == Rank::Unhealthy);
                    let answer = self.pacer.ask(name, *rank, &before, |_| true, self.now);
                    self.upgraded.extend(answer.is_ok().then_some(*name));
                    answer.map_err(|held| reasons.push(held.reason)).is_err()
                });
                assert!(self.pacer.trials.values().filter(|it| it.is_running()).count() <= 2);
            }
            reasons
        }
    }

    const MIXED: [(&str, Rank); 6] = [
        ("idle", Rank::NoPods),
        ("claim", Rank::NoSpare),
        ("sick", Rank::Unhealthy),
        ("a", Rank::Healthy),
        ("b", Rank::Healthy),
        ("c", Rank::Healthy),
    ];

    #[test]
    fn a_good_change_reaches_all_in_the_order_of_least_harm_though_one_was_failing_before() {
        let mut fleet = Fleet::new(0, &MIXED, &["sick"]);
        assert_eq!(fleet.run(8), ["UpgradeWaiting"; 4]);
        fleet.run(200);
        assert_eq!(fleet.upgraded, ["a", "b", "c", "sick", "claim", "idle"]);
        assert_eq!(fleet.pacer.summary(fleet.now), (0, false));
    }

    #[test]
    fn a_failure_halts_the_rest_until_it_is_mended_and_the_mending_change_needs_no_turn() {
        let mut fleet = Fleet::new(0, &MIXED, &["a"]);
        assert_eq!(fleet.run(600), ["UpgradeHalted"; 4]);
        assert_eq!(fleet.upgraded, ["a", "b"]);
        assert!(fleet.pacer.ask("a", Rank::Unhealthy, &health(true), |_| true, fleet.now).is_ok());
        assert_eq!(fleet.run(600), ["UpgradeHalted"; 4], "it still counts as having been healthy");
        fleet.broken.clear();
        assert!(fleet.run(100).is_empty());
    }

    #[test]
    fn a_failure_that_comes_only_after_the_turn_halts_the_rest_too() {
        let mut fleet = Fleet::new(0, &MIXED, &[]);
        fleet.run(20);
        assert_eq!((fleet.pacer.trial("a"), fleet.waiting.len()), (None, 2));
        fleet.broken.push("a");
        assert_eq!(fleet.run(100), ["UpgradeHalted"; 2]);
    }

    #[test]
    fn a_failure_that_is_allowed_for_or_deleted_halts_nothing() {
        assert!(Fleet::new(1, &MIXED, &["a"]).run(100).is_empty());
        let mut fleet = Fleet::new(0, &MIXED, &["a"]);
        fleet.run(60);
        fleet.upgraded.remove(0);
        assert!(fleet.run(100).is_empty());
    }

    #[test]
    fn a_new_leader_learns_of_a_failed_trial_from_its_label() {
        let mut fleet = Fleet::new(0, &[("b", Rank::Healthy)], &["a"]);
        for now in [fleet.now, fleet.now + GATHER] {
            assert!(
                fleet
                    .pacer
                    .ask("b", Rank::Healthy, &health(false), |it| it.knows("a"), now)
                    .is_err()
            );
        }
        let sighting = Sighting { health: &health(true), is_rolled_out: false, lacks_room: false };
        fleet.now += GATHER;
        fleet.pacer.observe("a", Some(0), &sighting, fleet.now);
        assert_eq!(fleet.run(1), ["UpgradeHalted"]);
    }

    #[test]
    fn one_that_finds_no_room_for_a_spare_gives_up_its_turn_and_goes_after_the_others() {
        let mut fleet = Fleet::new(0, &[("full", Rank::NoSpare), ("a", Rank::Healthy)], &["a"]);
        let sighting = Sighting { health: &health(true), is_rolled_out: false, lacks_room: true };
        fleet.pacer.observe("full", Some(0), &sighting, fleet.now);
        assert_eq!(fleet.run(10), ["UpgradeHalted"]);
        assert_eq!(fleet.upgraded, ["a"]);
    }
}
