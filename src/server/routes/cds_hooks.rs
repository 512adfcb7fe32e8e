//! The CDS Hooks routes.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

use super::cards;
use super::explain::record_explanation;
use super::fhir::{FhirResource, as_bad_request, mapping_of, note_chart};
use super::predict::{CurveTimes, record_prediction};
use super::request::{NamedModel, RequestOptions, begin_audit};
use crate::audit::Kind;
use crate::ehr::{self, Assessment, ChartPrediction, Eligibility, HookCall, Mapping, Reading, Refusal};
use crate::limits::{MAX_CHART_BODY_BYTES, MAX_PATIENT_BODY_BYTES};
use crate::predict::TimelineOptions;
use crate::server::access::Scope;
use crate::server::app::App;
use crate::server::body::JsonBody;
use crate::server::caller::Caller;
use crate::server::error::ApiError;
use crate::server::pending_audit::PendingAudit;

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

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct HookRequest {
    /// Always `patient-view`.
    hook: String,
    hook_instance: String,
    /// It has `patientId`, and may have `userId` and `encounterId`.
    #[schema(value_type = Object)]
    context: Value,
    /// Under each key of the service's templates: a resource, a Bundle, or null if nothing was found.
    #[schema(value_type = Object)]
    prefetch: Value,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the JSON")]
struct FeedbackRequest {
    /// Each has `card`, `outcome` (accepted or overridden) and `outcomeTimestamp`, and may have `overrideReason`.
    #[schema(value_type = Vec<Object>, max_items = 100)]
    feedback: Vec<Value>,
}

fn example_call() -> Value {
    serde_json::from_str(include_str!("../../../examples/pbc/hook-request.json")).unwrap_or_default()
}

pub fn example_feedback() -> Value {
    let item =
        serde_json::json!({"card": Uuid::nil(), "outcome": "overridden", "outcomeTimestamp": "2027-01-04T09:30:00Z"});
    serde_json::json!({"feedback": [item]})
}

/// CDS Hooks discovery: one service for each model that has a mapping
#[utoipa::path(get, path = "/cds-services", tag = "cds-hooks", responses(
    (status = 200, description = "The services, with their prefetch templates", body = Services),
    (status = "default", description = "An OperationOutcome", body = FhirResource, content_type = "application/fhir+json"),
))]
pub async fn discover(State(app): State<Arc<App>>, scope: Scope) -> Json<Services> {
    let service = |served: &Arc<crate::server::models::ServedModel>| {
        Some(ehr::service(served.name(), served.predictor.card(), served.mapping.as_ref()?))
    };
    Json(Services {
        services: app.models.all().iter().filter(|own| scope.has_model(own.name())).filter_map(service).collect(),
    })
}

/// The patient-view hook
#[utoipa::path(
    post, path = "/cds-services/{name}", tag = "cds-hooks", params(("name" = String, Path, example = "pbc-routine")),
    request_body(content = HookRequest, description = "A CDS Hooks 2.0 call, with every prefetch key", example = json!(example_call())),
    responses(
        (status = 200, description = "The cards", body = Cards),
        (status = 412, description = "Prefetched data is absent, failed or only one page", body = FhirResource, content_type = "application/fhir+json"),
        (status = "default", description = "An OperationOutcome", body = FhirResource, content_type = "application/fhir+json"),
    ),
)]
pub async fn patient_view(
    State(app): State<Arc<App>>,
    caller: Caller,
    NamedModel(served): NamedModel,
    headers: HeaderMap,
    body: JsonBody<MAX_CHART_BODY_BYTES>,
) -> Result<Json<Cards>, ApiError> {
    let (shared, turns) = (app.clone(), app.chart_turns(body.len()));
    let work = move || {
        let mapping = mapping_of(&served, StatusCode::NOT_FOUND)?;
        let hook: HookCall<'_> = body.parse().map_err(as_bad_request)?;
        let (reading, context) = (hook.read(mapping, Assessment::now()), &hook.context);
        let named = || format!("Patient/{}", context.patient_id.trim_start_matches("Patient/"));
        let subject = Some(reading.as_ref().ok().and_then(|own| own.subject.clone()).unwrap_or_else(named));
        let mut pending = begin_audit(&shared, &served, RequestOptions { subject, ..Default::default() })?;
        note_chart(
            &mut pending,
            mapping,
            reading.as_ref().ok(),
            [context.user_id.as_deref(), context.encounter_id.as_deref()],
        );
        let card = match reading {
            Ok(reading) => card_for(&shared, &mut pending, mapping, &reading, &headers),
            Err(Refusal::Incomplete(detail)) => {
                Err(ApiError::new(StatusCode::PRECONDITION_FAILED, "chart_incomplete", detail))
            }
            Err(other) => Err(other.into()),
        };
        if let Err(refusal) = &card {
            pending.refuse(refusal.code, &refusal.errors);
        }
        Ok((card, pending))
    };
    Ok(Json(Cards { cards: Vec::from_iter(app.answer_off_thread(turns, caller, work).await??) }))
}

/// The card for a chart, if one is to be shown. What was found is recorded either way.
fn card_for(
    app: &App,
    pending: &mut PendingAudit,
    mapping: &Mapping,
    reading: &Reading,
    headers: &HeaderMap,
) -> Result<Option<Value>, ApiError> {
    let served = pending.served.clone();
    let (model, predictor) = (served.id(), &served.predictor);
    if reading.eligibility != Eligibility::Eligible {
        pending
            .refuse(if reading.eligibility == Eligibility::Deceased { "deceased" } else { "outside_population" }, &[]);
        return Ok(None);
    }
    let accepted = reading
        .patient(predictor)
        .and_then(|patient| Ok((patient, mapping.timeline(predictor, reading).map_err(|own| vec![own])?)));
    let (patient, timeline) = match &accepted {
        Ok((patient, timeline)) => (patient, timeline),
        Err(problems) => {
            let card = ehr::needs_card(pending.refuse("invalid_input", problems), model, predictor, problems);
            return Ok((!mapping.card.silent).then(|| cards::with_links(card, app, &served, None, headers)));
        }
    };
    let mut prediction = predictor.predict(patient, timeline);
    prediction.warnings.extend(reading.warnings(predictor));
    let id = record_prediction(app, pending, patient, &prediction, &CurveTimes::of(timeline))?.id;
    if !mapping.card.shows(prediction.risk[mapping.main_horizon()]) {
        return Ok(None);
    }
    let options = TimelineOptions { from: timeline.from(), skip_median: true, ..TimelineOptions::default() };
    let explanation =
        predictor.explain(patient, &predictor.timeline_with(&[timeline.times()[mapping.main_horizon()]], options)?);
    record_explanation(pending, patient, &explanation)?;
    let scored = ChartPrediction { id, model, predictor, mapping, reading, patient, timeline, prediction: &prediction };
    Ok(Some(cards::with_links(ehr::risk_card(&scored, &explanation), app, &served, Some(id), headers)))
}

/// Feedback on cards, which is stored against each card
#[utoipa::path(
    post, path = "/cds-services/{name}/feedback", tag = "cds-hooks", params(("name" = String, Path, example = "pbc-routine")),
    request_body(content = FeedbackRequest, description = "CDS Hooks 2.0 feedback", example = json!(example_feedback())),
    responses(
        (status = 200, description = "It was recorded"),
        (status = "default", description = "An OperationOutcome", body = FhirResource, content_type = "application/fhir+json"),
    ),
)]
pub async fn feedback(
    State(app): State<Arc<App>>,
    caller: Caller,
    NamedModel(served): NamedModel,
    body: JsonBody<MAX_PATIENT_BODY_BYTES>,
) -> Result<(), ApiError> {
    mapping_of(&served, StatusCode::NOT_FOUND)?;
    let (items, _slot) = (ehr::feedback(&body.parse()?)?, app.turn(&app.capacity.predictions, &caller).await?);
    let mut pending = begin_audit(&app, &served, RequestOptions::default())?;
    let ids: Vec<Uuid> = items.iter().map(|item| item.card.parse().unwrap_or_default()).collect();
    // Feedback takes its card's subject, so that erasing a patient erases it too. Without a card it is only counted.
    for (item, card) in items.iter().zip(cards::find(&app, &ids).await?) {
        app.metrics.count_feedback(served.name(), item.outcome);
        if let Some(card) = card.filter(|card| card.model == served.name()) {
            let json = serde_json::to_string(item)?;
            pending.subject = card.subject;
            pending.extend(pending.record(Uuid::now_v7(), Kind::Feedback, None, || (json, None)));
        }
    }
    app.commit(caller.call, pending).await
}
