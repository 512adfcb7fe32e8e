//! One stored tree.

use serde::{Deserialize, Serialize};

use crate::seed::{Draws, Link, Purpose};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub link: Link,
    /// In preorder: a split is followed by its left subtree, then its right.
    pub nodes: Vec<Node>,
    /// The jumps of every leaf, leaf after leaf. Empty in a relative risk forest.
    pub jumps: Vec<Jump>,
    /// Bit sets of the levels that go left, sixteen levels to a word.
    pub level_sets: Vec<u16>,
    /// The Breslow cumulative hazard at each step of the cohort's life table. Empty in a survival forest.
    pub baseline: Vec<f32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Node {
    Split {
        field: u16,
        /// A position in the field's thresholds, or that of the first word of a set of levels.
        cut: u32,
        /// The share of the node's observed values that went left, out of [`Node::WHOLE_SHARE`].
        left_share: u16,
    },
    Leaf {
        /// In-bag rows, bootstrap copies counted. A split's share of the rows is the sum of its leaves'.
        rows: u32,
        /// The leaf's relative risk, theta.
        risk: f32,
        jumps: u32,
    },
}

impl Node {
    pub const WHOLE_SHARE: u16 = u16::MAX;
}

/// One event time in a leaf, from which both of its curves follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jump {
    /// Steps of the cohort's life table since the leaf's previous jump.
    pub steps: u32,
    pub events: u32,
    pub at_risk: u32,
}

impl Jump {
    pub fn hazard(&self) -> f64 {
        f64::from(self.events) / f64::from(self.at_risk)
    }
}

/// A node's subtree.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    /// The position just after the subtree. A split's right child is at the `end` of its left child.
    pub end: u32,
    pub rows: u32,
}

impl Tree {
    pub fn spans(&self) -> Vec<Span> {
        let mut spans = vec![Span::default(); self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev() {
            spans[at] = match *node {
                Node::Leaf { rows, .. } => Span { end: at as u32 + 1, rows },
                Node::Split { .. } => {
                    let left = spans[at + 1];
                    let right = spans[left.end as usize];
                    Span { end: right.end, rows: left.rows + right.rows }
                }
            };
        }
        spans
    }

    /// Each node's depth. The root's is 0.
    pub fn depths(&self) -> Vec<u32> {
        let mut pending = vec![0];
        let depth = |node: &Node| {
            let depth = pending.pop().unwrap_or(0);
            if matches!(node, Node::Split { .. }) {
                pending.extend([depth + 1; 2]);
            }
            depth
        };
        self.nodes.iter().map(depth).collect()
    }

    /// A leaf's relative risk, and its survival and cumulative hazard at a step of the life table.
    pub fn leaf_outputs(&self, risk: f32, jumps: &[Jump], step: usize) -> [f64; 3] {
        let risk = f64::from(risk);
        if let Some(&baseline) = self.baseline.get(step) {
            let hazard = risk * f64::from(baseline);
            return [risk, libm::exp(-hazard), hazard];
        }
        let (mut reached, mut survival, mut hazard) = (0, 1.0, 0.0);
        for jump in jumps {
            reached += jump.steps as usize;
            if reached > step {
                break;
            }
            survival *= 1.0 - jump.hazard();
            hazard += jump.hazard();
        }
        [risk, survival, hazard]
    }

    /// For each node, whether a gap goes left. The draw depends on the imputation seed and the node alone.
    pub fn gaps_go_left(&self) -> Vec<bool> {
        let mut draws = Draws::new(self.link.imputation, Purpose::PredictionGaps);
        let draw = |node: &Node| match *node {
            Node::Split { left_share, .. } => draws.below(Node::WHOLE_SHARE.into()) < left_share.into(),
            Node::Leaf { .. } => false,
        };
        self.nodes.iter().map(draw).collect()
    }

    /// Each leaf's position, relative risk and jumps.
    pub fn leaves(&self) -> impl Iterator<Item = (usize, f32, &[Jump])> {
        let mut remaining = self.jumps.as_slice();
        self.nodes.iter().enumerate().filter_map(move |(at, node)| {
            let Node::Leaf { risk, jumps, .. } = *node else { return None };
            Some((at, risk, remaining.split_off(..jumps as usize)?))
        })
    }
}
