//! The 2004 paper's two checks on a relative risk forest: the choice of F, which is the number of random fields in
//! a tree (`mtry`), and the number of trees.

use serde::Serialize;

use super::correlation::r_squared;
use crate::cohort::Cohort;
use crate::error::Result;
use crate::model::{Model, Settings};
use crate::train::{scoring, train_with};

/// The size of the 2004 paper's forests.
const PAPER_TREES: u32 = 35;
/// The values of F that are tried, beside the model's own.
const MTRY_VALUES: &[u32] = &[1, 2, 3, 4, 5, 6, 7, 10];
/// With fewer events, half of the cohort is too little to grow a forest on.
const MIN_EVENTS: usize = 10;
/// The numbers of first trees that are compared with the whole forest.
const TREE_COUNTS: &[usize] = &[1, 2, 5, 10, 20, 30, 50, 100, 200, 350];

#[derive(Debug, Clone, Serialize)]
pub struct Convergence {
    pub split_half: Vec<SplitHalf>,
    pub settling: Vec<Settling>,
}

/// How well forests grown on two halves of the cohort agree on the ensemble log relative risk.
#[derive(Debug, Clone, Serialize)]
pub struct SplitHalf {
    pub random_fields: u32,
    pub r_squared: Option<f64>,
    pub r_squared_among_events: Option<f64>,
}

/// How near the first trees' ensemble log relative risk is to the whole forest's.
#[derive(Debug, Clone, Serialize)]
pub struct Settling {
    pub trees: usize,
    pub mean_absolute_difference: f64,
}

pub fn convergence(model: &Model, cohort: &Cohort) -> Result<Convergence> {
    let settings = &model.card.settings;
    let halves = cohort.partition(0.0..0.5, settings.seed).map(|rows| cohort.subset(&rows));
    let free = (cohort.fields.len() - settings.force.len()) as u32;
    let mut counts: Vec<u32> = MTRY_VALUES
        .iter()
        .copied()
        .chain([settings.mtry])
        .filter(|&count| count <= free && cohort.units_with_events() >= MIN_EVENTS)
        .collect();
    counts.sort_unstable();
    counts.dedup();
    let agreement = |mtry: u32| {
        let [first, second] = [0, 1].map(|half| {
            // Each half has its own seed chain, or they would agree through drawing the same fields.
            let seed = settings.seed.wrapping_add(half as u64);
            let settings = Settings {
                mtry,
                seed,
                trees: PAPER_TREES,
                holdout: 0.0,
                calibrate: false,
                min_leaf_competing_events: None,
                ..settings.clone()
            };
            scoring::ensemble_log_risks(&train_with(&halves[half], settings, &model.card.about, &|| {})?, cohort)
        });
        let (first, second) = (first?, second?);
        let of_events = |risks: &[f64]| {
            risks.iter().zip(&cohort.outcomes).filter(|(_, o)| o.is_event()).map(|(&risk, _)| risk).collect::<Vec<_>>()
        };
        let r_squared_among_events = r_squared(&of_events(&first), &of_events(&second));
        Ok(SplitHalf { random_fields: mtry, r_squared: r_squared(&first, &second), r_squared_among_events })
    };
    let whole = scoring::ensemble_log_risks(model, cohort)?;
    let settled = |trees: usize| {
        let first = Model {
            card: model.card.clone(),
            imputation: model.imputation.clone(),
            selection: None,
            competing: None,
            thresholds: model.thresholds.clone(),
            trees: model.trees[..trees].to_vec(),
        };
        let distance: f64 = scoring::ensemble_log_risks(&first, cohort)?
            .iter()
            .zip(&whole)
            .map(|(part, whole)| (part - whole).abs())
            .sum();
        Ok(Settling { trees, mean_absolute_difference: distance / whole.len() as f64 })
    };
    let sizes = TREE_COUNTS.iter().copied().filter(|&trees| trees < model.trees.len());
    Ok(Convergence {
        split_half: counts.into_iter().map(agreement).collect::<Result<_>>()?,
        settling: sizes.map(settled).collect::<Result<_>>()?,
    })
}
