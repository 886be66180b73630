//! `holder.name` and `holder[index]`.

use super::{Case, Class, Found, Guide, List, Member, Need, Others, Presence, Ty, Type, Walk};
use crate::Segment;

const NOTHING_THERE: &str = "there is nothing at that index";

impl Walk {
    pub(super) fn select(&mut self, part: usize, from: &Type, name: &str, lenient: bool) -> Type {
        let mut found = Vec::new();
        for holder in from.cases() {
            self.select_in(part, holder, name, lenient, &mut found);
        }
        Type::of(found)
    }

    fn select_in(
        &mut self,
        part: usize,
        holder: &Case,
        name: &str,
        lenient: bool,
        found: &mut Vec<Case>,
    ) {
        match &holder.ty {
            Ty::Object(_) | Ty::Unknown => {
                self.works(part);
                let member = self.look_up(part, holder, name, self.need(lenient));
                if !read_member(holder, name, &member, lenient, found) {
                    self.miss(part, &member);
                }
                if member.presence < Presence::Open && self.need(lenient) == Need::Present {
                    let absent = holder.undeclared(Some(Segment::Name(name.into())), Ty::Absent);
                    self.fail(part, &absent, Found::Lacking, "it reads as null");
                }
            }
            Ty::Null if holder.guide.declares(name) => {
                found.push(Case { guide: holder.guide.below(Some(name)), ..holder.clone() });
            }
            Ty::Null if lenient => found.push(Case { guide: Guide::Own, ..holder.clone() }),
            other => {
                let class = other.class().map_or(Class::Null, Class::plain);
                let reason = format!("cannot read `{name}` of {}", class.described());
                self.fail(part, holder, Found::Type(class), &reason);
            }
        }
    }

    pub(super) fn need(&self, lenient: bool) -> Need {
        match (self.has_fallback, lenient) {
            (true, _) => Need::Fallback,
            (_, true) => Need::Test,
            _ => Need::Present,
        }
    }

    pub(super) fn index(
        &mut self,
        part: usize,
        from: &Type,
        indexes: &Type,
        lenient: bool,
    ) -> Type {
        let (mut found, index_part) = (Vec::new(), part + 2);
        self.interpret(part, from, false);
        self.interpret(index_part, indexes, true);
        for holder in from.cases() {
            if let (Ty::Object(table), None) = (&holder.ty, &holder.origin) {
                self.match_keys(index_part, indexes, table);
            }
            for index in indexes.cases() {
                let class = index.ty.class();
                match &holder.ty {
                    _ if lenient && class == Some(Class::Null) => found.push(index.clone()),
                    Ty::Null if lenient => found.push(holder.clone()),
                    Ty::List(list) if class.is_none_or(|class| class == Class::Number) => {
                        self.works(part);
                        self.works(index_part);
                        self.item(part, holder, list, index, lenient, &mut found);
                    }
                    Ty::List(_) => self.refuse(index_part, index, "a number"),
                    _ if matches!(class, Some(Class::Null | Class::List | Class::Object)) => {
                        self.refuse(index_part, index, "a string or a number");
                    }
                    _ => {
                        self.works(index_part);
                        self.entry(part, holder, index, lenient, &mut found);
                    }
                }
            }
        }
        Type::of(found)
    }

    fn item(
        &mut self,
        part: usize,
        holder: &Case,
        list: &List,
        index: &Case,
        lenient: bool,
        found: &mut Vec<Case>,
    ) {
        let at = index.ty.constant().and_then(|digits| digits.parse::<usize>().ok());
        let guide = holder.guide.below(None);
        let (items, presence) = match (at.map(|at| list.positions.get(at)), &list.others) {
            (None, _) => (holder.items(), Presence::Open),
            (Some(Some(item)), _) => (item.guided(&guide), Presence::Declared),
            (_, Others::Typed(items)) => (items.guided(&guide), Presence::Open),
            (_, Others::Undeclared) => (Type::just(Ty::Unknown), Presence::Undeclared),
            (_, Others::None) => (Type::of([]), Presence::Nothing),
        };
        found.extend(items.present().cloned());
        let absent = holder.undeclared(at.map(|at| Segment::Name(at.to_string())), Ty::Null);
        if let (Some(path), Some(_)) = (absent.path(), at) {
            self.note_lookup(part, path, self.need(lenient), |it| it.note(holder, "", presence));
        }
        match at {
            Some(at) if at < list.min_items => {}
            _ if lenient => found.push(absent),
            _ if presence < Presence::Open => {
                self.fail(part, &absent, Found::Missing, NOTHING_THERE)
            }
            _ => self.fail(part, holder, Found::Values(Class::List), NOTHING_THERE),
        }
    }

    fn entry(
        &mut self,
        part: usize,
        holder: &Case,
        index: &Case,
        lenient: bool,
        found: &mut Vec<Case>,
    ) {
        let blamed = if index.origin.is_some() { index } else { holder };
        let class = blamed.ty.class().map_or(Class::Text, Class::plain);
        match (&holder.ty, index.ty.constant()) {
            (_, Some(name)) if index.origin.is_none() => {
                self.select_in(part, holder, name, lenient, found)
            }
            (Ty::Unknown, _) => {
                self.works(part);
                found.push(holder.undeclared(Some(Segment::Each), Ty::Unknown));
            }
            (Ty::Object(_), Some(name)) => {
                self.works(part);
                let member = holder.member(name);
                if !read_member(holder, name, &member, lenient, found) {
                    // Any key of a map may be absent, so a new symbol is no new risk there.
                    let what = match member.presence {
                        Presence::Open => Found::Values(class),
                        _ => Found::Constant(class, name.into()),
                    };
                    self.fail(part, index, what, NOTHING_THERE);
                }
            }
            (Ty::Object(object), None) => {
                self.works(part);
                for name in object.members.keys() {
                    read_member(holder, name, &holder.member(name), true, found);
                }
                found.extend(holder.items().present().cloned());
                if lenient {
                    found.push(Case { guide: Guide::Own, ..blamed.with(Ty::Null) });
                } else {
                    self.fail(part, blamed, Found::Values(class), NOTHING_THERE);
                }
            }
            _ => self.refuse(part, holder, "a map"),
        }
    }
}

/// Adds what the member reads as, and says whether it always reads as something.
fn read_member(
    holder: &Case,
    name: &str,
    member: &Member,
    lenient: bool,
    found: &mut Vec<Case>,
) -> bool {
    found.extend(member.ty.present().cloned());
    let Some(absent) = member.ty.cases().iter().find(|it| matches!(it.ty, Ty::Absent)) else {
        return true;
    };
    if holder.guide.declares(name) {
        found.push(absent.with(Ty::Null));
    } else if lenient {
        found.push(Case { guide: Guide::Own, ..absent.with(Ty::Null) });
    } else {
        return false;
    }
    true
}
