//! A cursor over JSON that a decoder has validated already. It finds where values end, and parses nothing else.

use std::{borrow::Cow, ops::Range};

use crate::scan::{end_of_string, end_of_value, next_token};
use crate::unescape;

/// An index takes more memory than the members that it finds.
const MAX_INDEXED_MEMBERS: usize = 500_000;
/// One large record must not hold its memory for ever.
const KEPT_SPANS: usize = 1 << 14;

/// Exactly one value's bytes.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    bytes: &'a [u8],
    /// An object's members, if they have been found once for all readers.
    index: Option<&'a [Span]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JsonType {
    Null,
    Bool,
    Number,
    Text,
    List,
    Object,
}

/// Where a member lies within its object.
#[derive(Clone)]
pub struct Span {
    name: Range<usize>,
    escaped: bool,
    value: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    /// As written, with its quotes.
    pub name: &'a [u8],
    escaped: bool,
    pub value: Json<'a>,
}

impl<'a> Json<'a> {
    pub const EMPTY_OBJECT: Self = Self { bytes: b"{}", index: None };

    #[inline]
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
        index.shrink_to(KEPT_SPANS);
        let mut at = 1;
        let members = std::iter::from_fn(|| next_member(json.bytes, &mut at));
        index.extend(members.take(MAX_INDEXED_MEMBERS));
        if index.len() < MAX_INDEXED_MEMBERS { Self { index: Some(index), ..json } } else { json }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// About how many bytes a pass over the members or items reads.
    #[inline]
    pub fn scan_length(self) -> usize {
        self.index.map_or(self.bytes.len(), |index| index.len() * 4)
    }

    #[inline]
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
    #[inline]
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
    #[inline]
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

    #[inline]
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
        unescape(quoted).map(Cow::Owned)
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
