//! Describes a cohort's follow-up: how far it can be trusted, and round times at which to report.

use crate::cohort::Cohort;
use crate::model::{CohortSummary, Horizon, TimeUnit};
use crate::schema::number;
use crate::survival::{LifeTable, Outcome};

/// The horizons are the round times nearest to when these shares of the events have happened: early, middle and late.
const HORIZON_EVENT_SHARES: [f64; 3] = [0.15, 0.7, 0.95];
/// The most intervals on the axis under a curve.
const AXIS_INTERVALS: u32 = 6;

/// Lengths of time that a clinician would name, in days, each with its name.
const NAMED: [(f64, &str); 15] = [
    (1.0, "1 day"),
    (3.0, "3 days"),
    (7.0, "1 week"),
    (14.0, "2 weeks"),
    (30.0, "30 days"),
    (90.0, "90 days"),
    (182.625, "6 months"),
    (365.25, "1 year"),
    (730.5, "2 years"),
    (1095.75, "3 years"),
    (1826.25, "5 years"),
    (2922.0, "8 years"),
    (3652.5, "10 years"),
    (7305.0, "20 years"),
    (10957.5, "30 years"),
];

/// The summary of the `training` rows of the `whole` cohort.
pub fn summarise(whole: &Cohort, training: &Cohort, unit: Option<TimeUnit>) -> CohortSummary {
    let outcomes = &training.outcomes;
    let reliable_end = outcomes[outcomes.len().min(CohortSummary::RELIABLE_AT_RISK as usize) - 1].time;
    CohortSummary {
        rows: training.rows() as u32,
        events: training.events() as u32,
        held_out_rows: (whole.rows() - training.rows()) as u32,
        digest: whole.digest(),
        coding: whole.coding.clone(),
        left_out: whole.left_out.clone(),
        follow_up_end: outcomes[0].time,
        reliable_end,
        median_follow_up: LifeTable::of_censoring(outcomes).median(),
        horizons: horizons(outcomes, reliable_end, unit),
        at_risk: axis(outcomes, reliable_end, unit),
    }
}

fn horizon(outcomes: &[Outcome], time: f64, label: String) -> Horizon {
    Horizon { time, label, at_risk: outcomes.partition_point(|outcome| outcome.time >= time) as u32 }
}

fn plain_label(time: f64, unit: Option<TimeUnit>) -> String {
    unit.map_or_else(|| format!("time {time}"), |unit| format!("{time} {}", unit.name()))
}

/// Up to three round times: those nearest, by ratio, to the shares of the events above.
fn horizons(outcomes: &[Outcome], end: f64, unit: Option<TimeUnit>) -> Vec<Horizon> {
    let event_times: Vec<f64> = outcomes.iter().rev().filter(|o| o.event).map(|o| o.time).collect();
    let mut round: Vec<(f64, String)> = match unit {
        Some(unit) => NAMED.iter().map(|&(days, name)| (unit.count(days), name.to_owned())).collect(),
        None => (-9..=12)
            .flat_map(|power| [1, 2, 3, 5, 8].map(|digit| format!("{digit}e{power}").parse().unwrap_or(1.0)))
            .map(|time| (time, plain_label(time, None)))
            .collect(),
    };
    round.retain(|&(time, _)| time <= end && event_times.first().is_some_and(|&first| time >= first));
    let nearest = |share: f64| {
        let target = event_times.get((event_times.len() as f64 * share) as usize)?.max(f64::MIN_POSITIVE);
        let distance = |time: f64| (time / target).max(target / time);
        round.iter().min_by(|a, b| distance(a.0).total_cmp(&distance(b.0))).cloned()
    };
    let mut chosen: Vec<_> = HORIZON_EVENT_SHARES.into_iter().filter_map(nearest).collect();
    chosen.dedup();
    if chosen.is_empty() {
        chosen.push((end, plain_label(end, unit)));
    }
    chosen.into_iter().map(|(time, label)| horizon(outcomes, time, label)).collect()
}

/// Evenly spaced round times from 0, labelled in the unit that suits their length.
fn axis(outcomes: &[Outcome], end: f64, unit: Option<TimeUnit>) -> Vec<Horizon> {
    let shown = unit.map(|unit| if end * unit.days() >= 3.0 * 365.25 { TimeUnit::Years } else { unit });
    let scale = unit.zip(shown).map_or(1.0, |(unit, shown)| shown.days() / unit.days());
    let tick = |time: f64| horizon(outcomes, (time * scale).min(end), plain_label(time, shown));
    number::round_ticks(0.0, end / scale, AXIS_INTERVALS).into_iter().map(tick).collect()
}
