//! The routes that list and describe the models.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::request::{NamedModel, Refusals};
use crate::api::{About, Description};
use crate::server::app::App;

#[derive(Serialize, ToSchema)]
struct ModelList<'a> {
    models: Vec<ModelSummary<'a>>,
}

#[derive(Serialize, ToSchema)]
struct ModelSummary<'a> {
    name: &'a str,
    digest: &'a str,
    #[serde(flatten)]
    about: About<'a>,
}

/// The models being served
#[utoipa::path(get, path = "/v1/models", tag = "models", responses((status = 200, description = "The models, by name", body = ModelList), Refusals))]
pub async fn list_models(State(app): State<Arc<App>>, scope: crate::server::access::Scope) -> Response {
    let all = app.models.all();
    let summaries = all.iter().filter(|own| scope.has_model(own.name())).map(|served| ModelSummary {
        name: served.name(),
        digest: &served.file.digest,
        about: About::from(&served.predictor.card().about),
    });
    Json(ModelList { models: summaries.collect() }).into_response()
}

/// A model's fields, limits, follow-up and validation figures
#[utoipa::path(
    get, path = "/v1/models/{name}", tag = "models", params(("name" = String, Path, example = "pbc-routine")),
    responses((status = 200, description = "The model", body = Description), Refusals),
)]
pub async fn describe_model(NamedModel(served): NamedModel) -> Response {
    Json(Description::new(served.name(), &served.predictor)).into_response()
}
