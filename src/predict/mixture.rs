//! Averages the risks of a patient's draws.
//!
//! A draw's thirty or so trees are enough for its relative risk, but too few for a curve, whose early part rests on a
//! handful of events. So the draws share the curve of the whole forest, and each scales it by its own hazard ratio.

use std::array::from_fn;

use fearless_simd::{Level, dispatch};

use super::estimate::{DrawScores, Estimate, RiskRange};
use crate::model::DRAWS;
use crate::vector_math::exp;

/// exp(`scale` × value) for each draw. It is a plain loop, because `map` would not be inlined into vectorised code.
#[inline(always)]
fn exponentials(scale: f64, mut values: [f64; DRAWS]) -> [f64; DRAWS] {
    for value in &mut values {
        *value = exp(scale * *value);
    }
    values
}

#[inline(always)]
fn mean_survival(hazard: f64, ratios: &[f64; DRAWS]) -> f64 {
    exponentials(-hazard, *ratios).iter().sum::<f64>() / DRAWS as f64
}

#[inline(always)]
fn ratios(log_ratios: &[f64; DRAWS]) -> [f64; DRAWS] {
    exponentials(1.0, *log_ratios)
}

/// The ln(relative risk) whose risk, by the time that the cohort's cumulative hazard is `reference_hazard`, is the mean
/// of the draws' risks. A plain mean of relative risks would hold only at time 0, and would overrate an uncertain patient.
pub fn mixed_log_risk(log_risks: &[f64; DRAWS], reference_hazard: f64) -> f64 {
    let risks = dispatch!(Level::new(), _ => ratios(log_risks));
    // The lowest draw is taken out of the exponentials, which could otherwise all vanish.
    let lowest = risks.iter().copied().fold(f64::INFINITY, f64::min);
    let survival = dispatch!(Level::new(), _ => mean_survival(reference_hazard, &from_fn(|draw| risks[draw] - lowest)));
    libm::log(lowest - libm::log(survival) / reference_hazard)
}

/// The cumulative hazard of the average draw, from -ln of the draws' mean survival.
///
/// A mixture's hazard falls behind, as its high-risk members have their events first. This undoes that, exactly so for
/// risks with a gamma distribution. Otherwise the draws would be mixed twice: by the forest, and after calibration.
#[inline(always)]
pub fn unmix_hazard(mixed: f64, draws: &DrawScores) -> f64 {
    if draws.forest_dispersion > f64::EPSILON {
        libm::expm1(draws.forest_dispersion * mixed) / draws.forest_dispersion
    } else {
        mixed
    }
}

/// Replaces the curves by the mean over the draws, each of which scales the cumulative hazard by its own ratio.
pub fn write_mixture(estimate: &mut Estimate, log_ratios: &[f64; DRAWS]) {
    let ratios = ratios(log_ratios);
    estimate.widest_range = widest_range(estimate.cumulative_hazard.iter().copied(), ratios);
    let Estimate { survival, cumulative_hazard: hazards, .. } = estimate;
    dispatch!(Level::new(), _ => {
        for (survival, &hazard) in survival.iter_mut().zip(&*hazards) {
            *survival = mean_survival(hazard, &ratios);
        }
    });
    hazards.iter_mut().zip(&*survival).for_each(|(hazard, &survival)| *hazard = 0.0 - libm::log(survival));
}

/// An uncalibrated forest's curve is the mean of the draws' already, so only their range is left to find.
pub fn uncalibrated_range(estimate: &Estimate, draws: &DrawScores) -> Option<RiskRange> {
    let hazard = |&survival: &f64| unmix_hazard(-libm::log(survival), draws);
    let log_ratios = draws.forest_log_risks.map(|own| f64::from(own) - estimate.log_risk);
    widest_range(estimate.survival.iter().map(hazard), ratios(&log_ratios))
}

fn widest_range(hazards: impl Iterator<Item = f64>, mut ratios: [f64; DRAWS]) -> Option<RiskRange> {
    ratios.sort_unstable_by(f64::total_cmp);
    let range = |(time, hazard): (usize, f64)| RiskRange {
        time,
        low: 1.0 - exp(-hazard * ratios[1]),
        high: 1.0 - exp(-hazard * ratios[DRAWS - 2]),
    };
    hazards.enumerate().map(range).max_by(|a, b| (a.high - a.low).total_cmp(&(b.high - b.low)))
}
