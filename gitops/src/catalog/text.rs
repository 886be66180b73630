//! Prepares names and docs for a column of any width.

/// A line at least this long was most likely ended by an editor's margin, and not by its author.
const FULL_LINE: usize = 55;

/// Joins the lines of a paragraph that was wrapped to fit a source file. Lists and indented lines stay.
pub(super) fn reflow(doc: &str) -> String {
    let (mut text, mut is_open) = (String::new(), false);
    for line in doc.trim().lines().map(str::trim_end) {
        let first_word = line.split(' ').next().unwrap_or_default();
        let is_marker = first_word.chars().all(|c| !c.is_alphabetic())
            && !first_word.ends_with(|c: char| c.is_ascii_digit());
        if !text.is_empty() {
            text.push(if is_open && !is_marker { ' ' } else { '\n' });
        }
        text.push_str(line);
        is_open = line.chars().count() >= FULL_LINE;
    }
    text
}

/// The parts of a name between which a line may break. A browser itself breaks only at spaces and hyphens.
pub(super) fn pieces(name: &str) -> Vec<String> {
    let is_joint = |c: char| "._/".contains(c);
    let characters = Vec::from_iter(name.chars());
    let words = characters.chunk_by(|&before, &next| {
        !(is_joint(before) && !is_joint(next) || before.is_lowercase() && next.is_uppercase())
    });
    words.map(String::from_iter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_wrapped_lines_are_joined() {
        let full = "word ".repeat(12) + "end";
        assert_eq!(reflow(&format!("{full}\r\n10 more")), format!("{full} 10 more"));
        for next in ["- item", "* item", "1. item", "  code", "\nparagraph"] {
            assert_eq!(reflow(&format!("{full}\n{next}")), format!("{full}\n{next}"));
        }
        assert_eq!(reflow("Short.\nLines."), "Short.\nLines.");
    }

    #[test]
    fn a_name_breaks_between_its_words() {
        assert_eq!(pieces("s3://a.b/birthDate_ID"), ["s3://", "a.", "b/", "birth", "Date_", "ID"]);
    }
}
