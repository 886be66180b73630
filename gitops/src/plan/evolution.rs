//! A changed schema against the subject's earlier versions.

use penstock_crds::WaivedChange;
use penstock_schema::Schema;
use penstock_schema::compat::{self, HazardKind, Level};

use super::{Code, Finding};
use crate::history::{History, Sources};
use crate::reading::Reader;
use crate::resolve::{Resolved, Standing};

/// Each version's number and schema, oldest first.
pub(super) struct Earlier(Vec<(u32, Schema)>);

impl Earlier {
    /// A version that cannot be parsed is an error only if the level covers it.
    pub fn parse(
        subject: &str,
        level: Level,
        history: &History,
        sources: &mut Sources,
    ) -> Result<Self, String> {
        let versions = history.versions(subject);
        let mut parsed = Vec::new();
        for (index, version) in versions.iter().enumerate() {
            let covered =
                level.is_transitive() || (level != Level::None && index + 1 == versions.len());
            match sources.parse(subject, version) {
                Ok(schema) => parsed.push((version.version, schema)),
                Err(message) if covered => return Err(message),
                Err(_) => {}
            }
        }
        Ok(Self(parsed))
    }

    pub fn latest(&self) -> Option<&Schema> {
        self.0.last().map(|(_, schema)| schema)
    }

    pub fn judge(&self, subject: &Resolved, level: Level, readers: &[Reader]) -> Vec<Finding> {
        let (declared, earlier) =
            (subject.declared, Vec::from_iter(self.0.iter().map(|(_, schema)| schema)));
        let breaks = compat::check(level, &earlier, &subject.schema).into_iter().map(|found| {
            let message =
                format!("{} ({level}, against version {})", found.detail, self.0[found.against].0);
            Finding::error(Code::Incompatible, message)
                .about(declared, &found.detail.path)
                .fix(found.detail.remedy)
        });
        let records = message_types(subject, readers);
        let records: Vec<_> = records.iter().map(String::as_str).collect();
        let hazards =
            compat::hazards(&earlier, &subject.schema, &records).into_iter().map(|hazard| {
                let change = match hazard.kind {
                    HazardKind::DecimalScale => WaivedChange::DecimalScale,
                    HazardKind::TimeUnit => WaivedChange::TimeUnit,
                    HazardKind::LogicalType => WaivedChange::LogicalType,
                    HazardKind::FieldRenamed => WaivedChange::FieldRenamed,
                    HazardKind::FieldRenumbered => WaivedChange::FieldRenumbered,
                    HazardKind::NumberReused => WaivedChange::NumberReused,
                    HazardKind::IntegerRange => WaivedChange::IntegerRange,
                };
                let finding = Finding::error(Code::Waivable(change), hazard.detail.to_string());
                finding
                    .about(declared, &hazard.detail.path)
                    .fix(hazard.detail.remedy)
                    .unless_waived(declared)
            });
        breaks.chain(hazards).collect()
    }
}

/// The Protobuf messages that the subject's records may be, to it or to any reader.
fn message_types(subject: &Resolved, readers: &[Reader]) -> Vec<String> {
    let Schema::Protobuf(protobuf) = &subject.schema else { return Vec::new() };
    let own = match &subject.declared.spec.message_type {
        Some(name) => vec![name.clone()],
        None => protobuf.file.messages().map(|it| it.full_name().into()).collect(),
    };
    own.into_iter().chain(readers.iter().filter_map(|it| Some(it.message_type?.into()))).collect()
}

pub(super) fn going_back(subject: &Resolved, history: &History) -> Option<Finding> {
    let Standing::Older(version) = subject.standing else { return None };
    let latest = history.latest(subject.declared.name())?.version;
    let message = format!(
        "this schema is version {version}, and the latest is {latest}: a registry answers it with its old id, and keeps {latest} as the latest"
    );
    let fix = format!(
        "declare version {latest}; or, to go back, make this a new schema by changing a doc, or soft-delete the later versions"
    );
    Some(Finding::error(Code::OlderSchema, message).about(subject.declared, "").fix(fix))
}
