//! What the routes of a model share: finding it, the caller's references, and the refusals in the OpenAPI document.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use utoipa::ToSchema;
use utoipa::openapi::{self, Content, Ref, RefOr, ResponseBuilder};

use crate::schema::Problem;
use crate::server::app::App;
use crate::server::error::{ApiError, PROBLEM_JSON};
use crate::server::ledger::Ledger;
use crate::server::models::Served;

const MAX_SUBJECT_CHARS: usize = 200;

/// The model that the path names.
pub struct Named(pub Arc<Served>);

impl FromRequestParts<Arc<App>> for Named {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let name = Path::<String>::from_request_parts(parts, app).await.map(|Path(name)| name);
        app.models.get(&name.unwrap_or_default()).map(Self)
    }
}

/// Checks what a request says about itself, and opens its ledger.
pub fn open_ledger(
    app: &App,
    served: &Arc<Served>,
    subject: Option<&str>,
    model_digest: Option<&str>,
    exploratory: Option<bool>,
) -> Result<Ledger, ApiError> {
    if model_digest.is_some_and(|digest| digest != served.file.digest) {
        let detail = format!("another model is serving under this name; its digest is {}", served.file.digest);
        return Err(ApiError::new(StatusCode::CONFLICT, "other_model", detail));
    }
    if subject.is_some_and(|subject| subject.chars().count() > MAX_SUBJECT_CHARS || subject.contains(char::is_control))
    {
        let message = format!("a subject has at most {MAX_SUBJECT_CHARS} characters, and no control characters");
        return Err(Problem::new("bad_subject", Some("subject"), message).into());
    }
    Ok(app.ledger(served.clone(), subject.map(str::to_owned), exploratory.unwrap_or(false)))
}

pub fn json_response(json: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], json.into()).into_response()
}

/// A patient: the model's field names, each with a value. A field that is absent or null is imputed.
#[derive(ToSchema)]
#[schema(as = Patient, example = json!({"age": 58, "sex": "f", "bili": 3.2, "albumin": {"value": 3.1, "unit": "g/dL"}}))]
#[expect(dead_code, reason = "it only describes the JSON")]
pub struct PatientSchema(BTreeMap<String, ValueSchema>);

/// A number, a level, a flag, or a value with its unit, which has to be the field's own.
#[derive(ToSchema, serde::Serialize)]
#[schema(as = Value)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the JSON")]
enum ValueSchema {
    Number(f64),
    Text(String),
    Flag(bool),
    Missing,
    Quantity { value: serde_json::Value, unit: String },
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
            ("403", "A foreign Host or Origin, on a server without access control"),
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
