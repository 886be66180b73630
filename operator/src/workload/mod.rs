//! What every resource with pods shares: its controller's loop, its pods and Deployment, how a change rolls out,
//! and what its status says of them.
//!
//! A kind of resource implements [`Reconciler`]. In each [`Pass`] it validates its spec, describes its [`Process`],
//! and adds to the verdict what its own pods report. A spec that cannot be applied leaves the last one that could running.

mod apply;
mod controller;
mod pacer;
mod pod;
mod poll;
mod resources;
mod rollout;
mod room;
pub mod sums;
pub mod verdict;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

pub use controller::{Reconciler, start};
use kube::ResourceExt;
pub use pacer::{Health, Pacer};
use penstock_crds::PodSettings;
pub use pod::{
    CLAIMS_FOLDER, CONFIG_FOLDER, Parent, Process, USER, Volume, check_pod, for_template,
    listen_argument, literal,
};
pub use poll::{Answer, PollResult, Poller};
pub use resources::Usual;
pub use rollout::{Rollout, Workload};
use serde::Serialize;
use serde_json::json;

use crate::{
    Operator, names,
    resources::{Owner, Pod},
    secrets,
    status::{self, Phase, Verdict},
};

pub const RETRY: Duration = Duration::from_secs(5);
/// For what the API server called invalid, which a change to the cluster seldom mends.
const SLOW_RETRY: Duration = Duration::from_secs(300);
/// How often Secrets are looked at again, where their values are in the environment or a pod does not start.
const SECRET_INTERVAL: Duration = Duration::from_secs(15);
/// The least time between status writes that change only numbers.
const NUMBERS_INTERVAL: Duration = Duration::from_secs(15);

/// What spares a reconcile from repeating work. Losing it costs requests, and changes no outcome.
#[derive(Default)]
struct Memory {
    /// The uid and generation of the last pass.
    version: (Option<String>, Option<i64>),
    /// When the Secrets were last read, and the digest of those in the environment.
    secrets: Option<(Instant, Result<String, Verdict>)>,
    /// By each child's kind and name: the digest of the document last applied, and of the version that the child then had.
    stamps: BTreeMap<(String, String), String>,
    status_written: Option<Instant>,
}

/// One reconcile of one resource.
pub struct Pass<'a, K> {
    pub operator: &'a Arc<Operator>,
    pub owner: &'a Arc<K>,
    /// Its own pods, and those that it is injected into.
    pub pods: Vec<Arc<Pod>>,
    /// Whether this is the first pass over this generation of the resource.
    pub is_edited: bool,
    memory: &'a mut Memory,
    again: Option<Duration>,
}

impl<'a, K: Owner> Pass<'a, K> {
    pub fn parent(&self) -> Parent<'a> {
        let owner: &'a K = self.owner;
        Parent { kind: K::KIND, metadata: owner.meta() }
    }

    pub fn again_in(&mut self, wait: Duration) {
        self.again = Some(self.again.map_or(wait, |earlier| earlier.min(wait)));
    }

    /// For a spec that could not be applied: the pods of the last one that could still obey `replicas`.
    pub async fn keep_last_good(&mut self, obstacle: &Verdict) {
        let is_scaled = self.scale_only().await.is_ok();
        let needs_edit = is_scaled && obstacle.phase == Phase::Stalled;
        self.again_in(if needs_edit { SLOW_RETRY } else { RETRY });
    }

    /// Holds a rollout back until its Secrets exist. Mounted ones then rotate without the operator.
    ///
    /// A process's environment never changes, so a rotated value there must replace the pods. This returns a digest
    /// of those values for [`Process::environment`]. It is salted, and far shorter than a key, so it gives none away.
    pub async fn check_secrets(
        &mut self,
        mounted: &secrets::Keys,
        settings: &PodSettings,
    ) -> Result<String, Verdict> {
        let references = settings.env.iter().filter_map(|variable| variable.value_from.as_ref());
        let in_environment: BTreeSet<_> = references.map(|it| it.secret_key_ref.clone()).collect();
        let is_starting = !mounted.is_empty() && self.pods.iter().any(|pod| !pod.sidecar_runs());
        let watched = !in_environment.is_empty() || is_starting;
        if watched {
            self.again_in(SECRET_INTERVAL);
        }
        match &self.memory.secrets {
            Some((read, Ok(digest))) if !watched || read.elapsed() < SECRET_INTERVAL => {
                return Ok(digest.clone());
            }
            Some((read, Err(missing))) if read.elapsed() < RETRY => return Err(missing.clone()),
            _ => {}
        }
        let (client, namespace) = (&self.operator.client, self.parent().namespace());
        let wanted =
            secrets::Keys { secrets: &mounted.secrets | &in_environment, ..mounted.clone() };
        let values = secrets::read(client, namespace, &wanted).await;
        let digest = values.map(|values| {
            let used: Vec<_> =
                in_environment.iter().filter_map(|key| values.secrets.get(key)).collect();
            match used.is_empty() {
                true => String::new(),
                false => names::digest(json!([self.owner.uid(), used]).to_string()),
            }
        });
        self.memory.secrets.insert((Instant::now(), digest)).1.clone()
    }

    /// Writes a status that differs from the `earlier` one: at once, unless only its numbers do.
    pub async fn write_status<S: Serialize + PartialEq>(
        &mut self,
        status: &S,
        earlier: &S,
        differ_only_in_numbers: fn(&S, &S) -> bool,
        events: &[Verdict],
    ) -> Result<(), kube::Error> {
        if status == earlier {
            return Ok(());
        }
        let written = self.memory.status_written;
        let rest = written.and_then(|written| NUMBERS_INTERVAL.checked_sub(written.elapsed()));
        if let Some(rest) = rest.filter(|_| differ_only_in_numbers(status, earlier)) {
            self.again_in(rest);
            return Ok(());
        }
        status::write(self.operator, &**self.owner, status, events).await?;
        self.memory.status_written = Some(Instant::now());
        Ok(())
    }
}
