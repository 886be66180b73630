//! Changes that a registry passes, since the bytes still decode, although the values come out wrong or renamed.

use std::collections::{HashSet, VecDeque};

use prost_reflect::{EnumDescriptor, MessageDescriptor};

use super::Break;
use super::avro::{branches, resolves, sources};
use super::protobuf::{field_path, type_name};
use super::protobuf_numbers::{cuts_values, is_judged_at_home, kinds, messages};
use super::solve::Step;
use crate::Schema;
use crate::avro::{AvroSchema, Body, Logical, Type};
use crate::protobuf::ProtobufSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HazardKind {
    DecimalScale,
    TimeUnit,
    LogicalType,
    FieldRenamed,
    FieldRenumbered,
    NumberReused,
    IntegerRange,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub kind: HazardKind,
    pub detail: Break,
}

/// The hazards of `new` after the `earlier` versions, oldest first. Each field is held against the newest version
/// that has it: a change that was once accepted is not raised again, and a gap of some versions hides nothing.
/// In Protobuf only the parts of the `message_types` count or, with none given, of the top-level messages.
pub fn hazards(earlier: &[&Schema], new: &Schema, message_types: &[&str]) -> Vec<Hazard> {
    let mut search = Search::default();
    for (age, old) in earlier.iter().rev().enumerate() {
        match (old, new) {
            (Schema::Avro(old), Schema::Avro(new)) => search.avro(old, new),
            (Schema::Protobuf(old), Schema::Protobuf(new)) => {
                search.protobuf(old, new, message_types, age == 0)
            }
            _ => {}
        }
        search.settled.extend(search.compared.drain(..));
    }
    search.found
}

#[derive(Default)]
struct Search {
    /// The fields that a newer version has answered for.
    settled: HashSet<String>,
    compared: Vec<String>,
    found: Vec<Hazard>,
}

impl Search {
    fn is_unsettled(&mut self, field: String) -> bool {
        let unsettled = !self.settled.contains(&field);
        self.compared.push(field);
        unsettled
    }

    fn add(&mut self, kind: HazardKind, path: String, problem: String, remedy: &str) {
        self.found.push(Hazard { kind, detail: Break { path, problem, remedy: remedy.into() } });
    }

    fn avro(&mut self, old: &AvroSchema, new: &AvroSchema) {
        let mut seen = HashSet::new();
        let mut pending = VecDeque::from([(
            String::new(),
            self.is_unsettled(String::new()),
            &old.root,
            &new.root,
        )]);
        while let Some((path, unsettled, before, after)) = pending.pop_front() {
            for was in branches(before) {
                let fitting = || branches(after).iter().filter(|is| resolves(old, was, new, is));
                let exact = fitting().find(|is| new.type_name(is) == old.type_name(was));
                let Some(is) = exact.or_else(|| fitting().next()) else { continue };
                if unsettled
                    && let Some((kind, problem)) = meaning_change(old.logical(was), new.logical(is))
                {
                    self.add(
                        kind,
                        path.clone(),
                        problem,
                        "keep the field as it is, and add a new one beside it",
                    );
                }
                match (was, is) {
                    (Type::Array(a), Type::Array(b)) => {
                        pending.push_back((Step::Items.after(&path), unsettled, a, b))
                    }
                    (Type::Map(a), Type::Map(b)) => {
                        pending.push_back((Step::Field("*").after(&path), unsettled, a, b))
                    }
                    (Type::Named(a), Type::Named(b)) if seen.insert((*a, *b)) => {
                        let (Body::Record(had), Body::Record(has)) = (&old[*a].body, &new[*b].body)
                        else {
                            continue;
                        };
                        for field in has {
                            let Some(source) = sources(had, field).next() else { continue };
                            let unsettled =
                                self.is_unsettled(format!("{}.{}", new[*b].full_name, field.name));
                            pending.push_back((
                                Step::Field(&field.name).after(&path),
                                unsettled,
                                &source.ty,
                                &field.ty,
                            ));
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    /// A type that no record holds changes no value.
    fn protobuf(
        &mut self,
        old: &ProtobufSchema,
        new: &ProtobufSchema,
        records: &[&str],
        is_latest: bool,
    ) {
        let (was, file) = (old.file.parent_pool(), &new.file);
        let mut enums = Vec::new();
        for message in
            messages(file, records.iter().filter_map(|name| new.message_named(name)).collect())
        {
            let Some(before) = was.get_message_by_name(message.full_name()) else { continue };
            self.message(&before, &message, is_latest);
            for field in message.fields() {
                let had =
                    before.get_field(field.number()).map(|had| kinds(&had)).unwrap_or_default();
                for (had, has) in had.iter().zip(kinds(&field)) {
                    let Some((had, has)) = had.as_enum().zip(has.as_enum()) else { continue };
                    let is_elsewhere =
                        has.parent_file() != *file && had.full_name() == has.full_name();
                    let pair = (had.clone(), has.clone());
                    if !(enums.contains(&pair) || is_elsewhere && is_judged_at_home(has)) {
                        enums.push(pair);
                    }
                }
            }
        }
        if file.messages().len() == 0 {
            enums.extend(
                file.enums().filter_map(|it| Some((was.get_enum_by_name(it.full_name())?, it))),
            );
        }
        enums.iter().for_each(|(before, values)| self.enumeration(before, values, is_latest));
    }

    fn message(&mut self, old: &MessageDescriptor, new: &MessageDescriptor, is_latest: bool) {
        for field in new.fields() {
            let (number, name, path) = (field.number(), field.name(), field_path(&field));
            let before = old.get_field(number);
            let reserved = old.reserved_ranges().any(|range| range.contains(&number));
            let judged = (before.is_some() || reserved)
                && self.is_unsettled(format!("{} {number}", new.full_name()));
            let moved =
                old.get_field_by_name(name).filter(|had| is_latest && had.number() != number);
            let same_type = |had| type_name(had) == type_name(&field);
            match (before.as_ref().filter(|_| judged), moved) {
                (Some(had), None) if had.name() != name && is_latest && same_type(had) => {
                    let problem = format!(
                        "field {number} is renamed from `{}` to `{name}`, and so is its JSON",
                        had.name()
                    );
                    self.add(HazardKind::FieldRenamed, path, problem, "keep the name");
                }
                (Some(had), _) if had.name() != name || !(is_latest || same_type(had)) => {
                    let problem = format!(
                        "number {number} was `{} {}`, whose old values would be read as `{name}`",
                        type_name(had),
                        had.name()
                    );
                    self.add(
                        HazardKind::NumberReused,
                        path,
                        problem,
                        "reserve the number, and use one that was never used",
                    );
                }
                (Some(had), None) if cuts_values(had, &field) => {
                    let problem = format!(
                        "{} becomes {}, so an old value outside its range is read as another",
                        type_name(had),
                        type_name(&field)
                    );
                    self.add(
                        HazardKind::IntegerRange,
                        path,
                        problem,
                        "keep the type, or take a wider one",
                    );
                }
                (None, _) if judged => {
                    let problem = format!(
                        "number {number} was reserved, so old data may hold something else there"
                    );
                    self.add(
                        HazardKind::NumberReused,
                        path,
                        problem,
                        "use a number that was never used",
                    );
                }
                (_, Some(had)) => {
                    let problem = format!(
                        "the field moves from number {} to {number}, and loses its old values",
                        had.number()
                    );
                    self.add(HazardKind::FieldRenumbered, path, problem, "keep the number");
                }
                _ => {}
            }
        }
    }

    fn enumeration(&mut self, old: &EnumDescriptor, new: &EnumDescriptor, is_latest: bool) {
        let local = new.full_name()[new.package_name().len()..].trim_start_matches('.');
        for value in new.values() {
            let (number, name) = (value.number(), value.name());
            let path = format!("{local}.{name}");
            // Of several names for one number, the first is the one in the JSON.
            let before = old.get_value(number);
            let reserved = old.reserved_ranges().any(|range| range.contains(&number));
            let judged = new.get_value(number).as_ref() == Some(&value)
                && (before.is_some() || reserved)
                && self.is_unsettled(format!("{} {number}", new.full_name()));
            let moved =
                old.get_value_by_name(name).filter(|had| is_latest && had.number() != number);
            match (before.filter(|_| judged), moved) {
                (_, Some(had)) => {
                    let problem = format!(
                        "`{name}` moves from number {} to {number}, and loses its old records",
                        had.number()
                    );
                    self.add(HazardKind::FieldRenumbered, path, problem, "keep the number");
                }
                (Some(had), _) if had.name() != name => {
                    let kind =
                        if is_latest { HazardKind::FieldRenamed } else { HazardKind::NumberReused };
                    let problem = format!(
                        "value {number} was `{}`, and would be read as `{name}`",
                        had.name()
                    );
                    self.add(kind, path, problem, "keep the value, and add a new number");
                }
                (None, _) if judged => {
                    let problem = format!(
                        "number {number} was reserved, so old data may mean something else by it"
                    );
                    self.add(
                        HazardKind::NumberReused,
                        path,
                        problem,
                        "use a number that was never used",
                    );
                }
                _ => {}
            }
        }
    }
}

/// Marking a plain number as a time, or text as a UUID, changes no value. A decimal's bytes mean nothing without it.
fn meaning_change(old: Option<Logical>, new: Option<Logical>) -> Option<(HazardKind, String)> {
    use Logical::{BigDecimal, Date, Decimal, Time, Timestamp};
    let kind = match (old, new) {
        _ if old == new => return None,
        (
            Some(Decimal { precision: had, scale: was }),
            Some(Decimal { precision: has, scale: is }),
        ) => {
            let keeps_digits = has.is_none() || had.is_none() || has >= had;
            (was != is || !keeps_digits).then_some(HazardKind::DecimalScale)?
        }
        (Some(Timestamp { unit: was, .. }), Some(Timestamp { unit: is, .. })) if was == is => {
            (old.map(Logical::kind) != new.map(Logical::kind)).then_some(HazardKind::LogicalType)?
        }
        (Some(Date | Time(_) | Timestamp { .. }), Some(Date | Time(_) | Timestamp { .. })) => {
            HazardKind::TimeUnit
        }
        (Some(_), Some(_))
        | (Some(Decimal { .. } | BigDecimal), None)
        | (None, Some(Decimal { .. } | BigDecimal)) => HazardKind::LogicalType,
        _ => return None,
    };
    let [old, new] = [old, new].map(|logical| logical.map_or("plain bytes".into(), logical_name));
    Some((kind, format!("{old} becomes {new}, so a reader of one misreads the other's values")))
}

fn logical_name(logical: Logical) -> String {
    let name = match logical {
        Logical::Decimal { precision: Some(precision), scale } => {
            format!("decimal({precision}, {scale})")
        }
        Logical::Decimal { precision: None, scale } => format!("decimal of scale {scale}"),
        Logical::BigDecimal | Logical::VariableScaleDecimal => "big-decimal".into(),
        Logical::Time(unit) => format!("time-{unit:?}"),
        Logical::Timestamp { unit, utc: true, .. } => format!("timestamp-{unit:?}"),
        Logical::Timestamp { unit, utc: false, .. } => format!("local-timestamp-{unit:?}"),
        Logical::ZonedTimestamp => "a timestamp as text".into(),
        Logical::Uuid | Logical::Date | Logical::Duration => format!("{logical:?}"),
    };
    name.to_lowercase()
}
