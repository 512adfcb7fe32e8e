//! Predictions for many patients.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header;
use axum::response::Response;
use futures_util::stream;
use rayon::prelude::*;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;
use utoipa::ToSchema;

use super::batch_reader::BatchReader;
use super::predict::{render, timeline};
use super::request::{InputRefusals, Named, PatientSchema, Refusals, json_response, open_ledger};
use crate::audit::{Call, Kind};
use crate::limits::{MAX_BATCH_BODY_BYTES, MAX_BATCH_PATIENTS, MAX_BATCH_POINTS};
use crate::predict::{Answer, Patient, Predictor};
use crate::schema::Problem;
use crate::schema::json::PatientJson;
use crate::server::app::App;
use crate::server::body::{JsonBody, unreadable};
use crate::server::error::ApiError;
use crate::server::ledger::Ledger;
use crate::server::models::Served;

type BatchBody = JsonBody<MAX_BATCH_BODY_BYTES>;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchRequest {
    #[schema(value_type = Vec<PatientSchema>, max_items = 10_000)]
    #[expect(dead_code, reason = "the reader has taken them out")]
    patients: Vec<IgnoredAny>,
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
    body: BatchBody,
) -> Result<Response, ApiError> {
    let turn = Arc::new(app.batches.clone().try_acquire_owned().map_err(|_| ApiError::busy())?);
    let shared = app.clone();
    let work = move || {
        let (parts, ledger) = answer_batch(&shared, &served, &body)?;
        let hold = |json: String| Bytes::from_owner(Held { json, _turn: turn.clone() });
        Ok((parts.into_iter().map(hold).collect::<Vec<_>>(), ledger))
    };
    let parts = app.answer_aside(call, work).await?;
    let length: usize = parts.iter().map(Bytes::len).sum();
    let mut response = json_response(Body::from_stream(stream::iter(parts.into_iter().map(Ok::<_, Infallible>))));
    response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    Ok(response)
}

/// A batch's answer keeps its turn until the client has read it, so that slow readers cannot fill the memory.
struct Held {
    json: String,
    _turn: Arc<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        self.json.as_bytes()
    }
}

type Accepted = Result<Patient, Vec<Problem>>;

/// The request, the number of its patients, and those within the limit, which other threads encode as it is read.
fn read(predictor: &Predictor, body: &BatchBody) -> Result<(BatchRequest, usize, Vec<Accepted>), ApiError> {
    let accept = |json: &RawValue| match serde_json::from_str::<PatientJson<'_>>(json.get()) {
        Ok(values) => predictor.accept(values.encode(predictor.encoder())),
        Err(_) => Err(vec![Problem::new("wrong_shape", None, "a patient is an object of field names and values")]),
    };
    let (places, mut count) = (vec![OnceLock::new(); MAX_BATCH_PATIENTS], 0);
    let rest = rayon::scope(|scope| {
        body.parse_with(BatchReader(|json| {
            if let Some(place) = places.get(count) {
                scope.spawn(move |_| drop(place.set(accept(json))));
            }
            count += 1;
        }))
    });
    Ok((rest?.read().map_err(unreadable)?, count, places.into_iter().map_while(OnceLock::into_inner).collect()))
}

/// The answer's JSON, in parts.
fn answer_batch(app: &App, served: &Arc<Served>, body: &BatchBody) -> Result<(Vec<String>, Ledger), ApiError> {
    let predictor = &served.predictor;
    let (request, count, patients) = read(predictor, body)?;
    let mut ledger =
        open_ledger(app, served, request.subject.as_deref(), request.model_digest.as_deref(), request.exploratory)?;
    let timeline = timeline(predictor, request.times.as_deref())?;
    if count > MAX_BATCH_PATIENTS || count * timeline.times.len() > MAX_BATCH_POINTS {
        let limits = format!("{MAX_BATCH_PATIENTS} patients, and {MAX_BATCH_POINTS} curve points in all");
        return Err(ApiError::too_large(format!("a batch has at most {limits}; split it")));
    }
    let answer_block = |(block, patients): (usize, Vec<Accepted>)| {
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
            results.extend([if block == 0 && results.is_empty() { "" } else { "," }, &result]);
        }
        Ok::<_, ApiError>((results, records))
    };
    let block = count.div_ceil(rayon::current_num_threads()).clamp(16, Predictor::BLOCK);
    let blocks: Vec<_> =
        patients.into_par_iter().chunks(block).enumerate().map(answer_block).collect::<Result<_, _>>()?;
    let mut parts = vec![r#"{"results":["#.to_owned()];
    for (results, records) in blocks {
        parts.push(results);
        ledger.extend(records);
    }
    parts.push("]}".to_owned());
    Ok((parts, ledger))
}
