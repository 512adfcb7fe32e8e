//! Chooses a few fields: ranks them by their effect, and cross-validates models of the best one, two, three and so on.
//!
//! The ranking and the choice of size are repeated inside each fold, so the reported figures allow for the selection.

use serde::Serialize;

use super::permutation;
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::model::{About, Model, Settings};
use crate::schema::{LeftOut, Reason};
use crate::survival::{Sample, Scores, Validation, harrell};
use crate::train::scoring::{self, Trees};
use crate::train::{TrainOptions, train, train_with, train_without_validation};

const FOLDS: usize = 5;
/// A forest is grown for every fold and size, so these forests are limited to this many trees to save time.
const MAX_FOLD_TREES: u32 = 100;
/// The numbers of fields that are tried. The steps widen, because one more field matters less in a larger model.
const MODEL_SIZES: [usize; 13] = [1, 2, 3, 4, 5, 6, 8, 11, 15, 20, 27, 36, 75];
/// The smallest model whose concordance is within this of the best is chosen.
const CONCORDANCE_TOLERANCE: f64 = 0.001;
/// Cross-validation is noisy, so the fields kept also have to carry this share of the full model's variance.
const VARIANCE_KEPT: f64 = 0.98;
/// This leaves five events in each fold.
const MIN_EVENTS: usize = 25;
/// A forest gives some variance even to a field of pure noise. That level is estimated as this multiple of the variance
/// of the median field.
const NOISE_MULTIPLE: f64 = 2.0;
/// The concordance of guessing, which stands in when a fold has no comparable pairs.
const CHANCE_CONCORDANCE: f64 = 0.5;

#[derive(Debug, Clone)]
pub struct SelectionOptions {
    /// The most fields to keep.
    pub max_fields: u32,
}

#[derive(Debug, Clone, Serialize)]
pub struct Selection {
    /// The best first.
    pub selected: Vec<String>,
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

/// A field's position in the cohort, and the standard deviation of its effect on ln(relative risk).
#[derive(Clone, Copy)]
struct FieldEffect {
    field: usize,
    effect: f64,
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
        Self { max_fields: 50 }
    }
}

/// Ranks the fields: the forced ones first, and then by falling effect.
fn rank(model: &Model, training: &Cohort) -> Result<Vec<FieldEffect>> {
    let mut ranking: Vec<FieldEffect> = permutation::shuffle(model, training, Trees::OutOfBag, None)?
        .effects()
        .into_iter()
        .enumerate()
        .map(|(field, effect)| FieldEffect { field, effect })
        .collect();
    let free = |field: usize| !model.card.settings.force.contains(&training.fields[field].name);
    ranking.sort_by(|a, b| free(a.field).cmp(&free(b.field)).then(b.effect.total_cmp(&a.effect)));
    Ok(ranking)
}

/// The number of leading fields that carry [`VARIANCE_KEPT`] of the variance, once the noise level is taken off each.
fn min_size(ranking: &[FieldEffect]) -> usize {
    let noise = NOISE_MULTIPLE * ranking[ranking.len() / 2].effect.powi(2);
    let variances = ranking.iter().map(|FieldEffect { effect, .. }| (effect * effect - noise).max(0.0));
    let mut left = VARIANCE_KEPT * variances.clone().sum::<f64>();
    let covers = |variance: f64| {
        left -= variance;
        left <= 0.0
    };
    1 + variances.into_iter().position(covers).unwrap_or(0)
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
    let full = train(cohort, options, about, &|| {})?;
    let settings = &full.card.settings;
    let forced = settings.force.len();
    if cohort.events() < MIN_EVENTS {
        return Err(Error::Cohort(format!(
            "{} events to train on are too few to choose fields by; it takes {MIN_EVENTS}",
            cohort.events()
        )));
    }
    let sizes = selection.sizes(cohort.fields.len(), forced);
    let times = scoring::validation_times(&full.card, &[]);
    let settings_for = |part: &Cohort, trees: u32| -> Result<Settings> {
        // A stated mtry cannot exceed the number of fields in a smaller model.
        let mtry = options.mtry.map(|mtry| mtry.min((part.fields.len() - forced) as u32));
        let settings = TrainOptions { mtry, ..options.clone() }.settings(part)?;
        Ok(Settings { trees, selected_from: Some(cohort.fields.len() as u32), ..settings })
    };
    let fit =
        |part: &Cohort| train_without_validation(part, settings_for(part, settings.trees.min(MAX_FOLD_TREES))?, about);

    // By fold and size, the scores of the rows that the fold left out.
    let (mut folds, mut min_sizes) = (Vec::<Vec<Scores>>::new(), Vec::new());
    for fold in 0..FOLDS {
        let [training, test_rows] = cohort.fold(fold as u32, FOLDS as u32, settings.seed);
        let (training, tested) = (cohort.subset(&training), cohort.subset(&test_rows));
        let all_fields = fit(&training)?;
        let ranking = rank(&all_fields, &training)?;
        min_sizes.push(min_size(&ranking));
        let ranking: Vec<usize> = ranking.into_iter().map(|ranked| ranked.field).collect();
        let score = |&size: &usize| {
            let smaller = (size < ranking.len()).then(|| fit(&training.with_fields(&ranking[..size]))).transpose()?;
            let scores = scoring::scores(
                smaller.as_ref().unwrap_or(&all_fields),
                &tested.view_fields(&ranking[..size]),
                &times,
            )?;
            progress();
            Ok(Scores { rows: test_rows.clone(), ..scores })
        };
        folds.push(sizes.iter().map(score).collect::<Result<_>>()?);
    }

    let eligible = sizes.iter().filter(|&&size| size <= (selection.max_fields as usize).max(forced)).count();
    let concordances: Vec<Vec<f64>> = folds
        .iter()
        .map(|fold| {
            fold.iter()
                .map(|scores| harrell(&scores.outcomes, &scores.log_risks).map_or(CHANCE_CONCORDANCE, |c| c.value))
                .collect()
        })
        .collect();
    // Gives a position in `sizes`. A fold is scored at the size that the other folds choose, so it is left out here.
    let choose = |skipped_fold: Option<usize>, least: usize| {
        let used = || concordances.iter().enumerate().filter(|(fold, _)| Some(*fold) != skipped_fold);
        let mean = |size: usize| used().map(|(_, fold)| fold[size]).sum::<f64>() / used().count() as f64;
        let large_enough = sizes.partition_point(|&size| size < least).min(eligible - 1)..eligible;
        let best = large_enough.clone().map(mean).fold(0.0, f64::max);
        large_enough.into_iter().find(|&size| mean(size) >= best - CONCORDANCE_TOLERANCE).unwrap_or(0)
    };
    let pooled = |size_of: &dyn Fn(usize) -> usize| {
        Scores::merge(&(0..FOLDS).map(|fold| &folds[fold][size_of(fold)]).collect::<Vec<_>>())
    };
    let nested = |(size, &fields): (usize, &usize)| {
        let figures = Validation::new(Sample::HeldOut, &pooled(&|_| size), []);
        NestedModel {
            fields,
            concordance: figures.concordance,
            concordance_interval: figures.concordance_interval,
            crps: figures.crps,
        }
    };

    let ranking = rank(&full, cohort)?;
    let kept: Vec<usize> =
        ranking.iter().take(sizes[choose(None, min_size(&ranking))]).map(|&FieldEffect { field, .. }| field).collect();
    let name = |field: usize| cohort.fields[field].name.clone();
    let mut small = cohort.with_fields(&kept);
    small.left_out.extend(
        ranking[kept.len()..]
            .iter()
            .map(|&FieldEffect { field, .. }| LeftOut { name: name(field), reason: Reason::NotChosen }),
    );
    small.left_out.sort();
    let mut model = train_with(&small, settings_for(&small, settings.trees)?, about, &|| {})?;
    let scores = pooled(&|fold| choose(Some(fold), min_sizes[fold]));
    let mut figures = Validation::new(Sample::HeldOut, &scores, model.card.cohort.labelled_horizons());
    figures
        .notes
        .push(format!("the figures are from {FOLDS}-fold cross-validation that repeats the selection in each fold"));
    model.card.validation = Some(figures);
    let selection = Selection {
        selected: kept.iter().map(|&field| name(field)).collect(),
        ranking: ranking
            .iter()
            .map(|&FieldEffect { field, effect }| RankedField { field: name(field), effect })
            .collect(),
        nested: sizes.iter().enumerate().map(nested).collect(),
        cross_validated: Some(CrossValidated { scores, cohort: cohort.view_fields(&kept) }),
    };
    Ok(SelectedModel { model, cohort: small, selection })
}
