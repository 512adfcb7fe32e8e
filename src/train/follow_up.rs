//! Describes a cohort's follow-up: how far it can be trusted, and round times at which to report.

use crate::cohort::Cohort;
use crate::model::{CohortSummary, DelayedEntry, Horizon, TimeUnit};
use crate::schema::number;
use crate::survival::{LifeTable, Outcome, cohort_order};

/// The horizons are the round times nearest to when these shares of the events have happened: early, middle and late.
const HORIZON_EVENT_SHARES: [f64; 3] = [0.15, 0.7, 0.95];
/// The most intervals on the axis under a curve.
const AXIS_INTERVALS: u32 = 6;
/// With delayed entry, the horizons are chosen from the ends of up to this many intervals.
const HORIZON_INTERVALS: u32 = 12;
/// The stretches that a competing event's knots make.
const KNOT_STRETCHES: f64 = 16.0;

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
    let (design, stretches) = (training.design(), well_observed_stretches(outcomes));
    let range = [stretches[0][0], stretches[stretches.len() - 1][1]];
    let entry = design.delayed_entry.then(|| DelayedEntry {
        first: outcomes.iter().map(entry_time).fold(f64::INFINITY, f64::min),
        reliable_start: range[0],
        thin_stretches: stretches.windows(2).map(|pair| [pair[0][1], pair[1][0]]).collect(),
    });
    let (horizons, at_risk) = round_times(outcomes, range, design.delayed_entry, unit);
    let mut lengths: Vec<Outcome> = outcomes
        .iter()
        .map(|row| Outcome { time: row.time - entry_time(row), entry: Outcome::FROM_THE_START, ..*row })
        .collect();
    lengths.sort_by(cohort_order);
    CohortSummary {
        rows: training.rows() as u32,
        events: training.events() as u32,
        competing_events: training.competing_events() as u32,
        clusters: design.clusters.then(|| training.sampling_units().count as u32),
        weighted: design.weights,
        entry,
        held_out_rows: (whole.rows() - training.rows()) as u32,
        digest: whole.digest(),
        coding: whole.coding.clone(),
        left_out: whole.left_out.clone(),
        follow_up_end: outcomes[0].time,
        reliable_end: range[1],
        median_follow_up: LifeTable::of_censoring(&lengths).median(),
        horizons,
        at_risk,
    }
}

/// The summary of a model's cohort, with its times cut to those that a new site's `outcomes` support too.
pub fn at_site(trained: &CohortSummary, outcomes: &[Outcome], unit: Option<TimeUnit>) -> CohortSummary {
    let (mut summary, mut stretches) = (trained.clone(), well_observed_stretches(outcomes));
    let end = trained.reliable_end.min(stretches.pop().map_or(0.0, |[_, end]| end));
    let range = [trained.start().unwrap_or(0.0), end.max(trained.start().unwrap_or(0.0))];
    (summary.follow_up_end, summary.reliable_end) =
        (trained.follow_up_end.min(outcomes[0].time).max(range[1]), range[1]);
    (summary.horizons, summary.at_risk) = round_times(outcomes, range, trained.entry.is_some(), unit);
    summary
}

/// The horizons, and the times on the axis under a curve.
fn round_times(
    outcomes: &[Outcome],
    range: [f64; 2],
    delayed_entry: bool,
    unit: Option<TimeUnit>,
) -> (Vec<Horizon>, Vec<Horizon>) {
    let round = if delayed_entry { ticks(range, HORIZON_INTERVALS, unit) } else { round_lengths(unit) };
    let axis = ticks(range, AXIS_INTERVALS, unit).into_iter().map(|(time, label)| horizon(outcomes, time, label));
    (horizons(outcomes, round, range, unit), axis.collect())
}

fn entry_time(outcome: &Outcome) -> f64 {
    outcome.entry.max(0.0)
}

/// The stretches of time with ten rows under observation or, if there never are so many, with the most that there are.
fn well_observed_stretches(outcomes: &[Outcome]) -> Vec<[f64; 2]> {
    let few = CohortSummary::RELIABLE_AT_RISK as usize;
    if !outcomes.iter().any(Outcome::is_delayed) {
        return vec![[0.0, outcomes[outcomes.len().min(few) - 1].time]];
    }
    let mut changes: Vec<(f64, isize)> =
        outcomes.iter().flat_map(|row| [(entry_time(row), 1), (row.time, -1)]).collect();
    changes.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
    let counted = || {
        changes.iter().scan(0, |count, &(time, change)| {
            *count += change;
            Some((time, change, *count))
        })
    };
    let enough = counted().map(|(.., count)| count).max().unwrap_or(1).min(few as isize);
    let crossings = counted().filter(|&(_, change, count)| count == enough - isize::from(change < 0));
    crossings.map(|(time, ..)| time).collect::<Vec<f64>>().as_chunks().0.to_vec()
}

/// The knots of a model with a competing event. Each stretch has about as much of the events and the hazard as another.
pub fn knots(outcomes: &[Outcome]) -> Vec<f64> {
    let table = LifeTable::of_any_event(outcomes);
    let (hazards, all_events, mut events) = (table.nelson_aalen(), table.events.iter().sum::<f64>(), 0.0);
    let (mut knots, mut reached) = (Vec::new(), 0.0);
    for (at, &time) in table.times.iter().enumerate() {
        events += table.events[at];
        let stretch =
            (KNOT_STRETCHES * (events / all_events).midpoint(hazards[at + 1] / hazards[table.times.len()])).floor();
        if stretch > reached && at + 1 < table.times.len() {
            knots.push(time);
            reached = stretch;
        }
    }
    knots
}

fn horizon(outcomes: &[Outcome], time: f64, label: String) -> Horizon {
    Horizon { time, label, at_risk: outcomes.iter().filter(|outcome| outcome.is_at_risk(time)).count() as u32 }
}

fn plain_label(time: f64, unit: Option<TimeUnit>) -> String {
    unit.map_or_else(|| format!("time {time}"), |unit| format!("{time} {}", unit.name()))
}

/// Round lengths of time, each with its label.
fn round_lengths(unit: Option<TimeUnit>) -> Vec<(f64, String)> {
    match unit {
        Some(unit) => NAMED.iter().map(|&(days, name)| (unit.count(days), name.to_owned())).collect(),
        None => (-9..=12)
            .flat_map(|power| [1, 2, 3, 5, 8].map(|digit| format!("{digit}e{power}").parse().unwrap_or(1.0)))
            .map(|time| (time, plain_label(time, None)))
            .collect(),
    }
}

/// Up to three of the `round` times: those nearest, by ratio, to the shares of the events above.
fn horizons(
    outcomes: &[Outcome],
    mut round: Vec<(f64, String)>,
    [start, end]: [f64; 2],
    unit: Option<TimeUnit>,
) -> Vec<Horizon> {
    let event_times: Vec<f64> = outcomes.iter().rev().filter(|o| o.is_event()).map(|o| o.time).collect();
    round.retain(|&(time, _)| time > start && time <= end && event_times.first().is_some_and(|&first| time >= first));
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

/// Evenly spaced round times, labelled in the unit that suits their length.
fn ticks([start, end]: [f64; 2], intervals: u32, unit: Option<TimeUnit>) -> Vec<(f64, String)> {
    let shown = unit.map(|unit| if end * unit.days() >= 3.0 * 365.25 { TimeUnit::Years } else { unit });
    let scale = unit.zip(shown).map_or(1.0, |(unit, shown)| shown.days() / unit.days());
    let tick = |time: f64| ((time * scale).clamp(start, end), plain_label(time, shown));
    let round = |intervals| number::round_ticks(start / scale, end / scale, intervals);
    // An axis that does not start at 0 can hold only one round time, which gives it no scale.
    Some(round(intervals))
        .filter(|times| times.len() > 1)
        .unwrap_or_else(|| round(2 * intervals))
        .into_iter()
        .map(tick)
        .collect()
}
