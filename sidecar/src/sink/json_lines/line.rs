//! The line of one record. It is always an object, since that is what query engines take for a row.

use std::collections::BTreeSet;

use penstock_crds::LakeSettings;
use penstock_json::{Json, JsonType, Writer, write_text};

use crate::sink::key;

pub(super) struct Lines {
    /// The names of partition folders, in lower case. Engines would give the folder's value for a member so named.
    reserved: Vec<String>,
}

impl Lines {
    pub fn new(settings: LakeSettings<'_>) -> Self {
        // Such a folder has the member's own value, so nothing is hidden.
        let repeats_member = |name: &str| {
            let expression = format!("value.{name}");
            settings
                .partition_by
                .iter()
                .any(|it| it.name == name && it.expression.trim() == expression)
        };
        let reserved = settings.folder_names().filter(|name| !repeats_member(name));
        Self { reserved: reserved.map(str::to_ascii_lowercase).collect() }
    }

    /// `json` is `None` for a tombstone.
    pub fn write(&self, json: Option<&[u8]>, key: Option<&[u8]>, out: &mut Vec<u8>) {
        let start = out.len();
        match json.map(|json| Json::new(json.trim_ascii())) {
            None => {
                out.extend(br#"{"_key":"#);
                match key.and_then(key::text_of) {
                    Some(key) => write_text(&key, out),
                    None => out.extend(b"null"),
                }
                out.extend(br#","_deleted":true}"#);
            }
            Some(value) if value.type_of() != JsonType::Object => {
                let mut object = Writer::object(out);
                object.named("value").extend(value.bytes());
                object.finish();
            }
            Some(object) if self.has_reserved_name(object) => self.write_renamed(object, out),
            Some(object) => out.extend(object.bytes()),
        }
        // In JSON a line break is never inside a string.
        if memchr::memchr2(b'\n', b'\r', &out[start..]).is_some() {
            let spread = out.split_off(start);
            Json::new(&spread).write_compact(out);
        }
        out.push(b'\n');
    }

    /// A tombstone's line, after the `fields` that `map` computed from the delete event.
    pub fn write_delete(&self, fields: &[u8], key: Option<&[u8]>, out: &mut Vec<u8>) {
        let (mut tombstone, mut joined) = (Vec::new(), Vec::new());
        self.write(None, key, &mut tombstone);
        let mut object = Writer::object(&mut joined);
        let fields = Json::new(fields).members().filter(|it| !it.is("_key") && !it.is("_deleted"));
        fields.chain(Json::new(tombstone.trim_ascii()).members()).for_each(|it| object.copy(&it));
        object.finish();
        self.write(Some(&joined), None, out);
    }

    fn is_reserved(&self, name: &str) -> bool {
        self.reserved.iter().any(|reserved| reserved.eq_ignore_ascii_case(name))
    }

    fn has_reserved_name(&self, object: Json<'_>) -> bool {
        !self.reserved.is_empty()
            && object
                .members()
                .any(|member| member.text().is_some_and(|name| self.is_reserved(&name)))
    }

    /// A reserved name gains underscores, until it is no other member's and no folder's.
    fn write_renamed(&self, object: Json<'_>, out: &mut Vec<u8>) {
        let names = object.members().filter_map(|member| member.text());
        let taken: BTreeSet<_> = names
            .map(|name| name.to_ascii_lowercase())
            .chain(self.reserved.iter().cloned())
            .collect();
        let suffix_of = |reserved: &String| {
            let mut name = reserved.clone();
            while taken.contains(&name) {
                name.push('_');
            }
            name.split_off(reserved.len())
        };
        let suffixes: Vec<_> = self.reserved.iter().map(suffix_of).collect();
        let mut renamed = Writer::object(out);
        for member in object.members() {
            let name = member.text().unwrap_or_default();
            match self.reserved.iter().position(|reserved| reserved.eq_ignore_ascii_case(&name)) {
                Some(place) => renamed
                    .named(&format!("{name}{}", suffixes[place]))
                    .extend(member.value.bytes()),
                None => renamed.copy(&member),
            }
        }
        renamed.finish();
    }
}

#[cfg(test)]
mod tests {
    use penstock_crds::{JsonLinesSink, PartitionField};

    use super::*;

    fn line(json: Option<&str>, key: Option<&str>) -> String {
        let field = |name: &str, expression: &str| PartitionField {
            name: name.into(),
            expression: expression.into(),
        };
        let partition_by = vec![field("country", "value.country"), field("shop", "value.shop.id")];
        let (settings, mut out) =
            (JsonLinesSink { partition_by, ..Default::default() }, b"\n".to_vec());
        Lines::new(settings.lake()).write(
            json.map(str::as_bytes),
            key.map(str::as_bytes),
            &mut out,
        );
        String::from_utf8(out).unwrap()[1..].strip_suffix('\n').unwrap().to_owned()
    }

    #[test]
    fn every_record_is_one_line_and_one_object() {
        for (json, expected) in [
            (r#"{"a": 1.10, "b": "x\ny"}"#, r#"{"a": 1.10, "b": "x\ny"}"#),
            (" {\r\n \"a b\": [1,\n 2]\r}\n", r#"{"a b":[1,2]}"#),
            ("[1,\n2]", r#"{"value":[1,2]}"#),
            ("null", r#"{"value":null}"#),
        ] {
            assert_eq!(line(Some(json), None), expected);
        }
        assert_eq!(line(None, Some(r#""a\"\n""#)), r#"{"_key":"a\"\n","_deleted":true}"#);
        assert_eq!(line(None, None), r#"{"_key":null,"_deleted":true}"#);
    }

    #[test]
    fn a_member_that_a_folder_would_hide_is_renamed() {
        let json = r#"{"DT":1,"dt_":2,"hr":3,"country":"ES","\u0073hop":{"dt":4}}"#;
        assert_eq!(
            line(Some(json), None),
            r#"{"DT__":1,"dt_":2,"hr":3,"country":"ES","shop_":{"dt":4}}"#
        );
    }
}
