//! The headline figures of a model on a sample.

use rayon::prelude::*;
use serde::Serialize;

use super::scores::{BrierPoint, MIN_EVENTS, Scores, trapezoid_weights};
use super::{Censoring, Estimate, Statistic, count_events, cox};

/// With fewer events than this, the figures come with a caution. It is the usual minimum for a validation study.
pub const FEW_EVENTS: usize = 100;

/// How the rows that were scored stand to those that the model was trained on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sample {
    /// The training rows, each scored only by what had not seen it.
    OutOfBag,
    /// Rows of the cohort file that were kept out of training, or out of a selection's folds in turn.
    HeldOut,
    /// Another file, which may share patients with the training cohort.
    Unverified,
    /// Another file, which the user says is external.
    External,
}

impl Sample {
    /// The sample in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::OutOfBag => "out of bag",
            Self::HeldOut => "held out",
            Self::Unverified => "unverified sample",
            Self::External => "external",
        }
    }
}

/// A model's headline figures on one sample. A figure is absent where the sample is too small for it, and `notes` says
/// so. Intervals are at 95%.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Validation {
    pub sample: Sample,
    pub rows: u32,
    pub events: u32,
    /// Harrell's concordance of the relative risk.
    pub concordance: Option<f64>,
    pub concordance_interval: Option<[f64; 2]>,
    /// Uno's concordance, up to `crps_end`.
    pub uno_concordance: Option<f64>,
    pub uno_concordance_interval: Option<[f64; 2]>,
    /// The Cox coefficient of ln(relative risk); 1 is right; above 1, the predicted risks differ too little.
    pub calibration_slope: Option<f64>,
    pub calibration_slope_interval: Option<[f64; 2]>,
    /// The Brier score's mean from the start of follow-up to `crps_end`.
    pub crps: Option<f64>,
    /// The same for giving everyone the observed risk.
    pub crps_no_covariates: Option<f64>,
    /// The last time at which enough patients are followed to judge the model.
    pub crps_end: Option<f64>,
    pub horizons: Vec<HorizonFigures>,
    pub notes: Vec<String>,
}

/// The figures at one time.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct HorizonFigures {
    pub time: f64,
    pub label: String,
    /// The area under the ROC curve for having the event by this time.
    pub auc: Option<f64>,
    pub auc_interval: Option<[f64; 2]>,
    /// The mean squared error of the predicted risks, weighted for censoring.
    pub brier: f64,
    pub brier_interval: Option<[f64; 2]>,
    /// The same for giving everyone the observed risk.
    pub brier_no_covariates: f64,
    /// The Kaplan-Meier risk or, with a competing event, the Aalen-Johansen risk.
    pub observed_risk: f64,
    /// The mean predicted risk.
    pub expected_risk: f64,
    /// 1 is right; above 1, the predicted risks are too low.
    pub observed_over_expected: Option<f64>,
    pub observed_over_expected_interval: Option<[f64; 2]>,
}

impl HorizonFigures {
    fn new(scores: &Scores, censoring: &Censoring<'_>, time: f64, label: &str) -> Self {
        let estimate = |statistic: &Statistic| statistic.estimate(&scores.outcomes);
        let auc = scores.auc(censoring, time).as_ref().map(estimate);
        let brier = estimate(&censoring.brier(time, scores.survival_at(time)));
        let (observed, expected) = (censoring.risk(time), scores.expected_risk(time));
        let ratio = (expected.value > 0.0).then(|| {
            let ratio = observed.value / expected.value;
            estimate(&observed.combined(&expected, ratio, [1.0 / expected.value, -ratio / expected.value]))
        });
        Self {
            time,
            label: label.to_owned(),
            auc: auc.map(|auc| auc.value),
            auc_interval: auc.map(Estimate::unit_interval),
            brier: brier.value,
            brier_interval: Some(brier.unit_interval()),
            brier_no_covariates: observed.value * (1.0 - observed.value),
            observed_risk: observed.value,
            expected_risk: expected.value,
            observed_over_expected: ratio.map(|ratio| ratio.value),
            observed_over_expected_interval: ratio.filter(|ratio| ratio.value > 0.0).map(Estimate::ratio_interval),
        }
    }
}

impl Validation {
    /// `horizons` are labelled times, each of which has to be among those of the scores.
    #[doc(hidden)]
    pub fn new<'a>(sample: Sample, scores: &Scores, horizons: impl IntoIterator<Item = (f64, &'a str)>) -> Self {
        let (outcomes, risks) = (scores.outcomes.as_slice(), scores.log_risks.as_slice());
        let (events, enough) = (count_events(outcomes), scores.has_enough_events());
        let censoring = Censoring::new(outcomes);
        let curve = if enough { scores.brier_curve(&censoring) } else { Vec::new() };
        let end = curve.last().map(|point| point.time).filter(|_| curve.len() > 1);
        let weights = trapezoid_weights(&curve.iter().map(|point| point.time).collect::<Vec<_>>());
        let crps = |score: fn(&BrierPoint) -> f64| {
            weights.as_ref().map(|weights| curve.iter().zip(weights).map(|(point, weight)| score(point) * weight).sum())
        };
        let at_horizon = |&(time, label): &(f64, &str)| {
            curve.iter().any(|point| point.time == time).then(|| HorizonFigures::new(scores, &censoring, time, label))
        };
        let wanted: Vec<(f64, &str)> = horizons.into_iter().collect();
        let ((plain, weighted), (slope, horizons)) = rayon::join(
            || {
                let plain = enough.then(|| scores.harrell()).flatten();
                let estimate = |concordance: Statistic| concordance.estimate(outcomes);
                (plain.map(estimate), end.and_then(|end| scores.uno(&censoring, end)).map(estimate))
            },
            || {
                (
                    enough.then(|| cox::slope(outcomes, risks)).flatten(),
                    wanted.par_iter().map(at_horizon).collect::<Vec<_>>(),
                )
            },
        );

        let mut notes = Vec::new();
        if !enough {
            notes.push(format!(
                "with {}, there are too few for any figure; it takes {MIN_EVENTS}",
                crate::schema::wording::counted(events, "event")
            ));
        } else {
            let lacking = [
                (plain.is_none(), "no two patients' times can be compared, so there is no concordance"),
                (
                    plain.is_some_and(|own| own.interval()[0] < 0.5),
                    "the model does not clearly beat chance; without any signal, resampled figures can even fall below chance",
                ),
                (slope.is_none(), "the calibration slope has no finite estimate"),
                (end.is_none(), "too few patients are followed for long enough to give a Brier score"),
            ];
            notes.extend(lacking.into_iter().filter(|(lacks, _)| *lacks).map(|(_, note)| note.to_owned()));
            let unsupported = wanted.iter().zip(&horizons).filter(|(_, figures)| figures.is_none());
            notes.extend(
                unsupported
                    .map(|((_, label), _)| format!("too few patients are followed beyond {label} for figures there")),
            );
            if events < FEW_EVENTS {
                notes.push(format!("with only {events} events, every figure is imprecise"));
            }
        }
        let value = |estimate: Option<Estimate>| estimate.map(|estimate| estimate.value);
        Self {
            sample,
            rows: outcomes.len() as u32,
            events: events as u32,
            concordance: value(plain),
            concordance_interval: plain.map(Estimate::unit_interval),
            uno_concordance: value(weighted),
            uno_concordance_interval: weighted.map(Estimate::unit_interval),
            calibration_slope: value(slope),
            calibration_slope_interval: slope.map(Estimate::interval),
            crps: crps(|point| point.brier),
            crps_no_covariates: crps(|point| point.brier_no_covariates),
            crps_end: end,
            horizons: horizons.into_iter().flatten().collect(),
            notes,
        }
    }

    /// The share by which the CRPS is under that of the model without covariates.
    pub fn brier_skill(&self) -> Option<f64> {
        Some(1.0 - self.crps? / self.crps_no_covariates.filter(|&reference| reference > 0.0)?)
    }
}
