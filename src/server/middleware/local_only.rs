//! Protects a server that has no access control from the web pages that are open on the same machine.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;

use crate::server::app::App;
use crate::server::error::ApiError;

pub async fn check(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response, ApiError> {
    app.access.check_local(request.headers())?;
    Ok(next.run(request).await)
}
