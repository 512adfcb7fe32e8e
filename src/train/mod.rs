//! From a cohort to a model: grow the forest, fit the additive model, calibrate their blend, and validate it.
//!
//! - `options` turns what the user asked for into settings, `size` fits those to what a model may take, and
//!   `follow_up` summarises the cohort.
//! - `forest` grows the trees on a `ranked_cohort`, each with `grow`. At a node, `candidates` gathers some fields,
//!   `split_rule` picks the best split by `log_rank` or `poisson`, and `partition` divides the rows. `leaves` then fills
//!   in the leaves, and `smoothing` moves the cuts a little. `time_steps` joins event times where there are very many.
//!   `node` has the terms that these share. With weights or
//!   delayed entry, `row_design` weighs the samples and `general_log_rank` stands in for `log_rank`.
//! - `out_of_bag` scores each row by the trees (`scoring`) and the additive model (`additive`) that had not seen it.
//! - `calibrate` fits their blend to those values, with `curve_fit` for the curve and `measurement` for telling gaps.
//!   `cross_fit` does that for the event and for any competing event, which has a forest of its own.
//! - `bags` draws each tree's rows, and `replicates` makes from them what the intervals need.
//! - `recalibrate` moves a model to a new site.
//! - `verify` compares a stored model with the result of doing it all again.

mod additive;
mod additive_terms;
mod bags;
mod calibrate;
#[cfg(test)]
mod calibration_tests;
mod candidates;
mod code_store;
mod cross_fit;
mod curve_fit;
mod event_times;
mod follow_up;
mod forest;
mod general_log_rank;
mod grow;
mod leaves;
mod level_order;
mod log_rank;
mod measurement;
mod node;
mod node_codes;
mod options;
mod out_of_bag;
mod partition;
mod poisson;
mod ranked_cohort;
mod recalibrate;
mod replicates;
mod row_blocks;
mod row_design;
pub mod scoring;
mod size;
mod smoothing;
mod split_rule;
#[cfg(test)]
mod tests;
mod time_steps;
mod verify;

use std::borrow::Cow;

pub use additive::AdditiveFit;
pub use cross_fit::{Calibrations, FOLDS as CALIBRATION_FOLDS};
pub use options::TrainOptions;
pub use out_of_bag::{Intervals, OutOfBag, out_of_bag};
use rayon::prelude::*;
pub use recalibrate::{recalibrate, refuse_training_cohort};
pub use row_blocks::{Trees, in_blocks};
pub use verify::{require_current_recipe, verify, verify_recalibration};

use crate::cohort::{Cohort, Column};
use crate::error::{Error, Result};
use crate::impute::{self, CohortDraws};
use crate::model::{About, Card, CompetingParts, Model, Recipe, Settings, TimeUnit};
use crate::predict::completeness;
use crate::survival::{Sample, Validation};
use crate::vectors;

/// A patient is refused if the fields given carry less than this share of the forest's splitting.
const COMPLETENESS_FLOOR: f64 = 0.5;
/// The floor is lowered to this share of the least complete training row's, so that patients like it are answered.
const SHARE_OF_LEAST_COMPLETE: f64 = 0.8;

/// Trains a model. `progress` is called, from any thread, as each tree is done.
pub fn train(cohort: &Cohort, options: &TrainOptions, about: &About, progress: &(dyn Fn() + Sync)) -> Result<Model> {
    if cohort.events() == 1 {
        return Err(Error::Cohort("one event is too few to learn from".into()));
    }
    let model = train_with(cohort, size::fitting_settings(cohort, options)?, about, progress)?;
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
    let (mut model, draws) = grow_model(cohort, &training, settings, about, progress)?;
    calibrate_and_validate(&mut model, cohort, &training, draws.as_ref())?;
    Ok(model)
}

/// The same model without its validation figures and percentiles, for a caller that will judge it on other rows.
pub fn train_without_validation(
    cohort: &Cohort,
    settings: Settings,
    about: &About,
    intervals: Intervals,
) -> Result<Model> {
    let training = training_rows(cohort, &settings);
    let (mut model, draws) = grow_model(cohort, &training, settings, about, &|| {})?;
    model.set_calibrations(out_of_bag::calibrations(&model, &training, draws.as_ref(), intervals)?);
    Ok(model)
}

/// The uncalibrated model, and the draws for the gaps in its training rows.
fn grow_model(
    cohort: &Cohort,
    training: &Cohort,
    settings: Settings,
    about: &About,
    progress: &(dyn Fn() + Sync),
) -> Result<(Model, Option<CohortDraws>)> {
    let time_unit = about.time_unit.or(cohort.coding.is_in_days().then_some(TimeUnit::Days));
    if cohort.coding.is_in_days() && time_unit != Some(TimeUnit::Days) {
        return Err(Error::setting(
            "time_unit",
            "has to be days, or left out, when follow-up comes from dates or durations",
        ));
    }
    if settings.holdout > 0.0 && [0, cohort.rows()].contains(&training.rows()) {
        let (units, left) =
            (cohort.sampling_units().count, if training.rows() == 0 { "to train on" } else { "to hold out" });
        let what = if cohort.design().clusters { "clusters" } else { "rows" };
        return Err(Error::setting("holdout", format!("leaves none of the {units} {what} {left}")));
    }
    if training.events() == 0 {
        return Err(Error::Cohort(format!(
            "none of the {} rows has an event, so there is nothing to learn from; check which column is the status, and which of its values count as events",
            training.rows()
        )));
    }
    if training.sampling_units().count == 1 {
        return Err(Error::Cohort(
            "all the training rows are in one cluster, so none could be left out of a tree".into(),
        ));
    }
    // The presets keep the paper's rule, by which each tree fills the gaps for itself.
    let fit_imputation = || settings.preset.is_none().then(|| impute::fit(training, settings.seed));
    // The trees have to wait for the imputation model only if there are gaps to fill.
    let early = training.has_gaps().then(fit_imputation);
    let draws = early.as_ref().and_then(|imputation| CohortDraws::new(imputation.as_ref(), training));
    let ((summary, imputation), grown) = rayon::join(
        || (follow_up::summarise(cohort, training, time_unit), early.unwrap_or_else(fit_imputation)),
        || forest::grow(training, draws.as_ref(), &settings, vectors::level(), progress),
    );
    let forest::GrownForest { life_table, trees, thresholds } = grown?;
    let card = Card {
        recipe: Recipe::CURRENT,
        about: About { time_unit, ..about.clone() },
        fields: cohort.fields.clone(),
        settings,
        cohort: summary,
        life_table,
        completeness_floor: COMPLETENESS_FLOOR,
        calibration: None,
        validation: None,
        risk_percentiles: Vec::new(),
        recalibrations: Vec::new(),
    };
    let mut model = Model { card, thresholds, trees, imputation, selection: None, competing: None };
    if let Some(settings) = model.card.settings.for_competing_event() {
        let forest::GrownForest { life_table, trees, thresholds } =
            forest::grow(&training.for_competing_event(), draws.as_ref(), &settings, vectors::level(), progress)?;
        let knots = follow_up::knots(&training.outcomes);
        model.add_competing_event(CompetingParts { life_table, calibration: None, thresholds, trees, knots });
    }
    model.card.completeness_floor = COMPLETENESS_FLOOR.min(SHARE_OF_LEAST_COMPLETE * least_complete(&model, training));
    Ok((model, draws))
}

fn calibrate_and_validate(
    model: &mut Model,
    cohort: &Cohort,
    training: &Cohort,
    draws: Option<&CohortDraws>,
) -> Result<()> {
    let times = scoring::validation_times(&model.card, &[]);
    let mut judged = None;
    if model.card.settings.calibrate {
        let OutOfBag { calibrations, scores, .. } = out_of_bag(model, training, draws, &times, Intervals::Wanted)?;
        if calibrations[0].is_some() {
            model.card.risk_percentiles = scores.risk_percentiles();
        }
        model.set_calibrations(calibrations);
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
