//! Fetches schemas through Apicurio's own API, which alone knows all the ids that its serializers write.

use penstock_codec::{ApicurioIds, ArtifactVersion, RegistryKind, SchemaId};
use penstock_net::{Class, Failure, StatusCode};
use penstock_schema::{Reference, SchemaSource, SchemaType};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Contract, Registry, Resolved,
    client::{Call, Reply},
    walk::{Walk, unusable},
};

const DEFAULT_GROUP: &str = "default";
/// The most artifacts or versions that are looked through for a subject and a version to show.
const LISTED: &str = "1000";

/// What the API keeps a text under.
#[derive(Clone, Copy)]
pub(crate) enum Key<'a> {
    Global(u64),
    Content(u64),
    Hash(&'a str),
}

#[derive(Deserialize)]
struct Artifacts {
    artifacts: Vec<Artifact>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Artifact {
    group_id: Option<String>,
    id: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct Versions {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    version: String,
    global_id: u64,
    content_id: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Link {
    name: String,
    group_id: Option<String>,
    artifact_id: String,
    version: Option<String>,
}

impl Registry {
    /// `None` if the registry has no such schema. `subject` is the artifact that the record's topic suggests.
    pub(crate) async fn resolve_in_apicurio(
        &self,
        id: &SchemaId,
        subject: &str,
    ) -> Result<Option<Resolved>, Failure> {
        let key = match id {
            SchemaId::GlobalId(id) => Key::Global(*id),
            SchemaId::ContentId(id) => Key::Content(*id),
            SchemaId::ContentHash(hash) => Key::Hash(hash),
            SchemaId::Artifact(name) => match self.global_id_of(name).await? {
                Some(id) => Key::Global(id),
                None => return Ok(None),
            },
            SchemaId::GlobalOrContentId(id) => return self.resolve_by_setting(*id, subject).await,
            SchemaId::Id(_) | SchemaId::Guid(_) | SchemaId::Glue(_) => return Ok(None),
        };
        self.resolve_key(key, subject).await
    }

    async fn resolve_by_setting(
        &self,
        id: u64,
        subject: &str,
    ) -> Result<Option<Resolved>, Failure> {
        let (global, content) = (Key::Global(id), Key::Content(id));
        match self.kind() {
            RegistryKind::Apicurio(Some(ApicurioIds::Content)) => {
                self.resolve_key(content, subject).await
            }
            // Confluent's serializers and the Kafka sink write content ids, and may share the connection.
            RegistryKind::Apicurio(Some(ApicurioIds::Global)) => {
                let resolved = self.resolve_key(global, subject).await?;
                self.rule_out(content, subject, resolved.as_ref()).await.map(|()| resolved)
            }
            _ if self.text(global).await?.is_none() && self.text(content).await?.is_none() => {
                Ok(None)
            }
            _ => Err(ambiguous(format!(
                "a record has Apicurio's 8-byte id {id} in front, which may be a global id or a content id"
            ))),
        }
    }

    async fn resolve_key(&self, key: Key<'_>, subject: &str) -> Result<Option<Resolved>, Failure> {
        let Some(text) = self.text(key).await? else { return Ok(None) };
        let home = self.artifact_with(key, subject).await?;
        let mut walk = Walk::default();
        let source = match home.as_ref().map_or_else(|| Some(type_of(&text)), Artifact::schema_type)
        {
            Some(schema_type) => self.with_references(&mut walk, key, schema_type, text, 0).await?,
            // Such as the schema of a Kafka Connect converter, whose records are JSON.
            None => SchemaSource {
                schema_type: SchemaType::Json,
                text: "{}".into(),
                references: Vec::new(),
            },
        };
        let version = match &home {
            Some(home) => self.version_with(key, home).await?,
            None => None,
        };
        Ok(Some(Resolved {
            source,
            bytes: walk.bytes,
            id: key.number().and_then(|(_, id)| id.try_into().ok()),
            subject: home.map(|home| home.id),
            version,
            contract: Contract::default(),
        }))
    }

    /// Fails if an id belongs to the topic's `subject` only as the `other` kind than the one that it was `taken` for.
    pub(crate) async fn rule_out(
        &self,
        other: Key<'_>,
        subject: &str,
        taken: Option<&Resolved>,
    ) -> Result<(), Failure> {
        if taken.is_some_and(|found| found.subject.as_deref() == Some(subject)) {
            return Ok(());
        }
        let home = self.artifact_with(other, subject).await?.filter(|home| home.id == subject);
        let (Some(home), Some((kind, id))) = (home, other.number()) else { return Ok(()) };
        let versions = self.versions_of(&home).await?;
        match versions.iter().find(|it| other.names(it) && it.content_id != Some(it.global_id)) {
            Some(Version { version, .. }) => Err(ambiguous(format!(
                "id {id} belongs to {subject} only as the {kind} of version {version}, and was taken for the other kind"
            ))),
            None => Ok(()),
        }
    }

    async fn text(&self, key: Key<'_>) -> Result<Option<String>, Failure> {
        let (kind, id) = key.path();
        let reply = self.call(Call::get_native(["ids", kind, &id])).await?;
        if says_not_found(&reply) { Ok(None) } else { reply.text().map(Some) }
    }

    async fn global_id_of(&self, name: &ArtifactVersion) -> Result<Option<u64>, Failure> {
        let group = name.group.as_deref().unwrap_or(DEFAULT_GROUP);
        let path =
            ["groups", group, "artifacts", &name.artifact, "versions", &name.version, "meta"];
        let reply = self.call(Call::get_native(path)).await?;
        // The names may be a record's, so a 400 for their spelling is about that record alone.
        if says_not_found(&reply) || reply.status() == StatusCode::BAD_REQUEST {
            return Ok(None);
        }
        Ok(Some(reply.json::<Version>()?.global_id))
    }

    async fn with_references(
        &self,
        walk: &mut Walk<ArtifactVersion>,
        key: Key<'_>,
        schema_type: SchemaType,
        text: String,
        depth: usize,
    ) -> Result<SchemaSource, Failure> {
        walk.count(&text)?;
        let (kind, id) = key.path();
        // Before version 2.2 there are no references, and no such call.
        let reply = self.call(Call::get_native(["ids", kind, &id, "references"])).await?;
        let mut references = Vec::new();
        for link in reply.json_unless_unknown::<Vec<Link>>()?.unwrap_or_default() {
            let version = link.version.unwrap_or_else(|| "latest".into());
            let target =
                ArtifactVersion { group: link.group_id, artifact: link.artifact_id, version };
            let source = match walk.enter(&target, &target.artifact, depth)? {
                Some(fetched) => fetched,
                None => {
                    let ArtifactVersion { artifact, version, .. } = &target;
                    let lacking = || {
                        unusable(format!(
                            "need version {version} of {artifact}, which the registry lacks"
                        ))
                    };
                    let key = Key::Global(self.global_id_of(&target).await?.ok_or_else(lacking)?);
                    let text = self.text(key).await?.ok_or_else(lacking)?;
                    let source =
                        Box::pin(self.with_references(walk, key, schema_type, text, depth + 1))
                            .await?;
                    walk.leave(target, source)
                }
            };
            references.push(Reference { name: link.name, source });
        }
        Ok(SchemaSource { schema_type, text, references })
    }

    /// The topic's own artifact, if several hold the text.
    async fn artifact_with(
        &self,
        key: Key<'_>,
        subject: &str,
    ) -> Result<Option<Artifact>, Failure> {
        let Some((filter, id)) = key.number() else { return Ok(None) };
        let id = id.to_string();
        let call = Call::get_native(["search", "artifacts"]).query(filter, Some(&id));
        let found = self.listing::<Artifacts>(call).await?.into_iter().flat_map(|it| it.artifacts);
        Ok(found.min_by_key(|artifact| (artifact.id != subject, artifact.id.clone())))
    }

    async fn version_with(&self, key: Key<'_>, home: &Artifact) -> Result<Option<u32>, Failure> {
        let versions = self.versions_of(home).await?;
        Ok(versions
            .iter()
            .find(|version| key.names(version))
            .and_then(|it| it.version.parse().ok()))
    }

    async fn versions_of(&self, artifact: &Artifact) -> Result<Vec<Version>, Failure> {
        let group = artifact.group_id.as_deref().unwrap_or(DEFAULT_GROUP);
        let call = Call::get_native(["groups", group, "artifacts", &artifact.id, "versions"]);
        Ok(self.listing::<Versions>(call).await?.map(|it| it.versions).unwrap_or_default())
    }

    /// Records can be decoded without a listing, so credentials that do not cover it are no failure.
    async fn listing<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<Option<T>, Failure> {
        match self.call(call.query("limit", Some(LISTED))).await?.json() {
            Err(failure) if failure.class == Class::Outage => Err(failure),
            listed => Ok(listed.ok()),
        }
    }
}

impl Key<'_> {
    /// Ids are signed. The registry would answer a larger number as it does a wrong path, which holds the partition.
    fn path(self) -> (&'static str, String) {
        match self {
            Self::Global(id) => ("globalIds", id.min(i64::MAX as u64).to_string()),
            Self::Content(id) => ("contentIds", id.min(i64::MAX as u64).to_string()),
            Self::Hash(hash) => ("contentHashes", hash.into()),
        }
    }

    /// The id, and the parameter that searches by it.
    fn number(self) -> Option<(&'static str, u64)> {
        match self {
            Self::Global(id) => Some(("globalId", id)),
            Self::Content(id) => Some(("contentId", id)),
            Self::Hash(_) => None,
        }
    }

    fn names(self, version: &Version) -> bool {
        match self {
            Self::Global(id) => version.global_id == id,
            Self::Content(id) => version.content_id == Some(id),
            Self::Hash(_) => false,
        }
    }
}

impl Artifact {
    fn schema_type(&self) -> Option<SchemaType> {
        match &*self.kind {
            "AVRO" => Some(SchemaType::Avro),
            "PROTOBUF" => Some(SchemaType::Protobuf),
            "JSON" => Some(SchemaType::Json),
            _ => None,
        }
    }
}

/// For a text whose artifact is not known. A schema that is only a string is Avro's.
fn type_of(text: &str) -> SchemaType {
    let Ok(schema) = serde_json::from_str::<Value>(text) else { return SchemaType::Protobuf };
    let is_avro = schema.is_string()
        || schema.is_array()
        || schema.get("$schema").is_none()
            && matches!(schema["type"].as_str(), Some(kind) if !["object", "number", "integer"].contains(&kind));
    if is_avro { SchemaType::Avro } else { SchemaType::Json }
}

/// Any other 404 may be a proxy's, or a wrong path's.
fn says_not_found(reply: &Reply<'_>) -> bool {
    const MISSING: [&str; 4] = ["Artifact", "Content", "Group", "Version"];
    let name = || reply.error().name.unwrap_or_default();
    reply.status() == StatusCode::NOT_FOUND
        && name().strip_suffix("NotFoundException").is_some_and(|what| MISSING.contains(&what))
}

fn ambiguous(message: String) -> Failure {
    Failure::misconfiguration(
        "SchemaIdAmbiguous",
        message,
        "set registry.apicurioIds to the producer's apicurio.registry.use-id: Global is the default of Apicurio 2's \
         serializers, and Content that of Apicurio 3's and of Confluent's",
    )
}
