//! Who is asking: for the audit log, and for the caller's share of the server.

use std::hash::BuildHasher;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::Extensions;
use axum::http::request::Parts;

use super::app::App;
use super::connection::Arrival;
use super::error::ApiError;
use super::fair_share::Lane;
use super::middleware::authenticate::Client;
use super::middleware::request_id;
use super::route_name::route_name;
use crate::audit::Call;

pub struct Caller {
    pub call: Call,
    pub lane: Lane,
    pub arrival: Arrival,
}

/// A client is known by its key or token, or else by its address.
pub fn lane_of(extensions: &Extensions, app: &App) -> Result<Lane, ApiError> {
    let arrival: &Arrival = extensions.get().ok_or_else(ApiError::internal)?;
    let client = extensions.get().map(|Client(name)| name).ok_or(arrival.connection.peer);
    Ok(Lane::new(app.client_hasher.hash_one(client), arrival.is_quiet))
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let call = Call {
            route: route_name(&parts.extensions, &app.options.path_prefix).to_owned(),
            client: parts.extensions.get().map(|Client(name)| name.clone()),
            request_id: request_id::of(&parts.headers).to_owned(),
        };
        let arrival = parts.extensions.get().cloned().ok_or_else(ApiError::internal)?;
        Ok(Self { call, lane: lane_of(&parts.extensions, app)?, arrival })
    }
}
