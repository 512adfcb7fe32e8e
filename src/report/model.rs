//! The report on a model.

use maud::{Markup, html};

use super::baseline::baseline;
use super::card::training_facts;
use super::page::{facts, glossary, notes, page, section};
use super::{fields, performance, tables, terms};
use crate::analysis::Study;
use crate::model::Card;
use crate::survival::Sample;

/// The model's name, its digest and what it was trained on.
fn provenance(name: &str, digest: &str, card: &Card, data_digest: &str) -> Markup {
    let digests = [
        ("Model", name),
        ("Model digest", digest),
        ("Training data digest", &card.cohort.digest),
        ("This data's digest", data_digest),
    ];
    let lines =
        training_facts(card).into_iter().chain(digests.map(|(label, value)| [label.to_owned(), value.to_owned()]));
    section("The model and its training cohort", "", &facts(lines))
}

pub fn model_report(name: &str, digest: &str, card: &Card, study: &Study) -> String {
    let figures = &study.validation;
    let kind = match figures.sample {
        Sample::OutOfBag => {
            "Internal validation, out of bag: each patient is scored only by trees and fits that did not see them."
        }
        Sample::HeldOut => "Internal validation, on rows that were held out of training.",
        Sample::Unverified => {
            "Unverified sample: this is not the training file, but it may share patients with it, which would flatter the model."
        }
        Sample::External => "External validation, as stated by the user.",
    };
    let refusals = study
        .refusals
        .iter()
        .map(|reason| format!("rows that the model would refuse are not scored: {}", reason.describe()));
    let remarks: Vec<String> =
        refusals.chain(tables::subgroup_warnings(study)).chain(figures.notes.iter().cloned()).collect();
    let body = html! {
        (performance::headline(study))
        p { (study.sample_size.summary) "." }
        (notes(&remarks))
        (provenance(name, digest, card, &study.data_digest))
        @if let Some(selection) = &study.selection { (fields::selection(card, selection)) }
        (performance::sections(card, study))
        (fields::sections(card, study))
        (baseline(card, study))
        (glossary(&[terms::RELATIVE_RISK, terms::CONCORDANCE, terms::CRPS, terms::CALIBRATION_SLOPE]))
    };
    page(
        card.about.title.as_deref().unwrap_or(name),
        &format!("{kind} {}.", super::rows_and_events(figures.rows, figures.events)),
        &body,
    )
}
