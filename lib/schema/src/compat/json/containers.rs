//! Properties and items, and what an object or array allows beyond those that it names.

use serde_json::{Value, json};

use super::Judge;
use super::graph::{Array, Id, Node, Object, Rest};
use crate::compat::solve::Step;

/// What a container does with a property or position that it does not name.
enum Unnamed {
    Open,
    Governed(Id),
    Closed,
}

impl Judge<'_, '_> {
    pub(super) fn object(&mut self, writer: &Object, reader: &Object) {
        for (&name, &written) in &writer.properties {
            match reader.properties.get(name) {
                Some(&read) => self.inquiry.require(Step::Field(name), (written, read)),
                None => self.only_written(
                    Step::Field(name),
                    written,
                    self.unnamed_property(reader, name),
                    "property",
                ),
            }
        }
        for (&name, &read) in &reader.properties {
            let step = Step::Field(name);
            let is_written = writer.properties.contains_key(name);
            let unnamed = self.unnamed_property(writer, name);
            let always_there = if is_written {
                writer.required.contains(name)
            } else {
                matches!(unnamed, Unnamed::Open)
            };
            if reader.required.contains(name) && !always_there && !self.graph[read].has_default {
                let (problem, remedy) = self.direction.pick(
                    (
                        "the property becomes required, and old data may lack it",
                        "leave it out of `required`, or give it a `default`",
                    ),
                    (
                        "the property is no longer required, and old readers need it",
                        "keep it, and keep it in `required`",
                    ),
                );
                self.inquiry.fail(step, problem, remedy);
            }
            if !is_written {
                self.only_read(step, read, unnamed, "property");
            }
        }

        for (&name, needs) in &reader.needs_properties {
            if !needs
                .iter()
                .all(|need| writer.needs_properties.get(name).is_some_and(|had| had.contains(need)))
            {
                self.dependency_changed(name);
            }
        }
        for (&name, &read) in &reader.needs_schema {
            match writer.needs_schema.get(name) {
                Some(&written) => self.inquiry.require(Step::Here, (written, read)),
                None => self.dependency_changed(name),
            }
        }
        self.rest("additionalProperties", Step::Field("*"), writer.additional, reader.additional);
        self.rest(
            "unevaluatedProperties",
            Step::Field("*"),
            writer.unevaluated,
            reader.unevaluated,
        );
    }

    pub(super) fn array(&mut self, writer: &Array, reader: &Array) {
        self.rest("items", Step::Items, writer.every, reader.every);
        for index in 0..writer.positions.len().max(reader.positions.len()) {
            let step = Step::Position(index);
            match (writer.positions.get(index), reader.positions.get(index)) {
                (Some(&written), Some(&read)) => self.inquiry.require(step, (written, read)),
                (Some(&written), None) => self.only_written(
                    step,
                    written,
                    self.unnamed(reader.additional, reader.unevaluated),
                    "item",
                ),
                (None, Some(&read)) => self.only_read(
                    step,
                    read,
                    self.unnamed(writer.additional, writer.unevaluated),
                    "item",
                ),
                (None, None) => {}
            }
        }
        self.rest("additionalItems", Step::Items, writer.additional, reader.additional);
        self.rest("unevaluatedItems", Step::Items, writer.unevaluated, reader.unevaluated);
    }

    fn only_written(&mut self, step: Step, written: Id, reader: Unnamed, what: &str) {
        match reader {
            Unnamed::Governed(read) => self.inquiry.require(step, (written, read)),
            Unnamed::Closed if !matches!(self.graph[written].node, Node::Never) => {
                let (problem, remedy) = self.direction.pick(
                    (
                        "is removed from a closed schema, which then refuses old data",
                        "keep it, as an optional one",
                    ),
                    (
                        "is added, and the old schema is closed, so it refuses new data",
                        "use a BACKWARD level, or a new subject",
                    ),
                );
                self.inquiry.fail(step, format!("the {what} {problem}"), remedy);
            }
            Unnamed::Open | Unnamed::Closed => {}
        }
    }

    fn only_read(&mut self, step: Step, read: Id, writer: Unnamed, what: &str) {
        match writer {
            Unnamed::Governed(written) => self.inquiry.require(step, (written, read)),
            Unnamed::Open if !matches!(self.graph[read].node, Node::Any) => {
                let (problem, remedy) = self.direction.pick(
                    (
                        "is added to an open schema, under which old data may hold anything there",
                        "declare it as `{}` or use a FORWARD level; a schema that is closed from its first version can gain optional ones",
                    ),
                    ("is removed from an open schema, so new data may hold anything there", "keep it, as an optional one"),
                );
                self.inquiry.fail(step, format!("the {what} {problem}"), remedy);
            }
            Unnamed::Open | Unnamed::Closed => {}
        }
    }

    fn rest(&mut self, keyword: &str, step: Step, writer: Rest, reader: Rest) {
        match (writer, reader) {
            (Rest::Forbidden, _) | (_, Rest::Unstated) => {}
            (Rest::Schema(written), Rest::Schema(read)) => {
                self.inquiry.require(step, (written, read))
            }
            _ => {
                let change = self.direction.pick("less", "more");
                self.inquiry.fail(
                    Step::Here,
                    format!("`{keyword}` allows {change}"),
                    format!("keep `{keyword}` as it was"),
                );
            }
        }
    }

    fn dependency_changed(&mut self, name: &str) {
        let problem = self
            .direction
            .pick("the property gains a dependency", "the property loses a dependency");
        self.inquiry.fail(Step::Field(name), problem, "keep its dependencies as they were");
    }

    fn unnamed_property(&self, object: &Object, name: &str) -> Unnamed {
        let matches = |pattern: &str| {
            jsonschema::validator_for(&json!({ "pattern": pattern }))
                .is_ok_and(|test| test.is_valid(&Value::from(name)))
        };
        if let Some((_, &schema)) = object.patterns.iter().find(|(pattern, _)| matches(pattern)) {
            return Unnamed::Governed(schema);
        }
        match self.unnamed(object.additional, object.unevaluated) {
            // The registry takes a name that no pattern matches as forbidden.
            Unnamed::Open if !object.patterns.is_empty() => Unnamed::Closed,
            other => other,
        }
    }

    fn unnamed(&self, additional: Rest, unevaluated: Rest) -> Unnamed {
        match (additional, unevaluated) {
            (Rest::Schema(schema), _) => Unnamed::Governed(schema),
            (Rest::Forbidden, _) | (_, Rest::Forbidden) => Unnamed::Closed,
            (_, Rest::Schema(schema)) if !matches!(self.graph[schema].node, Node::Any) => {
                Unnamed::Governed(schema)
            }
            _ => Unnamed::Open,
        }
    }
}
