use serde_json::json;

use super::*;
use crate::{Schema, SchemaSource, SchemaType};

const SAMPLE: &str = r#"
/** The protocol. */
@namespace("shop") protocol Shop {
  import protocol "common.avpr";
  /**
   * An order,
   *   as placed.
   */
  @aliases(["Purchase"]) @owner({"team": "checkout", "on-call": [1, true]})
  record Order {
    /** Both. */ long id = 0x1F, /** Own. */ @order("IGNORE") `record` = -010L;
    @logicalType("timestamp-micros") long? at;
    string? note = "\u00e9\101\n\"" ; // A comment; with a semicolon.
    map<array<union {null, Order, other.Hash}>> links = {};
    double ratio = -1.5e3d, unknown = NaN;
    decimal(9, 2) total;
    Status status;
    common.Money price;
    other.Hash hash;
  }
  /**/ enum Status { OPEN, /** Done. */ `error` } = OPEN;
  @namespace("other") fixed Hash(16);
  void ping(Order order = {"id": 1}) oneway;
}"#;
const COMMON: &str = r#"{"protocol": "P", "namespace": "common", "types": [{"type": "record", "name": "Money", "fields": [
    {"name": "unit", "type": {"type": "enum", "name": "Unit", "symbols": ["EUR"]}},
    {"name": "was", "type": ["null", "Unit"]}]}]}"#;

fn link(text: &str) -> Result<Types, Vec<(usize, ParseError)>> {
    let file = File::parse(text, true).map_err(|error| vec![(0, error)])?;
    Types::link(vec![file, File::parse(COMMON, false).unwrap()])
}

#[test]
fn every_construct_becomes_its_json() {
    let types = link(SAMPLE).unwrap();
    let hash = json!({"type": "fixed", "name": "Hash", "namespace": "other", "size": 16});
    let unit = json!({"type": "enum", "name": "Unit", "symbols": ["EUR"]});
    let money = json!([{"name": "unit", "type": unit}, {"name": "was", "type": ["null", "Unit"]}]);
    let links =
        json!({"type": "map", "values": {"type": "array", "items": ["null", "Order", hash]}});
    let fields = json!([
        {"name": "id", "type": "long", "doc": "Both.", "default": 31},
        {"name": "record", "type": "long", "doc": "Own.", "default": -8, "order": "ignore"},
        {"name": "at", "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]},
        {"name": "note", "type": ["string", "null"], "default": "éA\n\""},
        {"name": "links", "type": links, "default": {}},
        {"name": "ratio", "type": "double", "default": -1500.0},
        {"name": "unknown", "type": "double", "default": "NaN"},
        {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "status", "type": {"type": "enum", "name": "Status", "symbols": ["OPEN", "error"], "default": "OPEN"}},
        {"name": "price", "type": {"type": "record", "name": "Money", "namespace": "common", "fields": money}},
        {"name": "hash", "type": "other.Hash"},
    ]);
    let order = json!({
        "type": "record", "name": "Order", "namespace": "shop", "doc": "An order,\n  as placed.", "fields": fields,
        "aliases": ["Purchase"], "owner": {"team": "checkout", "on-call": [1, true]},
    });
    assert_eq!(types.outermost(), ["shop.Order"]);
    assert_eq!(types.schema(Some("shop.Order")), Ok(order));
    assert_eq!(types.place("shop.Order", Some(2)), Some((0, 12)));
    assert_eq!(types.place("common.Money", Some(1)), Some((1, 3)));
}

#[test]
fn every_unknown_and_repeated_name_is_an_error() {
    let errors = link("record A { B b;\n C c; }\n record A {}").err().unwrap();
    assert_eq!(errors.iter().map(|(_, error)| error.line.unwrap()).collect::<Vec<_>>(), [3, 1, 2]);
}

#[test]
fn damaged_text_is_an_error_with_a_line_or_a_schema_and_never_a_panic() {
    let mut rng = fastrand::Rng::with_seed(7);
    let alphabet: Vec<_> = "{}<>()[];,=?@`\"\\/*.-0xué \n".chars().collect();
    for _ in 0..3000 {
        let mut text: Vec<_> = SAMPLE.chars().collect();
        let at = rng.usize(..text.len());
        let end = (at + rng.usize(..6)).min(text.len());
        text.splice(at..end, rng.choice(alphabet.iter().copied()));
        match link(&String::from_iter(text)) {
            Err(errors) => assert!(errors.iter().all(|(_, error)| error.line.is_some())),
            Ok(types) => {
                for name in types.names() {
                    let text = types.schema(Some(name)).unwrap().to_string();
                    let error = Schema::parse(&SchemaSource::new(SchemaType::Avro, &text)).err();
                    assert!(
                        error.is_none_or(|error| !error.message.contains("not defined")),
                        "{text}"
                    );
                }
            }
        }
    }
}
