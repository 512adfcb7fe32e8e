//! Everything that `evaluate` and the reports say about one model on one cohort.

use std::borrow::Cow;

use serde::Serialize;

use super::baseline::{self, BaselineRow};
use super::convergence::{Convergence, convergence};
use super::dependence::{Dependence, partial_dependence};
use super::depth::minimal_depth;
use super::interactions::{Interactions, interactions};
use super::panels::{RiskPanels, SurvivalPanels, panels};
use super::performance::{Performance, performance};
use super::permutation;
use super::selection::{CrossValidated, Selection};
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::impute::CohortDraws;
use crate::model::{CandidateDraw, Card, Model, Recipe};
use crate::schema::{Encoder, text};
use crate::survival::{Sample, Scores, Validation};
use crate::train::scoring::{self, Trees};
use crate::train::{held_out_rows, out_of_bag, training_rows};

/// The interaction matrix has the fields of least minimal depth, as many as stay legible in a heat map.
const INTERACTION_FIELDS: usize = 20;
/// By default, partial dependence is plotted for enough fields to fill a grid of three by three.
const DEPENDENCE_FIELDS: usize = 9;
/// By default, subgroups are made by this many of the most important fields, and by the demographic ones.
const SUBGROUP_FIELDS: usize = 3;
const DEMOGRAPHIC_FIELDS: &[&str] = &["sex", "gender", "male", "female", "age"];
/// Each horizon adds plots to the report, and time to the study.
const MAX_HORIZONS: usize = 12;

/// What a study covers. An empty list stands for its default.
#[derive(Debug, Clone, Default)]
pub struct StudyOptions {
    /// The horizons at which to judge the model. The default is the model's own.
    pub times: Vec<f64>,
    /// Fields that make subgroups. The default is sex, age and the three most important.
    pub by: Vec<String>,
    /// Fields for partial dependence, of which the first four also make the conditional panels. The default is the nine
    /// most important.
    pub plot: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Study {
    #[serde(flatten)]
    pub validation: Validation,
    /// The digest of the cohort that was given.
    pub data_digest: String,
    /// The horizons asked for, each with its label.
    pub times: Vec<(f64, String)>,
    #[serde(flatten)]
    pub performance: Performance,
    /// The fields, with the largest effect first.
    pub importance: Vec<FieldImportance>,
    /// The mean minimal depth of a field that is unrelated to the outcome.
    pub minimal_depth_threshold: f64,
    pub interactions: Interactions,
    pub partial_dependence: Vec<Dependence>,
    pub risk_panels: Option<RiskPanels>,
    pub survival_panels: Option<SurvivalPanels>,
    /// For a relative risk forest on its training cohort.
    pub convergence: Option<Convergence>,
    pub baseline: Vec<BaselineRow>,
    #[serde(flatten)]
    pub selection: Option<Selection>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FieldImportance {
    pub field: String,
    pub minimal_depth: f64,
    /// The fall in concordance when the field is shuffled.
    pub permutation: Option<f64>,
    /// The standard deviation of the field's effect on ln(relative risk).
    pub effect: f64,
}

impl StudyOptions {
    fn horizons(&self, card: &Card) -> Result<Vec<(f64, String)>> {
        let (end, own) = (card.cohort.follow_up_end, || card.cohort.labelled_horizons());
        if self.times.len() > MAX_HORIZONS || !self.times.iter().all(|time| (0.0..=end).contains(time)) {
            return Err(Error::Options(format!(
                "--times takes up to {MAX_HORIZONS} times from 0 to {}",
                card.about.time(end)
            )));
        }
        let mut times = if self.times.is_empty() { own().map(|(time, _)| time).collect() } else { self.times.clone() };
        times.sort_by(f64::total_cmp);
        times.dedup();
        let label =
            |time: f64| own().find(|own| own.0 == time).map_or_else(|| card.about.time(time), |own| own.1.to_owned());
        Ok(times.into_iter().map(|time| (time, label(time))).collect())
    }
}

/// Studies a model on a cohort that has the model's fields. `external` states that the cohort shares no patient with
/// the training cohort, which cannot be checked. `selection` is given if `select` has just made the model.
pub fn study(
    model: &Model,
    cohort: &Cohort,
    external: bool,
    options: &StudyOptions,
    mut selection: Option<Selection>,
) -> Result<Study> {
    let card = &model.card;
    let horizons = options.horizons(card)?;
    let labelled: Vec<(f64, &str)> = horizons.iter().map(|(time, label)| (*time, label.as_str())).collect();
    let horizon_times: Vec<f64> = horizons.iter().map(|&(time, _)| time).collect();
    let encoder = Encoder::new(card.fields.clone());
    let locate = |name: &String| {
        encoder.position(name).ok_or_else(|| Error::Options(format!("the model has no field {name:?}")))
    };
    let [by, plot] = [&options.by, &options.plot].map(|names| names.iter().map(locate).collect::<Result<Vec<usize>>>());
    let (mut by, mut plot) = (by?, plot?);

    let data_digest = cohort.digest();
    let is_training_file = data_digest == card.cohort.digest;
    if is_training_file && external {
        return Err(Error::Cohort("this is the cohort that the model was trained on, so it is not external".into()));
    }
    let (sample, rows) = match is_training_file.then(|| held_out_rows(cohort, &card.settings)) {
        Some(Some(held_out)) => (Sample::HeldOut, Cow::Owned(held_out)),
        Some(None) => (Sample::OutOfBag, Cow::Borrowed(cohort)),
        None => (if external { Sample::External } else { Sample::Unverified }, Cow::Borrowed(cohort)),
    };
    let times = scoring::validation_times(card, &horizon_times);
    let (trees, scores, additive) = match sample {
        Sample::OutOfBag => {
            let draws = CohortDraws::new(model.imputation.as_ref(), &rows);
            out_of_bag(model, &rows, draws.as_ref(), &times)
                .map(|pass| (Trees::OutOfBag, pass.scores, pass.additive))?
        }
        _ => (Trees::All, scoring::scores(model, &rows, &times)?, None),
    };

    let (depth, shuffled) = (minimal_depth(model), permutation::shuffle(model, &rows, trees, additive.as_ref())?);
    let (effects, concordance_losses) = (shuffled.effects(), shuffled.importances());
    let mut ranking: Vec<usize> = (0..card.fields.len()).collect();
    ranking.sort_by(|&a, &b| effects[b].total_cmp(&effects[a]));
    if plot.is_empty() {
        plot = ranking.iter().copied().take(DEPENDENCE_FIELDS).collect();
    }
    if by.is_empty() {
        let demographic = |field: &usize| DEMOGRAPHIC_FIELDS.contains(&&*text::key(&card.fields[*field].name));
        by = ranking
            .iter()
            .enumerate()
            .filter(|(place, field)| *place < SUBGROUP_FIELDS || demographic(field))
            .map(|(_, &field)| field)
            .collect();
    }

    // Out-of-bag figures are too good for a model from `select`, because the same rows chose its fields. Such a model
    // is reported with the cross-validated figures that it stores.
    let stored_figures =
        card.validation.as_ref().filter(|_| sample == Sample::OutOfBag && card.settings.selected_from.is_some());
    let (validation, performance) = match (
        stored_figures,
        selection.as_mut().and_then(|selection| selection.cross_validated.take()),
    ) {
        (Some(stored), Some(CrossValidated { scores, cohort })) => {
            let own: Vec<_> = card.cohort.labelled_horizons().collect();
            (stored.clone(), performance(card, &cohort, &scores, &own, &by))
        }
        (Some(stored), None) => {
            let note = "these rows chose the model's fields, so the figures are the stored ones, and calibration and \
                        subgroups are only in the report of `select`";
            (
                Validation { notes: [&stored.notes[..], &[note.into()]].concat(), ..stored.clone() },
                Performance::default(),
            )
        }
        (None, _) => (figures(card, sample, &scores, &labelled), performance(card, &rows, &scores, &labelled, &by)),
    };
    let (risk_panels, survival_panels) = panels(&rows, &scores, &plot, horizon_times[horizon_times.len() / 2]).unzip();
    let importance = |&field: &usize| FieldImportance {
        field: card.fields[field].name.clone(),
        minimal_depth: depth.depths[field],
        permutation: concordance_losses[field].filter(|_| scores.has_enough_events()),
        effect: effects[field],
    };
    // The 2004 paper's checks are about the number of fields that each tree is given.
    let checks_convergence =
        is_training_file && card.settings.forest.design().candidate_draw == CandidateDraw::OnceForEachTree;
    Ok(Study {
        validation,
        data_digest,
        performance,
        importance: ranking.iter().map(importance).collect(),
        minimal_depth_threshold: depth.threshold,
        interactions: interactions(model, &depth.ranking()[..card.fields.len().min(INTERACTION_FIELDS)]),
        partial_dependence: plot
            .iter()
            .map(|&field| partial_dependence(model, &rows, field, &horizon_times))
            .collect::<Result<_>>()?,
        risk_panels,
        survival_panels,
        convergence: checks_convergence
            .then(|| convergence(model, &training_rows(cohort, &card.settings)))
            .transpose()?,
        baseline: baseline::table(&rows),
        selection,
        times: horizons,
    })
}

/// Scoring out of bag fits the calibration again, which gives a model of an earlier recipe slightly other values than
/// it got when it was trained. Its stored figures are therefore given where they cover the same horizons.
fn figures(card: &Card, sample: Sample, scores: &Scores, horizons: &[(f64, &str)]) -> Validation {
    let mut figures = Validation::new(sample, scores, horizons.iter().copied());
    if sample == Sample::OutOfBag && card.recipe != Recipe::CURRENT && card.calibration.is_some() {
        let stored = card.validation.as_ref().filter(|_| card.cohort.labelled_horizons().eq(horizons.iter().copied()));
        let affected = if stored.is_some() { "the plots and subgroups" } else { "these figures" };
        figures = stored.cloned().unwrap_or(figures);
        figures.notes.push(format!(
            "the model is of an earlier recipe, so {affected} come from its forest with a calibration fitted by today's"
        ));
    }
    figures
}
