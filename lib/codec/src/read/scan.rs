//! Steps over the tokens of JSON that is known to be valid. Other text gives an error or a wrong token, never a panic.
//!
//! A checking parser would do the decoder's work a second time, and refuses half a surrogate pair even to skip it.

use super::Problem;

#[derive(Clone)]
pub(super) struct Scanner<'j> {
    text: &'j str,
    at: usize,
}

impl<'j> Scanner<'j> {
    pub fn new(text: &'j str) -> Self {
        Self { text, at: 0 }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.at
    }

    /// The first byte of the next token.
    #[inline]
    pub fn peek(&mut self) -> Result<u8, Problem> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(byte) if *byte > b' ' => return Ok(*byte),
                Some(_) => self.at += 1,
                None => return Err(Problem::NotJson),
            }
        }
    }

    /// Steps over `token`, if it stands right here.
    #[inline]
    pub fn take(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token.as_bytes());
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    #[inline]
    pub fn punctuation(&mut self, mark: &str) -> Result<bool, Problem> {
        self.peek()?;
        Ok(self.take(mark))
    }

    #[inline]
    pub fn require(&mut self, token: &str) -> Result<(), Problem> {
        if self.punctuation(token)? { Ok(()) } else { Err(Problem::NotJson) }
    }

    /// The string that starts here, quotes and all, and whether it has escapes.
    #[inline]
    pub fn string(&mut self) -> Result<(&'j str, bool), Problem> {
        let (start, mut has_escapes) = (self.at, false);
        self.at += 1;
        loop {
            self.at += memchr::memchr2(b'"', b'\\', self.rest()).ok_or(Problem::NotJson)?;
            if self.take("\"") {
                return Ok((self.since(start)?, has_escapes));
            }
            (self.at, has_escapes) = (self.at + 2, true);
        }
    }

    /// The number, `true`, `false` or `null` that starts here.
    #[inline]
    pub fn word(&mut self) -> Result<&'j str, Problem> {
        let (start, rest) = (self.at, self.rest());
        let ends = |byte: &u8| matches!(byte, 0..=b' ' | b',' | b']' | b'}');
        self.at += rest.iter().position(ends).unwrap_or(rest.len());
        self.since(start)
    }

    pub fn value(&mut self) -> Result<&'j str, Problem> {
        match self.peek()? {
            b'"' => return Ok(self.string()?.0),
            b'[' | b'{' => {}
            _ => return self.word(),
        }
        let (start, mut depth) = (self.at, 0_usize);
        loop {
            match self.peek()? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return self.since(start);
            }
        }
    }

    #[inline]
    fn rest(&self) -> &'j [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[inline]
    fn since(&self, start: usize) -> Result<&'j str, Problem> {
        match self.text.get(start..self.at) {
            Some(token) if !token.is_empty() => Ok(token),
            _ => Err(Problem::NotJson),
        }
    }
}
