//! The settings of the sinks that write files: Parquet and JSON Lines.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, Buffers, Description, Keeps, NamedExpression, Target};
use crate::{ByteSize, Duration, Tls};

/// Declares a sink with the fields that all lakes have. With `serde(flatten)`, a misspelled field would go unnoticed.
macro_rules! lake_sink {
    ($name:ident, $field:literal, { $($own:tt)* }) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            /// `s3://bucket/prefix`, `gs://bucket/prefix`, `az://container/prefix` or `file:///folder`.
            pub url: String,
            /// The address of a compatible service or a private endpoint. Default: the cloud's own.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub endpoint: Option<String>,
            /// The certificates to trust and to present at `endpoint`.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub tls: Option<Tls>,
            /// For S3, the bucket's region. Default: that of the AWS environment, else `us-east-1`.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub region: Option<String>,
            /// For S3, the id, ARN or alias of the KMS key that encrypts the files. Default: the bucket's own encryption.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub kms_key: Option<String>,
            /// For Azure, the storage account. Default: `AZURE_STORAGE_ACCOUNT_NAME`.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub account: Option<String>,
            /// A CEL expression that gives each record's table, as a path below `url` and above the partition folders.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub path_expression: Option<String>,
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
            $($own)*
        }

        impl $name {
            pub fn lake(&self) -> LakeSettings<'_> {
                LakeSettings {
                    field: $field,
                    url: &self.url,
                    endpoint: self.endpoint.as_deref(),
                    tls: self.tls.as_ref(),
                    region: self.region.as_deref(),
                    kms_key: self.kms_key.as_deref(),
                    account: self.account.as_deref(),
                    path_expression: self.path_expression.as_deref(),
                    partition_by_time: self.partition_by_time,
                    partition_by: &self.partition_by,
                    max_file_size: self.max_file_size,
                    max_file_age: self.max_file_age,
                }
            }
        }
    };
}

lake_sink!(ParquetSink, "parquet", {
    /// The finest unit of a timestamp column. Default: `Micros`, except for a column that the lake already has in nanoseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamps: Option<TimestampUnit>,
});

lake_sink!(JsonLinesSink, "jsonLines", {
    /// How files are compressed. The default is `Gzip`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub compression: FileCompression,
});

/// What every lake's settings have, whatever the format of its files.
#[derive(Clone, Copy, Debug)]
pub struct LakeSettings<'a> {
    /// The sink's field in the manifest.
    pub field: &'static str,
    pub url: &'a str,
    pub endpoint: Option<&'a str>,
    pub tls: Option<&'a Tls>,
    pub region: Option<&'a str>,
    pub kms_key: Option<&'a str>,
    pub account: Option<&'a str>,
    pub path_expression: Option<&'a str>,
    pub partition_by_time: TimeFolders,
    pub partition_by: &'a [PartitionField],
    pub max_file_size: Option<ByteSize>,
    pub max_file_age: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    S3,
    Google,
    Azure,
    Folder,
}

/// Under `Micros`, a value with finer digits is also kept whole in `_extra`. Spark cannot read `Nanos`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TimestampUnit {
    #[default]
    Micros,
    Nanos,
}

/// `Day` gives `dt=2026-01-31`, and `Hour` gives `dt=2026-01-31/hr=09`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TimeFolders {
    None,
    #[default]
    Day,
    Hour,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FileCompression {
    #[default]
    Gzip,
    Zstd,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PartitionField {
    /// The column that readers of the folder see.
    pub name: String,
    /// A CEL expression that gives its value, such as `value.country`.
    pub expression: String,
}

impl StoreKind {
    pub const SCHEMES: [(&str, Self); 4] =
        [("s3", Self::S3), ("gs", Self::Google), ("az", Self::Azure), ("file", Self::Folder)];

    pub fn of(url: &str) -> Option<Self> {
        let (written, _) = url.split_once(':')?;
        let found = Self::SCHEMES.iter().find(|(scheme, _)| written.eq_ignore_ascii_case(scheme));
        found.map(|(_, kind)| *kind)
    }
}

impl<'a> LakeSettings<'a> {
    pub fn store(self) -> Option<StoreKind> {
        StoreKind::of(self.url)
    }

    /// The columns that readers make of the partition folders.
    pub fn folder_names(self) -> impl Iterator<Item = &'a str> {
        let by_time: &[&str] = match self.partition_by_time {
            TimeFolders::None => &[],
            TimeFolders::Day => &["dt"],
            TimeFolders::Hour => &["dt", "hr"],
        };
        by_time.iter().copied().chain(self.partition_by.iter().map(|field| field.name.as_str()))
    }

    fn describe(self, title: &'static str) -> Description<'a> {
        let folders = self.partition_by.iter().enumerate().map(|(index, field)| NamedExpression {
            list: "partitionBy",
            index,
            name: &field.name,
            expression: &field.expression,
        });
        Description {
            field: self.field,
            title,
            address: Address::Storage(self.url),
            target: self.path_expression.map(|expression| (Target::Path, expression)),
            named: folders.collect(),
            keeps: Keeps::EveryRecordOnce,
            buffers: Buffers::OpenFiles,
            ..Description::default()
        }
    }
}

impl ParquetSink {
    pub(super) fn describe(&self) -> Description<'_> {
        Description { needs_shape: true, takes_datums: true, ..self.lake().describe("Parquet") }
    }
}

impl JsonLinesSink {
    pub(super) fn describe(&self) -> Description<'_> {
        self.lake().describe("JSON Lines")
    }
}
