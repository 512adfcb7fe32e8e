//! The reasons to take an answer with care.

use super::estimate::{RiskCurves, RiskRange};
use super::timeline::Timeline;
use crate::model::{Card, CohortSummary, Recipe};
use crate::schema::Problem;
use crate::schema::number::significant;

/// Gaps matter when knowing them could move the risk across this many points, which spans most decision thresholds' bands.
const WIDE_RANGE: f64 = 0.15;
/// A patient who had less than this chance of reaching `from` without an event is unlike those that the model knows.
const UNLIKELY_SURVIVOR: f64 = 0.01;

/// For a model from before gaps were filled from the other fields, the advice to train it again.
pub fn retraining_advice(card: &Card) -> Option<&'static str> {
    (card.recipe == Recipe::FIRST).then_some(
        "this model is from release 0.1.0, and fills a gap without regard to the other fields, which understates a sick \
         patient's risk; retraining it gives better risks for patients with gaps",
    )
}

pub fn warnings(card: &Card, values: &[f64], timeline: &Timeline, curves: &RiskCurves) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for (field, &value) in card.fields.iter().zip(values) {
        if let Some(range) = field.range.filter(|range| value < range.min || value > range.max) {
            let message = format!("{value} is outside the training range, {} to {}", range.min, range.max);
            warnings.push(Problem::new("outside_training_range", Some(&field.name), message));
        }
    }
    warnings.extend(few_at_risk(card, timeline).map(|message| Problem::new("few_at_risk", None, message)));
    if curves.event_free_at_from < UNLIKELY_SURVIVOR {
        let from = card.about.time(timeline.from().unwrap_or(0.0));
        let message = format!("fewer than 1 in 100 patients with these values stay free of any event until {from}");
        warnings.push(Problem::new("unlikely_survivor", None, message));
    }
    let width = |(_, range): &(&f64, &RiskRange)| range.high - range.low;
    // A reader knows the model's horizons, so one of them is named if it will do.
    let horizon_at = |time: f64| card.cohort.horizons.iter().find(|own| own.time == time);
    let is_horizon = |&(&time, _): &(&f64, &RiskRange)| horizon_at(time).is_some();
    let wide = timeline.times().iter().zip(&curves.gap_ranges).filter(|own| width(own) >= WIDE_RANGE);
    let named = wide.max_by(|a, b| is_horizon(a).cmp(&is_horizon(b)).then(width(a).total_cmp(&width(b))));
    if let Some((&time, &RiskRange { low, high })) = named {
        let label = horizon_at(time).filter(|_| card.about.time_unit.is_some()).map(|own| own.label.clone());
        let time = label.unwrap_or_else(|| card.about.time(readable(time)));
        let [low, high] = [low, high].map(|risk| (100.0 * risk).round() as u8);
        let message =
            format!("knowing the missing fields could put the risk at {time} anywhere from about {low}% to {high}%");
        warnings.push(Problem::new("gaps_matter", None, message));
    }
    warnings.extend(
        card.lacks_intervals().filter(|_| timeline.wants_interval).map(|why| Problem::new("no_interval", None, why)),
    );
    if let Some(advice) = retraining_advice(card).filter(|_| values.iter().any(|value| value.is_nan())) {
        warnings.push(Problem::new("retrain_for_gaps", None, advice));
    }
    warnings
}

/// A time without the digits that a reader has no use for.
fn readable(time: f64) -> f64 {
    if time >= 1000.0 { time.round() } else { significant(time, 4) }
}

/// Says so if the timeline reaches into a stretch in which the cohort had too few patients under observation.
fn few_at_risk(card: &Card, timeline: &Timeline) -> Option<String> {
    let (few, cohort, time) =
        (CohortSummary::RELIABLE_AT_RISK, &card.cohort, |time: f64| card.about.time(readable(time)));
    let (start, end) = (timeline.from().unwrap_or(0.0), timeline.times().iter().copied().fold(0.0, f64::max));
    if cohort.rows < few {
        return Some(format!("the model was trained on fewer than {few} patients"));
    }
    let of_entry = cohort.entry.iter().flat_map(|entry| {
        let early = (start < entry.reliable_start)
            .then(|| format!("yet under observation before {}", time(entry.reliable_start)));
        let thin = entry.thin_stretches.iter().find(|[first, last]| start < *last && end > *first);
        early
            .into_iter()
            .chain(thin.map(|&[first, last]| format!("under observation from {} to {}", readable(first), time(last))))
    });
    let late = (end > cohort.reliable_end).then(|| format!("still at risk after {}", time(cohort.reliable_end)));
    let stretches: Vec<String> = of_entry.chain(late).collect();
    (!stretches.is_empty()).then(|| format!("fewer than {few} training patients were {}", stretches.join(", or ")))
}
