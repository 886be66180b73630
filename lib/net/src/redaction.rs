//! Takes credentials out of a reply's words, since some services repeat the request in their errors.

use crate::Failure;

const MARK: &str = "***";
/// Anything shorter is as likely to be an everyday word or number.
const SHORTEST: usize = 6;

/// What to look for: each credential whole, and each run of letters and digits in it, which no escaping changes.
#[derive(Default)]
pub struct Redaction(Vec<String>);

impl Redaction {
    pub fn add(&mut self, credential: &str) {
        let runs = credential.split(|letter: char| !letter.is_ascii_alphanumeric());
        let parts = runs.chain([credential]).filter(|part| part.len() >= SHORTEST);
        self.0.extend(parts.map(String::from));
        self.0.sort_by_key(|part| std::cmp::Reverse(part.len()));
    }

    pub fn apply(&self, failure: &mut Failure) {
        let Some(detail) = &mut failure.detail else { return };
        for part in &self.0 {
            *detail = detail.replace(part, MARK);
        }
        // A long reply is cut, perhaps in the middle of one.
        let start = detail.trim_end_matches(|letter: char| letter.is_ascii_alphanumeric()).len();
        let last = &detail[start..];
        if last.len() >= SHORTEST && self.0.iter().any(|part| part.starts_with(last)) {
            detail.replace_range(start.., MARK);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_goes_however_it_is_escaped_or_cut() {
        let mut redaction = Redaction::default();
        ["abcdefgh/ijklmnop==", "a-b-c-d", "id"].into_iter().for_each(|it| redaction.add(it));
        for (reply, expected) in [
            ("bad id abcdefgh/ijklmnop==, a-b-c-d", "bad id ***, ***"),
            (r#""abcdefgh\/ijklmnop==" abcdefgh%2Fijklmnop"#, r#""***\/***==" ***%2F***"#),
            ("cut at ijklmno", "cut at ***"),
            ("nothing secret", "nothing secret"),
        ] {
            let mut failure = Failure::bad_record("Refused", "").with_detail(reply);
            redaction.apply(&mut failure);
            assert_eq!(failure.detail.unwrap(), expected);
        }
    }
}
