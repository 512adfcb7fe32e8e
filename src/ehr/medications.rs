//! Whether a patient takes a medication at the time of the assessment.

use jiff::Timestamp;
use serde_json::Value;

use super::chart::{Chart, Resource, items};
use super::clinical::{ClinicalStatus, NOT_CERTAIN, NOT_DATED, status, was_over_by};
use super::codes::Code;
use super::dates::{Assessment, Interval};
use super::source::Presence;

pub fn medication(chart: &Chart<'_>, presence: &Presence, at: &Assessment) -> ClinicalStatus {
    let products: foldhash::HashMap<&str, &Resource<'_>> =
        chart.of_kind("Medication").filter_map(|own| Some((own.id.as_deref()?, own))).collect();
    let of_resource = |resource: &Resource<'_>| {
        let record = resource.parse();
        let codes = match record["medicationReference"]["reference"].as_str() {
            None => Some(Code::all_of(&record["medicationCodeableConcept"])),
            Some(to) => match to.strip_prefix('#') {
                Some(id) => {
                    items(&record["contained"]).find(|own| own["id"] == id).map(|own| Code::all_of(&own["code"]))
                }
                None => referred_id(to).and_then(|id| products.get(id)).map(|product| product.codes.clone()),
            },
        };
        let taken = || taking(&record, resource, presence.include_past, at);
        match codes.as_ref().map(|codes| presence.codes.decides(codes)) {
            Some(Some(false)) => ClinicalStatus::NotRecorded,
            Some(Some(true)) => taken(),
            _ if taken() == ClinicalStatus::NotRecorded => ClinicalStatus::NotRecorded,
            Some(None) => ClinicalStatus::of_foreign_codes(resource, &codes.unwrap_or_default()),
            None => ClinicalStatus::Uncertain(format!(
                "{} refers to a Medication that was not sent, and may be it",
                resource.name()
            )),
        }
    };
    let records = chart.of_kind("MedicationRequest").chain(chart.of_kind("MedicationStatement"));
    records.map(of_resource).max().unwrap_or(ClinicalStatus::NotRecorded)
}

/// The id in a reference, whether that is relative, absolute, versioned or `urn:uuid:`.
pub fn referred_id(reference: &str) -> Option<&str> {
    reference.split("/_history/").next()?.rsplit(['/', ':']).next()
}

/// Whether the record's drug, whichever it is, is being taken.
fn taking(record: &Value, resource: &Resource<'_>, counts_past: bool, at: &Assessment) -> ClinicalStatus {
    let dosed = |end: &'static str| {
        items(&record["dosageInstruction"])
            .map(move |dose| at.first_of([&dose["timing"]["repeat"]["boundsPeriod"][end]]))
    };
    let start = (at.first_of([&record["effectiveDateTime"], &record["effectivePeriod"]["start"]]))
        .or_else(|| dosed("start").flatten().min_by_key(|own| own.first))
        .or_else(|| at.first_of([&record["authoredOn"]]));
    let last_dose =
        dosed("end").collect::<Option<Vec<Interval>>>().and_then(|ends| ends.into_iter().max_by_key(|own| own.last));
    let end = at.first_of([&record["effectivePeriod"]["end"]]).or(last_dose);
    // US Core writes a drug that the patient reports as a plan.
    let is_reported = record["reportedBoolean"] == true || !record["reportedReference"].is_null();
    let is_only_proposed = matches!(record["intent"].as_str(), Some("proposal" | "option"));
    let (present, state) = (ClinicalStatus::Present(resource.reference()), status(&record["status"]));
    let past = if counts_past { present.clone() } else { ClinicalStatus::NotRecorded };
    match (state, end.or_else(|| at.first_of([&record["dispenseRequest"]["validityPeriod"]["end"]]))) {
        (Some("entered-in-error" | "cancelled" | "draft" | "intended" | "not-taken"), _) => ClinicalStatus::NotRecorded,
        _ if start.is_some_and(|start| at.is_before(start)) || record["doNotPerform"] == true || is_only_proposed => {
            ClinicalStatus::NotRecorded
        }
        _ if !record["modifierExtension"].is_null() => ClinicalStatus::Uncertain(NOT_CERTAIN.into()),
        (Some("active"), _) if end.is_some_and(|end| end.last < at.time) => past,
        (Some("active"), _) if record["intent"] == "plan" && !is_reported => {
            ClinicalStatus::Uncertain(NOT_CERTAIN.into())
        }
        (Some("active"), _) => present,
        (Some("completed" | "stopped"), _) if counts_past || was_over_by(record, at) => past,
        (Some("completed" | "stopped"), Some(end)) if end.last < at.time => past,
        // An end that has still not come is only the one that was planned.
        (Some("completed" | "stopped"), Some(end)) if end.first <= Timestamp::now() => present,
        (Some("completed" | "stopped"), _) => ClinicalStatus::Uncertain(NOT_DATED.into()),
        _ => ClinicalStatus::Uncertain(NOT_CERTAIN.into()),
    }
}
