//! Finds the branch of a union for a value that does not name one.

use penstock_schema::avro::{Body, Logical, Type};
use smallvec::SmallVec;

use super::Writer;
use crate::encode::zigzag;
use crate::read::{Problem, Reader, SchemaMismatch, Token};

impl Writer<'_> {
    /// Takes the most natural branch that fits. A record that fits as it is beats one that needs defaults.
    pub(super) fn union(
        &mut self,
        branches: &[Type],
        json: &mut Reader<'_>,
        depth: usize,
    ) -> Result<(), SchemaMismatch> {
        let token = json.peek()?;
        let ranked =
            branches.iter().zip(0..).filter_map(|(ty, at)| Some((self.rank(ty, token)?, at)));
        let mut candidates: SmallVec<[(u8, usize); 8]> = ranked.collect();
        if let [(_, only)] = candidates[..] {
            zigzag(only as i64, self.out);
            return self.value(&branches[only], json, depth);
        }
        candidates.sort_unstable();
        let (start, filled) = (self.out.len(), self.filled);
        let mut with_defaults = None;
        for (_, branch) in candidates {
            let mut attempt = json.clone();
            zigzag(branch as i64, self.out);
            let fits = self.value(&branches[branch], &mut attempt, depth).is_ok();
            if fits && self.filled == filled {
                *json = attempt;
                return Ok(());
            }
            self.spend(1 + attempt.position() - json.position())?;
            self.filled = filled;
            let written = self.out.split_off(start);
            with_defaults = with_defaults.or(fits.then_some((attempt, written)));
        }
        let (attempt, written) = with_defaults.ok_or(Problem::NoBranch)?;
        *json = attempt;
        self.filled += 1;
        self.out.extend(written);
        Ok(())
    }

    /// How far a type is from what such a token usually means. `None` if it cannot take the token.
    fn rank(&self, ty: &Type, token: Token) -> Option<u8> {
        use Token::{Array, Boolean, Null, Number, Object, String};
        if self.in_default {
            return ((token == Null) == (*ty == Type::Null)).then_some(0);
        }
        if let Some(logical) = self.schema.logical(ty) {
            return match (logical, token) {
                (Logical::Duration, Object) => Some(0),
                (Logical::Duration, _) | (Logical::Uuid | Logical::ZonedTimestamp, Number) => None,
                (Logical::Date | Logical::Time(_) | Logical::Timestamp { .. }, Number) => Some(4),
                (_, Number) => Some(1),
                (_, String) => Some(2),
                _ => None,
            };
        }
        match (ty, token) {
            (Type::Null, Null) | (Type::Boolean, Boolean) | (Type::Array(_), Array) => Some(0),
            (Type::Int(_) | Type::Long(_), Number) => Some(0),
            (Type::Map(_), Object) | (Type::String(_), String) => Some(1),
            (Type::Double, Number) => Some(2),
            (Type::Float, Number) | (Type::Bytes(_), String) => Some(3),
            (Type::Int(_) | Type::Long(_) | Type::Float | Type::Double, String) => Some(4),
            (Type::Named(id), _) => match (&self.schema[*id].body, token) {
                (Body::Record(_), Object) | (Body::Enum { .. }, String) => Some(0),
                (Body::Fixed { .. }, String) => Some(3),
                _ => None,
            },
            _ => None,
        }
    }
}
