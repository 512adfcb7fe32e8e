//! The CDS Hooks routes.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::explain::record_explanation;
use super::fhir::{FhirResource, mapping_of};
use super::predict::record_prediction;
use super::request::{NamedModel, RequestOptions, begin_audit};
use crate::api::TimesJson;
use crate::audit::Call;
use crate::ehr::{self, Assessment, ChartPrediction, HookCall, Refusal};
use crate::limits::{MAX_CHART_BODY_BYTES, MAX_PATIENT_BODY_BYTES};
use crate::predict::TimelineOptions;
use crate::server::app::App;
use crate::server::body::JsonBody;
use crate::server::error::ApiError;

#[derive(Serialize, ToSchema)]
pub struct Services {
    #[schema(value_type = Vec<Object>)]
    services: Vec<Value>,
}

#[derive(Serialize, ToSchema)]
pub struct Cards {
    /// Empty for a patient whom the model is not for.
    #[schema(value_type = Vec<Object>)]
    cards: Vec<Value>,
}

/// CDS Hooks discovery: one service for each model that has a mapping
#[utoipa::path(get, path = "/cds-services", tag = "cds-hooks", responses(
    (status = 200, description = "The services, with their prefetch templates", body = Services),
    (status = "default", description = "An OperationOutcome", body = FhirResource, content_type = "application/fhir+json"),
))]
pub async fn discover(State(app): State<Arc<App>>) -> Json<Services> {
    let service = |served: &Arc<crate::server::models::ServedModel>| {
        Some(ehr::service(served.name(), served.predictor.card(), served.mapping.as_ref()?))
    };
    Json(Services { services: app.models.all().iter().filter_map(service).collect() })
}

/// The patient-view hook
#[utoipa::path(
    post, path = "/cds-services/{name}", tag = "cds-hooks", params(("name" = String, Path, example = "pbc-routine")),
    request_body(content = Object, description = "A CDS Hooks 2.0 call, with every prefetch key"),
    responses(
        (status = 200, description = "The cards", body = Cards),
        (status = 412, description = "Prefetched data is absent, failed or only one page", body = FhirResource, content_type = "application/fhir+json"),
        (status = "default", description = "An OperationOutcome", body = FhirResource, content_type = "application/fhir+json"),
    ),
)]
pub async fn patient_view(
    State(app): State<Arc<App>>,
    call: Call,
    NamedModel(served): NamedModel,
    body: JsonBody<MAX_CHART_BODY_BYTES>,
) -> Result<Json<Cards>, ApiError> {
    let shared = app.clone();
    let work = move || {
        let (predictor, mapping) = (&served.predictor, mapping_of(&served, StatusCode::NOT_FOUND)?);
        let hook: HookCall<'_> = body.parse().map_err(|error| Refusal::Malformed(error.detail))?;
        let reading = hook.read(predictor.card(), mapping, Assessment::now()).map_err(|refusal| match refusal {
            Refusal::Incomplete(detail) => ApiError::new(StatusCode::PRECONDITION_FAILED, "chart_incomplete", detail),
            other => other.into(),
        })?;
        let subject = reading.as_ref().and_then(|reading| reading.subject.clone());
        let mut pending = begin_audit(&shared, &served, RequestOptions { subject, ..Default::default() })?;
        let Some(reading) = reading else { return Ok((Vec::new(), pending)) };
        let accepted = reading
            .patient(predictor)
            .and_then(|patient| Ok((patient, mapping.timeline(predictor, &reading).map_err(|own| vec![own])?)));
        let (patient, timeline) = match accepted {
            Ok(accepted) => accepted,
            Err(problems) => return Ok((vec![ehr::needs_card(served.id(), predictor, &problems)], pending)),
        };
        let prediction = predictor.predict(&patient, &timeline);
        let options = TimelineOptions { from: timeline.from(), skip_median: true, ..TimelineOptions::default() };
        let explanation = predictor
            .explain(&patient, &predictor.timeline_with(&[timeline.times()[mapping.main_horizon()]], options)?);
        let id = record_prediction(&shared, &mut pending, &patient, &prediction, &TimesJson::new(&timeline))?.id;
        record_explanation(&mut pending, &patient, &explanation)?;
        let scored = ChartPrediction {
            id,
            model: served.id(),
            predictor,
            mapping,
            reading: &reading,
            patient: &patient,
            timeline: &timeline,
            prediction: &prediction,
        };
        Ok((vec![ehr::risk_card(&scored, &explanation)], pending))
    };
    Ok(Json(Cards { cards: app.answer_off_thread(call, work).await? }))
}

/// Feedback on cards, which is counted and not stored
#[utoipa::path(
    post, path = "/cds-services/{name}/feedback", tag = "cds-hooks", params(("name" = String, Path, example = "pbc-routine")),
    request_body(content = Object, description = "CDS Hooks 2.0 feedback"),
    responses(
        (status = 200, description = "It was counted"),
        (status = "default", description = "An OperationOutcome", body = FhirResource, content_type = "application/fhir+json"),
    ),
)]
pub async fn feedback(
    State(app): State<Arc<App>>,
    NamedModel(served): NamedModel,
    body: JsonBody<MAX_PATIENT_BODY_BYTES>,
) -> Result<(), ApiError> {
    mapping_of(&served, StatusCode::NOT_FOUND)?;
    ehr::feedback_outcomes(&body.parse()?)?
        .into_iter()
        .for_each(|outcome| app.metrics.count_feedback(served.name(), outcome));
    Ok(())
}
