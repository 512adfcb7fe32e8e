//! Predictions, for one patient and for many.

use std::borrow::Cow;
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
use uuid::Uuid;

use super::request::{InputRefusals, Named, PatientSchema, Refusals, json_response, open_ledger};
use crate::audit::{Call, Kind};
use crate::limits::{MAX_BATCH_BODY_BYTES, MAX_BATCH_PATIENTS, MAX_BATCH_POINTS, MAX_PATIENT_BODY_BYTES};
use crate::predict::{Answer, Ensemble, Patient, Prediction, Predictor, Timeline};
use crate::schema::Problem;
use crate::schema::json::PatientJson;
use crate::server::app::{App, Ledger};
use crate::server::body::JsonBody;
use crate::server::error::ApiError;
use crate::server::models::Served;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PredictRequest<'a> {
    #[serde(borrow)]
    #[schema(value_type = PatientSchema)]
    patient: PatientJson<'a>,
    /// In the model's time unit. Without them, the curve has up to 100 points.
    #[schema(min_items = 1, max_items = 1000, example = json!([365, 1826]))]
    times: Option<Vec<f64>>,
    /// The caller's own reference, which is echoed and audited.
    #[schema(max_length = 200, example = "case-1")]
    subject: Option<String>,
    /// The answer is 409 unless this model is serving.
    #[schema(example = json!(null))]
    model_digest: Option<String>,
    /// A what-if: marked so in the audit log, and left out of the input metrics.
    exploratory: Option<bool>,
}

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

fn timeline<'a>(predictor: &'a Predictor, times: Option<&[f64]>) -> Result<Cow<'a, Timeline>, Problem> {
    times.map_or(Ok(Cow::Borrowed(predictor.display_timeline())), |times| predictor.timeline(times).map(Cow::Owned))
}

/// The patient and the times, or everything that is wrong with either.
pub fn both<T>(patient: Result<Patient, Vec<Problem>>, times: Result<T, Problem>) -> Result<(Patient, T), ApiError> {
    match (patient, times) {
        (Ok(patient), Ok(times)) => Ok((patient, times)),
        (patient, times) => Err(patient.err().into_iter().flatten().chain(times.err()).collect::<Vec<_>>().into()),
    }
}

/// Counts a prediction, and gives its id and JSON.
pub fn render(
    app: &App,
    ledger: &Ledger,
    prediction: &Prediction<'_>,
    timeline: &Timeline,
) -> Result<(Uuid, String), ApiError> {
    let Served { file, predictor, .. } = &*ledger.served;
    if !ledger.exploratory {
        app.metrics.count_patient(&file.name, &prediction.imputed, &prediction.warnings);
    }
    let answer = Answer::new((&file.name, predictor), prediction, timeline, ledger.subject.as_deref());
    Ok((answer.id, answer.to_json()?))
}

/// One patient's relative risk and survival curve
#[utoipa::path(
    post, path = "/v1/models/{name}/predict", tag = "predictions", request_body = PredictRequest,
    params(("name" = String, Path, example = "pbc-routine")),
    responses((status = 200, description = "The prediction", body = Answer), Refusals, InputRefusals),
)]
pub async fn predict(
    State(app): State<Arc<App>>,
    Extension(call): Extension<Arc<Call>>,
    Named(served): Named,
    body: JsonBody<MAX_PATIENT_BODY_BYTES>,
) -> Result<Response, ApiError> {
    let _place = app.admit()?;
    let PredictRequest { patient, times, subject, model_digest, exploratory } = body.parse()?;
    let mut ledger = open_ledger(&app, &served, subject.as_deref(), model_digest.as_deref(), exploratory)?;
    let predictor = &served.predictor;
    let (patient, timeline) =
        both(predictor.accept(patient.encode(predictor.encoder())), timeline(predictor, times.as_deref()))?;
    // Some tens of microseconds: less than handing the work to another thread would cost.
    let (id, json) = render(&app, &ledger, &predictor.predict(&patient, &timeline), &timeline)?;
    ledger.add(id, Kind::Prediction, &patient, &json)?;
    app.commit(call, ledger).await?;
    Ok(json_response(json))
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
                    records.extend(ledger.record(id, Kind::Prediction, &patient, &json)?);
                    json
                }
                Err(problems) => serde_json::to_string(&BatchResult::Refused { error: problems.into() })?,
            };
            results.extend([if results.is_empty() { "" } else { "," }, &result]);
        }
        Ok::<_, ApiError>((results, records))
    };
    let block = count.div_ceil(rayon::current_num_threads()).clamp(16, Ensemble::BLOCK);
    let blocks: Vec<_> = request.patients.par_chunks(block).map(answer_block).collect::<Result<_, _>>()?;
    let mut json = String::with_capacity(blocks.iter().map(|(results, _)| results.len() + 1).sum::<usize>() + 16);
    json += r#"{"results":["#;
    for (position, (results, records)) in blocks.into_iter().enumerate() {
        json.extend([if position == 0 { "" } else { "," }, &results]);
        ledger.extend(records);
    }
    Ok((json + "]}", ledger))
}
