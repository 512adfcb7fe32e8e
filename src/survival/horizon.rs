//! Figures at one time, weighted for censoring.

use super::{LifeTable, Outcome, Z_95};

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

    /// The chance that a patient with the event by `time` had a lower predicted survival than one without.
    pub fn auc(&self, time: f64, survival: impl Iterator<Item = f64>) -> Option<f64> {
        let mut rows: Vec<((bool, f64), f64)> =
            self.at(time).zip(survival).filter(|((_, weight), _)| *weight > 0.0).collect();
        rows.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (mut cases, mut controls, mut ordered) = (0.0, 0.0, 0.0);
        for tied in rows.chunk_by(|a, b| a.1 == b.1) {
            let weight_of = |event: bool| tied.iter().filter(|row| row.0.0 == event).map(|row| row.0.1).sum::<f64>();
            let (tied_cases, tied_controls) = (weight_of(true), weight_of(false));
            ordered += tied_controls * (cases + tied_cases / 2.0);
            (cases, controls) = (cases + tied_cases, controls + tied_controls);
        }
        (cases > 0.0 && controls > 0.0).then(|| ordered / (cases * controls))
    }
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
