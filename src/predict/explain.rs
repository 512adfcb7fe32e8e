//! Why a patient's risk is what it is: each field's contribution to it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::cause::Cause;
use super::compiled_forest::{BlockGaps, PatientBlock};
use super::estimate::{Estimate, RiskCurves, RiskParts};
use super::pipeline::Schedule;
use super::predictor::{Patient, Predictor};
use super::shapley::{Attribution, attribute};
use super::time_grid::TimeGrid;
use super::timeline::Timeline;
use super::what_if::Uncertainty;
use super::window::Window;
use crate::model::{DRAWS, TimeUnit};
use crate::schema::{Problem, was_measured};

/// The change in an input over which a tangent is measured.
const TANGENT_STEP: f64 = 1e-9;
/// For a risk from a later time, or beside a competing event, the way from the baseline to the patient is taken in this
/// many stages. In one, the two survivals could pass each other.
const STAGES: u32 = 8;

/// One patient's risk at one time, taken apart.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation<'a> {
    /// The time of the risk that is explained.
    pub time: f64,
    /// The time at which the patient is known to be free of any event, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<f64>,
    /// The unit of that time, if the model has one.
    pub time_unit: Option<TimeUnit>,
    /// The risk with nothing known about the patient.
    pub baseline_risk: f64,
    /// The risk of the event by `time`, as `predict` gives it.
    pub risk: f64,
    /// One for each field, the largest first. They add up to `risk - baseline_risk`.
    pub contributions: Vec<Contribution<'a>>,
    /// The fields for which being measured at all says something about risk.
    pub being_measured: Vec<MeasurementContribution<'a>>,
    /// How far the risk could move were each missing field known, the farthest first.
    pub missing: Vec<Uncertainty<'a>>,
    /// The names of the fields that were not given.
    pub imputed: Vec<&'a str>,
    /// Reasons to take this answer with care.
    pub warnings: Vec<Problem>,
}

/// How much one field raises or lowers the patient's risk. For a missing field, it is that of its likely values.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Contribution<'a> {
    /// The field's name.
    pub field: &'a str,
    /// The change in risk, as a probability.
    pub contribution: f64,
}

/// The part of a field's contribution that comes from its having been measured, or not, whatever its value.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MeasurementContribution<'a> {
    /// The field's name.
    pub field: &'a str,
    /// Whether this patient was measured, if that is known.
    pub measured: Option<bool>,
    /// The change in risk, as a probability.
    pub contribution: f64,
}

/// What one cause's hazard is a function of: the forest's relative risk, its survival at the time, the additive score, the
/// measurement score, and the forest's survival at `from`. Each is a sum over the fields, of Shapley values or of effects.
type Inputs = [f64; INPUTS];
const INPUTS: usize = 5;
const MEASUREMENT: usize = 3;

/// One cause's inputs with nothing known and for the patient, and each field's part of the difference.
struct CauseInputs {
    baseline: Inputs,
    patient: Inputs,
    by_field: Vec<Inputs>,
}

impl Predictor {
    /// Explains the patient's risk at the first time of `timeline`.
    ///
    /// # Panics
    ///
    /// If the patient or the timeline was prepared for another model file.
    pub fn explain(&self, patient: &Patient, timeline: &Timeline) -> Explanation<'_> {
        let (prediction, values, fields) = (self.predict(patient, timeline), patient.values(), &self.card().fields);
        let (pipeline, risk, from) = (self.pipeline(), prediction.risk[0], timeline.from());
        let schedule = pipeline.schedule(Window::new(self.model(), &timeline.schedule.window.times[..1], from));
        let gaps = pipeline.fill(&PatientBlock { patients: 1, value: |_, field| values[field], scored_by: None });
        let of_cause =
            |(cause, grid)| CauseInputs::new(cause, values, pipeline.block_gaps(&gaps), &schedule.window, grid);
        let causes: Vec<CauseInputs> = pipeline.causes().zip(&schedule.grids).map(of_cause).collect();
        let baseline: Vec<f64> = causes.iter().flat_map(|cause| cause.baseline).collect();
        let own: Vec<f64> = causes.iter().flat_map(|cause| cause.patient).collect();
        let risk_of = |inputs: &[f64]| self.risk_of(inputs, &schedule);
        let stages = if from.is_some() || causes.len() > 1 { STAGES } else { 1 };
        let slopes = staged_slopes(risk_of, &baseline, &own, stages);
        let parts = |field: usize| {
            causes.iter().flat_map(move |cause| cause.by_field[field]).zip(&slopes).map(|(part, slope)| part * slope)
        };
        let contribution = |field: usize| Contribution { field: &fields[field].name, contribution: parts(field).sum() };
        let mut contributions: Vec<_> = (0..fields.len()).map(contribution).collect();
        let missing = self.uncertainties(values, &gaps, &schedule);
        if !gaps.is_empty() {
            self.share_among_gaps(risk - risk_of(&own), &missing, &mut contributions);
        } else if causes.len() > 1 {
            share_by_size(risk - risk_of(&own), &mut contributions);
        }
        contributions.sort_by(|a, b| b.contribution.abs().total_cmp(&a.contribution.abs()));
        let calibrations = self.model().causes().flat_map(|cause| &cause.card.calibration);
        let with_effect: BTreeSet<u32> =
            calibrations.flat_map(|own| &own.measurement_effects).map(|own| own.field).collect();
        let being_measured = with_effect.into_iter().map(|field| field as usize).map(|field| MeasurementContribution {
            field: &fields[field].name,
            measured: was_measured(values[field]),
            contribution: parts(field).skip(MEASUREMENT).step_by(INPUTS).sum(),
        });
        Explanation {
            time: timeline.times()[0],
            from,
            time_unit: self.card().about.time_unit,
            baseline_risk: risk_of(&baseline),
            risk,
            contributions,
            being_measured: being_measured.collect(),
            missing,
            imputed: prediction.imputed,
            warnings: prediction.warnings,
        }
    }

    /// The mean of the draws' risks differs a little from the risk of their mean inputs. That `difference` comes from the
    /// spread of the draws, so it goes to the missing fields by the square of their ranges. `contributions` are by field.
    fn share_among_gaps(&self, difference: f64, missing: &[Uncertainty<'_>], contributions: &mut [Contribution<'_>]) {
        let weight = |gap: &Uncertainty<'_>| (gap.risk_high - gap.risk_low).powi(2) + f64::EPSILON;
        let total: f64 = missing.iter().map(weight).sum();
        for (gap, field) in missing.iter().filter_map(|gap| Some((gap, self.encoder().position(gap.field)?))) {
            contributions[field].contribution += difference * weight(gap) / total;
        }
    }

    /// The risk at the schedule's one time, by the pipeline's last two stages, from every cause's inputs.
    fn risk_of(&self, inputs: &[f64], schedule: &Schedule) -> f64 {
        let Schedule { window, grids, .. } = schedule;
        let estimate = |((cause, grid), inputs): ((Cause<'_>, &TimeGrid), &Inputs)| {
            let &[risk, survival, additive_score, measurement_score, at_from] = inputs;
            let parts = RiskParts { forest_log_risk: libm::log(risk), additive_score, measurement_score, draws: None };
            let mut estimate =
                Estimate { survival: forest_curve(window, grid, at_from, survival), ..Estimate::default() };
            cause.finish(&mut estimate, &parts, grid);
            estimate
        };
        let mut estimates: Vec<_> =
            self.pipeline().causes().zip(grids).zip(inputs.as_chunks().0).map(estimate).collect();
        let mut curves = RiskCurves::default();
        window.combine(&mut estimates, &mut curves);
        curves.risk[0]
    }
}

impl CauseInputs {
    fn new(cause: Cause<'_>, values: &[f64], gaps: Option<BlockGaps<'_>>, window: &Window, grid: &TimeGrid) -> Self {
        let at = |position: usize| attribute(cause, values, gaps, [grid.origin, grid.step(position)]);
        let forest = at(window.position(0));
        let at_from = window.position_of_from().filter(|&from| grid.step(from) > grid.origin).map(at);
        let before = |of: &dyn Fn(&Attribution) -> f64, otherwise: f64| at_from.as_ref().map_or(otherwise, of);
        let (mut effects, mut measurement_effects) = (vec![0.0; values.len()], vec![0.0; values.len()]);
        if let Some(calibration) = &cause.model.card.calibration {
            effects = calibration.effects.iter().zip(values).map(|(own, &value)| own.at(value)).collect();
            for (gap, imputer) in gaps.iter().flat_map(|own| own.gaps.iter().map(|gap| (gap, own.imputer))) {
                let of_draw = |draw: usize| calibration.effects[gap.field as usize].at(imputer.value(gap, draw));
                effects[gap.field as usize] = (0..DRAWS).map(of_draw).sum::<f64>() / DRAWS as f64;
            }
            for effect in &calibration.measurement_effects {
                measurement_effects[effect.field as usize] += effect.at(values[effect.field as usize]);
            }
        }
        let inputs = |[risk, survival]: [f64; 2], additive, measurement, at_from| {
            [risk, survival, additive, measurement, at_from]
        };
        let of_field = |field: usize| {
            inputs(
                forest.by_field[field],
                effects[field],
                measurement_effects[field],
                before(&|own| own.by_field[field][1], 0.0),
            )
        };
        Self {
            baseline: inputs(forest.baseline, 0.0, 0.0, before(&|own| own.baseline[1], 1.0)),
            patient: inputs(
                forest.patient,
                effects.iter().sum(),
                measurement_effects.iter().sum(),
                before(&|own| own.patient[1], 1.0),
            ),
            by_field: (0..values.len()).map(of_field).collect(),
        }
    }
}

/// A forest's survival at the window's scored times, from that at its start and at its one time. Elsewhere it is given the
/// shape of the cohort's curve.
fn forest_curve(window: &Window, grid: &TimeGrid, at_from: f64, at_time: f64) -> Vec<f64> {
    let (start, end, cohort) =
        (window.position_of_from(), window.position(0), |at: usize| grid.cohort_hazards[at].value);
    let (before, [at_from_log, at_time_log]) =
        (start.map_or(0.0, cohort), [at_from, at_time].map(|survival| libm::log(survival.clamp(1e-12, 1.0))));
    let survival = |at: usize| match cohort(at) {
        _ if at == end => at_time,
        _ if Some(at) == start => at_from,
        hazard if hazard < before => libm::exp(at_from_log * hazard / before),
        hazard => {
            let progress = if cohort(end) > before { (hazard - before) / (cohort(end) - before) } else { 0.0 };
            libm::exp(at_from_log + progress * (at_time_log - at_from_log).min(0.0))
        }
    };
    (0..window.scored.len()).map(survival).collect()
}

/// Beside a competing event, the risk also depends a little on the shapes of the patient's own curves. That `difference`
/// goes to the fields by the size of their contributions.
fn share_by_size(difference: f64, contributions: &mut [Contribution<'_>]) {
    let weight = |part: &Contribution<'_>| part.contribution.abs() + f64::EPSILON;
    let total: f64 = contributions.iter().map(weight).sum();
    contributions.iter_mut().for_each(|part| part.contribution += difference * weight(part) / total);
}

/// Slopes that turn the change in each input into its share of the change in `f`, so that the shares add up exactly.
/// They are the mean of the secants met in each stage, when the inputs are moved one by one, forwards and backwards.
fn staged_slopes(f: impl Fn(&[f64]) -> f64, from: &[f64], to: &[f64], stages: u32) -> Vec<f64> {
    let after = |stage: u32, input: usize| match stage {
        _ if stage == stages => to[input],
        _ => from[input] + (to[input] - from[input]) * f64::from(stage) / f64::from(stages),
    };
    let mut slopes = vec![0.0; from.len()];
    for (stage, backwards) in (0..stages).flat_map(|stage| [(stage, false), (stage, true)]) {
        let mut point: Vec<f64> = (0..from.len()).map(|input| after(stage, input)).collect();
        for input in (0..from.len()).map(|at| if backwards { from.len() - 1 - at } else { at }) {
            let (start, end, before) = (point[input], after(stage + 1, input), f(&point));
            // Where an input has not moved, the secant is the tangent.
            point[input] = if (end - start).abs() < TANGENT_STEP { start - TANGENT_STEP } else { end };
            slopes[input] += (f(&point) - before) / (point[input] - start) / f64::from(2 * stages);
            point[input] = end;
        }
    }
    slopes
}
