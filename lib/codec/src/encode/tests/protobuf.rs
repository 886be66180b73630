use prost::Message;
use prost_reflect::DynamicMessage;

use super::*;

fn proto3(body: &str) -> Pair {
    let imports = ["timestamp", "duration", "wrappers", "struct", "any", "field_mask"]
        .map(|name| format!("import \"google/protobuf/{name}.proto\";"));
    let text = format!(
        "syntax = \"proto3\"; {} import \"confluent/type/decimal.proto\"; {body}",
        imports.concat()
    );
    Pair::new(SchemaType::Protobuf, &text)
}

#[test]
fn random_records_survive_and_another_library_reads_them_whole() {
    let pair = proto3(
        "message All {
            enum Kind { A = 0; B = 1; C = -5; }
            message Tree { repeated Tree children = 1; string leaf_name = 2; }
            bool flag = 1; int32 a = 2; int64 b = 3; uint64 c = 4; sint32 d = 5; sint64 e = 6; fixed64 f = 7;
            sfixed32 g = 8; sfixed64 h = 9; float i = 10; double j = 11; string some_text = 12; bytes k = 13;
            Kind kind = 14; optional int32 maybe = 15; repeated sint64 packed = 16; repeated string texts = 17;
            repeated int32 loose = 18 [packed = false]; map<string, Tree> trees = 19; map<int64, Kind> kinds = 20;
            google.protobuf.Timestamp at = 21; google.protobuf.Int64Value wrapped = 22;
            confluent.type.Decimal price = 23; Tree tree = 536870911;
        }",
    );
    let Schema::Protobuf(schema) = &pair.schema else { unreachable!() };
    let shape_order = |bytes: &[u8]| pair.encode(&pair.decode(bytes, JsonStyle::default()));
    pair.check_random_records(&[], |bytes| {
        let theirs = DynamicMessage::decode(schema.message_at(&[0]).unwrap(), &bytes[6..]).unwrap();
        assert_eq!(theirs.unknown_fields().count(), 0);
        let canonical = JsonStyle { canonical_protobuf: true, ..JsonStyle::default() };
        let again = [&bytes[..6], &theirs.encode_to_vec()].concat();
        assert_eq!(
            values::normal(&pair.decode(&again, canonical)),
            values::normal(&pair.decode(bytes, canonical))
        );
        let quoted = JsonStyle { big_numbers_as_strings: true, ..JsonStyle::default() };
        assert_eq!(pair.encode(&pair.decode(bytes, quoted)), shape_order(bytes));
    });
}

#[test]
fn fields_with_nearly_the_same_name_each_get_their_own_value() {
    let pair = proto3("message M { int32 user_name = 1; int32 userName = 2; int32 username = 3; }");
    assert_eq!(pair.encode(r#"{"userName":2,"username":3}"#)[6..], [0x10, 2, 0x18, 3]);
    assert_eq!(pair.refusal(r#"{"userName":true}"#), "value.userName is a boolean, not an integer");
}

#[test]
fn well_known_types_come_back_as_they_were_written() {
    let pair = proto3(
        "message M {
            google.protobuf.Duration wait = 1; google.protobuf.FieldMask mask = 2; google.protobuf.Struct free = 3;
            google.protobuf.Any any = 4; google.protobuf.Value value = 5; google.protobuf.Timestamp at = 6;
            google.protobuf.BoolValue flag = 7;
        }",
    );
    for json in [
        r#"{"wait":"-1.500s","mask":"userName,a.b"}"#,
        r#"{"free":{"a":[1.5,null,"",false,{}]},"value":null}"#,
        r#"{"any":{"@type":"type.googleapis.com/M","wait":"3s"}}"#,
        r#"{"any":{"@type":"type.googleapis.com/google.protobuf.Duration","value":"3s"}}"#,
        r#"{"any":{"@type":"type.googleapis.com/Unknown","value":"AAE="}}"#,
        r#"{"at":"0001-01-01T00:00:00Z","flag":false}"#,
    ] {
        assert_eq!(pair.round_trip(json), json);
    }
    assert_eq!(
        pair.refusal(r#"{"value":9007199254740993}"#),
        "value.value has more digits than its type keeps"
    );
    let deep = format!(r#"{{"value":{}{}}}"#, "[".repeat(10_000), "]".repeat(10_000));
    assert!(pair.refusal(&deep).ends_with("is nested too deeply"));
}

#[test]
fn zero_values_take_no_room_and_both_names_of_a_field_are_known() {
    let pair =
        proto3("message M { int32 a_b = 1; string s = 2; repeated int32 r = 3; double d = 4; }");
    assert_eq!(pair.encode(r#"{"a_b":0,"s":null,"r":[],"d":0}"#), b"\0\0\0\0\x07\0");
    assert_eq!(pair.round_trip(r#"{"aB":"7","d":-0.0}"#), r#"{"a_b":7,"s":"","r":[],"d":-0.0}"#);
}

#[test]
fn what_a_reader_would_lose_is_refused() {
    let pair = proto3(
        "message M { oneof o { int32 a = 1; int32 b = 2; } uint32 n = 3; map<bool, int32> m = 4; }",
    );
    assert_eq!(
        pair.refusal(r#"{"a":1,"b":2}"#),
        "value.b is given beside another field of its oneof"
    );
    assert_eq!(pair.refusal(r#"{"n":-1}"#), "value.n is out of its type's range");
    assert_eq!(
        pair.refusal(r#"{"m":{"yes":1}}"#),
        "value.m.* is not under a key of its map's type"
    );
    assert_eq!(pair.refusal(r#"{"other":1}"#), "value has a field that the schema lacks");
    let old = Pair::new(
        SchemaType::Protobuf,
        "syntax = \"proto2\"; message M { enum E { A = 1; } required int32 id = 1; optional E e = 2; }",
    );
    assert_eq!(old.round_trip(r#"{"id":0,"e":1}"#), r#"{"id":0,"e":"A"}"#);
    assert_eq!(old.refusal("{}"), "value.id is missing, and has no default");
    assert_eq!(old.refusal(r#"{"id":1,"e":2}"#), "value.e is not a value of its enum");
}

#[test]
fn a_chosen_message_is_framed_with_its_indexes() {
    let pair =
        proto3("package shop; message A {} message B { map<string, int32> m = 1; message C {} }");
    let framed =
        |name| Encoder::new(&pair.schema, 7, Some(name)).map(|it| it.encode(b"{}").unwrap());
    assert_eq!(framed("shop.B.C").unwrap(), b"\0\0\0\0\x07\x04\x02\0");
    assert_eq!(framed("B").unwrap(), b"\0\0\0\0\x07\x02\x02");
    assert!(matches!(framed("shop.D"), Err(UnusableSchema::NoSuchMessage)));
}
