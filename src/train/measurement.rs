//! Finds the fields for which being measured at all says something about risk, as with a test that is ordered mainly
//! in the sick. That depends on one site's habits, so it is used only where the cohort shows it clearly.

use crate::cohort::Cohort;
use crate::model::MeasurementEffect;
use crate::schema::was_measured;

/// A field needs this many rows with a value, and as many without.
const MIN_ROWS: usize = 20;
/// The score test has to reach this, which chance does once in 2,000 tries.
const MIN_Z: f64 = 3.5;
/// Among many fields it has to reach more, so that chance picks any of them less often than this.
const FALSE_ALARM_CHANCE: f64 = 0.01;
/// In a large cohort even a trivial difference is significant, so ln(hazard ratio) also has to reach this: about 15%.
const MIN_EFFECT: f64 = 0.14;
/// The precision of a normal prior on an effect. It shares one effect evenly among tests that are ordered together.
const RIDGE: f64 = 2.0;
const SWEEPS: usize = 30;
/// The fit stops when no effect moves by more than this in a sweep.
const TOLERANCE: f64 = 1e-3;

/// One field's gaps among the rows that the calibration is fitted to.
pub struct GapPattern {
    pub field: usize,
    /// The positions of the rows without a value.
    pub unmeasured: Vec<u32>,
    /// The positions of the rows whose source could not say. They take neither effect, as in serving.
    pub unknown: Vec<u32>,
}

fn sum_at(positions: &[u32], values: &[f64]) -> f64 {
    positions.iter().map(|&at| values[at as usize]).sum()
}

/// The fields that have enough gaps to be tested, and that the user has not excluded. `rows` are rows of the cohort.
pub fn candidates(cohort: &Cohort, rows: &[u32]) -> Vec<GapPattern> {
    let pattern = |field: usize| {
        let mut pattern = GapPattern { field, unmeasured: Vec::new(), unknown: Vec::new() };
        for (at, &row) in (0..).zip(rows) {
            match was_measured(cohort.columns[field].value(row as usize)) {
                Some(true) => {}
                Some(false) => pattern.unmeasured.push(at),
                None => pattern.unknown.push(at),
            }
        }
        pattern
    };
    let allowed = |&field: &usize| cohort.fields[field].gap_may_carry_risk && cohort.fields[field].missing_rows > 0;
    let is_testable = |own: &GapPattern| {
        let measured_rows = rows.len() - own.unmeasured.len() - own.unknown.len();
        own.unmeasured.len().min(measured_rows) >= MIN_ROWS
    };
    (0..cohort.fields.len()).filter(allowed).map(pattern).filter(is_testable).collect()
}

/// By row, the events that were observed and those that the rest of the model expects. Both are 0 for a row to leave out.
pub struct EventCounts {
    pub observed: Vec<f64>,
    pub expected: Vec<f64>,
    /// By row, its sampling weight.
    pub weights: Vec<f64>,
    /// How many times as much the counts vary as those of independent rows without weights.
    pub design_effect: f64,
}

/// The score and information of the contrast between unmeasured and measured rows, with the overall level left free.
fn contrast(pattern: &GapPattern, counts: &EventCounts, all_observed: f64, all_expected: f64) -> (f64, f64) {
    let observed = all_observed - sum_at(&pattern.unknown, &counts.observed);
    let expected = all_expected - sum_at(&pattern.unknown, &counts.expected);
    let share = sum_at(&pattern.unmeasured, &counts.expected) / expected;
    (sum_at(&pattern.unmeasured, &counts.observed) - observed * share, observed * share * (1.0 - share))
}

/// Tests each candidate, and fits those that pass together, by Poisson regression on the expected events.
pub fn fit<'a>(candidates: &'a [GapPattern], mut counts: EventCounts) -> Vec<(&'a GapPattern, MeasurementEffect)> {
    let (all_observed, mut all_expected) = (counts.observed.iter().sum::<f64>(), counts.expected.iter().sum::<f64>());
    let least_z =
        (2.0 * libm::log(candidates.len() as f64 / FALSE_ALARM_CHANCE)).sqrt().max(MIN_Z) * counts.design_effect.sqrt();
    let is_clear = |pattern: &&GapPattern| {
        let (score, information) = contrast(pattern, &counts, all_observed, all_expected);
        information > 0.0 && score.abs() >= (least_z * information.sqrt()).max(MIN_EFFECT * information)
    };
    let mut chosen: Vec<(&GapPattern, f64)> =
        candidates.iter().filter(is_clear).map(|pattern| (pattern, 0.0)).collect();
    for _ in 0..SWEEPS {
        let step = |&(pattern, effect): &(&GapPattern, f64)| {
            let (score, information) = contrast(pattern, &counts, all_observed, all_expected);
            ((score - RIDGE * effect) / (information + RIDGE)).clamp(-1.0, 1.0)
        };
        // All move together, each by its share, so that fields with the same gaps get the same effect.
        let steps: Vec<f64> = chosen.iter().map(step).collect();
        let share = 1.0 / chosen.len() as f64;
        for ((pattern, effect), step) in chosen.iter_mut().zip(&steps) {
            let ratio = libm::exp(share * step);
            pattern.unmeasured.iter().for_each(|&at| counts.expected[at as usize] *= ratio);
            *effect += share * step;
        }
        all_expected = counts.expected.iter().sum();
        if steps.iter().all(|step| step.abs() < TOLERANCE) {
            break;
        }
    }
    let centred = |(pattern, effect): (&'a GapPattern, f64)| {
        let known_weight = counts.weights.iter().sum::<f64>() - sum_at(&pattern.unknown, &counts.weights);
        let gap_share = sum_at(&pattern.unmeasured, &counts.weights) / known_weight;
        let field = pattern.field as u32;
        (pattern, MeasurementEffect { field, measured: -effect * gap_share, unmeasured: effect * (1.0 - gap_share) })
    };
    chosen.into_iter().map(centred).collect()
}
