use std::collections::HashSet;

use penstock_codec::read::Reader;
use penstock_schema::{
    Shape,
    shape::{Field, Kind},
};

use super::{Dialect::*, *};

fn written(dialect: Dialect, ty: &str, json: &str) -> Option<String> {
    let (mut out, json) = (Vec::new(), &mut Reader::new(json.as_bytes()).unwrap());
    write_value(json, Source::Any, &SqlType::parse(ty), dialect, &mut out).ok()?;
    Some(String::from_utf8(out).unwrap())
}

#[test]
fn a_value_is_written_exactly_or_not_at_all() {
    let (zoned, zoneless) = ("timestamp with time zone", "timestamp without time zone");
    for (ty, json, expected) in [
        ("numeric(5,2)", "1.000", Some("1.000")),
        ("numeric(5,2)", "1.005", None),
        ("numeric(5,2)", "1e3", None),
        ("numeric(2,2)", "0.25", Some("0.25")),
        ("numeric(3,-2)", "1200", Some("1200")),
        ("numeric(3,-2)", "1250", None),
        ("numeric", r#""NaN""#, Some("NaN")),
        ("numeric", "true", None),
        ("smallint", "32768", None),
        ("integer", "1.5", None),
        ("real", "16777217", None),
        ("character varying(3)", r#""äöü""#, Some("äöü")),
        ("character varying(3)", r#""abc ""#, None),
        ("text", r#""a\u0000""#, None),
        ("bytea", r#""AP8=""#, Some(r"\x00ff")),
        ("text[]", r#"["a\"\\", null, "NULL"]"#, Some(r#"{"a\"\\",NULL,"NULL"}"#)),
        ("date", r#""-0043-03-15""#, Some("0044-03-15 BC")),
        ("date", r#""0000-01-01""#, Some("0001-01-01 BC")),
        ("date", r#""+20000-01-01""#, Some("20000-01-01")),
        ("date", r#""today""#, None),
        ("date", "19000", None),
        (zoned, r#""2026-01-31T23:59:59.9999999Z""#, None),
        (zoned, r#""2026-01-31T09:00:00""#, None),
        (zoned, r#""2026-01-31T24:00:00Z""#, None),
        (zoned, r#""2026-01-31T23:59:60Z""#, None),
        (zoned, r#""2026-01-31T23:59:59.999999Z""#, Some("2026-01-31T23:59:59.999999Z")),
        ("integer", "2147483648", None),
        ("double precision", "0.10000000000000000001", None),
        ("timestamp(0) with time zone", r#""2026-01-31T09:00:00.5Z""#, None),
        (zoneless, r#""2026-01-31T09:00:00+02:00""#, Some("2026-01-31T07:00:00Z")),
        (zoneless, r#""-infinity""#, Some("-infinity")),
        ("time without time zone", r#""25:00:00""#, None),
        ("interval", "86400000000", None),
        ("money", "1.005", None),
        ("integer", r#""007""#, None),
        ("numeric", r#""+49""#, None),
        ("bigint", r#""0""#, Some("0")),
        ("time with time zone", r#""10:00:00""#, None),
        ("time with time zone", r#""10:00:00Z""#, Some("10:00:00Z")),
    ] {
        assert_eq!(written(Postgres, ty, json).as_deref(), expected, "{json} as {ty}");
    }
    for (ty, json) in
        [("character varying(3)", r#""äö""#), ("date", r#""infinity""#), ("super", "{}")]
    {
        assert_eq!(written(Redshift, ty, json), None, "{json} as {ty}");
    }
}

#[test]
fn a_widened_column_holds_both_types_and_reads_back_from_its_name() {
    let mut random = fastrand::Rng::with_seed(17);
    let mut number = || match random.u32(0..8) {
        0 => Base::Integer,
        1 => Base::BigInt,
        2 => Base::Real,
        3 => Base::Double,
        4 => Base::Numeric(None),
        _ => {
            let precision = random.u32(1..30);
            Base::Numeric(Some((precision, random.u32(0..=precision) as i32)))
        }
    };
    let largest = |base: &Base| match *base {
        Base::Integer => i32::MAX.to_string(),
        Base::BigInt => i64::MAX.to_string(),
        Base::Real => "1.2345678e-20".into(),
        Base::Numeric(Some((precision, scale))) => {
            format!("{}e-{scale}", "9".repeat(precision as usize))
        }
        Base::Numeric(None) => format!("{0}.{0}", "9".repeat(99)),
        _ => "1.2345678901234567e300".into(),
    };
    for _ in 0..2000 {
        let (column, field) = (SqlType::from(number()), SqlType::from(number()));
        let result = match Postgres.fit(&column, &field) {
            Fit::Whole => column.clone(),
            Fit::Widen(wider) => wider,
            Fit::Partly => continue,
        };
        assert_eq!(SqlType::parse(&result.to_string()), result);
        for ty in [&column, &field] {
            assert_eq!(Postgres.fit(&result, ty), Fit::Whole, "{column} and {field}");
            let value = largest(&ty.base);
            assert!(written(Postgres, &result.to_string(), &value).is_some(), "{ty} in {result}");
        }
    }
}

#[test]
fn different_fields_get_different_names_that_the_database_keeps() {
    let mut random = fastrand::Rng::with_seed(17);
    let long = "é".repeat(40);
    let parts = ["xmin", "_", "_key", "a", "A", "\"", "\0", &long];
    for dialect in [Postgres, Redshift] {
        let mut name = |_| (0..random.usize(0..5)).map(|_| parts[random.usize(0..8)]).collect();
        let fields: HashSet<String> = (0..3000).map(&mut name).collect();
        let fields = fields.iter().map(|name| Field::new(name, Shape::of(Kind::Int32)));
        let (shape, naming) = (Shape::record(fields.collect()), Naming::new(dialect, true));
        let columns = SqlTable::of(&shape, naming, |_| false).unwrap().columns;
        let names: HashSet<_> = columns.iter().map(|column| column.name.as_str()).collect();
        assert_eq!(names.len(), columns.len());
        assert!(!names.contains("xmin") && !names.contains("_key"));
        assert!(names.iter().all(|name| naming.identifier(name) == *name));
    }
}

#[test]
fn a_field_that_differs_only_in_case_never_takes_over_a_column() {
    let names = |fields: &[&str], table: &[String]| {
        let shape = Shape::record(
            fields.iter().map(|&it| Field::new(it, Shape::of(Kind::Int32))).collect(),
        );
        let exists = |name: &str| table.iter().any(|it| it == name);
        let columns = SqlTable::of(&shape, Naming::new(Redshift, false), exists).unwrap().columns;
        Vec::from_iter(columns.into_iter().map(|column| column.name))
    };
    let (both, first) = (["userId", "userid"], names(&["userId"], &[]));
    let later = names(&both, &first);
    assert!(first == ["userid"] && !later.contains(&first[0]));
    assert_eq!(names(&both, &[first, later.clone()].concat()), later);

    let together = names(&both, &[]);
    assert_eq!(together[1], "userid");
    assert_eq!(names(&both, &together), together);
}

#[test]
fn a_constant_ends_only_where_it_is_meant_to() {
    assert_eq!(literal("it's"), "'it''s'");
    assert_eq!(literal(r"a\'"), r"$t3$a\'$t3$");
    assert!(!literal(r"\$t5$").starts_with("$t5$"));
}
