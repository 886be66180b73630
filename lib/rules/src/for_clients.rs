//! Rules that judge what a client sends, before there is a Kafka record.

use crate::{
    RuleError, Rules,
    expr::{Expression, VARIABLES},
};

/// `timestamp` is the time at which the record arrived.
const KNOWN: [&str; 4] = ["value", "topic", "timestamp", "self"];

impl Rules {
    /// An error for each use of a variable that only a record in Kafka has.
    pub fn check_before_kafka(&self) -> Vec<RuleError> {
        let mut errors = Vec::new();
        for expression in self.0.expressions() {
            for (name, _) in
                VARIABLES.iter().filter(|(name, it)| !KNOWN.contains(name) && expression.uses(*it))
            {
                let message = format!(
                    "an Ingest has no `{name}`; its rules see `value`, `topic` and `timestamp`"
                );
                expression.written.refuse(message, &mut errors);
            }
        }
        errors
    }

    /// A bad record's message with each expression named only by its place.
    pub fn without_expressions(&self, message: &str) -> String {
        let replace =
            |message: String, it: &Expression| message.replace(&it.quoted(), &it.written.at);
        self.0.expressions().fold(message.into(), replace)
    }
}
