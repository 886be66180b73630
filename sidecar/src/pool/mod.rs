//! Keeps the Pipes that run in step with those that are desired. A single Pipe is a pool of one.
//!
//! Each Pipe has a thread of its own, so the system's scheduler shares the cores fairly whatever its rules cost.

mod definition;
mod pipe;
mod shares;

use std::{
    collections::BTreeMap,
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::Duration,
};

pub use definition::{Definition, Desired, Invalid};
use penstock_crds::{Unverifiable, member::DEFAULT_POOL_BUDGET, report::Report};
use penstock_net::Failure;
use pipe::{Ended, Pipe, supervise};
use shares::{Shares, takes_a_share};
use tokio::runtime::Handle;

use crate::{
    budget::Share,
    context::PipeContext,
    redrive::Tally,
    reserve::Reserve,
    status::{Board, Status},
    stop::Stop,
};

const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Options {
    pub mode: Mode,
    /// Where to serve status, metrics and health.
    pub listener: Option<TcpListener>,
    /// The sink is an application in the same pod, which has gone by the time of a stop: no drain waits for it.
    pub sink_stops_first: bool,
    /// What the Pipes share. With it, even one Pipe or none is a pool.
    pub memory_budget: Option<usize>,
    /// SIGTERM and SIGINT request it too.
    pub stop: Stop,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Forever,
    /// Ends once all that was there at the start is settled and committed.
    UntilEnd,
    /// The same, for the Pipe's dead letters.
    Redrive(Option<Unverifiable>),
}

/// Of one Pipe.
pub struct Summary {
    /// False if a stop came first, or if the Pipe could not be started.
    pub reached_end: bool,
    pub report: Report,
    /// For `Mode::Redrive`.
    pub left_out: Tally,
}

pub struct Pool {
    options: Options,
    runtime: Handle,
    board: Arc<Board>,
    reserve: Reserve,
    /// False while the process has only ever had one Pipe. That has its own budget, and its error is the process's.
    is_shared: Arc<AtomicBool>,
    slots: BTreeMap<String, Slot>,
    problems: Vec<String>,
    /// Each Pipe's thread says here how it has ended.
    endings: (mpsc::Sender<Ending>, mpsc::Receiver<Ending>),
}

type Ending = (String, Result<Ended, Failure>);

struct Slot {
    /// The last valid definition. `None` for a Pipe that has been removed, or never was valid.
    wanted: Option<Definition>,
    invalid: Option<Invalid>,
    running: Option<Running>,
    /// Set once the Pipe has ended by itself, after which it is not started again.
    ended: Option<Result<Ended, Failure>>,
    status: Arc<Status>,
}

struct Running {
    definition: Definition,
    share: Share,
    stop: Stop,
}

impl Pool {
    pub fn new(options: Options, runtime: Handle, board: Arc<Board>) -> Self {
        Self {
            is_shared: Arc::new(options.memory_budget.is_some().into()),
            options,
            runtime,
            board,
            reserve: Reserve::default(),
            slots: BTreeMap::new(),
            problems: Vec::new(),
            endings: mpsc::channel(),
        }
    }

    /// Blocks until every Pipe has ended. `changes` is asked about twice a second.
    pub fn run(
        mut self,
        mut changes: impl FnMut() -> Option<Desired>,
    ) -> Result<Vec<Summary>, Failure> {
        let stop = self.options.stop.clone();
        stop.wake_this_thread();
        loop {
            let endings: Vec<_> = self.endings.1.try_iter().collect();
            if !endings.is_empty() {
                endings.into_iter().for_each(|ending| self.take_ending(ending));
                self.reconcile();
            }
            let is_stopping = stop.requested_at().is_some();
            if (is_stopping || self.options.mode != Mode::Forever)
                && self.slots.values().all(|slot| slot.running.is_none())
            {
                break;
            }
            if !is_stopping && let Some(desired) = changes() {
                self.apply(desired);
            }
            thread::park_timeout(LOOK_EVERY);
        }
        let summary = |slot: Slot| {
            let Ended { reached_end, left_out } = slot.ended.transpose()?.unwrap_or_default();
            Ok(Summary { reached_end, report: slot.status.report(), left_out })
        };
        self.slots.into_values().map(summary).collect()
    }

    pub fn apply(&mut self, Desired { mut pipes, problems }: Desired) {
        self.is_shared.fetch_or(pipes.len() > 1, Relaxed);
        let new = problems.iter().filter(|problem| !self.problems.contains(problem));
        new.for_each(|problem| tracing::warn!("{problem}"));
        self.problems = problems;
        for id in pipes.keys() {
            self.slots.entry(id.clone()).or_insert_with(|| Slot {
                wanted: None,
                invalid: None,
                running: None,
                ended: None,
                status: Arc::new(Status::idle(id, "")),
            });
        }
        for (id, slot) in &mut self.slots {
            match pipes.remove(id) {
                Some(Err(invalid)) => slot.invalid = Some(invalid),
                valid => (slot.wanted, slot.invalid) = (valid.and_then(Result::ok), None),
            }
            slot.stop_if_outdated(id);
        }
        self.reconcile();
    }

    fn take_ending(&mut self, (id, ended): Ending) {
        let Some(slot) = self.slots.get_mut(&id) else { return };
        let was_replaced = slot.running.take().is_some_and(|it| it.stop.requested_at().is_some())
            && self.options.stop.requested_at().is_none();
        if let Err(failure) = &ended {
            if self.is_shared.load(Relaxed) || was_replaced {
                tracing::error!(reason = failure.reason, "{id}: {failure}");
            } else {
                self.options.stop.request();
            }
        }
        slot.ended = Some(ended).filter(|_| !was_replaced);
    }

    /// Starts what is wanted and fits, divides the budget anew, and lists every Pipe for status.
    fn reconcile(&mut self) {
        let mut slots = std::mem::take(&mut self.slots);
        slots.retain(|_, it| it.running.is_some() || it.wanted.is_some() || it.invalid.is_some());
        let is_shared = self.is_shared.load(Relaxed);
        let running = slots.values().filter_map(|slot| slot.running.as_ref());
        let mut shares = running.fold(
            Shares::of(self.options.memory_budget.unwrap_or(DEFAULT_POOL_BUDGET)),
            |shares, it| shares.with(&it.definition.pipe.spec),
        );
        let may_start = self.options.stop.requested_at().is_none();
        let is_due = |slot: &Slot| may_start && slot.running.is_none() && slot.ended.is_none();
        // A Pipe that was only edited keeps its place in a full pool.
        let mut in_turn: Vec<_> = slots.iter_mut().collect();
        in_turn.sort_by_key(|(_, slot)| !slot.status.has_started());
        let mut starts = Vec::new();
        for (id, slot) in in_turn {
            let mut refusal = slot.invalid_spec();
            if let Some(wanted) = slot.wanted.as_ref().filter(|_| is_due(slot)) {
                let with_it = shares.with(&wanted.pipe.spec);
                match with_it.overflow().filter(|_| is_shared) {
                    Some(full) => refusal = Some(full),
                    None => {
                        shares = with_it;
                        starts.push((id, slot));
                        continue;
                    }
                }
            }
            slot.refuse(id, refusal);
        }
        for (id, slot) in starts {
            let refusal = self.start(id, slot, shares).err().or(slot.invalid_spec());
            slot.refuse(id, refusal);
        }
        self.reserve.resize(shares.reserve());
        for running in slots.values().filter_map(|slot| slot.running.as_ref()) {
            if is_shared && takes_a_share(&running.definition.pipe.spec) {
                running.share.resize(shares.each());
            }
        }
        let listed = slots.values().map(|slot| slot.status.clone()).collect();
        self.board.list(listed, self.problems.clone(), is_shared);
        self.slots = slots;
    }

    fn start(&self, id: &str, slot: &mut Slot, shares: Shares) -> Result<(), Failure> {
        let Some(definition) = slot.wanted.clone() else { return Ok(()) };
        let (pipe, is_shared) = (definition.with_client_id(), self.is_shared.clone());
        let history = definition.past.history.clone().unwrap_or_default();
        let status =
            Arc::new(Status::new(id, &definition.revision, &pipe.group, &pipe.spec, history));
        let share = match is_shared.load(Relaxed) && takes_a_share(&pipe.spec) {
            true => Share::in_pool(&pipe.spec, shares.each()),
            false => Share::own(&pipe.spec),
        };
        let span = match is_shared.load(Relaxed) {
            true => tracing::error_span!("pipe", id = %id),
            false => tracing::Span::none(),
        };
        let context = PipeContext {
            pipe,
            secrets: definition.secrets.clone(),
            runtime: self.runtime.clone(),
            metrics: status.metrics.clone(),
            share: share.clone(),
            reserve: self.reserve.clone(),
            merge_lock: Default::default(),
        };
        let pipe = Pipe {
            context,
            status: status.clone(),
            mode: self.options.mode,
            inherited: definition.past.inherited.clone(),
            sink_stops_first: self.options.sink_stops_first,
        };
        let (stop, endings, pool) =
            (self.options.stop.child(), self.endings.0.clone(), thread::current());
        let (id, own_stop) = (id.to_owned(), stop.clone());
        let run = move || {
            let _in_span = span.enter();
            let retries = || pipe.mode == Mode::Forever && is_shared.load(Relaxed);
            let ended = supervise(&pipe.status, &own_stop, retries, |stop| pipe.run(stop));
            let _ = endings.send((id, ended));
            pool.unpark();
        };
        thread::Builder::new().name("pipe".into()).spawn(run).map_err(|error| {
            let message = format!("it is not started: the system gives no thread for it: {error}");
            Failure::misconfiguration("PoolFull", message, "raise the limit on threads")
        })?;
        (slot.status, slot.running) = (status, Some(Running { definition, share, stop }));
        Ok(())
    }
}

impl Slot {
    fn stop_if_outdated(&self, id: &str) {
        let Some(running) = self.running.as_ref().filter(|it| it.stop.requested_at().is_none())
        else {
            return;
        };
        match &self.wanted {
            Some(wanted) if wanted.runs_like(&running.definition) => return,
            Some(_) => tracing::info!("{id} has changed, so it is drained and started anew"),
            None => tracing::info!("{id} is removed or suspended, so it is drained"),
        }
        running.stop.request();
    }

    fn invalid_spec(&self) -> Option<Failure> {
        let invalid = self.invalid.as_ref()?;
        let meanwhile = match self.wanted {
            Some(_) => "it goes on as it was before this change",
            None => "it is not started",
        };
        let message = format!("{meanwhile}: {}", invalid.message);
        Some(Failure::misconfiguration("InvalidSpec", message, "correct the manifest"))
    }

    /// The report of a Pipe that does not run is about the revision that is refused.
    fn refuse(&mut self, id: &str, refusal: Option<Failure>) {
        if self.running.is_none() && refusal.is_some() {
            let of_wanted = self.wanted.as_ref().map(|it| &*it.revision);
            let revision = of_wanted.or(self.invalid.as_ref().map(|it| &*it.revision));
            let revision = revision.unwrap_or_default();
            if self.status.has_started() || self.status.revision() != revision {
                self.status = Arc::new(Status::idle(id, revision));
            }
        }
        self.status.set_refusal(refusal.as_ref());
    }
}
