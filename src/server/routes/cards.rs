//! A card's links, and the route through which the calculator gets a card's values.
//!
//! The link holds only the card's id. The values come from the audit log, so any replica can give them.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::request::{PatientSchema, Refusals, RequestOptions, begin_audit};
use crate::audit::{Kind, Stored};
use crate::server::access::Scope;
use crate::server::app::{App, audit_unavailable};
use crate::server::caller::Caller;
use crate::server::error::ApiError;
use crate::server::models::ServedModel;

const LINK_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// Adds the link to the model's facts and, for the card of a recorded prediction, to the calculator.
pub fn with_links(
    mut card: Value,
    app: &App,
    served: &ServedModel,
    prediction: Option<Uuid>,
    headers: &HeaderMap,
) -> Value {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let scheme = if text("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    let as_called = || Some(format!("{scheme}://{}{}", text(header::HOST.as_str())?, app.options.path_prefix));
    let Some(base) = app.options.public_url.clone().or_else(as_called) else { return card };
    let link = |label: &str, url: String| json!({"label": label, "url": url, "type": "absolute"});
    let facts = link("Model facts", format!("{base}/facts/{}", served.file.digest.trim_start_matches("sha256:")));
    let calculator = prediction
        .filter(|_| app.audit.is_some())
        .map(|id| link("Open in the calculator", format!("{base}/#card={id}")));
    card["links"] = calculator.into_iter().chain([facts]).collect();
    card
}

/// The records of the cards with these ids.
pub async fn find(app: &App, ids: &[Uuid]) -> Result<Vec<Option<Stored>>, ApiError> {
    let Some(audit) = &app.audit else { return Ok(ids.iter().map(|_| None).collect()) };
    let records = audit.find(ids).await.map_err(|_| audit_unavailable())?;
    let is_card = |own: &Stored| {
        own.route.starts_with("/cds-services/")
            && [Kind::Prediction, Kind::Refusal].iter().any(|kind| kind.name() == own.kind)
    };
    Ok(records.into_iter().map(|record| record.filter(is_card)).collect())
}

/// What a card was computed from.
#[derive(Serialize, ToSchema)]
pub struct CardValues {
    model: String,
    #[schema(value_type = PatientSchema)]
    patient: Box<serde_json::value::RawValue>,
    from: Option<f64>,
}

/// The values behind a card, for ten minutes after it was made
#[utoipa::path(
    get, path = "/v1/cards/{id}", tag = "predictions", params(("id" = String, Path, description = "The card's `uuid`")),
    responses((status = 200, description = "The values", body = CardValues), Refusals),
)]
pub async fn card_values(
    State(app): State<Arc<App>>,
    caller: Caller,
    scope: Scope,
    id: Result<Path<String>, axum::extract::rejection::PathRejection>,
) -> Result<Json<CardValues>, ApiError> {
    let _slot = app.turn(&app.capacity.predictions, &caller).await?;
    let id = id.ok().and_then(|Path(id)| id.parse().ok()).unwrap_or_default();
    let is_live = |card: &Stored| {
        card.kind == Kind::Prediction.name()
            && card.time.parse().is_ok_and(|made| Timestamp::now().duration_since(made) < LINK_LIFETIME)
    };
    let gone = || {
        ApiError::new(
            StatusCode::NOT_FOUND,
            "unknown_card",
            "this link has expired, or its model has been replaced; open the chart again for a new one",
        )
    };
    let card = find(&app, &[id]).await?.pop().flatten().filter(is_live).ok_or_else(gone)?;
    scope.require_model(&card.model)?;
    let served =
        app.models.get(&card.model).ok().filter(|own| own.file.digest == card.model_digest).ok_or_else(gone)?;
    let mut pending = begin_audit(&app, &served, RequestOptions { subject: card.subject, ..Default::default() })?;
    pending.extend(pending.record(Uuid::now_v7(), Kind::CardOpened, None, || (json!({"card": id}).to_string(), None)));
    app.commit(caller.call, pending).await?;
    let from = serde_json::from_str::<Value>(card.result.get())?["from"].as_f64();
    Ok(Json(CardValues { model: card.model, patient: card.patient, from }))
}
