//! What the routes of a model share: their extractors, their options, and their refusals in the OpenAPI document.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use utoipa::ToSchema;
use utoipa::openapi::{self, Content, Ref, RefOr, ResponseBuilder};

use crate::schema::Problem;
use crate::server::access::Scope;
use crate::server::app::App;
use crate::server::error::{ApiError, PROBLEM_JSON};
use crate::server::models::ServedModel;
use crate::server::pending_audit::PendingAudit;

const MAX_SUBJECT_CHARS: usize = 200;

/// The model that the path names.
pub struct NamedModel(pub Arc<ServedModel>);

impl FromRequestParts<Arc<App>> for NamedModel {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let name = Path::<String>::from_request_parts(parts, app).await.map(|Path(name)| name);
        let name = name.unwrap_or_default();
        Scope::of(&parts.extensions).require_model(&name)?;
        app.models.get(&name).map(Self)
    }
}

impl FromRequestParts<Arc<App>> for Scope {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<App>) -> Result<Self, Infallible> {
        Ok(Self::of(&parts.extensions).clone())
    }
}

/// The optional members that every request for an answer can have.
#[derive(Default)]
pub struct RequestOptions {
    pub subject: Option<String>,
    pub model_digest: Option<String>,
    pub exploratory: Option<bool>,
}

/// Checks a request's options, and starts to collect its audit records.
pub fn begin_audit(
    app: &App,
    served: &Arc<ServedModel>,
    RequestOptions { subject, model_digest, exploratory }: RequestOptions,
) -> Result<PendingAudit, ApiError> {
    if model_digest.is_some_and(|digest| digest != served.file.digest) {
        let detail = format!("another model is serving under this name; its digest is {}", served.file.digest);
        return Err(ApiError::new(StatusCode::CONFLICT, "other_model", detail));
    }
    subject.as_deref().map_or(Ok(()), check_subject)?;
    let records = app.audit.as_ref().map(|_| Vec::new());
    Ok(PendingAudit {
        served: served.clone(),
        subject,
        exploratory: exploratory.unwrap_or(false),
        context: None,
        records,
    })
}

pub fn check_subject(subject: &str) -> Result<(), Problem> {
    if subject.chars().count() <= MAX_SUBJECT_CHARS && !subject.contains(char::is_control) {
        return Ok(());
    }
    let message = format!("a subject has at most {MAX_SUBJECT_CHARS} characters, and no control characters");
    Err(Problem::new("bad_subject", Some("subject"), message))
}

pub fn json_response(json: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], json.into()).into_response()
}

pub fn example_patient() -> serde_json::Value {
    serde_json::json!({"age": 58, "sex": "f", "bili": 3.2, "albumin": {"value": 3.1, "unit": "g/dL"}})
}

/// A patient: the model's field names, each with a value. A field that is absent or null is imputed.
#[derive(ToSchema)]
#[schema(as = Patient, example = example_patient)]
#[expect(dead_code, reason = "it only describes the JSON")]
pub struct PatientSchema(BTreeMap<String, ValueSchema>);

/// A number, a level, a flag, a value with its unit, which has to be the field's own, or a gap.
#[derive(ToSchema, serde::Serialize)]
#[schema(as = Value)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the JSON")]
enum ValueSchema {
    Number(f64),
    Text(String),
    Flag(bool),
    Missing,
    Quantity {
        value: serde_json::Value,
        unit: String,
    },
    Gap {
        /// True if a result exists but cannot be used, and null if nobody knows. The field is imputed.
        #[schema(required)]
        measured: Option<bool>,
    },
}

fn problems<const COUNT: usize>(statuses: [(&str, &str); COUNT]) -> BTreeMap<String, RefOr<openapi::Response>> {
    let content = Content::new(Some(Ref::from_schema_name(ApiError::name())));
    let response = |description| ResponseBuilder::new().description(description).content(PROBLEM_JSON, content.clone());
    statuses.into_iter().map(|(status, description)| (status.to_owned(), response(description).into())).collect()
}

/// The refusals that any route can give.
pub struct Refusals;

impl utoipa::IntoResponses for Refusals {
    fn responses() -> BTreeMap<String, RefOr<openapi::Response>> {
        problems([
            ("401", "The server wants a key or token"),
            (
                "403",
                "The key or token is not for this, or a server without access control got a foreign Host or Origin",
            ),
            ("404", "There is no such model"),
            ("503", "The server is full, or its audit log cannot be written; see Retry-After"),
        ])
    }
}

/// The refusals of a route that takes patients.
pub struct InputRefusals;

impl utoipa::IntoResponses for InputRefusals {
    fn responses() -> BTreeMap<String, RefOr<openapi::Response>> {
        problems([
            ("400", "The body is not JSON"),
            ("408", "The body did not arrive in time"),
            ("409", "`model_digest` is not that of the model being served"),
            ("413", "The body or the batch is over its limit"),
            ("415", "The body was not sent as JSON"),
            ("422", "A value, a field or a time is refused; `errors` lists each"),
        ])
    }
}
