//! Reads JSON as a reader schema describes it: a member that the writer's schema declares and the reader's does not is
//! left out, as in Avro and Protobuf. Else the reader's schema would vouch for a masked field that the writer has renamed.

use jiter::{Jiter, Peek};
use penstock_schema::shape::{Kind, Shape};
use smallvec::SmallVec;

use super::{invalid, raw_value, without_half_pairs};
use crate::error::Result;
use crate::write;

/// What a value may be. Nothing says which branch of a union it took, so it counts as all of them.
type Shapes<'a> = SmallVec<[&'a Shape; 2]>;

/// `json` is valid, which bounds its depth.
pub(crate) fn project(json: &[u8], writer: &Shape, reader: &Shape, out: &mut Vec<u8>) -> Result {
    let json = without_half_pairs(json);
    value(&mut Jiter::new(&json), &branches([writer]), &branches([reader]), out)
}

fn value(parser: &mut Jiter<'_>, written: &[&Shape], read: &[&Shape], out: &mut Vec<u8>) -> Result {
    let takes_all = written.is_empty() || read.iter().all(|shape| shape.kind == Kind::Any);
    match parser.peek().map_err(invalid)? {
        Peek::Object if !takes_all => object(parser, written, read, out)?,
        Peek::Array if !takes_all => {
            let (written, read) = (items(written), items(read));
            out.push(b'[');
            let mut next = parser.known_array().map_err(invalid)?;
            while next.is_some() {
                value(parser, &written, &read, out)?;
                out.push(b',');
                next = parser.array_step().map_err(invalid)?;
            }
            write::close(out, b']');
        }
        _ => out.extend_from_slice(raw_value(parser).map_err(invalid)?),
    }
    Ok(())
}

fn object(
    parser: &mut Jiter<'_>,
    written: &[&Shape],
    read: &[&Shape],
    out: &mut Vec<u8>,
) -> Result {
    out.push(b'{');
    let mut key = parser.known_object().map_err(invalid)?;
    while let Some(name) = key {
        let (written_member, read_member) = (members(written, name), members(read, name));
        if read_member.is_empty() && written.iter().any(|shape| shape.field(name).is_some()) {
            raw_value(parser).map_err(invalid)?;
        } else {
            write::string(out, name.as_bytes())?;
            out.push(b':');
            value(parser, &written_member, &read_member, out)?;
            out.push(b',');
        }
        key = parser.next_key().map_err(invalid)?;
    }
    write::close(out, b'}');
    Ok(())
}

fn members<'a>(objects: &[&'a Shape], name: &str) -> Shapes<'a> {
    branches(objects.iter().filter_map(|&object| match &object.kind {
        Kind::Map(values) => Some(&**values),
        _ => object.field(name).map(|field| &*field.shape),
    }))
}

fn items<'a>(lists: &[&'a Shape]) -> Shapes<'a> {
    branches(lists.iter().filter_map(|&list| match &list.kind {
        Kind::List(items) => Some(&**items),
        _ => None,
    }))
}

/// Each once, or a recursive union would double them at every level.
fn branches<'a>(shapes: impl IntoIterator<Item = &'a Shape>) -> Shapes<'a> {
    let mut all = Shapes::new();
    for shape in shapes.into_iter().map(Shape::resolved) {
        match &shape.kind {
            Kind::Union(inner) => all.extend(inner.iter().map(|branch| branch.resolved())),
            _ => all.push(shape),
        }
    }
    all.sort_unstable_by_key(|shape| std::ptr::from_ref(*shape));
    all.dedup_by_key(|shape| std::ptr::from_ref(*shape));
    all
}
