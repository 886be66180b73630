//! What a team says that it reads, in a policy that the subject's owner does not edit.

use penstock_crds::{Consumer, SchemaPolicy};
use penstock_manifest::Document;

use super::{Origin, Project};
use crate::readers::id_of;

/// One entry of a policy's `consumes`.
#[derive(Clone)]
pub(crate) struct Consumed {
    pub subject: String,
    pub consumer: Consumer,
    /// The policy that lists it, as `namespace/name`.
    pub policy: String,
    pub connection: Option<String>,
    pub origin: Origin,
    /// It comes from a cluster, and not from the policies that are being judged.
    pub is_foreign: bool,
}

impl Consumed {
    pub(super) fn of(policy: &SchemaPolicy, document: Option<&Document>) -> Vec<Self> {
        let spec = &policy.spec;
        let owner_contact = spec.owner.as_ref().and_then(|owner| owner.contact.clone());
        let entries = spec.consumes.iter().cloned().enumerate().map(|(index, entry)| Self {
            subject: entry.subject,
            consumer: Consumer {
                name: entry.name,
                contact: entry.contact.or(owner_contact.clone()),
                fields: entry.fields,
                message_type: entry.message_type,
            },
            policy: id_of(&policy.metadata),
            is_foreign: false,
            connection: spec.connection.clone(),
            origin: Origin::new(document, format!("spec.consumes[{index}]"), None),
        });
        entries.collect()
    }
}

impl Project {
    /// Adds the `consumes` of a cluster's policies. A policy whose `consumes` the project has counts as it has them.
    pub fn add_consumers<'a>(&mut self, policies: impl IntoIterator<Item = &'a SchemaPolicy>) {
        let mut added: Vec<_> =
            policies.into_iter().flat_map(|it| Consumed::of(it, None)).collect();
        added.retain(|theirs| self.consumed.iter().all(|own| own.policy != theirs.policy));
        self.consumed.extend(added.into_iter().map(|it| Consumed { is_foreign: true, ..it }));
    }
}
