//! Finds what an operator or a function takes and gives, by calling the runtime's own code on samples of each case.

use std::{collections::HashSet, rc::Rc};

use chrono::{DateTime, TimeDelta};
use penstock_schema::shape::Kind;

use super::{
    Case, Class, Found, Ty, Type, Walk,
    walk::{computed, id_of, is_literal},
};
use crate::expr::{
    Budget, Call, Function, Node, Number, Operator, Pattern, Result, Returns, Value,
};

/// Past this many combinations of arguments, symbols are tried as any string.
const MAX_COMBINATIONS: usize = 4096;
const INSTANT: &str = "2026-01-31T09:47:25Z";
/// These give the same result for a number and for its digits in a string.
const TAKE_ANY_AS_TEXT: [&str; 9] =
    ["string", "int", "double", "decimal", "bool", "toJson", "sha256", "hmac", "base64.encode"];

type Sample = Value<'static>;
type Run<'r> = &'r dyn Fn(&[Sample]) -> Result<Sample>;

/// One case of an argument.
#[derive(Clone)]
struct Probe {
    /// What is to blame if it fails: the case itself or, for a list, one case of its items.
    case: Case,
    samples: Vec<Sample>,
    /// Whether the one sample is the only value.
    is_exact: bool,
}

/// One probe of each argument, and what came of their samples.
struct Trial<'p> {
    probes: Vec<&'p Probe>,
    results: Vec<Sample>,
    /// The first failure, and whether it lies in the types rather than in the values.
    failure: Option<(String, bool)>,
}

impl Walk {
    pub(super) fn operate(&mut self, part: usize, operator: Operator, operands: &[Type]) -> Type {
        operands.iter().for_each(|operand| self.interpret(part, operand, false));
        let returns =
            if matches!(operator, Operator::Arithmetic(_)) { Returns::Any } else { Returns::Bool };
        let run =
            |values: &[Sample]| operator.apply(&values[0], &values[1], &Budget::for_record(0));
        self.sample(part, "", operands, returns, &run)
    }

    pub(super) fn call(
        &mut self,
        node: &Node,
        function: &'static Function,
        arguments: &[Node],
        types: &[Type],
        pattern: Option<&Pattern>,
    ) -> Type {
        let (part, name, mut types) = (id_of(node), function.name(), types.to_vec());
        if name != "type" {
            types.iter().for_each(|it| self.interpret(part, it, TAKE_ANY_AS_TEXT.contains(&name)));
        }
        let had = types[0].cases().len();
        if name == "contains" {
            types[0] =
                self.list_contains(part, &types[0], &types[1], arguments.iter().any(is_literal));
        }
        let run = |arguments: &[Sample]| {
            function.call(&Call {
                name,
                arguments,
                pattern,
                budget: &Budget::for_record(0),
                hmac_keys: None,
            })
        };
        let result = self.sample(part, name, &types, function.returns, &run);
        if types[0].cases().len() < had { Type::union([&result, &Type::boolean()]) } else { result }
    }

    fn sample(
        &mut self,
        part: usize,
        name: &str,
        arguments: &[Type],
        returns: Returns,
        run: Run<'_>,
    ) -> Type {
        let count = arguments.iter().map(|it| it.cases().len()).fold(1, usize::saturating_mul);
        let probes: Vec<_> =
            arguments.iter().map(|it| probes(it, count > MAX_COMBINATIONS)).collect();
        let choices: Vec<Vec<_>> = probes.iter().map(|all| all.iter().collect()).collect();
        let trials: Vec<_> =
            combinations(&choices).into_iter().map(|it| Trial::run(it, run)).collect();
        self.spend(trials.len());
        self.blame(part, &trials);
        let mut results = Vec::new();
        for trial in trials.iter().filter(|trial| trial.takes_types()) {
            let types = trial.result_types(name, returns);
            if let ([field, argument], Returns::Bool, false) =
                (&trial.probes[..], returns, name.is_empty())
            {
                let passes = types.iter().any(|ty| matches!(ty, Ty::Bool(true)));
                self.match_call(part, &field.case, &argument.case, passes);
            }
            let from = trial.probes.iter().map(|probe| &probe.case).find(|it| it.origin.is_some());
            results.extend(types.into_iter().map(|ty| match from {
                // A test of the type is meant to come out otherwise when the type changes.
                Some(from) if name != "type" && !matches!(ty, Ty::Bool(_) | Ty::Unknown) => {
                    computed(from, ty)
                }
                _ => ty.into(),
            }));
        }
        Type::of(results)
    }

    /// A failure lies with the cases that work in no combination, or else with all that took part.
    fn blame(&mut self, part: usize, trials: &[Trial<'_>]) {
        let working = trials.iter().filter(|trial| trial.takes_types());
        let working: HashSet<_> =
            working.flat_map(|trial| &trial.probes).map(|probe| id_of(*probe)).collect();
        for trial in trials {
            if trial.takes_types() && !matches!(trial.probes[0].case.ty, Ty::Null) {
                self.works(part);
            }
            let Some((reason, is_of_types)) = &trial.failure else { continue };
            let known = trial.probes.iter().filter(|probe| !matches!(probe.case.ty, Ty::Unknown));
            let mut blamed: Vec<_> =
                known.clone().filter(|it| !working.contains(&id_of(**it))).collect();
            if blamed.is_empty() && !trial.has_unknown() {
                blamed = known.collect();
            }
            if blamed.iter().any(|probe| probe.case.origin.is_some()) {
                blamed.retain(|probe| probe.case.origin.is_some());
            }
            for Probe { case, is_exact, .. } in blamed.into_iter().copied() {
                let class = case.ty.class().map_or(Class::Null, Class::plain);
                let found = match case.ty.constant() {
                    _ if *is_of_types => Found::Type(class),
                    Some(constant) if *is_exact => Found::Constant(class, constant.into()),
                    _ => Found::Values(class),
                };
                self.fail(part, case, found, reason);
            }
        }
    }
}

impl<'p> Trial<'p> {
    fn run(probes: Vec<&'p Probe>, run: Run<'_>) -> Self {
        let samples: Vec<_> = probes.iter().map(|probe| probe.samples.clone()).collect();
        let (mut results, mut failures) = (Vec::new(), Vec::new());
        for arguments in combinations(&samples) {
            match run(&arguments) {
                Ok(result) => results.push(result),
                Err(fault) => failures.push(fault),
            }
        }
        // A fault quotes the record where the value is wrong, and does not where its type is.
        let is_of_types = results.is_empty() && failures.iter().all(|it| it.detail.is_none());
        let failure = failures.into_iter().next().map(|fault| (fault.reason, is_of_types));
        Self { probes, results, failure }
    }

    fn takes_types(&self) -> bool {
        !matches!(self.failure, Some((_, true)))
    }

    fn has_unknown(&self) -> bool {
        self.probes.iter().any(|probe| matches!(probe.case.ty, Ty::Unknown))
    }

    fn result_types(&self, name: &str, returns: Returns) -> Vec<Ty> {
        let is_exact = self.probes.iter().all(|probe| probe.is_exact);
        if is_exact || (name == "type" && !self.has_unknown()) {
            return self.results.iter().map(|result| type_of(result, true)).collect();
        }
        let mut types = match returns {
            _ if matches!(self.probes[0].case.ty, Ty::Null) && name != "toJson" => Vec::new(),
            Returns::Bool => vec![Ty::Bool(true), Ty::Bool(false)],
            Returns::Int => vec![Ty::scalar(Kind::Int64)],
            Returns::Double => vec![Ty::scalar(Kind::Float64)],
            Returns::Decimal => {
                let whole = |at: usize| self.probes[at].case.ty.constant()?.parse().ok();
                vec![Ty::scalar(Kind::Decimal { precision: whole(1), scale: whole(2) })]
            }
            Returns::Text => vec![Ty::scalar(Kind::String)],
            Returns::Bytes => vec![Ty::Bytes],
            Returns::Time => vec![Ty::Time],
            Returns::Any if name == "fromJson" || self.has_unknown() || self.results.is_empty() => {
                vec![Ty::Unknown]
            }
            Returns::Any => self.results.iter().map(|result| type_of(result, false)).collect(),
        };
        types.extend(
            (!self.has_unknown() && self.results.iter().any(Value::is_null)).then_some(Ty::Null),
        );
        types
    }
}

fn type_of(result: &Sample, is_exact: bool) -> Ty {
    let text = || result.to_text().unwrap_or_default();
    match result {
        Value::Null(_) => Ty::Null,
        Value::Bool(value) => Ty::Bool(*value),
        Value::Number(_) if is_exact => Ty::Digits(text().into()),
        Value::Number(_) if text().contains('.') => {
            Ty::scalar(Kind::Decimal { precision: None, scale: None })
        }
        Value::Number(_) => Ty::scalar(Kind::Int64),
        Value::Text(_) if is_exact => Ty::Symbol(text().into()),
        Value::Text(_) => Ty::scalar(Kind::String),
        Value::Bytes(_) => Ty::Bytes,
        Value::Time(_) => Ty::Time,
        Value::Duration(_) => Ty::Duration,
        _ => Ty::Unknown,
    }
}

fn probes(ty: &Type, widens: bool) -> Vec<Probe> {
    let widened = ty.cases().iter().map(|case| match case.ty {
        Ty::Symbol(_) if widens && ty.cases().len() > 16 => case.with(Ty::scalar(Kind::String)),
        _ => case.clone(),
    });
    let mut probes = Vec::new();
    for case in Type::of(widened).cases() {
        let is_exact = case.ty.is_constant() || matches!(case.ty, Ty::Null);
        probes.push(Probe { case: case.clone(), samples: samples(&case.ty), is_exact });
        if matches!(case.ty, Ty::List(_)) {
            // Beside the first case, since `math.greatest` compares the items with each other.
            let items = case.items();
            let known: Vec<_> =
                items.present().filter(|it| !matches!(it.ty, Ty::Unknown)).collect();
            let first = known.first().map(|first| samples(&first.ty).swap_remove(0));
            probes.extend(known.into_iter().map(|item| {
                let lists = samples(&item.ty).into_iter().map(|it| {
                    Value::List(Vec::from_iter(first.iter().cloned().chain([it])).into())
                });
                Probe { case: item.clone(), samples: lists.collect(), is_exact: false }
            }));
        }
    }
    probes
}

/// Between them they show each way in which values of the type can differ to a function.
fn samples(ty: &Ty) -> Vec<Sample> {
    let texts = |all: &[&str]| all.iter().map(|it| Value::Text((*it).to_owned().into())).collect();
    let numbers = |all: &[&str]| {
        all.iter().map(|it| Value::Number(Number::Digits((*it).to_owned().into()))).collect()
    };
    match ty {
        Ty::Absent | Ty::Null => vec![Value::NULL],
        Ty::Bool(value) => vec![Value::Bool(*value)],
        Ty::Symbol(text) => texts(&[text]),
        Ty::Digits(digits) => numbers(&[digits]),
        Ty::Scalar { kind, .. } => match kind {
            Kind::String => texts(&["", "x", INSTANT]),
            Kind::Uuid => texts(&["0b1e2f3a-4c5d-4e6f-8a9b-0c1d2e3f4a5b"]),
            Kind::Bytes => texts(&["", "aGk="]),
            Kind::Date => texts(&["2026-01-31"]),
            Kind::Time(_) => texts(&["09:47:25.000"]),
            Kind::Timestamp { utc: true, .. } => texts(&[INSTANT]),
            Kind::Timestamp { .. } => texts(&[INSTANT.trim_end_matches('Z')]),
            Kind::Int32 | Kind::Int64 | Kind::UInt64 => numbers(&["0", "1", "3"]),
            _ => numbers(&["0", "1", "1.23456789012"]),
        },
        Ty::Bytes => vec![Value::Bytes(b"hi"[..].into())],
        Ty::Time => vec![Value::Time(DateTime::UNIX_EPOCH)],
        Ty::Duration => vec![Value::Duration(TimeDelta::hours(1))],
        Ty::List(_) => vec![Value::List(Rc::default())],
        Ty::Object(_) => vec![Value::Map(Rc::default())],
        Ty::Unknown => {
            let others =
                [Ty::Bool(true), Ty::Bytes, Ty::Time, Ty::Duration, Ty::list_of(Type::of([]))];
            let mut all: Vec<Sample> = others.iter().flat_map(samples).collect();
            all.extend(texts(&[INSTANT]));
            all.extend(numbers(&["1"]));
            all
        }
    }
}

/// Every way to take one item of each list.
fn combinations<T: Clone>(lists: &[Vec<T>]) -> Vec<Vec<T>> {
    lists.iter().fold(vec![Vec::new()], |starts, list| {
        let longer = |start: &Vec<T>| {
            Vec::from_iter(list.iter().map(|it| [&start[..], std::slice::from_ref(it)].concat()))
        };
        starts.iter().flat_map(longer).collect()
    })
}
