//! Lays out a few topics in four columns: producers, topics, readers and sinks.
//!
//! Positions are in percent across and in rows down, so that the picture stretches to its page and its text does not.
//! The browser makes every row as high as the highest box, so no label is cut.

use indexmap::IndexMap;
use serde::Serialize;

use super::flow::{Outlet, Topic};
use super::node::Node;

/// More topics than this are split over several pictures, since their lines could no longer be followed.
pub(super) const MOST_TOPICS: usize = 10;

/// A row is this many tracks of the picture's CSS grid, and a box starts at one of them.
const TRACKS: f32 = 4.0;

#[derive(Clone, Copy, Serialize)]
struct Column {
    title: &'static str,
    left: u8,
    width: u8,
}

const PRODUCERS: Column = Column { title: "Producers", left: 0, width: 19 };
const TOPICS: Column = Column { title: "Topics", left: 24, width: 22 };
const READERS: Column = Column { title: "Pipes and consumers", left: 52, width: 21 };
const SINKS: Column = Column { title: "Sinks", left: 77, width: 23 };

#[derive(Serialize)]
pub(super) struct Picture<'a> {
    /// For narrow screens, which get a tree for each topic instead.
    topics: &'a [Topic],
    columns: [Column; 4],
    tracks: u32,
    boxes: Vec<Placed<'a>>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Placed<'a> {
    node: &'a Node,
    column: Column,
    /// The track at its middle.
    middle: u32,
    /// The indexes of the topics that it lies on the way of.
    topics: Vec<usize>,
}

#[derive(Serialize)]
struct Line {
    /// SVG path data.
    path: String,
    topics: Vec<usize>,
}

/// A producer or reader, drawn once however many of the topics it touches.
#[derive(Default)]
struct Neighbour<'a> {
    sinks: &'a [Node],
    topics: Vec<usize>,
}

type Neighbours<'a> = IndexMap<&'a Node, Neighbour<'a>>;

impl<'a> Picture<'a> {
    pub fn of(topics: &'a [Topic]) -> Self {
        let (mut producers, mut readers) = (Neighbours::new(), Neighbours::new());
        for (index, topic) in topics.iter().enumerate() {
            for node in &topic.producers {
                producers.entry(node).or_default().topics.push(index);
            }
            for Outlet { node, sinks } in &topic.readers {
                readers
                    .entry(node)
                    .or_insert(Neighbour { sinks, topics: Vec::new() })
                    .topics
                    .push(index);
            }
        }

        let (mut boxes, mut middles, mut top) = (Vec::new(), Vec::new(), 0.0);
        for (index, topic) in topics.iter().enumerate() {
            let height = share(&producers, index).max(share(&readers, index)).max(1.0);
            let middle = top + height / 2.0;
            middles.push(middle);
            let middle = track(middle);
            boxes.push(Placed { node: &topic.node, column: TOPICS, middle, topics: vec![index] });
            top += height;
        }

        let mut lines = Vec::new();
        for (node, Neighbour { topics, .. }, middle) in arrange(producers, &middles) {
            lines.extend(
                topics.iter().map(|&to| line((PRODUCERS, middle), (TOPICS, middles[to]), &[to])),
            );
            boxes.push(Placed { node, column: PRODUCERS, middle: track(middle), topics });
        }
        for (node, Neighbour { sinks, topics }, middle) in arrange(readers, &middles) {
            let here = (READERS, middle);
            lines.extend(topics.iter().map(|&from| line((TOPICS, middles[from]), here, &[from])));
            boxes.push(Placed {
                node,
                column: READERS,
                middle: track(middle),
                topics: topics.clone(),
            });
            for (node, row) in sinks.iter().zip(0u8..) {
                let middle = middle - sinks.len() as f32 / 2.0 + f32::from(row) + 0.5;
                lines.push(line(here, (SINKS, middle), &topics));
                boxes.push(Placed {
                    node,
                    column: SINKS,
                    middle: track(middle),
                    topics: topics.clone(),
                });
            }
        }
        let tracks = boxes.iter().map(|placed| placed.middle + track(0.5)).max().unwrap_or(0);
        Self { topics, columns: [PRODUCERS, TOPICS, READERS, SINKS], tracks, boxes, lines }
    }
}

impl Neighbour<'_> {
    fn rows(&self) -> f32 {
        self.sinks.len().max(1) as f32
    }
}

/// The rows that a topic's neighbours take, each shared evenly between its topics.
fn share(neighbours: &Neighbours, topic: usize) -> f32 {
    let own = neighbours.values().filter(|neighbour| neighbour.topics.contains(&topic));
    own.map(|neighbour| neighbour.rows() / neighbour.topics.len() as f32).sum()
}

/// Gives each neighbour its middle: level with its topics, as far as the others leave room.
fn arrange<'a>(
    mut neighbours: Neighbours<'a>,
    topics: &[f32],
) -> Vec<(&'a Node, Neighbour<'a>, f32)> {
    let level = |neighbour: &Neighbour| {
        neighbour.topics.iter().map(|&topic| topics[topic]).sum::<f32>()
            / neighbour.topics.len() as f32
    };
    neighbours.sort_by(|_, a, _, b| level(a).total_cmp(&level(b)));
    let wishes: Vec<_> = neighbours.values().map(|one| (level(one), one.rows())).collect();
    let placed = neighbours.into_iter().zip(spread(&wishes));
    placed.map(|((node, neighbour), middle)| (node, neighbour, middle)).collect()
}

/// The middles of boxes, given in order as the middle that each wishes for and its height. Boxes that would overlap
/// are stacked, and the stack is centred on their wishes.
fn spread(wishes: &[(f32, f32)]) -> Vec<f32> {
    struct Stack {
        boxes: usize,
        height: f32,
        /// The sum of each box's wish for the stack's top, weighted by its height.
        pull: f32,
    }
    let top = |stack: &Stack| (stack.pull / stack.height).max(0.0);
    let mut stacks: Vec<Stack> = Vec::new();
    for &(middle, height) in wishes {
        let mut stack = Stack { boxes: 1, height, pull: (middle - height / 2.0) * height };
        while let Some(above) = stacks.pop_if(|above| top(above) + above.height > top(&stack)) {
            stack = Stack {
                boxes: above.boxes + stack.boxes,
                height: above.height + stack.height,
                pull: above.pull + stack.pull - above.height * stack.height,
            };
        }
        stacks.push(stack);
    }
    let mut heights = wishes.iter().map(|(_, height)| height);
    let mut middles = Vec::new();
    for stack in &stacks {
        let mut next = top(stack);
        for height in heights.by_ref().take(stack.boxes) {
            middles.push(next + height / 2.0);
            next += height;
        }
    }
    middles
}

/// The small offset keeps two positions that are one row apart from being rounded in opposite directions.
fn track(rows: f32) -> u32 {
    (rows * TRACKS + 0.013).round() as u32
}

fn line((from, start): (Column, f32), (to, end): (Column, f32), topics: &[usize]) -> Line {
    let (left, right) = (from.left + from.width, to.left);
    let bend = f32::from(left + right) / 2.0;
    let (start, end) = (track(start), track(end));
    let path = format!("M{left} {start}C{bend} {start} {bend} {end} {right} {end}");
    Line { path, topics: topics.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_keep_their_wish_or_share_the_move() {
        assert_eq!(spread(&[(0.5, 1.0), (4.0, 2.0)]), [0.5, 4.0]);
        assert_eq!(spread(&[(3.0, 1.0), (3.0, 1.0), (3.0, 1.0)]), [2.0, 3.0, 4.0]);
        assert_eq!(spread(&[(0.5, 1.0), (0.5, 3.0), (4.0, 1.0)]), [0.5, 2.5, 4.5]);
    }
}
