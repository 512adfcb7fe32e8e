//! Why a patient's risk is what it is, and which missing field could change it most.

use super::ensemble::Ensemble;
use super::shapley::{Outputs, attribute};
use super::{Patient, Predictor, Timeline};
use crate::model::TimeUnit;
use crate::schema::{Field, Problem};

/// A missing number is tried at this many values across its usual range.
const TRIED_VALUES: u32 = 7;
/// A missing category is tried at no more than this many levels, the commonest.
const TRIED_LEVELS: usize = 12;
/// No more than this many missing fields are tried, those with the largest share of the splitting.
const TRIED_FIELDS: usize = 100;

/// One patient's risk at one time, taken apart.
#[derive(Debug, Clone, PartialEq)]
pub struct Explanation<'a> {
    pub time: f64,
    pub time_unit: Option<TimeUnit>,
    /// The risk with nothing known about the patient.
    pub baseline_risk: f64,
    /// 1 - survival at `time`, as `predict` gives it.
    pub risk: f64,
    /// One for each field, the largest first. They add up to `risk - baseline_risk`.
    pub contributions: Vec<Contribution<'a>>,
    /// How far the risk could move were each missing field known, the farthest first.
    pub missing: Vec<Uncertainty<'a>>,
    pub imputed: Vec<&'a str>,
    pub warnings: Vec<Problem>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Contribution<'a> {
    pub field: &'a str,
    pub contribution: f64,
}

/// The lowest and highest risk over a missing field's usual values.
#[derive(Debug, Clone, PartialEq)]
pub struct Uncertainty<'a> {
    pub field: &'a str,
    pub risk_low: f64,
    pub risk_high: f64,
}

impl Predictor {
    /// The time to explain when none is asked for: the middle one of the model's horizons.
    pub fn main_horizon(&self) -> f64 {
        let horizons = &self.card().cohort.horizons;
        horizons[horizons.len() / 2].time
    }

    /// Explains the patient's risk at the first time of `timeline`.
    pub fn explain(&self, patient: &Patient, timeline: &Timeline) -> Explanation<'_> {
        let prediction = self.predict(patient, timeline);
        let risk = 1.0 - prediction.survival[0];
        let step = timeline.time_steps().next().unwrap_or(0);
        let mut attribution = attribute(self.model(), patient.values(), step);
        // The trend is a sum of centred effects, so each effect is its field's Shapley value.
        let trends = self.card().calibration.iter().flat_map(|calibration| &calibration.trends);
        for ((parts, trend), &value) in attribution.by_field.iter_mut().zip(trends).zip(patient.values()) {
            parts[2] = trend.at(value);
            attribution.patient[2] += parts[2];
        }
        let risk_of = |outputs: Outputs| self.risk_of(outputs, step);
        let baseline_risk = risk_of(attribution.baseline);
        let slopes = secant_slopes(risk_of, attribution.baseline, attribution.patient);
        let contribution = |parts: &Outputs| parts.iter().zip(slopes).map(|(part, slope)| part * slope).sum::<f64>();
        let mut contributions: Vec<_> = (self.card().fields.iter().zip(&attribution.by_field))
            .map(|(field, parts)| Contribution { field: &field.name, contribution: contribution(parts) })
            .collect();
        contributions.sort_by(|a, b| b.contribution.abs().total_cmp(&a.contribution.abs()));
        Explanation {
            time: timeline.times[0],
            time_unit: self.card().about.time_unit,
            baseline_risk,
            risk,
            contributions,
            missing: self.uncertainties(patient, timeline, step),
            imputed: prediction.imputed,
            warnings: prediction.warnings,
        }
    }

    fn risk_of(&self, [risk, survival, trend]: Outputs, step: usize) -> f64 {
        let mut survival = [survival];
        self.calibrate(self.log_risk(risk, trend), [step].into_iter(), &mut survival, &mut [0.0]);
        1.0 - survival[0]
    }

    fn uncertainties(&self, patient: &Patient, timeline: &Timeline, step: usize) -> Vec<Uncertainty<'_>> {
        let (fields, values, shares) = (&self.card().fields, patient.values(), self.field_shares());
        let mut missing: Vec<usize> = (0..fields.len()).filter(|&field| values[field].is_nan()).collect();
        missing.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        missing.truncate(TRIED_FIELDS);
        let tries: Vec<(usize, f64)> = (missing.iter().enumerate())
            .flat_map(|(place, &field)| usual_values(&fields[field]).into_iter().map(move |value| (place, value)))
            .collect();
        let mut found: Vec<_> = missing
            .iter()
            .map(|&field| Uncertainty { field: &fields[field].name, risk_low: 1.0, risk_high: 0.0 })
            .collect();
        for tries in tries.chunks(Ensemble::BLOCK) {
            let value =
                |at: usize, field: usize| if missing[tries[at].0] == field { tries[at].1 } else { values[field] };
            self.ensemble().score(tries.len(), value, None, timeline, |at, raw| {
                let risk = self.risk_of([raw.risk, raw.survival[0], self.trend(|field| value(at, field))], step);
                let found = &mut found[tries[at].0];
                (found.risk_low, found.risk_high) = (found.risk_low.min(risk), found.risk_high.max(risk));
            });
        }
        found.sort_by(|a, b| (b.risk_high - b.risk_low).total_cmp(&(a.risk_high - a.risk_low)));
        found
    }
}

fn usual_values(field: &Field) -> Vec<f64> {
    match field.range {
        Some(range) if field.levels.is_empty() => {
            // A field that nearly always has one value matters only when it has another.
            let (low, high) = if range.usual_low < range.usual_high {
                (range.usual_low, range.usual_high)
            } else {
                (range.min, range.max)
            };
            let half = TRIED_VALUES / 2;
            let towards = |end: f64| {
                (1..=half).map(move |step| range.median + (end - range.median) * f64::from(step) / f64::from(half))
            };
            towards(low).chain([range.median]).chain(towards(high)).collect()
        }
        _ => {
            let mut levels: Vec<usize> = (0..field.levels.len()).collect();
            levels.sort_by_key(|&level| std::cmp::Reverse(field.levels[level].rows));
            levels.into_iter().take(TRIED_LEVELS).map(|level| field.level_number(level)).collect()
        }
    }
}

/// Slopes that turn the change in each ensemble output into its part of the change in `f`, so that the parts add up
/// exactly. They are the mean of the secants met when the outputs are moved one by one, forwards and backwards.
fn secant_slopes(f: impl Fn(Outputs) -> f64, from: Outputs, to: Outputs) -> Outputs {
    let mut slopes = Outputs::default();
    for order in [[0, 1, 2], [2, 1, 0]] {
        let mut point = from;
        for output in order {
            let mut moved = point;
            // Where an output has not moved, the secant is the tangent.
            let still = (to[output] - from[output]).abs() < 1e-9;
            moved[output] = if still { from[output] - 1e-9 } else { to[output] };
            slopes[output] += (f(moved) - f(point)) / (moved[output] - point[output]) / 2.0;
            point[output] = to[output];
        }
    }
    slopes
}
