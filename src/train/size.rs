//! Learns from a few trial trees how large a forest will be, in order to keep a default model small, and to refuse a forest
//! that cannot fit before it is grown.

use super::options::{DEFAULT_TREES, TrainOptions};
use super::{forest, training_rows};
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::headroom;
use crate::limits::MAX_MODEL_BYTES;
use crate::model::{Node, Settings, Tree};
use crate::vectors;

/// What the trees of a default model may take in its file. With all else, the file is then under 100 MB.
const DEFAULT_FOREST_BYTES: f64 = 88e6;
/// Halving the trees costs less accuracy than any other way to halve a model, so that is done first, down to this many.
const FEWEST_DEFAULT_TREES: u32 = 250;
/// A smaller curve share is aimed this far under the size, so that few steps are needed.
const MARGIN: f64 = 0.95;
const MAX_STEPS: usize = 12;
const TRIAL_TREES: u32 = 4;
/// Training holds the trees, their compiled form and the file at once. This is the most that was measured, over the file's size.
const MEMORY_PER_STORED_BYTE: f64 = 9.0;

/// The settings that the options give, with the trees and the curve share that keep a default model to its size.
pub fn fitting_settings(cohort: &Cohort, options: &TrainOptions) -> Result<Settings> {
    let mut settings = options.settings(cohort)?;
    let may_shrink = options.leaves_the_size_open() && settings.calibrate;
    let most_trees = f64::from(if may_shrink { settings.trees.max(DEFAULT_TREES) } else { settings.trees });
    let trial_limit = if may_shrink { DEFAULT_FOREST_BYTES } else { DEFAULT_FOREST_BYTES * 4.0 };
    if most_bytes_of_a_tree(cohort, &settings) * most_trees < trial_limit {
        return Ok(settings);
    }
    let mut bytes = trial(cohort, &settings)?;
    let default_trees = ((DEFAULT_FOREST_BYTES / bytes) as u32).clamp(FEWEST_DEFAULT_TREES, DEFAULT_TREES);
    for _ in 0..MAX_STEPS {
        let excess = bytes * f64::from(default_trees) / DEFAULT_FOREST_BYTES;
        if !may_shrink || excess <= 1.0 {
            break;
        }
        let share = crate::schema::number::significant(settings.curve_share * MARGIN / excess, 2)
            .max(Settings::MIN_CURVE_SHARE);
        settings = TrainOptions { curve_share: Some(share), ..options.clone() }.settings(cohort)?;
        bytes = trial(cohort, &settings)?;
    }
    if may_shrink {
        settings.trees = options.trees.unwrap_or(default_trees);
    }
    let file = bytes * f64::from(settings.trees);
    let over_limit = (file >= MAX_MODEL_BYTES as f64).then(|| "is over the limit of 4 GiB".to_owned());
    match over_limit.or_else(|| headroom::shortage((file * MEMORY_PER_STORED_BYTE) as u64)) {
        Some(fault) => Err(Error::Cohort(format!(
            "{} trees would make a model of about {:.0} MB, which {fault}; use fewer trees, larger leaves or a smaller curve share",
            settings.trees,
            file / 1e6
        ))),
        None => Ok(settings),
    }
}

/// A generous bound, which spares most cohorts the trial.
fn most_bytes_of_a_tree(cohort: &Cohort, settings: &Settings) -> f64 {
    let (rows, events) = (cohort.rows() as f64, (cohort.events() + cohort.competing_events()) as f64);
    let by_events =
        events / f64::from(settings.min_leaf_events.min(settings.min_leaf_competing_events.unwrap_or(u32::MAX)));
    let leaves = (rows / f64::from(settings.min_leaf_rows)).min(by_events);
    let level_set = cohort.fields.iter().map(|field| field.levels.len() / 5).max().unwrap_or(0);
    events * 6.0 + leaves * (24 + level_set) as f64
}

/// The bytes that one tree of each cause takes.
fn trial(cohort: &Cohort, settings: &Settings) -> Result<f64> {
    let training = training_rows(cohort, settings);
    let values: usize = training.columns.iter().map(|column| column.values.len()).sum();
    let of_cause = |cohort: &Cohort, settings: &Settings| -> Result<usize> {
        let few = Settings { trees: TRIAL_TREES, ..settings.clone() };
        Ok(forest::grow(cohort, None, &few, vectors::level(), &|| {})?
            .trees
            .iter()
            .map(|tree| stored_bytes(tree, values / FEWEST_DEFAULT_TREES as usize))
            .sum())
    };
    if training.events() == 0 {
        return Ok(0.0);
    }
    let competing =
        settings.for_competing_event().map(|own| of_cause(&training.for_competing_event(), &own)).transpose()?;
    Ok((of_cause(&training, settings)? + competing.unwrap_or(0)) as f64 / f64::from(TRIAL_TREES))
}

/// What a tree takes in a file, with a threshold of its own for every split, up to `most_thresholds`.
fn stored_bytes(tree: &Tree, most_thresholds: usize) -> usize {
    let splits = tree.nodes.iter().filter(|node| matches!(node, Node::Split { .. })).count();
    crate::format::stored_tree_bytes(tree) + splits.min(most_thresholds) * size_of::<f64>()
}
