//! An expression with every name resolved, so that evaluation looks nothing up.

use super::{functions::Function, number::Number, operators::Operator, pattern::Pattern};

pub(crate) enum Node {
    Null,
    Bool(bool),
    Number(Number<'static>),
    Text(String),
    Bytes(Vec<u8>),
    Variable(Variable),
    /// A loop's variable, counted from the innermost loop.
    Local(usize),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    /// If it is `lenient`, what is missing is null.
    Select {
        from: Box<Node>,
        name: String,
        lenient: bool,
    },
    Index {
        from: Box<Node>,
        index: Box<Node>,
        lenient: bool,
    },
    Not(Box<Node>),
    /// `||` is settled by `true`, and `&&` by `false`.
    Logic {
        settled_by: bool,
        operands: Box<[Node; 2]>,
    },
    Binary(Operator, Box<[Node; 2]>),
    Conditional(Box<[Node; 3]>),
    /// The first, unless it is null.
    OrValue(Box<[Node; 2]>),
    Loop(Box<Loop>),
    /// A method's receiver is its first argument.
    Call {
        function: &'static Function,
        arguments: Vec<Node>,
        pattern: Option<Box<Pattern>>,
    },
}

pub(crate) struct Loop {
    pub kind: LoopKind,
    pub range: Node,
    pub test: Node,
    /// What `map` makes of each item that passes the test; for the others, the item itself.
    pub result: Node,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    /// `map` and `filter`.
    Collect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Variable {
    Value,
    Key,
    Headers,
    Topic,
    Partition,
    Offset,
    Timestamp,
    Schema,
    Change,
    /// `self`: in `set`, the object that gets the field.
    Holder,
}

pub(crate) const VARIABLES: [(&str, Variable); 10] = [
    ("value", Variable::Value),
    ("key", Variable::Key),
    ("headers", Variable::Headers),
    ("topic", Variable::Topic),
    ("partition", Variable::Partition),
    ("offset", Variable::Offset),
    ("timestamp", Variable::Timestamp),
    ("schema", Variable::Schema),
    ("change", Variable::Change),
    ("self", Variable::Holder),
];

pub(super) const SCHEMA_FIELDS: [&str; 5] = ["format", "id", "name", "subject", "version"];

pub(super) const CHANGE_FIELDS: [&str; 4] = ["op", "before", "source", "time"];

impl Node {
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Self::List(items) | Self::Call { arguments: items, .. } => items.iter().collect(),
            Self::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Select { from, .. } | Self::Not(from) => vec![from],
            Self::Index { from, index, .. } => vec![from, index],
            Self::Logic { operands, .. } | Self::Binary(_, operands) | Self::OrValue(operands) => {
                operands.iter().collect()
            }
            Self::Conditional(parts) => parts.iter().collect(),
            Self::Loop(parts) => vec![&parts.range, &parts.test, &parts.result],
            _ => Vec::new(),
        }
    }

    /// Whether this node or any below it passes the test.
    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    pub fn is_lenient(&self) -> bool {
        matches!(self, Self::Select { lenient: true, .. } | Self::Index { lenient: true, .. })
    }
}
