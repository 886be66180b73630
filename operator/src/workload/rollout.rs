//! Brings a resource's Deployment up to date: at once after an edit, and in its turn after a change to the chart.

use std::{
    sync::{Arc, MutexGuard},
    time::Instant,
};

use jiff::Timestamp;
use kube::ResourceExt;
use penstock_crds::PodSettings;
use serde_json::{Value, json};

use super::{
    Parent, Pass, RETRY,
    pacer::{Health, Pacer, RECHECK, Rank, Sighting},
    room,
};
use crate::{
    names,
    resources::{Deployment, Owner},
    status::{Verdict, ready},
};

/// The pods that a resource wants.
pub struct Workload<'a> {
    pub settings: &'a PodSettings,
    /// From [`Parent::template`].
    pub template: Value,
    /// All of the resource's own spec that bears on the template. A template that changes without it is the chart's doing.
    pub spec: Value,
    /// Counts as an edit, though `spec` is unchanged.
    pub is_urgent: bool,
    /// The annotation that says why the Deployment stays at no pods.
    pub kept_empty: Option<&'static str>,
}

pub struct Rollout {
    pub deployment: Arc<Deployment>,
    /// Why a change to the chart has not been applied.
    pub held: Option<Verdict>,
    /// Whether the new pod waits for the room of an old one.
    pub awaits_room: bool,
}

impl Rollout {
    /// Whether no pod of an earlier template is left, or can still be created.
    pub fn is_complete(&self) -> bool {
        self.held.is_none() && self.deployment.is_rolled_out()
    }
}

#[derive(Debug, PartialEq)]
enum Change {
    None,
    Edit,
    Chart,
}

impl Workload<'_> {
    /// Its fields are sorted, so that a release which orders them anew does not take every resource for edited.
    fn own_digest(&self) -> String {
        let environment = &self.template["metadata"]["annotations"][names::ENVIRONMENT];
        let mut own = json!([self.spec, environment, self.kept_empty]);
        own.sort_all_objects();
        names::digest(own.to_string())
    }

    /// `is_seen` is whether status is of the present spec, which decides for a Deployment that has no digests yet.
    fn change_from(&self, live: &Deployment, is_seen: bool) -> Change {
        if live.has_template(&self.template) {
            return Change::None;
        }
        let is_unedited =
            live.annotations().get(names::SPEC).map_or(is_seen, |own| *own == self.own_digest());
        if is_unedited && !self.is_urgent { Change::Chart } else { Change::Edit }
    }

    /// `no_spare` is the value of that annotation, where an old pod must make room for a new one.
    fn deployment(&self, parent: Parent, replicas: i32, no_spare: Option<String>) -> Value {
        // A new pod on another node could not attach a ReadWriteOnce volume while the old one holds it.
        let has_spare = self.settings.volume_claims.is_empty() && no_spare.is_none();
        let (surge, unavailable) = if has_spare { (1, 0) } else { (0, 1) };
        let mut metadata = parent.child(&parent.child_name());
        let annotations = &mut metadata["annotations"];
        annotations[names::SPEC] = self.own_digest().into();
        annotations[names::TEMPLATE] = names::digest(self.template.to_string()).into();
        if let Some(name) = self.kept_empty {
            annotations[name] = "true".into();
        }
        if let Some(value) = no_spare {
            annotations[names::NO_SPARE] = value.into();
        }
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata,
            "spec": {
                "replicas": if self.kept_empty.is_some() { 0 } else { replicas },
                "revisionHistoryLimit": 0,
                "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}},
                "selector": {"matchLabels": parent.labels()},
                "template": self.template,
            },
        })
    }

    fn budget(&self, parent: Parent) -> Option<Value> {
        let mut spec = json!(self.settings.disruption_budget.as_ref()?);
        spec["selector"] = json!({"matchLabels": parent.labels()});
        // Else a pod that cannot start would block every node drain.
        spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow".into();
        let metadata = parent.child(&parent.child_name());
        Some(
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}),
        )
    }
}

impl<'a, K: Owner> Pass<'a, K> {
    /// By its status.
    pub fn health(&self) -> Health {
        let (mut health, parent) = (Health::default(), self.parent());
        health.add(K::KIND.name, parent.namespace(), parent.name(), self.owner.conditions());
        health
    }

    /// Tells the pacer how a change to the chart is going here. Every pass calls it first, whatever its spec.
    pub async fn follow_upgrade(&mut self, health: &Health) {
        let uid = self.uid();
        let Some(live) = self.deployment() else { return self.pacer().release(&uid) };
        let label = live.trial();
        if live.spec.replicas == 0 {
            self.pacer().end_trial(&uid);
        } else {
            let (is_rolled_out, lacks_room) = (live.is_rolled_out(), self.lacks_spare(&live));
            let sighting = Sighting { health, is_rolled_out, lacks_room };
            self.pacer().observe(&uid, label, &sighting, Instant::now());
        }
        let is_on_trial = self.pacer().trial(&uid).is_some();
        let unlabel = json!({"metadata": {"labels": {names::UPGRADE: null}}});
        if is_on_trial || (label.is_some() && self.patch(&*live, unlabel).await.is_err()) {
            self.again_in(RECHECK);
        }
    }

    /// Applies the Deployment and its disruption budget. The ConfigMap of the template's revision must exist.
    pub async fn roll_out(
        &mut self,
        workload: &Workload<'_>,
        health: &Health,
    ) -> Result<Rollout, Verdict> {
        let (cache, parent, live) = (&self.operator.cache, self.parent(), self.deployment());
        let turn = match &live {
            Some(live) => self.take_turn(workload, live, health),
            None => Ok(None),
        };
        let rollout = match turn {
            Ok(no_spare) => {
                let awaits_room = no_spare.is_some();
                let mut document = workload.deployment(parent, self.owner.replicas(), no_spare);
                let trial = self.pacer().trial(&self.uid());
                if let Some(unready_before) = trial {
                    document["metadata"]["labels"][names::UPGRADE] =
                        unready_before.to_string().into();
                    self.again_in(RECHECK);
                }
                let deployment = self.ensure(&cache.deployments, document).await?;
                Rollout { deployment, held: None, awaits_room }
            }
            Err(held) => {
                let recheck = self.pacer().recheck();
                self.again_in(recheck);
                let deployment = self.scale_only().await?.ok_or_else(|| held.clone())?;
                Rollout { awaits_room: self.lacks_spare(&deployment), deployment, held: Some(held) }
            }
        };
        if rollout.awaits_room || self.pods.iter().any(|pod| pod.unschedulable().is_some()) {
            self.again_in(RETRY);
        }
        match workload.budget(parent) {
            Some(document) => drop(self.ensure(&cache.budgets, document).await?),
            None => self.remove(&cache.budgets).await?,
        }
        Ok(rollout)
    }

    /// Gives the value of the annotation [`names::NO_SPARE`], or why the Deployment must stay as it is.
    fn take_turn(
        &self,
        workload: &Workload,
        live: &Deployment,
        health: &Health,
    ) -> Result<Option<String>, Verdict> {
        let observed = ready(self.owner.conditions()).and_then(|ready| ready.observed_generation);
        let uid = self.uid();
        match workload.change_from(live, observed == self.owner.meta().generation) {
            Change::Edit => self.pacer().release(&uid),
            Change::Chart if workload.kept_empty.is_some() || self.owner.replicas() == 0 => {
                self.ask(Rank::NoPods, health)?
            }
            Change::Chart if !workload.settings.volume_claims.is_empty() => {
                self.ask(Rank::NoSpare, health)?
            }
            Change::Chart if health.unready > 0 => self.ask(Rank::Unhealthy, health)?,
            Change::Chart => self.ask(Rank::Healthy, health)?,
            Change::None if self.lacks_spare(live) => {
                let is_upgrade = self.pacer().trial(&uid).is_some();
                if is_upgrade && live.status.ready_replicas > Some(0) {
                    self.ask(Rank::NoSpare, health)?;
                }
                return Ok(Some(tick()));
            }
            Change::None => {
                self.pacer().stop_waiting(&uid);
                let no_spare =
                    live.annotations().get(names::NO_SPARE).filter(|_| !live.is_rolled_out());
                // A ReplicaSet that a quota has refused waits up to 16 minutes to try again, unless it is changed.
                let is_refused = live.refusal().is_some() && !live.is_overdue();
                return Ok(no_spare.map(|value| if is_refused { tick() } else { value.clone() }));
            }
        }
        Ok(None)
    }

    fn ask(&self, rank: Rank, health: &Health) -> Result<(), Verdict> {
        let knows_all_trials = |pacer: &Pacer| {
            let labelled = self.operator.cache.deployments.state_filter(|it| it.trial().is_some());
            let mut owners = labelled.iter().flat_map(|it| it.owner_references());
            owners.all(|owner| pacer.knows(&owner.uid))
        };
        self.pacer().ask(&self.uid(), rank, health, knows_all_trials, Instant::now())
    }

    /// Whether its rollout waits for a spare pod in vain.
    fn lacks_spare(&self, live: &Deployment) -> bool {
        !live.annotations().contains_key(names::NO_SPARE)
            && room::is_lacking(live, &self.pods, Timestamp::now())
    }

    fn uid(&self) -> String {
        self.owner.uid().unwrap_or_default()
    }

    fn pacer(&self) -> MutexGuard<'a, Pacer> {
        self.operator.pacer.lock().unwrap()
    }
}

/// A value that changes once for each retry.
fn tick() -> String {
    (Timestamp::now().as_second() / RETRY.as_secs() as i64).to_string()
}

#[cfg(test)]
mod tests {
    use kube::core::ObjectMeta;
    use serde_json::from_value;

    use super::*;

    #[test]
    fn a_template_that_changes_while_the_resource_does_not_is_the_charts_doing() {
        let (settings, metadata) = (PodSettings::default(), ObjectMeta::default());
        let workload = |image, spec: &str, environment| Workload {
            settings: &settings,
            template: json!({"metadata": {"annotations": {names::IMAGE: image, names::ENVIRONMENT: environment}}}),
            spec: serde_json::from_str(spec).unwrap(),
            is_urgent: false,
            kept_empty: None,
        };
        let (first, parent) =
            (r#"{"a": 1, "b": 2}"#, Parent { kind: names::PIPES, metadata: &metadata });
        let mut document = workload("1", first, "x").deployment(parent, 1, None);
        document["metadata"]["ownerReferences"].take();
        let mut live: Deployment = from_value(document).unwrap();
        for (changed, expected) in [
            (workload("1", first, "x"), Change::None),
            (workload("2", first, "x"), Change::Chart),
            (workload("2", r#"{"b": 2, "a": 1}"#, "x"), Change::Chart),
            (workload("2", r#"{"a": 2, "b": 2}"#, "x"), Change::Edit),
            (workload("1", first, "rotated"), Change::Edit),
            (Workload { is_urgent: true, ..workload("2", first, "x") }, Change::Edit),
        ] {
            assert_eq!(changed.change_from(&live, true), expected);
        }
        // As the first release left it.
        live.metadata.annotations = None;
        assert_eq!(workload("2", first, "x").change_from(&live, true), Change::Chart);
        assert_eq!(workload("2", first, "x").change_from(&live, false), Change::Edit);
    }
}
