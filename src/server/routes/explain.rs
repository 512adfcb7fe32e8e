//! The explanation of one patient's risk.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use utoipa::ToSchema;

use super::predict::patient_and_times;
use super::request::{
    InputRefusals, NamedModel, PatientSchema, Refusals, RequestOptions, begin_audit, example_patient, json_response,
};
use crate::api::ExplanationAnswer;
use crate::audit::Kind;
use crate::limits::MAX_PATIENT_BODY_BYTES;
use crate::predict::{Explanation, Patient, TimelineOptions};
use crate::schema::Problem;
use crate::schema::json::PatientJson;
use crate::server::app::App;
use crate::server::body::JsonBody;
use crate::server::caller::Caller;
use crate::server::error::ApiError;
use crate::server::pending_audit::PendingAudit;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ExplainRequest<'a> {
    #[serde(borrow)]
    #[schema(value_type = PatientSchema)]
    patient: PatientJson<'a>,
    /// In the model's time unit. Without it, the middle one of the model's horizons.
    #[schema(example = 1826)]
    time: Option<f64>,
    /// Everything is for a patient who is still free of any event at this time. A model with delayed entry needs it.
    from: Option<f64>,
    #[schema(max_length = 200, example = "case-1")]
    subject: Option<String>,
    model_digest: Option<String>,
    exploratory: Option<bool>,
}

/// Writes an explanation's answer, and adds it to the request's audit records.
pub fn record_explanation(
    pending: &mut PendingAudit,
    patient: &Patient,
    explanation: &Explanation<'_>,
) -> Result<String, ApiError> {
    let (id, model) = (uuid::Uuid::now_v7(), pending.served.id());
    let json = serde_json::to_string(&ExplanationAnswer {
        id,
        model,
        subject: pending.subject.as_deref(),
        explanation: explanation.into(),
    })?;
    pending.extend(pending.record(id, Kind::Explanation, Some(patient), || (json.clone(), None)));
    Ok(json)
}

/// Each field's contribution to one patient's risk
#[utoipa::path(
    post, path = "/v1/models/{name}/explain", tag = "predictions",
    request_body(content = ExplainRequest, example = json!({"patient": example_patient(), "time": 1826})),
    params(("name" = String, Path, example = "pbc-routine")),
    responses((status = 200, description = "The explanation", body = ExplanationAnswer), Refusals, InputRefusals),
)]
pub async fn explain(
    State(app): State<Arc<App>>,
    caller: Caller,
    NamedModel(served): NamedModel,
    body: JsonBody<MAX_PATIENT_BODY_BYTES>,
) -> Result<Response, ApiError> {
    let shared = app.clone();
    let work = move || {
        let ExplainRequest { patient, time, from, subject, model_digest, exploratory } = body.parse()?;
        let mut pending = begin_audit(&shared, &served, RequestOptions { subject, model_digest, exploratory })?;
        let predictor = &served.predictor;
        let options = TimelineOptions { from, skip_median: true, ..TimelineOptions::default() };
        let timeline = predictor.timeline_with(&[time.unwrap_or_else(|| predictor.card().main_horizon(from))], options);
        let timeline = timeline
            .map_err(|problem| Problem { field: problem.field.map(|name| name.replace("times", "time")), ..problem });
        let (patient, timeline) = patient_and_times(predictor.accept(patient.encode(predictor.encoder())), timeline)?;
        Ok((record_explanation(&mut pending, &patient, &predictor.explain(&patient, &timeline))?, pending))
    };
    app.answer_off_thread(&app.capacity.explanations, caller, work).await.map(json_response)
}
