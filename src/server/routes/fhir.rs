//! The FHIR routes.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use utoipa::ToSchema;

use super::predict::{CurveTimes, record_prediction};
use super::request::{RequestOptions, begin_audit};
use crate::ehr::{self, Chart, ChartPrediction, FHIR_JSON, Mapping, Reading, Refusal, Request};
use crate::limits::MAX_CHART_BODY_BYTES;
use crate::server::access::Scope;
use crate::server::app::App;
use crate::server::body::JsonBody;
use crate::server::caller::Caller;
use crate::server::error::ApiError;
use crate::server::middleware::observe::ModelNamedInBody;
use crate::server::models::ServedModel;
use crate::server::pending_audit::PendingAudit;

/// A FHIR R4 resource.
#[derive(ToSchema, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FhirResource {
    resource_type: String,
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Malformed(detail) => Self::new(StatusCode::BAD_REQUEST, "wrong_shape", detail),
            Refusal::Rule(detail) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, "chart_refused", detail),
            Refusal::Incomplete(detail) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, "chart_incomplete", detail),
        }
    }
}

/// FHIR and CDS Hooks answer 400 to JSON of the wrong shape, where the JSON routes answer 422.
pub fn as_bad_request(error: ApiError) -> ApiError {
    if error.status == StatusCode::BAD_REQUEST { error } else { Refusal::Malformed(error.detail).into() }
}

fn fhir(resource: &Value) -> Response {
    ([(header::CONTENT_TYPE, FHIR_JSON)], resource.to_string()).into_response()
}

/// The model's FHIR mapping, or an error with this status if it has none.
pub fn mapping_of(served: &ServedModel, status: StatusCode) -> Result<&Mapping, ApiError> {
    served.mapping.as_ref().ok_or_else(|| {
        let detail = match served.predictor.card().about.time_unit {
            None => "this model has no time unit, so it cannot have a FHIR mapping".into(),
            Some(_) => format!("this model has no FHIR mapping; put {}.fhir.toml beside it", served.name()),
        };
        ApiError::new(status, "no_mapping", detail)
    })
}

/// The FHIR CapabilityStatement
#[utoipa::path(get, path = "/fhir/metadata", tag = "fhir", security(()), responses(
    (status = 200, description = "A CapabilityStatement", body = FhirResource, content_type = FHIR_JSON),
    (status = "default", description = "An OperationOutcome", body = FhirResource, content_type = FHIR_JSON),
))]
pub async fn fhir_metadata(State(app): State<Arc<App>>) -> Response {
    fhir(&ehr::capability_statement(app.options.public_url.as_deref()))
}

/// The OperationDefinition of $predict
#[utoipa::path(get, path = "/fhir/OperationDefinition/predict", tag = "fhir", security(()), responses(
    (status = 200, description = "An OperationDefinition", body = FhirResource, content_type = FHIR_JSON),
    (status = "default", description = "An OperationOutcome", body = FhirResource, content_type = FHIR_JSON),
))]
pub async fn fhir_operation(State(app): State<Arc<App>>) -> Response {
    fhir(&ehr::operation_definition(app.options.public_url.as_deref()))
}

/// Says in the audit log how a chart was read. `visit` has the user and the encounter, if the call names them.
pub fn note_chart(pending: &mut PendingAudit, mapping: &Mapping, reading: Option<&Reading>, visit: [Option<&str>; 2]) {
    /// A longer reference is cut, so that it cannot bloat the log.
    const MAX_CHARS: usize = 400;
    let [user, encounter] =
        visit.map(|own| own.map(|own| own.chars().filter(|c| !c.is_control()).take(MAX_CHARS).collect::<String>()));
    let (as_of, resources) = reading.map(|own| (own.at.written(), own.basis())).unzip();
    let context = serde_json::json!({"as_of": as_of, "user": user, "encounter": encounter, "resources": resources, "mapping_digest": mapping.chart.digest});
    pending.context = Some(context.to_string());
}

fn example() -> Value {
    serde_json::from_str(include_str!("../../../examples/pbc/predict-request.json")).unwrap_or_default()
}

/// A RiskAssessment from a patient's chart
///
/// The body is Parameters: `model` (valueString), `data` (a Bundle) and, if need be, `asOf` (valueDateTime).
#[utoipa::path(
    post, path = "/fhir/RiskAssessment/$predict", tag = "fhir",
    request_body(content = FhirResource, content_type = FHIR_JSON, example = json!(example())),
    responses(
        (status = 200, description = "A RiskAssessment; `probabilityDecimal` is a percentage", body = FhirResource, content_type = FHIR_JSON),
        (status = "default", description = "An OperationOutcome", body = FhirResource, content_type = FHIR_JSON),
    ),
)]
pub async fn fhir_predict(
    State(app): State<Arc<App>>,
    caller: Caller,
    scope: Scope,
    body: JsonBody<MAX_CHART_BODY_BYTES>,
) -> Result<Response, ApiError> {
    let (shared, turns) = (app.clone(), app.chart_turns(body.len()));
    let work = move || {
        let request = Request::parse(body.parse().map_err(as_bad_request)?)?;
        let served = match (&request.model, shared.models.mapped().as_slice()) {
            (Some(name), _) => scope.require_model(name).and_then(|()| shared.models.get(name))?,
            (None, [only]) => scope.require_model(only.name()).map(|()| only.clone())?,
            (None, _) => {
                return Err(Refusal::Malformed(
                    "a bare Bundle does only when one model has a mapping; send Parameters".into(),
                )
                .into());
            }
        };
        let mapping = mapping_of(&served, StatusCode::UNPROCESSABLE_ENTITY)?;
        let chart = Chart::from_bundle(request.bundle);
        let subject = chart.as_ref().ok().and_then(|own| own.patient().ok()??.reference());
        let reading = chart.and_then(|chart| Reading::of_chart(&chart, &mapping.chart, request.at));
        let mut pending = begin_audit(&shared, &served, RequestOptions { subject, ..Default::default() })?;
        note_chart(&mut pending, mapping, reading.as_ref().ok(), [None; 2]);
        let answer =
            reading.map_err(ApiError::from).and_then(|reading| assess(&shared, &mut pending, mapping, &reading));
        if let Err(refusal) = &answer {
            pending.refuse(refusal.code, &refusal.errors);
        }
        let mut response = answer.into_response();
        response.extensions_mut().insert(ModelNamedInBody(served.name().to_owned()));
        Ok((response, pending))
    };
    app.answer_off_thread(turns, caller, work).await
}

fn assess(app: &App, pending: &mut PendingAudit, mapping: &Mapping, reading: &Reading) -> Result<Response, ApiError> {
    let served = pending.served.clone();
    let (model, predictor) = (served.id(), &served.predictor);
    let (patient, timeline) = (&reading.patient(predictor)?, &mapping.timeline(predictor, reading)?);
    let mut prediction = predictor.predict(patient, timeline);
    prediction.warnings.extend(reading.warnings(predictor));
    let id = record_prediction(app, pending, patient, &prediction, &CurveTimes::of(timeline))?.id;
    Ok(fhir(&ehr::risk_assessment(&ChartPrediction {
        id,
        model,
        predictor,
        mapping,
        reading,
        patient,
        timeline,
        prediction: &prediction,
    })))
}
