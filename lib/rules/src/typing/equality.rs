//! `==` and `in`. They seldom fail, so what they need is that the field can be what it is compared with.

use super::{Case, Class, Object, Ty, Type, Walk};
use crate::expr::Operator;

/// Which results a test can have.
#[derive(Clone, Copy, Default)]
pub(super) struct Truth {
    holds: bool,
    fails: bool,
}

impl Truth {
    /// `None` is either.
    fn add(&mut self, result: Option<bool>) {
        self.holds |= result != Some(false);
        self.fails |= result != Some(true);
    }

    pub fn negated(self) -> Self {
        Self { holds: self.fails, fails: self.holds }
    }
}

impl From<Truth> for Type {
    fn from(Truth { holds, fails }: Truth) -> Self {
        let results = [(holds, true), (fails, false)].into_iter().filter(|(can, _)| *can);
        Self::of(results.map(|(_, result)| Ty::Bool(result).into()))
    }
}

impl Walk {
    /// `is_written` says that one side is a literal, so that never being equal is a mistake in the expression.
    pub(super) fn equality(
        &mut self,
        part: usize,
        left: &Type,
        right: &Type,
        is_written: bool,
    ) -> Truth {
        let mut truth = Truth::default();
        for (one, other) in
            left.cases().iter().flat_map(|one| right.cases().iter().map(move |it| (one, it)))
        {
            truth.add(equal(&one.ty, &other.ty));
            if truth.holds && truth.fails {
                break;
            }
        }
        for (fields, others) in [(left, right), (right, left)] {
            if others.cases().iter().any(|case| case.ty.class() != Some(Class::Null)) {
                self.interpret(part, fields, false);
            }
            if others.cases().iter().all(|case| case.origin.is_none()) {
                self.match_constants(part, fields, others.cases(), is_written);
            }
        }
        // A string that meets a timestamp is read as one.
        if left.cases().iter().chain(right.cases()).any(|case| matches!(case.ty, Ty::Time)) {
            self.operate(part, Operator::Equal, &[left.clone(), right.clone()]);
        }
        truth
    }

    pub(super) fn membership(
        &mut self,
        part: usize,
        wanted: &Type,
        within: &Type,
        is_written: bool,
    ) -> Truth {
        let (mut truth, container_part) = (Truth::default(), part + 2);
        self.interpret(container_part, within, false);
        self.expect(container_part, within, "a list or a map", |it| {
            matches!(it, Class::List | Class::Object)
        });
        for container in within.cases() {
            match &container.ty {
                Ty::List(list) => {
                    let items = container.items();
                    self.read(&items);
                    truth.holds |= self.equality(part, wanted, &items, is_written).holds;
                    let is_listed = |case: &Case| {
                        let always = |item: &Type| {
                            item.cases().iter().all(|it| equal(&it.ty, &case.ty) == Some(true))
                        };
                        list.positions.iter().take(list.min_items).any(always)
                    };
                    truth.fails |= !wanted.cases().iter().all(is_listed);
                }
                Ty::Object(_) | Ty::Unknown => self.has_key(part, wanted, container, &mut truth),
                _ => {}
            }
        }
        truth
    }

    fn has_key(&mut self, part: usize, names: &Type, holder: &Case, truth: &mut Truth) {
        if let Ty::Object(object) = &holder.ty {
            self.expect_text(part, names, true);
            if holder.origin.is_none() {
                self.match_keys(part, names, object);
            }
        }
        for name in names.cases() {
            let member = match (&name.ty, name.ty.constant()) {
                (Ty::Null, _) => {
                    truth.fails = true;
                    continue;
                }
                (_, None) => {
                    truth.add(None);
                    continue;
                }
                (_, Some(text)) if name.origin.is_none() => {
                    self.look_up(part, holder, text, self.need(true))
                }
                (_, Some(text)) => holder.member(text),
            };
            truth.holds |= member.ty.present().next().is_some();
            truth.fails |= member.ty.may_be_absent() || matches!(holder.ty, Ty::Unknown);
        }
    }

    /// A table in an expression may well have more keys than the field has symbols.
    pub(super) fn match_keys(&mut self, part: usize, fields: &Type, table: &Object) {
        if self.is_trying {
            return;
        }
        for key in table.members.keys() {
            let constant = literal(&Ty::Symbol(key.clone()));
            for field in fields.cases() {
                self.note_match(
                    part,
                    field,
                    &constant,
                    field.ty.constant().is_none_or(|it| it == &**key),
                );
            }
            self.excuse(part, Some(constant));
        }
    }

    fn match_constants(
        &mut self,
        part: usize,
        fields: &Type,
        constants: &[Case],
        is_written: bool,
    ) {
        if self.is_trying {
            return;
        }
        // `!= ''` asks whether a string is filled in, whatever strings there are.
        let is_blank = |ty: &Ty| matches!(ty, Ty::Symbol(text) if text.is_empty());
        for Case { ty, .. } in constants.iter().filter(|case| case.ty.is_constant()) {
            let (constant, mut is_possible) = (literal(ty), !is_written);
            for field in fields.cases() {
                let passes = equal(&field.ty, ty) != Some(false)
                    || (is_blank(ty) && matches!(field.ty, Ty::Symbol(_)));
                self.note_match(part, field, &constant, passes);
                is_possible |= passes;
            }
            if is_possible {
                self.excuse(part, Some(constant));
            }
        }
    }

    /// Notes whether a function such as `startsWith` can hold for the field.
    pub(super) fn match_call(&mut self, part: usize, field: &Case, argument: &Case, passes: bool) {
        if argument.origin.is_none() && argument.ty.is_constant() {
            self.note_match(part, field, &literal(&argument.ty), passes);
            self.excuse(part, Some(literal(&argument.ty)));
        }
    }

    /// `list.contains(item)`, for the cases of the receiver that are lists. Gives the others back.
    pub(super) fn list_contains(
        &mut self,
        part: usize,
        receiver: &Type,
        item: &Type,
        is_written: bool,
    ) -> Type {
        let (lists, others): (Vec<_>, Vec<_>) =
            receiver.cases().iter().cloned().partition(|case| matches!(case.ty, Ty::List(_)));
        for list in &lists {
            self.works(part);
            self.membership(part + 3, item, &Type::of([list.clone()]), is_written);
        }
        Type::of(others)
    }
}

/// A constant as an expression spells it.
fn literal(ty: &Ty) -> String {
    match ty {
        Ty::Symbol(text) => format!("\"{text}\""),
        other => other.constant().unwrap_or_default().into(),
    }
}

/// `None` if it depends on the values.
fn equal(left: &Ty, right: &Ty) -> Option<bool> {
    let [one, other] = [left.class()?, right.class()?].map(Class::plain);
    let is_quoted = |ty: &Ty| matches!(ty, Ty::Scalar { quoted: true, .. });
    let may_be_text = |ty: &Ty| is_quoted(ty) || matches!(ty, Ty::Time);
    match (left, right) {
        _ if one == Class::Null || other == Class::Null => Some(one == other),
        (Ty::Bool(one), Ty::Bool(other)) => Some(one == other),
        // Two spellings of one instant are equal.
        (Ty::Symbol(one), Ty::Symbol(other)) => {
            let is_time = |text: &str| text.starts_with(char::is_numeric) && text.contains('T');
            Some(one == other).filter(|same| *same || !(is_time(one) && is_time(other)))
        }
        (Ty::Digits(one), Ty::Digits(other)) => Some(one.parse::<f64>().ok() == other.parse().ok()),
        _ if one == other => None,
        _ if (may_be_text(left) && other == Class::Text)
            || (may_be_text(right) && one == Class::Text) =>
        {
            None
        }
        _ => Some(false),
    }
}
