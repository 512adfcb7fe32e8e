//! The OpenAPI document, which is generated from the router's groups of routes.

use std::sync::Arc;

use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use yaml_serde::Value;

use super::examples::{self, Example};
use crate::server::error::ApiError;
use crate::server::models::ServedModel;
use crate::server::router::documented_groups;

#[derive(OpenApi)]
#[openapi(
    info(title = "riskforest", description = "A patient's relative risk and survival curve, from a survival forest."),
    components(schemas(ApiError)),
    servers((url = ".")),
    security((), ("bearer" = [])),
)]
struct Document;

fn document() -> Value {
    let mut document = Document::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    documented_groups().into_iter().for_each(|group| document.merge(group.into_openapi()));
    yaml_serde::to_value(document).unwrap_or_default()
}

/// The document with the examples of the demo.
pub fn openapi_yaml() -> String {
    yaml_serde::to_string(&document()).unwrap_or_default()
}

/// The document with examples that work on these models. A route that none of them can answer has no example.
pub fn for_models(models: &[Arc<ServedModel>]) -> String {
    let mut document = document();
    remove_examples(&mut document["paths"]);
    remove_examples(&mut document["components"]);
    for Example { path, method, model, body } in examples::of(models) {
        let operation = &mut document["paths"][path][method];
        if let Some(name) = operation.get_mut("parameters").and_then(|all| all.get_mut(0)) {
            name["example"] = model.into();
        }
        let contents = operation.get_mut("requestBody").and_then(|own| own["content"].as_mapping_mut());
        for content in contents.into_iter().flat_map(|all| all.values_mut()) {
            content["example"] = yaml_serde::to_value(&body).unwrap_or_default();
        }
    }
    if models.is_empty() {
        let about = document["info"]["description"].as_str().unwrap_or_default();
        document["info"]["description"] =
            format!("{about} Authorize with a key to get examples for its models.").into();
    }
    yaml_serde::to_string(&document).unwrap_or_default()
}

fn remove_examples(value: &mut Value) {
    match value {
        Value::Sequence(items) => items.iter_mut().for_each(remove_examples),
        // A schema can have a property that is called "example" too.
        Value::Mapping(members) => {
            members.retain(|name, member| name != "example" || member.get("type").is_some());
            members.values_mut().for_each(remove_examples);
        }
        _ => {}
    }
}
