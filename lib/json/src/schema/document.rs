//! Where each value and name of a JSON text lies, so that it can be read in any order without being scanned again.

use std::borrow::Cow;
use std::hash::BuildHasher;

use super::Unchecked;
use crate::scan::{end_of_value, next_token};
use crate::{unescape, without_half_pairs};

/// The library recurses at each level.
pub(super) const MAX_DEPTH: usize = 127;
pub(super) const MAX_TOKENS: usize = 4_000_000;
/// An object with more tokens in it has its members found by their hashes.
const MAX_SCANNED_TOKENS: usize = 64;

/// A value or a member's name. A container's contents follow it.
#[derive(Clone, Copy)]
pub(super) struct Token {
    start: u32,
    /// Equal to `start` for a name that a later member repeats.
    end: u32,
    /// The first token after this one's contents.
    next: u32,
}

pub(super) struct Document<'a> {
    text: &'a str,
    pub tokens: Vec<Token>,
    /// No JSON pointer into it is longer.
    pub longest_pointer: usize,
    /// The names of the large objects, sorted by the hash of object and name.
    hashed_names: Vec<(u64, usize)>,
    hasher: foldhash::fast::RandomState,
}

impl<'a> Document<'a> {
    pub fn index(json: &'a [u8]) -> Result<Self, Unchecked> {
        let text = simdutf8::basic::from_utf8(json).ok();
        let text =
            text.filter(|text| u32::try_from(text.len()).is_ok()).ok_or(Unchecked::NotJson)?;
        let tokens = Vec::with_capacity(json.len().min(1 << 16) / 8);
        let (hashed_names, hasher) = Default::default();
        let mut document = Self { text, tokens, longest_pointer: 0, hashed_names, hasher };
        document.add(next_token(json, 0).ok_or(Unchecked::NotJson)?, 0, 0, &mut Vec::new())?;
        document.hashed_names.sort_unstable();
        Ok(document)
    }

    /// As it was written.
    #[inline]
    pub fn json(&self, token: usize) -> &'a str {
        let Token { start, end, .. } = self.tokens[token];
        self.text.get(start as usize..end as usize).unwrap_or_default()
    }

    #[inline]
    pub fn after(&self, token: usize) -> usize {
        self.tokens[token].next as usize
    }

    /// Of a string or a name.
    #[inline]
    pub fn text(&self, token: usize) -> Cow<'a, str> {
        let quoted = self.json(token);
        if quoted.as_bytes().contains(&b'\\') {
            return unescape(&without_half_pairs(quoted.as_bytes())).unwrap_or_default().into();
        }
        quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default().into()
    }

    /// The names of a large object that may be `name`. `None` for a small one, which is quicker to pass over.
    pub fn names_like(&self, object: usize, name: &str) -> Option<impl Iterator<Item = usize>> {
        (self.after(object) - object > MAX_SCANNED_TOKENS).then(|| {
            let hash = self.hasher.hash_one((object, name));
            let from = self.hashed_names.partition_point(|(other, _)| *other < hash);
            self.hashed_names[from..].iter().take_while(move |it| it.0 == hash).map(|it| it.1)
        })
    }

    /// Adds the value at `start`, and returns where it ends. `names` is scratch space.
    fn add(
        &mut self,
        start: usize,
        depth: usize,
        pointer: usize,
        names: &mut Vec<(u64, usize)>,
    ) -> Result<usize, Unchecked> {
        let (bytes, token) = (self.text.as_bytes(), self.tokens.len());
        if token == MAX_TOKENS {
            return Err(Unchecked::TooManyValues);
        }
        self.tokens.push(Token { start: start as u32, end: 0, next: 0 });
        self.longest_pointer = self.longest_pointer.max(pointer);
        let end = match bytes[start] {
            b'{' | b'[' if depth == MAX_DEPTH => return Err(Unchecked::TooDeep),
            bracket @ (b'{' | b'[') => {
                let mut at = start + 1;
                while let Some(mut entry) = next_token(bytes, at) {
                    let mut step = "/4000000".len();
                    if bracket == b'{' {
                        at = self.add(entry, depth + 1, pointer, names)?;
                        // A pointer takes two bytes for a slash or a tilde.
                        step = 2 * (at - entry);
                        entry = next_token(bytes, at).ok_or(Unchecked::NotJson)?;
                    }
                    at = self.add(entry, depth + 1, pointer + step, names)?;
                }
                if bracket == b'{' {
                    self.note_names(token, names);
                }
                bytes.len().min(bytes.len() - bytes[at..].trim_ascii_start().len() + 1)
            }
            _ => end_of_value(bytes, start),
        };
        self.tokens[token].end = end as u32;
        self.tokens[token].next = self.tokens.len() as u32;
        Ok(end)
    }

    /// Hides all but the last member of each name, since that is the one that receivers' parsers keep.
    fn note_names(&mut self, object: usize, names: &mut Vec<(u64, usize)>) {
        let mut name = object + 1;
        names.clear();
        while name < self.tokens.len() {
            names.push((self.hasher.hash_one((object, &*self.text(name))), name));
            name = self.after(self.after(name));
        }
        names.sort_unstable();
        for alike in names.chunk_by(|a, b| a.0 == b.0) {
            for (place, &(_, name)) in alike.iter().enumerate() {
                if alike[place + 1..].iter().any(|(_, later)| self.text(*later) == self.text(name))
                {
                    self.tokens[name].end = self.tokens[name].start;
                }
            }
        }
        if self.tokens.len() - object > MAX_SCANNED_TOKENS {
            self.hashed_names.extend_from_slice(names);
        }
    }
}
