//! Regular expressions, and a way to find all of a pattern's matches in linear time.
//!
//! One search is linear, but a search for each match is not. `\w+@|\d` on a run of digits reads to the end of the run in
//! the hope of an `@`, settles for one digit, and starts again at the next. So once a text may have been read many times
//! over, the rest of it goes to [`Search`], which is slower but remembers the attempts that came to nothing.

use std::{ops::Range, sync::OnceLock};

use regex_automata::{
    Anchored, Input,
    meta::Regex,
    nfa::thompson::{NFA, State},
    util::{captures::Captures, primitives::StateID},
};

use super::{budget::Budget, fault::Result};

/// How many times over the fast engine may read a text, at worst.
const FAST_PASSES: usize = 32;
/// How many steps of [`Search`] a unit of the budget pays for.
const STEPS_PER_UNIT: usize = 64;

pub(crate) struct Pattern {
    pub regex: Regex,
    source: String,
    nfa: OnceLock<NFA>,
}

impl Pattern {
    pub fn compile(source: &str) -> std::result::Result<Self, String> {
        let regex = Regex::new(source).map_err(|error| {
            let message =
                error.syntax_error().map_or("it is too large".into(), ToString::to_string);
            let reason = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("invalid pattern: {reason}")
        })?;
        Ok(Self { regex, source: source.into(), nfa: OnceLock::new() })
    }

    /// Calls `found` with each match in turn, as `Regex::find_iter` gives them.
    pub fn for_each_match(
        &self,
        text: &str,
        budget: &Budget,
        found: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.matches(text, FAST_PASSES * text.len(), budget, found)
    }

    /// Finds the groups of a match, and reads nothing beyond it.
    pub fn fill_groups(&self, text: &str, found: Range<usize>, groups: &mut Captures) {
        self.regex.search_captures(&Input::new(text).range(found).anchored(Anchored::Yes), groups);
    }

    fn matches(
        &self,
        text: &str,
        mut fast_bytes: usize,
        budget: &Budget,
        mut found: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (mut from, mut last_end, mut search) = (0, None, None);
        while from <= text.len() {
            let next = match fast_bytes.checked_sub(text.len() - from) {
                Some(left) if search.is_none() => {
                    fast_bytes = left;
                    self.regex.search(&Input::new(text).range(from..)).map(|it| it.range())
                }
                _ => search
                    .get_or_insert_with(|| Search::new(self.nfa(), text, from))
                    .find(from, budget)?,
            };
            let Some(next) = next else { break };
            // An empty match right after another does not count.
            if next.is_empty() && last_end == Some(next.end) {
                from = next.end + 1;
                continue;
            }
            (from, last_end) = (next.end, Some(next.end));
            found(next)?;
        }
        Ok(())
    }

    fn nfa(&self) -> &NFA {
        self.nfa.get_or_init(|| NFA::new(&self.source).expect("the pattern has compiled before"))
    }
}

/// One attempt to match: its state, and where it began. `None` for one that is known to fail.
type Thread = (StateID, Option<usize>);

/// Steps through the text with all attempts side by side, best first, as a Pike VM does.
///
/// The attempts that ranked above a match and were still going at its end have all failed. They go on into the next
/// search, ahead of all others, so that an attempt which reaches the state of one of them is dropped there and then.
struct Search<'a> {
    nfa: &'a NFA,
    text: &'a str,
    /// The failed attempts, as they were at `failed_at`.
    failed: Vec<Thread>,
    failed_at: usize,
    current: Vec<Thread>,
    next: Vec<Thread>,
    /// For each state, the last `round` in which an attempt reached it.
    reached: Vec<usize>,
    round: usize,
    stack: Vec<StateID>,
    steps: usize,
}

impl<'a> Search<'a> {
    fn new(nfa: &'a NFA, text: &'a str, from: usize) -> Self {
        let (failed, current, next, stack) = Default::default();
        let reached = vec![0; nfa.states().len()];
        Self {
            nfa,
            text,
            failed,
            failed_at: from,
            current,
            next,
            reached,
            round: 0,
            stack,
            steps: 0,
        }
    }

    /// The first match that starts at or after `from`, which is not before the end of the last.
    fn find(&mut self, from: usize, budget: &Budget) -> Result<Option<Range<usize>>> {
        let (nfa, mut at, mut found) = (self.nfa, self.failed_at, None);
        self.round += 1;
        self.next.clone_from(&self.failed);
        self.failed.iter().for_each(|(state, _)| self.reached[*state] = self.round);
        loop {
            if found.is_none() && at >= from && self.text.is_char_boundary(at) {
                self.add((nfa.start_anchored(), Some(at)), at);
            }
            std::mem::swap(&mut self.current, &mut self.next);
            self.next.clear();
            self.round += 1;
            let byte = self.text.as_bytes().get(at).copied();
            for rank in 0..self.current.len() {
                let (state, start) = self.current[rank];
                let onward = match (nfa.state(state), byte) {
                    (State::Match { .. }, _) => {
                        found = start.map(|start| start..at);
                        self.failed.clear();
                        self.failed.extend(self.current[..rank].iter().map(|it| (it.0, None)));
                        self.failed_at = at;
                        break;
                    }
                    (State::ByteRange { trans }, Some(byte)) => {
                        trans.matches_byte(byte).then_some(trans.next)
                    }
                    (State::Sparse(transitions), Some(byte)) => transitions.matches_byte(byte),
                    (State::Dense(transitions), Some(byte)) => transitions.matches_byte(byte),
                    _ => None,
                };
                if let Some(onward) = onward {
                    self.add((onward, start), at + 1);
                }
            }
            budget.spend(self.steps / STEPS_PER_UNIT)?;
            self.steps %= STEPS_PER_UNIT;
            let is_hopeless = self.next.last().is_none_or(|(_, start)| start.is_none());
            if byte.is_none() || (found.is_some() && is_hopeless) {
                return Ok(found);
            }
            at += 1;
        }
    }

    /// Adds to `next` each state that the attempt can reach at `at` without reading a byte, unless a better one has.
    fn add(&mut self, (state, start): Thread, at: usize) {
        self.stack.push(state);
        while let Some(state) = self.stack.pop() {
            self.steps += 1;
            if std::mem::replace(&mut self.reached[state], self.round) == self.round {
                continue;
            }
            match self.nfa.state(state) {
                State::Union { alternates } => self.stack.extend(alternates.iter().rev()),
                State::BinaryUnion { alt1, alt2 } => self.stack.extend([*alt2, *alt1]),
                State::Capture { next, .. } => self.stack.push(*next),
                State::Look { look, next } => {
                    if self.nfa.look_matcher().matches(*look, self.text.as_bytes(), at) {
                        self.stack.push(*next);
                    }
                }
                _ => self.next.push((state, start)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn random_pattern(rng: &mut Rng, depth: u32) -> String {
        let atoms =
            ["a", "b", "é", "@", "[ab1]", "[^a]", "1", "", r"\b", r"\B", "^", "$", "(?m:$)"];
        let choice = rng.u8(..if depth == 0 { 1 } else { 6 });
        let repeat = rng.choice(["*", "+", "?", "*?", "+?", "{2}"]).unwrap();
        let mut inner = || random_pattern(rng, depth - 1);
        match choice {
            0 => rng.choice(atoms).unwrap().into(),
            1 | 2 => inner() + &inner(),
            3 => format!("(?:{}|{})", inner(), inner()),
            _ => format!("({}){repeat}", inner()),
        }
    }

    #[test]
    fn matches_and_groups_are_those_of_the_regex_crate() {
        for seed in 0..600 {
            let rng = &mut Rng::with_seed(seed);
            let source = random_pattern(rng, 4);
            let (ours, theirs) =
                (Pattern::compile(&source).unwrap(), regex::Regex::new(&source).unwrap());
            for fast_bytes in [0, 0, 0, 0, 20, 40, 10_000] {
                let text: String = (0..rng.usize(..20))
                    .map(|_| rng.choice(['a', 'a', 'b', '1', '@', 'é', ' ', '\n']).unwrap())
                    .collect();
                let (mut groups, mut found) = (ours.regex.create_captures(), Vec::<Vec<_>>::new());
                let note = |range| {
                    ours.fill_groups(&text, range, &mut groups);
                    found.push(groups.iter().map(|group| group.map(|it| it.range())).collect());
                    Ok(())
                };
                ours.matches(&text, fast_bytes, &Budget::for_record(0), note).unwrap();
                let expected: Vec<Vec<_>> = (theirs.captures_iter(&text))
                    .map(|groups| groups.iter().map(|group| group.map(|it| it.range())).collect())
                    .collect();
                assert_eq!(found, expected, "{source} on {text:?}");
            }
        }
    }

    #[test]
    fn a_text_is_not_read_again_for_each_match() {
        let (pattern, text) = (Pattern::compile(r"[\w.]+@[\w.]+|\d").unwrap(), "7".repeat(50_000));
        let mut count = 0;
        // The budget would pay for a fortieth of the steps that reading it again takes.
        let counted = pattern.for_each_match(&text, &Budget::for_record(0), |_| {
            count += 1;
            Ok(())
        });
        assert_eq!((counted.is_ok(), count), (true, text.len()));
    }
}
