//! The API's documentation, served from the binary. Its URLs are relative, so it works behind any prefix.

mod document;
mod examples;

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
pub use document::openapi_yaml;

use super::access::{Scope, TokenUse};
use super::app::App;
use super::caller::Caller;
use super::error::ApiError;

pub fn routes() -> Router<Arc<App>> {
    let script = ([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], include_str!("page.js"));
    Router::new()
        .route("/openapi.yaml", get(openapi))
        .route("/docs", get(async || Redirect::permanent("docs/")))
        .route("/docs/", get(async || Html(include_str!("index.html"))))
        .route("/docs/page.js", get(async move || script))
        .route("/docs/{file}", get(async |Path(file): Path<String>| swagger_file(&file)))
}

/// Anyone may read the document. Its examples tell of the models, so only a caller who may use those gets them.
async fn openapi(
    State(app): State<Arc<App>>,
    caller: Caller,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    static WITHOUT_MODELS: LazyLock<String> = LazyLock::new(|| document::for_models(&[]));
    let scope = match app.access.is_open() {
        true => Some(Scope::default()),
        false => app.access.authenticate(&headers, TokenUse::Api).ok().map(|(_, scope)| scope),
    };
    let mut models = app.models.all();
    models.retain(|served| scope.as_ref().is_some_and(|scope| scope.has_model(served.name())));
    let yaml = if models.is_empty() {
        WITHOUT_MODELS.clone()
    } else {
        let turn = app.capacity.explanations.turn(caller.lane).await?;
        tokio::task::spawn_blocking(move || (document::for_models(&models), turn)).await?.0
    };
    Ok(([(header::CONTENT_TYPE, "application/yaml")], yaml))
}

fn swagger_file(name: &str) -> Result<Response, ApiError> {
    let file = utoipa_swagger_ui::serve(name, Arc::new("../openapi.yaml".into())).ok().flatten();
    let file = file.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "unknown_route", "there is no such file"))?;
    let mut response = ([(header::CONTENT_TYPE, file.content_type)], file.bytes.into_owned()).into_response();
    if file.gzpipped {
        response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    Ok(response)
}
