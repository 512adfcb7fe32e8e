//! One tree of a model.

use crate::seed::{Purpose, SeededRng, TreeSeeds};

#[derive(Debug, Clone, PartialEq)]
pub struct Tree {
    pub seeds: TreeSeeds,
    /// In preorder: a split is followed by its left subtree, and then by its right.
    pub nodes: Vec<Node>,
    /// For the splits on categories, bit sets of the levels that go left, sixteen levels to a word.
    pub level_sets: Vec<u16>,
    pub curves: LeafCurves,
}

/// What the survival curves of a tree's leaves are made from.
#[derive(Debug, Clone, PartialEq)]
pub enum LeafCurves {
    /// Each leaf has the Kaplan-Meier and Nelson-Aalen curves of its own rows. These are their jumps, leaf after leaf.
    KaplanMeier(Vec<Jump>),
    /// Each leaf scales the tree's Breslow cumulative hazard, which is given at each step of the cohort's life table.
    ScaledBaseline(Vec<f32>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Node {
    Split {
        field: u16,
        /// A position in the field's thresholds, or for a category the position of its first word in `level_sets`.
        cut: u32,
        /// The share of the node's observed values that went left, out of [`Node::WHOLE_SHARE`].
        left_share: u16,
    },
    Leaf {
        /// In-bag rows, bootstrap copies counted. With sampling weights, each counts by its weight over the mean.
        rows: u32,
        /// The leaf's relative risk, which the 2004 paper calls theta.
        risk: f32,
        /// How many of the tree's jumps are this leaf's.
        jumps: u32,
    },
}

impl Node {
    pub const WHOLE_SHARE: u16 = u16::MAX;
}

/// One event time in a leaf, at which both of its curves jump.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Jump {
    /// Steps of the cohort's life table since the leaf's previous jump.
    pub steps: u32,
    /// With sampling weights, these two are in fixed point.
    pub events: u32,
    pub at_risk: u32,
}

impl Jump {
    pub fn hazard(&self) -> f64 {
        f64::from(self.events) / f64::from(self.at_risk)
    }
}

/// The extent of the subtree under a node.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    /// The position just after the subtree. A split's right child is at the `end` of its left child.
    pub end: u32,
    /// The in-bag rows that reach the node.
    pub rows: u32,
}

/// A leaf, with its own part of the tree's jumps.
#[derive(Debug, Clone, Copy)]
pub struct Leaf<'a> {
    /// The position among the tree's nodes.
    pub node: usize,
    pub risk: f32,
    pub jumps: &'a [Jump],
}

/// What a leaf predicts at one time.
#[derive(Debug, Clone, Copy, Default)]
pub struct LeafValues {
    pub risk: f64,
    pub survival: f64,
    pub cumulative_hazard: f64,
}

impl LeafCurves {
    /// Every leaf's jumps. Leaves that scale a baseline have none.
    pub fn jumps(&self) -> &[Jump] {
        match self {
            Self::KaplanMeier(jumps) => jumps,
            Self::ScaledBaseline(_) => &[],
        }
    }

    pub fn baseline(&self) -> Option<&[f32]> {
        match self {
            Self::KaplanMeier(_) => None,
            Self::ScaledBaseline(baseline) => Some(baseline),
        }
    }
}

impl Tree {
    /// Each node's span.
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

    /// The leaves, from left to right.
    pub fn leaves(&self) -> impl Iterator<Item = Leaf<'_>> {
        let mut remaining = self.curves.jumps();
        self.nodes.iter().enumerate().filter_map(move |(node, own)| {
            let Node::Leaf { risk, jumps, .. } = *own else { return None };
            Some(Leaf { node, risk, jumps: remaining.split_off(..jumps as usize)? })
        })
    }

    /// What one of the leaves predicts at a step of the cohort's life table. The origin is 0 but with delayed entry.
    pub fn leaf_values(&self, leaf: Leaf<'_>, [origin, step]: [usize; 2]) -> LeafValues {
        let mut values = LeafValues { risk: leaf.risk.into(), survival: 1.0, cumulative_hazard: 0.0 };
        match &self.curves {
            LeafCurves::ScaledBaseline(baseline) => {
                values.cumulative_hazard = values.risk * (f64::from(baseline[step]) - f64::from(baseline[origin]));
                values.survival = libm::exp(-values.cumulative_hazard);
            }
            LeafCurves::KaplanMeier(_) => {
                let mut reached = 0;
                for jump in leaf.jumps {
                    reached += jump.steps as usize;
                    if reached > step {
                        break;
                    }
                    values.survival *= 1.0 - jump.hazard();
                    values.cumulative_hazard += jump.hazard();
                }
            }
        }
        values
    }

    /// For each node, whether a gap goes left: it does so as often as the observed values did. The draw depends on the
    /// imputation seed and the node alone, so a patient always takes the same path.
    pub fn gaps_go_left(&self) -> Vec<bool> {
        let mut rng = SeededRng::new(self.seeds.imputation, Purpose::PredictionGaps);
        let draw = |node: &Node| match *node {
            Node::Split { left_share, .. } => rng.below(Node::WHOLE_SHARE.into()) < left_share.into(),
            Node::Leaf { .. } => false,
        };
        self.nodes.iter().map(draw).collect()
    }
}
