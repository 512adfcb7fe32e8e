//! Groups the routes by who may call them, and wraps each group in its middleware.
//!
//! The OpenAPI document is generated from the same groups.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use tower_http::catch_panic::CatchPanicLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::app::App;
use super::error::ApiError;
use super::middleware::authenticate::{self, Guard, Policy};
use super::middleware::{deadline, headers, local_only, observe, operation_outcome, request_id};
use super::routes::{batch, cards, cds_hooks, explain, fhir, health, models, predict};
use super::{api_docs, calculator};

type Routes = Router<Arc<App>>;
type DocumentedRoutes = OpenApiRouter<Arc<App>>;

fn probes() -> DocumentedRoutes {
    OpenApiRouter::new().routes(routes!(health::healthz)).routes(routes!(health::readyz))
}

fn pages(app: &App) -> Routes {
    calculator::routes(&app.options).route("/facts/{digest}", get(super::facts::page)).merge(api_docs::routes())
}

fn metrics() -> DocumentedRoutes {
    OpenApiRouter::new().routes(routes!(health::metrics))
}

fn json_api() -> DocumentedRoutes {
    OpenApiRouter::new()
        .routes(routes!(predict::predict))
        .routes(routes!(batch::predict_batch))
        .routes(routes!(explain::explain))
        .routes(routes!(cards::card_values))
        .routes(routes!(models::list_models))
        .routes(routes!(models::describe_model))
}

fn fhir_metadata() -> DocumentedRoutes {
    OpenApiRouter::new().routes(routes!(fhir::fhir_metadata)).routes(routes!(fhir::fhir_operation))
}

fn fhir_operations() -> DocumentedRoutes {
    OpenApiRouter::new()
        .routes(routes!(fhir::fhir_predict))
        // Some FHIR clients escape the dollar sign.
        .route("/fhir/RiskAssessment/%24predict", post(fhir::fhir_predict))
}

fn cds_services() -> DocumentedRoutes {
    OpenApiRouter::new()
        .routes(routes!(cds_hooks::discover))
        .routes(routes!(cds_hooks::patient_view))
        .routes(routes!(cds_hooks::feedback))
}

/// Answers every path that no route matches.
fn not_found() -> Routes {
    Router::new()
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "unknown_route", "there is no such route; see /docs"))
}

/// The whole service, ready to answer requests.
pub fn build(app: &Arc<App>) -> Router {
    // A tuple of layers runs from first to last. It is boxed once, where separate `layer` calls would box each.
    let router = under_prefix(app, all_routes(app))
        .layer((
            headers::no_store(),
            headers::no_sniff(),
            from_fn(request_id::assign),
            from_fn_with_state(app.clone(), observe::report),
        ))
        .with_state(app.clone());
    match app.options.cors_origins.as_slice() {
        [] => router,
        // This is outermost, because a browser sends its preflight request without credentials.
        origins => router.layer(headers::cors(origins.to_vec())),
    }
}

fn all_routes(app: &Arc<App>) -> Routes {
    let for_ehr = |policy, routes| guarded(app, policy, routes).layer(map_response(operation_outcome::rewrite_error));
    guarded(app, Policy::Protected, not_found().merge(json_api()))
        .merge(guarded(app, Policy::Public, pages(app).merge(probes())))
        .merge(guarded(app, Policy::Metrics, metrics().into()))
        .merge(for_ehr(Policy::Public, fhir_metadata().into()))
        .merge(for_ehr(Policy::Protected, fhir_operations().into()))
        .merge(for_ehr(Policy::CdsHooks, cds_services().into()))
        .nest("/fhir/", for_ehr(Policy::Protected, not_found()))
        .nest("/cds-services/", for_ehr(Policy::CdsHooks, not_found()))
}

/// Moves the routes under the path prefix, if there is one. The probes stay at the root too, because an orchestrator
/// calls them directly and not through the gateway.
fn under_prefix(app: &Arc<App>, routes: Routes) -> Routes {
    let prefix = app.options.path_prefix.as_str();
    let Some((_, last_segment)) = prefix.rsplit_once('/') else { return routes };
    let (mut at_root, documented) = probes().split_for_parts();
    // The calculator's URLs are relative, so its own has to end with a slash. A probe of the same path comes first.
    if !documented.paths.paths.contains_key(prefix) {
        let with_slash = Redirect::permanent(&format!("{last_segment}/"));
        at_root = at_root.route(prefix, get(|| async { with_slash }));
    }
    guarded(app, Policy::Protected, not_found())
        .merge(guarded(app, Policy::Public, at_root))
        .nest(&format!("{prefix}/"), routes)
}

/// Puts a group of routes behind an access policy, the request deadline and a guard against panics.
fn guarded(app: &Arc<App>, policy: Policy, routes: Routes) -> Routes {
    let routes = routes.method_not_allowed_fallback(async || {
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this route does not take that method")
    });
    let deadline = from_fn_with_state(app.options.request_timeout, deadline::enforce);
    let catch_panic = CatchPanicLayer::custom(|_| ApiError::internal().into_response());
    if app.access.is_open() {
        routes.layer((from_fn_with_state(app.clone(), local_only::check), deadline, catch_panic))
    } else {
        let guard = Guard { app: app.clone(), policy };
        routes.layer((from_fn_with_state(guard, authenticate::check), deadline, catch_panic))
    }
}

/// The routes of the OpenAPI document, in its order.
pub fn documented_groups() -> [DocumentedRoutes; 6] {
    [json_api(), fhir_operations(), fhir_metadata(), cds_services(), probes(), metrics()]
}
