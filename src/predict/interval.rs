//! The interval around a patient's figures: how far they would move with another training cohort of the same size.
//!
//! [`Replicates`](crate::model::Replicates) says where the spread of the relative risk comes from. That of the cohort's own
//! hazard is added to it. The interval is even on the scale of ln(-ln(1 - risk)).

use std::array::from_fn;

use serde::Serialize;

use super::cause::Cause;
use super::compiled_forest::{BlockGaps, GroupTotals};
use super::estimate::{RiskCurves, RiskParts};
use super::time_grid::TimeGrid;
use super::window::Window;
use crate::model::{DRAWS, GROUPS};

/// The noise of having few trees is never taken to explain more than this share of the groups' spread.
const MAX_NOISE_SHARE: f64 = 0.7;

/// 95% intervals for one patient.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Interval {
    /// The ends of the interval of the risk, at each time of the timeline.
    pub risk_low: Vec<f64>,
    pub risk_high: Vec<f64>,
    pub relative_risk: [f64; 2],
}

impl Interval {
    /// What an interval is, in words for a clinician.
    pub const MEANING: &str = "An interval shows how far the figure could move had the model been trained on another \
        cohort of the same size. It does not allow for the model's own bias, or for what the model does not know.";
}

/// How one cause's figures for one patient vary between cohorts.
#[derive(Default)]
pub struct Spread {
    /// By group, the change in ln(relative risk).
    changes: [f64; GROUPS],
    /// Its variance, less the noise in those changes, and the forest's part in that.
    variance: f64,
    forest_variance: f64,
    /// What a change in ln(relative risk) does to ln H.
    power: f64,
    shape: f64,
    level_variance: f64,
    design_effect: f64,
    reach: f64,
}

impl Spread {
    /// It is all 0 for a cause without replicates. `value` gives each of the patient's encoded values.
    pub fn new(
        cause: Cause<'_>,
        totals: &GroupTotals,
        parts: &RiskParts,
        value: impl Fn(usize) -> f64,
        gaps: Option<BlockGaps<'_>>,
    ) -> Self {
        let calibration = cause.model.card.calibration.as_ref();
        let Some((c, replicates)) = calibration.and_then(|own| Some((own.coefficients, own.replicates.as_ref()?)))
        else {
            return Self::default();
        };
        let mut additive = [0.0; GROUPS];
        for deviations in &replicates.deviations {
            let known = value(deviations.field as usize);
            if !known.is_nan() {
                deviations.add(known, 1.0, &mut additive);
            } else if let Some((gap, imputer)) =
                gaps.and_then(|own| Some((own.in_field(deviations.field)?, own.imputer)))
            {
                (0..DRAWS).for_each(|draw| deviations.add(imputer.value(gap, draw), 1.0 / DRAWS as f32, &mut additive));
            }
        }
        let trees: f64 = totals.trees.iter().sum();
        let risk = totals.risks.iter().sum::<f64>() / trees;
        let forest: [f64; GROUPS] = from_fn(|group| totals.risks[group] / (totals.trees[group].max(1.0) * risk) - 1.0);
        let mean_square = |values: &[f64; GROUPS]| values.iter().map(|own| own * own).sum::<f64>() / GROUPS as f64;
        // How much one tree varies within its group and its draw.
        let between_draws = parts.draws.as_ref().map_or(0.0, |draws| draws.forest_dispersion);
        let of_one_tree =
            (totals.squares / (trees * risk * risk) - 1.0 - mean_square(&forest) - between_draws).max(0.0);
        let noise = of_one_tree * (GROUPS - 1) as f64 / (trees - GROUPS as f64).max(1.0) / replicates.tilt.powi(2);
        let without_noise = |variance: f64, noise: f64| variance - noise.min(MAX_NOISE_SHARE * variance);
        let mean_additive = additive.iter().sum::<f32>() / GROUPS as f32;
        let changes = from_fn(|group| {
            (c.forest * forest[group] + c.additive * f64::from(additive[group] - mean_additive)) / replicates.tilt
        });
        let of_site = replicates.slope_variance * cause.log_risk(parts).powi(2);
        Self {
            variance: without_noise(mean_square(&changes), c.forest.powi(2) * noise)
                + c.forest.powi(2) * of_one_tree / trees
                + of_site,
            forest_variance: without_noise(mean_square(&forest) / replicates.tilt.powi(2), noise),
            changes,
            power: c.curve_power,
            shape: c.shape,
            level_variance: replicates.level_variance,
            design_effect: replicates.design_effect,
            reach: replicates.reach,
        }
    }

    /// The variance of ln H over the window up to one of its scored times.
    fn of_hazard(&self, grid: &TimeGrid, at: usize) -> f64 {
        let CohortVariance { of_log_hazard, share_of_events } = grid.cohort_variances[at];
        // The shape of the forest's curve rests on the events in the window, and its relative risk on all of them.
        let of_shape = self.shape.powi(2) * self.forest_variance * (1.0 / share_of_events - 1.0).min(MAX_SHAPE_FACTOR);
        self.power.powi(2) * self.variance + of_shape + self.design_effect * of_log_hazard + self.level_variance
    }
}

/// A patient's neighbours have no events at all very early, where the calibration leans on the cohort's curve instead.
const MAX_SHAPE_FACTOR: f64 = 10.0;

/// What the cohort's events within a window say about the variance of its hazard there.
#[derive(Debug, Clone, Copy)]
pub struct CohortVariance {
    of_log_hazard: f64,
    share_of_events: f64,
}

impl CohortVariance {
    /// At each of the window's scored times.
    pub fn in_window(table: &crate::survival::LifeTable, window: &Window) -> Vec<Self> {
        let (mut step, mut sums, all) =
            (window.from.map_or(0, |from| table.step(from)), [0.0; 3], table.events.iter().sum::<f64>());
        let until = |&time: &f64| {
            while table.times.get(step).is_some_and(|&next| next <= time) {
                let (events, at_risk) = (table.events[step], table.at_risk[step]);
                sums = [sums[0] + events, sums[1] + events / at_risk, sums[2] + events / (at_risk * at_risk)];
                step += 1;
            }
            let [events, hazard, variance] = sums;
            Self {
                of_log_hazard: if events > 0.0 { variance / (hazard * hazard) } else { 0.0 },
                share_of_events: events / all.max(1.0),
            }
        };
        window.scored.iter().map(until).collect()
    }
}

/// `spreads` and `grids` have one for each cause.
pub fn interval(spreads: &[Spread], grids: &[TimeGrid], window: &Window, curves: &RiskCurves) -> Interval {
    let (event, competing) = (&spreads[0], spreads.get(1).zip(grids.get(1)));
    let covariance = competing.map_or(0.0, |(other, _)| {
        let products =
            event.changes.iter().zip(&other.changes).map(|(own, other)| own * other).sum::<f64>() / GROUPS as f64;
        let most = (event.variance * other.variance).sqrt();
        event.power * other.power * products.clamp(-most, most)
    });
    let ends = |time: usize| {
        let (risk, at) = (curves.risk[time], window.position(time));
        if risk <= 0.0 || risk >= 1.0 {
            return (risk, risk);
        }
        let mut variance = event.of_hazard(&grids[0], at);
        if let Some((other, grid)) = competing {
            let [by_own, by_other] = sensitivities(risk, curves.competing_risk[time]);
            variance = by_own.powi(2) * variance
                + by_other.powi(2) * other.of_hazard(grid, at)
                + 2.0 * by_own * by_other * covariance;
        }
        let (log_spared, factor) = (libm::log1p(-risk), libm::exp(event.reach * variance.max(0.0).sqrt()));
        ((-libm::expm1(log_spared / factor)).min(risk), (-libm::expm1(log_spared * factor)).max(risk))
    };
    let ((risk_low, risk_high), factor) =
        ((0..curves.risk.len()).map(ends).unzip(), libm::exp(event.reach * event.variance.sqrt()));
    Interval { risk_low, risk_high, relative_risk: [curves.relative_risk / factor, curves.relative_risk * factor] }
}

/// The derivatives of ln(-ln(1 - risk)) by the logarithm of each cause's hazard, were the two hazards proportional.
fn sensitivities(risk: f64, competing_risk: f64) -> [f64; 2] {
    let either = (risk + competing_risk).min(1.0 - 1e-9);
    let (share, of_total) = (risk / (risk + competing_risk), -libm::log1p(-either) * (1.0 - either) / either);
    let scale = risk / ((1.0 - risk) * -libm::log1p(-risk));
    [scale * (1.0 - share + share * of_total), scale * (1.0 - share) * (of_total - 1.0)]
}
