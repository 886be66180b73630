//! The Hive-style folder of a record. A value is escaped, so it is always one folder's name.

use jiff::{Timestamp, tz::TimeZone};
use penstock_crds::{ParquetSink, TimeFolders};
use penstock_net::Failure;
use percent_encoding::percent_encode_byte;

/// Hive's spelling of null.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
/// What file systems allow a name.
const MAX_NAME_BYTES: usize = 255;
/// S3 allows a key 1024 bytes, which must also hold the URL's prefix, the staging folder and the file's name.
const MAX_FOLDER_BYTES: usize = 600;
const MILLIS_PER_HOUR: i64 = 3_600_000;

pub(super) struct Folders {
    by_time: TimeFolders,
    names: Vec<String>,
    /// The latest folder. Its first `time_length` bytes are those of `hour`.
    path: String,
    time_length: usize,
    hour: Option<i64>,
}

impl Folders {
    pub fn new(settings: &ParquetSink) -> Self {
        let names = settings.partition_by.iter().map(|field| field.name.clone()).collect();
        let mut folders = Self {
            by_time: settings.partition_by_time,
            names,
            path: String::new(),
            time_length: 0,
            hour: None,
        };
        folders.start_hour(None);
        folders
    }

    /// Empty, or ending in a slash. `values` are those of `partitionBy`.
    pub fn of(
        &mut self,
        timestamp: Option<i64>,
        values: &[Option<String>],
    ) -> Result<&str, Failure> {
        let hour = timestamp.map(|millis| millis.div_euclid(MILLIS_PER_HOUR));
        if hour != self.hour {
            self.start_hour(hour);
        }
        self.path.truncate(self.time_length);
        for (place, name) in self.names.iter().enumerate() {
            let start = self.path.len();
            self.path.extend([name, "="]);
            let value =
                values.get(place).and_then(Option::as_deref).filter(|value| !value.is_empty());
            escape(value.unwrap_or(NO_VALUE), &mut self.path);
            if self.path.len() - start > MAX_NAME_BYTES || self.path.len() > MAX_FOLDER_BYTES {
                let message =
                    format!("the value of partitionBy {name} is too long for a folder's name");
                return Err(Failure::bad_record("PathTooLong", message)
                    .with_fix("shorten it in the expression"));
            }
            self.path.push('/');
        }
        Ok(&self.path)
    }

    fn start_hour(&mut self, hour: Option<i64>) {
        let time = hour.and_then(|hour| Timestamp::from_second(hour.checked_mul(3600)?).ok());
        let time = time.map(|time| TimeZone::UTC.to_datetime(time));
        let part = |format: &str| {
            time.map_or_else(|| NO_VALUE.to_owned(), |time| time.strftime(format).to_string())
        };
        self.path = match self.by_time {
            TimeFolders::None => String::new(),
            TimeFolders::Day => format!("dt={}/", part("%F")),
            TimeFolders::Hour => format!("dt={}/hr={}/", part("%F"), part("%H")),
        };
        (self.hour, self.time_length) = (hour, self.path.len());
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
    use penstock_crds::PartitionField;

    use super::*;

    fn by_hour_and_country() -> Folders {
        let partition_by = vec![PartitionField { name: "country".into(), ..Default::default() }];
        Folders::new(&ParquetSink {
            partition_by_time: TimeFolders::Hour,
            partition_by,
            ..Default::default()
        })
    }

    #[test]
    fn a_value_cannot_leave_its_folder() {
        let mut folders = by_hour_and_country();
        for (value, name) in
            [("../../x", "..%2F..%2Fx"), ("a\\b\0=#1", "a%5Cb%00%3D%231"), ("España", "España")]
        {
            let expected = format!("dt=1969-12-31/hr=23/country={name}/");
            assert_eq!(folders.of(Some(-1), &[Some(value.into())]).unwrap(), expected);
        }
        assert_eq!(folders.of(Some(0), &[Some("/".repeat(90))]).unwrap_err().reason, "PathTooLong");
    }

    #[test]
    fn no_value_and_no_time_are_spelled_as_hive_spells_null() {
        let expected = format!("dt={NO_VALUE}/hr={NO_VALUE}/country={NO_VALUE}/");
        for (timestamp, value) in [(None, None), (Some(i64::MAX), Some(String::new()))] {
            assert_eq!(by_hour_and_country().of(timestamp, &[value]).unwrap(), expected);
        }
    }
}
