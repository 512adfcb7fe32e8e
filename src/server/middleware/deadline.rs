//! Ends a request that takes too long.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;

use crate::server::error::ApiError;

pub async fn enforce(State(limit): State<Duration>, request: Request, next: Next) -> Result<Response, ApiError> {
    let late = |_| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "deadline", "the request took too long");
    tokio::time::timeout(limit, next.run(request)).await.map_err(late)
}
