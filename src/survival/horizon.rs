//! Figures at one time, weighted for censoring.

use super::{LifeTable, Outcome, Z_95, twin_groups};

/// Inverse-probability-of-censoring weights, from a sample's own Kaplan-Meier curve of censoring.
pub struct Censoring<'a> {
    outcomes: &'a [Outcome],
    table: LifeTable,
    uncensored: Vec<f64>,
    /// By row: an event's weight, and 0 for a censored row.
    event_weights: Vec<f64>,
}

impl<'a> Censoring<'a> {
    pub fn new(outcomes: &'a [Outcome]) -> Self {
        let table = LifeTable::of_censoring(outcomes);
        let mut censoring = Self { outcomes, uncensored: table.kaplan_meier(), table, event_weights: Vec::new() };
        let weight = |outcome: &Outcome| if outcome.event { censoring.event_weight(outcome.time) } else { 0.0 };
        censoring.event_weights = outcomes.iter().map(weight).collect();
        censoring
    }

    pub fn event_weight(&self, time: f64) -> f64 {
        1.0 / self.uncensored[self.table.step_before(time)]
    }

    /// For each row, whether it had the event by `time`, and its weight. A row censored by then has weight 0.
    pub fn at(&self, time: f64) -> impl Iterator<Item = (bool, f64)> + Clone {
        let survivors = self.outcomes.partition_point(|outcome| outcome.time > time);
        let survivor = (false, 1.0 / self.uncensored[self.table.step(time)]);
        std::iter::repeat_n(survivor, survivors)
            .chain(self.event_weights[survivors..].iter().map(|&weight| (true, weight)))
    }

    /// Each row's weighted squared error of its predicted survival at `time`.
    pub fn errors(&self, time: f64, survival: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
        self.at(time)
            .zip(survival)
            .map(|((event, weight), survival)| weight * (survival - f64::from(u8::from(!event))).powi(2))
    }

    pub fn brier(&self, time: f64, survival: impl Iterator<Item = f64>) -> f64 {
        self.errors(time, survival).sum::<f64>() / self.outcomes.len() as f64
    }

    /// The chance that a patient with the event by `time` had a lower predicted survival than one without. A pair of
    /// [`twins`](super::Scores::twins) counts as a tie.
    pub fn auc(&self, time: f64, survival: impl Iterator<Item = f64>, twins: &[u32]) -> Option<f64> {
        let weighted = |((event, weight), survival)| WeightedRow { event, weight, survival };
        let rows: Vec<WeightedRow> = self.at(time).zip(survival).map(weighted).collect();
        let mut excess = 0.0;
        for group in twin_groups(twins) {
            let (pairs, ordered) = case_control_pairs(group.iter().map(|&at| rows[at]).collect());
            excess += ordered - pairs / 2.0;
        }
        let (pairs, ordered) = case_control_pairs(rows);
        (pairs > 0.0).then(|| (ordered - excess) / pairs)
    }
}

#[derive(Clone, Copy)]
struct WeightedRow {
    event: bool,
    weight: f64,
    survival: f64,
}

/// The weight of the pairs of a row with the event and one without, and of those in which the first has the lower survival.
fn case_control_pairs(mut rows: Vec<WeightedRow>) -> (f64, f64) {
    rows.retain(|row| row.weight > 0.0);
    rows.sort_by(|a, b| a.survival.total_cmp(&b.survival));
    let (mut cases, mut controls, mut ordered) = (0.0, 0.0, 0.0);
    for tied in rows.chunk_by(|a, b| a.survival == b.survival) {
        let weight_of = |event: bool| tied.iter().filter(|row| row.event == event).map(|row| row.weight).sum::<f64>();
        let (tied_cases, tied_controls) = (weight_of(true), weight_of(false));
        ordered += tied_controls * (cases + tied_cases / 2.0);
        (cases, controls) = (cases + tied_cases, controls + tied_controls);
    }
    (cases * controls, ordered)
}

/// The Kaplan-Meier risk by `time`, and its 95% interval on the log-log scale. `None` if follow-up ends before then.
pub fn observed_risk(outcomes: &[Outcome], time: f64) -> Option<(f64, [f64; 2])> {
    let table = LifeTable::new(outcomes);
    let step = table.step(time);
    let survival = table.kaplan_meier()[step];
    if survival > 0.0 && !outcomes.iter().any(|outcome| outcome.time >= time) {
        return None;
    }
    // With no events, or no survivors, the exact binomial bound stands in for Greenwood's.
    let certain = |rows: usize| libm::pow(0.025, 1.0 / rows as f64);
    let interval = if step == 0 {
        [0.0, 1.0 - certain(outcomes.iter().filter(|outcome| outcome.time >= time).count())]
    } else if survival == 0.0 {
        [certain(super::count_events(outcomes)), 1.0]
    } else {
        let spread = Z_95 * table.greenwood()[step].sqrt() / -libm::log(survival);
        [-spread, spread].map(|shift| 1.0 - libm::pow(survival, libm::exp(shift)))
    };
    Some((1.0 - survival, interval))
}
