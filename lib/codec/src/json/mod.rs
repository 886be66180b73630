//! JSON that arrives as JSON: checked, and otherwise left byte for byte as it is.

mod project;
mod validate;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType};
use penstock_json::Flaw;
pub(crate) use penstock_json::without_half_pairs;

use crate::DecodeError;
use crate::error::Result;
pub(crate) use project::project;
pub(crate) use validate::Validator;

pub(crate) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Returns `bytes` less a byte-order mark, if they are exactly one JSON value.
pub(crate) fn check(bytes: &[u8]) -> Result<&[u8]> {
    let bytes = without_bom(bytes);
    let text = simdutf8::basic::from_utf8(bytes).map_err(|_| {
        DecodeError::unrecognised("the record is neither framed with a schema id nor UTF-8 text")
    })?;
    penstock_json::check(text).map_err(|invalid| match invalid.flaw {
        Flaw::TooDeep => DecodeError::too_deep(),
        _ => DecodeError::unrecognised(format!("the record is not valid JSON: {invalid}")),
    })?;
    Ok(bytes)
}

pub(crate) fn invalid(error: JiterError) -> DecodeError {
    match error.error_type {
        JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => DecodeError::too_deep(),
        reason => DecodeError::unrecognised(format!(
            "the record is not valid JSON: {reason} at byte {}",
            error.index
        )),
    }
}

/// Calls `member` with the name and the JSON of each member, and says whether `json`, which is valid, is an object.
pub(crate) fn members<'a>(json: &'a [u8], mut member: impl FnMut(&[u8], &'a [u8])) -> bool {
    let mut parser = Jiter::new(json);
    let mut walk = || -> std::result::Result<(), JiterError> {
        let mut name = parser.next_object_bytes()?.map(smallvec::SmallVec::<[u8; 64]>::from_slice);
        while let Some(current) = &name {
            member(current, raw_value(&mut parser)?);
            name = parser.next_key_bytes()?.map(smallvec::SmallVec::from_slice);
        }
        Ok(())
    };
    walk().is_ok()
}

/// Steps over the next value, and returns its text.
pub(crate) fn raw_value<'a>(parser: &mut Jiter<'a>) -> std::result::Result<&'a [u8], JiterError> {
    let peek = parser.peek()?;
    let start = parser.current_index();
    parser.known_skip(peek)?;
    Ok(parser.slice_to_current(start))
}
