//! What each map step needs of a type, and makes of it.

use std::{rc::Rc, sync::Arc};

use penstock_schema::{
    TimeUnit,
    shape::{Kind, Shape},
};

use super::flatten;
use crate::{
    Deed, FieldPath, Rule, Segment, Written,
    expr::{Expression, Variable},
    map::{Step, Steps, Target, shared_length},
    path::MAX_LIST_NESTING,
    typing::{
        Case, Class, Env, Found, Guide, List, Member, Need, Nesting, Object, Others, Presence, Ty,
        Type, Walk, id_of,
    },
};

/// The type of what is sent, and the shape that goes with it. A step that would fail is noted, and carried out as far as it goes.
pub(super) fn apply(
    walk: &mut Walk,
    steps: &Steps,
    decoded: Option<&Arc<Shape>>,
    env: &Env,
) -> (Type, Option<Arc<Shape>>) {
    let (mut value, mut shape) = (env.value.clone(), decoded.cloned());
    for (index, step) in steps.0.iter().enumerate() {
        if let Some(shape) = &shape {
            value = value.guided(&Guide::Root(shape.clone()));
        }
        for (target, start) in step.required() {
            walk.rule = rule_of(step, target);
            find(walk, &value, start, Search::of(target, true));
            if let Some(Err(reason)) = shape.as_ref().map(|shape| target.check_schema(start, shape))
            {
                walk.fail(0, &Ty::Absent.into(), Found::Missing, &reason);
            }
        }
        let env = Env { value: value.clone(), ..env.clone() };
        value = match step {
            Step::Set(fields) => {
                for target in steps.masks(index).map(|at| &fields[at].0) {
                    walk.rule = rule_of(step, target);
                    find(walk, &value, &target.path.0, Search::of(target, true));
                }
                set(walk, fields, &env)
            }
            Step::Remove(targets) => {
                targets.iter().fold(value, |value, it| remove(walk, &value, &it.path.0))
            }
            Step::Rename(from, to) => rename(walk, &value, &from.path, to),
            Step::Keep(targets) => {
                for target in targets {
                    walk.rule = rule_of(step, target);
                    find(walk, &value, &target.path.0, Search::of(target, false));
                }
                keep(walk, &value, &Vec::from_iter(targets.iter().map(|it| &it.path.0[..])), 0)
            }
            Step::Flatten(separator, _) => flatten::apply(walk, &value, separator),
            Step::Replace(expression) => {
                walk.rule = Rule::new(&expression.written, Deed::Transforms);
                let ty = walk.eval(&expression.node, &env);
                walk.expect(id_of(&expression.written), &ty, "a value", |class| {
                    class != Class::Null
                });
                as_json(&Type::of(
                    ty.cases().iter().filter(|it| !matches!(it.ty, Ty::Null)).cloned(),
                ))
            }
        };
        shape = shape.map(|shape| step.reshape(&shape));
    }
    (value, shape)
}

fn rule_of(step: &Step, target: &Target) -> Rc<Rule> {
    let as_path = Written::new(&target.written.at, target.as_typed());
    match step {
        Step::Remove(_) => Rule::new(&as_path, Deed::Removes),
        Step::Rename(..) => Rule::new(&as_path, Deed::Renames),
        Step::Keep(_) => Rule::new(&as_path, Deed::Keeps),
        Step::Set(_) | Step::Replace(_) | Step::Flatten(..) => {
            Rule::new(&target.written, Deed::Transforms)
        }
    }
}

#[derive(Clone, Copy)]
struct Search {
    need: Need,
    /// Whether a record that the path cannot be followed in is bad.
    is_mask: bool,
    /// A `*` has led here, so a plain value is merely no match.
    after_each: bool,
    lists: usize,
}

impl Search {
    fn of(target: &Target, is_mask: bool) -> Self {
        let need = if target.optional { Need::Fallback } else { Need::Present };
        Self { need, is_mask, after_each: false, lists: 0 }
    }
}

/// Notes what a step needs in order to find its path.
fn find(walk: &mut Walk, ty: &Type, path: &[Segment], search: Search) {
    let Some((first, rest)) = path.split_first().filter(|_| walk.spend(ty.cases().len())) else {
        return;
    };
    let (part, below) = (id_of(first), Search { after_each: false, lists: 0, ..search });
    let insists = search.is_mask && search.need == Need::Present;
    for case in ty.cases() {
        match (&case.ty, first) {
            (Ty::Null | Ty::Absent | Ty::Unknown, _) => {}
            (Ty::List(_), _) if case.ty.nesting() == Nesting::Any => {}
            (Ty::List(_), Segment::Each) => find(walk, &case.items(), rest, below),
            (Ty::List(_), _) if search.lists < MAX_LIST_NESTING => {
                find(walk, &case.items(), path, Search { lists: search.lists + 1, ..search });
            }
            (Ty::List(_), _) => {}
            (Ty::Object(object), Segment::Each) => {
                walk.works(part);
                let members = object.members.keys().map(|name| (case.member(name).ty, true));
                for (member, after_each) in members.chain([(case.items(), false)]) {
                    if rest.is_empty() {
                        walk.read(&member);
                    }
                    find(walk, &member, rest, Search { after_each, ..below });
                }
            }
            (Ty::Object(_), Segment::Name(name)) => {
                walk.works(part);
                let member = walk.look_up(part, case, name, search.need);
                if insists && !(member.presence == Presence::Declared && case.guide.declares(name))
                {
                    walk.miss(part, &member);
                }
                find(walk, &member.ty, rest, below);
            }
            _ if search.after_each => {}
            (scalar, _) => {
                if let Segment::Name(name) = first {
                    walk.look_up(part, case, name, search.need);
                }
                if insists {
                    walk.refuse(part, case, "an object");
                } else if search.is_mask
                    && matches!(scalar, Ty::Scalar { kind: Kind::String | Kind::Bytes, .. })
                {
                    walk.fail(
                        part,
                        case,
                        Found::Values(Class::Text),
                        "a string may hold JSON, which no path can reach",
                    );
                }
            }
        }
    }
}

/// A change to the objects at a path.
struct Edit<'e> {
    change: &'e mut dyn FnMut(&mut Walk, &Case) -> Case,
    /// Whether a field is written there, so that a plain value on the way is a failure.
    writes: bool,
    /// Whether objects that are missing on the way are made.
    creates: bool,
    /// Whether a list at the end of the path stays as it is, where otherwise its items are changed.
    spares_lists: bool,
}

impl<'e> Edit<'e> {
    fn new(change: &'e mut dyn FnMut(&mut Walk, &Case) -> Case) -> Self {
        Self { change, writes: false, creates: false, spares_lists: false }
    }

    fn at(&mut self, walk: &mut Walk, ty: &Type, path: &[Segment], lists: usize) -> Type {
        if !walk.spend(ty.cases().len()) {
            return ty.clone();
        }
        Type::of(
            ty.cases().iter().map(|case| self.at_case(walk, case, path, lists)).collect::<Vec<_>>(),
        )
    }

    fn at_case(&mut self, walk: &mut Walk, case: &Case, path: &[Segment], lists: usize) -> Case {
        let makes = self.creates && !path.contains(&Segment::Each) && !case.guide.is_list();
        match (&case.ty, path) {
            (ty, _) if ty.nesting() == Nesting::Any => case.clone(),
            (Ty::Unknown, _) | (Ty::Object(_), []) => (self.change)(walk, case),
            (Ty::List(_), []) if self.spares_lists => case.clone(),
            (Ty::List(list), _) if lists < MAX_LIST_NESTING => {
                let (rest, guide) =
                    (path.strip_prefix(&[Segment::Each]).unwrap_or(path), case.guide.below(None));
                case.with(each_item(list, |item| {
                    self.at(walk, &item.guided(&guide), rest, lists + 1)
                }))
            }
            (Ty::Object(_), [Segment::Name(name), rest @ ..]) => {
                let Member { ty, presence } = case.member(name);
                if self.writes {
                    walk.read(&ty);
                }
                let ty = self.at(walk, &ty, rest, 0);
                let presence = if ty.may_be_absent() { presence } else { Presence::Declared };
                case.with_member(name, Member { ty, presence })
            }
            (Ty::Object(_), [Segment::Each, rest @ ..]) => case.edited(|object| {
                each_member(object, |name, ty| {
                    Some(self.at(walk, &ty.guided(&case.guide.below(Some(name))), rest, 0))
                });
            }),
            (Ty::Null | Ty::Absent, _) if makes => {
                self.at_case(walk, &case.with(Ty::Object(Rc::default())), path, lists)
            }
            (Ty::Null | Ty::Absent | Ty::List(_), _) => case.clone(),
            _ => {
                if self.writes {
                    walk.refuse(1, case, "an object");
                }
                case.clone()
            }
        }
    }
}

fn each_item(list: &List, mut change: impl FnMut(&Type) -> Type) -> Ty {
    let mut list = list.clone();
    list.positions.iter_mut().for_each(|item| *item = change(item));
    if let Others::Typed(items) = &mut list.others {
        *items = change(items);
    }
    Ty::List(Rc::new(list))
}

/// `change` gets the empty name for the members that are not listed, and gives `None` to remove one.
fn each_member(object: &mut Object, mut change: impl FnMut(&str, &Type) -> Option<Type>) {
    let mut keeps =
        |name: &str, ty: &mut Type| change(name, ty).map(|changed| *ty = changed).is_some();
    object.members.all_mut().retain(|name, member| keeps(name, &mut member.ty));
    object.patterns.retain_mut(|(_, ty)| keeps("", ty));
    let stays = match &mut object.others {
        Others::None => true,
        Others::Undeclared => keeps("", &mut Type::just(Ty::Unknown)),
        Others::Typed(ty) => keeps("", ty),
    };
    if !stays {
        object.others = Others::None;
    }
}

/// Every expression sees the value as it was before the step.
fn set(walk: &mut Walk, fields: &[(Target, Expression)], env: &Env) -> Type {
    let mut value = env.value.clone();
    for (target, expression) in fields {
        walk.rule = Rule::new(&expression.written, Deed::Transforms);
        let (mut results, creates) = (Vec::new(), !expression.uses(Variable::Holder));
        if creates {
            results.push(walk.eval(&expression.node, env));
        } else {
            let mut evaluate = |walk: &mut Walk, holder: &Case| {
                results.push(walk.eval(
                    &expression.node,
                    &Env { holder: Type::of([holder.clone()]), ..env.clone() },
                ));
                holder.clone()
            };
            Edit::new(&mut evaluate).at(walk, &env.value, target.holder(), 0);
        }
        let result = Type::union(&results);
        walk.interpret(id_of(&expression.written), &result, false);
        // What always fails has been noted, and must not also count as a field that is gone.
        let ty = if result.cases().is_empty() { Type::just(Ty::Unknown) } else { as_json(&result) };
        value = put(walk, &value, &target.path.0, &ty, creates);
    }
    value
}

fn put(walk: &mut Walk, ty: &Type, path: &[Segment], value: &Type, creates: bool) -> Type {
    let Some((Segment::Name(name), holder)) = path.split_last() else { return ty.clone() };
    let mut change = |walk: &mut Walk, holder: &Case| {
        walk.works(1);
        // Where there is nothing to put, what the path held already stays.
        let old = Some(holder.member(name).ty).filter(|_| value.may_be_absent());
        let old = old.iter().flat_map(Type::cases).map(|it| match it.ty {
            Ty::Absent => value.cases()[0].with(Ty::Absent),
            _ => it.clone(),
        });
        let ty = Type::of(value.present().cloned().chain(old));
        holder.with_member(name, Member { ty, presence: Presence::Declared })
    };
    Edit { writes: true, creates, ..Edit::new(&mut change) }.at(walk, ty, holder, 0)
}

fn remove(walk: &mut Walk, ty: &Type, path: &[Segment]) -> Type {
    let Some((last, holder)) = path.split_last() else { return ty.clone() };
    let mut change = |_: &mut Walk, holder: &Case| {
        holder.edited(|object| match last {
            Segment::Name(name) => _ = object.members.all_mut().shift_remove(name.as_str()),
            Segment::Each => each_member(object, |_, _| None),
        })
    };
    Edit { spares_lists: *last == Segment::Each, ..Edit::new(&mut change) }.at(walk, ty, holder, 0)
}

fn rename(walk: &mut Walk, ty: &Type, from: &FieldPath, to: &FieldPath) -> Type {
    let shared = shared_length(from, to);
    let (old, new) = (&from.0[shared..], &to.0[shared..]);
    let mut change = |walk: &mut Walk, holder: &Case| {
        let whole = Type::of([holder.clone()]);
        let moved = through_objects(walk, &whole, old);
        if moved.present().all(|case| matches!(case.ty, Ty::Unknown)) {
            return holder.clone();
        }
        let rest = remove(walk, &whole, old);
        through_objects(walk, &rest, new);
        put(walk, &rest, new, &moved, true).cases().first().unwrap_or(holder).clone()
    };
    Edit::new(&mut change).at(walk, ty, &from.0[..shared], 0)
}

/// What is at a path along which a field moves, and which therefore cannot pass through a list.
fn through_objects(walk: &mut Walk, ty: &Type, path: &[Segment]) -> Type {
    path.iter().fold(ty.clone(), |ty, segment| {
        let lists = ty.cases().iter().filter(|case| matches!(case.ty, Ty::List(_)));
        lists.for_each(|list| walk.refuse(id_of(segment) + 1, list, "an object"));
        if ty.cases().iter().any(|case| !matches!(case.ty, Ty::List(_))) {
            walk.works(id_of(segment) + 1);
        }
        let members =
            ty.cases().iter().map(|case| case.member(segment.name().unwrap_or_default()).ty);
        Type::union(&Vec::from_iter(members))
    })
}

fn keep(walk: &mut Walk, ty: &Type, paths: &[&[Segment]], lists: usize) -> Type {
    if paths.iter().any(|path| path.is_empty()) || !walk.spend(ty.cases().len()) {
        return ty.clone();
    }
    let kept = ty.cases().iter().map(|case| match &case.ty {
        Ty::Null | Ty::Absent | Ty::Unknown => case.clone(),
        ty if ty.nesting() == Nesting::Any => case.clone(),
        Ty::List(_) if lists == MAX_LIST_NESTING => case.clone(),
        Ty::List(list) => {
            let inner: Vec<_> =
                paths.iter().map(|it| it.strip_prefix(&[Segment::Each]).unwrap_or(it)).collect();
            case.with(each_item(list, |item| keep(walk, item, &inner, lists + 1)))
        }
        Ty::Object(_) => case.edited(|object| {
            for name in paths.iter().filter_map(|path| path[0].name()) {
                object.members.insert(name, case.member(name));
            }
            each_member(object, |name, ty| {
                let matching =
                    paths.iter().filter(|path| path[0].name().is_none_or(|it| it == name));
                let inner: Vec<_> = matching.map(|path| &path[1..]).collect();
                (!inner.is_empty()).then(|| keep(walk, ty, &inner, 0))
            });
        }),
        _ => case.with(Ty::Absent),
    });
    Type::of(kept.collect::<Vec<_>>())
}

/// What a result is once it is written into the record.
fn as_json(ty: &Type) -> Type {
    Type::of(ty.cases().iter().map(|case| match (&case.ty, &case.guide) {
        (Ty::Time, _) => {
            case.with(Ty::scalar(Kind::Timestamp { unit: TimeUnit::Micros, utc: true }))
        }
        (Ty::Bytes, _) => case.with(Ty::scalar(Kind::Bytes)),
        (Ty::Duration, _) => case.with(Ty::scalar(Kind::String)),
        (Ty::List(list), Guide::Own) => case.with(each_item(list, as_json)),
        (Ty::Object(_), Guide::Own) => {
            case.edited(|object| each_member(object, |_, ty| Some(as_json(ty))))
        }
        _ => case.clone(),
    }))
}
