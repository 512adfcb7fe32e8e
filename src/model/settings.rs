//! The settings that a forest was grown with.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ForestKind {
    /// Log-rank trees, with candidate fields drawn at each node
    Survival,
    /// Poisson trees, with fields drawn once for each tree
    RelativeRisk,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
pub enum Preset {
    /// 35 relative risk trees on the forced fields and 5 more, 20 rows a leaf
    #[serde(rename = "paper-2004")]
    #[value(name = "paper-2004")]
    Paper2004,
    /// 1,000 survival trees, sqrt(p) candidates, 10 cuts, 3 events a leaf
    #[serde(rename = "paper-2011")]
    #[value(name = "paper-2011")]
    Paper2011,
}

/// Every setting, with the defaults filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Settings {
    pub forest: ForestKind,
    pub preset: Option<Preset>,
    pub trees: u32,
    /// The master seed of the seed chain.
    pub seed: u64,
    /// Random fields beside the forced ones: at each node of a survival tree, or in each relative risk tree.
    pub mtry: u32,
    /// Random cut points for each candidate field; 0 is all.
    pub cuts: u32,
    pub min_leaf_rows: u32,
    pub min_leaf_events: u32,
    pub force: Vec<String>,
    /// The share of the cohort's rows kept out of training; 0 is none.
    pub holdout: f64,
    pub calibrate: bool,
    /// The number of fields from which `select` chose these, having seen the training rows.
    pub selected_from: Option<u32>,
}

impl std::fmt::Display for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (forest, unit) = match self.forest {
            ForestKind::Survival => ("survival", "node"),
            ForestKind::RelativeRisk => ("relative risk", "tree"),
        };
        write!(f, "{} {forest} trees, {} random fields a {unit}", self.trees, self.mtry)?;
        if !self.force.is_empty() {
            write!(f, " beside {}", self.force.join(", "))?;
        }
        let cuts = if self.cuts == 0 { "all".to_owned() } else { self.cuts.to_string() };
        let Self { min_leaf_rows, min_leaf_events, seed, .. } = self;
        write!(f, ", {cuts} cuts, at least {min_leaf_rows} rows and {min_leaf_events} events a leaf, seed {seed}")
    }
}
