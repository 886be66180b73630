//! The chart's named connections, and the flags that replace their blocks.
//!
//! A flag replaces a block whole, so that a credential never goes to an address that it was not written beside.

use std::{collections::BTreeMap, path::Path};

use penstock_crds::{Connection, KafkaConnection, Pipe, RegistryConnection};
use penstock_rules::{closest, did_you_mean};

use crate::{Document, Problem, Problems, checks, choices, load, load_text, namespace_of};

/// Serves a Pipe or policy that names none.
pub const DEFAULT_CONNECTION: &str = "default";

/// The part of the chart's values that Pipes and policies depend on.
#[derive(Clone, Debug, PartialEq)]
pub struct Connections {
    pub named: BTreeMap<String, Connection>,
    pub group_prefix: String,
}

/// Addresses from the command line.
#[derive(Clone, Debug, Default)]
pub struct Addresses {
    pub kafka: Option<String>,
    pub registry: Option<String>,
}

impl Default for Connections {
    fn default() -> Self {
        Self { named: BTreeMap::new(), group_prefix: "penstock".into() }
    }
}

impl Connections {
    /// Reads a values file. Its other keys are the chart's business.
    pub fn load(file: &Path) -> Result<Self, Problems> {
        let mut problems = Problems::new();
        Self::from_documents(&load(&[file.into()], &mut problems), problems)
    }

    pub fn from_text(name: &str, text: &str) -> Result<Self, Problems> {
        let mut problems = Problems::new();
        Self::from_documents(&load_text(name, text, &mut problems), problems)
    }

    fn from_documents(documents: &[Document], mut problems: Problems) -> Result<Self, Problems> {
        let mut connections = Self::default();
        for document in documents {
            problems.extend(misread_parts(document));
            let mut found = Problems::new();
            let named: BTreeMap<String, Connection> =
                document.read("connections", &mut problems).unwrap_or_default();
            for (name, connection) in &named {
                check_connection(connection, &format!("connections.{name}"), &mut found);
            }
            connections.named.extend(named);
            if let Some(prefix) = document.read::<String>("groupPrefix", &mut problems) {
                found.check("groupPrefix", checks::group(&prefix));
                connections.group_prefix = prefix;
            }
            problems.extend(document.locate(found));
        }
        problems.into_result(connections)
    }

    /// The named connection, or else `default`, which alone need not exist.
    pub fn get(&self, name: Option<&str>) -> Result<Connection, String> {
        let name = name.unwrap_or(DEFAULT_CONNECTION);
        match self.named.get(name) {
            Some(connection) => Ok(connection.clone()),
            None if name == DEFAULT_CONNECTION => Ok(Connection::default()),
            None => Err(format!(
                "there is no connection `{name}` in the chart's values (on the command line, --connections){}{}",
                choices("the connections are", self.named.keys()),
                did_you_mean(name, self.named.keys().map(String::as_str))
            )),
        }
    }

    /// The group that the operator runs a Pipe in.
    pub fn group(&self, pipe: &Pipe) -> String {
        pipe.spec.source.group.clone().unwrap_or_else(|| group_under(&self.group_prefix, pipe))
    }
}

/// A connection has nothing to add to, so each of its blocks needs an address.
fn check_connection(
    Connection { kafka, registry }: &Connection,
    at: &str,
    problems: &mut Problems,
) {
    if kafka.as_ref().is_some_and(|kafka| !kafka.has_address()) {
        problems.add(format!("{at}.kafka"), "`bootstrapServers` is required");
    }
    if registry.as_ref().is_some_and(|registry| !registry.has_address()) {
        problems.add(format!("{at}.registry"), "`url` or `glue` is required");
    }
    let kafka = kafka.as_ref().filter(|kafka| kafka.has_address());
    checks::blocks(kafka, registry.as_ref().filter(|it| it.has_address()), at, problems);
}

pub(crate) fn group_under(prefix: &str, pipe: &Pipe) -> String {
    format!(
        "{prefix}.{}.{}",
        namespace_of(&pipe.metadata),
        pipe.metadata.name.as_deref().unwrap_or_default()
    )
}

fn misread_parts(values: &Document) -> Vec<Problem> {
    const READ: [&str; 2] = ["connections", "groupPrefix"];
    let json = values.to_json();
    if json.is_string() || json.is_array() {
        return vec![values.problem("", "must be the chart's values: YAML with `connections`")];
    }
    let keys = json.as_object().into_iter().flat_map(|members| members.keys());
    keys.filter(|key| closest(key, READ).is_some_and(|meant| meant != *key))
        .map(|key| values.problem(key, format!("unknown field{}", did_you_mean(key, READ))))
        .collect()
}

impl Addresses {
    /// Each address replaces its whole block.
    pub fn apply(&self, connection: Connection) -> Connection {
        let kafka = self
            .kafka
            .clone()
            .map(|bootstrap_servers| KafkaConnection { bootstrap_servers, ..Default::default() });
        let registry =
            self.registry.clone().map(|url| RegistryConnection { url, ..Default::default() });
        Connection { kafka: kafka.or(connection.kafka), registry: registry.or(connection.registry) }
    }

    /// Leaves out each block that a flag is going to replace, unless its address is needed to tell clusters apart.
    pub fn drop_additions(&self, own: Connection) -> Connection {
        Connection {
            kafka: own.kafka.filter(|own| own.has_address() || self.kafka.is_none()),
            registry: own.registry.filter(|own| own.has_address() || self.registry.is_none()),
        }
    }

    pub fn check(&self, problems: &mut Problems) {
        let errors = [
            ("--kafka", self.kafka.as_deref().map(checks::bootstrap_servers)),
            ("--registry", self.registry.as_deref().map(checks::registry_urls)),
        ];
        for (flag, result) in errors {
            if let Some(Err(message)) = result {
                problems.push(Problem::in_file(flag, message));
            }
        }
    }
}

/// Whether two blocks name a broker in common. One cluster under two names cannot be seen offline.
pub fn same_cluster(a: &KafkaConnection, b: &KafkaConnection) -> bool {
    let theirs: Vec<_> = checks::brokers(&b.bootstrap_servers).collect();
    checks::brokers(&a.bootstrap_servers).any(|broker| theirs.contains(&broker))
}
