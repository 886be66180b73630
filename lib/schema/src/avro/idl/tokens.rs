//! Splits IDL into tokens, and reads its literals, which are Java's.

use serde_json::Value;

use crate::ParseError;

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    /// A name, a number, a string with its quotes, or one other character. Empty at the end of the file.
    pub text: &'a str,
    pub line: usize,
    /// The inside of the `/** */` comment before it.
    pub doc: Option<&'a str>,
}

/// The last token is always the end of the file.
pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, ParseError> {
    let (mut tokens, mut rest, mut line, mut doc) = (Vec::new(), text, 1, None);
    while let Some(first) = rest.chars().next() {
        let unclosed = |what| ParseError::new(format!("this {what} is not closed")).at(Some(line));
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => {
                rest[2..].find("*/").ok_or_else(|| unclosed("comment"))? + 4
            }
            '"' => string_length(rest).ok_or_else(|| unclosed("string"))?,
            _ if is_in_word(first) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (text, after) = rest.split_at(length);
        if text.starts_with("/**") && text != "/**/" {
            doc = Some(&text[3..length - 2]);
        } else if !(first.is_whitespace() || text.starts_with("//") || text.starts_with("/*")) {
            tokens.push(Token { text, line, doc: doc.take() });
        }
        (rest, line) = (after, line + text.matches('\n').count());
    }
    let line = tokens.last().map_or(1, |last| last.line);
    tokens.push(Token { text: "", line, doc: None });
    Ok(tokens)
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_.-+`".contains(c)
}

fn string_length(text: &str) -> Option<usize> {
    let mut chars = text.char_indices().skip(1);
    loop {
        match chars.next()? {
            (at, '"') => return Some(at + 1),
            (_, '\n') => return None,
            (_, '\\') => _ = chars.next(),
            _ => {}
        }
    }
}

impl Token<'_> {
    /// Backticks let a keyword be a name.
    pub fn name(self) -> Option<String> {
        let name = self.text.replace('`', "");
        name.starts_with(|first: char| first.is_alphabetic() || first == '_').then_some(name)
    }

    pub fn string(self) -> Option<String> {
        let mut rest = self.text.strip_prefix('"')?.strip_suffix('"')?;
        let mut units = Vec::new();
        while let Some((plain, escaped)) = rest.split_once('\\') {
            units.extend(plain.encode_utf16());
            let (unit, length) = match escaped.chars().next()? {
                'u' => (u16::from_str_radix(escaped.get(1..5)?, 16).ok()?, 5),
                first @ '0'..='7' => {
                    let most = if first < '4' { 3 } else { 2 };
                    let length = escaped.chars().take(most).take_while(|c| c.is_digit(8)).count();
                    (u16::from_str_radix(&escaped[..length], 8).ok()?, length)
                }
                letter => (u16::from(b"\n\r\t\x08\x0c\\/'\""["nrtbf\\/'\"".find(letter)?]), 1),
            };
            units.push(unit);
            rest = &escaped[length..];
        }
        units.extend(rest.encode_utf16());
        String::from_utf16(&units).ok()
    }

    /// JSON has no number for `NaN` or `Infinity`, so Avro writes them as strings.
    pub fn number(self) -> Option<Value> {
        let text = self.text.replace('_', "").to_ascii_lowercase();
        let digits = text.trim_start_matches(['-', '+']);
        if matches!(self.text.trim_start_matches(['-', '+']), "NaN" | "Infinity") {
            return Some(self.text.trim_start_matches('+').into());
        }
        let (whole, sign) = (digits.trim_end_matches('l'), &text[..text.len() - digits.len()]);
        let (whole, radix) = match whole.strip_prefix("0x") {
            Some(hex) => (hex, 16),
            None => (whole, if whole.starts_with('0') { 8 } else { 10 }),
        };
        if whole.chars().all(|c| c.is_digit(radix.max(10))) {
            return i64::from_str_radix(&format!("{sign}{whole}"), radix).ok().map(Value::from);
        }
        let float: f64 = text.trim_end_matches(['f', 'd']).parse().ok()?;
        float.is_finite().then(|| float.into())
    }

    /// Its comment without the stars or the indent that every line shares.
    pub fn doc(self) -> Option<String> {
        let comment = self.doc?.trim();
        let lines: Vec<_> = comment.lines().collect();
        let has = |stars: &&str| lines.iter().all(|line| line.trim_start().starts_with(*stars));
        let stripped: Vec<&str> = match ["**", "*"].into_iter().find(has) {
            Some(stars) => (lines.iter().map(|line| &line.trim_start()[stars.len()..]))
                .map(|line| line.strip_prefix([' ', '\t']).unwrap_or(line))
                .collect(),
            None => {
                let indent_of =
                    |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
                let later = lines.iter().skip(1).filter(|line| !line.trim().is_empty());
                let shared = later.map(|line| indent_of(line)).min().unwrap_or_default();
                lines.iter().map(|line| &line[shared.min(indent_of(line))..]).collect()
            }
        };
        Some(stripped.join("\n")).filter(|doc| !doc.is_empty())
    }
}
