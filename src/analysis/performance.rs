//! How a model does on a sample, beyond the headline figures.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use serde::Serialize;

use super::decisions::{Decision, decision};
use super::risk_groups::{RiskGroup, groups_by, quantiles, risk_groups};
use super::smooth_calibration::{SmoothCalibration, complementary_log_log, smooth_calibration};
use super::subgroups::{Agreement, Subgroup, subgroups};
use crate::cohort::Column;
use crate::model::CohortSummary;
use crate::schema::Field;
use crate::survival::{Censoring, Estimate, Incidence, Outcome, Scores, Status, count_events, cox};

/// A calibration plot has up to the customary ten groups, and fewer where they would have too few events for a steady
/// estimate.
const EVENTS_PER_CALIBRATION_GROUP: usize = 15;
const MIN_CALIBRATION_GROUPS: usize = 3;
const MAX_CALIBRATION_GROUPS: usize = 10;
/// A decision curve runs in equal steps from 0 to a high quantile of the predicted risks. It stops short of 1, where
/// the weight of a false positive is infinite.
const NET_BENEFIT_STEPS: u32 = 40;
const NET_BENEFIT_END_QUANTILE: f64 = 0.99;
const MAX_NET_BENEFIT_THRESHOLD: f64 = 0.9;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Performance {
    pub brier_curve: Vec<BrierPoint>,
    pub calibration: Vec<HorizonCalibration>,
    pub risk_groups: Vec<RiskGroup>,
    pub subgroups: Vec<Subgroup>,
    /// The label of the horizon at which the subgroups' risks are given.
    pub subgroup_horizon: String,
    /// Whether the effect of ln(relative risk) changes with time.
    pub proportional_hazards: Option<cox::Test>,
}

#[derive(Debug, Clone, Serialize)]
pub struct BrierPoint {
    pub time: f64,
    pub brier: f64,
    pub no_covariates: f64,
    pub auc: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct HorizonCalibration {
    pub time: f64,
    pub label: String,
    /// The events by then.
    pub events: usize,
    pub observed_over_expected: Option<f64>,
    /// The Cox coefficient of the predicted risk's complementary log-log, with follow-up cut at the horizon. With a
    /// competing event it is that of ln(relative risk).
    pub slope: Option<f64>,
    pub slope_interval: Option<[f64; 2]>,
    pub smooth: Option<SmoothCalibration>,
    /// By rising predicted risk.
    pub groups: Vec<Agreement>,
    /// The decision curve.
    pub net_benefit: Vec<Decision>,
    /// The same at the user's own thresholds.
    pub thresholds: Vec<Decision>,
}

/// What to work out.
pub struct Plan<'a> {
    pub cohort: &'a CohortSummary,
    /// Labelled times, which have to be among those of the scores.
    pub horizons: &'a [(f64, &'a str)],
    pub thresholds: &'a [f64],
    /// The columns that make subgroups.
    pub by: &'a [(&'a Field, &'a Column)],
}

pub fn performance(scores: &Scores, plan: &Plan<'_>) -> Performance {
    if !scores.has_enough_events() {
        return Performance::default();
    }
    let censoring = Censoring::new(&scores.outcomes);
    let point = |crate::survival::BrierPoint { time, brier, brier_no_covariates: no_covariates }| BrierPoint {
        time,
        brier,
        no_covariates,
        auc: scores.auc(&censoring, time).map(|auc| auc.value),
    };
    let pooled = (!scores.twins.is_empty()).then(|| scores.with_twins_pooled());
    let pooled = pooled.as_ref().unwrap_or(scores);
    let supported = plan.horizons.par_iter().filter(|(time, _)| scores.supports(*time));
    let (main_horizon, main_label) = plan.horizons[plan.horizons.len() / 2];
    Performance {
        brier_curve: scores.brier_curve(&censoring).into_par_iter().map(point).collect(),
        calibration: supported
            .map(|&(time, label)| calibration(scores, pooled, time, label, plan.thresholds))
            .collect(),
        risk_groups: risk_groups(plan.cohort, pooled),
        subgroup_horizon: main_label.to_owned(),
        subgroups: subgroups(plan.by, scores, main_horizon),
        proportional_hazards: cox::slope(&scores.outcomes, &scores.log_risks).and_then(|slope| {
            let x = DMatrix::from_column_slice(scores.log_risks.len(), 1, &scores.log_risks);
            cox::proportional_hazards(&scores.outcomes, &x, &DVector::from_element(1, slope.value), &[vec![0]])[0]
        }),
    }
}

/// Patients are grouped by the `pooled` scores, in which twins have one risk.
fn calibration(scores: &Scores, pooled: &Scores, time: f64, label: &str, thresholds: &[f64]) -> HorizonCalibration {
    let (outcomes, risks) = (&scores.outcomes, pooled.risks_at(time));
    let cut = |&own: &Outcome| {
        if own.time > time { Outcome { time: f64::INFINITY, status: Status::Censored, ..own } } else { own }
    };
    let censored_at_horizon: Vec<Outcome> = outcomes.iter().map(cut).collect();
    let slope = match scores.competing_risk.is_empty() {
        true => cox::slope(
            &censored_at_horizon,
            &scores.risks_at(time).into_iter().map(complementary_log_log).collect::<Vec<_>>(),
        ),
        false => cox::slope(&censored_at_horizon, &scores.log_risks),
    };
    let events = count_events(&censored_at_horizon);
    let count = (events / EVENTS_PER_CALIBRATION_GROUP).clamp(MIN_CALIBRATION_GROUPS, MAX_CALIBRATION_GROUPS);
    let groups = groups_by(pooled, &risks, (1..=count).map(|group| group as f64 / count as f64));
    let (observed, expected) = (Incidence::of(outcomes).risk(time), scores.expected_risk(time).value);
    let highest = quantiles(&risks, outcomes, [NET_BENEFIT_END_QUANTILE])[0].min(MAX_NET_BENEFIT_THRESHOLD);
    let decide = |threshold: f64| decision(outcomes, &risks, time, observed, threshold);
    HorizonCalibration {
        time,
        label: label.to_owned(),
        events,
        observed_over_expected: (expected > 0.0).then(|| observed / expected),
        slope: slope.map(|slope| slope.value),
        slope_interval: slope.map(Estimate::interval),
        smooth: smooth_calibration(&censored_at_horizon, &risks),
        groups: groups
            .iter()
            .filter(|group| !group.rows.is_empty())
            .filter_map(|group| Agreement::new(group, time))
            .collect(),
        net_benefit: (0..=NET_BENEFIT_STEPS)
            .into_par_iter()
            .map(|step| decide(highest * f64::from(step) / f64::from(NET_BENEFIT_STEPS)))
            .collect(),
        thresholds: thresholds.iter().copied().map(decide).collect(),
    }
}
