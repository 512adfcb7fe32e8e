//! The test of proportional hazards.

use nalgebra::{DMatrix, DVector};

use super::RiskSets;
use crate::survival::{LifeTable, Outcome, StudyDesign, chi_squared_tail};

/// A chi-squared test.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Test {
    pub chi_squared: f64,
    pub degrees_of_freedom: usize,
    pub p_value: f64,
}

/// Grambsch and Therneau's score test of Schoenfeld residuals against time on the Kaplan-Meier scale, for each group
/// of columns. A small p-value says that the group's hazard ratio changes with time. The test does not hold with
/// weights or clusters, so there is none then.
pub fn proportional_hazards(
    outcomes: &[Outcome],
    x: &DMatrix<f64>,
    coefficients: &DVector<f64>,
    groups: &[Vec<usize>],
) -> Vec<Option<Test>> {
    if !StudyDesign::of(outcomes).has_true_likelihood() {
        return vec![None; groups.len()];
    }
    let table = LifeTable::new(outcomes);
    let survival = table.kaplan_meier();
    let times: Vec<f64> =
        outcomes.iter().filter(|o| o.is_event()).map(|o| 1.0 - survival[table.step_before(o.time)]).collect();
    let mean = times.iter().sum::<f64>() / times.len() as f64;
    let time = |event: usize| times[event] - mean;
    let sets = RiskSets::new(outcomes, (x * coefficients).as_slice());
    let (score, mixed) = (sets.score(x, time), sets.information(x, x, time));
    let adjusted = sets
        .information(x, x, |_| 1.0)
        .cholesky()
        .map(|plain| sets.information(x, x, |event| time(event).powi(2)) - &mixed * plain.solve(&mixed));
    let test = |group: &Vec<usize>| {
        let score = score.select_rows(group);
        let variance = adjusted.as_ref()?.select_rows(group).select_columns(group).cholesky()?;
        let chi_squared = Some(score.dot(&variance.solve(&score))).filter(|value| value.is_finite())?;
        Some(Test { chi_squared, degrees_of_freedom: group.len(), p_value: chi_squared_tail(chi_squared, group.len()) })
    };
    groups.iter().map(test).collect()
}
