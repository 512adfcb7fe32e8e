//! From one patient's values to an answer or a refusal.

use std::path::Path;

use super::ensemble::Ensemble;
use super::sums::RawPrediction;
use super::timeline::Timeline;
use crate::error::Result;
use crate::model::{self, Card, CohortHazard, LogRisk, Model};
use crate::schema::{Encoder, Input, PatientBuilder, Problem, number};

const DISPLAY_POINTS: u32 = 100;
/// A refusal for too little input names at most this many fields.
const MOST_HELPFUL: usize = 10;

/// A model that is ready to answer.
pub struct Predictor {
    model: Model,
    digest: String,
    encoder: Encoder,
    ensemble: Ensemble,
    splitting: Vec<u64>,
    /// The cohort's Nelson-Aalen curve, by step.
    cohort_hazard: Vec<CohortHazard>,
    display: Timeline,
}

/// A patient whom the model accepts.
#[derive(Debug, Clone, PartialEq)]
pub struct Patient {
    values: Vec<f64>,
    completeness: f64,
}

impl Patient {
    /// The encoded values in field order, NaN for a gap.
    pub fn values(&self) -> &[f64] {
        &self.values
    }
}

/// The answer for one patient.
#[derive(Debug, Clone, PartialEq)]
pub struct Prediction<'a> {
    /// The hazard ratio against the training cohort as a whole.
    pub relative_risk: f64,
    /// The percentage of the training cohort with a lower relative risk, from 0 to 99. Needs a calibrated model.
    pub risk_percentile: Option<u8>,
    /// The share of the forest's splitting that falls on the fields given.
    pub completeness: f64,
    /// One value for each time of the timeline.
    pub survival: Vec<f64>,
    pub cumulative_hazard: Vec<f64>,
    pub imputed: Vec<&'a str>,
    pub warnings: Vec<Problem>,
}

/// The share of the splitting that falls on the fields for which `given` holds.
pub fn completeness(splitting: &[u64], given: impl Fn(usize) -> bool) -> f64 {
    let on_given: u64 = splitting.iter().enumerate().map(|(field, &rows)| if given(field) { rows } else { 0 }).sum();
    match splitting.iter().sum::<u64>() {
        0 => 1.0,
        all => on_given as f64 / all as f64,
    }
}

impl Predictor {
    /// The patients that are scored together: enough to share the trees' tops, and few enough for the cache.
    #[doc(hidden)]
    pub const BLOCK: usize = 64;

    pub fn open(path: &Path) -> Result<Self> {
        Self::from_bytes(&model::read_bytes(path)?).map_err(|fault| fault.in_file(path))
    }

    /// Reads the bytes of a model file.
    pub fn from_bytes(file: &[u8]) -> Result<Self> {
        let (model, digest) = Model::with_digest(file)?;
        let ensemble = Ensemble::new(&model)?;
        Ok(Self::assemble(model, digest, ensemble))
    }

    /// For a caller that knows which ensemble it needs.
    #[doc(hidden)]
    pub fn assemble(model: Model, digest: String, ensemble: Ensemble) -> Self {
        Self {
            digest,
            encoder: Encoder::new(model.card.fields.clone()),
            ensemble,
            splitting: model.splitting(),
            cohort_hazard: model.card.life_table.nelson_aalen().into_iter().map(CohortHazard::new).collect(),
            display: Timeline::new(&model, &display_times(model.card.cohort.reliable_end)),
            model,
        }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn card(&self) -> &Card {
        &self.model.card
    }

    /// The SHA-256 of the model file.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    pub(crate) fn splitting(&self) -> &[u64] {
        &self.splitting
    }

    /// Each field's share of the forest's splitting.
    pub fn field_shares(&self) -> Vec<f64> {
        let all = self.splitting.iter().sum::<u64>().max(1) as f64;
        self.splitting.iter().map(|&rows| rows as f64 / all).collect()
    }

    /// At most 100 times, from 0 to the last with ten patients at risk.
    pub fn display_timeline(&self) -> &Timeline {
        &self.display
    }

    /// Prepares the times at which survival is wanted. They have to lie within the cohort's follow-up.
    pub fn timeline(&self, times: &[f64]) -> std::result::Result<Timeline, Problem> {
        Timeline::checked(&self.model, times)
    }

    /// Encodes a patient from named values. A field that is not named is imputed.
    pub fn patient<'a>(
        &self,
        values: impl IntoIterator<Item = (&'a str, Input<'a>)>,
    ) -> std::result::Result<Patient, Vec<Problem>> {
        let mut builder = self.encoder.patient();
        for (name, input) in values {
            if let Some(position) = builder.claim(name) {
                builder.set(position, input);
            }
        }
        self.accept(builder)
    }

    /// The patient, unless a value is wrong or too little is given.
    pub fn accept(&self, builder: PatientBuilder<'_>) -> std::result::Result<Patient, Vec<Problem>> {
        let values = builder.finish()?;
        let completeness = completeness(&self.splitting, |field| !values[field].is_nan());
        let floor = self.card().completeness_floor;
        if completeness >= floor && completeness > 0.0 && values.iter().any(|value| !value.is_nan()) {
            return Ok(Patient { values, completeness });
        }
        let mut missing: Vec<usize> = (0..values.len()).filter(|&field| values[field].is_nan()).collect();
        missing.sort_by_key(|&field| std::cmp::Reverse(self.splitting[field]));
        let names: Vec<&str> =
            missing.iter().take(MOST_HELPFUL).map(|&at| self.card().fields[at].name.as_str()).collect();
        let message = format!(
            "too little is given: completeness is {:.2} and has to be {floor:.2} or more. These would help most: {}",
            (completeness * 100.0).floor() / 100.0,
            names.join(", ")
        );
        let helpful = names.iter().map(|name| Problem::new("would_help", Some(name), "this field would help"));
        Err(std::iter::once(Problem::new("too_incomplete", None, message)).chain(helpful).collect())
    }

    pub fn predict(&self, patient: &Patient, timeline: &Timeline) -> Prediction<'_> {
        self.predict_all(&[patient], timeline).swap_remove(0)
    }

    /// The same answers as [`Predictor::predict`], in order and faster. It runs on the calling thread.
    pub fn predict_all(&self, patients: &[&Patient], timeline: &Timeline) -> Vec<Prediction<'_>> {
        let mut predictions = Vec::with_capacity(patients.len());
        for block in patients.chunks(Self::BLOCK) {
            let value = |patient: usize, field: usize| block[patient].values[field];
            self.ensemble.score(block.len(), value, None, timeline, |patient, raw| {
                predictions.push(self.answer(block[patient], raw, timeline));
            });
        }
        predictions
    }

    fn answer(&self, patient: &Patient, raw: &RawPrediction, timeline: &Timeline) -> Prediction<'_> {
        let card = self.card();
        let log_risk = self.log_risk(raw.risk, self.trend(|field| patient.values[field]));
        let relative_risk = if card.calibration.is_some() { libm::exp(log_risk.reported) } else { raw.risk };
        let (mut survival, mut cumulative_hazard) = (raw.survival.clone(), raw.hazard.clone());
        self.calibrate(log_risk, timeline.time_steps(), &mut survival, &mut cumulative_hazard);
        let percentiles = &card.risk_percentiles;
        let fields = || card.fields.iter().zip(&patient.values);
        Prediction {
            relative_risk,
            risk_percentile: (!percentiles.is_empty())
                .then(|| percentiles.partition_point(|&p| p < relative_risk) as u8),
            completeness: patient.completeness,
            survival,
            cumulative_hazard,
            imputed: fields().filter(|(_, value)| value.is_nan()).map(|(field, _)| field.name.as_str()).collect(),
            warnings: self.warnings(patient, &timeline.times),
        }
    }

    pub(super) fn trend(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.card().calibration.as_ref().map_or(0.0, |calibration| calibration.trend(value))
    }

    pub(super) fn log_risk(&self, forest_risk: f64, trend: f64) -> LogRisk {
        let forest = libm::log(forest_risk);
        let calibration = self.card().calibration.as_ref();
        calibration
            .map_or(LogRisk { forest, reported: forest }, |calibration| calibration.weights.log_risk(forest, trend))
    }

    /// Turns the forest's own curves at some steps into those that are reported.
    pub(super) fn calibrate(
        &self,
        log_risk: LogRisk,
        steps: impl Iterator<Item = usize>,
        survival: &mut [f64],
        hazards: &mut [f64],
    ) {
        if let Some(calibration) = &self.card().calibration {
            let cohort: Vec<CohortHazard> = steps.map(|step| self.cohort_hazard[step]).collect();
            calibration.weights.curve(log_risk, &cohort, survival, hazards);
        }
    }

    pub(super) fn ensemble(&self) -> &Ensemble {
        &self.ensemble
    }

    fn warnings(&self, patient: &Patient, times: &[f64]) -> Vec<Problem> {
        let mut warnings = Vec::new();
        for (field, &value) in self.card().fields.iter().zip(&patient.values) {
            if let Some(range) = field.range.filter(|range| value < range.min || value > range.max) {
                let message = format!("{value} is outside the training range, {} to {}", range.min, range.max);
                warnings.push(Problem::new("outside_training_range", Some(&field.name), message));
            }
        }
        let cohort = &self.card().cohort;
        if cohort.rows < 10 {
            warnings.push(Problem::new("few_at_risk", None, "the model was trained on fewer than 10 patients"));
        } else if times.iter().any(|&time| time > cohort.reliable_end) {
            let end = self.card().about.time(cohort.reliable_end);
            let message = format!("fewer than 10 training patients were still at risk after {end}");
            warnings.push(Problem::new("few_at_risk", None, message));
        }
        warnings
    }
}

fn display_times(end: f64) -> Vec<f64> {
    let time = |point: u32| number::significant(end * f64::from(point) / f64::from(DISPLAY_POINTS - 1), 4).min(end);
    let mut times: Vec<f64> = (0..DISPLAY_POINTS - 1).map(time).chain([end]).collect();
    times.dedup();
    times
}
