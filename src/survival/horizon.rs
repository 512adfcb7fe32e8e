//! Figures at one time, weighted for censoring.
//!
//! By a given time, some rows' status is known: they have had one of the events, or are still followed. Those rows are
//! weighted so that they stand for everyone. A row that had an event at time t gets its share of the fall of the
//! Kaplan-Meier curve there, and those still followed share what is left of it. Without delayed entry, these are the
//! usual weights of one over the chance of not having been censored.

use super::{Estimate, LifeTable, Outcome, Statistic, Status, count_events, twin_groups};

/// A sample's weights for censoring and for delayed entry.
pub struct Censoring<'a> {
    outcomes: &'a [Outcome],
    /// Of either event, with its Kaplan-Meier curve.
    table: LifeTable,
    event_free: Vec<f64>,
    /// By row, the table's steps at its entry and at its exit.
    steps: Vec<[u32; 2]>,
    /// By row, its weight once it has had either event, and 0 for a censored row.
    ended_weights: Vec<f64>,
}

/// What is known of one row at a time.
#[derive(Clone, Copy)]
pub struct KnownStatus {
    /// A row with a competing event is known not to be a case.
    pub is_case: bool,
    /// The rows' weights add up to 1. It is 0 for a row that was censored before then, or had not yet entered.
    pub weight: f64,
}

impl<'a> Censoring<'a> {
    pub fn new(outcomes: &'a [Outcome]) -> Self {
        let table = LifeTable::of_any_event(outcomes);
        let event_free = table.kaplan_meier();
        let steps = table.steps_of(outcomes);
        let ended_weight = |(outcome, &[_, exit]): (&Outcome, &[u32; 2])| match outcome.status {
            Status::Censored => 0.0,
            _ => outcome.weight * event_free[exit as usize - 1] / table.at_risk[exit as usize - 1],
        };
        let ended_weights = outcomes.iter().zip(&steps).map(ended_weight).collect();
        Self { outcomes, table, event_free, steps, ended_weights }
    }

    pub fn outcomes(&self) -> &'a [Outcome] {
        self.outcomes
    }

    /// One over the chance of being under observation at the time of one of the events.
    pub fn event_weight(&self, time: f64) -> f64 {
        let before = self.table.step_before(time);
        self.outcomes.len() as f64 * self.event_free[before] / self.table.at_risk[before]
    }

    /// The rows whose follow-up ends after `time`, and the weight of those among them that have entered by then.
    fn followed_beyond(&self, time: f64) -> (&'a [Outcome], f64) {
        let later = &self.outcomes[..self.outcomes.partition_point(|outcome| outcome.time > time)];
        let entered = later.iter().filter(|outcome| outcome.entry <= time);
        (later, entered.map(|outcome| outcome.weight).sum::<f64>().max(f64::MIN_POSITIVE))
    }

    /// Each row's status at `time`.
    pub fn at(&self, time: f64) -> impl Iterator<Item = KnownStatus> + Clone {
        let (later, followed) = self.followed_beyond(time);
        let share = self.event_free[self.table.step(time)] / followed;
        let of_later = move |outcome: &Outcome| KnownStatus {
            is_case: false,
            weight: if outcome.entry <= time { outcome.weight * share } else { 0.0 },
        };
        let ended = self.outcomes[later.len()..].iter().zip(&self.ended_weights[later.len()..]);
        later
            .iter()
            .map(of_later)
            .chain(ended.map(|(outcome, &weight)| KnownStatus { is_case: outcome.is_event(), weight }))
    }

    /// The sum of `terms`, each of which is a row's weight at `time` times some value. A row's influence includes the way
    /// in which it changes the other rows' weights.
    pub fn sum(&self, time: f64, mut terms: Vec<f64>) -> Statistic {
        let (last, (later, followed)) = (self.table.step(time), self.followed_beyond(time));
        let mut by_step = vec![0.0; last + 1];
        terms.iter().zip(&self.steps).skip(later.len()).for_each(|(term, &[_, exit])| by_step[exit as usize] += term);
        let of_followed: f64 = terms[..later.len()].iter().sum();
        // By step: what an event there takes from the later terms, and what being at risk there takes from all of them.
        let (mut of_event, mut of_exposure, mut value) = (vec![0.0; last + 1], vec![0.0; last + 1], of_followed);
        for step in (1..=last).rev() {
            let (events, at_risk) = (self.table.events[step - 1], self.table.at_risk[step - 1]);
            of_event[step] = if at_risk > events { value / (at_risk - events) } else { 0.0 };
            of_exposure[step] = (by_step[step] - events * of_event[step]) / at_risk;
            value += by_step[step];
        }
        (1..=last).for_each(|step| of_exposure[step] += of_exposure[step - 1]);
        for ((term, outcome), steps) in terms.iter_mut().zip(self.outcomes).zip(&self.steps) {
            let [entry, exit] = steps.map(|step| last.min(step as usize));
            let at_the_end = match outcome.status {
                _ if outcome.is_followed_beyond(time) => of_followed / followed,
                Status::Competing | Status::Event if outcome.time <= time => of_event[exit],
                _ => 0.0,
            };
            *term -= outcome.weight * (of_exposure[exit] - of_exposure[entry] + at_the_end);
        }
        Statistic { value, influence: terms }
    }

    /// The Aalen-Johansen risk by `time`.
    pub fn risk(&self, time: f64) -> Statistic {
        self.sum(time, self.at(time).map(|row| if row.is_case { row.weight } else { 0.0 }).collect())
    }

    /// Each row's weighted squared error, given its predicted chance of being without the event at `time`.
    pub fn errors(&self, time: f64, without_event: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
        let error =
            |(row, chance): (KnownStatus, f64)| row.weight * (chance - f64::from(u8::from(!row.is_case))).powi(2);
        self.at(time).zip(without_event).map(error)
    }

    pub fn brier(&self, time: f64, without_event: impl Iterator<Item = f64>) -> Statistic {
        self.sum(time, self.errors(time, without_event).collect())
    }

    /// The chance that a patient with the event by `time` was given a higher risk than one without. A pair of
    /// [`twins`](super::Scores::twins) counts as a tie.
    pub fn auc(&self, time: f64, without_event: impl Iterator<Item = f64>, twins: &[u32]) -> Option<Statistic> {
        let rows: Vec<(KnownStatus, f64)> = self.at(time).zip(without_event).collect();
        let mut ordered = vec![0.0; rows.len()];
        let [controls, cases] = add_ordered_pairs(&rows, (0..rows.len()).collect(), 1.0, &mut ordered);
        for group in twin_groups(twins) {
            let weights = add_ordered_pairs(&rows, group.clone(), -1.0, &mut ordered);
            group.iter().for_each(|&at| ordered[at] += weights[usize::from(!rows[at].0.is_case)] / 2.0);
        }
        let pairs = Some(cases * controls).filter(|&pairs| pairs > 0.0)?;
        let value = rows.iter().zip(&ordered).map(|((row, _), own)| row.weight * own).sum::<f64>() / (2.0 * pairs);
        let term = |((row, _), own): (&(KnownStatus, f64), f64)| {
            row.weight * (own - value * if row.is_case { controls } else { cases }) / pairs
        };
        Some(Statistic { value, ..self.sum(time, rows.iter().zip(ordered).map(term).collect()) })
    }
}

/// Among some `members` of the rows, adds to each one's `ordered` the weight of the other status with which it is in the
/// right order, times `sign`. Returns the weights of the members who are controls, and who are cases.
fn add_ordered_pairs(rows: &[(KnownStatus, f64)], mut members: Vec<usize>, sign: f64, ordered: &mut [f64]) -> [f64; 2] {
    members.retain(|&at| rows[at].0.weight > 0.0);
    members.sort_by(|&a, &b| rows[a].1.total_cmp(&rows[b].1));
    let weights_of = |some: &[usize]| {
        let mut weights = [0.0; 2];
        some.iter().for_each(|&at| weights[usize::from(rows[at].0.is_case)] += rows[at].0.weight);
        weights
    };
    let (all, mut riskier) = (weights_of(&members), [0.0; 2]);
    for tied in members.chunk_by(|&a, &b| rows[a].1 == rows[b].1) {
        let [controls, cases] = weights_of(tied);
        let [of_control, of_case] = [riskier[1] + cases / 2.0, all[0] - riskier[0] - controls / 2.0];
        tied.iter().for_each(|&at| ordered[at] += sign * if rows[at].0.is_case { of_case } else { of_control });
        riskier = [riskier[0] + controls, riskier[1] + cases];
    }
    all
}

/// The observed risk by `time`, and its 95% interval on the log-log scale. `None` if nobody is followed until then.
pub fn observed_risk(outcomes: &[Outcome], time: f64) -> Option<(f64, [f64; 2])> {
    let censoring = Censoring::new(outcomes);
    let at_risk = outcomes.iter().filter(|outcome| outcome.is_at_risk(time)).count();
    if at_risk == 0 && censoring.event_free[censoring.table.step(time)] > 0.0 {
        return None;
    }
    let Estimate { value: risk, error, reach } = censoring.risk(time).estimate(outcomes);
    // With no events, or nothing but events, the exact binomial bound stands in for the jackknife's.
    let certain = |rows: usize| libm::pow(0.025, 1.0 / rows as f64);
    Some(if risk == 0.0 {
        (0.0, [0.0, 1.0 - certain(at_risk)])
    } else if risk > 1.0 - 1e-12 {
        (1.0, [certain(count_events(outcomes)), 1.0])
    } else {
        let spread = reach * error / ((1.0 - risk) * -libm::log1p(-risk));
        (risk, [-spread, spread].map(|shift| 1.0 - libm::pow(1.0 - risk, libm::exp(shift))))
    })
}
