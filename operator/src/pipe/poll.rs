//! Asks each sidecar for its report, apart from reconciling, so that one that hangs delays nothing.

use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use kube::ResourceExt;
use penstock_crds::report::Report;

use crate::{
    Operator, names,
    resources::{Pod, pipe_of},
};

const TICK: Duration = Duration::from_secs(1);
/// A sidecar that is still starting is asked on every tick.
const INTERVAL: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(4);
/// How long a sidecar may fail to answer before status says so.
const SILENT_AFTER: Duration = Duration::from_secs(20);
const MAX_REPORT_BYTES: usize = 2 << 20;

/// A pod, and what was last heard from it.
pub struct Sidecar {
    pub pod: Arc<Pod>,
    pub polled: PollResult,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PollResult {
    /// It runs, and is about to be asked for the first time.
    NotAsked,
    /// It does not run, or has only just started.
    NotYet,
    Report(Arc<Report>),
    Silent,
}

impl Sidecar {
    pub fn report(&self) -> Option<&Report> {
        match &self.polled {
            PollResult::Report(report) => Some(report),
            _ => None,
        }
    }
}

pub struct Poller {
    operator: Arc<Operator>,
    http: reqwest::Client,
    /// By the pod's uid.
    polls: Mutex<HashMap<String, Poll>>,
}

struct Poll {
    polled: PollResult,
    /// Or, before any answer, when it was first asked.
    answered: Instant,
    /// `None` while a request is under way.
    due: Option<Instant>,
}

impl Poller {
    pub fn new(operator: Arc<Operator>) -> Result<Self, reqwest::Error> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(TIMEOUT);
        // Plain HTTP only, and a kept connection to each of a thousand pods would hold a buffer each.
        let http = http.tls_certs_only([]).pool_max_idle_per_host(0).build()?;
        Ok(Self { operator, http, polls: Mutex::default() })
    }

    pub fn sidecars(&self, pods: Vec<Arc<Pod>>) -> Vec<Sidecar> {
        let polls = self.polls.lock().unwrap();
        let polled = |pod: &Pod| match pod.metadata.uid.as_ref().and_then(|uid| polls.get(uid)) {
            _ if address(pod).is_none() => PollResult::NotYet,
            Some(poll) => poll.polled.clone(),
            None => PollResult::NotAsked,
        };
        pods.into_iter().map(|pod| Sidecar { polled: polled(&pod), pod }).collect()
    }

    /// Ends, and so stops the operator, if a poll panics: that pod would never be due again.
    pub async fn run(self: Arc<Self>) {
        let mut polls = tokio::task::JoinSet::<()>::new();
        while std::iter::from_fn(|| polls.try_join_next()).all(|poll| poll.is_ok()) {
            for pod in self.take_due() {
                polls.spawn(self.clone().poll(pod));
            }
            tokio::time::sleep(TICK).await;
        }
    }

    fn take_due(&self) -> Vec<Arc<Pod>> {
        let (now, leads) = (Instant::now(), self.operator.leads());
        let mut pods = self.operator.cache.pods.state_filter(|pod| leads && address(pod).is_some());
        let present: HashSet<_> = pods.iter().filter_map(|pod| pod.uid()).collect();
        let mut polls = self.polls.lock().unwrap();
        polls.retain(|uid, _| present.contains(uid));
        pods.retain(|pod| {
            let first = Poll { polled: PollResult::NotAsked, answered: now, due: Some(now) };
            polls
                .entry(pod.uid().unwrap_or_default())
                .or_insert(first)
                .due
                .take_if(|due| *due <= now)
                .is_some()
        });
        pods
    }

    async fn poll(self: Arc<Self>, pod: Arc<Pod>) {
        let (report, now) = (self.ask(&pod).await, Instant::now());
        let mut polls = self.polls.lock().unwrap();
        let Some(poll) = pod.metadata.uid.as_ref().and_then(|uid| polls.get_mut(uid)) else {
            return;
        };
        if report.is_some() {
            poll.answered = now;
        }
        let polled = match (report, &poll.polled) {
            (Some(report), _) => PollResult::Report(Arc::new(report)),
            (None, _) if now - poll.answered > SILENT_AFTER => PollResult::Silent,
            (None, PollResult::NotAsked) => PollResult::NotYet,
            (None, earlier) => earlier.clone(),
        };
        let is_starting = match &polled {
            PollResult::Report(report) => !report.joined && report.stuck.is_empty(),
            other => *other == PollResult::NotYet,
        };
        poll.due = Some(if is_starting { now } else { now + INTERVAL - TICK });
        if poll.polled != polled {
            poll.polled = polled;
            self.operator.cache.wake_pipe_of(&pod);
        }
    }

    async fn ask(&self, pod: &Pod) -> Option<Report> {
        let request = self.http.get(format!("http://{}/status", address(pod)?));
        let mut response = request.send().await.ok()?.error_for_status().ok()?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.ok()? {
            body.extend_from_slice(&chunk);
            (body.len() <= MAX_REPORT_BYTES).then_some(())?;
        }
        let report: Report = serde_json::from_slice(&body).ok()?;
        // The pod's address may have passed to another Pipe's pod.
        let expected = format!("{}/{}", pod.namespace()?, pipe_of(&pod.metadata)?);
        (report.pipe == expected).then_some(Report { partitions: Vec::new(), ..report })
    }
}

fn address(pod: &Pod) -> Option<SocketAddr> {
    let (ip, port) = (pod.status.pod_ip.as_ref()?, pod.annotations().get(names::PORT)?);
    pod.sidecar_runs().then_some(SocketAddr::new(ip.parse().ok()?, port.parse().ok()?))
}
