//! The settings that a forest was grown with.

use serde::{Deserialize, Serialize};

use super::forest_kind::{CandidateDraw, ForestKind};
use crate::schema::wording::counted;

/// The settings of one of the two source papers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Preset {
    /// 35 relative risk trees on the forced fields and 5 more, with 20 rows a leaf.
    #[serde(rename = "paper-2004")]
    Paper2004,
    /// 1,000 survival trees, with √p candidates, 10 cuts and 3 events a leaf.
    #[serde(rename = "paper-2011")]
    Paper2011,
}

/// Every setting, with the defaults filled in.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The kind of tree.
    pub forest: ForestKind,
    /// The paper that the defaults were taken from, if any.
    pub preset: Option<Preset>,
    /// The number of trees.
    pub trees: u32,
    /// The master seed of the seed chain.
    pub seed: u64,
    /// Random fields beside the forced ones: at each node of a survival tree, or in each relative risk tree.
    pub mtry: u32,
    /// Random cut points for each candidate field; 0 is all.
    pub cuts: u32,
    /// The fewest rows in a leaf, bootstrap copies counted.
    pub min_leaf_rows: u32,
    /// The fewest events in a leaf, bootstrap copies counted.
    pub min_leaf_events: u32,
    /// The same for the forest of the competing event, which is grown only if this is set.
    pub min_leaf_competing_events: Option<u32>,
    /// The share of a leaf's rows that its curve is made from. Its relative risk is always from all.
    pub curve_share: f64,
    /// The fields that are always candidates.
    pub force: Vec<String>,
    /// The share of the cohort's rows kept out of training; 0 is none.
    pub holdout: f64,
    /// Whether the forest's raw values were to be calibrated.
    pub calibrate: bool,
    /// The number of fields from which a selection chose these, having seen the training rows.
    pub selected_from: Option<u32>,
}

impl Settings {
    pub(crate) const MIN_CURVE_SHARE: f64 = 0.001;

    /// The trees of every cause's forest.
    pub fn all_trees(&self) -> u32 {
        self.trees * (1 + u32::from(self.min_leaf_competing_events.is_some()))
    }
}

impl std::fmt::Display for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let design = self.forest.design();
        let unit = match design.candidate_draw {
            CandidateDraw::AtEachNode => "node",
            CandidateDraw::OnceForEachTree => "tree",
        };
        write!(
            f,
            "{}, {} a {unit}",
            counted(self.trees, &format!("{} tree", design.name)),
            counted(self.mtry, "random field")
        )?;
        if !self.force.is_empty() {
            write!(f, " beside {}", self.force.join(", "))?;
        }
        if self.curve_share < 1.0 {
            write!(f, ", curves from {} of a leaf's rows", self.curve_share)?;
        }
        let cuts = if self.cuts == 0 { "all".to_owned() } else { self.cuts.to_string() };
        let Self { min_leaf_rows, min_leaf_events, seed, .. } = self;
        write!(
            f,
            ", {}, at least {} and {} a leaf, seed {seed}",
            counted(cuts, "cut"),
            counted(min_leaf_rows, "row"),
            counted(min_leaf_events, "event")
        )
    }
}
