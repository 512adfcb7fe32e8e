//! How a model does within each level, or each third, of a column.

use rayon::prelude::*;
use serde::Serialize;

use super::groups::groups;
use crate::cohort::Column;
use crate::schema::Field;
use crate::survival::{Estimate, Scores, chi_squared_tail, count_events, observed_risk};

/// A number makes subgroups by its tertiles, and a category by its levels. Any beyond so many are taken together.
const RANGES: u32 = 3;
const MAX_LEVELS: usize = 200;
/// A subgroup is clearly off if observed and predicted risk differ by this factor, and by more than chance would give in
/// any of the subgroups once in so many studies.
const MIN_FACTOR_OFF: f64 = 1.2;
const FALSE_ALARM_CHANCE: f64 = 0.05;

/// Predicted and observed risk in some rows.
#[derive(Debug, Clone, Serialize)]
pub struct Agreement {
    pub rows: usize,
    pub expected: f64,
    pub observed: f64,
    pub observed_interval: [f64; 2],
}

#[derive(Debug, Clone, Serialize)]
pub struct Subgroup {
    pub field: String,
    pub group: String,
    pub rows: usize,
    pub events: usize,
    pub concordance: Option<f64>,
    pub concordance_interval: Option<[f64; 2]>,
    /// At the `subgroup_horizon`.
    pub risk: Option<Agreement>,
    pub observed_over_expected: Option<f64>,
    pub observed_over_expected_interval: Option<[f64; 2]>,
    /// Whether the predicted risk is wrong here by more than chance explains.
    pub is_clearly_off: bool,
}

impl Agreement {
    /// `None` if none of the rows is followed until `time`.
    pub fn new(scores: &Scores, time: f64) -> Option<Self> {
        let (observed, observed_interval) = observed_risk(&scores.outcomes, time)?;
        Some(Self { rows: scores.rows.len(), expected: scores.expected_risk(time).value, observed, observed_interval })
    }

    /// The chance of so large a difference, were the predicted risk right. It is read off the observed risk's interval.
    fn p_value(&self) -> f64 {
        let scale = |risk: f64| libm::log(-libm::log1p(-risk.clamp(1e-9, 1.0 - 1e-9)));
        if self.observed == 0.0 {
            // The interval ends at the risk under which no event has a chance of 1 in 40.
            return 2.0 * libm::pow(0.025, libm::exp(scale(self.expected) - scale(self.observed_interval[1])));
        }
        let end = self.observed_interval[usize::from(self.expected > self.observed)];
        let z =
            crate::survival::Z_95 * (scale(self.expected) - scale(self.observed)) / (scale(end) - scale(self.observed));
        if z.is_finite() && self.observed < 1.0 { chi_squared_tail(z * z, 1) } else { 1.0 }
    }
}

/// The columns have a value for each row of the cohort that `scores` are from.
pub fn subgroups(columns: &[(&Field, &Column)], scores: &Scores, time: f64) -> Vec<Subgroup> {
    let mut found: Vec<Subgroup> =
        columns.par_iter().flat_map_iter(|&(field, column)| of_column(field, column, scores, time)).collect();
    let least_p = FALSE_ALARM_CHANCE / found.len() as f64;
    for subgroup in &mut found {
        let is_far = subgroup
            .observed_over_expected
            .is_some_and(|ratio| !(1.0 / MIN_FACTOR_OFF..MIN_FACTOR_OFF).contains(&ratio));
        subgroup.is_clearly_off = is_far && subgroup.risk.as_ref().is_some_and(|risk| risk.p_value() < least_p);
    }
    found
}

fn of_column(field: &Field, column: &Column, scores: &Scores, time: f64) -> Vec<Subgroup> {
    let groups = groups(field, column, RANGES, MAX_LEVELS);
    let of_value: Vec<usize> = column
        .values
        .iter()
        .map(|&value| groups.iter().position(|group| group.holds(value)).unwrap_or(groups.len()))
        .collect();
    let labels = groups.iter().map(|group| group.label.as_str()).chain(["other levels", "missing"]);
    let of_row: Vec<usize> = scores
        .rows
        .iter()
        .map(|&row| of_value.get(column.ranks[row as usize] as usize).copied().unwrap_or(groups.len() + 1))
        .collect();
    let subgroup = |(number, label): (usize, &str)| {
        let mut part = Some(scores.filter(|at| of_row[at] == number)).filter(|part| !part.rows.is_empty())?;
        // Within one centre, the rows are all that there is to count.
        if part.outcomes.iter().all(|row| row.cluster == part.outcomes[0].cluster) {
            part.outcomes.iter_mut().for_each(|row| row.cluster = None);
        }
        let concordance =
            part.has_enough_events().then(|| part.harrell()).flatten().map(|own| own.estimate(&part.outcomes));
        let risk = Agreement::new(&part, time);
        let with_ratio = risk.as_ref().filter(|risk| risk.expected > 0.0);
        Some(Subgroup {
            field: field.name.clone(),
            group: label.to_owned(),
            rows: part.rows.len(),
            events: count_events(&part.outcomes),
            concordance: concordance.map(|estimate| estimate.value),
            concordance_interval: concordance.map(Estimate::unit_interval),
            observed_over_expected: with_ratio.map(|risk| risk.observed / risk.expected),
            observed_over_expected_interval: with_ratio
                .map(|risk| risk.observed_interval.map(|end| end / risk.expected)),
            is_clearly_off: false,
            risk,
        })
    };
    labels.enumerate().filter_map(subgroup).collect()
}
