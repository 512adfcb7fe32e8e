//! From a cohort to a model: grow the forest, fit the additive model, calibrate their blend, and validate it.
//!
//! - `options` turns what the user asked for into settings, and `follow_up` summarises the cohort.
//! - `forest` grows the trees on a `ranked_cohort`, each with `grow`. At a node, `candidates` gathers some fields,
//!   `split_rule` picks the best split by `log_rank` or `poisson`, and `partition` divides the rows. `leaves` then fills
//!   in the leaves. `node` has the terms that these share.
//! - `additive` fits the additive model, and `calibrate` fits the blend to the values that `scoring` gives out of bag.
//! - `verify` does it all again, to check a stored model.

mod additive;
mod calibrate;
mod candidates;
mod code_store;
mod event_times;
mod follow_up;
mod forest;
mod grow;
mod leaves;
mod level_order;
mod log_rank;
mod node;
mod node_codes;
mod options;
mod partition;
mod poisson;
mod ranked_cohort;
pub mod scoring;
mod split_rule;
#[cfg(test)]
mod tests;
mod verify;

use std::borrow::Cow;

pub use additive::AdditiveFit;
pub use calibrate::{OutOfBag, out_of_bag};
use fearless_simd::Level;
pub use options::TrainOptions;
use rayon::prelude::*;
pub use verify::verify;

use crate::cohort::{Cohort, Column};
use crate::error::{Error, Result};
use crate::model::{About, Card, Model, Recipe, Settings, TimeUnit};
use crate::predict::completeness;
use crate::survival::{LifeTable, Sample, Validation};

/// A patient is refused if the fields given carry less than this share of the forest's splitting.
const COMPLETENESS_FLOOR: f64 = 0.5;
/// The floor is lowered to this share of the least complete training row's, so that patients like it are answered.
const SHARE_OF_LEAST_COMPLETE: f64 = 0.8;

/// Trains a model. `progress` is called, from any thread, as each tree is done.
pub fn train(cohort: &Cohort, options: &TrainOptions, about: &About, progress: &(dyn Fn() + Sync)) -> Result<Model> {
    if cohort.events() == 1 {
        return Err(Error::Cohort("one event is too few to learn from".into()));
    }
    let model = train_with(cohort, options.settings(cohort)?, about, progress)?;
    let default_leaves = options.min_leaf_rows.is_none() && options.min_leaf_events.is_none();
    if default_leaves && model.trees.iter().all(|tree| tree.nodes.len() == 1) {
        let (rows, events) = (model.card.cohort.rows, model.card.cohort.events);
        return Err(Error::Cohort(format!(
            "no tree found a split in {rows} rows with {events} events, so every patient would get the same answer; \
             the cohort is too small, or its outcomes do not differ"
        )));
    }
    Ok(model)
}

/// Trains a model with settings that are known to suit the cohort.
pub fn train_with(cohort: &Cohort, settings: Settings, about: &About, progress: &(dyn Fn() + Sync)) -> Result<Model> {
    let training = training_rows(cohort, &settings);
    let mut model = grow_model(cohort, &training, settings, about, progress)?;
    calibrate_and_validate(&mut model, cohort, &training)?;
    Ok(model)
}

/// The same model without its validation figures and percentiles, for a caller that will judge it on other rows.
pub fn train_without_validation(cohort: &Cohort, settings: Settings, about: &About) -> Result<Model> {
    let training = training_rows(cohort, &settings);
    let mut model = grow_model(cohort, &training, settings, about, &|| {})?;
    model.card.calibration = calibrate::calibration(&model, &training)?;
    Ok(model)
}

fn grow_model(
    cohort: &Cohort,
    training: &Cohort,
    settings: Settings,
    about: &About,
    progress: &(dyn Fn() + Sync),
) -> Result<Model> {
    let time_unit = about.time_unit.or(cohort.coding.is_dated().then_some(TimeUnit::Days));
    if cohort.coding.is_dated() && time_unit != Some(TimeUnit::Days) {
        return Err(Error::setting("time_unit", "has to be days, or left out, when follow-up comes from dates"));
    }
    if training.events() == 0 {
        return Err(Error::Cohort(format!(
            "none of the {} rows has an event, so there is nothing to learn from; check which column is the status, and which of its values count as events",
            training.rows()
        )));
    }
    let (summary, grown) = rayon::join(
        || follow_up::summarise(cohort, training, time_unit),
        || forest::grow(training, &settings, Level::new(), progress),
    );
    let forest::GrownForest { trees, thresholds } = grown?;
    let card = Card {
        recipe: Recipe::CURRENT,
        about: About { time_unit, ..about.clone() },
        fields: cohort.fields.clone(),
        settings,
        cohort: summary,
        life_table: LifeTable::new(&training.outcomes),
        completeness_floor: COMPLETENESS_FLOOR,
        calibration: None,
        validation: None,
        risk_percentiles: Vec::new(),
    };
    let mut model = Model { card, thresholds, trees };
    model.card.completeness_floor = COMPLETENESS_FLOOR.min(SHARE_OF_LEAST_COMPLETE * least_complete(&model, training));
    Ok(model)
}

fn calibrate_and_validate(model: &mut Model, cohort: &Cohort, training: &Cohort) -> Result<()> {
    let times = scoring::validation_times(&model.card, &[]);
    let mut judged = None;
    if model.card.settings.calibrate {
        let OutOfBag { calibration, scores, .. } = out_of_bag(model, training, &times)?;
        if calibration.is_some() {
            let mut log_risks = scores.log_risks.clone();
            log_risks.par_sort_unstable_by(f64::total_cmp);
            model.card.risk_percentiles =
                (1..100).map(|percent| libm::exp(log_risks[log_risks.len() * percent / 100])).collect();
        }
        model.card.calibration = calibration;
        judged = Some((Sample::OutOfBag, scores));
    }
    if let Some(held_out) = held_out_rows(cohort, &model.card.settings) {
        judged = Some((Sample::HeldOut, scoring::scores(model, &held_out, &times)?));
    }
    let horizons = model.card.cohort.labelled_horizons();
    model.card.validation = judged.map(|(sample, scores)| Validation::new(sample, &scores, horizons));
    Ok(())
}

/// The rows that the forest is grown on.
pub fn training_rows<'a>(cohort: &'a Cohort, settings: &Settings) -> Cow<'a, Cohort> {
    if settings.holdout == 0.0 {
        return Cow::Borrowed(cohort);
    }
    Cow::Owned(cohort.subset(&cohort.partition(0.0..settings.holdout, settings.seed)[0]))
}

/// The rows that are kept out of training, if any are.
pub fn held_out_rows(cohort: &Cohort, settings: &Settings) -> Option<Cohort> {
    (settings.holdout > 0.0).then(|| cohort.subset(&cohort.partition(0.0..settings.holdout, settings.seed)[1]))
}

/// The completeness of the least complete row.
fn least_complete(model: &Model, cohort: &Cohort) -> f64 {
    if cohort.fields.iter().all(|field| field.missing_rows == 0) {
        return 1.0;
    }
    let rows_split = model.rows_split_by_field();
    let of_row = |row: usize| completeness(&rows_split, |field| cohort.columns[field].ranks[row] != Column::GAP);
    (0..cohort.rows()).into_par_iter().map(of_row).reduce(|| 1.0, f64::min)
}
