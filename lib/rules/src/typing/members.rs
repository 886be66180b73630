//! The members of an object. A walk makes many copies of a wide record that differ in one member, so copies share the rest.

use std::rc::Rc;

use indexmap::IndexMap;

use super::Member;

/// How many members a copy changes before it gets all of its own.
const MAX_CHANGED: usize = 32;

type Named = IndexMap<Rc<str>, Member>;

#[derive(Clone, Default)]
pub(crate) struct Members {
    shared: Rc<Named>,
    changed: Named,
}

impl Members {
    pub fn get(&self, name: &str) -> Option<&Member> {
        self.changed.get(name).or_else(|| self.shared.get(name))
    }

    pub fn insert(&mut self, name: &str, member: Member) {
        self.changed.insert(name.into(), member);
        if self.changed.len() > MAX_CHANGED {
            self.all_mut();
        }
    }

    pub fn all_mut(&mut self) -> &mut Named {
        let all = Rc::make_mut(&mut self.shared);
        all.extend(self.changed.drain(..));
        all
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Rc<str>, &Member)> {
        let shared =
            self.shared.iter().map(|(name, it)| (name, self.changed.get(name).unwrap_or(it)));
        shared.chain(self.changed.iter().filter(|(name, _)| !self.shared.contains_key(*name)))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Rc<str>> {
        self.iter().map(|(name, _)| name)
    }

    pub fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.changed.is_empty()
    }
}

impl<'n> FromIterator<(&'n str, Member)> for Members {
    fn from_iter<I: IntoIterator<Item = (&'n str, Member)>>(members: I) -> Self {
        let shared = members.into_iter().map(|(name, member)| (name.into(), member)).collect();
        Self { shared: Rc::new(shared), changed: Named::new() }
    }
}
