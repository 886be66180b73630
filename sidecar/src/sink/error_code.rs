//! The one part of a service's reply that status may show.

/// The code if it is only a name. Free text can quote a record.
pub fn shown(code: &str) -> &str {
    let is_name = code.bytes().all(|byte| byte.is_ascii_alphabetic() || b"._".contains(&byte));
    if is_name && (1..=80).contains(&code.len()) { code } else { "an unnamed error" }
}
