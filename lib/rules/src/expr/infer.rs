//! The shape that goes with an expression's result. Parquet's columns come from it, so it must stay the same for the
//! same expression, however much more `typing` can tell.

use std::sync::Arc;

use penstock_schema::{
    debezium::{Debezium, change_shape},
    shape::{Field, Kind, Shape, TimeUnit},
};

use super::{
    functions::{Returns, decimal_type},
    node::{LoopKind, Node, Variable},
    number::{Arithmetic, Number},
    operators::Operator,
};
use crate::path::{Segment, find_widest, item_shape};

/// The shapes of `value` and `self`.
pub(super) struct Known<'a> {
    pub value: &'a Arc<Shape>,
    pub holder: &'a Arc<Shape>,
}

const TIMESTAMP: Kind = Kind::Timestamp { unit: TimeUnit::Micros, utc: true };

impl Known<'_> {
    pub fn shape_of(&self, node: &Node) -> Arc<Shape> {
        let nullable = |kind| Shape::of(kind).with_nullable(true);
        Shape::of(match node {
            Node::Null => Kind::Null,
            Node::Bool(_) | Node::Not(_) | Node::Logic { .. } => Kind::Boolean,
            Node::Number(Number::Int(_)) | Node::Variable(Variable::Offset) => Kind::Int64,
            Node::Number(_) => Kind::Float64,
            Node::Text(_) | Node::Variable(Variable::Topic) => Kind::String,
            Node::Bytes(_) => Kind::Bytes,
            Node::Variable(Variable::Partition) => Kind::Int32,
            Node::Variable(Variable::Timestamp) => return nullable(TIMESTAMP),
            Node::Variable(Variable::Value) => return self.value.clone(),
            Node::Variable(Variable::Change) => {
                let any = Shape::of(Kind::Any);
                return self.value.change().cloned().unwrap_or_else(|| change_shape(&any, &any));
            }
            Node::Variable(Variable::Holder) => return self.holder.clone(),
            Node::Select { from, name, .. } => return member(&self.shape_of(from), name),
            Node::Index { from, .. } => {
                let from = self.shape_of(from);
                let has_items = matches!(from.resolved().kind, Kind::List(_) | Kind::Map(_));
                return if has_items {
                    find_widest(&from, &[Segment::Each]).or_any().with_nullable(true)
                } else {
                    Shape::of(Kind::Any)
                };
            }
            Node::Map(entries) => self.record(entries),
            Node::Binary(Operator::Arithmetic(operation), operands) => {
                arithmetic(*operation, &self.shape_of(&operands[0]), &self.shape_of(&operands[1]))
            }
            Node::Binary(..) => Kind::Boolean,
            Node::Loop(parts) if parts.kind != LoopKind::Collect => Kind::Boolean,
            Node::Conditional(parts) => {
                return either(self.shape_of(&parts[1]), self.shape_of(&parts[2]));
            }
            Node::OrValue(operands) => {
                return either(self.shape_of(&operands[0]), self.shape_of(&operands[1]));
            }
            Node::Call { function, arguments, .. } => {
                return nullable(returned(function.returns, arguments));
            }
            _ => Kind::Any,
        })
    }

    /// A map literal whose keys are all distinct strings.
    fn record(&self, entries: &[(Node, Node)]) -> Kind {
        let mut fields: Vec<Field> = Vec::new();
        for (key, value) in entries {
            match key {
                Node::Text(name) if fields.iter().all(|field| field.name != *name) => {
                    fields.push(Field::new(name, self.shape_of(value)))
                }
                _ => return Kind::Any,
            }
        }
        Shape::record(fields).kind.clone()
    }
}

fn member(shape: &Arc<Shape>, name: &str) -> Arc<Shape> {
    match &shape.resolved().kind {
        Kind::Map(values) => values.with_nullable(true),
        // A path would pass through the list, but an expression does not.
        _ if item_shape(shape).is_some() => Shape::of(Kind::Any),
        _ => find_widest(shape, &[Segment::Name(name.into())]).or_any(),
    }
}

fn returned(returns: Returns, arguments: &[Node]) -> Kind {
    match returns {
        Returns::Bool => Kind::Boolean,
        Returns::Int => Kind::Int64,
        Returns::Double => Kind::Float64,
        Returns::Decimal => {
            let (precision, scale) = decimal_type(arguments).unzip();
            Kind::Decimal { precision, scale }
        }
        Returns::Text => Kind::String,
        Returns::Bytes => Kind::Bytes,
        Returns::Time => TIMESTAMP,
        Returns::Any => Kind::Any,
    }
}

fn is_int(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::Int32 | Kind::Int64)
}

fn is_float(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::Float32 | Kind::Float64)
}

fn is_text(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::String | Kind::Uuid | Kind::Enum(_))
        || shape.debezium == Some(Debezium::Zoned)
}

fn arithmetic(operation: Arithmetic, left: &Shape, right: &Shape) -> Kind {
    let both = |test: &dyn Fn(&Shape) -> bool| test(left) && test(right);
    let is_decimal = |shape: &Shape| matches!(shape.kind, Kind::Decimal { .. });
    if both(&is_int) && operation != Arithmetic::Divide {
        Kind::Int64
    } else if both(&|shape| is_int(shape) || is_float(shape)) {
        Kind::Float64
    } else if both(&|shape| is_int(shape) || is_float(shape) || is_decimal(shape)) {
        Kind::Decimal { precision: None, scale: None }
    } else if both(&is_text) && operation == Arithmetic::Add {
        Kind::String
    } else {
        Kind::Any
    }
}

/// The shape of a value that has one of two shapes.
pub(crate) fn either(a: Arc<Shape>, b: Arc<Shape>) -> Arc<Shape> {
    let both = |test: &dyn Fn(&Shape) -> bool| test(&a) && test(&b);
    let shape = match (&a.kind, &b.kind) {
        (first, second) if first == second && a.debezium == b.debezium => a.clone(),
        (first, second) if first == second => Shape::of(first.clone()),
        _ if both(&is_int) => Shape::of(Kind::Int64),
        _ if both(&is_text) => Shape::of(Kind::String),
        _ if both(&|shape| is_int(shape) || is_float(shape)) => Shape::of(Kind::Float64),
        _ => return Shape::union([a, b]),
    };
    shape.with_nullable(a.nullable || b.nullable)
}
