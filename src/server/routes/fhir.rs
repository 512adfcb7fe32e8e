//! The FHIR routes.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use utoipa::ToSchema;

use super::predict::record_prediction;
use super::request::{RequestOptions, begin_audit};
use crate::api::TimesJson;
use crate::audit::Call;
use crate::ehr::{self, Chart, ChartPrediction, FHIR_JSON, Mapping, Reading, Refusal, Request};
use crate::limits::MAX_CHART_BODY_BYTES;
use crate::server::app::App;
use crate::server::body::JsonBody;
use crate::server::error::ApiError;
use crate::server::middleware::observe::ModelNamedInBody;
use crate::server::models::ServedModel;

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
    call: Call,
    body: JsonBody<MAX_CHART_BODY_BYTES>,
) -> Result<Response, ApiError> {
    let shared = app.clone();
    let work = move || {
        let request = Request::parse(body.parse()?)?;
        let served = match (&request.model, shared.models.mapped().as_slice()) {
            (Some(name), _) => shared.models.get(name)?,
            (None, [only]) => only.clone(),
            (None, _) => {
                return Err(Refusal::Malformed(
                    "a bare Bundle does only when one model has a mapping; send Parameters".into(),
                )
                .into());
            }
        };
        let (predictor, mapping) = (&served.predictor, mapping_of(&served, StatusCode::UNPROCESSABLE_ENTITY)?);
        let reading = Reading::of_chart(&Chart::from_bundle(request.bundle)?, mapping, request.at)?;
        let (patient, timeline) = (reading.patient(predictor)?, mapping.timeline(predictor, &reading)?);
        let mut pending =
            begin_audit(&shared, &served, RequestOptions { subject: reading.subject.clone(), ..Default::default() })?;
        let mut prediction = predictor.predict(&patient, &timeline);
        prediction
            .warnings
            .extend(reading.outside_population().map(|reason| crate::Problem::new("outside_population", None, reason)));
        let id = record_prediction(&shared, &mut pending, &patient, &prediction, &TimesJson::new(&timeline))?.id;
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
        let mut response = fhir(&ehr::risk_assessment(&scored));
        response.extensions_mut().insert(ModelNamedInBody(served.name().to_owned()));
        Ok((response, pending))
    };
    app.answer_off_thread(call, work).await
}
