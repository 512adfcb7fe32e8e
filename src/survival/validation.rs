//! The headline figures of a model on a sample.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Censoring, Estimate, LifeTable, Outcome, count_events, cox, harrell, uno};

/// Under this many events, no figure is given. A time needs as many patients still followed.
const MIN_EVENTS: usize = 5;
/// Under this many, the figures come with a caution.
const FEW_EVENTS: usize = 100;

/// How the rows that were scored stand to those that the model was trained on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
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
    pub fn describe(self) -> &'static str {
        match self {
            Self::OutOfBag => "out of bag",
            Self::HeldOut => "held out",
            Self::Unverified => "unverified sample",
            Self::External => "external",
        }
    }
}

/// Predictions for some rows of a cohort, in the cohort's order.
#[derive(Debug, Clone, Default)]
pub struct Scores {
    pub rows: Vec<u32>,
    pub outcomes: Vec<Outcome>,
    /// The logarithm of the relative risk.
    pub log_risks: Vec<f64>,
    /// Rising, from 0.
    pub times: Vec<f64>,
    /// Row after row, at each of the times.
    pub survival: Vec<f32>,
}

impl Scores {
    /// Every row's survival at one of the times.
    pub fn survival_at(&self, time: f64) -> impl Iterator<Item = f64> + Clone {
        let column = self.times.partition_point(|&earlier| earlier < time);
        self.survival.iter().skip(column).step_by(self.times.len()).map(|&survival| f64::from(survival))
    }

    pub fn curve(&self, position: usize) -> &[f32] {
        &self.survival[position * self.times.len()..][..self.times.len()]
    }

    /// The scores at the positions for which `keep` holds.
    pub fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        Self::gather(&self.times, (0..self.rows.len()).filter(|&at| keep(at)).map(|at| (self, at)))
    }

    /// The scores of disjoint parts of one cohort, at the same times.
    pub fn merge(parts: &[&Self]) -> Self {
        let mut all: Vec<_> = parts.iter().flat_map(|&part| (0..part.rows.len()).map(move |at| (part, at))).collect();
        all.sort_by_key(|&(part, at)| part.rows[at]);
        Self::gather(parts.first().map_or(&[], |part| &part.times), all.into_iter())
    }

    fn gather<'a>(times: &[f64], picks: impl Iterator<Item = (&'a Self, usize)>) -> Self {
        let mut scores = Self { times: times.to_vec(), ..Self::default() };
        for (from, at) in picks {
            scores.rows.push(from.rows[at]);
            scores.outcomes.push(from.outcomes[at]);
            scores.log_risks.push(from.log_risks[at]);
            scores.survival.extend(from.curve(at));
        }
        scores
    }

    /// Whether enough patients are followed beyond a time to judge predictions there.
    pub fn supports(&self, time: f64) -> bool {
        self.outcomes.get(MIN_EVENTS - 1).is_some_and(|outcome| outcome.time > time)
    }

    pub fn has_enough_events(&self) -> bool {
        count_events(&self.outcomes) >= MIN_EVENTS
    }

    /// Each row's part in the CRPS, which is their mean.
    pub fn crps_by_row(&self, censoring: &Censoring<'_>) -> Option<Vec<f64>> {
        let times: Vec<f64> = self.times.iter().copied().filter(|&time| self.supports(time)).collect();
        let mut parts = vec![0.0; self.rows.len()];
        for (&time, weight) in times.iter().zip(trapezoid_weights(&times)?) {
            parts
                .iter_mut()
                .zip(censoring.errors(time, self.survival_at(time)))
                .for_each(|(part, error)| *part += weight * error);
        }
        Some(parts)
    }

    /// At each supported time: the time, the Brier score, and that of the sample's own Kaplan-Meier curve.
    pub fn brier_curve(&self, censoring: &Censoring<'_>) -> Vec<[f64; 3]> {
        let table = LifeTable::new(&self.outcomes);
        let kaplan_meier = table.kaplan_meier();
        let point = |&time: &f64| {
            let everyone = std::iter::repeat(kaplan_meier[table.step(time)]);
            [time, censoring.brier(time, self.survival_at(time)), censoring.brier(time, everyone)]
        };
        self.times.par_iter().filter(|&&time| self.supports(time)).map(point).collect()
    }
}

/// What each of some rising times counts for in the mean of a curve from 0 to the last. `None` if that is 0.
fn trapezoid_weights(times: &[f64]) -> Option<Vec<f64>> {
    let end = *times.last().filter(|&&end| end > 0.0)?;
    Some(
        (0..times.len())
            .map(|at| (times.get(at + 1).unwrap_or(&end) - times[at.saturating_sub(1)]) / (2.0 * end))
            .collect(),
    )
}

/// A figure is null where the sample is too small for it, and `notes` says so.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Validation {
    pub sample: Sample,
    pub rows: u32,
    pub events: u32,
    /// Harrell's concordance of the relative risk.
    pub concordance: Option<f64>,
    #[schema(value_type = Option<Vec<f64>>)]
    pub concordance_interval: Option<[f64; 2]>,
    /// Uno's concordance, up to `crps_end`.
    pub uno_concordance: Option<f64>,
    #[schema(value_type = Option<Vec<f64>>)]
    pub uno_concordance_interval: Option<[f64; 2]>,
    /// The Cox coefficient of ln(relative risk); 1 is right, and more is timid.
    pub calibration_slope: Option<f64>,
    #[schema(value_type = Option<Vec<f64>>)]
    pub calibration_slope_interval: Option<[f64; 2]>,
    /// The Brier score's integral from 0 to `crps_end`, divided by that length.
    pub crps: Option<f64>,
    pub crps_no_covariates: Option<f64>,
    pub crps_end: Option<f64>,
    pub horizons: Vec<HorizonFigures>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HorizonFigures {
    pub time: f64,
    pub label: String,
    pub auc: Option<f64>,
    pub brier: f64,
    pub brier_no_covariates: f64,
    /// The Kaplan-Meier risk, and the mean predicted risk.
    pub observed_risk: f64,
    pub expected_risk: f64,
}

impl Validation {
    /// `horizons` are labelled times, each of which has to be among those of the scores.
    pub fn new<'a>(sample: Sample, scores: &Scores, horizons: impl IntoIterator<Item = (f64, &'a str)>) -> Self {
        let (outcomes, risks) = (scores.outcomes.as_slice(), scores.log_risks.as_slice());
        let (events, enough) = (count_events(outcomes), scores.has_enough_events());
        let censoring = Censoring::new(outcomes);
        let curve = if enough { scores.brier_curve(&censoring) } else { Vec::new() };
        let end = curve.last().map(|point| point[0]).filter(|&end| end > 0.0);
        let weights = trapezoid_weights(&curve.iter().map(|point| point[0]).collect::<Vec<_>>());
        let crps = |of: usize| {
            weights.as_ref().map(|weights| curve.iter().zip(weights).map(|(point, weight)| point[of] * weight).sum())
        };
        let table = LifeTable::new(outcomes);
        let kaplan_meier = table.kaplan_meier();
        let at_horizon = |&(time, label): &(f64, &str)| {
            let &[_, brier, brier_no_covariates] = curve.iter().find(|point| point[0] == time)?;
            Some(HorizonFigures {
                time,
                label: label.to_owned(),
                auc: censoring.auc(time, scores.survival_at(time)),
                brier,
                brier_no_covariates,
                observed_risk: 1.0 - kaplan_meier[table.step(time)],
                expected_risk: 1.0 - scores.survival_at(time).sum::<f64>() / outcomes.len() as f64,
            })
        };
        let wanted: Vec<(f64, &str)> = horizons.into_iter().collect();
        let ((plain, weighted), (slope, horizons)) = rayon::join(
            || {
                let plain = enough.then(|| harrell(outcomes, risks)).flatten();
                (
                    plain.map(|c| c.estimate()),
                    end.and_then(|end| uno(outcomes, risks, &censoring, end)).map(|c| c.estimate()),
                )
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
            notes.push(format!("{events} events are too few for any figure; it takes {MIN_EVENTS}"));
        } else {
            let lacking = [
                (plain.is_none(), "no two patients' times can be compared, so there is no concordance"),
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
            crps: crps(1),
            crps_no_covariates: crps(2),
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
