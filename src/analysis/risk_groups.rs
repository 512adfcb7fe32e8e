//! Observed and predicted curves in groups of predicted risk.

use serde::Serialize;

use crate::model::CohortSummary;
use crate::survival::{Incidence, Outcome, Scores, count_events, total_weight};

/// Risk groups end at these shares of the rows, which lose the least information (Cox, 1957).
const RISK_GROUPS: [(f64, &str); 4] =
    [(0.16, "Lowest 16%"), (0.5, "Next 34%"), (0.84, "Upper 34%"), (1.0, "Highest 16%")];
/// A plotted curve has this many steps, which is enough for it to look continuous.
const CURVE_POINTS: u32 = 120;

#[derive(Debug, Clone, Serialize)]
pub struct RiskGroup {
    pub label: &'static str,
    pub rows: usize,
    pub events: usize,
    /// Times with the observed chance of not having had the event, and with the predicted one.
    pub observed: Vec<[f64; 2]>,
    pub predicted: Vec<[f64; 2]>,
    /// At the times of the model's `at_risk`.
    pub at_risk: Vec<usize>,
}

/// The values at or under which these rising shares of the rows' weight lie.
pub fn quantiles(values: &[f64], outcomes: &[Outcome], shares: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut sorted: Vec<(f64, f64)> = values.iter().zip(outcomes).map(|(&value, row)| (value, row.weight)).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (total, mut at, mut below) = (total_weight(outcomes), 0, 0.0);
    let quantile = |share: f64| {
        while at + 1 < sorted.len() && below + sorted[at].1 < share * total {
            (below, at) = (below + sorted[at].1, at + 1);
        }
        sorted[at].0
    };
    shares.into_iter().map(quantile).collect()
}

/// The scores in groups of `values` that end at these shares. Tied values stay together, so a group can be empty.
pub fn groups_by(scores: &Scores, values: &[f64], shares: impl IntoIterator<Item = f64>) -> Vec<Scores> {
    let bounds = [&[f64::NEG_INFINITY], &quantiles(values, &scores.outcomes, shares)[..]].concat();
    bounds.windows(2).map(|pair| scores.filter(|at| values[at] > pair[0] && values[at] <= pair[1])).collect()
}

/// The observed curve at evenly spaced times over the cohort's reliable follow-up, for as long as anyone is followed.
pub fn observed_curve(outcomes: &[Outcome], cohort: &CohortSummary) -> Vec<[f64; 2]> {
    let (observed, longest) = (Incidence::of(outcomes), outcomes.first().map_or(-1.0, |outcome| outcome.time));
    let (start, end) = (cohort.start().unwrap_or(0.0), cohort.reliable_end);
    let times = (0..=CURVE_POINTS).map(|point| start + (end - start) * f64::from(point) / f64::from(CURVE_POINTS));
    times.take_while(|&time| time <= longest).map(|time| [time, observed.without_event(time)]).collect()
}

/// What the predictions lead one to expect of that curve, at each of the scores' times.
pub fn predicted_curve(scores: &Scores) -> Vec<[f64; 2]> {
    scores.times.iter().zip(scores.expected_risks()).map(|(&time, risk)| [time, 1.0 - risk]).collect()
}

pub fn risk_groups(cohort: &CohortSummary, scores: &Scores) -> Vec<RiskGroup> {
    let group = |(part, (_, label)): (Scores, (f64, &'static str))| {
        let followed = |time: f64| part.outcomes.iter().filter(|outcome| outcome.is_at_risk(time)).count();
        (!part.rows.is_empty()).then(|| RiskGroup {
            label,
            rows: part.rows.len(),
            events: count_events(&part.outcomes),
            observed: observed_curve(&part.outcomes, cohort),
            predicted: predicted_curve(&part),
            at_risk: cohort.at_risk.iter().map(|tick| followed(tick.time)).collect(),
        })
    };
    groups_by(scores, &scores.log_risks, RISK_GROUPS.map(|(share, _)| share))
        .into_iter()
        .zip(RISK_GROUPS)
        .filter_map(group)
        .collect()
}
