//! Predictions for many patients.

use std::convert::Infallible;
use std::sync::{Arc, mpsc};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header;
use axum::response::Response;
use futures_util::stream;
use rayon::prelude::*;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use utoipa::ToSchema;

use super::batch_reader::BatchReader;
use super::predict::{CurveTimes, write_answer};
use super::request::{
    InputRefusals, NamedModel, PatientSchema, Refusals, RequestOptions, begin_audit, check_subject, example_patient,
    json_response,
};
use crate::api::PredictionAnswer;
use crate::audit::{Call, Record};
use crate::limits::{MAX_BATCH_BODY_BYTES, MAX_BATCH_PATIENTS, MAX_BATCH_POINTS, MAX_BATCH_VALUES};
use crate::predict::{Patient, Predictor};
use crate::schema::json::PatientJson;
use crate::schema::{Detail, Problem};
use crate::server::app::App;
use crate::server::body::{JsonBody, unreadable};
use crate::server::caller::Caller;
use crate::server::error::ApiError;
use crate::server::models::ServedModel;
use crate::server::pending_audit::PendingAudit;

/// A batch is scored in blocks, on several threads. A smaller block is not worth handing to another thread.
const MIN_BLOCK_PATIENTS: usize = 16;

/// The refused patients after so many are told only their first problem, so that refusing costs less than answering.
const FULLY_EXPLAINED_REFUSALS: usize = 20;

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
    from: Option<f64>,
    /// Whether to add 95% intervals.
    interval: Option<bool>,
    /// One reference for the whole batch.
    #[schema(max_length = 200, example = "clinic-list-1")]
    subject: Option<String>,
    /// One reference for each patient, in place of `subject`.
    #[schema(max_items = 10_000)]
    subjects: Option<Vec<String>>,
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
    post, path = "/v1/models/{name}/predict-batch", tag = "predictions",
    request_body(content = BatchRequest, example = json!({"patients": [example_patient()], "times": [365, 1826]})),
    params(("name" = String, Path, example = "pbc-routine")),
    responses((status = 200, description = "A result for each patient", body = BatchResults), Refusals, InputRefusals),
)]
pub async fn predict_batch(
    State(app): State<Arc<App>>,
    caller: Caller,
    NamedModel(served): NamedModel,
    body: BatchBody,
) -> Result<Response, ApiError> {
    let shared = app.clone();
    app.capacity.note_use();
    let (recorded, records) = unbounded_channel();
    let answering =
        app.off_thread(&app.capacity.bulk, &caller, move || answer_batch(&shared, &served, body, &recorded));
    // The turn is held until the answer has its room, which bounds the answers that wait for that.
    let ((parts, _turn), ()) = tokio::try_join!(answering, commit_as_they_come(&app, &caller.call, records))?;
    let deadline = caller.arrival.time + app.options.request_timeout;
    let parts = app.capacity.outbox.admit(parts, &caller.arrival.connection, deadline).await;
    let length: usize = parts.iter().map(Bytes::len).sum();
    let mut response = json_response(Body::from_stream(stream::iter(parts.into_iter().map(Ok::<_, Infallible>))));
    response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    Ok(response)
}

/// Commits the records of a batch's first blocks while the later ones are scored, so that neither waits for the other.
async fn commit_as_they_come(
    app: &App,
    call: &Call,
    mut blocks: UnboundedReceiver<PendingAudit>,
) -> Result<(), ApiError> {
    while let Some(mut pending) = blocks.recv().await {
        while let Ok(next) = blocks.try_recv() {
            pending.extend(next.records.into_iter().flatten());
        }
        app.commit(call.clone(), pending).await?;
    }
    Ok(())
}

/// A patient of a batch, or the reasons why the model refuses them.
type Accepted = Result<Patient, Vec<Problem>>;

fn accept(predictor: &Predictor, json: &RawValue, detail: Detail) -> Accepted {
    let Ok(values) = serde_json::from_str::<PatientJson<'_>>(json.get()) else {
        return Err(vec![Problem::new("wrong_shape", None, "a patient is an object of field names and values")]);
    };
    let mut accepted = predictor.accept(values.encode_with(predictor.encoder(), detail));
    if let (Err(problems), Detail::FirstProblem) = (&mut accepted, detail) {
        *problems = problems.drain(..).take(1).collect();
    }
    accepted
}

/// The request, the number of its patients, and the first `most` of them, which other threads encode as it is read.
fn read(
    predictor: &Predictor,
    body: &BatchBody,
    most: usize,
) -> Result<(BatchRequest, usize, Vec<Accepted>), ApiError> {
    let (sender, encoded) = mpsc::channel();
    let (mut kept, mut count) = (Vec::new(), 0);
    let rest = rayon::in_place_scope(|scope| {
        let encode = |first: usize, group: Vec<_>| {
            let (sender, brief) = (sender.clone(), |json| accept(predictor, json, Detail::FirstProblem));
            scope.spawn(move |_| drop(sender.send((first, group.into_iter().map(brief).collect::<Vec<_>>()))));
        };
        let mut handed_over = 0;
        let rest = body.parse_with(BatchReader(|json| {
            count += 1;
            kept.extend((count <= most).then_some(json));
            if kept.len() - handed_over == MIN_BLOCK_PATIENTS {
                encode(handed_over, kept[handed_over..].to_vec());
                handed_over = kept.len();
            }
        }));
        encode(handed_over, kept[handed_over..].to_vec());
        rest
    });
    let mut groups: Vec<(usize, Vec<Accepted>)> = encoded.try_iter().collect();
    groups.sort_unstable_by_key(|&(first, _)| first);
    let mut patients: Vec<Accepted> = groups.into_iter().flat_map(|(_, group)| group).collect();
    let refused = patients.iter_mut().zip(kept).filter(|(patient, _)| patient.is_err());
    refused
        .take(FULLY_EXPLAINED_REFUSALS)
        .for_each(|(patient, json)| *patient = accept(predictor, json, Detail::EveryProblem));
    Ok((rest?.read().map_err(unreadable)?, count, patients))
}

/// The answer's JSON, in parts that are sent one after another, which saves copying them into one string. Each
/// block's audit records go to `recorded`.
fn answer_batch(
    app: &App,
    served: &Arc<ServedModel>,
    body: BatchBody,
    recorded: &UnboundedSender<PendingAudit>,
) -> Result<Vec<String>, ApiError> {
    let predictor = &served.predictor;
    let most = MAX_BATCH_PATIENTS.min(MAX_BATCH_VALUES / predictor.card().fields.len());
    let (request, count, patients) = read(predictor, &body, most)?;
    drop(body);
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
    let pending = begin_audit(app, served, RequestOptions { subject, model_digest, exploratory })?;
    let times = CurveTimes::new(served, times.as_deref(), from, interval)?;
    if count > most || count * times.timeline.times().len() > MAX_BATCH_POINTS {
        let limits = format!("{most} patients for this model, and {MAX_BATCH_POINTS} curve points in all");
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
        results.shrink_to_fit();
        if !records.is_empty() {
            // The receiver is gone only if the request has failed already.
            drop(recorded.send(pending.with_records(records)));
        }
        Ok::<_, ApiError>(results)
    };

    let blocks: Vec<_> =
        patients.into_par_iter().chunks(block_size).enumerate().map(answer_block).collect::<Result<_, _>>()?;
    Ok([r#"{"results":["#.to_owned()].into_iter().chain(blocks).chain(["]}".to_owned()]).collect())
}
