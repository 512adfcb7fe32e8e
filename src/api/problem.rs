//! The OpenAPI schema of the core's [`Problem`](crate::schema::Problem), which is serialised as it is.

use serde::Serialize;
use utoipa::ToSchema;

/// A reason to refuse a patient, or a warning beside an answer.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemSchema {
    /// A stable name for the kind of problem.
    code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    message: String,
}
