//! Walks a Pipe's rules in the order in which the evaluator applies them.

use std::rc::Rc;

use penstock_schema::{
    SchemaType,
    shape::{Kind, Shape},
};

use super::{Receiver, Root, Source, Walked, fit, outline::Required, steps};
use crate::{
    Deed, FieldPath, OnFailure, Rule,
    expr::{Expression, Node, has_slash},
    placement::Placer,
    quality::{Check, QualityRule},
    rules::Compiled,
    typing::{Case, Class, Env, Found, Guide, Need, Origin, Presence, Ty, Type, Walk, id_of},
};

pub(super) fn walk(
    rules: &Compiled,
    source: &Source,
    receivers: &[Receiver],
    narrows: bool,
) -> Walked {
    let mut stages = Stages { walk: Walk::new(narrows), walked: Walked::default(), narrows };
    stages.pipe(rules, source, receivers);
    stages.finish()
}

pub(super) fn walk_consumer(source: &Source, receiver: &Receiver, narrows: bool) -> Walked {
    let mut stages = Stages { walk: Walk::new(narrows), walked: Walked::default(), narrows };
    stages.receive(&Type::of_source(&source.shape, source.encoding), receiver);
    stages.finish()
}

struct Stages {
    walk: Walk,
    walked: Walked,
    narrows: bool,
}

impl Stages {
    fn finish(self) -> Walked {
        Walked { notes: self.walk.notes, ..self.walked }
    }

    /// Ends early where no record gets further.
    fn pipe(&mut self, rules: &Compiled, source: &Source, receivers: &[Receiver]) -> Option<()> {
        let mut env = env_of(source);
        if let Some(delete_when) = &rules.delete_when {
            self.condition(Some(delete_when), Deed::Routes, &env);
            env = self.walk.narrow(&env, &delete_when.node, false)?;
        }
        let filtered = self.condition(rules.filter.as_ref(), Deed::Filters, &env)?;
        rules.quality.iter().for_each(|rule| self.quality(rule, &filtered));
        let mut holding_back =
            rules.quality.iter().filter(|rule| rule.on_failure != OnFailure::Count);
        let env = holding_back.try_fold(filtered, |env, rule| match rule.expression() {
            Some(expect) => self.walk.narrow(&env, &expect.node, true),
            None => Some(env),
        })?;

        let decoded = Some(&source.decoded).filter(|_| source.root == Root::Value);
        let (mut shared, mut is_shared_sent) = (None, false);
        for (index, sink) in rules.sinks.iter().enumerate() {
            let Some(chosen) = self.condition(sink.when.as_ref(), Deed::Routes, &env) else {
                continue;
            };
            self.place(&sink.placer, &chosen);
            if let Some(placer) = &sink.placer.on_delete {
                self.place(placer, &chosen);
            }
            let mut map = || steps::apply(&mut self.walk, &rules.map, decoded, &chosen);
            let (value, shape) = match self.narrows && sink.when.is_some() {
                true => map(),
                false => shared.get_or_insert_with(map).clone(),
            };
            let env = Env { value, ..chosen };
            let (sent, shape) = steps::apply(&mut self.walk, &sink.map, shape.as_ref(), &env);
            // A wrapper sends the records on as they are.
            match sink.body.as_ref().filter(|body| body.wrapper().is_none()) {
                Some(body) => {
                    let guide = shape.map_or(Guide::Own, Guide::Root);
                    self.batch_body(&body.expression, &sent.guided(&guide));
                }
                None if sink.map.is_empty() && std::mem::replace(&mut is_shared_sent, true) => {}
                None => self.walked.sent.push(sent.clone()),
            }
            if let (Some(receiver), Root::Value) = (receivers.get(index), source.root) {
                self.receive(&sent, receiver);
            }
        }
        Some(())
    }

    fn batch_body(&mut self, body: &Expression, record: &Type) {
        self.walk.rule = Rule::new(&body.written, Deed::Transforms);
        let locals = vec![Type::just(Ty::list_of(record.clone()))];
        let sent = self.walk.eval(&body.node, &Env { locals, ..Env::unknown() });
        self.walked.sent.push(sent);
    }

    /// The variables for the records that pass.
    fn condition(&mut self, condition: Option<&Expression>, deed: Deed, env: &Env) -> Option<Env> {
        let Some(condition) = condition else { return Some(env.clone()) };
        self.walk.rule = Rule::new(&condition.written, deed);
        self.walk.condition(&condition.node, env);
        self.walk.narrow(env, &condition.node, true)
    }

    fn quality(&mut self, rule: &QualityRule, env: &Env) {
        match &rule.check {
            Check::Expect(expect) => {
                self.condition(Some(expect), Deed::Checks, env);
                // A rule that no record could break, and that holds back those that do, is a need too.
                if rule.on_failure != OnFailure::Count
                    && self.walk.narrow(env, &expect.node, false).is_some()
                {
                    let found = Found::Values(Class::Bool);
                    self.walk.fail(
                        id_of(&expect.written),
                        &Ty::Bool(false).into(),
                        found,
                        "the rule may now be false",
                    );
                }
            }
            Check::JsonSchema(_, written, shape) => {
                self.walk.rule = Rule::new(written, Deed::Validates);
                let report = fit::check(&env.value, shape, SchemaType::Json);
                for (holder, field) in report.visited {
                    let need = if field.optional { Need::Fallback } else { Need::Present };
                    let member = self.walk.look_up(id_of(field), &holder, &field.name, need);
                    if !field.optional && member.presence < Presence::Open {
                        self.walk.miss(id_of(field), &member);
                    }
                }
                self.note_misfits(report.misfits);
            }
        }
    }

    fn place(&mut self, placer: &Placer, env: &Env) {
        let walk = &mut self.walk;
        if let Some(path) = &placer.path {
            walk.rule = Rule::new(&path.written, Deed::Routes);
            path_segments(walk, &path.node, env);
        }
        let names = placer.name.iter().map(|name| (name, false));
        for (expression, takes_null) in names.chain(placer.headers.iter().map(|it| (it, true))) {
            walk.rule = Rule::new(&expression.written, Deed::Routes);
            let ty = walk.eval(&expression.node, env);
            walk.expect_text(id_of(&expression.written), &ty, takes_null);
        }
        if let Some(body) = &placer.body {
            walk.rule = Rule::new(&body.written, Deed::Routes);
            walk.eval(&body.node, env);
        }
        if let Some(key) = &placer.key {
            walk.rule = Rule::new(&key.written, Deed::Routes);
            let ty = walk.eval(&key.node, env);
            // A key of another type names other rows, even where its digits would do.
            walk.interpret(id_of(&key.written), &ty, false);
            walk.expect(id_of(&key.written), &ty, "a key", |class| class != Class::Null);
        }
    }

    fn receive(&mut self, sent: &Type, receiver: &Receiver) {
        for written in &receiver.fields {
            let Ok(path) = FieldPath::parse(&written.text) else { continue };
            let rule = Rule::new(written, Deed::Requires);
            self.walked.required.push(Required::new(rule, receiver.decodes, sent, path));
        }
        if let Some(target) = receiver.target.as_ref().filter(|_| self.narrows) {
            self.walk.rule = Rule::new(&target.written, Deed::Encodes);
            self.note_misfits(fit::check(sent, &target.shape, target.format).misfits);
        }
    }

    fn note_misfits(&mut self, misfits: Vec<fit::Misfit>) {
        self.walked.misfits.extend(misfits.into_iter().map(|it| (self.walk.rule.clone(), it)));
    }
}

fn env_of(source: &Source) -> Env {
    let record = Type::of_source(&source.shape, source.encoding)
        .guided(&Guide::Root(source.decoded.clone()));
    let mut env = Env::unknown();
    if !source.topics.is_empty() {
        env.topic = Type::of(source.topics.iter().map(|it| Ty::Symbol(it.as_str().into()).into()));
    }
    match source.root {
        Root::Key => Env { key: record, ..env },
        Root::Value => {
            let no_row = record.cases().first().map(|row| row.with(Ty::Null));
            let before = Type::of(record.cases().iter().cloned().chain(no_row));
            let change = Env::change(before, Type::just(Ty::Unknown));
            Env { value: record, change, type_name: type_name(&source.decoded), ..env }
        }
        Root::Event => {
            let sources = Vec::from_iter(record.cases().iter().map(|it| it.member("source").ty));
            let source = Type::of(sources.iter().flat_map(Type::present).cloned());
            Env { change: Env::change(Type::just(Ty::Unknown), source), ..env }
        }
    }
}

/// A rule that tests `schema.name` depends on it as on a symbol of the record as a whole.
fn type_name(decoded: &Shape) -> Type {
    let name = match &decoded.resolved().kind {
        Kind::Record(record) => record.name.as_deref(),
        _ => None,
    };
    let origin = Origin { path: FieldPath::default(), shape: None, optional: false };
    let ty = name.map_or(Ty::Null, |name| Ty::Symbol(name.into()));
    Type::of([Case { origin: name.map(|_| Rc::new(origin)), ..ty.into() }])
}

/// In a `pathExpression`, `+` beside a slash joins segments, so it takes numbers and lists too.
fn path_segments(walk: &mut Walk, node: &Node, env: &Env) {
    match node {
        Node::Binary(_, operands) if has_slash(node) => {
            operands.iter().for_each(|operand| path_segments(walk, operand, env));
        }
        Node::Conditional(parts) => _ = walk.branches(parts, env, path_segments),
        _ => {
            let ty = walk.eval(node, env);
            walk.interpret(id_of(node) + 4, &ty, true);
            let segments = ty
                .cases()
                .iter()
                .map(|case| match case.ty {
                    Ty::List(_) => case.items(),
                    _ => Type::of([case.clone()]),
                })
                .collect::<Vec<_>>();
            let (part, segments) = (id_of(node) + 1, Type::union(&segments));
            walk.expect_text(part, &segments, false);
            for case in segments.cases() {
                if let Ty::Scalar { kind: Kind::String | Kind::Bytes, .. } = case.ty {
                    walk.fail(
                        part,
                        case,
                        Found::Values(Class::Text),
                        "a path segment cannot be empty or `..`",
                    );
                }
            }
        }
    }
}
