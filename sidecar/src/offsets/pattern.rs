//! Rewrites a topic pattern for those who match it. Patterns are in Rust's syntax, but librdkafka reads a subscription
//! as a POSIX expression, and under the consumer group protocol the broker reads it as RE2. The rewritten pattern uses
//! only what means the same in both.

use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

/// Every character that a topic's name can have, with `-` last, where it is no range in brackets.
const ALPHABET: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_.-";
/// No topic's name has this character.
const NOTHING: &str = "#";
const LONGEST_NAME: u32 = 249;

/// `None` if it has a one-sided word boundary that the matcher lacks. RE2 has none of them.
pub fn portable(pattern: &str, for_broker: bool) -> Option<String> {
    let body = write(&regex_syntax::parse(pattern).ok()?, for_broker)?;
    // librdkafka knows a pattern by its first character.
    Some(if body.starts_with('^') { body } else { format!("^{body}") })
}

fn write(hir: &Hir, for_broker: bool) -> Option<String> {
    let write = |hir| write(hir, for_broker);
    Some(match hir.kind() {
        HirKind::Empty => format!("{NOTHING}?"),
        HirKind::Literal(literal) => {
            literal.0.iter().map(|&byte| one_of(|it| it == char::from(byte))).collect()
        }
        HirKind::Class(Class::Unicode(class)) => {
            one_of(|it| class.iter().any(|range| (range.start()..=range.end()).contains(&it)))
        }
        HirKind::Class(Class::Bytes(class)) => one_of(|it| {
            class.iter().any(|range| (range.start()..=range.end()).contains(&(it as u8)))
        }),
        HirKind::Look(look) => assertion(*look, for_broker)?.into(),
        HirKind::Repetition(repetition) => {
            format!("({}){}", write(&repetition.sub)?, count(repetition))
        }
        HirKind::Capture(capture) => write(&capture.sub)?,
        HirKind::Concat(parts) => parts.iter().map(write).collect::<Option<_>>()?,
        HirKind::Alternation(parts) => {
            format!("({})", parts.iter().map(write).collect::<Option<Vec<_>>>()?.join("|"))
        }
    })
}

fn one_of(includes: impl Fn(char) -> bool) -> String {
    let members: String = ALPHABET.chars().filter(|&it| includes(it)).collect();
    match members.len() {
        0 => NOTHING.into(),
        1 if members != "." => members,
        all if all == ALPHABET.len() => ".".into(),
        _ => {
            let ranges = [(0..10, "0-9"), (10..36, "A-Z"), (36..62, "a-z")].into_iter();
            let members =
                ranges.fold(members, |it, (run, range)| it.replace(&ALPHABET[run], range));
            format!("[{members}]")
        }
    }
}

fn assertion(look: Look, for_broker: bool) -> Option<&'static str> {
    match look {
        Look::Start | Look::StartLF | Look::StartCRLF => Some("^"),
        Look::End | Look::EndLF | Look::EndCRLF => Some("$"),
        Look::WordAscii | Look::WordUnicode => Some(r"\b"),
        Look::WordAsciiNegate | Look::WordUnicodeNegate => Some(r"\B"),
        Look::WordStartAscii | Look::WordStartUnicode if !for_broker => Some(r"\<"),
        Look::WordEndAscii | Look::WordEndUnicode if !for_broker => Some(r"\>"),
        _ => None,
    }
}

/// Both matchers limit a count, and one beyond the longest name makes no difference.
fn count(repetition: &Repetition) -> String {
    match (repetition.min.min(LONGEST_NAME + 1), repetition.max.filter(|&max| max < LONGEST_NAME)) {
        (0, None) => "*".into(),
        (1, None) => "+".into(),
        (min, None) => format!("{{{min},}}"),
        (min, Some(max)) => format!("{{{min},{max}}}"),
    }
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn what_only_rust_knows_is_spelled_out() {
        let rewritten = |pattern| portable(pattern, true);
        assert_eq!(rewritten(r"^a\.(?:\d+?|(?i)x)$").unwrap(), "^a[.](([0-9])+|[Xx])$");
        assert_eq!(rewritten(r"^[^\w]é{2,5000}.*$").unwrap(), "^[.-](##){2,}(.)*$");
        assert_eq!(rewritten(r"^a\>"), None);
        assert_eq!(portable(r"^a\>", false).unwrap(), r"^a\>");
    }

    fn any_pattern(random: &mut fastrand::Rng, depth: u32) -> String {
        const ATOMS: [&str; 14] = [
            "a", "B", "1", "-", r"\.", ".", r"\d", r"\W", "[^a]", r"\pL", "(?i:b)", r"\b", "é", "",
        ];
        let kind = if depth == 0 { 0 } else { random.u8(..4) };
        let (atom, count) = (ATOMS[random.usize(..ATOMS.len())], random.usize(..5));
        let mut part = || any_pattern(random, depth - 1);
        match kind {
            0 => atom.into(),
            1 => part() + &part(),
            2 => format!("(?:{}|{})", part(), part()),
            _ => format!("({}){}", part(), ["*", "+?", "?", "{2}", "{1,3}"][count]),
        }
    }

    #[test]
    fn a_rewritten_pattern_selects_the_same_names() {
        let (mut random, mut selected) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..200 {
            let pattern = format!("^(?:{})$", any_pattern(&mut random, 3));
            let rewritten = portable(&pattern, true).unwrap();
            let (one, other) = (Regex::new(&pattern).unwrap(), Regex::new(&rewritten).unwrap());
            for _ in 0..100 {
                let length = random.usize(1..4);
                let name: String =
                    (0..length).map(|_| char::from(b"aBb1-._"[random.usize(..7)])).collect();
                assert_eq!(one.is_match(&name), other.is_match(&name), "{pattern} on {name}");
                selected += usize::from(one.is_match(&name));
            }
        }
        assert!(selected > 500, "{selected}");
    }
}
