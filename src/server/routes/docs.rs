//! The API's documentation, served from the binary. Its URLs are relative, so it works behind any prefix.

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use utoipa_swagger_ui::Config;

use crate::server::app::App;
use crate::server::error::ApiError;

/// `openapi_yaml` is called once, when the document is first asked for.
pub fn routes(openapi_yaml: fn() -> String) -> Router<Arc<App>> {
    static DOCUMENT: OnceLock<String> = OnceLock::new();
    let document = move || DOCUMENT.get_or_init(openapi_yaml).as_str();
    Router::new()
        .route("/openapi.yaml", get(async move || ([(header::CONTENT_TYPE, "application/yaml")], document())))
        .route("/docs", get(async || Redirect::permanent("docs/")))
        .route("/docs/", get(async || swagger_file("")))
        .route("/docs/{file}", get(async |Path(file): Path<String>| swagger_file(&file)))
}

fn swagger_file(name: &str) -> Result<Response, ApiError> {
    let config = Config::from("../openapi.yaml").validator_url("none").use_base_layout();
    let file = utoipa_swagger_ui::serve(name, Arc::new(config)).ok().flatten();
    let file = file.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "unknown_route", "there is no such file"))?;
    let mut response = ([(header::CONTENT_TYPE, file.content_type)], file.bytes.into_owned()).into_response();
    if file.gzpipped {
        response.headers_mut().insert(header::CONTENT_ENCODING, header::HeaderValue::from_static("gzip"));
    }
    Ok(response)
}
