//! The stored forest, its card and its file format.
//!
//! Every type that [`Model`] holds is written to the file by position. Changing one needs a new format version.

mod calibration;
mod card;
mod check;
mod file;
mod settings;
mod tree;

use rayon::prelude::*;

pub use calibration::{Calibration, CohortHazard, LogRisk, Trend, Weights};
pub use card::{About, Card, CohortSummary, Horizon, TimeUnit};
pub use file::{FORMAT_VERSION, digest, name_of, read_bytes};
pub use settings::{ForestKind, Preset, Settings};
pub use tree::{Jump, Node, Span, Tree};

/// A trained forest with everything needed to use it. It holds no patient rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub card: Card,
    /// For each field, the rising thresholds that its splits point to.
    pub thresholds: Vec<Vec<f64>>,
    pub trees: Vec<Tree>,
}

impl Model {
    /// Whether a value that is not a gap goes left at a split of `tree`.
    pub fn goes_left(&self, tree: &Tree, field: u16, cut: u32, value: f64) -> bool {
        if self.card.fields[usize::from(field)].splits_by_set() {
            let level = value as usize;
            tree.level_sets[cut as usize + level / 16] >> (level % 16) & 1 == 1
        } else {
            value <= self.thresholds[usize::from(field)][cut as usize]
        }
    }

    /// For each field, the in-bag rows that pass through its splits, summed over the forest.
    pub fn splitting(&self) -> Vec<u64> {
        let none = || vec![0; self.card.fields.len()];
        let add_tree = |mut rows_split: Vec<u64>, tree: &Tree| {
            for (node, span) in tree.nodes.iter().zip(tree.spans()) {
                if let Node::Split { field, .. } = node {
                    rows_split[usize::from(*field)] += u64::from(span.rows);
                }
            }
            rows_split
        };
        let add = |some: Vec<u64>, others: Vec<u64>| some.iter().zip(others).map(|(a, b)| a + b).collect();
        self.trees.par_iter().fold(none, add_tree).reduce(none, add)
    }
}
