//! Probes and metrics.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::request::Refusals;
use crate::server::app::App;
use crate::server::error::ApiError;
use crate::server::middleware::observe::Unlogged;

/// The process is alive
#[utoipa::path(get, path = "/healthz", tag = "operation", security(()), responses((status = 200, description = "Alive", body = str), Refusals))]
pub async fn healthz() -> impl IntoResponse {
    (Extension(Unlogged), "ok\n")
}

/// Predictions can be given
///
/// The answer is 503 while the audit log cannot be written.
#[utoipa::path(get, path = "/readyz", tag = "operation", security(()), responses((status = 200, description = "Ready", body = str), Refusals))]
pub async fn readyz(State(app): State<Arc<App>>) -> Result<impl IntoResponse, ApiError> {
    app.check_ready().map(|()| (Extension(Unlogged), "ready\n"))
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "operation", responses(
    (status = 200, description = "OpenMetrics text", body = str, content_type = "application/openmetrics-text"),
    Refusals,
))]
pub async fn metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, ApiError> {
    let models = app.models.all();
    let text = app.metrics.encode(app.check_ready().is_ok(), models.iter().map(|served| served.id()));
    let text = text.map_err(|_| ApiError::internal())?;
    Ok((
        Extension(Unlogged),
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}
