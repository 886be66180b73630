//! Who reads each field, and what they do with it.
//!
//! A Pipe names fields as its rules see them: unwrapped, in its JSON style, and for a sink after `map`. Each such path
//! is taken back to the row of the field as it is written.

use std::collections::{BTreeMap, HashMap};

use penstock_crds::{Consumer, Unwrap};
use penstock_rules::{FieldPath, Root};
use penstock_schema::{JsonStyle, Schema};

use super::fields::{Table, Use, names_of};
use super::node::Node;
use crate::fields::{fields, successor};
use crate::readers::PipeReader;

const FORWARDS: &str = "forwards";

/// What one reader does, by row.
type Deeds = BTreeMap<usize, Vec<String>>;

/// Finds rows by the paths that one reader uses.
struct Finder<'a> {
    table: &'a Table,
    rows: HashMap<Vec<String>, usize>,
    /// The names that lead to what the reader takes for the record.
    start: Vec<String>,
    tagged_unions: bool,
    deeds: Deeds,
}

impl Table {
    pub fn add_consumer(&mut self, consumer: &Consumer) {
        let mut finder = Finder::new(self);
        for path in consumer.fields.iter().filter_map(|field| field.parse().ok()) {
            finder.note_whole(&path, "reads");
        }
        self.record(Node::consumer(&consumer.name), finder.deeds);
    }

    /// `read_as` is the Pipe's reader schema, or else `schema`, of which this table is a part.
    pub fn add_pipe(&mut self, pipe: &PipeReader, schema: &Schema, read_as: &Schema, of_key: bool) {
        let (source, style) = (&pipe.spec.source.value, pipe.style());
        let only_message = source.message_type.as_ref().filter(|_| !of_key);
        if matches!(schema, Schema::Protobuf(_))
            && only_message.is_some_and(|name| self.name.as_ref() != Some(name))
        {
            return;
        }
        let mut finder = Finder { tagged_unions: style.tagged_unions, ..Finder::new(self) };
        if style.canonical_protobuf {
            let camel_case = JsonStyle { canonical_protobuf: true, ..JsonStyle::default() };
            let paths = fields(&successor(&self.root, schema, camel_case)).into_keys().skip(1);
            finder.rows = paths.map(|path| names_of(&path)).zip(0..self.rows.len()).collect();
        }
        if source.unwrap == Some(Unwrap::Debezium) && !of_key && self.root.field("after").is_some()
        {
            finder.start = vec!["after".into()];
        }

        for read in pipe.rules.reads().iter().filter(|read| (read.root == Root::Key) == of_key) {
            finder.note(&read.path, deed(&read.manifest_path));
        }
        if !of_key {
            let decoded = pipe.unwrapped(successor(&self.root, read_as, style), read_as, false);
            let sent =
                pipe.rules.output_shape(&decoded).map(|shape| fields(&shape)).unwrap_or_default();
            for sink in &pipe.spec.sinks {
                for required in sink.required_fields.iter().filter_map(|field| field.parse().ok()) {
                    let within = sent.keys().filter(|path| path.is_within(&required));
                    for path in
                        within.chain([&required]).filter_map(|path| pipe.rules.source_of(path))
                    {
                        finder.note(&path, &format!("required by {}", sink.name));
                    }
                }
            }
            for path in sent.keys().filter_map(|path| pipe.rules.source_of(path)) {
                finder.note(&path, FORWARDS);
            }
        }
        self.record(Node::pipe(pipe), finder.deeds);
    }

    fn record(&mut self, reader: Node, deeds: Deeds) {
        for (row, how) in deeds {
            if how == [FORWARDS] {
                self.rows[row].forwarders.push(reader.clone());
            } else {
                self.rows[row].uses.push(Use { reader: reader.clone(), how });
            }
        }
    }
}

/// What a rule does with a field, by the rule's place in the manifest.
fn deed(manifest_path: &str) -> &'static str {
    let mut parts = manifest_path.split('.').skip(1).filter_map(|part| part.split('[').next());
    match (parts.next(), parts.next()) {
        (Some("filter"), _) => "filters",
        (Some("quality"), _) => "checks",
        (Some("map"), Some("remove")) => "removes",
        (Some("map"), Some("rename")) => "renames",
        (Some("map"), Some("keep")) => "keeps",
        (Some("map"), _) => "transforms",
        _ => "routes",
    }
}

impl<'a> Finder<'a> {
    fn new(table: &'a Table) -> Self {
        let rows = table.rows.iter().map(|row| row.names.clone()).zip(0..).collect();
        Self { table, rows, start: Vec::new(), tagged_unions: false, deeds: Deeds::new() }
    }

    /// The row that the path names, or else the last on its way; and whether it is the one named.
    fn find(&self, path: &FieldPath) -> Option<(usize, bool)> {
        let mut at = self.start.clone();
        let mut row = self.rows.get(&at).copied();
        let mut key_is_next = false;
        for segment in &path.0 {
            // A map's key and a union's tag are in the path, and have no row.
            let is_key = std::mem::take(&mut key_is_next);
            let Some(name) = segment.name().filter(|_| !is_key) else { continue };
            at.push(name.into());
            match self.rows.get(&at) {
                Some(&found) => (row, key_is_next) = (Some(found), self.table.rows[found].is_map),
                None if self.tagged_unions && at.len() > self.start.len() + 1 => _ = at.pop(),
                None => return Some((row?, false)),
            }
        }
        Some((row?, true))
    }

    fn note(&mut self, path: &FieldPath, how: &str) {
        if let Some((row, _)) = self.find(path) {
            self.note_row(row, how);
        }
    }

    /// An application receives a field with all that it contains.
    fn note_whole(&mut self, path: &FieldPath, how: &str) {
        let Some((found, is_named)) = self.find(path) else { return };
        let rows = &self.table.rows;
        for (index, row) in rows.iter().enumerate().skip(found) {
            if index == found || is_named && row.names.starts_with(&rows[found].names) {
                self.note_row(index, how);
            }
        }
    }

    fn note_row(&mut self, row: usize, how: &str) {
        let deeds = self.deeds.entry(row).or_default();
        if !deeds.iter().any(|deed| deed == how) {
            deeds.push(how.into());
        }
    }
}
