//! Open files, read back with the library's own reader.

use bytes::Bytes;
use parquet::{
    file::reader::{FileReader, SerializedFileReader},
    record::RowAccessor,
};
use penstock_schema::{JsonStyle, Schema, SchemaSource, SchemaType};

use super::*;
use crate::{record::Position, sink::lake::format::OpenFile};

/// The open files of one folder.
struct Lake {
    format: Parquet,
    table: Table,
    files: Vec<ParquetFile>,
    offset: i64,
}

impl Lake {
    fn new() -> Self {
        Self {
            format: Parquet::new(&ParquetSink::default()),
            table: Table::default(),
            files: Vec::new(),
            offset: 0,
        }
    }

    fn append(&mut self, shape: Option<&Arc<Shape>>, json: Option<&str>) -> Result<(), Failure> {
        let position = Position { topic: "t", partition: 0, offset: self.offset };
        self.offset += 1;
        let row = Row {
            json: json.map(str::as_bytes),
            datum: None,
            delete_fields: None,
            shape,
            key: None,
            position,
            timestamp: None,
        };
        self.format.append(&mut self.table, &mut self.files, row)
    }

    /// Each file's rows, less the columns beside them that are not named.
    fn roll(&mut self, beside: &[&str]) -> Vec<Vec<String>> {
        self.files.drain(..).map(|file| rows_of(file.close().into(), beside)).collect()
    }
}

fn rows_of(file: Bytes, beside: &[&str]) -> Vec<String> {
    let reader = SerializedFileReader::new(file).unwrap();
    let rows = reader.get_row_iter(None).unwrap().map(|row| {
        let columns = row.unwrap().into_columns().into_iter();
        let shown =
            columns.filter(|(name, _)| !name.starts_with('_') || beside.contains(&name.as_str()));
        shown.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    });
    rows.collect()
}

fn shape(properties: &str) -> Arc<Shape> {
    let source =
        SchemaSource::new(SchemaType::Json, format!(r#"{{"properties": {{{properties}}}}}"#));
    Schema::parse(&source).unwrap().shape(JsonStyle::default())
}

const NESTED: &str = r#""n": {"type": "integer"}, "lists": {"items": {"items": {"type": "string"}}},
    "by": {"type": "object", "additionalProperties": {"properties": {"x": {"type": "boolean"}}}}"#;

#[test]
fn null_empty_and_absent_stay_apart_and_a_bad_row_leaves_no_trace() {
    let (mut lake, shape) = (Lake::new(), shape(NESTED));
    let mut append = |json| lake.append(Some(&shape), Some(json));
    append(r#"{"by": {"a": {"x": true}, "b": {}, "c": null}, "lists": [["a", null], [], null, ["b"]], "n": 1}"#).unwrap();
    let bad =
        append(r#"{"n": 2, "lists": [["c", "d"]], "by": {"k": {"x": false}, "secret": {"x": 5}}}"#);
    assert!(bad.unwrap_err().message.contains("value.by.*.x is a number, not a boolean"));
    append(r#"{"lists": [], "by": {}}"#).unwrap();
    append(r#"{"n": 4, "lists": [["e"]]}"#).unwrap();
    let expected = [
        r#"n=1 lists=[["a", null], [], null, ["b"]] by={"a" -> {x: true}, "b" -> {x: null}, "c" -> null}"#,
        "n=null lists=[] by={}",
        r#"n=4 lists=[["e"]] by=null"#,
    ];
    assert_eq!(lake.roll(&[]), [expected]);
}

#[test]
fn long_lists_read_back_across_pages() {
    let mut lake = Lake::new();
    let shape = shape(r#""lists": {"items": {"items": {"type": "string"}}}"#);
    let (mut random, mut expected) = (fastrand::Rng::with_seed(1), Vec::new());
    for row in 0..40 {
        let items = (0..random.usize(..1500)).map(|item| format!(r#"["{row}", "{}"]"#, item % 7));
        let lists = format!("[{}]", items.collect::<Vec<_>>().join(", "));
        lake.append(Some(&shape), Some(&format!(r#"{{"lists": {lists}}}"#))).unwrap();
        expected.push(format!("lists={lists}"));
        if row % 9 == 8 {
            lake.files[0].compress();
        }
    }
    assert_eq!(lake.roll(&[]), [expected]);
}

#[test]
fn what_no_column_holds_is_kept_in_extra() {
    let (mut lake, shape) = (Lake::new(), shape(NESTED));
    lake.append(Some(&shape), Some(r#"{"n": 1e30, "by": {"a/b": {"y": [1.10]}}, "new": 1}"#))
        .unwrap();
    let expected = r#"n=null lists=null by={"a/b" -> {x: null}} _extra="{"/n":1e30,"/by/a~1b/y":[1.10],"/new":1}""#;
    assert_eq!(lake.roll(&["_extra"]), [[expected]]);
}

#[test]
fn of_a_name_that_comes_twice_the_last_value_counts() {
    let (mut lake, shape) = (Lake::new(), shape(NESTED));
    for json in [
        r#"{"n": 1e30, "lists": [["a"]], "n": 2, "lists": []}"#,
        r#"{"by": {"a": {"x": false}, "b": null, "a": {"x": false, "x": true}}, "n": 3}"#,
    ] {
        lake.append(Some(&shape), Some(json)).unwrap();
    }
    let expected = [
        "n=2 lists=[] by=null _extra=null",
        r#"n=3 lists=null by={"b" -> null, "a" -> {x: true}} _extra=null"#,
    ];
    assert_eq!(lake.roll(&["_extra"]), [expected]);
}

#[test]
fn a_string_that_its_column_cannot_hold_is_no_bad_record() {
    let properties =
        r#""at": {"type": "string", "format": "date-time"}, "cut": {"type": "string"}"#;
    let (mut lake, json) = (Lake::new(), r#"{"at": "2026-01-31", "cut": "\ud83d"}"#);
    lake.append(Some(&shape(properties)), Some(json)).unwrap();
    lake.append(None, Some(json)).unwrap();
    let typed = r#"at=null cut=null _extra="{"/at":"2026-01-31","/cut":"\\ud83d"}""#;
    let (whole, kept) = (json.replace("d83d", "fffd"), json.replace('\\', r"\\"));
    let plain = format!(r#"value="{whole}" _extra="{{"":{kept}}}""#);
    assert_eq!(lake.roll(&["_extra"]), [[typed.into()], [plain]]);
}

#[test]
fn a_field_named_like_a_column_beside_it_is_renamed() {
    let (mut lake, shape) =
        (Lake::new(), shape(r#""_key": {"type": "integer"}, "_key_": {"type": "integer"}"#));
    lake.append(Some(&shape), Some(r#"{"_key": 1, "_key_": 2}"#)).unwrap();
    assert_eq!(lake.roll(&["_key", "_key_", "_key__"]), [["_key__=1 _key_=2 _key=null"]]);
}

#[test]
fn equal_shapes_and_tombstones_share_a_file_and_other_shapes_get_one_each() {
    let mut lake = Lake::new();
    let shapes = [
        r#""a": {"type": "integer"}"#,
        r#""a": {"type": "integer", "description": "A"}"#,
        r#""a": {}"#,
    ]
    .map(shape);
    lake.append(None, None).unwrap();
    for shape in shapes.iter().chain(&shapes[..1]) {
        lake.append(Some(shape), Some(r#"{"a": 1}"#)).unwrap();
    }
    lake.append(None, Some("[1]")).unwrap();
    let row = |value| format!("{value} _deleted=false");
    let typed = vec!["a=null _deleted=true".into(), row("a=1"), row("a=1"), row("a=1")];
    assert_eq!(
        lake.roll(&["_deleted"]),
        [typed, vec![row(r#"a="1""#)], vec![row(r#"value="[1]""#)]]
    );
}

/// Each column repeats a few values in some stretches of rows, has distinct ones in others, and is null in the rest.
#[test]
fn pages_dictionaries_and_bounds_read_back() {
    let shape = shape(
        r#""int": {"type": "integer"}, "text": {"type": "string"}, "real": {"type": "number"},
        "flag": {"type": "boolean"}, "cents": {"type": "number", "multipleOf": 0.01}"#,
    );
    for seed in 0..12 {
        let (mut lake, mut random) = (Lake::new(), fastrand::Rng::with_seed(seed));
        let (mut expected, mut numbers) = (Vec::new(), Vec::new());
        let prefix = "é/".repeat(random.usize(..40));
        for _ in 0..4 {
            let (spread, nulls) = (random.choice([0, 3, 300, 1 << 40]).unwrap(), random.u8(..4));
            for _ in 0..random.usize(1..3000) {
                if random.u8(..3) < nulls {
                    lake.append(Some(&shape), Some("{}")).unwrap();
                    expected.push("int=null text=null real=null flag=null cents=null".into());
                    continue;
                }
                let n = random.i64(-spread..=spread);
                let (text, flag) = (format!("\"{prefix}{n}\""), n > 0);
                let json = format!(
                    r#"{{"int":{n},"text":{text},"real":{n}.5,"flag":{flag},"cents":{n}1.25}}"#
                );
                lake.append(Some(&shape), Some(&json.replace(":01.", ":1."))).unwrap();
                // The reader shows a negative double with an exponent.
                let real = if n < 0 { format!("{:E}", n as f64 - 0.5) } else { format!("{n}.5") };
                let row = format!("int={n} text={text} real={real} flag={flag} cents={n}1.25");
                expected.push(row.replace("=01.", "=1."));
                numbers.push(n);
            }
            lake.files[0].compress();
        }
        let file = Bytes::from(lake.files.remove(0).close());
        assert!(rows_of(file.clone(), &[]) == expected, "seed {seed}");

        let reader = SerializedFileReader::new(file).unwrap();
        let columns = reader.metadata().row_group(0).columns();
        let ends = |column: usize| {
            let statistics = columns[column].statistics().unwrap();
            assert_eq!(statistics.null_count_opt(), Some((expected.len() - numbers.len()) as u64));
            statistics.min_bytes_opt().zip(statistics.max_bytes_opt())
        };
        let Some((&min, &max)) = numbers.iter().min().zip(numbers.iter().max()) else {
            assert_eq!(ends(0), None);
            continue;
        };
        let is = |column, bytes: &dyn Fn(i64) -> Vec<u8>| {
            assert_eq!(ends(column), Some((&*bytes(min), &*bytes(max))), "seed {seed}, {column}");
        };
        let away = |n: i64| if n < 0 { -1 } else { 1 };
        is(0, &|n| n.to_le_bytes().into());
        is(2, &|n| (n as f64 + away(n) as f64 / 2.0).to_le_bytes().into());
        is(3, &|n| vec![(n > 0).into()]);
        is(4, &|n| i128::from(n * 1000 + away(n) * 125).to_be_bytes().into());
        let (least, greatest) = ends(1).unwrap();
        assert!(
            str::from_utf8(least).is_ok() && str::from_utf8(greatest).is_ok() && least.len() <= 64
        );
        assert!(
            numbers.iter().all(|n| (least..=greatest).contains(&format!("{prefix}{n}").as_bytes()))
        );
    }
}

#[test]
fn a_long_file_has_several_row_groups() {
    let mut lake = Lake::new();
    (0..140_000).for_each(|n| lake.append(None, (n % 2 == 0).then_some("1")).unwrap());
    let reader = SerializedFileReader::new(Bytes::from(lake.files.remove(0).close())).unwrap();
    let rows: Vec<_> = reader.metadata().row_groups().iter().map(|it| it.num_rows()).collect();
    assert_eq!(rows, [131_072, 8928]);
    let offsets = reader.get_row_iter(None).unwrap().map(|row| row.unwrap().get_long(4).unwrap());
    assert!(offsets.eq(0..140_000));
}
