//! Whether one JSON Schema accepts what another does, by the rules of Confluent's strict policy.
//!
//! Those rules compare keyword with keyword. They are neither a proof nor complete, and a verdict
//! that differed from the registry's would help nobody.

mod containers;
mod graph;
mod limits;
mod sort;

use self::graph::{Graph, Id, Mode, Node};
use super::solve::{Inquiry, Step, solve};
use super::{Break, Direction};
use crate::json::JsonSchema;

/// A writer's schema and a reader's.
type Pair = (Id, Id);

pub(super) fn breaks(writer: &JsonSchema, reader: &JsonSchema, direction: Direction) -> Vec<Break> {
    let mut graph = Graph::default();
    let root = (graph.add(writer), graph.add(reader));
    solve(root, |pair, inquiry| Judge { graph: &graph, direction, inquiry }.pair(pair))
}

pub(super) fn flaws(schema: &JsonSchema) -> Vec<String> {
    let mut graph = Graph::default();
    graph.add(schema);
    graph.flaws
}

struct Judge<'a, 'b> {
    graph: &'a Graph<'a>,
    direction: Direction,
    inquiry: &'a mut Inquiry<'b, Pair>,
}

impl Judge<'_, '_> {
    fn pair(&mut self, (writer, reader): Pair) {
        let graph = self.graph;
        let (writer, reader) = (graph.follow(writer), graph.follow(reader));
        let (written, read) = (&graph[writer], &graph[reader]);
        match (&written.node, &read.node) {
            (Node::Never, _) | (_, Node::Any) => {}
            (Node::Combined(a), Node::Combined(b)) => self.combined((writer, reader), a, b),
            (Node::Combined(_), _) | (_, Node::Combined(_))
                if written.holds_bytes() && read.holds_bytes() => {}
            (_, Node::Combined(choice)) if choice.single || choice.mode != Mode::All => {
                self.one_of(
                    (writer, reader),
                    choice.branches.iter().map(|&branch| (writer, branch)),
                );
            }
            (Node::Combined(parts), _) if parts.single || parts.mode == Mode::All => {
                self.one_of((writer, reader), parts.branches.iter().map(|&part| (part, reader)));
            }
            (Node::Object(a), Node::Object(b)) => {
                self.object(a, b);
                self.limits(limits::OBJECT, written, read);
            }
            (Node::Array(a), Node::Array(b)) => {
                self.array(a, b);
                self.array_limits(written, read);
            }
            (Node::Text, Node::Text) => self.text_limits(written, read),
            (Node::Number { integer: false }, Node::Number { integer: true }) => {
                self.retyped((writer, reader))
            }
            (Node::Number { .. }, Node::Number { .. }) => self.number_limits(written, read),
            (Node::Enum, Node::Enum) => self.enumeration(written, read),
            (Node::Const, Node::Const) => self.constant(written, read),
            (Node::Not(a), Node::Not(b)) => {
                if !self.inquiry.holds((*b, *a)) {
                    let problem = self.direction.pick("`not` excludes more", "`not` excludes less");
                    self.inquiry.fail(Step::Here, problem, "keep `not` as it was");
                }
            }
            (a, b) if a.same_kind(b) => {}
            _ if written.holds_bytes() && read.holds_bytes() => {}
            _ => self.retyped((writer, reader)),
        }
    }

    fn retyped(&mut self, (writer, reader): Pair) {
        let (old, new) =
            self.direction.old_and_new(self.graph.describe(writer), self.graph.describe(reader));
        self.inquiry.fail(
            Step::Here,
            format!("the type changes from {old} to {new}"),
            "keep the type, and add a new property for the new one",
        );
    }

    fn one_of(&mut self, whole: Pair, candidates: impl Iterator<Item = Pair> + Clone) {
        if !candidates.clone().any(|pair| self.inquiry.holds(pair)) {
            self.blame_closest(whole, candidates);
        }
    }

    /// A candidate of the same kind on both sides says more exactly what broke.
    fn blame_closest(&mut self, whole: Pair, mut candidates: impl Iterator<Item = Pair>) {
        let graph = self.graph;
        let alike =
            |(a, b): Pair| graph[graph.follow(a)].node.same_kind(&graph[graph.follow(b)].node);
        match candidates.find(|&pair| alike(pair) && !self.inquiry.holds(pair)) {
            Some(pair) => self.inquiry.require(Step::Here, pair),
            None => self.retyped(whole),
        }
    }

    fn combined(&mut self, whole: Pair, writer: &graph::Combined, reader: &graph::Combined) {
        let (written, read) = (&writer.branches, &reader.branches);
        let mode_fits = writer.mode == reader.mode
            || reader.mode == Mode::Any
            || (writer.single && (reader.single || reader.mode == Mode::One))
            || (reader.single && writer.mode == Mode::All);
        let count_fits = match written.len().cmp(&read.len()) {
            std::cmp::Ordering::Less => reader.mode != Mode::All,
            std::cmp::Ordering::Equal => true,
            std::cmp::Ordering::Greater => writer.mode == Mode::All,
        };
        if !mode_fits || !count_fits {
            return self.retyped(whole);
        }

        let accepts: Vec<Vec<bool>> = written
            .iter()
            .map(|&a| read.iter().map(|&b| self.inquiry.holds((a, b))).collect())
            .collect();
        let mut partners = vec![None; read.len()];
        let unpaired: Vec<_> = (0..written.len())
            .filter(|&branch| {
                !pair_up(branch, &accepts, &mut partners, &mut vec![false; read.len()])
            })
            .collect();
        if written.len() - unpaired.len() < written.len().min(read.len()) {
            let free: Vec<_> =
                read.iter().zip(&partners).filter(|(_, partner)| partner.is_none()).collect();
            let candidates = unpaired
                .iter()
                .flat_map(|&branch| free.iter().map(move |(b, _)| (written[branch], **b)));
            self.blame_closest(whole, candidates);
        }
    }
}

/// Finds a writer's branch a reader's branch of its own, moving others aside where they have a choice.
fn pair_up(
    branch: usize,
    accepts: &[Vec<bool>],
    partners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let free =
        (0..partners.len()).find(|&other| accepts[branch][other] && partners[other].is_none());
    let found = free.or_else(|| {
        (0..partners.len()).find(|&other| {
            accepts[branch][other]
                && !std::mem::replace(&mut tried[other], true)
                && partners[other].is_some_and(|rival| pair_up(rival, accepts, partners, tried))
        })
    });
    found.inspect(|&other| partners[other] = Some(branch)).is_some()
}
