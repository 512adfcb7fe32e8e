//! Finds when a patient's risk reaches a half.

use super::window::Window;
use crate::survival::LifeTable;

/// The most times that one round of the search tries. A round costs about as much as 100 times do.
const TIMES_IN_ROUND: usize = 40;

/// The first of the table's event times at which the risk is a half or more, if there is one. `risks` are at the window's
/// times, which include the end of follow-up, and `risks_at` gives those at any others.
pub fn median_time(
    table: &LifeTable,
    window: &Window,
    risks: &[f64],
    mut risks_at: impl FnMut(&[f64]) -> Vec<f64>,
) -> Option<f64> {
    let known = |reached: bool| window.times.iter().zip(risks).filter(move |(_, risk)| (**risk >= 0.5) == reached);
    let reached = known(true).map(|(&time, _)| time).reduce(f64::min)?;
    let short = known(false).map(|(&time, _)| time).chain(window.from).fold(f64::NEG_INFINITY, f64::max);
    // The last candidate is always known to have reached a half.
    let mut candidates = table.times.get(table.step(short)..table.step(reached))?;
    while let [earlier @ .., _] = candidates
        && !earlier.is_empty()
    {
        let stride = candidates.len().div_ceil(TIMES_IN_ROUND);
        let tried: Vec<f64> = earlier.iter().copied().skip(stride - 1).step_by(stride).collect();
        let first = stride * risks_at(&tried).partition_point(|&risk| risk < 0.5);
        candidates = &candidates[first..candidates.len().min(first + stride)];
    }
    candidates.first().copied()
}
