mod datums;

use penstock_codec::read::Problem;
use penstock_schema::{JsonStyle, Schema, SchemaSource, SchemaType, TimeUnit};

use super::*;

fn avro(fields: &str) -> Table {
    let text = format!(r#"{{"type": "record", "name": "Row", "fields": [{fields}]}}"#);
    let schema = Schema::parse(&SchemaSource::new(SchemaType::Avro, text)).unwrap();
    Table::of(&schema.shape(JsonStyle::default()))
}

fn spread(columns: impl IntoIterator<Item = (&'static str, Type)>) -> Table {
    let columns = columns.into_iter().map(|(name, ty)| Column::new(name, ty)).collect();
    Table { columns, is_spread: true, doc: None }
}

#[test]
fn columns_have_their_fields_types_and_docs() {
    let table = avro(
        r#"{"name": "id", "type": "long", "doc": "The key."},
        {"name": "big", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 50, "scale": 2}]},
        {"name": "either", "type": {"type": "array", "items": ["int", "string"]}},
        {"name": "next", "type": ["null", "Row"]}"#,
    );
    let shown = table.columns.iter().map(|it| (it.ty.to_string(), it.nullable, it.doc.as_deref()));
    let expected = [
        ("int64", false, Some("The key.")),
        ("decimal(50, 2)", true, None),
        ("list of json", false, None),
        ("json", true, None),
    ];
    assert_eq!(shown.collect::<Vec<_>>(), expected.map(|(ty, null, doc)| (ty.into(), null, doc)));
}

#[test]
fn changes_tell_wider_from_narrower_and_look_into_structs() {
    let decimal = |precision, scale| Type::from(Scalar::Decimal { precision, scale });
    let items = |ty: Scalar| Type::List(Type::Struct(vec![Column::new("n", ty)]).into());
    let old = spread([
        ("gone", Scalar::Text.into()),
        ("same", Scalar::Enum.into()),
        ("items", items(Scalar::Int32)),
        ("less", decimal(9, 2)),
        ("moved", decimal(9, 2)),
    ]);
    let new = spread([
        ("items", items(Scalar::Int64)),
        ("same", Scalar::Text.into()),
        ("less", decimal(8, 1)),
        ("moved", decimal(9, 3)),
        ("new", Scalar::Date.into()),
    ]);
    let found = changes(&old.columns, &new.columns).into_iter().map(|change| {
        let kind = format!("{:?}", change.kind);
        format!("{} {}", change.path.join("."), kind.split(['(', ' ']).next().unwrap())
    });
    assert_eq!(
        found.collect::<Vec<_>>(),
        ["items.n Widened", "less Narrowed", "moved Incompatible", "new Added", "gone Removed"]
    );
}

#[test]
fn names_that_are_reserved_or_differ_only_in_case_are_set_apart() {
    let mut columns =
        ["ab", "AB", "Ab", "ab_", "DT", "s", "ſ"].map(|name| Column::new(name, Scalar::Text));
    name_apart(&mut columns, |name| name == "dt");
    assert_eq!(columns.map(|it| it.name), ["ab", "AB__", "Ab_2", "ab_", "DT_", "s", "ſ_"]);
}

#[test]
fn null_and_empty_stay_apart_and_a_bad_row_leaves_no_trace() {
    let by = Type::Map(Type::Struct(vec![Column::new("x", Scalar::Boolean)]).into());
    let table = spread([("list", Type::List(Type::from(Scalar::Text).into())), ("by", by)]);
    let mut batch = Batch::new(&table, Calendar::Unbounded);
    batch.push_json(br#"{"by": {"a": {"x": true}, "b": null}, "list": ["", null]}"#).unwrap();
    let before = batch.clone();
    let bad = batch.push_json(br#"{"list": ["c"], "by": {"k": {}, "secret": {"x": 5}}}"#);
    assert_eq!(bad.unwrap_err().to_string(), "value.by.*.x is a number, not a boolean");
    assert_eq!(batch, before);
    batch.push_null();
    batch.push_json(br#"{"list": ["replaced"], "list": []}"#).unwrap();

    let by = vec![("a", Value::Struct(vec![Value::Boolean(true)])), ("b", Value::Null)];
    let expected = [
        [Value::List(vec![Value::Text(""), Value::Null]), Value::Map(by)],
        [Value::Null, Value::Null],
        [Value::List(Vec::new()), Value::Null],
    ];
    assert_eq!([0, 1, 2].map(|row| [batch.get(row, 0), batch.get(row, 1)]), expected);
}

#[test]
fn a_misfit_leaves_null_or_the_nearest_value() {
    const UNIT: TimeUnit = TimeUnit::Micros;
    let (at, cents) =
        (Scalar::Timestamp { unit: UNIT, utc: true }, Scalar::Decimal { precision: 3, scale: 2 });
    let decimal = |unscaled| Value::Decimal { unscaled, scale: 2 };
    for (ty, json, problem, held) in [
        (Scalar::Int32, "1e30", Problem::OutOfRange, Value::Null),
        (Scalar::Float64, "0.10000000000000000001", Problem::Inexact, Value::Float64(0.1)),
        (cents, "-0.995", Problem::Inexact, decimal(-100)),
        (cents, "0.005", Problem::Inexact, decimal(1)),
        (cents, "9e-9", Problem::Inexact, decimal(0)),
        (cents, "9.995", Problem::Inexact, Value::Null),
        (at, r#""1969-12-31T23:59:59.9999999Z""#, Problem::Inexact, Value::Timestamp(-1, UNIT)),
        (at, r#""+10000-01-01T00:00:00Z""#, Problem::OutOfRange, Value::Null),
        (Scalar::Json, r#"["\ud83d"]"#, Problem::Inexact, Value::Json(r#"["\ufffd"]"#)),
        (Scalar::Date, r#""0000-12-31""#, Problem::OutOfRange, Value::Null),
        (Scalar::Time(UNIT), r#""24:00:00""#, Problem::OutOfRange, Value::Null),
    ] {
        let table = spread([("other", Scalar::Text.into()), ("a/b", ty.into())]);
        let (mut batch, row) = (Batch::new(&table, Calendar::Sql), format!(r#"{{"a/b":{json}}}"#));
        let misfit =
            Misfit { pointer: "/a~1b".into(), json: json.as_bytes(), column: Some(1), problem };
        assert_eq!(batch.push_json(row.as_bytes()).unwrap(), [misfit]);
        assert_eq!(batch.get(0, 1), held, "{json}");
    }
}
