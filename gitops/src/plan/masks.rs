//! A mask that only some branches of a schema satisfy makes the records of the others bad.

use std::sync::Arc;

use penstock_rules::PartialMask;
use penstock_schema::Shape;

use super::{Code, Finding};
use crate::project::Declared;
use crate::readers::PipeReader;

/// The masks that every branch satisfied before a change, and that some branch does not after it.
pub(super) fn newly_partial(
    pipe: &PipeReader,
    old: &Arc<Shape>,
    new: &Arc<Shape>,
) -> Vec<PartialMask> {
    let (already, mut masks) = (pipe.rules.partial_masks(old), pipe.rules.partial_masks(new));
    masks.retain(|mask| !already.contains(mask));
    masks
}

pub(super) fn on_change(declared: &Declared, reader: &str, mask: &PartialMask) -> Finding {
    let PartialMask { manifest_path, path, .. } = mask;
    let message =
        format!("this adds a branch without `{path}`, which {reader} masks in {manifest_path}");
    Finding::error(Code::FieldRemoved, message).about(declared, &path.to_string()).fix(fix(mask))
}

/// Only a warning, since the Pipe may filter that branch out.
pub(super) fn on_pipe(pipe: &PipeReader, schema: &str, mask: &PartialMask) -> Finding {
    let PartialMask { manifest_path, path, .. } = mask;
    let message = format!(
        "only some branches of {schema} have `{path}`, which Pipe {} masks in {manifest_path}; the records of the others are bad",
        pipe.id
    );
    let finding = Finding::warning(Code::FieldMissing, message).at(pipe.place(manifest_path));
    Finding { field: Some(path.to_string()), ..finding.fix(fix(mask)) }
}

fn fix(mask: &PartialMask) -> String {
    format!(
        "if the branches differ on purpose, write `{}?` in the Pipe, and mask what the others call it too",
        mask.text
    )
}
