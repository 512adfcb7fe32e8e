//! The flags and config keys that say how to grow a forest.

use riskforest::model::{ForestKind, Preset};
use riskforest::train::TrainOptions;
use serde::{Deserialize, Serialize};

/// Flags are merged with the config file as TOML values, and TOML's integers are signed.
const MAX_SEED: u64 = i64::MAX as u64;

#[derive(Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct TrainFlags {
    /// The kind of tree [default: survival]
    #[arg(long)]
    forest: Option<ForestFlag>,
    /// A paper's settings, uncalibrated
    #[arg(long)]
    preset: Option<PresetFlag>,
    /// The number of trees [default: 500, or down to 250 if the model would pass 100 MB]
    #[arg(long, value_name = "N")]
    trees: Option<u32>,
    /// The master seed [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=MAX_SEED))]
    seed: Option<u64>,
    /// Random candidate fields at a node (survival) or in a tree (relative-risk) [default: from the data]
    #[arg(long, value_name = "N")]
    mtry: Option<u32>,
    /// Random cut points for each candidate; 0 tries all [default: 10; all for relative-risk]
    #[arg(long, value_name = "N")]
    cuts: Option<u32>,
    /// The fewest rows in a leaf, bootstrap copies counted [default: from the data]
    #[arg(long, value_name = "N")]
    min_leaf_rows: Option<u32>,
    /// The fewest events in a leaf, bootstrap copies counted [default: from the data]
    #[arg(long, value_name = "N")]
    min_leaf_events: Option<u32>,
    /// The share of a leaf's rows that its curve is made from [default: 1, or less if the model would pass 100 MB]
    #[arg(long, value_name = "SHARE")]
    curve_share: Option<f64>,
    /// Fields that are always candidates
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    #[serde(deserialize_with = "super::list::lenient")]
    force: Option<Vec<String>>,
    /// Keep this share of the rows out of training, stratified by event, and validate on them
    #[arg(long, value_name = "SHARE")]
    holdout: Option<f64>,
    /// Give raw ensemble values, and make no out-of-bag pass
    #[arg(long, num_args = 0, default_missing_value = "true")]
    no_calibration: Option<bool>,
}

#[derive(Clone, Copy, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum ForestFlag {
    /// Log-rank trees, with candidate fields drawn at each node
    Survival,
    /// Poisson trees, with fields drawn once for each tree
    RelativeRisk,
}

#[derive(Clone, Copy, Serialize, Deserialize, clap::ValueEnum)]
enum PresetFlag {
    /// 35 relative risk trees on the forced fields and 5 more, 20 rows a leaf
    #[serde(rename = "paper-2004")]
    #[value(name = "paper-2004")]
    Paper2004,
    /// 1,000 survival trees, sqrt(p) candidates, 10 cuts, 3 events a leaf
    #[serde(rename = "paper-2011")]
    #[value(name = "paper-2011")]
    Paper2011,
}

impl From<TrainFlags> for TrainOptions {
    fn from(flags: TrainFlags) -> Self {
        Self {
            forest: flags.forest.map(Into::into),
            preset: flags.preset.map(Into::into),
            trees: flags.trees,
            seed: flags.seed,
            mtry: flags.mtry,
            cuts: flags.cuts,
            min_leaf_rows: flags.min_leaf_rows,
            min_leaf_events: flags.min_leaf_events,
            curve_share: flags.curve_share,
            force: flags.force,
            holdout: flags.holdout,
            no_calibration: flags.no_calibration,
        }
    }
}

impl From<ForestFlag> for ForestKind {
    fn from(flag: ForestFlag) -> Self {
        match flag {
            ForestFlag::Survival => Self::Survival,
            ForestFlag::RelativeRisk => Self::RelativeRisk,
        }
    }
}

impl From<PresetFlag> for Preset {
    fn from(flag: PresetFlag) -> Self {
        match flag {
            PresetFlag::Paper2004 => Self::Paper2004,
            PresetFlag::Paper2011 => Self::Paper2011,
        }
    }
}
