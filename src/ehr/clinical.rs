//! Whether a patient has a Condition, or has had a Procedure, at the time of the assessment, and how many Encounters.

use serde_json::Value;

use super::chart::{Chart, Resource, items};
use super::codes::{Code, CodeSet};
use super::dates::{Assessment, Interval};
use super::finding::Finding;
use super::source::{Presence, Visits};
use crate::schema::wording;

pub const NOT_CERTAIN: &str = "the chart's record of it is not certain";
pub const NOT_DATED: &str = "the chart does not say when it ended, so it may still have held then";

/// What a record says about a Condition, medication or Procedure. Where records disagree, the later variant here wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClinicalStatus {
    NotRecorded,
    /// The chart cannot tell, for this reason.
    Uncertain(String),
    /// With the reference of the record.
    Present(Option<String>),
}

impl ClinicalStatus {
    /// For a record whose codes are all of systems that the mapping does not use.
    pub fn of_foreign_codes(record: &Resource<'_>, codes: &[Code]) -> Self {
        let coding = match codes.first() {
            Some(code) => format!("is coded in {}, of which the mapping lists no code", wording::quoted(&code.system)),
            None => "is given only as text".to_owned(),
        };
        Self::Uncertain(format!("{} {coding}, and may be it", record.name()))
    }
}

/// A status, whether it is a code or a CodeableConcept.
pub fn status(concept: &Value) -> Option<&str> {
    let standard = |coding: &&Value| coding["system"].as_str().is_some_and(|system| system.contains("hl7.org"));
    let coding = items(&concept["coding"]).find(standard).or(items(&concept["coding"]).next());
    concept.as_str().or_else(|| coding?["code"].as_str())
}

/// Whether a record that says that something is over already said so at the assessment.
pub fn was_over_by(record: &Value, at: &Assessment) -> bool {
    at.is_present || at.first_of([&record["meta"]["lastUpdated"]]).is_some_and(|updated| updated.last <= at.time)
}

/// The strongest status among the records of one kind. `of_record` is called for those that have one of the codes, or
/// whose codes cannot be compared with them.
fn strongest(
    chart: &Chart<'_>,
    kind: &'static str,
    codes: &CodeSet,
    of_record: impl Fn(&Resource<'_>) -> ClinicalStatus,
) -> ClinicalStatus {
    let of_resource = |resource: &Resource<'_>| match codes.decides(&resource.codes) {
        Some(false) => ClinicalStatus::NotRecorded,
        Some(true) => of_record(resource),
        None if of_record(resource) == ClinicalStatus::NotRecorded => ClinicalStatus::NotRecorded,
        None => ClinicalStatus::of_foreign_codes(resource, &resource.codes),
    };
    chart.of_kind(kind).map(of_resource).max().unwrap_or(ClinicalStatus::NotRecorded)
}

/// `counts_past` says that a resolved Condition counts.
pub fn condition(chart: &Chart<'_>, codes: &CodeSet, counts_past: bool, at: &Assessment) -> ClinicalStatus {
    strongest(chart, "Condition", codes, |resource| {
        let (record, present) = (resource.parse(), ClinicalStatus::Present(resource.reference()));
        let is_later = |when: Option<Interval>| when.is_some_and(|when| at.is_before(when));
        let (onset, recorded) = (
            at.first_of([&record["onsetDateTime"], &record["onsetPeriod"]["start"]]),
            at.first_of([&record["recordedDate"]]),
        );
        let end = at.first_of([&record["abatementDateTime"], &record["abatementPeriod"]["start"]]);
        let has_ended =
            record.as_object().is_some_and(|members| members.keys().any(|key| key.starts_with("abatement")));
        match (status(&record["verificationStatus"]), status(&record["clinicalStatus"])) {
            (Some("refuted" | "entered-in-error"), _) => ClinicalStatus::NotRecorded,
            _ if is_later(onset) || (is_later(recorded) && !at.is_present) => ClinicalStatus::NotRecorded,
            (Some(other), _) if other != "confirmed" => ClinicalStatus::Uncertain(NOT_CERTAIN.into()),
            _ if !record["modifierExtension"].is_null() => ClinicalStatus::Uncertain(NOT_CERTAIN.into()),
            _ if is_later(end) => present,
            (_, None | Some("active" | "recurrence" | "relapse")) if !has_ended => present,
            (_, None | Some("active" | "inactive" | "remission" | "resolved")) => match () {
                () if counts_past => present,
                () if end.is_some() || was_over_by(&record, at) => ClinicalStatus::NotRecorded,
                () => ClinicalStatus::Uncertain(NOT_DATED.into()),
            },
            _ => ClinicalStatus::Uncertain(NOT_CERTAIN.into()),
        }
    })
}

pub fn procedure(chart: &Chart<'_>, presence: &Presence, at: &Assessment) -> ClinicalStatus {
    strongest(chart, "Procedure", &presence.codes, |resource| {
        let record = resource.parse();
        let when = at.first_of([
            &record["performedDateTime"],
            &record["performedPeriod"]["end"],
            &record["performedPeriod"]["start"],
        ]);
        let is_too_old = |time| presence.within_days.is_some_and(|days| at.days_since(time) > days.into());
        match (status(&record["status"]), when) {
            (Some("entered-in-error" | "not-done" | "preparation"), _) => ClinicalStatus::NotRecorded,
            (_, Some(when)) if at.is_before(when) || is_too_old(when.last) => ClinicalStatus::NotRecorded,
            (own, _) if own != Some("completed") || !record["modifierExtension"].is_null() => {
                ClinicalStatus::Uncertain(NOT_CERTAIN.into())
            }
            (_, Some(when)) if !is_too_old(when.first) => ClinicalStatus::Present(resource.reference()),
            (_, None) if presence.within_days.is_none() && was_over_by(&record, at) => {
                ClinicalStatus::Present(resource.reference())
            }
            _ => ClinicalStatus::Uncertain("the chart does not say closely enough when it was done".into()),
        }
    })
}

/// The number of Encounters that began within the window. One that is part of another is not counted again.
pub fn encounters(chart: &Chart<'_>, visits: &Visits, at: &Assessment) -> Finding {
    let (mut seen, mut count) = (foldhash::HashSet::default(), 0);
    for resource in chart.of_kind("Encounter").filter(|own| own.id.is_none() || seen.insert(&own.id)) {
        let record = resource.parse();
        let class = record["class"]["code"].as_str();
        let is_other_class = !visits.classes.is_empty()
            && class.is_some_and(|class| !visits.classes.iter().any(|own| own.eq_ignore_ascii_case(class)));
        if is_other_class
            || !record["partOf"].is_null()
            || matches!(status(&record["status"]), Some("planned" | "cancelled" | "entered-in-error"))
        {
            continue;
        }
        match at.first_of([&record["period"]["start"]]) {
            Some(start) if at.is_before(start) || at.days_since(start.last) > visits.within_days.into() => {}
            Some(_) if class.is_some() || visits.classes.is_empty() => count += 1,
            _ => return Finding::unavailable("an Encounter has no start, or no class"),
        }
    }
    // Like an absence, a count holds only if nothing was left out.
    Finding { recorded: false, ..Finding::known(count.to_string(), None) }
}
