//! Everything that `evaluate` and the reports say about one model on one cohort.

use serde::Serialize;

use super::baseline::{self, BaselineRow};
use super::convergence::{Convergence, convergence};
use super::dependence::{Dependence, partial_dependence};
use super::depth::minimal_depth;
use super::groups::grouping_of;
use super::interactions::{Interactions, interactions};
use super::judged::{Judged, RefusedRows, by_reason, judge};
use super::panels::{RiskPanels, SurvivalPanels, panels};
use super::performance::{Performance, Plan, performance};
use super::permutation;
use super::rival::{Rival, RivalComparison, compare_with};
use super::sample_size::{SampleSize, sample_size};
use super::selection::{CrossValidated, Selection};
use crate::cohort::{Cohort, Column, SampleFile};
use crate::error::{Error, Result};
use crate::model::{CandidateDraw, Card, Model, Recipe};
use crate::schema::{Encoder, Field, text};
use crate::survival::{Sample, Scores, Validation};
use crate::train::{scoring, training_rows};

/// The interaction matrix has the fields of least minimal depth, as many as stay legible in a heat map.
const INTERACTION_FIELDS: usize = 20;
/// By default, partial dependence is plotted for enough fields to fill a grid of three by three.
const DEPENDENCE_FIELDS: usize = 9;
/// By default, subgroups are made by this many of the most important fields, and by the demographic ones.
const SUBGROUP_FIELDS: usize = 3;
const DEMOGRAPHIC_FIELDS: &[&str] = &["sex", "gender", "male", "female", "age"];
/// Each horizon adds plots to the report, and time to the study.
const MAX_HORIZONS: usize = 12;
const MAX_THRESHOLDS: usize = 50;

/// What a study covers. An empty list stands for its default.
#[derive(Clone, Default)]
pub struct StudyOptions<'a> {
    /// The horizons at which to judge the model. The default is the model's own.
    pub times: Vec<f64>,
    /// Fields, or other columns of the file, that make subgroups. The default is sex, age and the three most important.
    pub by: Vec<String>,
    /// Fields for partial dependence, of which the first four also make the conditional panels. The default is the nine
    /// most important.
    pub plot: Vec<String>,
    /// Risks at which to give the figures of a decision.
    pub thresholds: Vec<f64>,
    /// The user's word that the file shares no patient with the training cohort, which cannot be checked.
    pub external: bool,
    pub against: Option<Rival<'a>>,
    /// The scores to judge in place of the model's own, for the same rows and times.
    pub given: Option<GivenScores<'a>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Study {
    #[serde(flatten)]
    pub validation: Validation,
    /// The rows that the model would not answer, and so were not scored.
    pub refused: usize,
    pub refusals: Vec<RefusedRows>,
    pub sample_size: SampleSize,
    pub against: Option<RivalComparison>,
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

impl StudyOptions<'_> {
    fn horizons(&self, card: &Card) -> Result<Vec<(f64, String)>> {
        let (end, own) = (card.cohort.follow_up_end, || card.cohort.labelled_horizons());
        let start = card.cohort.start().unwrap_or(0.0);
        if self.times.len() > MAX_HORIZONS || !self.times.iter().all(|time| (start..=end).contains(time)) {
            return Err(Error::Options(format!(
                "--times takes up to {MAX_HORIZONS} times from {start} to {}",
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

type GivenScores<'a> = &'a (dyn Fn(&Judged<'_>) -> Result<Scores> + Sync);

/// Studies a model on a file that was read for it, and also gives the predictions that were judged. `selection` is given if
/// `select` has just made the model.
pub fn study<'f>(
    model: &Model,
    file: &'f SampleFile,
    options: &StudyOptions<'_>,
    mut selection: Option<Selection>,
) -> Result<(Study, Judged<'f>)> {
    let card = &model.card;
    let horizons = options.horizons(card)?;
    if options.thresholds.len() > MAX_THRESHOLDS || !options.thresholds.iter().all(|&risk| risk > 0.0 && risk < 1.0) {
        return Err(Error::Options(format!(
            "--thresholds takes up to {MAX_THRESHOLDS} risks between 0 and 1, such as 0.2 for 20%"
        )));
    }
    let labelled: Vec<(f64, &str)> = horizons.iter().map(|(time, label)| (*time, label.as_str())).collect();
    let horizon_times: Vec<f64> = horizons.iter().map(|&(time, _)| time).collect();
    let mut judged = judge(model, file, options.external, &scoring::validation_times(card, &horizon_times))?;
    if let Some(given) = options.given {
        judged.scores = given(&judged)?;
    }
    let Judged { sample, cohort: rows, scores, .. } = &judged;

    let (depth, shuffled) =
        (minimal_depth(model), permutation::shuffle(model, rows, judged.trees, judged.additive.as_ref())?);
    let (effects, concordance_losses) = (shuffled.effects(), shuffled.importances());
    let mut ranking: Vec<usize> = (0..card.fields.len()).collect();
    ranking.sort_by(|&a, &b| effects[b].total_cmp(&effects[a]));
    let present: Vec<usize> =
        ranking.iter().copied().filter(|&field| rows.columns[field].gaps() < rows.rows()).collect();
    let plot = fields_to_plot(card, &options.plot, &present)?;
    let performance_of = |cohort: &Cohort, scores: &Scores, horizons: &[(f64, &str)]| -> Result<Performance> {
        let columns = grouping_columns(cohort, file, &options.by, &present)?;
        let by: Vec<(&Field, &Column)> = columns.iter().map(|(field, column)| (field, column)).collect();
        Ok(performance(scores, &Plan { cohort: &card.cohort, horizons, thresholds: &options.thresholds, by: &by }))
    };

    // Out-of-bag figures are too good for a model from `select`, because the same rows chose its fields. Such a model
    // is reported with the cross-validated figures that it stores.
    let stored_figures =
        card.validation.as_ref().filter(|_| *sample == Sample::OutOfBag && card.settings.selected_from.is_some());
    let (mut validation, performance) = match (
        stored_figures,
        selection.as_mut().and_then(|own| own.cross_validated.take()),
    ) {
        (Some(stored), Some(CrossValidated { scores, cohort })) => {
            let horizons = Validation::new(Sample::HeldOut, &scores, labelled.iter().copied()).horizons;
            (Validation { horizons, ..stored.clone() }, performance_of(&cohort, &scores, &labelled)?)
        }
        (Some(stored), None) => {
            let note = "these rows chose the model's fields, so the figures are the stored ones, and calibration and \
                        subgroups, and other horizons, are only in the report of `select`; any out-of-bag prediction or comparison flatters it";
            (
                Validation { notes: [&stored.notes[..], &[note.into()]].concat(), ..stored.clone() },
                Performance::default(),
            )
        }
        (None, _) => (figures(card, *sample, scores, &labelled), performance_of(rows, scores, &labelled)?),
    };
    validation.notes.extend(notes_on_sample(card, rows).into_iter().chain(super::observation::caution(scores)));
    let (risk_panels, survival_panels) = panels(rows, scores, &plot, horizon_times[horizon_times.len() / 2]).unzip();
    let importance = |&field: &usize| FieldImportance {
        field: card.fields[field].name.clone(),
        minimal_depth: depth.depths[field],
        permutation: concordance_losses[field].filter(|_| scores.has_enough_events()),
        effect: effects[field],
    };
    // The 2004 paper's checks are about the number of fields that each tree is given.
    let checks_convergence = judged.data_digest == card.cohort.digest
        && card.settings.forest.design().candidate_draw == CandidateDraw::OnceForEachTree;
    let study = Study {
        refused: judged.refused.len(),
        refusals: by_reason(&judged.refused, file),
        sample_size: sample_size(card, validation.events as usize),
        against: options
            .against
            .map(|rival| compare_with(rival, model, &judged, &labelled, &options.thresholds))
            .transpose()?,
        validation,
        data_digest: judged.data_digest.clone(),
        performance,
        importance: ranking.iter().map(importance).collect(),
        minimal_depth_threshold: depth.threshold,
        interactions: interactions(model, &depth.ranking()[..card.fields.len().min(INTERACTION_FIELDS)]),
        partial_dependence: partial_dependence(model, rows, &plot, &horizon_times)?,
        risk_panels,
        survival_panels,
        convergence: checks_convergence
            .then(|| convergence(model, &training_rows(&file.cohort, &card.settings)))
            .transpose()?,
        baseline: baseline::table(rows),
        selection,
        times: horizons,
    };
    Ok((study, judged))
}

/// `present` are the fields that the file has values for, the most important first.
fn fields_to_plot(card: &Card, named: &[String], present: &[usize]) -> Result<Vec<usize>> {
    if named.is_empty() {
        return Ok(present.iter().copied().take(DEPENDENCE_FIELDS).collect());
    }
    let encoder = Encoder::new(card.fields.clone());
    let locate = |name: &String| {
        let found = encoder.position(name).filter(|field| present.contains(field));
        found.ok_or_else(|| Error::Options(format!("the model has no field {name:?}, or the file has no value of it")))
    };
    named.iter().map(locate).collect()
}

/// The columns that make subgroups, with their rows in the order of `cohort`.
fn grouping_columns(
    cohort: &Cohort,
    file: &SampleFile,
    named: &[String],
    present: &[usize],
) -> Result<Vec<(Field, Column)>> {
    let of_field = |field: usize| (cohort.fields[field].clone(), Column::clone(&cohort.columns[field]));
    if named.is_empty() {
        let demographic = |field: usize| DEMOGRAPHIC_FIELDS.contains(&&*text::key(&cohort.fields[field].name));
        let chosen =
            present.iter().enumerate().filter(|&(place, &field)| place < SUBGROUP_FIELDS || demographic(field));
        return Ok(chosen.map(|(_, &field)| of_field(field)).collect());
    }
    let locate = |name: &String| {
        let is_named = |own: &str| text::same(own, name);
        let other = || Some(grouping_of(file.others.iter().find(|own| is_named(&own.name))?, cohort.given_order()));
        let found = cohort.fields.iter().position(|field| is_named(&field.name)).map(of_field).or_else(other);
        found
            .ok_or_else(|| Error::Options(format!("the model has no field {name:?}; `evaluate --by` takes any column")))
    };
    named.iter().map(locate).collect()
}

/// What a reader of the figures has to know about how the rows were taken.
fn notes_on_sample(card: &Card, rows: &Cohort) -> Vec<String> {
    let (trained, read) = (&card.cohort.coding, &rows.coding);
    let absent = |trained: &Option<String>, read: &Option<String>, taken_as: &str| {
        trained.as_ref().filter(|_| read.is_none()).map(|name| {
            format!("the file has no column {name:?}, as training had, so its rows are taken as {taken_as}")
        })
    };
    let notes = [
        absent(&trained.weight_column, &read.weight_column, "unweighted"),
        absent(&trained.cluster_column, &read.cluster_column, "independent"),
        scoring::judged_from(card, rows.outcomes()).map(|start| format!("with delayed entry, the risks that are judged are from {}", card.about.time(start))),
        (rows.design().competing_events && !card.has_competing_event())
            .then(|| "the file has competing events and the model has none, so it will overstate the risk".to_owned()),
        (card.recalibrations.last().is_some_and(|site| site.data_digest == rows.digest()))
            .then(|| "the model was recalibrated to these rows, which flatters its calibration; `inspect` has cross-validated figures".to_owned()),
    ];
    notes.into_iter().flatten().collect()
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
