//! Reads Penstock's JSON back into typed values, for the encoders and for Parquet.
//!
//! The caller knows from a shape or a schema what comes next, and asks for that. A value is read exactly or not at
//! all: what would have to be rounded, cut or guessed is a [`SchemaMismatch`].

mod mismatch;
mod number;
#[cfg(test)]
mod tests;
mod time;

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashMap;
pub use mismatch::{Problem, SchemaMismatch};
pub use number::Decimal;
use penstock_json::Scanner;
use penstock_schema::TimeUnit;

type Result<T> = std::result::Result<T, SchemaMismatch>;

/// The kind of JSON value that comes next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// A member of an object that stands for a record.
pub enum Member<'j> {
    /// Its place in the [`FieldNames`].
    Field(usize),
    Other(Cow<'j, str>),
}

/// A place in one valid JSON text. After a mismatch it is of no further use; a clone taken earlier is.
#[derive(Clone)]
pub struct Reader<'j>(Scanner<'j>);

impl<'j> Reader<'j> {
    pub fn new(json: &'j [u8]) -> Result<Self> {
        Ok(Self(Scanner::new(simdutf8::basic::from_utf8(json).or(Err(Problem::NotJson))?)))
    }

    /// How many bytes have been read.
    #[inline]
    pub fn position(&self) -> usize {
        self.0.position()
    }

    /// Checks that nothing follows the value that was read.
    pub fn finish(mut self) -> Result<()> {
        if self.0.peek().is_ok() { Err(Problem::NotJson.into()) } else { Ok(()) }
    }

    #[inline]
    pub fn peek(&mut self) -> Result<Token> {
        Ok(match self.0.peek()? {
            b'n' => Token::Null,
            b't' | b'f' => Token::Boolean,
            b'"' => Token::String,
            b'[' => Token::Array,
            b'{' => Token::Object,
            _ => Token::Number,
        })
    }

    /// Reads the next value if it is `null`.
    #[inline]
    pub fn null(&mut self) -> Result<bool> {
        Ok(self.0.peek()? == b'n' && self.0.take("null"))
    }

    /// The next value, whatever it is, as it was written.
    pub fn raw(&mut self) -> Result<&'j str> {
        Ok(self.0.value()?)
    }

    #[inline]
    pub fn boolean(&mut self) -> Result<bool> {
        self.expect(Token::Boolean, "a boolean")?;
        let is_true = self.0.take("true");
        if !is_true {
            self.0.require("false")?;
        }
        Ok(is_true)
    }

    #[inline]
    pub fn string(&mut self) -> Result<Cow<'j, str>> {
        self.text_of("a string")
    }

    /// A string's contents, or any other value's JSON.
    pub fn plain_text(&mut self) -> Result<Cow<'j, str>> {
        if self.peek()? == Token::String { self.string() } else { self.raw().map(Cow::Borrowed) }
    }

    /// From padded base64.
    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let text = self.text_of("base64 text")?;
        Ok(STANDARD.decode(&*text).or(Err(Problem::Malformed("padded base64")))?)
    }

    /// A whole number, bare or quoted. `1.0` and `1e3` are whole.
    #[inline]
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let text = self.number_text("an integer")?;
        let wide = match text.parse::<i64>() {
            Ok(integer) => i128::from(integer),
            Err(_) => number::whole(&text)?,
        };
        Ok(T::try_from(wide).or(Err(Problem::OutOfRange))?)
    }

    /// A number whose every digit a float keeps, or `"NaN"`, `"Infinity"` or `"-Infinity"`.
    pub fn float32(&mut self) -> Result<f32> {
        Ok(number::float(&self.number_text("a number")?, f32::DIGITS)?)
    }

    /// As [`Self::float32`].
    pub fn float64(&mut self) -> Result<f64> {
        Ok(number::float(&self.number_text("a number")?, f64::DIGITS)?)
    }

    pub fn decimal(&mut self) -> Result<Decimal> {
        Ok(Decimal::parse(&self.number_text("a number")?)?)
    }

    /// Days since 1970. Like the next two, it takes a bare number as that count itself.
    pub fn date(&mut self) -> Result<i32> {
        self.moment("a date", time::date)
    }

    /// Units since midnight.
    pub fn time<T: TryFrom<i128>>(&mut self, unit: TimeUnit) -> Result<T> {
        self.moment("a time", |text| time::time(text, unit))
    }

    /// Units since 1970. The text has a zone if and only if `utc`.
    pub fn timestamp(&mut self, unit: TimeUnit, utc: bool) -> Result<i64> {
        self.moment("a timestamp", |text| time::timestamp(text, unit, utc))
    }

    /// As [`Self::timestamp`] with no zone, but for the `Z` that Debezium's zoneless timestamps have in JSON.
    pub fn local_timestamp(&mut self, unit: TimeUnit) -> Result<i64> {
        self.moment("a timestamp", |text| time::timestamp(text, unit, text.ends_with('Z')))
    }

    /// Seconds since 1970 and the nanoseconds after them, for a range that 64 bits of nanoseconds lack.
    pub(crate) fn instant(&mut self) -> Result<(i128, i128)> {
        let nanos = time::timestamp(&self.text_of("a timestamp")?, TimeUnit::Nanos, true)?;
        Ok((nanos.div_euclid(time::NANOS_PER_SECOND), nanos.rem_euclid(time::NANOS_PER_SECOND)))
    }

    /// Calls `item` with each item's index, to read it. Returns how many there were.
    #[inline]
    pub fn array(&mut self, mut item: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<usize> {
        self.expect(Token::Array, "an array")?;
        self.each("[", "]", |json, index| {
            item(json, index).map_err(|mismatch| mismatch.in_item(index))
        })
    }

    /// Calls `member` with each member's name, to read its value. Returns how many there were.
    #[inline]
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, Cow<'j, str>) -> Result<()>,
    ) -> Result<usize> {
        self.expect(Token::Object, "an object")?;
        self.each("{", "}", |json, _| {
            let name = json.name()?;
            member(json, name)
        })
    }

    /// As [`Self::object`]. While the members come compact and in the fields' order, their names are only compared.
    #[inline]
    pub fn record(
        &mut self,
        fields: &FieldNames,
        mut member: impl FnMut(&mut Self, Member<'j>) -> Result<()>,
    ) -> Result<usize> {
        self.expect(Token::Object, "an object")?;
        let mut next = 0;
        self.each("{", "}", |json, _| {
            if !fields.openings.get(next).is_some_and(|opening| json.0.take(opening)) {
                let name = json.name()?;
                match fields.find(&name, next) {
                    Some(place) => next = place,
                    None => return member(json, Member::Other(name)),
                }
            }
            next += 1;
            member(json, Member::Field(next - 1))
        })
    }

    #[inline(always)]
    fn each(
        &mut self,
        open: &str,
        close: &str,
        mut entry: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<usize> {
        self.0.require(open)?;
        let mut count = 0;
        while !self.0.punctuation(close)? {
            if count > 0 {
                self.0.require(",")?;
            }
            entry(self, count)?;
            count += 1;
        }
        Ok(count)
    }

    #[inline]
    fn name(&mut self) -> Result<Cow<'j, str>> {
        let name = self.text_of("a name")?;
        self.0.require(":")?;
        Ok(name)
    }

    #[inline]
    fn expect(&mut self, token: Token, expected: &'static str) -> Result<()> {
        match self.peek()? {
            found if found == token => Ok(()),
            found => Err(Problem::WrongType { expected, found }.into()),
        }
    }

    #[inline]
    fn text_of(&mut self, expected: &'static str) -> Result<Cow<'j, str>> {
        self.expect(Token::String, expected)?;
        match self.0.string()? {
            (quoted, false) => Ok(Cow::Borrowed(&quoted[1..quoted.len() - 1])),
            (quoted, true) => Ok(Cow::Owned(unescape(quoted)?)),
        }
    }

    #[inline]
    fn number_text(&mut self, expected: &'static str) -> Result<Cow<'j, str>> {
        if self.peek()? != Token::Number {
            return self.text_of(expected);
        }
        Ok(Cow::Borrowed(self.0.value()?))
    }

    fn moment<T: TryFrom<i128>>(
        &mut self,
        expected: &'static str,
        parse: impl FnOnce(&str) -> std::result::Result<i128, Problem>,
    ) -> Result<T> {
        if self.peek()? == Token::Number {
            return self.integer();
        }
        Ok(T::try_from(parse(&self.text_of(expected)?)?).or(Err(Problem::OutOfRange))?)
    }
}

fn unescape(quoted: &str) -> Result<String> {
    let text = penstock_json::unescape(quoted.as_bytes());
    Ok(text.ok_or(Problem::Malformed("whole Unicode characters"))?)
}

/// Finds a record's fields by name, with no hashing while the members come in the fields' order.
#[derive(Debug, PartialEq)]
pub struct FieldNames {
    names: Vec<String>,
    /// Each name as the decoders write it, with its quotes and its colon.
    openings: Vec<String>,
    places: HashMap<String, usize>,
}

impl FieldNames {
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        let names: Vec<_> = names.into_iter().collect();
        let opening = |name: &String| format!("{}:", serde_json::Value::from(name.as_str()));
        let openings = names.iter().map(opening).collect();
        Self { places: names.iter().cloned().zip(0..).collect(), openings, names }
    }

    #[inline]
    pub fn name(&self, place: usize) -> &str {
        &self.names[place]
    }

    #[inline]
    pub fn find(&self, name: &str, likely: usize) -> Option<usize> {
        if self.names.get(likely).is_some_and(|expected| expected == name) {
            return Some(likely);
        }
        self.places.get(name).copied()
    }
}
