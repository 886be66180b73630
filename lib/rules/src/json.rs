//! A cursor over JSON that a decoder has validated already. It finds where values end, and parses nothing else.

use std::{borrow::Cow, ops::Range};

/// Exactly one value's bytes.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    bytes: &'a [u8],
    /// An object's members, if they have been found once for all readers.
    index: Option<&'a [Span]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JsonType {
    Null,
    Bool,
    Number,
    Text,
    List,
    Object,
}

/// Where a member lies within its object.
#[derive(Clone)]
pub(crate) struct Span {
    name: Range<usize>,
    escaped: bool,
    value: Range<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    /// As written, with its quotes.
    pub name: &'a [u8],
    escaped: bool,
    pub value: Json<'a>,
}

impl<'a> Json<'a> {
    pub const EMPTY_OBJECT: Self = Self { bytes: b"{}", index: None };

    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.trim_ascii(), index: None }
    }

    /// Scans an object once, so that each later look-up costs only a pass over its names.
    pub fn indexed(bytes: &'a [u8], index: &'a mut Vec<Span>) -> Self {
        let json = Self::new(bytes);
        if json.type_of() != JsonType::Object {
            return json;
        }
        index.clear();
        let mut at = 1;
        index.extend(std::iter::from_fn(|| next_member(json.bytes, &mut at)));
        Self { index: Some(index), ..json }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// About how many bytes a pass over the members or items reads.
    pub fn scan_length(self) -> usize {
        self.index.map_or(self.bytes.len(), |index| index.len() * 4)
    }

    pub fn type_of(self) -> JsonType {
        match self.bytes.first() {
            Some(b'{') => JsonType::Object,
            Some(b'[') => JsonType::List,
            Some(b'"') => JsonType::Text,
            Some(b't' | b'f') => JsonType::Bool,
            Some(b'n') | None => JsonType::Null,
            Some(_) => JsonType::Number,
        }
    }

    /// A string's text. `None` if it holds half a surrogate pair.
    pub fn text(self) -> Option<Cow<'a, str>> {
        unquote(self.bytes, self.bytes.contains(&b'\\'))
    }

    /// An object's members, repeated names included.
    pub fn members(self) -> impl Iterator<Item = Member<'a>> {
        let (mut index, mut at) = (self.index.map(<[Span]>::iter), 1);
        std::iter::from_fn(move || {
            let span = match &mut index {
                Some(index) => index.next()?.clone(),
                None => next_member(self.bytes, &mut at)?,
            };
            let value = Self { bytes: self.bytes.get(span.value)?, index: None };
            Some(Member { name: self.bytes.get(span.name)?, escaped: span.escaped, value })
        })
    }

    /// The last member of that name, which is the one that receivers' parsers keep.
    pub fn get(self, name: &str) -> Option<Self> {
        self.members().filter(|member| member.is(name)).last().map(|member| member.value)
    }

    /// Appends it with no white space between tokens, as the decoders of other formats write it.
    pub fn write_compact(self, out: &mut Vec<u8>) {
        let mut at = 0;
        while let Some(&byte) = self.bytes.get(at) {
            let end = if byte == b'"' { end_of_string(self.bytes, at).0 } else { at + 1 };
            if byte > b' ' {
                out.extend_from_slice(&self.bytes[at..end]);
            }
            at = end;
        }
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut at = 1;
        std::iter::from_fn(move || {
            let start = next_token(self.bytes, at)?;
            at = end_of_value(self.bytes, start);
            Some(Self { bytes: self.bytes.get(start..at)?, index: None })
        })
    }
}

impl<'a> Member<'a> {
    /// Escapes are undone first, so that `"em\u0061il"` cannot slip past a rule about `email`.
    #[inline]
    pub fn is(&self, name: &str) -> bool {
        if self.escaped {
            self.text().is_some_and(|text| text == name)
        } else {
            self.name.len() == name.len() + 2 && self.name[1..=name.len()] == *name.as_bytes()
        }
    }

    pub fn text(&self) -> Option<Cow<'a, str>> {
        unquote(self.name, self.escaped)
    }
}

fn unquote(quoted: &[u8], escaped: bool) -> Option<Cow<'_, str>> {
    if escaped {
        serde_json::from_slice::<String>(quoted).ok().map(Cow::Owned)
    } else {
        str::from_utf8(quoted.get(1..quoted.len().checked_sub(1)?)?).ok().map(Cow::Borrowed)
    }
}

#[inline]
fn next_member(bytes: &[u8], at: &mut usize) -> Option<Span> {
    let name_start = next_token(bytes, *at)?;
    let (name_end, escaped) = end_of_string(bytes, name_start);
    let value_start = next_token(bytes, name_end)?;
    *at = end_of_value(bytes, value_start);
    Some(Span { name: name_start..name_end, escaped, value: value_start..*at })
}

/// Where the next name or value starts. `None` at the end of the container.
#[inline]
fn next_token(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        match *bytes.get(at)? {
            b',' | b':' | 0..=b' ' => at += 1,
            b'}' | b']' => return None,
            _ => return Some(at),
        }
    }
}

#[inline]
fn end_of_value(bytes: &[u8], start: usize) -> usize {
    match bytes[start] {
        b'"' => end_of_string(bytes, start).0,
        b'{' | b'[' => end_of_container(bytes, start),
        _ => bytes[start..]
            .iter()
            .position(|byte| matches!(byte, b',' | b'}' | b']' | 0..=b' '))
            .map_or(bytes.len(), |length| start + length),
    }
}

fn end_of_container(bytes: &[u8], start: usize) -> usize {
    let (mut at, mut depth) = (start + 1, 1_usize);
    while depth > 0 {
        match bytes.get(at) {
            Some(b'"') => {
                at = end_of_string(bytes, at).0;
                continue;
            }
            Some(b'{' | b'[') => depth += 1,
            Some(b'}' | b']') => depth -= 1,
            Some(_) => {}
            None => break,
        }
        at += 1;
    }
    at
}

/// Also says whether the string has an escape.
#[inline]
fn end_of_string(bytes: &[u8], start: usize) -> (usize, bool) {
    let (mut at, mut escaped) = (start + 1, false);
    loop {
        at = next_quote_or_backslash(bytes, at);
        match bytes.get(at) {
            Some(b'"') => return (at + 1, escaped),
            Some(_) => (at, escaped) = (at + 2, true),
            None => return (bytes.len(), escaped),
        }
    }
}

/// Looks at eight bytes at a time. Most strings are too short to repay a call to `memchr`.
#[inline]
fn next_quote_or_backslash(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // The lowest bit set marks the first byte that equals `wanted`.
    let find = |word: u64, wanted: u8| {
        let zero_where_equal = word ^ (ONES * u64::from(wanted));
        zero_where_equal.wrapping_sub(ONES) & !zero_where_equal & (ONES << 7)
    };
    while let Some(word) =
        bytes.get(at..).and_then(<[u8]>::first_chunk).map(|chunk| u64::from_le_bytes(*chunk))
    {
        match find(word, b'"') | find(word, b'\\') {
            0 => at += 8,
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
    while bytes.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\')) {
        at += 1;
    }
    at
}

/// Writes an object or a list, an entry at a time.
pub(crate) struct Writer<'o> {
    out: &'o mut Vec<u8>,
    close: u8,
    is_empty: bool,
}

impl<'o> Writer<'o> {
    pub fn object(out: &'o mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, close: b'}', is_empty: true }
    }

    pub fn list(out: &'o mut Vec<u8>) -> Self {
        out.push(b'[');
        Self { out, close: b']', is_empty: true }
    }

    /// Starts an item, which the caller then writes.
    #[inline]
    pub fn item(&mut self) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        self.out
    }

    /// Starts a member under another's name, whose value the caller then writes.
    #[inline]
    pub fn like(&mut self, member: &Member<'_>) -> &mut Vec<u8> {
        self.item().extend_from_slice(member.name);
        self.out.push(b':');
        self.out
    }

    /// Starts a member, whose value the caller then writes.
    pub fn named(&mut self, name: &str) -> &mut Vec<u8> {
        write_text(name, self.item());
        self.out.push(b':');
        self.out
    }

    #[inline]
    pub fn copy(&mut self, member: &Member<'_>) {
        self.like(member).extend_from_slice(member.value.bytes);
    }

    pub fn finish(self) {
        self.out.push(self.close);
    }
}

pub(crate) fn write_text(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a Vec takes any string");
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::testing::random_json;

    fn read(json: Json<'_>) -> Value {
        match json.type_of() {
            JsonType::Object => {
                json.members().map(|member| (member.text().unwrap(), read(member.value))).collect()
            }
            JsonType::List => json.items().map(read).collect(),
            JsonType::Text => json.text().unwrap().into(),
            _ => serde_json::from_slice(json.bytes()).unwrap(),
        }
    }

    #[test]
    fn the_cursor_agrees_with_a_parser() {
        for seed in 0..500 {
            let value = random_json(&mut fastrand::Rng::with_seed(seed), 4);
            for text in [value.to_string(), format!("\r\n {value:#}\n")] {
                assert_eq!(read(Json::new(text.as_bytes())), value, "seed {seed}");
                let mut compact = Vec::new();
                Json::new(text.as_bytes()).write_compact(&mut compact);
                assert_eq!(compact, value.to_string().as_bytes(), "seed {seed}");
                assert_eq!(
                    read(Json::indexed(text.as_bytes(), &mut Vec::new())),
                    value,
                    "seed {seed}"
                );
            }
        }
    }

    #[test]
    fn any_bytes_come_to_an_end() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes: Vec<u8> =
                (0..rng.usize(..24)).map(|_| *rng.choice(b"{}[]\"\\:, a1\xff").unwrap()).collect();
            let json = Json::new(&bytes);
            let found = json
                .members()
                .filter(|member| !member.is("") || member.value.text().is_none())
                .count();
            assert!(found + json.items().count() <= 2 * bytes.len());
        }
    }
}
