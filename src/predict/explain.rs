//! Why a patient's risk is what it is: each field's contribution to it.

use serde::Serialize;

use super::compiled_forest::PatientBlock;
use super::estimate::{Estimate, RiskParts};
use super::predictor::{Patient, Predictor, Timeline};
use super::shapley::{ForestOutputs, attribute};
use super::what_if::Uncertainty;
use crate::impute::FilledGap;
use crate::model::{DRAWS, TimeUnit};
use crate::schema::{Problem, was_measured};

/// The change in an input over which a tangent is measured.
const TANGENT_STEP: f64 = 1e-9;

/// One patient's risk at one time, taken apart.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation<'a> {
    /// The time of the risk that is explained.
    pub time: f64,
    /// The unit of that time, if the model has one.
    pub time_unit: Option<TimeUnit>,
    /// The risk with nothing known about the patient.
    pub baseline_risk: f64,
    /// 1 - survival at `time`, as `predict` gives it.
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

/// What a risk is a function of: the forest's relative risk and survival, the additive score, and the measurement score.
/// Each is a sum over the fields, of Shapley values or of centred effects.
type Inputs = [f64; 4];
const MEASUREMENT: usize = 3;

fn inputs([risk, survival]: ForestOutputs, additive_score: f64, measurement_score: f64) -> Inputs {
    [risk, survival, additive_score, measurement_score]
}

impl Predictor {
    /// The time to explain when none is asked for: the middle one of the model's horizons.
    pub fn main_horizon(&self) -> f64 {
        let horizons = &self.card().cohort.horizons;
        horizons[horizons.len() / 2].time
    }

    /// Explains the patient's risk at the first time of `timeline`.
    ///
    /// # Panics
    ///
    /// If the patient or the timeline was prepared for another model file.
    pub fn explain(&self, patient: &Patient, timeline: &Timeline) -> Explanation<'_> {
        let (prediction, values, fields) = (self.predict(patient, timeline), patient.values(), &self.card().fields);
        let risk = 1.0 - prediction.survival[0];
        let gaps =
            self.pipeline().fill(&PatientBlock { patients: 1, value: |_, field| values[field], scored_by: None });
        let forest = attribute(self.pipeline(), values, &gaps, timeline.grid.step(0));
        let (effects, measurement_effects) = (self.additive_effects(values, &gaps), self.measurement_effects(values));
        let baseline = inputs(forest.baseline, 0.0, 0.0);
        let own = inputs(forest.patient, effects.iter().sum(), measurement_effects.iter().sum());
        let risk_of = |inputs: Inputs| self.risk_of(inputs, timeline);
        let slopes = secant_slopes(risk_of, baseline, own);
        let contribution = |field: usize| {
            let by_input =
                inputs(forest.by_field[field], effects[field], measurement_effects[field]).into_iter().zip(slopes);
            Contribution { field: &fields[field].name, contribution: by_input.map(|(part, slope)| part * slope).sum() }
        };
        let mut contributions: Vec<_> = (0..fields.len()).map(contribution).collect();
        let missing = self.uncertainties(values, &gaps, &timeline.grid);
        if !gaps.is_empty() {
            self.share_among_gaps(risk - risk_of(own), &missing, &mut contributions);
        }
        contributions.sort_by(|a, b| b.contribution.abs().total_cmp(&a.contribution.abs()));
        let with_effect = self.card().calibration.iter().flat_map(|calibration| &calibration.measurement_effects);
        let being_measured = with_effect.map(|effect| effect.field as usize).map(|field| MeasurementContribution {
            field: &fields[field].name,
            measured: was_measured(values[field]),
            contribution: measurement_effects[field] * slopes[MEASUREMENT],
        });
        Explanation {
            time: timeline.times()[0],
            time_unit: self.card().about.time_unit,
            baseline_risk: risk_of(baseline),
            risk,
            contributions,
            being_measured: being_measured.collect(),
            missing,
            imputed: prediction.imputed,
            warnings: prediction.warnings,
        }
    }

    /// By field, the additive effect of the patient's value, or its mean over a gap's draws.
    fn additive_effects(&self, values: &[f64], gaps: &[FilledGap]) -> Vec<f64> {
        let Some(calibration) = &self.card().calibration else { return vec![0.0; values.len()] };
        let mut effects: Vec<f64> = calibration.effects.iter().zip(values).map(|(own, &value)| own.at(value)).collect();
        for (gap, imputer) in gaps.iter().filter_map(|gap| Some((gap, self.pipeline().imputer()?))) {
            let of_draw = |draw: usize| calibration.effects[gap.field as usize].at(imputer.value(gap, draw));
            effects[gap.field as usize] = (0..DRAWS).map(of_draw).sum::<f64>() / DRAWS as f64;
        }
        effects
    }

    /// By field, the effect of the patient's having been measured or not.
    fn measurement_effects(&self, values: &[f64]) -> Vec<f64> {
        let mut effects = vec![0.0; values.len()];
        for effect in self.card().calibration.iter().flat_map(|calibration| &calibration.measurement_effects) {
            effects[effect.field as usize] += effect.at(values[effect.field as usize]);
        }
        effects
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

    /// The risk at the timeline's first time, by the pipeline's last stage.
    fn risk_of(&self, [risk, survival, additive_score, measurement_score]: Inputs, timeline: &Timeline) -> f64 {
        let parts = RiskParts { forest_log_risk: libm::log(risk), additive_score, measurement_score, draws: None };
        let mut estimate = Estimate { survival: vec![survival], ..Estimate::default() };
        self.pipeline().finish(&mut estimate, &parts, &timeline.grid);
        1.0 - estimate.survival[0]
    }
}

/// Slopes that turn the change in each input into its share of the change in `f`, so that the shares add up exactly.
/// They are the mean of the secants met when the inputs are moved one by one, forwards and backwards.
fn secant_slopes(f: impl Fn(Inputs) -> f64, from: Inputs, to: Inputs) -> Inputs {
    let mut slopes = Inputs::default();
    for order in [[0, 1, 2, 3], [3, 2, 1, 0]] {
        let mut point = from;
        for input in order {
            let mut moved = point;
            // Where an input has not moved, the secant is the tangent.
            let still = (to[input] - from[input]).abs() < TANGENT_STEP;
            moved[input] = if still { from[input] - TANGENT_STEP } else { to[input] };
            slopes[input] += (f(moved) - f(point)) / (moved[input] - point[input]) / 2.0;
            point[input] = to[input];
        }
    }
    slopes
}
