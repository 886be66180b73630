//! Drives publishers from a seed, through failed and half-done calls, kills, owners that wake up late, and files
//! that other programs remove.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    future::poll_fn,
    task::{Context, Poll, Waker},
};

use fastrand::Rng;
use futures_util::{FutureExt, future::LocalBoxFuture};
use object_store::PutPayload;
use penstock_net::Failure;

use super::publish::Revoked;
use super::{
    checkpoint::{Checkpoint, Entries, Id, Latest},
    publish::{File, Owner, Publication, Publisher, Resume, Storage},
    recovery::{Evidence, file_name},
};

/// A record is its offset, and a file is a list of them, a byte each.
const RECORDS: u8 = 40;
const PASS: Id = Id(0);
const SINK: &str = "lake";

#[derive(Default)]
struct State {
    rng: Rng,
    files: BTreeMap<String, Vec<u8>>,
    /// The records of published files that a reader has consumed and deleted.
    consumed: Vec<u8>,
    entries: Entries,
    committed: u8,
    generation: u32,
    has_faults: bool,
    /// A planted fault: the broker takes a commit from anyone.
    is_unfenced: bool,
    committed_early: bool,
    /// The generation of the last owner that reported a publication in doubt.
    in_doubt: Option<u32>,
}

/// What another program does while no owner is running.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Meddling {
    None,
    EmptiesStaging,
    ConsumesFiles,
}

#[derive(Default)]
struct World(RefCell<State>);

impl State {
    fn visible(&self) -> Vec<u8> {
        let visible = self
            .files
            .iter()
            .filter(|(path, _)| path.ends_with(".parquet") || !path.starts_with('_'));
        let mut offsets: Vec<u8> = visible.flat_map(|(_, offsets)| offsets.clone()).collect();
        offsets.extend(&self.consumed);
        offsets.sort_unstable();
        offsets
    }

    fn meddle(&mut self, meddling: Meddling) {
        let is_staged = |path: &String| path.starts_with('_');
        match meddling {
            Meddling::None => {}
            Meddling::EmptiesStaging => self.files.retain(|path, _| !is_staged(path)),
            Meddling::ConsumesFiles => {
                // A file that is still staged would be copied into place a second time.
                let staged: Vec<_> =
                    self.files.keys().filter(|it| is_staged(it)).cloned().collect();
                let is_done = |path: &String| !staged.iter().any(|it| it.contains(path.as_str()));
                let done = self.files.extract_if(.., |path, _| !is_staged(path) && is_done(path));
                self.consumed.extend(done.flat_map(|(_, offsets)| offsets));
            }
        }
    }
}

/// Lets any other owner run, for any length of time.
async fn pause() {
    let mut paused = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

impl World {
    /// A call can fail before or after it takes effect.
    async fn call<T>(
        &self,
        effect: impl FnOnce(&mut BTreeMap<String, Vec<u8>>) -> T,
    ) -> Result<T, Failure> {
        self.fault().await?;
        let result = effect(&mut self.0.borrow_mut().files);
        self.fault().await?;
        Ok(result)
    }

    async fn fault(&self) -> Result<(), Failure> {
        pause().await;
        let state = &mut *self.0.borrow_mut();
        if state.has_faults && state.rng.u8(..12) == 0 {
            Err(Failure::outage("Down", "down"))
        } else {
            Ok(())
        }
    }

    /// A new owner reads the commit, takes over, and publishes the rest of the partition.
    fn assign(&self) -> LocalBoxFuture<'_, Result<(), Revoked>> {
        let state = &mut *self.0.borrow_mut();
        state.generation += 1;
        let (mut rng, found) = (state.rng.fork(), Checkpoint::read(&state.entries, SINK).unwrap());
        let mut publisher = Publisher {
            storage: self,
            owner: RecordRef { world: self, generation: state.generation },
            url: "",
            partition: String::new(),
            pass: PASS,
            checkpoint: found.unwrap_or(Checkpoint { staging: Id(rng.u64(..)), latest: None }),
            is_committed: found.is_some(),
        };
        let start = state.committed;
        async move {
            publisher.take_over(start.into()).await?;
            let published = publisher.checkpoint.published(PASS);
            let mut next = start.max(published.map_or(0, |through| through as u8 + 1));
            while next < RECORDS {
                let (id, end, folders) =
                    (Id(rng.u64(..)), RECORDS.min(next + rng.u8(1..9)), rng.u8(1..4));
                let files = (0..folders).map(|folder| File {
                    path: format!("by={folder}/{}", file_name(0, next.into(), id, 0, "parquet")),
                    contents: (next..end)
                        .filter(|offset| offset % folders == folder)
                        .collect::<Vec<_>>()
                        .into(),
                });
                publisher
                    .publish(Publication {
                        id,
                        through: i64::from(end - 1),
                        files: files.collect(),
                    })
                    .await?;
                next = end;
            }
            Ok(())
        }
        .boxed_local()
    }
}

impl Storage for World {
    fn endpoint(&self) -> Id {
        Id(0)
    }

    async fn read(&self, path: &str) -> Result<Option<String>, Failure> {
        self.call(|files| files.get(path).map(|file| String::from_utf8_lossy(file).into())).await
    }

    async fn exists(&self, path: &str) -> Result<bool, Failure> {
        self.call(|files| files.contains_key(path)).await
    }

    async fn search(&self, latest: Latest, mut evidence: Evidence) -> Result<Evidence, Failure> {
        self.call(|files| {
            let published = files.keys().filter(|path| !path.starts_with('_'));
            published.for_each(|path| evidence.see(path, latest.publication));
            evidence
        })
        .await
    }

    async fn put(&self, path: &str, contents: PutPayload) -> Result<(), Failure> {
        self.call(|files| {
            drop(files.insert(path.into(), contents.iter().flatten().copied().collect()))
        })
        .await
    }

    /// As in S3: a copy, and then a delete.
    async fn rename(&self, from: &str, to: &str) -> Result<bool, Failure> {
        let copied = self
            .call(|files| files.get(from).cloned().map(|file| files.insert(to.into(), file)))
            .await?;
        if copied.is_some() {
            self.call(|files| files.remove(from)).await?;
        }
        Ok(copied.is_some())
    }

    async fn folders(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let files = self.files(folder).await?;
        let names: BTreeSet<_> =
            files.iter().filter_map(|path| Some(path.split_once('/')?.0.to_owned())).collect();
        Ok(names.into_iter().collect())
    }

    async fn files(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let prefix = format!("{folder}/");
        self.call(|files| {
            files.keys().filter_map(|path| Some(path.strip_prefix(&prefix)?.to_owned())).collect()
        })
        .await
    }

    async fn remove_folder(&self, folder: &str) -> Result<(), Failure> {
        for file in self.files(folder).await? {
            self.call(|files| files.remove(&format!("{folder}/{file}"))).await?;
        }
        Ok(())
    }
}

struct RecordRef<'a> {
    world: &'a World,
    generation: u32,
}

impl Owner for RecordRef<'_> {
    async fn commit(&self, checkpoint: Checkpoint) -> Result<(), Revoked> {
        pause().await;
        {
            let state = &mut *self.world.0.borrow_mut();
            if state.generation != self.generation && !state.is_unfenced {
                return Err(Revoked);
            }
            state.entries.extend(checkpoint.entries(SINK));
        }
        pause().await;
        // The partition may be lost before the broker's answer is heard.
        let state = &mut *self.world.0.borrow_mut();
        if state.generation != self.generation && state.rng.bool() { Err(Revoked) } else { Ok(()) }
    }

    fn resume(&self, _: Resume) {}

    /// The commit often stays behind, as it does when another sink lags.
    fn durable(&self, through: i64) {
        let state = &mut *self.world.0.borrow_mut();
        let visible = state.visible();
        state.committed_early |= !(0..=through as u8).all(|offset| visible.contains(&offset));
        if state.generation == self.generation && state.rng.bool() {
            state.committed = state.committed.max(state.rng.u8(..=through as u8 + 1));
        }
    }

    async fn failed(&self, failure: Failure, _: u32) {
        let state = &mut *self.world.0.borrow_mut();
        if failure.reason == "PublicationMissing" {
            state.in_doubt = state.in_doubt.max(Some(self.generation));
        }
    }

    fn recovered(&self) {}
}

const HELD: &str = "a publication is in doubt";

fn simulate(seed: u64, is_unfenced: bool, meddling: Meddling) -> Result<(), &'static str> {
    let mut rng = Rng::with_seed(seed);
    let world = World(RefCell::new(State {
        rng: rng.fork(),
        has_faults: true,
        is_unfenced,
        ..State::default()
    }));
    let is_done = |owner: &mut LocalBoxFuture<'_, _>| {
        owner.poll_unpin(&mut Context::from_waker(Waker::noop())).is_ready()
    };
    let mut owners = Vec::new();
    for _ in 0..rng.u8(1..16) {
        owners.retain(|_| rng.u8(..3) > 0);
        if meddling != Meddling::None && rng.u8(..3) == 0 {
            owners.clear();
            world.0.borrow_mut().meddle(meddling);
        }
        owners.push(world.assign());
        for _ in 0..rng.u8(1..6) {
            let chosen = rng.usize(..owners.len() * 2).min(owners.len() - 1);
            if (0..rng.u8(..30)).any(|_| is_done(&mut owners[chosen])) {
                owners[chosen] = std::future::pending().boxed_local();
            }
        }
    }
    world.0.borrow_mut().has_faults = false;
    // The second of these has nothing to publish, and finds what the late ones left behind.
    for _ in 0..2 {
        owners.push(world.assign());
        (0..3000).for_each(|_| owners.retain_mut(|owner| !is_done(owner)));
    }
    let state = world.0.borrow();
    if state.committed_early {
        Err("a record was called durable before it was visible")
    } else if state.visible().windows(2).any(|pair| pair[0] == pair[1]) {
        Err("the lake holds a record twice")
    } else if state.in_doubt == Some(state.generation) {
        Err(HELD)
    } else if !state.visible().into_iter().eq(0..RECORDS) {
        Err("the lake lacks a record")
    } else if state.files.keys().any(|path| path.starts_with('_')) {
        Err("a staged file was left behind")
    } else {
        Ok(())
    }
}

#[test]
fn each_record_is_published_once_whatever_fails() {
    for seed in 0..400 {
        assert_eq!(simulate(seed, false, Meddling::None), Ok(()), "seed {seed}");
    }
}

#[test]
fn removed_files_may_hold_a_partition_but_never_lose_or_repeat_a_record() {
    for meddling in [Meddling::EmptiesStaging, Meddling::ConsumesFiles] {
        let mut held = 0;
        for seed in 0..300 {
            let result = simulate(seed, false, meddling);
            assert!(matches!(result, Ok(()) | Err(HELD)), "{meddling:?}, seed {seed}: {result:?}");
            held += usize::from(result.is_err());
        }
        assert!((1..150).contains(&held), "{meddling:?} held {held} runs");
    }
}

#[test]
fn the_simulation_notices_a_broker_that_does_not_fence() {
    assert!((0..400).any(|seed| simulate(seed, true, Meddling::None).is_err()));
}
