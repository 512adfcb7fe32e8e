//! What every request passes through: its id, access control, its deadline, and then its headers, metrics and log.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{FromRequestParts, MatchedPath, Path, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::app::App;
use super::error::ApiError;
use super::metrics::Route;
use crate::audit::Call;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const UNMATCHED: &str = "unmatched";

/// Tells the gate which model answered, where the path does not.
#[derive(Clone)]
pub struct ModelNamedInBody(pub String);

/// The routes that hold nothing about a model or a patient, and so need no credentials.
fn is_public(route: &str) -> bool {
    matches!(route, "" | "/" | "/healthz" | "/readyz" | "/openapi.yaml" | "/fhir/metadata")
        || ["/docs", "/assets/", "/fhir/OperationDefinition/"].iter().any(|start| route.starts_with(start))
}

pub async fn gate(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let (mut parts, body) = request.into_parts();
    // Only the route's template is ever logged: the path and the query are the caller's text.
    let template = parts.extensions.get::<MatchedPath>().map_or(UNMATCHED, MatchedPath::as_str);
    let route = template.strip_prefix(&app.options.path_prefix).unwrap_or(template).to_owned();
    let model = Path::<String>::from_request_parts(&mut parts, &()).await.ok().map(|Path(name)| name);
    let mut labels = Route { model: model.filter(|name| app.models.contains(name)).unwrap_or_default(), route };
    let (method, request_id) = (parts.method.clone(), request_id(&parts.headers));

    let path = parts.uri.path().strip_prefix(&app.options.path_prefix).unwrap_or("");
    let from_ehr = path.starts_with("/fhir/") || path.starts_with("/cds-services");
    let admitted = app.access.admit(&parts.headers, path, is_public(&labels.route));
    let client = admitted.as_ref().ok().cloned().flatten();
    let call = Arc::new(Call { route: labels.route.clone(), client, request_id });
    let mut response = match admitted {
        Ok(_) => {
            parts.extensions.insert(call.clone());
            let late = |_| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "deadline", "the request took too long");
            let answer = next.run(Request::from_parts(parts, body));
            tokio::time::timeout(app.options.request_timeout, answer).await.map_err(late).into_response()
        }
        Err(refusal) => refusal.into_response(),
    };

    labels.model = response.extensions_mut().remove().map_or(labels.model, |ModelNamedInBody(name)| name);
    let error = response.extensions_mut().remove::<ApiError>();
    if let Some(error) = error.as_ref().filter(|_| from_ehr) {
        super::routes::fhir::as_outcome(&mut response, error);
    }
    let error = error.map(|error| error.code);
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.extend(HeaderValue::from_str(&call.request_id).ok().map(|id| (REQUEST_ID, id)));
    let (status, took) = (response.status().as_u16(), started.elapsed());
    if status >= 400 || !matches!(labels.route.as_str(), "/healthz" | "/readyz" | "/metrics") {
        tracing::info!(
            request_id = call.request_id,
            method = method.as_str(),
            route = labels.route,
            model = Some(&labels.model).filter(|model| !model.is_empty()),
            client = call.client,
            status,
            error,
            micros = took.as_micros() as u64,
            "request"
        );
    }
    app.metrics.count_request(labels, status, error, took);
    response
}

/// The caller's id, if it looks like one, or else a new one.
fn request_id(headers: &HeaderMap) -> String {
    let plain = |id: &&str| (1..=200).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    let given = headers.get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(plain);
    given.map_or_else(|| uuid::Uuid::now_v7().to_string(), str::to_owned)
}
