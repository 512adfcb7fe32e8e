//! Predictions for many patients.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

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
use super::predict::{CurveTimes, write_answer};
use super::request::{
    InputRefusals, NamedModel, PatientSchema, Refusals, RequestOptions, begin_audit, check_subject, json_response,
};
use crate::api::PredictionAnswer;
use crate::audit::{Call, Record};
use crate::limits::{MAX_BATCH_BODY_BYTES, MAX_BATCH_PATIENTS, MAX_BATCH_POINTS};
use crate::predict::{Patient, Predictor};
use crate::schema::Problem;
use crate::schema::json::PatientJson;
use crate::server::app::App;
use crate::server::body::{JsonBody, unreadable};
use crate::server::error::ApiError;
use crate::server::models::ServedModel;
use crate::server::pending_audit::PendingAudit;

/// A batch is scored in blocks, on several threads. A smaller block is not worth handing to another thread.
const MIN_BLOCK_PATIENTS: usize = 16;

type BatchBody = JsonBody<MAX_BATCH_BODY_BYTES>;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchRequest {
    #[schema(value_type = Vec<PatientSchema>, max_items = 10_000)]
    #[expect(dead_code, reason = "the reader has taken them out")]
    patients: Vec<IgnoredAny>,
    #[schema(min_items = 1, max_items = 1000, example = json!([365, 1826]))]
    times: Option<Vec<f64>>,
    /// Everything is for a patient who is still free of any event at this time. A model with delayed entry needs it.
    #[schema(example = json!(null))]
    from: Option<f64>,
    /// Whether to add 95% intervals.
    interval: Option<bool>,
    /// One reference for the whole batch.
    #[schema(max_length = 200, example = "clinic-list-1")]
    subject: Option<String>,
    /// One reference for each patient, in place of `subject`.
    #[schema(max_items = 10_000, example = json!(null))]
    subjects: Option<Vec<String>>,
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
    Answered(PredictionAnswer<'a>),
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
    call: Call,
    NamedModel(served): NamedModel,
    body: BatchBody,
) -> Result<Response, ApiError> {
    let slot = Arc::new(app.batches.clone().try_acquire_owned().map_err(|_| ApiError::busy())?);
    let shared = app.clone();
    let work = move || {
        let (parts, pending) = answer_batch(&shared, &served, &body)?;
        let hold = |json: String| Bytes::from_owner(AnswerPart { json, _slot: slot.clone() });
        Ok((parts.into_iter().map(hold).collect::<Vec<_>>(), pending))
    };
    let parts = app.answer_off_thread(call, work).await?;
    let length: usize = parts.iter().map(Bytes::len).sum();
    let mut response = json_response(Body::from_stream(stream::iter(parts.into_iter().map(Ok::<_, Infallible>))));
    response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    Ok(response)
}

/// A part of a batch's answer. It holds the batch's slot until it is sent, so slow readers cannot fill the memory.
struct AnswerPart {
    json: String,
    _slot: Arc<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for AnswerPart {
    fn as_ref(&self) -> &[u8] {
        self.json.as_bytes()
    }
}

/// A patient of a batch, or the reasons why the model refuses them.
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

/// The answer's JSON, in parts that are sent one after another, which saves copying them into one string.
fn answer_batch(
    app: &App,
    served: &Arc<ServedModel>,
    body: &BatchBody,
) -> Result<(Vec<String>, PendingAudit), ApiError> {
    let predictor = &served.predictor;
    let (request, count, patients) = read(predictor, body)?;
    let BatchRequest { times, from, interval, subject, subjects, model_digest, exploratory, .. } = request;
    if subjects.as_ref().is_some_and(|all| all.len() != count || subject.is_some()) {
        return Err(Problem::new(
            "bad_subject",
            Some("subjects"),
            "give one for each patient, and no subject beside them",
        )
        .into());
    }
    subjects.iter().flatten().try_for_each(|own| check_subject(own))?;
    let mut pending = begin_audit(app, served, RequestOptions { subject, model_digest, exploratory })?;
    let times = CurveTimes::new(served, times.as_deref(), from, interval)?;
    if count > MAX_BATCH_PATIENTS || count * times.timeline.times().len() > MAX_BATCH_POINTS {
        let limits = format!("{MAX_BATCH_PATIENTS} patients, and {MAX_BATCH_POINTS} curve points in all");
        return Err(ApiError::too_large(format!("a batch has at most {limits}; split it")));
    }
    let block_size = count.div_ceil(rayon::current_num_threads()).clamp(MIN_BLOCK_PATIENTS, Predictor::BLOCK);
    let answer_block = |(block, patients): (usize, Vec<Accepted>)| {
        let accepted: Vec<&Patient> = patients.iter().flatten().collect();
        let mut predictions = predictor.predict_all(&accepted, &times.timeline).into_iter();
        let (mut results, mut records) = (String::new(), Vec::new());
        for (patient, at) in patients.into_iter().zip(block * block_size..) {
            let subject = subjects.as_ref().map(|all| all[at].as_str()).or(pending.subject.as_deref());
            let result = match patient {
                Ok(patient) => {
                    let prediction = predictions.next().ok_or_else(ApiError::internal)?;
                    let answer = write_answer(app, &pending, subject, &patient, &prediction, &times)?;
                    records.extend(answer.record);
                    answer.json
                }
                Err(problems) => {
                    let error = ApiError::from(problems);
                    let record = pending.refusal(uuid::Uuid::now_v7(), error.code, &error.errors);
                    records.extend(record.map(|own| Record { subject: subject.map(str::to_owned), ..own }));
                    serde_json::to_string(&BatchResult::Refused { error })?
                }
            };
            results.extend([if block == 0 && results.is_empty() { "" } else { "," }, &result]);
        }
        Ok::<_, ApiError>((results, records))
    };

    let blocks: Vec<_> =
        patients.into_par_iter().chunks(block_size).enumerate().map(answer_block).collect::<Result<_, _>>()?;
    let mut parts = vec![r#"{"results":["#.to_owned()];
    for (results, records) in blocks {
        parts.push(results);
        pending.extend(records);
    }
    parts.push("]}".to_owned());
    Ok((parts, pending))
}
