//! Probes and metrics.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::request::Refusals;
use crate::server::app::App;
use crate::server::error::ApiError;

/// The process is alive
#[utoipa::path(get, path = "/healthz", tag = "operation", security(()), responses((status = 200, description = "Alive", body = str), Refusals))]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// Predictions can be given
///
/// The answer is 503 while the audit log cannot be written.
#[utoipa::path(get, path = "/readyz", tag = "operation", security(()), responses((status = 200, description = "Ready", body = str), Refusals))]
pub async fn readyz(State(app): State<Arc<App>>) -> Result<&'static str, ApiError> {
    app.check_ready().map(|()| "ready\n")
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "operation", responses(
    (status = 200, description = "OpenMetrics text", body = str, content_type = "application/openmetrics-text"),
    Refusals,
))]
pub async fn metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, ApiError> {
    let text = app.metrics.encode(&app).map_err(|_| ApiError::internal())?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
