//! Gives each part of an expression its type.

use std::rc::Rc;

use penstock_schema::{debezium::Operation, shape::Kind};

use super::{Case, Class, Deed, List, Member, Notes, Object, Others, Presence, Rule, Ty, Type};
use crate::expr::{Arithmetic, Loop, LoopKind, Node, Number, Operator, Variable};

/// How many cases a walk visits before it stops narrowing, which can only make it find more.
const FUEL: usize = 500_000;

pub(crate) struct Walk {
    pub notes: Notes,
    /// The rule that is being walked.
    pub rule: Rc<Rule>,
    /// Whether a part sees only the values that the conditions around it let through. If not, every part is visited.
    pub(super) narrows: bool,
    /// Set while a condition is tried on one case after another, which leaves no notes.
    pub(super) is_trying: bool,
    pub(super) has_failed: bool,
    /// Set within the operand of `orValue`.
    pub(super) has_fallback: bool,
    fuel: usize,
}

/// What the variables stand for.
#[derive(Clone)]
pub(crate) struct Env {
    pub value: Type,
    pub key: Type,
    pub holder: Type,
    pub change: Type,
    pub topic: Type,
    /// `schema.name`.
    pub type_name: Type,
    /// The variables of the enclosing loops, outermost first.
    pub locals: Vec<Type>,
}

/// Names a part of a compiled rule, which stays where it is from one walk to the next. Where one part has several
/// needs, each adds a small number of its own.
pub(crate) fn id_of<T>(part: &T) -> usize {
    std::ptr::from_ref(part).addr()
}

/// Names what is done with a node's result, as opposed to the node's own work.
pub(super) fn use_of(node: &Node) -> usize {
    id_of(node) + 1
}

impl Env {
    pub fn unknown() -> Self {
        let unknown = || Type::just(Ty::Unknown);
        Self {
            value: unknown(),
            key: unknown(),
            holder: unknown(),
            change: Self::change(unknown(), unknown()),
            topic: Type::just(Ty::scalar(Kind::String)),
            type_name: unknown(),
            locals: Vec::new(),
        }
    }

    /// The type of `change`, from those of its `before` and its `source`.
    pub fn change(before: Type, source: Type) -> Type {
        let letters = Operation::LETTERS.map(|(_, letter)| Ty::Symbol(letter.into()).into());
        let (op, time) = (Type::of(letters), Type::just(Ty::Time));
        Type::just(object(vec![("op", op), ("before", before), ("source", source), ("time", time)]))
    }

    fn variable(&self, variable: Variable) -> Type {
        Type::just(match variable {
            Variable::Value => return self.value.clone(),
            Variable::Key => return self.key.clone(),
            Variable::Holder => return self.holder.clone(),
            Variable::Change => return self.change.clone(),
            Variable::Topic => return self.topic.clone(),
            Variable::Partition => Ty::scalar(Kind::Int32),
            Variable::Offset => Ty::scalar(Kind::Int64),
            Variable::Timestamp => Ty::Time,
            Variable::Headers => Ty::Unknown,
            Variable::Schema => {
                let others =
                    ["format", "id", "subject", "version"].map(|it| (it, Type::just(Ty::Unknown)));
                object([&others[..], &[("name", self.type_name.clone())]].concat())
            }
        })
    }
}

fn object(members: Vec<(&str, Type)>) -> Ty {
    let members =
        members.into_iter().map(|(name, ty)| (name, Member { ty, presence: Presence::Declared }));
    Ty::Object(Rc::new(Object { members: members.collect(), ..Object::default() }))
}

impl Walk {
    pub fn new(narrows: bool) -> Self {
        Self {
            notes: Notes::default(),
            rule: Rc::new(Rule { at: String::new(), text: String::new(), deed: Deed::Filters }),
            narrows,
            is_trying: false,
            has_failed: false,
            has_fallback: false,
            fuel: FUEL,
        }
    }

    /// Whether there was still that much to spend.
    pub fn spend(&mut self, cases: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(cases);
        self.fuel > 0
    }

    /// The values that the node can give. Those on which it fails are noted, and left out.
    pub fn eval(&mut self, node: &Node, env: &Env) -> Type {
        let ty = match node {
            Node::Null => Type::just(Ty::Null),
            Node::Bool(value) => Type::just(Ty::Bool(*value)),
            Node::Number(Number::Int(int)) => Type::just(Ty::Digits(int.to_string().into())),
            Node::Number(Number::Digits(digits) | Number::Quoted(digits)) => {
                Type::just(Ty::Digits((**digits).into()))
            }
            Node::Text(text) => Type::just(Ty::Symbol(text.as_str().into())),
            Node::Bytes(_) => Type::just(Ty::Bytes),
            Node::Variable(variable) => env.variable(*variable),
            Node::Local(depth) => env.locals[env.locals.len() - 1 - depth].clone(),
            Node::List(items) => {
                let positions: Vec<_> = items.iter().map(|item| self.eval(item, env)).collect();
                let list = List { min_items: positions.len(), positions, ..List::default() };
                Type::just(Ty::List(Rc::new(list)))
            }
            Node::Map(entries) => self.map_literal(entries, env),
            Node::Select { from, name, lenient } => {
                let from = self.eval(from, env);
                self.select(id_of(node), &from, name, *lenient)
            }
            Node::Index { from, index, lenient } => {
                let (from, index) = (self.eval(from, env), self.eval(index, env));
                self.index(id_of(node), &from, &index, *lenient)
            }
            Node::Not(operand) => {
                self.condition(operand, env);
                Type::boolean()
            }
            // Either operand's failure counts only for the records that the other does not settle.
            Node::Logic { settled_by, operands } => {
                for (operand, other) in operands.iter().zip(operands.iter().rev()) {
                    if let Some(env) = self.narrow(env, other, !settled_by) {
                        self.condition(operand, &env);
                    }
                }
                Type::boolean()
            }
            Node::Binary(operator, operands) => self.binary(node, *operator, operands, env),
            Node::Conditional(parts) => {
                let results = self.branches(parts, env, Self::eval);
                Type::union(&results)
            }
            Node::OrValue(operands) => self.or_value(operands, env),
            Node::Loop(parts) => self.run_loop(parts, env),
            Node::Call { function, arguments, pattern } => {
                let types: Vec<_> = arguments.iter().map(|it| self.eval(it, env)).collect();
                self.call(node, function, arguments, &types, pattern.as_deref())
            }
        };
        self.read(&ty);
        self.spend(1 + ty.cases().len());
        ty
    }

    pub fn condition(&mut self, node: &Node, env: &Env) {
        let ty = self.eval(node, env);
        self.expect(use_of(node), &ty, "true or false", |class| class == Class::Bool);
    }

    /// Visits each branch of a conditional that some record takes.
    pub fn branches<T>(
        &mut self,
        [test, branches @ ..]: &[Node; 3],
        env: &Env,
        mut visit: impl FnMut(&mut Self, &Node, &Env) -> T,
    ) -> Vec<T> {
        self.condition(test, env);
        let taken = branches.iter().zip([true, false]).filter_map(|(branch, truth)| {
            let env = self.narrow(env, test, truth)?;
            Some(visit(self, branch, &env))
        });
        taken.collect()
    }

    /// Needs a value that can stand in a name, a header or the key of a map.
    pub fn expect_text(&mut self, part: usize, ty: &Type, takes_null: bool) {
        self.interpret(part, ty, true);
        self.expect(part, ty, "a string or a number", |class| match class {
            Class::Null => takes_null,
            _ => !matches!(class, Class::List | Class::Object),
        });
    }

    fn map_literal(&mut self, entries: &[(Node, Node)], env: &Env) -> Type {
        let (mut object, mut others) = (Object::default(), Vec::new());
        for (key, value) in entries {
            let (names, ty) = (self.eval(key, env), self.eval(value, env));
            self.expect_text(use_of(key), &names, false);
            match names.cases() {
                [only] if let Some(name) = only.ty.constant() => {
                    object.members.insert(name, Member { ty, presence: Presence::Declared });
                }
                _ => others.push(ty),
            }
        }
        if !others.is_empty() {
            object.others = Others::Typed(Type::union(&others));
        }
        Type::just(Ty::Object(Rc::new(object)))
    }

    fn or_value(&mut self, [first, second]: &[Node; 2], env: &Env) -> Type {
        let outer = std::mem::replace(&mut self.has_fallback, true);
        let ty = self.eval(first, env);
        self.has_fallback = outer;
        let may_be_null = ty.cases().iter().any(|it| matches!(it.ty, Ty::Null | Ty::Unknown));
        let env = if may_be_null || !self.narrows { self.narrow_to_null(env, first) } else { None };
        let fallback = env.map(|env| self.eval(second, &env));
        let own = ty.cases().iter().filter(|case| !matches!(case.ty, Ty::Null));
        Type::of(own.chain(fallback.iter().flat_map(Type::cases)).cloned())
    }

    fn binary(&mut self, node: &Node, operator: Operator, operands: &[Node; 2], env: &Env) -> Type {
        let (part, types) = (id_of(node), operands.each_ref().map(|it| self.eval(it, env)));
        let [left, right] = &types;
        let is_written = operands.iter().any(is_literal);
        match operator {
            Operator::Equal => self.equality(part, left, right, is_written).into(),
            Operator::NotEqual => self.equality(part, left, right, is_written).negated().into(),
            Operator::In => self.membership(part, left, right, is_written).into(),
            Operator::Arithmetic(Arithmetic::Add) => {
                let lists = |ty: &Type| {
                    Vec::from_iter(
                        ty.cases().iter().filter(|it| matches!(it.ty, Ty::List(_))).cloned(),
                    )
                };
                let (first, second) = (lists(left), lists(right));
                let sum = self.operate(part, operator, &types);
                let Some(list) = first.first().filter(|_| !second.is_empty()) else { return sum };
                let items: Vec<_> = first.iter().chain(&second).map(Case::items).collect();
                let joined = computed(list, Ty::list_of(Type::union(&items)));
                let scalars = sum.cases().iter().filter(|it| !matches!(it.ty, Ty::Unknown));
                Type::of(scalars.cloned().chain([joined]))
            }
            _ => self.operate(part, operator, &types),
        }
    }

    fn run_loop(&mut self, parts: &Loop, env: &Env) -> Type {
        let (range, collects) = (self.eval(&parts.range, env), parts.kind == LoopKind::Collect);
        self.interpret(use_of(&parts.range), &range, false);
        self.expect(use_of(&parts.range), &range, "a list", |class| {
            matches!(class, Class::List | Class::Object) || (collects && class == Class::Null)
        });
        let items = range.cases().iter().filter_map(|case| match &case.ty {
            Ty::Object(object) => Some(keys(object)),
            Ty::List(_) | Ty::Unknown => Some(case.items()),
            _ => None,
        });
        let mut inner = env.clone();
        inner.locals.push(Type::union(&Vec::from_iter(items)));
        self.condition(&parts.test, &inner);
        if !collects {
            return Type::boolean();
        }
        let passed = self.narrow(&inner, &parts.test, true);
        let list = Ty::list_of(passed.map_or(Type::of([]), |env| self.eval(&parts.result, &env)));
        Type::of(range.cases().iter().filter_map(|case| match case.ty {
            Ty::Null => Some(computed(case, Ty::Null)),
            Ty::List(_) | Ty::Object(_) | Ty::Unknown => Some(computed(case, list.clone())),
            _ => None,
        }))
    }
}

/// A result that is made from the case, and so is blamed on its field.
pub(super) fn computed(from: &Case, ty: Ty) -> Case {
    Case { origin: from.origin.clone(), is_computed: true, ..ty.into() }
}

/// Whether it is the same for every record.
pub(super) fn is_literal(node: &Node) -> bool {
    !node.any(&|node| matches!(node, Node::Variable(_) | Node::Local(_)))
}

fn keys(object: &Object) -> Type {
    let named = object.members.iter().filter(|(_, member)| member.ty.present().next().is_some());
    let has_others = !object.patterns.is_empty() || matches!(object.others, Others::Typed(_));
    let keys = named.map(|(name, _)| Ty::Symbol(name.clone()));
    Type::of(keys.chain(has_others.then(|| Ty::scalar(Kind::String))).map(Case::from))
}
