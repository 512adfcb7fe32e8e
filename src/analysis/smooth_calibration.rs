//! The smooth calibration curve of Austin, Harrell and van Klaveren (2020), and the errors that it shows.
//!
//! The observed risk at each predicted one comes from a Cox model on a three-knot spline of the predicted risk's
//! complementary log-log. A competing event has such a model too, and the two give the cumulative incidence.

use nalgebra::DMatrix;
use serde::Serialize;

use super::risk_groups::quantiles;
use crate::regression::spline::{THREE_KNOTS, curved_term, curved_terms};
use crate::survival::cox::{self, RiskSets};
use crate::survival::{LifeTable, Outcome, Statistic, count_events};

/// With fewer events by the horizon, a curve would be mostly noise.
const MIN_EVENTS: usize = 20;
/// The curve is worked out at this many quantiles of the predicted risk, and is straight between them.
const POINTS: u32 = 200;
/// Risks are kept this far from 0 and 1, where the complementary log-log is infinite.
const RISK_MARGIN: f64 = 1e-6;

#[derive(Debug, Clone, Serialize)]
pub struct SmoothCalibration {
    /// Predicted risks from their 1st to their 99th percentile, each with the observed risk.
    pub curve: Vec<[f64; 2]>,
    /// Of the absolute difference between the two, over the patients: also known as the ICI, E50 and E90.
    pub mean_error: f64,
    pub median_error: f64,
    pub percentile_90_error: f64,
}

pub fn complementary_log_log(risk: f64) -> f64 {
    libm::log(-libm::log1p(-risk.clamp(RISK_MARGIN, 1.0 - RISK_MARGIN)))
}

/// One cause's hazard: its baseline's jumps at their times, and the relative risk at each point of the curve.
struct CauseFit {
    jumps: Vec<(f64, f64)>,
    risks: Vec<f64>,
}

/// `outcomes` have to be censored at the horizon.
pub fn smooth_calibration(outcomes: &[Outcome], risks: &[f64]) -> Option<SmoothCalibration> {
    let mut points = quantiles(risks, outcomes, (0..=POINTS).map(|point| f64::from(point) / f64::from(POINTS)));
    points.dedup();
    if count_events(outcomes) < MIN_EVENTS || points.len() < 2 {
        return None;
    }
    let mut knots: Vec<f64> = quantiles(risks, outcomes, THREE_KNOTS).into_iter().map(complementary_log_log).collect();
    knots.dedup();
    let design = |risks: &[f64]| {
        DMatrix::from_fn(risks.len(), 1 + curved_terms(&knots), |row, term| {
            let value = complementary_log_log(risks[row]);
            term.checked_sub(1).map_or(value - knots[0], |term| curved_term(&knots, term, value))
        })
    };
    let (x, at_points) = (design(risks), design(&points));
    let fit = |outcomes: &[Outcome], may_be_flat: bool| {
        let flat = nalgebra::DVector::zeros(x.ncols());
        let coefficients = cox::fit(outcomes, &x, flat.as_slice(), None)
            .map(|fit| fit.coefficients)
            .ok()
            .or(may_be_flat.then_some(flat))?;
        let baseline = RiskSets::new(outcomes, (&x * &coefficients).as_slice()).baseline();
        let jumps = LifeTable::new(outcomes).times.into_iter().zip(baseline.windows(2).map(|pair| pair[1] - pair[0]));
        Some(CauseFit {
            jumps: jumps.collect(),
            risks: (&at_points * coefficients).iter().map(|&own| libm::exp(own)).collect(),
        })
    };
    let causes =
        [fit(outcomes, false)?, fit(&outcomes.iter().map(|row| row.for_competing_event()).collect::<Vec<_>>(), true)?];
    let observed = cumulative_incidences(&causes);
    let error = |&risk: &f64| {
        let next = points.partition_point(|&point| point < risk).clamp(1, points.len() - 1);
        let along = (risk - points[next - 1]) / (points[next] - points[next - 1]);
        (observed[next - 1] + along * (observed[next] - observed[next - 1]) - risk).abs()
    };
    let errors: Vec<f64> = risks.iter().map(error).collect();
    let (spread, shown) = (quantiles(&errors, outcomes, [0.5, 0.9]), quantiles(risks, outcomes, [0.01, 0.99]));
    Some(SmoothCalibration {
        curve: points
            .iter()
            .zip(&observed)
            .map(|(&x, &y)| [x, y])
            .filter(|[x, _]| (shown[0]..=shown[1]).contains(x))
            .collect(),
        mean_error: Statistic::mean(outcomes, errors.iter().copied()).value,
        median_error: spread[0],
        percentile_90_error: spread[1],
    })
}

/// At each point, the risk of the first cause after all the jumps.
fn cumulative_incidences(causes: &[CauseFit; 2]) -> Vec<f64> {
    let of_cause = |cause: usize| causes[cause].jumps.iter().map(move |&(time, jump)| (time, cause, jump));
    let mut jumps: Vec<_> = of_cause(0).chain(of_cause(1)).collect();
    jumps.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut risks, mut event_free) = (vec![0.0; causes[0].risks.len()], vec![1.0; causes[0].risks.len()]);
    for (_, cause, jump) in jumps {
        for ((risk, event_free), relative_risk) in risks.iter_mut().zip(&mut event_free).zip(&causes[cause].risks) {
            let fall = *event_free * (1.0 - crate::vector_math::exp(-jump * relative_risk));
            (*risk, *event_free) = (*risk + if cause == 0 { fall } else { 0.0 }, *event_free - fall);
        }
    }
    risks
}
