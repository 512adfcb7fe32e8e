//! Whether a patient has a Condition, or takes a medication, at the time of the assessment.

use serde_json::Value;

use super::chart::{Chart, Resource, coded_as, items};
use super::dates::Assessment;
use super::source::Code;

/// What a record says about a Condition or medication. Where records disagree, the later variant here wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClinicalStatus {
    NotRecorded,
    /// Resolved or stopped.
    Past(Option<String>),
    /// Recorded, but not as a fact.
    Uncertain,
    /// With the reference of the record.
    Present(Option<String>),
}

/// A status, whether it is a code or a CodeableConcept.
fn status(concept: &Value) -> Option<&str> {
    let standard = |coding: &&Value| coding["system"].as_str().is_some_and(|system| system.contains("hl7.org"));
    let coding = items(&concept["coding"]).find(standard).or(items(&concept["coding"]).next());
    concept.as_str().or_else(|| coding?["code"].as_str())
}

/// Takes the first of these times that the record has, and says whether it lies after the assessment.
fn is_later<const COUNT: usize>(times: [&Value; COUNT], at: &Assessment) -> bool {
    times.into_iter().find_map(|time| at.interval(time.as_str()?)).is_some_and(|when| when.first > at.time)
}

pub fn condition(chart: &Chart<'_>, codes: &[Code], at: &Assessment) -> ClinicalStatus {
    let status_of_record = |resource: &Resource<'_>| {
        let record = resource.parse();
        let began_later =
            is_later([&record["onsetDateTime"], &record["onsetPeriod"]["start"], &record["recordedDate"]], at);
        let ended_later = is_later([&record["abatementDateTime"], &record["abatementPeriod"]["start"]], at);
        let ended = record.as_object().is_some_and(|members| members.keys().any(|key| key.starts_with("abatement")));
        match (status(&record["verificationStatus"]), status(&record["clinicalStatus"])) {
            (Some("refuted" | "entered-in-error"), _) => ClinicalStatus::NotRecorded,
            _ if began_later => ClinicalStatus::NotRecorded,
            (Some(other), _) if other != "confirmed" => ClinicalStatus::Uncertain,
            _ if !record["modifierExtension"].is_null() => ClinicalStatus::Uncertain,
            _ if ended_later => ClinicalStatus::Present(resource.reference()),
            (_, None | Some("active" | "recurrence" | "relapse")) if !ended => {
                ClinicalStatus::Present(resource.reference())
            }
            (_, None | Some("active" | "inactive" | "remission" | "resolved")) => {
                ClinicalStatus::Past(resource.reference())
            }
            _ => ClinicalStatus::Uncertain,
        }
    };
    chart
        .of_kind("Condition")
        .filter(|resource| resource.has_code(codes))
        .map(status_of_record)
        .max()
        .unwrap_or(ClinicalStatus::NotRecorded)
}

pub fn medication(chart: &Chart<'_>, codes: &[Code], at: &Assessment) -> ClinicalStatus {
    let mut products = foldhash::HashMap::default();
    for product in chart.of_kind("Medication") {
        products.extend(product.id.as_deref().map(|id| (id, product)));
    }
    let status_of_record = |resource: &Resource<'_>| {
        let record = resource.parse();
        let matches = match record["medicationReference"]["reference"].as_str() {
            None => Some(coded_as(&record["medicationCodeableConcept"], codes)),
            Some(to) => match to.strip_prefix('#') {
                Some(id) => items(&record["contained"])
                    .find(|product| product["id"] == id)
                    .map(|product| coded_as(&product["code"], codes)),
                None => {
                    to.rsplit(['/', ':']).next().and_then(|id| products.get(id)).map(|product| product.has_code(codes))
                }
            },
        };
        let began_later =
            is_later([&record["effectiveDateTime"], &record["effectivePeriod"]["start"], &record["authoredOn"]], at);
        let not_ordered = record["doNotPerform"] == true
            || ["proposal", "plan", "option"].iter().any(|intent| record["intent"] == *intent);
        let ended = record["effectivePeriod"]["end"]
            .as_str()
            .and_then(|end| at.interval(end))
            .is_some_and(|end| end.last < at.time);
        match (matches, status(&record["status"])) {
            (Some(false), _) | (_, Some("entered-in-error" | "cancelled" | "draft" | "intended" | "not-taken")) => {
                ClinicalStatus::NotRecorded
            }
            _ if began_later || not_ordered => ClinicalStatus::NotRecorded,
            (None, Some("completed" | "stopped")) => ClinicalStatus::NotRecorded,
            _ if !record["modifierExtension"].is_null() => ClinicalStatus::Uncertain,
            (Some(true), Some("active")) if !ended => ClinicalStatus::Present(resource.reference()),
            (Some(true), Some("active" | "completed" | "stopped")) => ClinicalStatus::Past(resource.reference()),
            // On hold, of unknown status, or naming a product that was not sent.
            _ => ClinicalStatus::Uncertain,
        }
    };
    chart
        .of_kind("MedicationRequest")
        .chain(chart.of_kind("MedicationStatement"))
        .map(status_of_record)
        .max()
        .unwrap_or(ClinicalStatus::NotRecorded)
}
