//! A prediction from a chart, with everything that a card or a RiskAssessment says about it.

use uuid::Uuid;

use super::mapping::Mapping;
use super::reading::Reading;
use crate::api::ModelId;
use crate::predict::{Patient, Prediction, Predictor, Timeline};

#[derive(Clone, Copy)]
pub struct ChartPrediction<'a> {
    /// The prediction's id in the audit log.
    pub id: Uuid,
    pub model: ModelId<'a>,
    pub predictor: &'a Predictor,
    pub mapping: &'a Mapping,
    pub reading: &'a Reading,
    /// The reading's values, encoded for the model.
    pub patient: &'a Patient,
    /// The mapping's horizons, for this patient.
    pub timeline: &'a Timeline,
    pub prediction: &'a Prediction<'a>,
}
