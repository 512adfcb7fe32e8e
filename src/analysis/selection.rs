//! Chooses a few fields: ranks them by their effect, and cross-validates models of the best one, two, three and so on.
//!
//! The ranking and the choice of size are repeated inside each fold, so that the calibration and the reported figures allow
//! for the selection.

use serde::Serialize;

use super::nested_models::{FOLDS, FieldEffect, NestedModels, Plan, min_size, rank};
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::model::{About, Model, SelectionInputs, Settings};
use crate::schema::{LeftOut, Reason};
use crate::survival::{Sample, Scores, Validation, Z_95, cox};
use crate::train::{Calibrations, Intervals, TrainOptions, scoring, train, train_without_validation};

/// A forest is grown for every fold and size, so these forests are limited to this many trees to save time.
const MAX_FOLD_TREES: u32 = 100;
/// The numbers of fields that are tried. The steps widen, because one more field matters less in a larger model.
const MODEL_SIZES: [usize; 13] = [1, 2, 3, 4, 5, 6, 8, 11, 15, 20, 27, 36, 75];
/// This leaves five events in each fold.
const MIN_EVENTS: usize = 25;

#[derive(Debug, Clone)]
pub struct SelectionOptions {
    /// The most fields to keep.
    pub max_fields: u32,
    /// More times at which to keep the cross-validated predictions, for a report. They do not change the model.
    pub times: Vec<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Selection {
    /// The best first.
    pub selected: Vec<String>,
    /// Why that many were kept, in sentences.
    pub reason: String,
    /// Every candidate, by the spread of its effect on ln(relative risk) in the model of all fields.
    pub ranking: Vec<RankedField>,
    /// Cross-validated figures for the best fields, by their number.
    pub nested: Vec<NestedModel>,
    #[serde(skip)]
    pub cross_validated: Option<CrossValidated>,
}

/// The cross-validated predictions behind a selected model's figures, and the cohort whose rows they are for.
#[derive(Debug, Clone)]
pub struct CrossValidated {
    pub scores: Scores,
    pub cohort: Cohort,
}

/// What [`select`] gives.
pub struct SelectedModel {
    pub model: Model,
    /// The training cohort, with only the selected fields.
    pub cohort: Cohort,
    pub selection: Selection,
}

#[derive(Debug, Clone, Serialize)]
pub struct RankedField {
    pub field: String,
    pub effect: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct NestedModel {
    pub fields: usize,
    pub concordance: Option<f64>,
    pub concordance_interval: Option<[f64; 2]>,
    pub crps: Option<f64>,
}

impl SelectionOptions {
    fn sizes(&self, fields: usize, forced: usize) -> Vec<usize> {
        let most = (self.max_fields as usize).max(forced).min(fields);
        let mut sizes: Vec<usize> =
            MODEL_SIZES.into_iter().filter(|&size| size >= forced && size < most).chain([most, fields]).collect();
        sizes.dedup();
        sizes
    }

    /// How often `select` reports progress.
    pub fn steps(&self, fields: usize) -> usize {
        FOLDS * self.sizes(fields, 0).len()
    }
}

impl Default for SelectionOptions {
    fn default() -> Self {
        Self { max_fields: 50, times: Vec::new() }
    }
}

/// Chooses the fields and trains a model on them. `progress` is called [`SelectionOptions::steps`] times at most.
pub fn select(
    cohort: &Cohort,
    options: &TrainOptions,
    about: &About,
    selection: &SelectionOptions,
    progress: &(dyn Fn() + Sync),
) -> Result<SelectedModel> {
    if options.holdout.is_some_and(|share| share > 0.0) {
        return Err(Error::Options("select cross-validates, so it takes no --holdout".into()));
    }
    select_from(&train(cohort, options, about, &|| {})?, cohort, options, about, selection, progress)
}

/// The same, given the `full` model that these options train on the cohort.
pub(super) fn select_from(
    full: &Model,
    cohort: &Cohort,
    options: &TrainOptions,
    about: &About,
    selection: &SelectionOptions,
    progress: &(dyn Fn() + Sync),
) -> Result<SelectedModel> {
    let settings = &full.card.settings;
    let forced = settings.force.len();
    if cohort.events() < MIN_EVENTS {
        return Err(Error::Cohort(format!(
            "{} events to train on are too few to choose fields by; it takes {MIN_EVENTS}",
            cohort.events()
        )));
    }
    if cohort.units_with_events() < FOLDS {
        return Err(Error::Cohort(format!(
            "{FOLDS}-fold cross-validation takes as many clusters with an event, and there are {}",
            cohort.units_with_events()
        )));
    }
    let sizes = selection.sizes(cohort.fields.len(), forced);
    let own_times = scoring::validation_times(&full.card, &[]);
    let asked: Vec<f64> =
        selection.times.iter().copied().filter(|&time| time <= full.card.cohort.follow_up_end).collect();
    let window = scoring::calibration_window(full, &scoring::validation_times(&full.card, &asked));
    let settings_for = |part: &Cohort, trees: u32| -> Result<Settings> {
        // A stated mtry cannot exceed the number of fields in a smaller model.
        let mtry = options.mtry.map(|mtry| mtry.min((part.fields.len() - forced) as u32));
        let own = TrainOptions { mtry, curve_share: Some(settings.curve_share), ..options.clone() }.settings(part)?;
        // Every fold's model has the competing event, even if the fold has no row with it.
        let min_leaf_competing_events = own.min_leaf_competing_events.or(settings.min_leaf_competing_events);
        Ok(Settings { trees, selected_from: Some(cohort.fields.len() as u32), min_leaf_competing_events, ..own })
    };
    let fit = |part: &Cohort| {
        train_without_validation(
            part,
            settings_for(part, settings.trees.min(MAX_FOLD_TREES))?,
            about,
            Intervals::NotWanted,
        )
    };

    let eligible = sizes.iter().filter(|&&size| size <= (selection.max_fields as usize).max(forced)).count();
    let plan = Plan { sizes: &sizes, eligible, window: &window, seed: settings.seed, fit: &fit, progress };
    let models = NestedModels::cross_validate(cohort, &plan)?;

    let ranking = rank(full, cohort)?;
    let kept: Vec<usize> =
        ranking[..sizes[models.choose(min_size(&ranking), None)]].iter().map(|own| own.field).collect();
    let name = |field: usize| cohort.fields[field].name.clone();
    let mut small = cohort.with_fields(&kept);
    small.left_out.extend(
        ranking[kept.len()..]
            .iter()
            .map(|&FieldEffect { field, .. }| LeftOut { name: name(field), reason: Reason::NotChosen }),
    );
    small.left_out.sort();
    let mut model = train_without_validation(&small, settings_for(&small, settings.trees)?, about, Intervals::Wanted)?;
    // The same fields with the rows in the order that the folds number them in.
    let in_fold_order = cohort.view_fields(&kept);
    let scores = calibrate_and_validate(&mut model, &in_fold_order, &models, &own_times);
    let &TrainOptions { mtry, min_leaf_rows, min_leaf_events, .. } = options;
    let (candidates, max_fields) = (cohort.fields.clone(), selection.max_fields);
    model.selection = Some(SelectionInputs { candidates, max_fields, mtry, min_leaf_rows, min_leaf_events });

    let nested = |(size, &fields): (usize, &usize)| {
        let Validation { concordance, concordance_interval, crps, .. } =
            Validation::new(Sample::HeldOut, &models.scores_at(size).at_times(&own_times), []);
        NestedModel { fields, concordance, concordance_interval, crps }
    };
    let selection = Selection {
        reason: models.reason(min_size(&ranking), cohort.fields.len()),
        selected: kept.iter().map(|&field| name(field)).collect(),
        ranking: ranking
            .iter()
            .map(|&FieldEffect { field, effect }| RankedField { field: name(field), effect })
            .collect(),
        nested: sizes.iter().enumerate().map(nested).collect(),
        cross_validated: Some(CrossValidated { scores, cohort: in_fold_order }),
    };
    Ok(SelectedModel { model, cohort: small, selection })
}

/// Out of bag, the rows have still had a say in which fields were chosen, and would make the model overconfident. So it
/// is calibrated and judged on the folds' rows, which the whole selection had not seen. Returns those rows' scores.
fn calibrate_and_validate(model: &mut Model, cohort: &Cohort, models: &NestedModels<'_>, times: &[f64]) -> Scores {
    let (unseen, fold_of_row) = models.unseen();
    let mut notes =
        vec![format!("the figures are from {FOLDS}-fold cross-validation that repeats the selection in each fold")];
    let out_of_bag: Vec<_> = model.causes().map(|cause| cause.card.calibration.clone()).collect();
    let fitted = Calibrations::fit(model, cohort, &unseen, true, |cause| out_of_bag[cause].is_some());
    let mut scores = fitted.cross_fitted(|row| fold_of_row[row]);
    let percentiles = out_of_bag[0].as_ref().map(|_| fitted.scores().risk_percentiles());
    let calibrations = fitted
        .with_effects(|cause| out_of_bag[cause].clone().map(|own| (own.effects, own.replicates)).unwrap_or_default());
    model.card.risk_percentiles = percentiles.unwrap_or_default();
    model.set_calibrations(calibrations);
    scores.twins = cohort.twins(&scores.rows);
    let signal = cox::slope(&unseen.event().outcomes, &unseen.event().log_risks);
    if signal.is_none_or(|slope| slope.value < Z_95 * slope.error) {
        notes.push("on rows that it had not seen, the selection did not clearly beat chance, so the fields chosen may be noise".into());
    }
    let mut figures = Validation::new(Sample::HeldOut, &scores.at_times(times), model.card.cohort.labelled_horizons());
    figures.notes.extend(notes);
    model.card.validation = Some(figures);
    scores
}

/// Runs a selected model's selection again, on the cohort of its candidate fields.
pub fn select_again(model: &Model, cohort: &Cohort, progress: &(dyn Fn() + Sync)) -> Result<Model> {
    let (Some(inputs), settings) = (&model.selection, &model.card.settings) else {
        return Err(Error::Model("the model holds no record of a selection".into()));
    };
    let options = TrainOptions {
        forest: Some(settings.forest),
        preset: settings.preset,
        trees: Some(settings.trees),
        seed: Some(settings.seed),
        mtry: inputs.mtry,
        cuts: Some(settings.cuts),
        min_leaf_rows: inputs.min_leaf_rows,
        min_leaf_events: inputs.min_leaf_events,
        curve_share: Some(settings.curve_share),
        force: Some(settings.force.clone()),
        holdout: None,
        no_calibration: Some(!settings.calibrate),
    };
    Ok(select(
        cohort,
        &options,
        &model.card.about,
        &SelectionOptions { max_fields: inputs.max_fields, times: Vec::new() },
        progress,
    )?
    .model)
}
