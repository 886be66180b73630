//! Decides which pairs of types match, in schemas that may refer to themselves.
//!
//! Every pair is taken to match until a fault is found in it; the pairs that relied on it are then
//! judged again. That needs no recursion, and its cost does not grow with the number of paths to a type.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use super::Break;

/// One step down a path. A field's name is joined with a dot, anything else as it stands.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Here,
    Field(&'a str),
    Items,
    Position(usize),
}

impl Step<'_> {
    pub(super) fn after(self, path: &str) -> String {
        match self {
            Self::Here => path.to_owned(),
            Self::Field(name) if path.is_empty() => name.to_owned(),
            Self::Field(name) => format!("{path}.{name}"),
            Self::Items => format!("{path}[]"),
            Self::Position(index) => format!("{path}[{index}]"),
        }
    }
}

/// What one judgement of a pair may ask, and what it finds.
pub(super) struct Inquiry<'a, P> {
    broken: &'a HashSet<P>,
    path: &'a str,
    relied_on: Vec<P>,
    breaks: Vec<Break>,
    blamed: Vec<(String, P)>,
}

impl<P: Copy + Eq + Hash> Inquiry<'_, P> {
    /// Whether the pair matches, as far as is known.
    pub(super) fn holds(&mut self, pair: P) -> bool {
        let holds = !self.broken.contains(&pair);
        if holds {
            self.relied_on.push(pair);
        }
        holds
    }

    /// The pair under judgement matches only if this one does.
    pub(super) fn require(&mut self, step: Step, pair: P) {
        if !self.holds(pair) {
            self.blamed.push((step.after(self.path), pair));
        }
    }

    pub(super) fn fail(
        &mut self,
        step: Step,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.breaks.push(Break {
            path: step.after(self.path),
            problem: problem.into(),
            remedy: remedy.into(),
        });
    }
}

/// The breaks under `root`, each under the shortest path to it. `judge` must not find a pair
/// better for learning that another is broken.
pub(super) fn solve<P: Copy + Eq + Hash>(
    root: P,
    judge: impl Fn(P, &mut Inquiry<P>),
) -> Vec<Break> {
    let inquire = |pair, path: &str, broken: &HashSet<P>| {
        let mut inquiry =
            Inquiry { broken, path, relied_on: vec![], breaks: vec![], blamed: vec![] };
        judge(pair, &mut inquiry);
        (inquiry.relied_on, inquiry.breaks, inquiry.blamed)
    };

    let mut broken = HashSet::new();
    let mut dependents = HashMap::from([(root, HashSet::new())]);
    let mut queue = VecDeque::from([root]);
    let mut queued = HashSet::from([root]);
    while let Some(pair) = queue.pop_front() {
        queued.remove(&pair);
        let (relied_on, breaks, blamed) = inquire(pair, "", &broken);
        let mut to_judge = Vec::new();
        for other in relied_on {
            let first_sight = || {
                to_judge.push(other);
                HashSet::new()
            };
            dependents.entry(other).or_insert_with(first_sight).insert(pair);
        }
        if !breaks.is_empty() || !blamed.is_empty() {
            broken.insert(pair);
            to_judge.extend(&dependents[&pair]);
        }
        queue.extend(
            to_judge.into_iter().filter(|pair| !broken.contains(pair) && queued.insert(*pair)),
        );
    }

    let mut found = Vec::new();
    let mut told = HashSet::from([root]);
    let mut to_tell = VecDeque::from([(String::new(), root)]);
    while let Some((path, pair)) = to_tell.pop_front() {
        let (_, breaks, blamed) = inquire(pair, &path, &broken);
        found.extend(breaks);
        to_tell.extend(blamed.into_iter().filter(|(_, pair)| told.insert(*pair)));
    }
    // Where several branches could take the blame, the one that got it may only lead back to the root.
    if found.is_empty() && broken.contains(&root) {
        found.push(Break {
            path: String::new(),
            problem: "a type that contains itself loses a branch".into(),
            remedy: "keep every branch".into(),
        });
    }
    found
}
