//! Finds the records in a text, and checks that each is JSON.

use penstock_json::{Flaw, Invalid, check};

use crate::{
    limits::MAX_LINE_BYTES,
    refusal::{Reason, Refusal},
};

const WHITE_SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// Gives each record without the white space around it, and ends after the first refusal.
#[derive(Clone)]
pub struct Records<'a>(Rest<'a>);

#[derive(Clone, Copy)]
enum Rest<'a> {
    Value(&'a str),
    /// Begins where an array's next item must.
    Items(&'a str),
    /// What follows an array's last item.
    Closing(&'a str),
    Lines(&'a [u8]),
    Nothing,
}

impl<'a> Records<'a> {
    /// One value, or an array of them.
    pub fn json(text: &'a str) -> Self {
        let text = text.trim_matches(WHITE_SPACE);
        Self(match text.strip_prefix('[').map(|inside| inside.trim_start_matches(WHITE_SPACE)) {
            None => Rest::Value(text),
            Some(inside) if inside.starts_with(']') => Rest::Closing(inside),
            Some(inside) => Rest::Items(inside),
        })
    }

    /// A value on each line that is not blank.
    pub fn lines(bytes: &'a [u8]) -> Self {
        Self(Rest::Lines(bytes))
    }

    fn item(&mut self, rest: &'a str) -> Result<&'a str, Refusal> {
        // The check stops at the first byte after a whole value, which is where the item ends.
        let end = match check(rest) {
            Ok(()) => rest.len(),
            Err(Invalid { flaw: Flaw::Trailing, at }) => at,
            Err(invalid) => return Err(not_json(invalid)),
        };
        let (item, after) = rest.split_at(end);
        self.0 = match after.strip_prefix(',') {
            Some(next) => Rest::Items(next.trim_start_matches(WHITE_SPACE)),
            None => Rest::Closing(after),
        };
        Ok(item.trim_end_matches(WHITE_SPACE))
    }

    fn line(&mut self, mut rest: &'a [u8]) -> Option<Result<&'a str, Refusal>> {
        while !rest.is_empty() {
            let (line, after) = rest.split_at(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
            rest = after.get(1..).unwrap_or_default();
            if let Some(record) = record_on(line).transpose() {
                return Some(record.inspect(|_| self.0 = Rest::Lines(rest)));
            }
        }
        None
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<&'a str, Refusal>;

    fn next(&mut self) -> Option<Self::Item> {
        match std::mem::replace(&mut self.0, Rest::Nothing) {
            Rest::Nothing | Rest::Closing("]") => None,
            Rest::Value(text) => Some(check(text).map(|()| text).map_err(in_body)),
            Rest::Items(rest) => Some(self.item(rest)),
            Rest::Lines(rest) => self.line(rest),
            Rest::Closing(rest) => {
                Some(Err(Reason::Unreadable.because(match rest.bytes().next() {
                    None => "the array is not closed",
                    Some(b']') => "more follows the array",
                    Some(_) => "expected `,` or `]` after the record before this one",
                })))
            }
        }
    }
}

fn record_on(line: &[u8]) -> Result<Option<&str>, Refusal> {
    if line.len() > MAX_LINE_BYTES {
        return Err(Refusal::too_large("the line", MAX_LINE_BYTES));
    }
    let line =
        str::from_utf8(line).map_err(|_| Reason::Unreadable.because("it is not UTF-8 text"))?;
    // Files that are sent one after another may each begin with a byte-order mark.
    match line.trim_start_matches('\u{feff}').trim_matches(WHITE_SPACE) {
        "" => Ok(None),
        record => check(record).map(|()| Some(record)).map_err(not_json),
    }
}

fn not_json(invalid: Invalid) -> Refusal {
    Reason::Unreadable.because(format!("it is not JSON: {invalid}"))
}

fn in_body(invalid: Invalid) -> Refusal {
    let mut refusal = not_json(invalid);
    if invalid.flaw == Flaw::Trailing {
        refusal.message += "; send several records as an array, or as application/x-ndjson";
    }
    refusal
}
