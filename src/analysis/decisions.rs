//! What acting on the patients at or over a risk threshold would achieve.

use serde::Serialize;

use crate::survival::{Censoring, Outcome, Statistic};

/// The figures at one threshold.
#[derive(Debug, Clone, Serialize)]
pub struct Decision {
    pub threshold: f64,
    /// The net benefit of acting on the model: the true positives, less the false positives weighted by the odds of the
    /// threshold, divided by the number of patients.
    pub model: f64,
    pub model_interval: [f64; 2],
    /// That of acting on everyone.
    pub treat_all: f64,
    /// The share of the patients at or over the threshold.
    pub flagged: f64,
    pub sensitivity: Option<f64>,
    pub specificity: Option<f64>,
    /// The observed risk among those flagged.
    pub positive_predictive_value: Option<f64>,
}

/// Some of the rows: their share of all, and their observed risk. Both have the influence of every row.
struct Part {
    share: Statistic,
    risk: Statistic,
}

impl Part {
    fn new(outcomes: &[Outcome], time: f64, is_member: impl Fn(usize) -> bool + Clone) -> Self {
        let members = || (0..outcomes.len()).filter(|&row| is_member(row));
        let own = Censoring::new(&members().map(|row| outcomes[row]).collect::<Vec<_>>()).risk(time);
        let mut risk = Statistic { value: own.value, influence: vec![0.0; outcomes.len()] };
        members().zip(own.influence).for_each(|(row, influence)| risk.influence[row] = influence);
        Self {
            share: Statistic::mean(outcomes, (0..outcomes.len()).map(|row| f64::from(u8::from(is_member(row))))),
            risk,
        }
    }

    fn net_benefit(&self, threshold: f64) -> Statistic {
        let gain = (self.risk.value - threshold) / (1.0 - threshold);
        self.share.combined(&self.risk, self.share.value * gain, [gain, self.share.value / (1.0 - threshold)])
    }
}

pub fn net_benefit(outcomes: &[Outcome], risks: &[f64], time: f64, threshold: f64) -> Statistic {
    Part::new(outcomes, time, |row| risks[row] >= threshold).net_benefit(threshold)
}

/// `overall_risk` is the observed risk of all the rows by `time`.
pub fn decision(outcomes: &[Outcome], risks: &[f64], time: f64, overall_risk: f64, threshold: f64) -> Decision {
    let [flagged, others] =
        [true, false].map(|is_flagged| Part::new(outcomes, time, |row| (risks[row] >= threshold) == is_flagged));
    let [[true_positive, false_positive], [false_negative, true_negative]] =
        [&flagged, &others].map(|part| [part.risk.value, 1.0 - part.risk.value].map(|risk| part.share.value * risk));
    let share = |some: f64, others: f64| (some + others > 0.0).then(|| some / (some + others));
    let benefit = flagged.net_benefit(threshold).estimate(outcomes);
    Decision {
        threshold,
        model: benefit.value,
        model_interval: benefit.interval(),
        treat_all: (overall_risk - threshold) / (1.0 - threshold),
        flagged: flagged.share.value,
        sensitivity: share(true_positive, false_negative),
        specificity: share(true_negative, false_positive),
        positive_predictive_value: share(true_positive, false_positive),
    }
}
