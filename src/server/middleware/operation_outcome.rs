//! Rewrites an error as an OperationOutcome, which is the form that an EHR expects.

use axum::http::{HeaderValue, header};
use axum::response::Response;

use crate::ehr::{self, FHIR_JSON};
use crate::server::error::ApiError;

pub async fn rewrite_error(mut response: Response) -> Response {
    let Some(error) = response.extensions().get::<ApiError>() else { return response };
    let outcome = ehr::operation_outcome(issue_type(error), &error.detail, &error.errors);
    *response.body_mut() = outcome.to_string().into();
    response.headers_mut().remove(header::CONTENT_LENGTH);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(FHIR_JSON));
    response
}

/// The code in FHIR's IssueType value set that is nearest to an error.
fn issue_type(error: &ApiError) -> &'static str {
    match (error.code, error.status.as_u16()) {
        ("chart_incomplete", _) => "incomplete",
        ("busy", _) => "throttled",
        (_, 400) => "structure",
        (_, 401) => "login",
        (_, 403) => "forbidden",
        (_, 404) => "not-found",
        (_, 405 | 415) => "not-supported",
        (_, 408) => "timeout",
        (_, 413) => "too-long",
        (_, 422) => "business-rule",
        (_, 503) => "transient",
        _ => "exception",
    }
}
