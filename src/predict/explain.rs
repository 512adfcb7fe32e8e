//! Why a patient's risk is what it is, and which missing field could change it most.

use fearless_simd::{Level, dispatch};
use serde::Serialize;

use super::calibrator::Estimate;
use super::compiled_forest::PatientBlock;
use super::patient_set::PatientSet;
use super::predictor::{Patient, Predictor, Timeline};
use super::shapley::{ForestOutputs, attribute};
use crate::model::TimeUnit;
use crate::schema::{Field, Problem};

/// A missing number is tried at this many values across its usual range.
const TRIED_VALUES: u32 = 7;
/// A missing category is tried at no more than this many levels, the commonest.
const TRIED_LEVELS: usize = 12;
/// No more than this many missing fields are tried, those with the largest share of the splitting.
const TRIED_FIELDS: usize = 100;

/// The change in a part over which a tangent is measured.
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
    /// How far the risk could move were each missing field known, the farthest first.
    pub missing: Vec<Uncertainty<'a>>,
    /// The names of the fields that were not given.
    pub imputed: Vec<&'a str>,
    /// Reasons to take this answer with care.
    pub warnings: Vec<Problem>,
}

/// How much one field raises or lowers the patient's risk.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Contribution<'a> {
    pub field: &'a str,
    pub contribution: f64,
}

/// The lowest and highest risk over a missing field's usual values.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Uncertainty<'a> {
    pub field: &'a str,
    pub risk_low: f64,
    pub risk_high: f64,
}

/// What a risk is made from: the forest's relative risk, the forest's survival, and the additive score.
type Parts = [f64; 3];

fn parts([risk, survival]: ForestOutputs, additive_score: f64) -> Parts {
    [risk, survival, additive_score]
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
        let prediction = self.predict(patient, timeline);
        let (pipeline, values, mut buffer) = (self.pipeline(), patient.values(), Vec::new());
        let encoding = pipeline.forest().encoding();
        let encoded = dispatch!(Level::new(), simd => encoding.encode(simd, 1, |_, field| values[field], &mut buffer));
        let forest = attribute(pipeline, encoded.of(0), timeline.grid.step(0));
        // The additive score is a sum of centred effects, so each effect is its field's Shapley value.
        let calibration = self.card().calibration.as_ref();
        let effect = |field: usize| calibration.map_or(0.0, |calibration| calibration.effects[field].at(values[field]));
        let baseline = parts(forest.baseline, 0.0);
        let own = parts(forest.patient, (0..values.len()).map(effect).sum());
        let risk_of = |parts: Parts| self.risk_of(parts, timeline);
        let slopes = secant_slopes(risk_of, baseline, own);
        let contribution = |field: usize| {
            let by_part = parts(forest.by_field[field], effect(field)).into_iter().zip(slopes);
            let contribution = by_part.map(|(part, slope)| part * slope).sum();
            Contribution { field: &self.card().fields[field].name, contribution }
        };
        let mut contributions: Vec<_> = (0..values.len()).map(contribution).collect();
        contributions.sort_by(|a, b| b.contribution.abs().total_cmp(&a.contribution.abs()));
        Explanation {
            time: timeline.times()[0],
            time_unit: self.card().about.time_unit,
            baseline_risk: risk_of(baseline),
            risk: 1.0 - prediction.survival[0],
            contributions,
            missing: self.uncertainties(patient, timeline),
            imputed: prediction.imputed,
            warnings: prediction.warnings,
        }
    }

    /// The risk at the timeline's first time, by the pipeline's last stage.
    fn risk_of(&self, [risk, survival, additive_score]: Parts, timeline: &Timeline) -> f64 {
        let mut estimate = Estimate { log_risk: libm::log(risk), survival: vec![survival], ..Estimate::default() };
        if let Some(calibrator) = self.pipeline().calibrator() {
            calibrator.calibrate(&mut estimate, additive_score, &timeline.grid.cohort_hazards[..1]);
        }
        1.0 - estimate.survival[0]
    }

    fn uncertainties(&self, patient: &Patient, timeline: &Timeline) -> Vec<Uncertainty<'_>> {
        let (fields, values, shares) = (&self.card().fields, patient.values(), self.field_shares());
        let mut missing: Vec<usize> = (0..fields.len()).filter(|&field| values[field].is_nan()).collect();
        missing.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        missing.truncate(TRIED_FIELDS);
        // Each is a position in `missing`, and a value for that field.
        let tries: Vec<(usize, f64)> = (missing.iter().enumerate())
            .flat_map(|(position, &field)| usual_values(&fields[field]).into_iter().map(move |value| (position, value)))
            .collect();
        let mut found: Vec<_> = missing
            .iter()
            .map(|&field| Uncertainty { field: &fields[field].name, risk_low: 1.0, risk_high: 0.0 })
            .collect();
        for tries in tries.chunks(PatientSet::CAPACITY) {
            let value =
                |at: usize, field: usize| if missing[tries[at].0] == field { tries[at].1 } else { values[field] };
            let block = PatientBlock { patients: tries.len(), value, scored_by: None };
            self.pipeline().run(&block, &timeline.grid, |at, estimate| {
                let risk = 1.0 - estimate.survival[0];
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

/// Slopes that turn the change in each part into its share of the change in `f`, so that the shares add up
/// exactly. They are the mean of the secants met when the parts are moved one by one, forwards and backwards.
fn secant_slopes(f: impl Fn(Parts) -> f64, from: Parts, to: Parts) -> Parts {
    let mut slopes = Parts::default();
    for order in [[0, 1, 2], [2, 1, 0]] {
        let mut point = from;
        for part in order {
            let mut moved = point;
            // Where a part has not moved, the secant is the tangent.
            let still = (to[part] - from[part]).abs() < TANGENT_STEP;
            moved[part] = if still { from[part] - TANGENT_STEP } else { to[part] };
            slopes[part] += (f(moved) - f(point)) / (moved[part] - point[part]) / 2.0;
            point[part] = to[part];
        }
    }
    slopes
}
