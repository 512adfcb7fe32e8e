//! The prediction for one patient.

use std::borrow::Cow;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::request::{InputRefusals, Named, PatientSchema, Refusals, json_response, open_ledger};
use crate::audit::{Call, Kind};
use crate::limits::MAX_PATIENT_BODY_BYTES;
use crate::predict::{Answer, Patient, Prediction, Predictor, Timeline};
use crate::schema::Problem;
use crate::schema::json::PatientJson;
use crate::server::app::App;
use crate::server::body::JsonBody;
use crate::server::error::ApiError;
use crate::server::ledger::Ledger;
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

pub fn timeline<'a>(predictor: &'a Predictor, times: Option<&[f64]>) -> Result<Cow<'a, Timeline>, Problem> {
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

/// Counts a prediction and enters it in the ledger, and gives its id and JSON.
pub fn enter(
    app: &App,
    ledger: &mut Ledger,
    (patient, prediction): (&Patient, &Prediction<'_>),
    timeline: &Timeline,
) -> Result<(Uuid, String), ApiError> {
    let (id, json) = render(app, ledger, prediction, timeline)?;
    ledger.add(id, Kind::Prediction, patient, &json);
    Ok((id, json))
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
    app.check_ready()?;
    let PredictRequest { patient, times, subject, model_digest, exploratory } = body.parse()?;
    let mut ledger = open_ledger(&app, &served, subject.as_deref(), model_digest.as_deref(), exploratory)?;
    let predictor = &served.predictor;
    let (patient, timeline) =
        both(predictor.accept(patient.encode(predictor.encoder())), timeline(predictor, times.as_deref()))?;
    // Requests that came together are all read first, and then all scored, which keeps each stage's tables in the cache.
    tokio::task::yield_now().await;
    let place = app.admit()?;
    // Some tens of microseconds: less than handing the work to another thread would cost.
    let (_, json) = enter(&app, &mut ledger, (&patient, &predictor.predict(&patient, &timeline)), &timeline)?;
    app.commit(call, ledger).await?;
    drop(place);
    if app.audit.is_none() {
        // Answers then leave in groups, as they do after a commit, and wake a busy gateway once rather than each time.
        tokio::task::yield_now().await;
    }
    Ok(json_response(json))
}
