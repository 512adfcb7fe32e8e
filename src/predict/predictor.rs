//! The way in to prediction: from one patient's named values to an answer or a refusal.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::compiled_forest::PatientBlock;
use super::completeness::require_enough;
use super::estimate::RiskCurves;
use super::interval::Interval;
use super::pipeline::Pipeline;
use super::timeline::{Timeline, checked_times};
use super::warnings::warnings;
use super::window::Window;
use crate::error::Result;
use crate::format::ModelFile;
use crate::model::{Card, Model};
use crate::schema::{Encoder, Input, PatientBuilder, Problem};

/// A model that is ready to answer. It can be shared between threads.
pub struct Predictor {
    pipeline: Pipeline<'static>,
    digest: String,
    format_version: u32,
    owner: Owner,
    encoder: Encoder,
    rows_split_by_field: Vec<u64>,
}

/// Which model file a patient or a timeline was prepared for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Owner(u64);

/// A patient whom one model has accepted. [`Predictor::patient`] makes one, and only that model will score it.
#[derive(Debug, Clone, PartialEq)]
pub struct Patient {
    owner: Owner,
    values: Vec<f64>,
    completeness: f64,
}

/// The answer for one patient.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// The event's hazard ratio against the training cohort as a whole.
    pub relative_risk: f64,
    /// The percentage of the training cohort with a lower relative risk, from 0 to 99. Needs a calibrated model.
    pub risk_percentile: Option<u8>,
    /// The share of the forest's splitting that falls on the fields given.
    pub completeness: f64,
    /// The probability of having had the event, by each time of the timeline.
    pub risk: Vec<f64>,
    /// The same for the competing event, if the model has one.
    pub competing_risk: Option<Vec<f64>>,
    /// The probability of having had neither.
    pub survival: Vec<f64>,
    /// The event's cumulative hazard at each time of the timeline.
    pub cumulative_hazard: Vec<f64>,
    /// When the risk reaches a half, if it does so within the cohort's follow-up.
    pub median_time: Option<f64>,
    /// Only if the timeline asks for it.
    pub interval: Option<Interval>,
    /// The names of the fields that were not given.
    pub imputed: Vec<&'a str>,
    /// Reasons to take this answer with care.
    pub warnings: Vec<Problem>,
}

impl Patient {
    /// The encoded values in field order: a number is itself, a level is its position, and a gap is NaN.
    pub fn values(&self) -> &[f64] {
        &self.values
    }
}

impl Predictor {
    /// The patients that are scored together: enough to share the trees' tops, and few enough for the cache.
    #[doc(hidden)]
    pub const BLOCK: usize = 64;

    /// Opens a model file of any released format.
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(ModelFile::open(path)?).map_err(|fault| fault.in_file(path))
    }

    /// Reads the bytes of a model file.
    pub fn from_bytes(file: &[u8]) -> Result<Self> {
        Self::new(ModelFile::from_bytes(file)?)
    }

    #[doc(hidden)]
    pub fn new(ModelFile { model, digest, format_version }: ModelFile) -> Result<Self> {
        Ok(Self::assemble(Pipeline::new(Cow::Owned(model))?, digest, format_version))
    }

    /// A predictor for a run that never names its model, and so has no digest. With a `window` of times and their `from`, it
    /// gives risks faster, but only on that timeline and without the median.
    #[doc(hidden)]
    pub fn unnamed(model: Model, window: Option<(&[f64], Option<f64>)>) -> Result<Self> {
        let checked = window.and_then(|(times, from)| checked_times(&model.card, times, from).ok());
        let pipeline = match checked.map(|(times, from)| Window::new(&model, &times, from)) {
            Some(window) => Pipeline::for_window(Cow::Owned(model), window)?.0,
            None => Pipeline::new(Cow::Owned(model))?,
        };
        Ok(Self::assemble(pipeline, String::new(), crate::format::FORMAT_VERSION))
    }

    fn assemble(pipeline: Pipeline<'static>, digest: String, format_version: u32) -> Self {
        let mut hasher = DefaultHasher::new();
        digest.hash(&mut hasher);
        let (owner, model) = (Owner(hasher.finish()), pipeline.model());
        Self {
            digest,
            format_version,
            owner,
            encoder: Encoder::new(model.card.fields.clone()),
            rows_split_by_field: model.rows_split_by_field(),
            pipeline,
        }
    }

    /// The model that answers.
    pub fn model(&self) -> &Model {
        self.pipeline.model()
    }

    /// The model's fields, settings, training cohort and validation figures.
    pub fn card(&self) -> &Card {
        &self.model().card
    }

    /// The SHA-256 of the model file.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The format version of the model file.
    pub fn format_version(&self) -> u32 {
        self.format_version
    }

    #[doc(hidden)]
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// For each field, the in-bag rows that pass through its splits, summed over the forest.
    #[doc(hidden)]
    pub fn rows_split_by_field(&self) -> &[u64] {
        &self.rows_split_by_field
    }

    /// Each field's share of the forest's splitting.
    pub fn field_shares(&self) -> Vec<f64> {
        let all = self.rows_split_by_field.iter().sum::<u64>().max(1) as f64;
        self.rows_split_by_field.iter().map(|&rows| rows as f64 / all).collect()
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

    /// The patient, unless a value is wrong or too little is given. The builder has to be from this model's encoder.
    #[doc(hidden)]
    pub fn accept(&self, builder: PatientBuilder<'_>) -> std::result::Result<Patient, Vec<Problem>> {
        assert!(std::ptr::eq(builder.encoder(), &self.encoder), "the patient was encoded for another model");
        let values = builder.finish()?;
        let completeness = require_enough(self.card(), &self.rows_split_by_field, &values)?;
        Ok(Patient { owner: self.owner, values, completeness })
    }

    /// The patient's relative risk, and their risks at the times of the timeline.
    ///
    /// # Panics
    ///
    /// If the patient or the timeline was prepared for another model file, where its numbers mean something else.
    pub fn predict(&self, patient: &Patient, timeline: &Timeline) -> Prediction<'_> {
        self.predict_all(&[patient], timeline).swap_remove(0)
    }

    /// The same answers as [`Predictor::predict`], in order and faster. It runs on the calling thread.
    ///
    /// # Panics
    ///
    /// If a patient or the timeline was prepared for another model file.
    pub fn predict_all(&self, patients: &[&Patient], timeline: &Timeline) -> Vec<Prediction<'_>> {
        assert!(timeline.owner == self.owner, "the timeline was prepared for another model");
        assert!(patients.iter().all(|patient| patient.owner == self.owner), "a patient was encoded for another model");
        let mut predictions = Vec::with_capacity(patients.len());
        for some in patients.chunks(Self::BLOCK) {
            let value = |patient: usize, field: usize| some[patient].values[field];
            let block = PatientBlock { patients: some.len(), value, scored_by: None };
            self.pipeline.run(&block, &timeline.schedule, |patient, curves| {
                predictions.push(self.answer(some[patient], curves, timeline));
            });
        }
        predictions
    }

    pub(super) fn owner(&self) -> Owner {
        self.owner
    }

    pub(super) fn pipeline(&self) -> &Pipeline<'static> {
        &self.pipeline
    }

    fn answer(&self, patient: &Patient, curves: &RiskCurves, timeline: &Timeline) -> Prediction<'_> {
        let (percentiles, relative_risk) = (&self.card().risk_percentiles, curves.relative_risk);
        let at_times = |values: &[f64]| values[..timeline.times().len()].to_vec();
        let fields = self.card().fields.iter().zip(&patient.values);
        Prediction {
            relative_risk,
            risk_percentile: (!percentiles.is_empty())
                .then(|| percentiles.partition_point(|&percentile| percentile < relative_risk) as u8),
            completeness: patient.completeness,
            risk: at_times(&curves.risk),
            competing_risk: self.card().has_competing_event().then(|| at_times(&curves.competing_risk)),
            survival: at_times(&curves.survival),
            cumulative_hazard: at_times(&curves.cumulative_hazard),
            median_time: curves.median_time,
            interval: curves.interval.as_ref().map(|own| Interval {
                risk_low: at_times(&own.risk_low),
                risk_high: at_times(&own.risk_high),
                ..*own
            }),
            imputed: fields.filter(|(_, value)| value.is_nan()).map(|(field, _)| field.name.as_str()).collect(),
            warnings: warnings(self.card(), &patient.values, timeline, curves),
        }
    }
}
