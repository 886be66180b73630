//! The folder of a record: its table's root, then Hive-style partitions. Text from a record is escaped, so that it is
//! always one folder's name.

use jiff::{Timestamp, tz::TimeZone};
use penstock_crds::{LakeSettings, TimeFolders};
use penstock_net::Failure;
use percent_encoding::percent_encode_byte;

use super::recovery::publication_of;

/// Hive's spelling of null.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
/// What file systems allow a name.
const MAX_NAME_BYTES: usize = 255;
/// S3 allows a key 1024 bytes, which must also hold the URL's prefix, the staging folder and the file's name.
const MAX_FOLDER_BYTES: usize = 600;
const MILLIS_PER_HOUR: i64 = 3_600_000;
/// Kafka timestamps in the years 1 to 9999, less the last days, which the calendar library lacks.
const DATED: std::ops::Range<i64> = -62_135_596_800_000..253_402_128_000_000;

pub(super) struct Folders {
    by_time: TimeFolders,
    names: Vec<String>,
    /// The latest folder.
    path: String,
    hour: Option<i64>,
    /// The folders by time, for `hour`.
    time: String,
}

/// Both are empty, or end in a slash.
#[derive(Clone, Copy, Debug)]
pub(super) struct Folder<'a> {
    pub path: &'a str,
    /// The start of `path` that `pathExpression` gave.
    pub table: &'a str,
}

impl Folders {
    pub fn new(settings: LakeSettings<'_>) -> Self {
        let names = settings.partition_by.iter().map(|field| field.name.clone()).collect();
        Self {
            by_time: settings.partition_by_time,
            names,
            path: String::new(),
            hour: None,
            time: String::new(),
        }
    }

    /// `table` are the segments of `pathExpression`, and `values` those of `partitionBy`.
    pub fn of(
        &mut self,
        table: &[String],
        timestamp: Option<i64>,
        values: &[Option<String>],
    ) -> Result<Folder<'_>, Failure> {
        // A record with no usable time goes by the clock, since pyarrow cannot open a lake whose every `dt` is null.
        let millis = timestamp.filter(|millis| DATED.contains(millis));
        let millis = millis.unwrap_or_else(|| Timestamp::now().as_millisecond());
        let hour = millis.div_euclid(MILLIS_PER_HOUR);
        if Some(hour) != self.hour {
            self.start_hour(hour);
        }
        self.path.clear();
        for segment in table {
            let start = self.path.len();
            escape_segment(segment, &mut self.path);
            end_name(&mut self.path, start).ok_or_else(|| too_long("pathExpression"))?;
        }
        let table_length = self.path.len();
        self.path.push_str(&self.time);
        for (place, name) in self.names.iter().enumerate() {
            let start = self.path.len();
            self.path.extend([name, "="]);
            let value =
                values.get(place).and_then(Option::as_deref).filter(|value| !value.is_empty());
            escape(value.unwrap_or(NO_VALUE), &mut self.path);
            end_name(&mut self.path, start)
                .ok_or_else(|| too_long(&format!("partitionBy {name}")))?;
        }
        Ok(Folder { path: &self.path, table: &self.path[..table_length] })
    }

    fn start_hour(&mut self, hour: i64) {
        let time =
            TimeZone::UTC.to_datetime(Timestamp::from_second(hour * 3600).unwrap_or_default());
        let part = |format: &str| time.strftime(format).to_string();
        self.time = match self.by_time {
            TimeFolders::None => String::new(),
            TimeFolders::Day => format!("dt={}/", part("%F")),
            TimeFolders::Hour => format!("dt={}/hr={}/", part("%F"), part("%H")),
        };
        self.hour = Some(hour);
    }
}

/// Ends the folder's name that began at `start`, unless it or the path is too long.
fn end_name(path: &mut String, start: usize) -> Option<()> {
    let fits = path.len() - start <= MAX_NAME_BYTES && path.len() <= MAX_FOLDER_BYTES;
    fits.then(|| path.push('/'))
}

fn too_long(expression: &str) -> Failure {
    let message = format!("the value of {expression} is too long for a folder's name");
    Failure::bad_record("PathTooLong", message).with_fix("shorten it in the expression")
}

/// The rules give no empty segment. No escaped one starts with `_` or `.`, so none is `..`, `_staging` or a name that readers skip. Nor can it be the name
/// of one of the sink's files, or end in a dot, which Azure drops.
fn escape_segment(segment: &str, out: &mut String) {
    let mut rest = segment;
    let first_part = segment.split('/').next().unwrap_or_default();
    let is_like_a_file = segment.starts_with("part-") && publication_of(first_part).is_some();
    if segment.starts_with(['_', '.']) || is_like_a_file {
        out.push_str(percent_encode_byte(segment.as_bytes()[0]));
        rest = &segment[1..];
    }
    escape(rest, out);
    if rest.ends_with('.') {
        out.pop();
        out.push_str(percent_encode_byte(b'.'));
    }
}

/// Letters beyond ASCII stay as they are, because Hive and Spark decode each `%XX` as a letter of its own. The
/// exceptions are those that a bucket's XML listing would not give back as they were.
fn escape(value: &str, out: &mut String) {
    for letter in value.chars() {
        let is_kept = match letter {
            '-' | '_' | '.' => true,
            '\u{2028}' | '\u{fffe}' | '\u{ffff}' => false,
            _ => letter.is_ascii_alphanumeric() || !(letter.is_ascii() || letter.is_control()),
        };
        if is_kept {
            out.push(letter);
        } else {
            out.extend(letter.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte));
        }
    }
}

#[cfg(test)]
mod tests {
    use penstock_crds::{ParquetSink, PartitionField};

    use super::*;

    fn by_hour_and_country() -> Folders {
        let partition_by = vec![PartitionField { name: "country".into(), ..Default::default() }];
        Folders::new(
            ParquetSink {
                partition_by_time: TimeFolders::Hour,
                partition_by,
                ..Default::default()
            }
            .lake(),
        )
    }

    #[test]
    fn a_value_cannot_leave_its_folder() {
        let mut folders = by_hour_and_country();
        for (value, name) in
            [("../../x", "..%2F..%2Fx"), ("a\\b\0=#1", "a%5Cb%00%3D%231"), ("España", "España")]
        {
            let expected = format!("dt=1969-12-31/hr=23/country={name}/");
            assert_eq!(folders.of(&[], Some(-1), &[Some(value.into())]).unwrap().path, expected);
        }
        assert_eq!(
            folders.of(&[], Some(0), &[Some("/".repeat(90))]).unwrap_err().reason,
            "PathTooLong"
        );
    }

    #[test]
    fn a_table_is_never_outside_the_lake_hidden_or_the_same_as_another() {
        let pieces = [
            ".",
            "_",
            "/",
            "\\",
            "%",
            "2E",
            "=",
            "é",
            "\0",
            "staging",
            "part-0-000000000000-0123456789abcdef-0.jsonl",
        ];
        let (mut folders, mut random) = (by_hour_and_country(), fastrand::Rng::with_seed(1));
        let mut tables = std::collections::HashMap::new();
        for _ in 0..5000 {
            let segments = random.usize(1..3);
            let mut segment =
                || (0..random.usize(1..4)).map(|_| random.choice(pieces).unwrap()).collect();
            let table: Vec<String> = (0..segments).map(|_| segment()).collect();
            let folder = folders.of(&table, Some(0), &[None]).unwrap();
            assert!(folder.path.starts_with(&format!("{}dt=1970-01-01/", folder.table)));
            let names: Vec<_> = folder.table.split_terminator('/').collect();
            assert_eq!(names.len(), table.len());
            for name in names {
                let is_odd = name.starts_with(['_', '.'])
                    || name.ends_with('.')
                    || name.contains(['=', '\\', '\0']);
                assert!(!is_odd && publication_of(name).is_none(), "{name}");
            }
            assert_eq!(*tables.entry(folder.table.to_owned()).or_insert(table.clone()), table);
        }
        let long = folders.of(&["x".repeat(256)], None, &[None]);
        assert_eq!(long.unwrap_err().reason, "PathTooLong");
    }

    #[test]
    fn no_value_is_spelled_as_hive_spells_null() {
        let expected = format!("dt=1970-01-01/hr=00/country={NO_VALUE}/");
        for value in [None, Some(String::new())] {
            assert_eq!(by_hour_and_country().of(&[], Some(0), &[value]).unwrap().path, expected);
        }
    }
}
