//! Keywords that bound a value. A reader may loosen or drop one, and never add or tighten one.

use num_bigint::BigInt;
use serde_json::Value;

use super::Judge;
use super::graph::Entry;
use crate::compat::solve::Step;

pub(super) const OBJECT: &[&str] = &["minProperties", "maxProperties"];

impl Judge<'_, '_> {
    pub(super) fn limits(&mut self, keywords: &[&str], writer: &Entry, reader: &Entry) {
        for keyword in keywords {
            self.bound(keyword, writer.source.get(keyword), reader.source.get(keyword));
        }
    }

    pub(super) fn text_limits(&mut self, writer: &Entry, reader: &Entry) {
        self.limits(&["minLength", "maxLength"], writer, reader);
        let (written, read) = (writer.source.get("pattern"), reader.source.get("pattern"));
        if read.is_some() && written != read {
            self.changed("pattern", written, read);
        }
    }

    pub(super) fn number_limits(&mut self, writer: &Entry, reader: &Entry) {
        self.limits(
            &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
            writer,
            reader,
        );
        let (written, read) = (writer.source.get("multipleOf"), reader.source.get("multipleOf"));
        if read.is_some()
            && written.zip(read).and_then(|(written, read)| is_multiple(written, read))
                != Some(true)
        {
            self.changed("multipleOf", written, read);
        }
    }

    pub(super) fn array_limits(&mut self, writer: &Entry, reader: &Entry) {
        self.limits(&["minItems", "maxItems"], writer, reader);
        let (written, read) = (writer.source.get("uniqueItems"), reader.source.get("uniqueItems"));
        if read == Some(&Value::Bool(true)) && written != read {
            self.changed("uniqueItems", written, read);
        }
        let one = Value::from(1);
        for (keyword, default) in [("minContains", Some(&one)), ("maxContains", None)] {
            let [written, read] = [writer, reader].map(|entry| {
                let counted = entry.modern && entry.source.get("contains").is_some();
                entry.source.get(keyword).or(default).filter(|_| counted)
            });
            self.bound(keyword, written, read);
        }
    }

    pub(super) fn enumeration(&mut self, writer: &Entry, reader: &Entry) {
        let [written, read] =
            [writer, reader].map(|entry| entry.source["enum"].as_array().into_iter().flatten());
        let read: std::collections::HashSet<_> = read.collect();
        let missing: Vec<_> =
            written.filter(|value| !read.contains(value)).map(Value::to_string).collect();
        if !missing.is_empty() {
            let (change, remedy) = self.direction.pick(
                ("loses", "keep every value"),
                ("gains", "add values under a BACKWARD level, readers first"),
            );
            self.inquiry.fail(
                Step::Here,
                format!("the enum {change} {}", missing.join(", ")),
                remedy,
            );
        }
    }

    pub(super) fn constant(&mut self, writer: &Entry, reader: &Entry) {
        let (written, read) = (writer.source.get("const"), reader.source.get("const"));
        if written != read {
            self.changed("const", written, read);
        }
    }

    /// Draft 4's `exclusiveMinimum: true` is no number, and is not compared.
    fn bound(&mut self, keyword: &str, written: Option<&Value>, read: Option<&Value>) {
        let Some(limit) = read.and_then(Value::as_f64) else { return };
        let is_floor = keyword.starts_with("min") || keyword == "exclusiveMinimum";
        let within = |had: f64| if is_floor { had >= limit } else { had <= limit };
        if !written.and_then(Value::as_f64).is_some_and(within) {
            self.changed(keyword, written, read);
        }
    }

    fn changed(&mut self, keyword: &str, written: Option<&Value>, read: Option<&Value>) {
        let (problem, remedy) = match self.direction.old_and_new(written, read) {
            (Some(old), Some(new)) => {
                (format!("`{keyword}` changes from {old} to {new}"), format!("keep it at {old}"))
            }
            (Some(old), None) => (format!("`{keyword}` is removed"), format!("keep it at {old}")),
            (None, _) => (
                format!("`{keyword}` is added"),
                "leave it out, and check the value in the producer".into(),
            ),
        };
        self.inquiry.fail(Step::Here, problem, remedy);
    }
}

/// Exact in decimal, where 0.3 is a multiple of 0.1.
fn is_multiple(number: &Value, divisor: &Value) -> Option<bool> {
    let decimal = |value: &Value| {
        let text = format!("{:e}", value.as_f64()?);
        let (digits, exponent) = text.split_once('e')?;
        let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        Some((
            digits.replace('.', "").parse::<BigInt>().ok()?,
            exponent.parse::<i32>().ok()? - places,
        ))
    };
    let (number, divisor) = (decimal(number)?, decimal(divisor)?);
    let unit = number.1.min(divisor.1);
    let [number, divisor] = [number, divisor]
        .map(|(digits, exponent)| digits * BigInt::from(10).pow(exponent.abs_diff(unit)));
    Some(divisor != BigInt::ZERO && number % divisor == BigInt::ZERO)
}
