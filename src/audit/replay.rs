//! Recomputes stored answers from the archived models.

use std::collections::HashMap;

use rayon::prelude::*;
use serde_json::Value;

use super::error::AuditError;
use super::query::{Faulty, Page, Reader, Stored};
use super::record::Kind;
use crate::api::{Explanation, PredictionAnswer, TimesJson};
use crate::predict::{Predictor, TimelineOptions};
use crate::schema::json::PatientJson;

/// The members that need not come out the same: a later release may reword a warning, and the others are not computed.
const UNCOMPARED: &[&str] = &["warnings", "id", "model", "subject"];

#[derive(Default)]
pub struct Replayer {
    /// The models of the latest page, or why each cannot be used.
    models: HashMap<String, Result<Predictor, String>>,
}

impl Replayer {
    /// Recomputes a page of records, and lists those that do not come out the same.
    pub async fn differences(&mut self, reader: &mut Reader, page: &Page) -> Result<Vec<Faulty>, AuditError> {
        self.models.retain(|digest, _| page.iter().flatten().any(|record| record.model_digest == *digest));
        for Stored { model_digest: digest, .. } in page.iter().flatten() {
            if !self.models.contains_key(digest) {
                self.models.insert(digest.clone(), archived(reader.model_file(digest).await?, digest));
            }
        }
        let difference = |record: &Result<Stored, Faulty>| {
            let record = match record {
                Ok(own)
                    if [Kind::Refusal, Kind::Feedback, Kind::CardOpened].iter().any(|kind| kind.name() == own.kind) =>
                {
                    return None;
                }
                Ok(own) => own,
                Err(damaged) => return Some(damaged.clone()),
            };
            let outcome = self.models[&record.model_digest].as_ref().map_err(String::clone);
            let reason = outcome.and_then(|predictor| replay(predictor, record)).err()?;
            Some(Faulty { id: record.id.clone(), reason })
        };
        Ok(page.par_iter().filter_map(difference).collect())
    }
}

pub fn archived(file: Option<Vec<u8>>, digest: &str) -> Result<Predictor, String> {
    let predictor =
        Predictor::from_bytes(&file.ok_or("its model is not archived")?).map_err(|fault| fault.to_string())?;
    if predictor.digest() == digest { Ok(predictor) } else { Err("the archived model has another digest".into()) }
}

fn replay(predictor: &Predictor, record: &Stored) -> Result<(), String> {
    let stored: Value = serde_json::from_str(record.result.get()).map_err(|_| "its result is damaged")?;
    let values: PatientJson<'_> = serde_json::from_str(record.patient.get()).map_err(|_| "its values are damaged")?;
    let patient = predictor.accept(values.encode(predictor.encoder())).map_err(|_| "the model refuses its values")?;
    let explained = record.kind == Kind::Explanation.name();
    let times = if explained { Value::from([stored["time"].clone()]) } else { stored["curve"]["time"].clone() };
    let times: Vec<f64> = serde_json::from_value(times).map_err(|_| "its times are damaged")?;
    let interval = !stored["curve"]["risk_low"].is_null();
    let options = TimelineOptions { from: stored["from"].as_f64(), interval, skip_median: explained };
    let timeline = predictor.timeline_with(&times, options).map_err(|_| "the model refuses its times")?;
    let again = if explained {
        serde_json::to_value(Explanation::from(&predictor.explain(&patient, &timeline)))
    } else {
        let (prediction, times) = (predictor.predict(&patient, &timeline), TimesJson::new(&timeline));
        serde_json::to_value(PredictionAnswer::new(&record.model, predictor, &prediction, &times, None))
    };
    let again = again.map_err(|fault| fault.to_string())?;
    if stored["id"] != record.id || stored["model"]["digest"] != record.model_digest {
        return Err("its result belongs to another record".into());
    }
    first_difference(&stored, &again).map_or(Ok(()), |key| Err(format!("{key} differs")))
}

/// The first member in which two answers differ. Only those that release 0.1.0 did not write may be absent from `stored`.
fn first_difference(stored: &Value, again: &Value) -> Option<String> {
    let (own, other) = (stored.as_object()?, again.as_object()?);
    let is_from_first_release = ["median_time", "being_measured"].iter().all(|&key| !own.contains_key(key));
    let differs = |key: &&String| match (own.get(*key), other.get(*key)) {
        _ if UNCOMPARED.contains(&key.as_str()) => false,
        (Some(Value::Object(curve)), Some(Value::Object(again))) if is_from_first_release => {
            ["time", "survival", "cumulative_hazard"].iter().any(|&key| curve.get(key) != again.get(key))
        }
        (None, _) if is_from_first_release => !["median_time", "being_measured"].contains(&key.as_str()),
        (own, other) => own != other,
    };
    own.keys().chain(other.keys()).find(differs).cloned()
}
