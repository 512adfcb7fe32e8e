//! Moves a model to a new site: keeps the forest, and fits the level of risk, and its slope, to the site's outcomes.
//!
//! For each cause, ln H(t) gains ln(level) + (slope - 1) ln(relative risk). That is a change of the calibration's
//! coefficients, so everything that works for a model works for a recalibrated one.

use rayon::prelude::*;

use super::cross_fit::FOLDS;
use super::follow_up;
use super::scoring::{self, CauseScores};
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::model::{
    AdditiveEffect, Adjustment, Calibration, CalibrationBounds, CalibrationCoefficients, Card, Model, Recalibration,
    Recipe, Replaced,
};
use crate::predict::{Calibrator, CohortHazard, Estimate, RiskParts, Window};
use crate::survival::{self, LifeTable, Outcome, Sample, Status, Validation, cox};

/// With this many events, the level is known to within a factor of about 1.4.
const MIN_EVENTS: usize = 30;
/// With fewer, a slope is too uncertain to be worth fitting. It is the usual minimum for a validation study.
const MIN_EVENTS_FOR_SLOPE: usize = 100;
/// The slope stays within these, so that the model's order of patients is kept.
const SLOPE_BOUNDS: [f64; 2] = [0.1, 3.0];
/// The level is fitted this many times, because the hazard of a patient with gaps is not quite proportional to it.
const LEVEL_ROUNDS: usize = 2;

/// A new model from `parent`, whose file has the digest `parent_digest`, and a site's cohort with the same fields.
pub fn recalibrate(parent: &Model, parent_digest: &str, site: &Cohort) -> Result<Model> {
    let card = &parent.card;
    let trained = card.recalibrations.first().map_or(&card.cohort, |first| &first.replaced.cohort);
    let (data_digest, start) = (site.digest(), trained.start().unwrap_or(f64::NEG_INFINITY));
    let is_covered = |row: &&Outcome| row.time > start && row.time <= trained.reliable_end;
    let events = site.outcomes.iter().filter(is_covered).filter(|row| row.is_event()).count();
    check_site(card, site, &data_digest, events)?;

    let mut model = parent.clone();
    model.card.cohort = follow_up::at_site(trained, &site.outcomes, card.about.time_unit);
    let times = scoring::validation_times(&model.card, &[model.card.cohort.reliable_end]);
    let (before, unseen) = scoring::scores_by_stage(parent, site, scoring::window(parent, &times))?;
    let of_cause = |(cause, scores)| SiteCause::new(cause, scores, &unseen.window, model.card.cohort.reliable_end);
    let causes: Vec<SiteCause<'_>> = parent.causes().zip(&unseen.causes).map(of_cause).collect();
    let fold_of = |row: usize| site.outcomes[row].fold(row, FOLDS);
    let fit_without =
        |fold: usize| -> Vec<SiteFit> { causes.iter().map(|cause| cause.fit(&|row| fold_of(row) != fold)).collect() };
    // The last fit leaves out a fold that does not exist, and so has all the rows.
    let mut fits: Vec<Vec<SiteFit>> = (0..=FOLDS).into_par_iter().map(fit_without).collect();
    let scores_by = |fit_of: &(dyn Fn(usize) -> usize + Sync)| {
        unseen.finished(|cause, row, parts, estimate| causes[cause].apply(&fits[fit_of(row)][cause], parts, estimate))
    };
    let figures = |sample, scores| Validation::new(sample, &scores, model.card.cohort.labelled_horizons());
    let mut after =
        figures(Sample::HeldOut, survival::Scores { twins: site.twins(&before.rows), ..scores_by(&fold_of) });
    after
        .notes
        .push(format!("the figures are from the site's rows, by {FOLDS}-fold cross-validation of the recalibration"));
    let (before, risk_percentiles) = (figures(Sample::Unverified, before), scores_by(&|_| FOLDS).risk_percentiles());

    let whole = fits.swap_remove(FOLDS);
    let calibrations = parent.causes().map(|cause| cause.card.calibration.clone()).collect();
    let (cohort, validation) = (card.cohort.clone(), card.validation.clone());
    model.card.recalibrations.push(Recalibration {
        recipe: Recipe::CURRENT,
        parent: parent_digest.to_owned(),
        data_digest,
        rows: site.rows() as u32,
        events: site.events() as u32,
        adjustments: whole.iter().map(|fit| fit.adjustment).collect(),
        before,
        life_tables: unseen.causes.iter().map(|cause| LifeTable::new(&cause.forest.outcomes)).collect(),
        replaced: Replaced { cohort, calibrations, validation, risk_percentiles: card.risk_percentiles.clone() },
    });
    (model.card.validation, model.card.risk_percentiles) = (Some(after), risk_percentiles);
    model.set_calibrations(whole.into_iter().map(|fit| Some(fit.calibration)));
    model
        .check()
        .map_err(|fault| Error::Cohort(format!("the site's outcomes are too far from the model's: {fault}")))?;
    Ok(model)
}

/// A recalibration to the rows that the forest has seen would overstate every risk's distance from the average.
#[doc(hidden)]
pub fn refuse_training_cohort(card: &Card, data_digest: &str) -> Result<()> {
    let fault = "this is the cohort that the model was trained on, and it is calibrated to that already";
    if data_digest == card.cohort.digest { Err(Error::Cohort(fault.into())) } else { Ok(()) }
}

fn check_site(card: &Card, site: &Cohort, digest: &str, events: usize) -> Result<()> {
    refuse_training_cohort(card, digest)?;
    let fault = if events < MIN_EVENTS {
        format!("{events} events within the model's follow-up are too few to recalibrate by; it takes {MIN_EVENTS}")
    } else if site.design().competing_events && !card.has_competing_event() {
        "the site has competing events, and the model has none; train a model with them".to_owned()
    } else if card.has_competing_event() && site.coding.competing_values.is_empty() {
        "the model has a competing event, and the site's status has none, so its risk there cannot be learned"
            .to_owned()
    } else {
        return Ok(());
    };
    Err(Error::Cohort(fault))
}

/// The site's rows, as the parent's model of one cause sees them.
struct SiteCause<'a> {
    scores: &'a CauseScores,
    parent: Calibration,
    cohort_hazards: Vec<CohortHazard>,
    /// Cut to the time that both the model and the site cover.
    outcomes: Vec<Outcome>,
    /// By row, C(t) at its entry and its exit.
    exposures: Vec<[f64; 2]>,
    /// By row, under the parent.
    log_risks: Vec<f64>,
}

struct SiteFit {
    adjustment: Adjustment,
    calibration: Calibration,
}

impl<'a> SiteCause<'a> {
    fn new(model: &Model, scores: &'a CauseScores, window: &Window, end: f64) -> Self {
        let (card, start) = (&model.card, window.from.unwrap_or(f64::NEG_INFINITY));
        let (parent, curve) = (card.calibration.clone().unwrap_or_else(|| identity(card)), card.reference_hazards());
        let covered = |row: &Outcome| {
            if row.time > start && row.time <= end { *row } else { Outcome { status: Status::Censored, ..*row } }
        };
        let outcomes: Vec<Outcome> = scores.forest.outcomes.iter().map(covered).collect();
        let hazard =
            |time: f64| (curve[card.life_table.step(time.min(end))] - curve[card.origin_step(window.from)]).max(0.0);
        Self {
            scores,
            cohort_hazards: CohortHazard::at_times(card, &curve, &window.scored, window.from),
            exposures: outcomes.iter().map(|row| [row.entry, row.time].map(hazard)).collect(),
            outcomes,
            log_risks: scores.parts.iter().map(|parts| Calibrator::of(&parent).log_risk(parts)).collect(),
            parent,
        }
    }

    fn fit(&self, is_used: &dyn Fn(usize) -> bool) -> SiteFit {
        let used: Vec<usize> = (0..self.outcomes.len()).filter(|&row| is_used(row)).collect();
        let (outcomes, log_risks): (Vec<Outcome>, Vec<f64>) =
            used.iter().map(|&row| (self.outcomes[row], self.log_risks[row])).unzip();
        // Every fold fits a slope if the whole does, so that the figures are those of the same method.
        let slope = (survival::count_events(&self.outcomes) >= MIN_EVENTS_FOR_SLOPE)
            .then(|| cox::slope(&outcomes, &log_risks))
            .flatten();
        let power = slope.map_or(1.0, |slope| slope.value.clamp(SLOPE_BOUNDS[0], SLOPE_BOUNDS[1]));
        let exposure = |row: usize| self.outcomes[row].weight * (self.exposures[row][1] - self.exposures[row][0]);
        // As in training, the relative risk is scaled so that the cohort's average is 1.
        let scaled: f64 = used.iter().map(|&row| exposure(row) * libm::exp(power * self.log_risks[row])).sum();
        let centre =
            if scaled > 0.0 { libm::log(used.iter().map(|&row| exposure(row)).sum::<f64>() / scaled) } else { 0.0 };
        let observed: f64 = outcomes.iter().map(Outcome::event_weight).sum();
        let with_level = |level: f64| {
            let adjustment = Adjustment { level, slope: slope.map(|_| power) };
            SiteFit { adjustment, calibration: adjusted(&self.parent, adjustment, centre) }
        };
        // Half an event on each side keeps the level of a rare competing event finite.
        let improve = |fit: SiteFit, _| {
            with_level(fit.adjustment.level * (observed + 0.5) / (self.expected_events(&fit, &used) + 0.5))
        };
        let mut fit = (0..LEVEL_ROUNDS).fold(with_level(1.0), improve);
        if let Some(replicates) = &mut fit.calibration.replicates {
            replicates.level_variance = cox::design_effect(&outcomes, &log_risks) / (observed + 0.5);
            replicates.slope_variance = slope.map_or(0.0, |slope| (slope.error / power).powi(2));
        }
        fit
    }

    fn apply(&self, fit: &SiteFit, parts: &RiskParts, estimate: &mut Estimate) {
        let measurement_score = parts.measurement_score * fit.adjustment.slope.unwrap_or(1.0);
        Calibrator::of(&fit.calibration).calibrate(
            estimate,
            &RiskParts { measurement_score, ..parts.clone() },
            &self.cohort_hazards,
        );
    }

    /// The sum of the rows' predicted hazards over their follow-up. Between the scored times, a hazard follows C(t).
    fn expected_events(&self, fit: &SiteFit, rows: &[usize]) -> f64 {
        let (forest, mut estimate) = (&self.scores.forest, Estimate::default());
        let mut of_row = |&row: &usize| {
            estimate.restart(forest.log_risks[row], forest.curve(row).iter().copied().map(f64::from));
            self.apply(fit, &self.scores.parts[row], &mut estimate);
            let point = |at: usize| [self.cohort_hazards[at].value, estimate.cumulative_hazard[at]];
            let [before, until] = self.exposures[row].map(|reached| {
                let next =
                    self.cohort_hazards.partition_point(|own| own.value < reached).min(self.cohort_hazards.len() - 1);
                let ([x0, y0], [x1, y1]) = (next.checked_sub(1).map_or([0.0; 2], point), point(next));
                if x1 > x0 { y0 + (y1 - y0) * (reached - x0) / (x1 - x0) } else { y1 }
            });
            self.outcomes[row].weight * (until - before)
        };
        rows.iter().map(&mut of_row).sum()
    }
}

/// The calibration that leaves an uncalibrated forest as it is.
fn identity(card: &Card) -> Calibration {
    let shape = if card.cohort.entry.is_some() { 0.0 } else { 1.0 };
    Calibration {
        coefficients: CalibrationCoefficients {
            forest: 1.0,
            curve_power: 1.0,
            shape,
            cohort_power: 1.0 - shape,
            ..Default::default()
        },
        bounds: CalibrationBounds {
            cohort_share: 1e-3,
            min_forest_survival: 1e-6,
            max_log_hazard: 50.0,
            max_log_risk: 50.0,
        },
        effects: vec![AdditiveEffect::default(); card.fields.len()],
        measurement_effects: Vec::new(),
        baseline: None,
        replicates: None,
    }
}

/// The new ln(relative risk) is the slope times the old, plus `centre`.
fn adjusted(parent: &Calibration, Adjustment { level, slope }: Adjustment, centre: f64) -> Calibration {
    let (old, slope, mut calibration) = (parent.coefficients, slope.unwrap_or(1.0), parent.clone());
    let curve_power = ((old.curve_power + slope - 1.0) / slope).max(0.0);
    calibration.coefficients = CalibrationCoefficients {
        risk_intercept: slope * old.risk_intercept + centre,
        forest: slope * old.forest,
        additive: slope * old.additive,
        curve_intercept: old.curve_intercept + libm::log(level) - curve_power * centre,
        curve_power,
        ..old
    };
    for effect in &mut calibration.measurement_effects {
        (effect.measured, effect.unmeasured) = (slope * effect.measured, slope * effect.unmeasured);
    }
    calibration
}
