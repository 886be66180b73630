//! Who reads each field, and what they do with it.

use std::collections::{BTreeMap, HashMap};

use penstock_rules::Deed;
use penstock_schema::Schema;

use super::fields::{Table, Use};
use super::node::Node;
use crate::reading::{Party, Reader, Usage};

const FORWARDS: &str = "forwards";

/// `tables` are those of the schema.
pub(super) fn add_reader(tables: &mut [Table], reader: &Reader, schema: &Schema) {
    let (node, uses) = (node_of(reader), reader.uses(schema));
    for table in tables {
        let rows: HashMap<_, _> = table.rows.iter().map(|row| row.path.clone()).zip(0..).collect();
        let mut deeds: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for found in uses.iter().filter(|it| it.message.is_none() || it.message == table.name) {
            let Some(&row) = rows.get(&found.path.to_string()) else { continue };
            let (known, deed) = (deeds.entry(row).or_default(), deed(reader, &found.usage));
            if !known.contains(&deed) {
                known.push(deed);
            }
        }
        for (row, how) in deeds {
            if how == [FORWARDS] {
                table.rows[row].forwarders.push(node.clone());
            } else if table.rows[row].uses.iter().all(|known| known.reader != node) {
                table.rows[row].uses.push(Use { reader: node.clone(), how });
            }
        }
    }
}

pub(super) fn node_of(reader: &Reader) -> Node {
    match reader.party {
        Party::Pipe(pipe) => Node::pipe(pipe),
        Party::Consumer { consumer, .. } => Node::consumer(&consumer.name),
    }
}

fn deed(reader: &Reader, usage: &Usage) -> String {
    let rule = match usage {
        Usage::Rule(rule) => rule,
        Usage::Unwraps => return "unwraps".into(),
        Usage::Decodes => return "decodes".into(),
        Usage::Encodes => return "encodes".into(),
        Usage::Forwards => return FORWARDS.into(),
    };
    match (rule.deed, reader.sink(rule)) {
        (Deed::Requires, Some(sink)) => return format!("required by {sink}"),
        (Deed::Requires, None) => "reads",
        (Deed::Filters, _) => "filters",
        (Deed::Checks | Deed::Validates, _) => "checks",
        (Deed::Routes, _) => "routes",
        (Deed::Transforms, _) => "transforms",
        (Deed::Removes, _) => "removes",
        (Deed::Renames, _) => "renames",
        (Deed::Keeps, _) => "keeps",
        (Deed::Encodes, _) => "encodes",
    }
    .into()
}
