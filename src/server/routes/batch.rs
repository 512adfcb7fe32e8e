//! Predictions for many patients.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;
use utoipa::ToSchema;

use super::predict::{render, timeline};
use super::request::{InputRefusals, Named, PatientSchema, Refusals, json_response, open_ledger};
use crate::audit::{Call, Kind};
use crate::limits::{MAX_BATCH_BODY_BYTES, MAX_BATCH_PATIENTS, MAX_BATCH_POINTS};
use crate::predict::{Answer, Patient, Predictor};
use crate::schema::Problem;
use crate::schema::json::PatientJson;
use crate::server::app::App;
use crate::server::body::JsonBody;
use crate::server::error::ApiError;
use crate::server::ledger::Ledger;
use crate::server::models::Served;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchRequest<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<PatientSchema>, max_items = 10_000)]
    patients: Vec<&'a RawValue>,
    #[schema(min_items = 1, max_items = 1000, example = json!([365, 1826]))]
    times: Option<Vec<f64>>,
    /// One reference for the whole batch.
    #[schema(max_length = 200, example = "clinic-list-1")]
    subject: Option<String>,
    #[schema(example = json!(null))]
    model_digest: Option<String>,
    exploratory: Option<bool>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the JSON")]
struct BatchResults<'a> {
    /// In the order of the patients.
    results: Vec<BatchResult<'a>>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum BatchResult<'a> {
    #[expect(dead_code, reason = "it only describes the JSON")]
    Answered(Answer<'a>),
    Refused {
        error: ApiError,
    },
}

/// Many patients' predictions
///
/// Each is what `predict` would give. A refused patient gets an error in its place, and the others are answered.
#[utoipa::path(
    post, path = "/v1/models/{name}/predict-batch", tag = "predictions", request_body = BatchRequest,
    params(("name" = String, Path, example = "pbc-routine")),
    responses((status = 200, description = "A result for each patient", body = BatchResults), Refusals, InputRefusals),
)]
pub async fn predict_batch(
    State(app): State<Arc<App>>,
    Extension(call): Extension<Arc<Call>>,
    Named(served): Named,
    body: JsonBody<MAX_BATCH_BODY_BYTES>,
) -> Result<Response, ApiError> {
    let turn = app.batches.clone().try_acquire_owned().map_err(|_| ApiError::busy())?;
    let shared = app.clone();
    let work = move || {
        answer_batch(&shared, &served, &body.parse()?).map(|(json, ledger)| (Held { json, _turn: turn }, ledger))
    };
    Ok(json_response(Bytes::from_owner(app.answer_aside(call, work).await?)))
}

/// A batch's answer keeps its turn until the client has read it, so that slow readers cannot fill the memory.
struct Held {
    json: String,
    _turn: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        self.json.as_bytes()
    }
}

fn answer_batch(app: &App, served: &Arc<Served>, request: &BatchRequest<'_>) -> Result<(String, Ledger), ApiError> {
    let mut ledger =
        open_ledger(app, served, request.subject.as_deref(), request.model_digest.as_deref(), request.exploratory)?;
    let predictor = &served.predictor;
    let timeline = timeline(predictor, request.times.as_deref())?;
    let count = request.patients.len();
    if count > MAX_BATCH_PATIENTS || count * timeline.times.len() > MAX_BATCH_POINTS {
        let limits = format!("{MAX_BATCH_PATIENTS} patients, and {MAX_BATCH_POINTS} curve points in all");
        return Err(ApiError::too_large(format!("a batch has at most {limits}; split it")));
    }
    let accept = |json: &&RawValue| match serde_json::from_str::<PatientJson<'_>>(json.get()) {
        Ok(values) => predictor.accept(values.encode(predictor.encoder())),
        Err(_) => Err(vec![Problem::new("wrong_shape", None, "a patient is an object of field names and values")]),
    };
    let answer_block = |block: &[&RawValue]| {
        let patients: Vec<_> = block.iter().map(accept).collect();
        let accepted: Vec<&Patient> = patients.iter().flatten().collect();
        let mut predictions = predictor.predict_all(&accepted, &timeline).into_iter();
        let (mut results, mut records) = (String::new(), Vec::new());
        for patient in patients {
            let result = match patient {
                Ok(patient) => {
                    let prediction = predictions.next().ok_or_else(ApiError::internal)?;
                    let (id, json) = render(app, &ledger, &prediction, &timeline)?;
                    records.extend(ledger.record(id, Kind::Prediction, &patient, &json));
                    json
                }
                Err(problems) => serde_json::to_string(&BatchResult::Refused { error: problems.into() })?,
            };
            results.extend([if results.is_empty() { "" } else { "," }, &result]);
        }
        Ok::<_, ApiError>((results, records))
    };
    let block = count.div_ceil(rayon::current_num_threads()).clamp(16, Predictor::BLOCK);
    let blocks: Vec<_> = request.patients.par_chunks(block).map(answer_block).collect::<Result<_, _>>()?;
    let mut json = String::with_capacity(blocks.iter().map(|(results, _)| results.len() + 1).sum::<usize>() + 16);
    json += r#"{"results":["#;
    for (position, (results, records)) in blocks.into_iter().enumerate() {
        json.extend([if position == 0 { "" } else { "," }, &results]);
        ledger.extend(records);
    }
    Ok((json + "]}", ledger))
}
