//! Fetches a schema together with everything that it refers to.

use std::sync::Arc;

use penstock_codec::RegistryKind;
use penstock_net::Failure;
use penstock_schema::{Reference, SchemaSource};
use serde::Deserialize;

use crate::{
    Body, Contract, FORBIDDEN, Registered, Registry, SchemaId, Version,
    apicurio::Key,
    client::Call,
    in_context_of,
    read::NO_SCHEMA,
    split_context,
    walk::{Walk, unusable},
};

/// The reason of the failure for an id that the registry lacks.
pub const UNKNOWN_SCHEMA: &str = "UnknownSchema";

/// A schema that is ready to parse, and where the registry keeps it, as far as it says.
#[derive(Clone, Debug)]
pub struct Resolved {
    pub source: SchemaSource,
    /// The length of all its texts.
    pub bytes: usize,
    pub id: Option<u32>,
    pub subject: Option<String>,
    pub version: Option<u32>,
    pub contract: Contract,
}

#[derive(Deserialize)]
struct Found {
    id: Option<u32>,
    subject: Option<String>,
    version: Option<u32>,
    #[serde(flatten)]
    body: Body,
}

#[derive(Deserialize)]
struct Use {
    subject: String,
    version: u32,
}

impl Registry {
    /// `subject` is the one that the record's topic suggests: ids are unique only within a context, which the registry
    /// finds from it. The failure is a bad record only if the registry lacks the schema or a reference, or a limit is passed.
    pub async fn resolve_id(&self, id: &SchemaId, subject: &str) -> Result<Resolved, Failure> {
        let resolved = match (id, self.glue()) {
            (SchemaId::Glue(version), Some(glue)) => {
                glue.schema_version(&version.to_string()).await?
            }
            (SchemaId::Id(number), _) if self.kind() == RegistryKind::Apicurio(None) => {
                let resolved = self.resolve_in_confluent_api(id, subject).await?;
                // That API takes it for a content id, but Apicurio 2's serializers write a global id by default.
                self.rule_out(Key::Global((*number).into()), subject, resolved.as_ref()).await?;
                resolved
            }
            (SchemaId::Id(_) | SchemaId::Guid(_), _) => {
                self.resolve_in_confluent_api(id, subject).await?
            }
            _ => self.resolve_in_apicurio(id, subject).await?,
        };
        resolved.ok_or_else(|| {
            Failure::bad_record(UNKNOWN_SCHEMA, format!("the registry has no schema {id}"))
                .with_fix("check that it is the registry that the producer uses")
        })
    }

    async fn resolve_in_confluent_api(
        &self,
        id: &SchemaId,
        subject: &str,
    ) -> Result<Option<Resolved>, Failure> {
        let Some(mut found) = self.find(id, subject).await? else { return Ok(None) };
        if let SchemaId::Id(id) = id {
            found.id = Some(*id);
        }
        if let (Some(id), None) = (found.id, found.version) {
            let home = self.home(id, subject).await?;
            (found.subject, found.version) = home.map(|home| (home.subject, home.version)).unzip();
        }
        self.resolve(found).await.map(Some)
    }

    /// `None` if there is no such version. A pinned one is found even after a soft delete.
    pub async fn resolve_version(
        &self,
        subject: &str,
        version: Version,
    ) -> Result<Option<Resolved>, Failure> {
        let held = self.version_in_any_context(subject, version, version != Version::Latest);
        let Some(held) = held.await? else {
            return Ok(None);
        };
        let found = Found {
            id: Some(held.id),
            subject: Some(holder(subject, &held)),
            version: Some(held.version),
            body: held.body,
        };
        self.resolve(found).await.map(Some)
    }

    async fn resolve(&self, found: Found) -> Result<Resolved, Failure> {
        let Found { id, subject, version, mut body } = found;
        let contract = std::mem::take(&mut body.contract);
        let mut walk = Walk::default();
        let source =
            self.source(&mut walk, body, subject.as_deref().unwrap_or_default(), 0).await?;
        Ok(Resolved { source, bytes: walk.bytes, id, subject, version, contract })
    }

    async fn find(&self, id: &SchemaId, subject: &str) -> Result<Option<Found>, Failure> {
        let text = id.to_string();
        let ask = async |kind, subject| {
            let reply =
                self.call(Call::get(["schemas", kind, &text]).query("subject", subject)).await?;
            reply.json_unless_lacking(&[NO_SCHEMA])
        };
        match id {
            SchemaId::Guid(_) => ask("guids", None).await,
            // Ids are signed. A registry answers a larger number as it would a wrong path, which holds the partition.
            SchemaId::Id(id) if i32::try_from(*id).is_err() => Ok(None),
            // Some registries take the subject as a filter, and a producer may have named its subjects otherwise.
            _ => match ask("ids", Some(subject)).await {
                Err(failure) if failure.reason != FORBIDDEN => Err(failure),
                Ok(Some(found)) => Ok(Some(found)),
                _ => ask("ids", None).await,
            },
        }
    }

    /// The subject and version that hold an id. Not every registry tells, and not to everyone.
    async fn home(&self, id: u32, subject: &str) -> Result<Option<Use>, Failure> {
        let id = id.to_string();
        let reply = self
            .call(Call::get(["schemas", "ids", &id, "versions"]).query("subject", Some(subject)))
            .await?;
        let uses: Vec<Use> = reply.json().unwrap_or_default();
        let rank =
            |it: &Use| (split_context(&it.subject).1 != subject, it.subject.clone(), it.version);
        Ok(uses.into_iter().min_by_key(rank))
    }
}

/// The subject in whose context a version's references are: the registry's name for it, if that has a context.
fn holder(asked: &str, held: &Registered) -> String {
    if split_context(&held.subject).0.is_empty() { asked.into() } else { held.subject.clone() }
}

impl Registry {
    async fn source(
        &self,
        walk: &mut Walk<(String, Version)>,
        body: Body,
        subject: &str,
        depth: usize,
    ) -> Result<SchemaSource, Failure> {
        walk.count(&body.schema)?;
        let mut references = Vec::new();
        for reference in body.references {
            let target = in_context_of(subject, &reference.subject);
            let version = u32::try_from(reference.version).map_or(Version::Latest, Version::Number);
            references.push(Reference {
                name: reference.name,
                source: self.reference(walk, target, version, depth).await?,
            });
        }
        Ok(SchemaSource { schema_type: body.schema_type, text: body.schema, references })
    }

    async fn reference(
        &self,
        walk: &mut Walk<(String, Version)>,
        subject: String,
        version: Version,
        depth: usize,
    ) -> Result<Arc<SchemaSource>, Failure> {
        let key = (subject.clone(), version);
        if let Some(fetched) = walk.enter(&key, &subject, depth)? {
            return Ok(fetched);
        }
        // A soft-deleted version still backs the records that were written with it.
        let held =
            self.version_in_any_context(&subject, version, version != Version::Latest).await?;
        let held = held.ok_or_else(|| {
            unusable(format!("need version {version} of {subject}, which the registry lacks"))
        })?;
        let holder = holder(&subject, &held);
        let source = Box::pin(self.source(walk, held.body, &holder, depth + 1)).await?;
        Ok(walk.leave(key, source))
    }
}
