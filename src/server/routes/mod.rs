//! The routes, and the OpenAPI document that is generated from them.

mod batch;
mod batch_reader;
mod cds_hooks;
mod docs;
mod explain;
pub mod fhir;
mod health;
mod models;
mod predict;
mod request;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderName, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::CorsLayer;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::app::App;
use super::error::ApiError;
use super::gate::gate;

#[derive(OpenApi)]
#[openapi(
    info(title = "riskforest", description = "A patient's relative risk and survival curve, from a survival forest."),
    components(schemas(ApiError)),
    servers((url = ".")),
    security((), ("bearer" = [])),
)]
struct Document;

fn api() -> (Router<Arc<App>>, utoipa::openapi::OpenApi) {
    let mut document = Document::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    OpenApiRouter::with_openapi(document)
        .routes(routes!(health::healthz))
        .routes(routes!(health::readyz))
        .routes(routes!(health::metrics))
        .routes(routes!(models::list_models))
        .routes(routes!(models::describe_model))
        .routes(routes!(predict::predict))
        .routes(routes!(batch::predict_batch))
        .routes(routes!(explain::explain))
        .routes(routes!(fhir::fhir_metadata))
        .routes(routes!(fhir::fhir_operation))
        .routes(routes!(fhir::fhir_predict))
        .routes(routes!(cds_hooks::discover))
        .routes(routes!(cds_hooks::patient_view))
        .routes(routes!(cds_hooks::feedback))
        .split_for_parts()
}

/// The OpenAPI document.
pub fn openapi_yaml() -> String {
    api().1.to_yaml().unwrap_or_default()
}

pub fn router(app: &Arc<App>) -> Router {
    let mut router = api().0.merge(docs::routes()).merge(super::calculator::routes());
    // Some FHIR clients escape the dollar sign.
    router = router.route("/fhir/RiskAssessment/%24predict", axum::routing::post(fhir::fhir_predict));
    let prefix = app.options.path_prefix.as_str();
    if let Some((_, last_segment)) = prefix.rsplit_once('/') {
        // Probes reach the container directly, without the prefix.
        let with_slash = Redirect::permanent(&format!("{last_segment}/"));
        router = Router::new()
            .nest(&format!("{prefix}/"), router)
            .route(prefix, get(|| async { with_slash }))
            .route("/healthz", get(health::healthz))
            .route("/readyz", get(health::readyz));
    }
    let router = router
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "unknown_route", "there is no such route; see /docs"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this route does not take that method")
        })
        .layer(CatchPanicLayer::custom(|_| ApiError::internal().into_response()))
        .layer(axum::middleware::from_fn_with_state(app.clone(), gate))
        .with_state(app.clone());
    if app.options.cors_origin.is_empty() {
        return router;
    }
    let request_id = HeaderName::from_static("x-request-id");
    router.layer(
        CorsLayer::new()
            .allow_origin(app.options.cors_origin.clone())
            .allow_methods([Method::GET, Method::POST])
            .allow_headers([header::CONTENT_TYPE, header::AUTHORIZATION, request_id.clone()])
            .expose_headers([header::RETRY_AFTER, request_id]),
    )
}
