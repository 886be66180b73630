//! Words a value that does not fit its schema, for the sinks that encode with one.

use penstock_codec::read::SchemaMismatch;
use penstock_net::Failure;

/// `schema` follows "the record does not fit".
pub(super) fn failure(mismatch: &SchemaMismatch, schema: &str) -> Failure {
    let message = format!("the record does not fit {schema}: {mismatch}");
    Failure { detail: mismatch.detail(), ..Failure::bad_record("SchemaMismatch", message) }
        .with_fix("reshape it with map, or change the schema")
}
