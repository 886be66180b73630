//! The ways in which a record names its schema.

use std::fmt;
use std::sync::Arc;

use uuid::Uuid;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SchemaId {
    /// Confluent's four bytes.
    Id(u32),
    Guid(Uuid),
    /// Apicurio's number for one version of an artifact.
    GlobalId(u64),
    /// Apicurio's number for one text, which several versions may share.
    ContentId(u64),
    /// One of those two, in front of a record. The connection says which.
    GlobalOrContentId(u64),
    /// Apicurio's SHA-256 of a text, in hexadecimal.
    ContentHash(Arc<str>),
    Artifact(Arc<ArtifactVersion>),
    /// The id of a schema version in AWS Glue.
    Glue(Uuid),
}

/// A version in Apicurio, by name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ArtifactVersion {
    pub group: Option<String>,
    pub artifact: String,
    pub version: String,
}

/// Follows the word "schema".
impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::GlobalOrContentId(id) => id.fmt(f),
            Self::Guid(uuid) | Self::Glue(uuid) => uuid.fmt(f),
            Self::GlobalId(id) => write!(f, "with global id {id}"),
            Self::ContentId(id) => write!(f, "with content id {id}"),
            Self::ContentHash(hash) => write!(f, "with content hash {hash}"),
            // The names are a record's own text, which no message quotes.
            Self::Artifact(_) => {
                f.write_str("with the artifact and version in the record's headers")
            }
        }
    }
}
