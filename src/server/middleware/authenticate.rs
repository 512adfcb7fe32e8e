//! Finds out who is calling, and refuses a caller whom the route's policy does not admit.

use std::sync::Arc;

use axum::extract::{OriginalUri, Request, State};
use axum::middleware::Next;
use axum::response::Response;

use crate::server::access::{Scope, TokenUse, scope};
use crate::server::app::App;
use crate::server::error::ApiError;

/// Who may call a group of routes, on a server that has access control.
#[derive(Clone, Copy)]
pub enum Policy {
    /// Anyone may. It is for routes that reveal nothing about a model or a patient.
    Public,
    /// The caller needs a key or a token.
    Protected,
    /// The same, and one that is limited has to be for the metrics.
    Metrics,
    /// The caller needs a key, or a token that meets the stricter rules of CDS Hooks.
    CdsHooks,
}

#[derive(Clone)]
pub struct Guard {
    pub app: Arc<App>,
    pub policy: Policy,
}

/// The caller's name. It is put on the request for the audit log, and on the response for the request log.
#[derive(Clone)]
pub struct Client(pub String);

pub async fn check(
    State(Guard { app, policy }): State<Guard>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let (client, scope) = match policy {
        Policy::Public => (app.access.client_named_by_gateway(request.headers()), Scope::default()),
        Policy::Protected | Policy::Metrics => app.access.authenticate(request.headers(), TokenUse::Api)?,
        Policy::CdsHooks => {
            let called = request.extensions().get().map_or(request.uri(), |OriginalUri(uri)| uri).path();
            let path = called.strip_prefix(&app.options.path_prefix).unwrap_or(called);
            app.access.authenticate(request.headers(), TokenUse::CdsHook { path })?
        }
    };
    if scope != Scope::default() {
        scope::require(if matches!(policy, Policy::Metrics) { scope.has_metrics() } else { scope.has_any_model() })?;
        request.extensions_mut().insert(scope);
    }
    let Some(client) = client.map(Client) else { return Ok(next.run(request).await) };
    request.extensions_mut().insert(client.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().insert(client);
    Ok(response)
}
