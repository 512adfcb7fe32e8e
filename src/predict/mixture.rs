//! Averages the risks of a patient's draws.
//!
//! A draw's thirty or so trees are enough for its relative risk, but too few for a curve, whose early part rests on a
//! handful of events. So the draws share the curve of the whole forest, and each scales it by its own hazard ratio.

use std::array::from_fn;

use fearless_simd::dispatch;

use super::estimate::{DrawScores, Estimate};
use crate::model::DRAWS;
use crate::vector_math::exp;
use crate::vectors;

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
    let risks = dispatch!(vectors::level(), _ => ratios(log_risks));
    // The lowest draw is taken out of the exponentials, which could otherwise all vanish.
    let lowest = risks.iter().copied().fold(f64::INFINITY, f64::min);
    let survival =
        dispatch!(vectors::level(), _ => mean_survival(reference_hazard, &from_fn(|draw| risks[draw] - lowest)));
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

/// Writes the curves of the mean over the draws, each of which scales the estimate's hazard by its own ratio.
pub fn write_mixture(estimate: &mut Estimate, log_ratios: &[f64; DRAWS]) {
    let (ratios, Estimate { survival, cumulative_hazard, hazard, draw_ratios, .. }) = (ratios(log_ratios), estimate);
    *draw_ratios = Some(ratios);
    dispatch!(vectors::level(), _ => {
        for (survival, &hazard) in survival.iter_mut().zip(&*hazard) {
            *survival = mean_survival(hazard, &ratios);
        }
    });
    cumulative_hazard.clear();
    cumulative_hazard.extend(survival.iter().map(|&survival| 0.0 - libm::log(survival)));
}

/// An uncalibrated forest's curve is the mean of the draws' already, so it is only taken apart into theirs.
pub fn separate_draws(estimate: &mut Estimate, draws: &DrawScores) {
    estimate.ensure_hazard();
    estimate.hazard.iter_mut().for_each(|hazard| *hazard = unmix_hazard(*hazard, draws));
    estimate.draw_ratios = Some(ratios(&draws.forest_log_risks.map(|own| f64::from(own) - estimate.log_risk)));
}

/// The second lowest and the second highest of the draws' values.
pub fn draw_range<const COUNT: usize>(values: [f64; COUNT]) -> [f64; 2] {
    let (mut lowest, mut highest) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
    for value in values {
        lowest = [lowest[0].min(value), lowest[1].min(lowest[0].max(value))];
        highest = [highest[0].max(value), highest[1].max(highest[0].min(value))];
    }
    [lowest[1], highest[1]]
}

/// The risks that two ratios make of a cumulative hazard.
pub fn draw_risks(hazard: f64, ratios: [f64; 2]) -> [f64; 2] {
    ratios.map(|ratio| 1.0 - exp(-hazard.max(0.0) * ratio))
}
