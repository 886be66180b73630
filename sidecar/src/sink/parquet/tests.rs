//! Open files, read back with the library's own reader.

use bytes::Bytes;
use parquet::file::reader::{FileReader, SerializedFileReader};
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
        Self { format: Parquet::new(), table: Table::default(), files: Vec::new(), offset: 0 }
    }

    fn append(&mut self, shape: Option<&Arc<Shape>>, json: Option<&str>) -> Result<(), Failure> {
        let position = Position { topic: "t", partition: 0, offset: self.offset };
        self.offset += 1;
        let row =
            Row { json: json.map(str::as_bytes), shape, key: None, position, timestamp: None };
        self.format.append(&mut self.table, &mut self.files, row)
    }

    /// Each file's rows, less the columns beside them that are not named.
    fn roll(&mut self, beside: &[&str]) -> Vec<Vec<String>> {
        let read = |file: ParquetFile| {
            let reader = SerializedFileReader::new(Bytes::from(file.close())).unwrap();
            let rows = reader.get_row_iter(None).unwrap().map(|row| {
                let columns = row.unwrap().into_columns().into_iter();
                let shown = columns
                    .filter(|(name, _)| !name.starts_with('_') || beside.contains(&name.as_str()));
                shown.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
            });
            rows.collect()
        };
        self.files.drain(..).map(read).collect()
    }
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
fn long_lists_read_back_across_batches_of_values_and_row_groups() {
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
    let typed = r#"at=null cut=null _extra="{"/at":"2026-01-31","/cut":"\ud83d"}""#;
    assert_eq!(lake.roll(&["_extra"]), [[typed.into()], [format!("value=\"{json}\" _extra=null")]]);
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
