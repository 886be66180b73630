//! Finds where the tokens of valid JSON end.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NotJson;

/// Steps through a text, a token at a time.
#[derive(Clone)]
pub struct Scanner<'j> {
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
    pub fn peek(&mut self) -> Result<u8, NotJson> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(byte) if *byte > b' ' => return Ok(*byte),
                Some(_) => self.at += 1,
                None => return Err(NotJson),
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
    pub fn punctuation(&mut self, mark: &str) -> Result<bool, NotJson> {
        self.peek()?;
        Ok(self.take(mark))
    }

    #[inline]
    pub fn require(&mut self, token: &str) -> Result<(), NotJson> {
        if self.punctuation(token)? { Ok(()) } else { Err(NotJson) }
    }

    /// The string that starts here, quotes and all, and whether it has escapes.
    #[inline]
    pub fn string(&mut self) -> Result<(&'j str, bool), NotJson> {
        let (end, has_escapes) = end_of_string(self.text.as_bytes(), self.at);
        match self.take_until(end)? {
            quoted if quoted.len() > 1 && quoted.ends_with('"') => Ok((quoted, has_escapes)),
            _ => Err(NotJson),
        }
    }

    /// The next value, as it was written.
    #[inline]
    pub fn value(&mut self) -> Result<&'j str, NotJson> {
        self.peek()?;
        self.take_until(end_of_value(self.text.as_bytes(), self.at))
    }

    #[inline]
    fn rest(&self) -> &'j [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[inline]
    fn take_until(&mut self, end: usize) -> Result<&'j str, NotJson> {
        let start = std::mem::replace(&mut self.at, end);
        self.text.get(start..end).filter(|token| !token.is_empty()).ok_or(NotJson)
    }
}

/// Where the next name or value starts. `None` at the end of the container.
#[inline]
pub(crate) fn next_token(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        match *bytes.get(at)? {
            b',' | b':' | 0..=b' ' => at += 1,
            b'}' | b']' => return None,
            _ => return Some(at),
        }
    }
}

#[inline]
pub(crate) fn end_of_value(bytes: &[u8], start: usize) -> usize {
    match bytes[start] {
        b'"' => end_of_string(bytes, start).0,
        b'{' | b'[' => end_of_container(bytes, start),
        _ => end_of_word(bytes, start),
    }
}

/// Of a number, `true`, `false` or `null`.
#[inline]
fn end_of_word(bytes: &[u8], start: usize) -> usize {
    let ends = |byte: &u8| matches!(byte, b',' | b'}' | b']' | 0..=b' ');
    bytes[start..].iter().position(ends).map_or(bytes.len(), |length| start + length)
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
pub(crate) fn end_of_string(bytes: &[u8], start: usize) -> (usize, bool) {
    let (mut at, mut escaped) = (start + 1, false);
    loop {
        at = next_special(bytes, at);
        match bytes.get(at) {
            Some(b'"') => return (at + 1, escaped),
            Some(_) => (at, escaped) = (bytes.len().min(at + 2), true),
            None => return (bytes.len(), escaped),
        }
    }
}

/// The next quote, backslash or control character from `at` on, or the end.
///
/// Most strings are too short to repay a call to `memchr`, so it looks at eight bytes at a time. Subtracting sets the top
/// bit of each ASCII byte that was smaller. Flipping the second bit makes the quote the next byte after the control
/// characters, so that one subtraction finds them all.
#[inline(always)]
pub(crate) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let Some(mut rest) = bytes.get(at..) else { return bytes.len() };
    while let Some((word, after)) = rest.split_first_chunk() {
        let word = u64::from_le_bytes(*word);
        let controls_and_quotes = (word ^ (2 * ONES)).wrapping_sub(0x21 * ONES);
        let backslashes = (word ^ (b'\\' as u64 * ONES)).wrapping_sub(ONES);
        match (controls_and_quotes | backslashes) & !word & (0x80 * ONES) {
            0 => (at, rest) = (at + 8, after),
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
    at + rest.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}
