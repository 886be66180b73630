//! JSON Lines as a lake's file format: a record's value on each line.

mod file;
mod line;

use penstock_crds::{FileCompression, JsonLinesSink};
use penstock_net::Failure;

use self::{file::LinesFile, line::Lines};
use super::lake::format::{Format, Row};

pub(super) struct JsonLines {
    compression: FileCompression,
    lines: Lines,
}

impl JsonLines {
    pub fn new(settings: &JsonLinesSink) -> Self {
        Self { compression: settings.compression, lines: Lines::new(settings.lake()) }
    }
}

impl Format for JsonLines {
    type Table = ();
    type File = LinesFile;

    fn ending(&self) -> &'static str {
        match self.compression {
            FileCompression::Gzip => "jsonl.gz",
            FileCompression::Zstd => "jsonl.zst",
            FileCompression::None => "jsonl",
        }
    }

    fn append(
        &mut self,
        (): &mut (),
        files: &mut Vec<LinesFile>,
        row: Row<'_>,
    ) -> Result<(), Failure> {
        files.resize_with(1, || LinesFile::new(self.compression));
        files[0].append(|out| match row.delete_fields.filter(|_| row.json.is_none()) {
            Some(fields) => self.lines.write_delete(fields, row.key, out),
            None => self.lines.write(row.json, row.key, out),
        });
        Ok(())
    }
}
