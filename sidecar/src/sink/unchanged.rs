//! What the sinks that keep unchanged values share.

use penstock_net::Failure;

/// For a record that leaves these fields unchanged, where the sink has no stored value to take them from.
pub fn nothing_to_keep(fields: &[String]) -> Failure {
    let message = "Debezium left out a value that did not change, and the sink has no row to keep it from, or none with that field";
    Failure::bad_record("UnchangedValueMissing", message)
        .with_fix("set the table's REPLICA IDENTITY to FULL, and update or snapshot the row again")
        .with_detail(fields.join(", "))
}
