//! Parses CEL with the `cel` crate and resolves each name, so that a mistake shows before any record is read.

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators as op};

use super::{
    eval::evaluate_constant,
    functions::{self, Function, Returns},
    node::{CHANGE_FIELDS, Loop, LoopKind, Node, SCHEMA_FIELDS, VARIABLES, Variable},
    number::{Arithmetic, MAX_DIGITS, Number, parse_decimal},
    operators::Operator,
    pattern::Pattern,
};
use crate::did_you_mean;

const MAX_BYTES: usize = 8192;
const MAX_DEPTH: u16 = 32;
/// Unoptimised, the generated parser needs more than a thread has. Only the pages that it touches take memory.
const PARSER_STACK_BYTES: usize = 32 << 20;
/// What `type()` gives, so that `type(x) == string` reads as it does in CEL.
const TYPE_NAMES: [&str; 8] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string"];

/// A message, with the id of the subexpression that it is about.
type Lowered<T = Node> = Result<T, (u64, String)>;

/// The error has the expression's line beneath it, with the place marked.
pub(super) fn compile(text: &str, has_holder: bool) -> Result<Node, String> {
    parse(text, has_holder, &[])
}

/// `names` take the place of a record's variables. They become locals, the first one outermost.
pub(super) fn compile_over(text: &str, names: &[&'static str]) -> Result<Node, String> {
    parse(text, false, names)
}

fn parse(text: &str, has_holder: bool, names: &[&'static str]) -> Result<Node, String> {
    if text.trim().is_empty() || text.len() > MAX_BYTES {
        return Err(format!("write a CEL expression of at most {MAX_BYTES} bytes"));
    }
    // With no macros in the environment, `has`, `all` and the like arrive as plain calls.
    let parser = cel::Env::default()
        .parser()
        .enable_ident_escape_syntax(true)
        .max_recursion_depth(MAX_DEPTH)
        .error_recovery_limit(1);
    let (tree, source) = stacker::grow(PARSER_STACK_BYTES, || parser.parse_with_source_info(text))
        .map_err(|errors| {
            let Some(error) = errors.errors.first() else { return errors.to_string() };
            let message = error
                .msg
                .split(" expecting {")
                .next()
                .unwrap_or_default()
                .replace("Syntax error", "syntax error");
            let message = if message.contains("token recognition error at: '=") {
                "syntax error: compare with `==`".into()
            } else if error.msg.contains("Recursion limit") {
                format!("nested more than {MAX_DEPTH} deep, counting each link of a chain such as a + b + c")
            } else {
                message
            };
            marked(&message, text, error.pos.0.max(1) as usize - 1, error.pos.1.max(1) as usize - 1)
        })?;
    let split_at = |id| {
        let start = source.offset_for(id).map_or(0, |(start, _)| start as usize);
        text.split_at(text.floor_char_boundary(start))
    };
    let text_from = &|id| split_at(id).1;
    Lowering { locals: names.to_vec(), names, has_holder, text_from }.lower(&tree).map_err(
        |(id, message)| {
            let before = split_at(id).0;
            marked(
                &message,
                text,
                before.matches('\n').count(),
                before.rsplit('\n').next().unwrap_or_default().chars().count(),
            )
        },
    )
}

fn marked(message: &str, text: &str, line: usize, column: usize) -> String {
    format!(
        "{message}\n    {}\n    {}^",
        text.lines().nth(line).unwrap_or_default(),
        " ".repeat(column)
    )
}

struct Lowering<'t> {
    locals: Vec<&'t str>,
    /// The only variables, if there are any.
    names: &'t [&'static str],
    has_holder: bool,
    /// The expression's text, from where a subexpression starts.
    text_from: &'t dyn Fn(u64) -> &'t str,
}

impl<'t> Lowering<'t> {
    fn lower(&mut self, tree: &'t IdedExpr) -> Lowered {
        let refused = |message: String| (tree.id, message);
        match &tree.expr {
            Expr::Literal(literal) => Ok(constant(literal, (self.text_from)(tree.id))),
            Expr::Ident(name) => self.variable(name).map_err(refused),
            Expr::Select(field) => {
                select(self.lower(&field.operand)?, &field.field, false).map_err(refused)
            }
            Expr::List(list) if list.optional_indices.is_empty() => {
                self.lower_all(&list.elements).map(Node::List)
            }
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(pair) if !pair.optional => {
                        Ok((self.lower(&pair.key)?, self.lower(&pair.value)?))
                    }
                    _ => Err((entry.id, "optional entries are not supported".into())),
                });
                entries.collect::<Lowered<_>>().map(Node::Map)
            }
            Expr::Call(call) => self.call(tree.id, call),
            _ => Err(refused("messages and optional items are not supported".into())),
        }
    }

    fn lower_all(&mut self, trees: impl IntoIterator<Item = &'t IdedExpr>) -> Lowered<Vec<Node>> {
        trees.into_iter().map(|tree| self.lower(tree)).collect()
    }

    fn variable(&self, name: &str) -> Result<Node, String> {
        if let Some(depth) = self.locals.iter().rev().position(|local| *local == name) {
            return Ok(Node::Local(depth));
        }
        if !self.names.is_empty() && !TYPE_NAMES.contains(&name) {
            let names = self.names.join("`, `");
            return Err(format!("unknown variable `{name}`; this expression sees only `{names}`"));
        }
        match VARIABLES.iter().find(|(known, _)| *known == name) {
            Some((_, Variable::Holder)) if !self.has_holder => {
                Err("`self` exists only in `set`".into())
            }
            Some((_, variable)) => Ok(Node::Variable(*variable)),
            None if TYPE_NAMES.contains(&name) => Ok(Node::Text(name.into())),
            None => {
                let hint = did_you_mean(
                    name,
                    VARIABLES.iter().map(|(known, _)| *known).chain(self.locals.iter().copied()),
                );
                let hint = if hint.is_empty() {
                    format!("; a field is value.{name}, and a string is '{name}'")
                } else {
                    hint
                };
                Err(format!("unknown variable `{name}`{hint}"))
            }
        }
    }

    fn call(&mut self, id: u64, call: &'t CallExpr) -> Lowered {
        let mut name = call.func_name.clone();
        let mut receiver = call.target.as_deref();
        if let Some(IdedExpr { expr: Expr::Ident(namespace), .. }) = receiver
            && self.variable(namespace).is_err()
            && functions::is_namespace(namespace)
        {
            (name, receiver) = (format!("{namespace}.{name}"), None);
        }
        if let (Some(range), Some(kind)) = (receiver, loop_kind(&name)) {
            return self.looped(id, kind, range, call);
        }
        let arguments = self.lower_all(receiver.into_iter().chain(&call.args))?;
        let node = combine(&name, arguments).map_err(|message| (id, message))?;
        // What fails with no record would fail on every record.
        if !node.any(&|node| matches!(node, Node::Variable(_) | Node::Local(_) | Node::Loop(_))) {
            evaluate_constant(&node).map_err(|fault| (id, fault.reason))?;
        }
        Ok(node)
    }

    fn looped(
        &mut self,
        id: u64,
        kind: LoopKind,
        range: &'t IdedExpr,
        call: &'t CallExpr,
    ) -> Lowered {
        let usage = || (id, format!("write it as list.{}(item, expression)", call.func_name));
        let Some((IdedExpr { expr: Expr::Ident(item), .. }, body)) = call.args.split_first() else {
            return Err(usage());
        };
        let range = self.lower(range)?;
        self.locals.push(item);
        let (test, result) = match (&*call.func_name, body) {
            ("map", [result]) => (Node::Bool(true), self.lower(result)?),
            ("map", [test, result]) => (self.lower(test)?, self.lower(result)?),
            (_, [test]) => (self.lower(test)?, Node::Local(0)),
            _ => return Err(usage()),
        };
        self.locals.pop();
        Ok(Node::Loop(Box::new(Loop { kind, range, test, result })))
    }
}

fn loop_kind(name: &str) -> Option<LoopKind> {
    match name {
        "all" => Some(LoopKind::All),
        "exists" => Some(LoopKind::Exists),
        "exists_one" | "existsOne" => Some(LoopKind::ExistsOne),
        "map" | "filter" => Some(LoopKind::Collect),
        _ => None,
    }
}

fn constant(literal: &LiteralValue, text: &str) -> Node {
    match literal {
        LiteralValue::Null => Node::Null,
        LiteralValue::Boolean(value) => Node::Bool(*value.inner()),
        LiteralValue::Int(int) => Node::Number(Number::Int(*int.inner())),
        LiteralValue::UInt(uint) => Node::Number(Number::from_json(uint.inner().to_string())),
        LiteralValue::Double(double) => Node::Number(as_typed(*double.inner(), text)),
        LiteralValue::String(text) => Node::Text(text.inner().into()),
        LiteralValue::Bytes(bytes) => Node::Bytes(bytes.inner().into()),
    }
}

/// The parser rounds a literal to a double. Where that lost digits, they are taken from the start of `text`.
fn as_typed(double: f64, text: &str) -> Number<'static> {
    let rounded = format!("{double:?}");
    let digits = text.trim_start_matches(['-', ' ']);
    let length = digits.find(|next: char| !next.is_ascii_digit() && next != '.');
    let typed = Some(&digits[..length.unwrap_or(digits.len())])
        .filter(|typed| typed.parse() == Ok(double.abs()))
        .and_then(parse_decimal)
        .map(|typed| if double < 0.0 { -typed } else { typed })
        .filter(|typed| Some(typed) != parse_decimal(&rounded).as_ref());
    typed.map_or_else(|| Number::from_json(rounded), |typed| Number::from_decimal(&typed))
}

/// After a `?`, the rest of a chain is lenient too.
fn select(from: Node, name: &str, lenient: bool) -> Result<Node, String> {
    if matches!(from, Node::Variable(Variable::Schema)) && !SCHEMA_FIELDS.contains(&name) {
        return Err(format!("`schema` has the fields {}", SCHEMA_FIELDS.join(", ")));
    }
    if matches!(from, Node::Variable(Variable::Change)) && !CHANGE_FIELDS.contains(&name) {
        return Err(format!("`change` has the fields {}", CHANGE_FIELDS.join(", ")));
    }
    Ok(Node::Select {
        lenient: lenient || from.is_lenient(),
        from: Box::new(from),
        name: name.into(),
    })
}

fn make_lenient(node: &mut Node) {
    if let Node::Select { from, lenient, .. } | Node::Index { from, lenient, .. } = node {
        *lenient = true;
        make_lenient(from);
    }
}

fn exactly<const N: usize>(name: &str, arguments: Vec<Node>) -> Result<Box<[Node; N]>, String> {
    arguments.try_into().map_err(|_| format!("`{name}` has the wrong number of arguments"))
}

fn combine(name: &str, arguments: Vec<Node>) -> Result<Node, String> {
    if let Some(operator) = operator(name) {
        return Ok(Node::Binary(operator, exactly(name, arguments)?));
    }
    Ok(match name {
        op::LOGICAL_OR | op::LOGICAL_AND => {
            Node::Logic { settled_by: name == op::LOGICAL_OR, operands: exactly(name, arguments)? }
        }
        op::CONDITIONAL => Node::Conditional(exactly(name, arguments)?),
        "orValue" => Node::OrValue(exactly(name, arguments)?),
        op::INDEX | op::OPT_INDEX | op::OPT_SELECT => match *exactly(name, arguments)? {
            [from, Node::Text(field)] => select(from, &field, name != op::INDEX)?,
            [from, index] => Node::Index {
                lenient: name != op::INDEX || from.is_lenient(),
                from: Box::new(from),
                index: Box::new(index),
            },
        },
        op::LOGICAL_NOT | op::NEGATE | op::HAS | "hasValue" => {
            let [mut operand] = *exactly(name, arguments)?;
            if name == op::HAS {
                make_lenient(&mut operand);
            }
            match name {
                op::LOGICAL_NOT => Node::Not(Box::new(operand)),
                op::NEGATE => Node::Binary(
                    Operator::Arithmetic(Arithmetic::Subtract),
                    Box::new([Node::Number(Number::Int(0)), operand]),
                ),
                op::HAS if !operand.is_lenient() => {
                    return Err("`has` takes a field, such as has(value.email)".into());
                }
                // One format writes null where another leaves the field out, and both must give one answer.
                _ => Node::Binary(Operator::NotEqual, Box::new([operand, Node::Null])),
            }
        }
        _ => function_call(functions::find(name)?, arguments)?,
    })
}

fn operator(name: &str) -> Option<Operator> {
    Some(match name {
        op::ADD => Operator::Arithmetic(Arithmetic::Add),
        op::SUBSTRACT => Operator::Arithmetic(Arithmetic::Subtract),
        op::MULTIPLY => Operator::Arithmetic(Arithmetic::Multiply),
        op::DIVIDE => Operator::Arithmetic(Arithmetic::Divide),
        op::MODULO => Operator::Arithmetic(Arithmetic::Remainder),
        op::EQUALS => Operator::Equal,
        op::NOT_EQUALS => Operator::NotEqual,
        op::LESS => Operator::Less,
        op::LESS_EQUALS => Operator::LessOrEqual,
        op::GREATER => Operator::Greater,
        op::GREATER_EQUALS => Operator::GreaterOrEqual,
        op::IN => Operator::In,
        _ => return None,
    })
}

fn function_call(function: &'static Function, arguments: Vec<Node>) -> Result<Node, String> {
    if !function.takes(arguments.len()) {
        return Err(format!("write it as {}", function.usage));
    }
    if function.returns == Returns::Decimal && functions::decimal_type(&arguments).is_none() {
        return Err(format!(
            "write the precision as a number from 1 to {MAX_DIGITS}, and the scale as one from 0 to the precision"
        ));
    }
    let mut pattern = None;
    for (parameter, argument) in function.parameters().zip(&arguments) {
        match (parameter, argument) {
            ("pattern", Node::Text(text)) => pattern = Some(Box::new(Pattern::compile(text)?)),
            ("pattern", _) => {
                return Err(
                    "a pattern must be a string literal, so that it is compiled once".into()
                );
            }
            ("keyName", other) if !matches!(other, Node::Text(_)) => {
                return Err(
                    "name one of `hmacKeys` in quotes, as in hmac(value.email, 'partner')".into()
                );
            }
            ("zone", Node::Text(text)) => {
                functions::time::zone(text).map_err(|fault| fault.reason)?;
            }
            ("layout", Node::Text(text)) => {
                functions::time::layout(text).map_err(|fault| fault.reason)?;
            }
            _ => {}
        }
    }
    Ok(Node::Call { function, arguments, pattern })
}
