//! Avro's own JSON encoding to its binary one, so that both are decoded by one plan and give the same JSON.

use std::sync::{Arc, OnceLock};

use penstock_schema::avro::{AvroSchema, Type};

use super::{AvroEncoder, EFFORT_PER_BYTE, MIN_EFFORT, Writer};
use crate::encode::zigzag;
use crate::read::{Problem, Reader, SchemaMismatch};
use crate::{DecodeError, MAX_DECODED_BYTES};

pub(crate) struct AvroFromJson {
    schema: Arc<AvroSchema>,
    /// Made on first use, since few producers write JSON.
    encoder: OnceLock<AvroEncoder>,
}

impl AvroFromJson {
    pub(crate) fn new(schema: Arc<AvroSchema>) -> Self {
        Self { schema, encoder: OnceLock::new() }
    }

    pub(crate) fn is_bare_bytes(&self) -> bool {
        matches!(self.schema.root, Type::Bytes(_))
    }

    pub(crate) fn to_binary(&self, json: &[u8]) -> Result<Vec<u8>, DecodeError> {
        if json.len() > MAX_DECODED_BYTES {
            return Err(DecodeError::too_large());
        }
        let AvroEncoder { schema, names } =
            self.encoder.get_or_init(|| AvroEncoder::new(self.schema.clone()));
        let (mut out, effort) = (Vec::new(), MIN_EFFORT + json.len() * EFFORT_PER_BYTE);
        let mut writer = Writer {
            schema,
            names,
            out: &mut out,
            effort,
            filled: 0,
            in_default: true,
            is_tagged: true,
        };
        let written = Reader::new(json).and_then(|mut reader| {
            writer.value(&schema.root, &mut reader, 0)?;
            reader.finish()
        });
        match written {
            Ok(()) => Ok(out),
            Err(mismatch) => Err(DecodeError::new(format!(
                "the record is not in Avro's JSON encoding: {mismatch}"
            ))),
        }
    }
}

impl std::fmt::Debug for AvroFromJson {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("AvroFromJson").finish_non_exhaustive()
    }
}

impl Writer<'_> {
    /// A union's value: null, or an object whose one member is named for the branch.
    pub(super) fn tagged(
        &mut self,
        branches: &[Type],
        json: &mut Reader<'_>,
        depth: usize,
    ) -> Result<(), SchemaMismatch> {
        let schema = self.schema;
        let branch = |name: &str| {
            branches.iter().position(|ty| schema.type_name(ty) == name).ok_or(Problem::NoBranch)
        };
        if json.null()? {
            zigzag(branch("null")? as i64, self.out);
            return Ok(());
        }
        let members = json.object(|json, name| {
            let at = branch(&name)?;
            zigzag(at as i64, self.out);
            self.value(&branches[at], json, depth)
        })?;
        if members == 1 { Ok(()) } else { Err(Problem::NoBranch.into()) }
    }
}
