//! Reports each finished request to the log and the metrics.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{FromRequestParts, Path, Request, State};
use axum::middleware::Next;
use axum::response::Response;

use super::authenticate::Client;
use super::request_id::REQUEST_ID;
use crate::server::app::App;
use crate::server::error::ApiError;
use crate::server::metrics::RouteLabels;
use crate::server::route_name::route_name;

/// A handler puts this on its response to say which model answered, if the path does not name it.
#[derive(Clone)]
pub struct ModelNamedInBody(pub String);

/// A handler puts this on a successful response that is polled for too often to log. It is still counted.
#[derive(Clone)]
pub struct Unlogged;

pub async fn report(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let (mut parts, body) = request.into_parts();
    let route = route_name(&parts.extensions, &app.options.path_prefix).to_owned();
    // A name that is not a model's is only the caller's text, and is not recorded.
    let in_path = Path::<String>::from_request_parts(&mut parts, &()).await.ok().map(|Path(name)| name);
    let in_path = in_path.filter(|name| app.models.contains(name));
    let (method, request_id) = (parts.method.clone(), parts.headers.get(REQUEST_ID).cloned());

    // W3C Trace Context gives it 55 characters, of hexadecimal digits and dashes. Anything else is only the caller's text.
    let is_trace = |own: &&axum::http::HeaderValue| {
        own.len() == 55 && own.as_bytes().iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
    };
    let trace = parts.headers.get("traceparent").filter(is_trace).cloned();

    let mut response = next.run(Request::from_parts(parts, body)).await;

    let (status, took) = (response.status().as_u16(), started.elapsed());
    let notes = response.extensions_mut();
    let model = notes.remove().map(|ModelNamedInBody(name)| name).or(in_path);
    let error = notes.get::<ApiError>().map(|error| error.code);
    if notes.get::<Unlogged>().is_none() {
        tracing::info!(
            request_id = request_id.as_ref().and_then(|id| id.to_str().ok()),
            method = method.as_str(),
            route,
            model,
            client = notes.get().map(|Client(name)| name),
            status,
            error,
            reason = notes.get::<ApiError>().and_then(|error| error.reason),
            traceparent = trace.as_ref().and_then(|own| own.to_str().ok()),
            micros = took.as_micros() as u64,
            "request"
        );
    }
    app.metrics.count_request(RouteLabels { route, model: model.unwrap_or_default() }, status, error, took);
    response
}
