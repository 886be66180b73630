//! The Parquet sink's settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, Buffers, Description, Keeps, NamedExpression};
use crate::{ByteSize, Duration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ParquetSink {
    /// `s3://bucket/prefix` or `file:///folder`.
    pub url: String,
    /// The address of an S3-compatible service. Default: Amazon S3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The bucket's region. Default: that of the AWS environment, else `us-east-1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// Folders by the record's Kafka timestamp, in UTC. The default is `Day`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub partition_by_time: TimeFolders,
    /// Further folders, below those by time, each written `name=value`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub partition_by: Vec<PartitionField>,
    /// A partition's files are published once one of them is this large. Default: `128Mi`. A full memory budget publishes them sooner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_file_size: Option<ByteSize>,
    /// A partition's files are published once the first of them has been open this long. Default: `5m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_file_age: Option<Duration>,
}

/// `Day` gives `dt=2026-01-31`, and `Hour` gives `dt=2026-01-31/hr=09`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TimeFolders {
    None,
    #[default]
    Day,
    Hour,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PartitionField {
    /// The column that readers of the folder see.
    pub name: String,
    /// A CEL expression that gives its value, such as `value.country`.
    pub expression: String,
}

impl ParquetSink {
    pub(super) fn describe(&self) -> Description<'_> {
        let folders = self.partition_by.iter().enumerate().map(|(index, field)| NamedExpression {
            list: "partitionBy",
            index,
            name: &field.name,
            expression: &field.expression,
        });
        Description {
            field: "parquet",
            title: "Parquet",
            address: Address::Storage(&self.url),
            named: folders.collect(),
            needs_shape: true,
            keeps: Keeps::EveryRecordOnce,
            buffers: Buffers::OpenFiles,
            ..Description::default()
        }
    }
}
