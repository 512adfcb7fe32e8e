//! A printable page of a model's facts, to which its cards link.
//!
//! A browser that follows a link sends no key. So the page needs none, and is found only by the model's digest, which
//! nobody can guess. It says nothing about any patient.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::app::App;
use super::error::ApiError;
use super::models::ServedModel;
use crate::survival::Validation;

pub async fn page(State(app): State<Arc<App>>, Path(digest): Path<String>) -> Result<Response, ApiError> {
    let served = app.models.all().into_iter().find(|own| own.file.digest.strip_prefix("sha256:") == Some(&digest));
    let served = served
        .ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "unknown_model", "this model is no longer served"))?;
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8".to_owned()),
        (header::CONTENT_SECURITY_POLICY, super::calculator::policy(&app.options)),
    ];
    Ok((headers, markup(&served).into_string()).into_response())
}

fn markup(served: &ServedModel) -> Markup {
    let card = served.predictor.card();
    let (about, title) = (&card.about, card.about.title.as_deref().unwrap_or(served.name()));
    let stated = [
        ("Intended use", &about.intended_use),
        ("Outcome", &about.outcome),
        ("From when", &about.time_origin),
        ("Population", &about.population),
        ("Exclusions", &about.exclusions),
        ("Limitations", &about.limitations),
        ("Contact", &about.contact),
        ("Version", &about.version),
    ];
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Model facts: " (title) }
                link rel="icon" href="../assets/icon.svg";
                link rel="stylesheet" href="../assets/style.css";
            }
            body {
                header { h1 { "Model facts: " (title) } }
                main.card {
                    dl {
                        @for (term, fact) in stated { dt { (term) } dd { (fact.as_deref().unwrap_or("Not stated by the model's author")) } }
                        @if card.has_competing_event() { dt { "Competing event" } dd { (about.competing_name()) } }
                        dt { "Inputs" } dd { (card.fields.iter().map(|field| field.title()).collect::<Vec<_>>().join(", ")) }
                        @if let Some(note) = served.mapping.as_ref().and_then(|own| own.never_filled.as_ref()) { dt { "At this site" } dd { (note) } }
                        dt { "Training" } dd { (card.cohort.rows) " patients, of whom " (card.cohort.events) " had the outcome" }
                        @if let Some(site) = card.recalibrations.last() { dt { "Recalibrated" } dd { "To " (site.rows) " patients, of whom " (site.events) " had the outcome" } }
                        dt { "Model" } dd { (served.name()) ", " (served.file.digest) }
                    }
                    h2 { "Validation" }
                    @if let Some(figures) = &card.validation { (validation(figures)) } @else { p { "None was made." } }
                    p { b { "This is not an approved medical device. " } "It does not replace clinical judgement." }
                }
            }
        }
    }
}

fn validation(figures: &Validation) -> Markup {
    let shown = |value: Option<f64>, interval: Option<[f64; 2]>| match (value, interval) {
        (Some(value), Some([low, high])) => format!("{value:.2} ({low:.2} to {high:.2})"),
        (value, _) => value.map_or("no estimate".into(), |value| format!("{value:.2}")),
    };
    html! {
        p { "It is internal (" (figures.sample.describe()) "), on " (figures.rows) " patients. Intervals are 95%." }
        dl {
            dt { "Concordance" } dd { (shown(figures.concordance, figures.concordance_interval)) }
            dt { "Calibration slope" } dd { (shown(figures.calibration_slope, figures.calibration_slope_interval)) }
            @for at in &figures.horizons {
                dt { "At " (at.label) }
                dd { "AUC " (shown(at.auc, at.auc_interval)) "; observed over expected " (shown(at.observed_over_expected, at.observed_over_expected_interval)) }
            }
        }
        @for note in &figures.notes { p.hint { "Note: " (note) "." } }
    }
}
