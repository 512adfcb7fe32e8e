//! Recomputes stored answers from the archived models.

use std::collections::HashMap;

use rayon::prelude::*;
use serde_json::Value;

use super::error::AuditError;
use super::query::{Reader, Stored};
use super::record::Kind;
use crate::api::{Explanation, PredictionAnswer, TimesJson};
use crate::predict::Predictor;
use crate::schema::json::PatientJson;

/// The members that have to come out the same. Warnings are left out, because a later release may reword them.
const PREDICTION_KEYS: &[&str] = &["relative_risk", "risk_percentile", "completeness", "curve", "imputed"];
const EXPLANATION_KEYS: &[&str] = &["baseline_risk", "risk", "contributions", "missing", "imputed"];

/// A record that does not replay.
pub struct Difference {
    pub id: String,
    /// What differs. It never names a patient's value.
    pub reason: String,
}

#[derive(Default)]
pub struct Replayer {
    /// The models of the latest page, or why each cannot be used.
    models: HashMap<String, Result<Predictor, String>>,
}

impl Replayer {
    /// Recomputes a page of records, and lists those that do not come out the same.
    pub async fn differences(&mut self, reader: &mut Reader, page: &[Stored]) -> Result<Vec<Difference>, AuditError> {
        self.models.retain(|digest, _| page.iter().any(|record| record.model_digest == *digest));
        for Stored { model_digest: digest, .. } in page {
            if !self.models.contains_key(digest) {
                self.models.insert(digest.clone(), archived(reader.model_file(digest).await?, digest));
            }
        }
        let difference = |record: &Stored| {
            let outcome = self.models[&record.model_digest].as_ref().map_err(String::clone);
            let reason = outcome.and_then(|predictor| replay(predictor, record)).err()?;
            Some(Difference { id: record.id.clone(), reason })
        };
        Ok(page.par_iter().filter_map(difference).collect())
    }
}

fn archived(file: Option<Vec<u8>>, digest: &str) -> Result<Predictor, String> {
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
    let timeline = predictor.timeline(&times).map_err(|_| "the model refuses its times")?;
    let (again, keys) = if explained {
        (serde_json::to_value(Explanation::from(&predictor.explain(&patient, &timeline))), EXPLANATION_KEYS)
    } else {
        let prediction = predictor.predict(&patient, &timeline);
        (
            serde_json::to_value(PredictionAnswer::new(
                &record.model,
                predictor,
                &prediction,
                &TimesJson::new(&timeline),
                None,
            )),
            PREDICTION_KEYS,
        )
    };
    let again = again.map_err(|fault| fault.to_string())?;
    if stored["id"] != record.id || stored["model"]["digest"] != record.model_digest {
        return Err("its result belongs to another record".into());
    }
    keys.iter().find(|&&key| stored[key] != again[key]).map_or(Ok(()), |key| Err(format!("{key} differs")))
}
