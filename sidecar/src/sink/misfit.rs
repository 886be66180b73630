//! Words a value that does not fit its schema, for the sinks that encode with one.

use penstock_codec::read::Misfit;
use penstock_net::Failure;

/// `schema` follows "the record does not fit".
pub(super) fn failure(misfit: &Misfit, schema: &str) -> Failure {
    let failure = Failure::bad_record(
        "SchemaMismatch",
        format!("the record does not fit {schema}: {misfit}"),
    )
    .with_fix("reshape it with map, or change the schema");
    match misfit.unknown_member() {
        Some(name) => failure.with_detail(format!("the field is {name:?}")),
        None => failure,
    }
}
