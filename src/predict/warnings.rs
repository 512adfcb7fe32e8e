//! The reasons to take an answer with care.

use super::estimate::{Estimate, RiskRange};
use crate::model::{Card, CohortSummary, Recipe};
use crate::schema::Problem;

/// Gaps matter when knowing them could move the risk across this many points, which spans most decision thresholds' bands.
const WIDE_RANGE: f64 = 0.15;

/// For a model from before gaps were filled from the other fields, the advice to train it again.
pub fn retraining_advice(card: &Card) -> Option<&'static str> {
    (card.recipe == Recipe::FIRST).then_some(
        "this model is from release 0.1.0, and fills a gap without regard to the other fields, which understates a sick \
         patient's risk; retraining it gives better risks for patients with gaps",
    )
}

pub fn warnings(card: &Card, values: &[f64], times: &[f64], estimate: &Estimate) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for (field, &value) in card.fields.iter().zip(values) {
        if let Some(range) = field.range.filter(|range| value < range.min || value > range.max) {
            let message = format!("{value} is outside the training range, {} to {}", range.min, range.max);
            warnings.push(Problem::new("outside_training_range", Some(&field.name), message));
        }
    }
    let few = CohortSummary::RELIABLE_AT_RISK;
    if card.cohort.rows < few {
        warnings.push(Problem::new("few_at_risk", None, format!("the model was trained on fewer than {few} patients")));
    } else if times.iter().any(|&time| time > card.cohort.reliable_end) {
        let end = card.about.time(card.cohort.reliable_end);
        let message = format!("fewer than {few} training patients were still at risk after {end}");
        warnings.push(Problem::new("few_at_risk", None, message));
    }
    if let Some(RiskRange { time, low, high }) =
        estimate.widest_range.filter(|range| range.high - range.low >= WIDE_RANGE)
    {
        let (time, [low, high]) = (card.about.time(times[time]), [low, high].map(|risk| (100.0 * risk).round() as u8));
        let message =
            format!("knowing the missing fields could put the risk at {time} anywhere from about {low}% to {high}%");
        warnings.push(Problem::new("gaps_matter", None, message));
    }
    if let Some(advice) = retraining_advice(card).filter(|_| values.iter().any(|value| value.is_nan())) {
        warnings.push(Problem::new("retrain_for_gaps", None, advice));
    }
    warnings
}
