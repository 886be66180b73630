//! What `flatten` makes of a type. Each field keeps its origin, so later rules are traced back to the source.

use std::rc::Rc;

use crate::{
    Deed, Rule, Written,
    typing::{Case, Class, Member, Nesting, Object, Others, Ty, Type, Walk, id_of},
};

pub(super) fn apply(walk: &mut Walk, ty: &Type, separator: &Written) -> Type {
    walk.rule = Rule::new(&Written::new(&separator.at, "flatten"), Deed::Transforms);
    walk.expect(id_of(separator), ty, "an object", |class| class == Class::Object);
    let flattened = ty.cases().iter().filter_map(|case| match &case.ty {
        Ty::Object(object) if object.nesting != Nesting::Any => {
            let into = Object { label: object.label.clone(), ..Object::default() };
            let mut flat = Flat { walk: &mut *walk, separator: &separator.text, into };
            flat.add(case, "", &[]);
            Some(case.with(Ty::Object(Rc::new(flat.into))))
        }
        Ty::Object(_) | Ty::Unknown => Some(case.clone()),
        _ => None,
    });
    Type::of(flattened)
}

struct Flat<'a> {
    walk: &'a mut Walk,
    separator: &'a str,
    into: Object,
}

impl Flat<'_> {
    /// `inherited` holds null or absent, where an object on the way may be so.
    fn add(&mut self, holder: &Case, prefix: &str, inherited: &[Ty]) {
        let Ty::Object(object) = &holder.ty else { return };
        if !object.patterns.is_empty() || matches!(object.others, Others::Typed(_)) {
            self.leave_open(&holder.items());
        } else if matches!((&object.others, &self.into.others), (Others::Undeclared, Others::None))
        {
            self.into.others = Others::Undeclared;
        }
        for name in object.members.keys() {
            let (Member { ty, presence }, name) = (holder.member(name), format!("{prefix}{name}"));
            let (objects, mut plain): (Vec<_>, Vec<_>) =
                ty.cases().iter().cloned().partition(|case| matches!(case.ty, Ty::Object(_)));
            let is_record =
                objects.len() == 1 && plain.iter().all(|it| matches!(it.ty, Ty::Null | Ty::Absent));
            let own = plain.iter().map(|case| case.ty.clone());
            let own: Vec<_> = if is_record { own.collect() } else { vec![Ty::Absent] };
            for object in &objects {
                if object.ty.nesting() == Nesting::Finite && self.walk.spend(1) {
                    self.add(
                        object,
                        &format!("{name}{}", self.separator),
                        &[inherited, &own].concat(),
                    );
                } else {
                    self.leave_open(&Type::of([object.with(Ty::Unknown)]));
                }
            }
            if let Some(first) = plain.first().filter(|_| !is_record).cloned() {
                let absent = objects.first().map(|_| Ty::Absent);
                plain.extend(inherited.iter().cloned().chain(absent).map(|ty| first.with(ty)));
                let earlier = self.into.members.get(&name).map(|member| member.ty.clone());
                let ty = Type::union(earlier.iter().chain([&Type::of(plain)]));
                self.into.members.insert(&name, Member { ty, presence });
            }
        }
    }

    /// The record chooses the names, so nothing is known of what a name holds.
    fn leave_open(&mut self, values: &Type) {
        let earlier = if let Others::Typed(ty) = &self.into.others { ty.cases() } else { &[] };
        let own = values.cases().iter().map(|case| case.with(Ty::Unknown));
        self.into.others = Others::Typed(Type::of(earlier.iter().cloned().chain(own)));
    }
}
