//! Asks each pod for its report, apart from reconciling, so that one that hangs delays nothing.

use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use kube::ResourceExt;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;

use crate::{
    Operator,
    names::{self, Kind},
    resources::Pod,
};

const TICK: Duration = Duration::from_secs(1);
/// A pod that is still starting is asked on every tick.
const INTERVAL: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(4);
/// How long a pod may fail to answer before status says so.
const SILENT_AFTER: Duration = Duration::from_secs(20);

/// What the pods of one kind of resource report.
pub trait Answer: DeserializeOwned + PartialEq + Send + Sync + 'static {
    const KIND: Kind;
    const PATH: &str = "/status";
    const MAX_BYTES: usize = 2 << 20;

    /// What is worth keeping of it, unless it is from another resource's pod that has taken over the address.
    fn checked(self, namespace: &str, name: &str) -> Option<Self>;

    fn is_starting(&self) -> bool;

    /// The Pipes, beside the pod's own resource, whose status differs by a change from one answer to another.
    fn concerned(_earlier: Option<&Self>, _later: Option<&Self>) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Debug, PartialEq)]
pub enum PollResult<A> {
    /// It runs, and is about to be asked for the first time.
    NotAsked,
    /// It does not run, or has only just started.
    NotYet,
    Report(Arc<A>),
    Silent,
}

impl<A> PollResult<A> {
    pub fn report(&self) -> Option<&A> {
        match self {
            Self::Report(report) => Some(report),
            _ => None,
        }
    }

    /// A part of the report. One that lacks it is from a pod that has not come that far.
    pub fn part<B>(&self, part: impl FnOnce(&Arc<A>) -> Option<Arc<B>>) -> PollResult<B> {
        match self {
            Self::NotAsked => PollResult::NotAsked,
            Self::NotYet => PollResult::NotYet,
            Self::Report(report) => part(report).map_or(PollResult::NotYet, PollResult::Report),
            Self::Silent => PollResult::Silent,
        }
    }
}

impl<A> Clone for PollResult<A> {
    fn clone(&self) -> Self {
        self.part(|report| Some(report.clone()))
    }
}

pub struct Poller<A> {
    operator: Arc<Operator>,
    http: reqwest::Client,
    /// By the pod's uid.
    polls: Mutex<HashMap<String, Poll<A>>>,
}

struct Poll<A> {
    polled: PollResult<A>,
    /// Or, before any answer, when it was first asked.
    answered: Instant,
    /// `None` while a request is under way.
    due: Option<Instant>,
}

impl<A: Answer> Poller<A> {
    pub fn start(
        operator: &Arc<Operator>,
        tasks: &mut JoinSet<()>,
    ) -> Result<Arc<Self>, reqwest::Error> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(TIMEOUT);
        // Plain HTTP only, and a kept connection to each of a thousand pods would hold a buffer each.
        let http = http.tls_certs_only([]).pool_max_idle_per_host(0).build()?;
        let poller = Arc::new(Self { operator: operator.clone(), http, polls: Mutex::default() });
        tasks.spawn(poller.clone().run());
        Ok(poller)
    }

    /// What was last heard from the pod.
    pub fn polled(&self, pod: &Pod) -> PollResult<A> {
        let polls = self.polls.lock().unwrap();
        match pod.metadata.uid.as_ref().and_then(|uid| polls.get(uid)) {
            _ if address(pod).is_none() => PollResult::NotYet,
            Some(poll) => poll.polled.clone(),
            None => PollResult::NotAsked,
        }
    }

    /// Ends, and so stops the operator, if a poll panics: that pod would never be due again.
    async fn run(self: Arc<Self>) {
        let mut polls = JoinSet::<()>::new();
        while std::iter::from_fn(|| polls.try_join_next()).all(|poll| poll.is_ok()) {
            for pod in self.take_due() {
                polls.spawn(self.clone().poll(pod));
            }
            tokio::time::sleep(TICK).await;
        }
    }

    fn take_due(&self) -> Vec<Arc<Pod>> {
        let (now, leads) = (Instant::now(), self.operator.leads());
        let mut pods = self.operator.cache.pods(|pod| {
            leads && A::KIND.owner_of(&pod.metadata).is_some() && address(pod).is_some()
        });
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
        let is_starting = polled.report().map_or(polled == PollResult::NotYet, A::is_starting);
        poll.due = Some(if is_starting { now } else { now + INTERVAL - TICK });
        if poll.polled != polled {
            let wake = &self.operator.cache.wake;
            for pipe in A::concerned(poll.polled.report(), polled.report()) {
                wake.one(names::PIPES, &pod.metadata, &pipe);
            }
            poll.polled = polled;
            wake.owner_of(&pod.metadata);
        }
    }

    async fn ask(&self, pod: &Pod) -> Option<A> {
        let request = self.http.get(format!("http://{}{}", address(pod)?, A::PATH));
        let mut response = request.send().await.ok()?.error_for_status().ok()?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.ok()? {
            body.extend_from_slice(&chunk);
            (body.len() <= A::MAX_BYTES).then_some(())?;
        }
        let answer: A = serde_json::from_slice(&body).ok()?;
        answer.checked(pod.metadata.namespace.as_deref()?, A::KIND.owner_of(&pod.metadata)?)
    }
}

fn address(pod: &Pod) -> Option<SocketAddr> {
    let (ip, port) = (pod.status.pod_ip.as_ref()?, pod.annotations().get(names::PORT)?);
    pod.sidecar_runs().then_some(SocketAddr::new(ip.parse().ok()?, port.parse().ok()?))
}
