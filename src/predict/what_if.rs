//! How far a patient's risk could move if each missing field were known.

use serde::Serialize;

use super::compiled_forest::PatientBlock;
use super::pipeline::Schedule;
use super::predictor::Predictor;
use crate::impute::{FilledGap, Imputer};
use crate::model::{DRAWS, Marginal};
use crate::schema::Field;

/// No more than this many missing fields are tried, those with the largest share of the splitting.
const TRIED_FIELDS: usize = 100;
/// A missing number is tried at these of its sorted draws: about its 3rd, 20th, 50th, 80th and 97th percentiles.
const TRIED_DRAWS: [usize; 5] = [0, 3, DRAWS / 2, DRAWS - 4, DRAWS - 1];
/// Without draws, a missing number is tried at this many values on either side of the cohort's median.
const TRIED_VALUES_EACH_SIDE: u32 = 3;
/// Without draws, a missing category is tried at no more than this many levels, the commonest.
const TRIED_LEVELS: usize = 12;

/// The lowest and highest risk over the values that a missing field is likely to have.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Uncertainty<'a> {
    /// The field's name.
    pub field: &'a str,
    /// The lowest of those risks.
    pub risk_low: f64,
    /// The highest.
    pub risk_high: f64,
}

/// One value to try in one missing field.
struct TriedValue {
    /// A position among the fields that are tried.
    position: usize,
    value: f64,
}

impl Predictor {
    /// The ranges at the schedule's first time, the widest first. `gaps` are the patient's draws, if the model makes any.
    pub(super) fn uncertainties(
        &self,
        values: &[f64],
        gaps: &[FilledGap],
        schedule: &Schedule,
    ) -> Vec<Uncertainty<'_>> {
        let (fields, shares) = (&self.card().fields, self.field_shares());
        let mut missing: Vec<usize> = (0..fields.len()).filter(|&field| values[field].is_nan()).collect();
        missing.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        missing.truncate(TRIED_FIELDS);
        let values_of = |field: usize| {
            let gap = gaps.binary_search_by_key(&(field as u32), |gap| gap.field).ok().map(|at| &gaps[at]);
            match gap.and_then(|gap| Some((gap, self.pipeline().imputer()?))) {
                Some((gap, imputer)) => likely_values(gap, imputer),
                None => usual_values(&fields[field]),
            }
        };
        let tried_in =
            |(position, &field)| values_of(field).into_iter().map(move |value| TriedValue { position, value });
        let tries: Vec<TriedValue> = missing.iter().enumerate().flat_map(tried_in).collect();
        let unknown = |&field: &usize| Uncertainty { field: &fields[field].name, risk_low: 1.0, risk_high: 0.0 };
        let mut found: Vec<_> = missing.iter().map(unknown).collect();
        for tries in tries.chunks(Self::BLOCK) {
            // The other gaps are filled afresh, since knowing this field says something about them too.
            let value =
                |at: usize, field| if missing[tries[at].position] == field { tries[at].value } else { values[field] };
            self.pipeline().run(
                &PatientBlock { patients: tries.len(), value, scored_by: None },
                schedule,
                |at, curves| {
                    let (risk, found) = (curves.risk[0], &mut found[tries[at].position]);
                    (found.risk_low, found.risk_high) = (found.risk_low.min(risk), found.risk_high.max(risk));
                },
            );
        }
        found.sort_by(|a, b| (b.risk_high - b.risk_low).total_cmp(&(a.risk_high - a.risk_low)));
        found
    }
}

/// The values that are likely for this patient: a spread of a number's draws, or every level that was drawn.
fn likely_values(gap: &FilledGap, imputer: &Imputer) -> Vec<f64> {
    let mut drawn: [f64; DRAWS] = std::array::from_fn(|draw| imputer.value(gap, draw));
    drawn.sort_by(f64::total_cmp);
    let mut values = match imputer.marginal(gap.field as usize) {
        Marginal::Quantiles { .. } => TRIED_DRAWS.map(|at| drawn[at]).to_vec(),
        Marginal::Levels { .. } => drawn.to_vec(),
    };
    values.dedup();
    values
}

/// The values that are usual in the cohort, for a model that knows nothing of how fields go together.
fn usual_values(field: &Field) -> Vec<f64> {
    match field.range {
        Some(range) if field.levels.is_empty() => {
            // A field that nearly always has one value matters only when it has another.
            let has_spread = range.usual_low < range.usual_high;
            let (low, high) = if has_spread { (range.usual_low, range.usual_high) } else { (range.min, range.max) };
            let steps = TRIED_VALUES_EACH_SIDE;
            let towards = |end: f64| {
                (1..=steps).map(move |step| range.median + (end - range.median) * f64::from(step) / f64::from(steps))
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
