//! What Kubernetes, Kafka and Penstock accept as a name.

fn is_label(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty()
        && text.chars().all(is_allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

fn is_word(text: &str, max_length: usize) -> bool {
    (1..=max_length).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-'))
}

fn require(holds: bool, message: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message.into()) }
}

/// A Kubernetes object's name.
pub(crate) fn object_name(name: &str) -> Result<(), String> {
    require(
        name.len() <= 253 && name.split('.').all(is_label),
        "must be 1 to 253 lowercase letters, digits, `-` and `.`, with a letter or digit at each end",
    )
}

pub(crate) fn namespace(name: &str) -> Result<(), String> {
    require(
        name.len() <= 63 && is_label(name),
        "must be 1 to 63 lowercase letters, digits and `-`, with a letter or digit at each end",
    )
}

pub(crate) fn service_name(name: &str) -> Result<(), String> {
    require(
        namespace(name).is_ok() && name.starts_with(|c: char| c.is_ascii_lowercase()),
        "names a Service too, so it must be 1 to 63 lowercase letters, digits and `-`, from a letter to a letter or digit",
    )
}

/// The name of a sink, a quality rule or a request. These go into headers, metric labels and commit metadata as they are.
pub(crate) fn identifier(name: &str) -> Result<(), String> {
    require(
        is_word(name, 63) && name.starts_with(|c: char| c.is_ascii_alphanumeric()),
        "must be 1 to 63 letters, digits, `.`, `_` and `-`, starting with a letter or digit",
    )
}

/// A key becomes a file's name.
pub(crate) fn secret_key(key: &str) -> Result<(), String> {
    require(
        is_word(key, 253) && key != "." && !key.starts_with(".."),
        "must be 1 to 253 letters, digits, `.`, `_` and `-`, and not start with `..`",
    )
}

pub fn topic(name: &str) -> Result<(), String> {
    require(
        is_word(name, 249) && name != "." && name != "..",
        "a topic's name is 1 to 249 letters, digits, `.`, `_` and `-`",
    )
}

pub(crate) fn group(name: &str) -> Result<(), String> {
    require(
        !name.trim().is_empty() && !name.contains(char::is_control),
        "must not be empty or hold control characters",
    )
}
