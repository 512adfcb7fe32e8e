//! How a model does on a sample, beyond the headline figures.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use serde::Serialize;

use super::groups::groups;
use crate::cohort::Cohort;
use crate::model::Card;
use crate::survival::{Censoring, Estimate, LifeTable, Outcome, Scores, count_events, cox, observed_risk};

/// Risk groups end at these shares of the rows, which lose the least information (Cox, 1957).
const RISK_GROUPS: [(f64, &str); 4] =
    [(0.16, "Lowest 16%"), (0.5, "Next 34%"), (0.84, "Upper 34%"), (1.0, "Highest 16%")];
/// A plotted curve has this many steps, which is enough for it to look continuous.
const CURVE_POINTS: u32 = 120;
/// A calibration plot has up to the customary ten groups, and fewer where they would have too few events for a steady
/// Kaplan-Meier estimate.
const EVENTS_PER_CALIBRATION_GROUP: usize = 15;
const MIN_CALIBRATION_GROUPS: usize = 3;
const MAX_CALIBRATION_GROUPS: usize = 10;
/// A decision curve runs in equal steps from 0 to a high quantile of the predicted risks. It stops short of 1, where
/// the weight of a false positive is infinite.
const NET_BENEFIT_STEPS: u32 = 40;
const NET_BENEFIT_END_QUANTILE: f64 = 0.99;
const MAX_NET_BENEFIT_THRESHOLD: f64 = 0.9;
/// Risks are kept this far from 0 and 1, where the complementary log-log is infinite.
const RISK_MARGIN: f64 = 1e-6;
/// A number makes subgroups by its tertiles, and a category by its commonest levels.
const SUBGROUP_RANGES: u32 = 3;
const MAX_SUBGROUP_LEVELS: usize = 8;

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
    pub observed_over_expected: Option<f64>,
    /// The Cox coefficient of the predicted risk's complementary log-log, with follow-up cut at the horizon.
    pub slope: Option<f64>,
    pub slope_interval: Option<[f64; 2]>,
    /// By rising predicted risk.
    pub groups: Vec<Agreement>,
    pub net_benefit: Vec<NetBenefit>,
}

/// Predicted and Kaplan-Meier risk in some rows.
#[derive(Debug, Clone, Serialize)]
pub struct Agreement {
    pub rows: usize,
    pub expected: f64,
    pub observed: f64,
    pub observed_interval: [f64; 2],
}

/// One point of a decision curve. The net benefit of treating the patients at or over a risk threshold is the true
/// positives, less the false positives weighted by the odds of the threshold, divided by the number of patients.
#[derive(Debug, Clone, Serialize)]
pub struct NetBenefit {
    pub threshold: f64,
    pub model: f64,
    pub treat_all: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct RiskGroup {
    pub label: &'static str,
    pub rows: usize,
    pub events: usize,
    /// Times with the Kaplan-Meier survival, and with the mean predicted survival.
    pub observed: Vec<[f64; 2]>,
    pub predicted: Vec<[f64; 2]>,
    /// At the times of the model's `at_risk`.
    pub at_risk: Vec<usize>,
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
}

/// `horizons` have to be among the times of the scores. `by` are the fields that make subgroups.
pub fn performance(
    card: &Card,
    cohort: &Cohort,
    scores: &Scores,
    horizons: &[(f64, &str)],
    by: &[usize],
) -> Performance {
    if !scores.has_enough_events() {
        return Performance::default();
    }
    let censoring = Censoring::new(&scores.outcomes);
    let point = |crate::survival::BrierPoint { time, brier, brier_no_covariates: no_covariates }| BrierPoint {
        time,
        brier,
        no_covariates,
        auc: scores.auc(&censoring, time),
    };
    let pooled = (!scores.twins.is_empty()).then(|| scores.with_twins_pooled());
    let pooled = pooled.as_ref().unwrap_or(scores);
    let supported = horizons.par_iter().filter(|(time, _)| scores.supports(*time));
    let (main_horizon, main_label) = horizons[horizons.len() / 2];
    Performance {
        brier_curve: scores.brier_curve(&censoring).into_par_iter().map(point).collect(),
        calibration: supported.map(|&(time, label)| calibration(scores, pooled, time, label)).collect(),
        risk_groups: risk_groups(card, pooled),
        subgroup_horizon: main_label.to_owned(),
        subgroups: by.par_iter().flat_map_iter(|&field| subgroups(cohort, scores, field, main_horizon)).collect(),
        proportional_hazards: cox::slope(&scores.outcomes, &scores.log_risks).and_then(|slope| {
            let x = DMatrix::from_column_slice(scores.log_risks.len(), 1, &scores.log_risks);
            cox::proportional_hazards(&scores.outcomes, &x, &DVector::from_element(1, slope.value), &[vec![0]])[0]
        }),
    }
}

/// The bounds of groups of values that end at the given shares. Tied values stay together, so a group can be empty.
fn bounds(values: &[f64], shares: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let ends = shares.map(|share| sorted[((share * sorted.len() as f64).ceil() as usize).clamp(1, sorted.len()) - 1]);
    [f64::NEG_INFINITY].into_iter().chain(ends).collect()
}

/// The agreement among the rows whose predicted risk is `chosen`.
fn agreement(outcomes: &[Outcome], risks: &[f64], time: f64, chosen: impl Fn(f64) -> bool) -> Option<Agreement> {
    let (outcomes, risks): (Vec<Outcome>, Vec<f64>) =
        outcomes.iter().zip(risks).filter(|(_, risk)| chosen(**risk)).unzip();
    let (observed, observed_interval) = observed_risk(&outcomes, time)?;
    Some(Agreement {
        rows: risks.len(),
        expected: risks.iter().sum::<f64>() / risks.len() as f64,
        observed,
        observed_interval,
    })
}

fn risks_at(scores: &Scores, time: f64) -> Vec<f64> {
    scores.survival_at(time).map(|survival| 1.0 - survival).collect()
}

/// Patients are grouped by the `pooled` scores, in which twins have one risk.
fn calibration(scores: &Scores, pooled: &Scores, time: f64, label: &str) -> HorizonCalibration {
    let (outcomes, risks) = (&scores.outcomes, risks_at(pooled, time));
    let censored_at_horizon: Vec<Outcome> = outcomes
        .iter()
        .map(|&own| if own.time > time { Outcome { time: f64::INFINITY, event: false } } else { own })
        .collect();
    let cloglog: Vec<f64> = risks_at(scores, time)
        .iter()
        .map(|risk| libm::log(-libm::log1p(-risk.clamp(RISK_MARGIN, 1.0 - RISK_MARGIN))))
        .collect();
    let slope = cox::slope(&censored_at_horizon, &cloglog);
    let count = (count_events(&censored_at_horizon) / EVENTS_PER_CALIBRATION_GROUP)
        .clamp(MIN_CALIBRATION_GROUPS, MAX_CALIBRATION_GROUPS);
    let limits = bounds(&risks, (1..=count).map(|group| group as f64 / count as f64));
    let whole = agreement(outcomes, &risks, time, |_| true).filter(|whole| whole.expected > 0.0);
    let highest = bounds(&risks, [NET_BENEFIT_END_QUANTILE].into_iter())[1].min(MAX_NET_BENEFIT_THRESHOLD);
    let benefit = |threshold: f64| {
        let treating = |least: f64| {
            let treated: Vec<Outcome> =
                outcomes.iter().zip(&risks).filter(|(_, risk)| **risk >= least).map(|(&own, _)| own).collect();
            let table = LifeTable::new(&treated);
            let survival = table.kaplan_meier()[table.step(time)];
            treated.len() as f64 / outcomes.len() as f64 * (1.0 - survival - survival * threshold / (1.0 - threshold))
        };
        NetBenefit { threshold, model: treating(threshold), treat_all: treating(f64::NEG_INFINITY) }
    };
    HorizonCalibration {
        time,
        label: label.to_owned(),
        observed_over_expected: whole.map(|whole| whole.observed / whole.expected),
        slope: slope.map(|slope| slope.value),
        slope_interval: slope.map(Estimate::interval),
        groups: limits
            .windows(2)
            .filter_map(|pair| agreement(outcomes, &risks, time, |risk| risk > pair[0] && risk <= pair[1]))
            .collect(),
        net_benefit: (0..=NET_BENEFIT_STEPS)
            .into_par_iter()
            .map(|step| benefit(highest * f64::from(step) / f64::from(NET_BENEFIT_STEPS)))
            .collect(),
    }
}

/// The Kaplan-Meier curve at evenly spaced times up to `end`, for as long as anyone is followed.
pub fn kaplan_meier_points(outcomes: &[Outcome], end: f64) -> Vec<[f64; 2]> {
    let table = LifeTable::new(outcomes);
    let (survival, longest) = (table.kaplan_meier(), outcomes.first().map_or(-1.0, |outcome| outcome.time));
    let times = (0..=CURVE_POINTS).map(|point| end * f64::from(point) / f64::from(CURVE_POINTS));
    times.take_while(|&time| time <= longest).map(|time| [time, survival[table.step(time)]]).collect()
}

/// The mean predicted survival at each of the scores' times.
pub fn mean_curve(scores: &Scores) -> Vec<[f64; 2]> {
    scores.times.iter().map(|&time| [time, scores.survival_at(time).sum::<f64>() / scores.rows.len() as f64]).collect()
}

fn risk_groups(card: &Card, scores: &Scores) -> Vec<RiskGroup> {
    let limits = bounds(&scores.log_risks, RISK_GROUPS.iter().map(|&(share, _)| share));
    let group = |(pair, (_, label)): (&[f64], (f64, &'static str))| {
        let part = scores.filter(|at| scores.log_risks[at] > pair[0] && scores.log_risks[at] <= pair[1]);
        let followed = |time: f64| part.outcomes.partition_point(|outcome| outcome.time >= time);
        (!part.rows.is_empty()).then(|| RiskGroup {
            label,
            rows: part.rows.len(),
            events: count_events(&part.outcomes),
            observed: kaplan_meier_points(&part.outcomes, card.cohort.reliable_end),
            predicted: mean_curve(&part),
            at_risk: card.cohort.at_risk.iter().map(|tick| followed(tick.time)).collect(),
        })
    };
    limits.windows(2).zip(RISK_GROUPS).filter_map(group).collect()
}

fn subgroups(cohort: &Cohort, scores: &Scores, field: usize, time: f64) -> Vec<Subgroup> {
    let (known, column) = (&cohort.fields[field], &cohort.columns[field]);
    let subgroup = |label: &str, holds: &dyn Fn(f64) -> bool| {
        let part = scores.filter(|at| holds(column.value(scores.rows[at] as usize)));
        let concordance = part.has_enough_events().then(|| part.harrell()).flatten().map(|c| c.estimate());
        Subgroup {
            field: known.name.clone(),
            group: label.to_owned(),
            rows: part.rows.len(),
            events: count_events(&part.outcomes),
            concordance: concordance.map(|estimate| estimate.value),
            concordance_interval: concordance.map(Estimate::unit_interval),
            risk: agreement(&part.outcomes, &risks_at(&part, time), time, |_| true),
        }
    };
    let mut found: Vec<_> = groups(known, column, SUBGROUP_RANGES, MAX_SUBGROUP_LEVELS)
        .iter()
        .map(|group| subgroup(&group.label, &|value| group.holds(value)))
        .collect();
    found.push(subgroup("missing", &f64::is_nan));
    found.retain(|subgroup| subgroup.rows > 0);
    found
}
