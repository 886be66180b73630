//! Says whether text is JSON. It only steps over tokens, and builds nothing.

use crate::scan::next_special;

/// How deep objects and arrays may nest, not counting an empty one at the bottom.
pub const MAX_DEPTH: usize = 200;
/// Turning more digits into an integer takes quadratic time in most readers.
const MAX_WHOLE_DIGITS: usize = 4300;

/// It never quotes the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{flaw} at byte {at}")]
pub struct Invalid {
    pub flaw: Flaw,
    pub at: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it ends too early")]
    Truncated,
    #[error("expected a value")]
    NoValue,
    #[error("expected a member's name in double quotes")]
    NoName,
    #[error("expected `:`")]
    NoColon,
    #[error("expected `,` or a closing bracket")]
    NoComma,
    #[error("a number is malformed")]
    Number,
    #[error("a number has more than {MAX_WHOLE_DIGITS} digits before its point")]
    LongNumber,
    #[error("a string has an invalid escape")]
    Escape,
    #[error("a string has a control character that is not escaped")]
    Control,
    #[error("more follows the value")]
    Trailing,
    #[error("it is nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

/// Where a token ends.
type Step = Result<usize, Invalid>;

/// Passes exactly one JSON value. That may hold half a surrogate pair, which JavaScript writes when it cuts an emoji in two.
pub fn check(text: &str) -> Result<(), Invalid> {
    let bytes = text.as_bytes();
    // The closing bracket of the innermost container, or zero outside any; and those of the containers around it.
    let (mut closer, mut outer, mut depth) = (0, [0; MAX_DEPTH], 0);
    let mut at = 0;
    loop {
        if closer == b'}' {
            at = name(bytes, at)?;
        }
        let first;
        (first, at) = token(bytes, at);
        at = match first {
            b'"' => string(bytes, at + 1)?,
            b'{' | b'[' => {
                // In ASCII, each closing bracket is two past its opening one.
                let (next, inside) = token(bytes, at + 1);
                if next != first + 2 {
                    let Some(slot) = outer.get_mut(depth) else {
                        return Err(invalid(bytes, at, Flaw::TooDeep));
                    };
                    (*slot, closer, depth, at) = (closer, first + 2, depth + 1, inside);
                    continue;
                }
                inside + 1
            }
            b'0'..=b'9' => number(bytes, at)?,
            b'-' => number(bytes, at + 1)?,
            _ => word(bytes, at)?,
        };
        loop {
            let next;
            (next, at) = token(bytes, at);
            if depth == 0 {
                return if at == bytes.len() {
                    Ok(())
                } else {
                    Err(invalid(bytes, at, Flaw::Trailing))
                };
            }
            at += 1;
            if next == b',' {
                break;
            }
            if next != closer {
                return Err(invalid(bytes, at - 1, Flaw::NoComma));
            }
            depth -= 1;
            closer = outer[depth];
        }
    }
}

#[inline(always)]
fn invalid(bytes: &[u8], at: usize, flaw: Flaw) -> Invalid {
    std::hint::cold_path();
    Invalid { flaw: if at < bytes.len() { flaw } else { Flaw::Truncated }, at }
}

/// The first byte that is not white space, or zero at the end, and its place.
#[inline(always)]
fn token(bytes: &[u8], mut at: usize) -> (u8, usize) {
    loop {
        match bytes.get(at) {
            Some(&byte) if byte > b' ' => return (byte, at),
            Some(b' ' | b'\n' | b'\r' | b'\t') => at += 1,
            _ => return (0, at),
        }
    }
}

/// Steps over a member's name and its colon.
#[inline(always)]
fn name(bytes: &[u8], at: usize) -> Step {
    let at = match token(bytes, at) {
        (b'"', at) => string(bytes, at + 1)?,
        (_, at) => return Err(invalid(bytes, at, Flaw::NoName)),
    };
    match token(bytes, at) {
        (b':', at) => Ok(at + 1),
        (_, at) => Err(invalid(bytes, at, Flaw::NoColon)),
    }
}

/// `at` is past the opening quote.
#[inline(always)]
fn string(bytes: &[u8], mut at: usize) -> Step {
    loop {
        at = next_special(bytes, at);
        if bytes.get(at) == Some(&b'"') {
            return Ok(at + 1);
        }
        at += match bytes[at..] {
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
            [b'\\', ..] => return Err(invalid(bytes, at, Flaw::Escape)),
            _ => return Err(invalid(bytes, at, Flaw::Control)),
        };
    }
}

/// `start` is past any minus sign.
#[inline(always)]
fn number(bytes: &[u8], start: usize) -> Step {
    let mut at = digits(bytes, start)?;
    if at - start > 1 && bytes[start] == b'0' {
        return Err(invalid(bytes, start, Flaw::Number));
    }
    if at - start > MAX_WHOLE_DIGITS {
        return Err(invalid(bytes, start, Flaw::LongNumber));
    }
    if bytes.get(at) == Some(&b'.') {
        at = digits(bytes, at + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        at = digits(bytes, at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

/// One or more.
#[inline(always)]
fn digits(bytes: &[u8], start: usize) -> Step {
    let mut at = start;
    while bytes.get(at).is_some_and(u8::is_ascii_digit) {
        at += 1;
    }
    if at > start { Ok(at) } else { Err(invalid(bytes, at, Flaw::Number)) }
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> Step {
    let rest = &bytes[at..];
    if rest.starts_with(b"null") || rest.starts_with(b"true") {
        Ok(at + 4)
    } else if rest.starts_with(b"false") {
        Ok(at + 5)
    } else {
        Err(invalid(bytes, at, Flaw::NoValue))
    }
}
