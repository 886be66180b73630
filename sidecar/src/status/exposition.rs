//! Merges the metrics of many Pipes into one page of Prometheus's text format.
//!
//! It works on each Pipe's text, since the client library's own structures for a whole pool would take tens of megabytes.

use std::fmt::Write;

use indexmap::IndexMap;

/// By the name of a family, its comments and then its samples. The format wants each family in one piece.
#[derive(Default)]
pub struct Exposition(IndexMap<String, String>);

impl Exposition {
    /// Labels each sample with the Pipe, which is given as `namespace/name`.
    pub fn add(&mut self, pipe: &str, text: &str) {
        let escaped = pipe.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let (namespace, name) = escaped.split_once('/').unwrap_or_default();
        let labels = format!(r#"namespace="{namespace}",pipe="{name}""#);
        let (mut family, mut is_new) = (0, false);
        for line in text.lines() {
            if let Some(help) = line.strip_prefix("# HELP ") {
                let entry = self.0.entry(help.split(' ').next().unwrap_or_default().into());
                family = entry.index();
                is_new = entry.or_default().is_empty();
            }
            let (metric, rest) = line.split_at(line.find(['{', ' ']).unwrap_or_default());
            let Some((_, page)) = self.0.get_index_mut(family) else { continue };
            let _ = match (metric, rest.strip_prefix('{')) {
                ("#", _) if is_new => writeln!(page, "{line}"),
                ("#" | "", _) => Ok(()),
                (_, Some(others)) => writeln!(page, "{metric}{{{labels},{others}"),
                (_, None) => writeln!(page, "{metric}{{{labels}}}{rest}"),
            };
        }
    }

    pub fn into_text(self) -> String {
        self.0.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_family_comes_once_and_a_name_stays_text() {
        let text =
            "# HELP a A.\n# TYPE a gauge\na 1\n# HELP b B.\n# TYPE b gauge\nb{x=\"{ }\"} 2\n";
        let mut exposition = Exposition::default();
        exposition.add("n/one", text);
        exposition.add("n/t\"\nwo", text);
        let expected = r#"# HELP a A.
# TYPE a gauge
a{namespace="n",pipe="one"} 1
a{namespace="n",pipe="t\"\nwo"} 1
# HELP b B.
# TYPE b gauge
b{namespace="n",pipe="one",x="{ }"} 2
b{namespace="n",pipe="t\"\nwo",x="{ }"} 2
"#;
        assert_eq!(exposition.into_text(), expected);
    }
}
