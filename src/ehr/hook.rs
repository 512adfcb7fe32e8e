//! CDS Hooks 2.0: discovery, the `patient-view` call and feedback.
//!
//! The service uses prefetch only. `fhirServer` and `fhirAuthorization` are never even read.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::chart::{Chart, Coverage, Resource, items};
use super::dates::Assessment;
use super::mapping::Mapping;
use super::observations;
use super::prefetch::{self, CONDITIONS};
use super::reading::{Eligibility, Reading};
use super::refusal::Refusal;
use super::source::Source;
use crate::model::Card;
use crate::schema::text;

const HOOK: &str = "patient-view";

/// A model's entry in discovery.
pub fn service(name: &str, card: &Card, mapping: &Mapping) -> Value {
    let outcome = card.about.outcome.as_deref().unwrap_or("the model's outcome");
    json!({
        "hook": HOOK,
        "id": name,
        "title": card.about.title.as_deref().unwrap_or(name),
        "description": format!("The patient's predicted risk, with what contributes to it. Outcome: {outcome}."),
        "prefetch": mapping.prefetch,
        "usageRequirements": "Send every prefetch key, from FHIR R4. The service never calls the FHIR server, and answers 412 without them.",
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookCall<'a> {
    hook: String,
    hook_instance: String,
    context: Context,
    #[serde(borrow)]
    prefetch: Option<BTreeMap<String, Option<&'a RawValue>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Context {
    patient_id: String,
}

/// What came under one prefetch key.
struct Fetched {
    coverage: Coverage,
    resources: std::ops::Range<usize>,
}

impl HookCall<'_> {
    /// The chart's reading, or `None` for a patient who is to get no card.
    pub fn read(&self, card: &Card, mapping: &Mapping, at: Assessment) -> Result<Option<Reading>, Refusal> {
        if self.hook != HOOK || self.hook_instance.is_empty() {
            return Err(Refusal::Malformed(format!("this service takes the {HOOK} hook, with a hookInstance")));
        }
        let (mut chart, mut fetched) = (Chart::default(), BTreeMap::new());
        for (key, value) in self.prefetch.iter().flatten() {
            let first = chart.resources.len();
            // Null means that the client looked and found nothing.
            let coverage = value.map_or(Coverage::Whole, |value| chart.add(value));
            fetched.insert(key.as_str(), Fetched { coverage, resources: first..chart.resources.len() });
        }
        let lacking = |keys: &[String]| {
            Refusal::Incomplete(format!(
                "these prefetch keys are absent, failed or are only one page: {}",
                text::listed(keys)
            ))
        };
        let reading = Reading::new(&chart, mapping, at)?.ok_or_else(|| lacking(&[prefetch::PATIENT.into()]))?;
        let wanted = self.context.patient_id.strip_prefix("Patient/").unwrap_or(&self.context.patient_id);
        if !chart.of_kind("Patient").all(|patient| patient.id.as_deref() == Some(wanted)) {
            return Err(Refusal::Rule("the prefetched Patient is not the patient of the context".into()));
        }

        // A site that types the queries in by hand may give them other keys. If one of ours is absent, those stand in.
        let own_keys = &mapping.prefetch;
        let others = || {
            fetched.iter().filter(|(key, part)| !own_keys.contains_key(**key) && part.coverage != Coverage::Unrelated)
        };
        let is_whole = |key: &str, kind: &str, recorded: bool| match fetched.get(key) {
            Some(part) => part.coverage == Coverage::Whole,
            None => {
                // Another key stands in if it is named for the kind of resource, or holds one that the mapping reads.
                let is_mapped =
                    |resource: &Resource<'_>| resource.kind.starts_with(kind) && resource.has_code(mapping.codes());
                let stands_in = |(key, part): (&&str, &Fetched)| {
                    key.to_lowercase().contains(&kind.to_lowercase())
                        || chart.resources[part.resources.clone()].iter().any(is_mapped)
                };
                others().all(|(_, part)| part.coverage == Coverage::Whole) && (recorded || others().any(stands_in))
            }
        };
        match reading.eligibility {
            Eligibility::Eligible => {}
            Eligibility::NoCondition if !is_whole(CONDITIONS, "Condition", false) => {
                return Err(lacking(&[CONDITIONS.into()]));
            }
            _ => return Ok(None),
        }
        // One page of several is enough if it holds the newest results, which has to be both claimed and seen.
        let newest_first = |part: &Fetched| {
            let times = chart.resources[part.resources.clone()]
                .iter()
                .filter_map(|resource| observations::time_of(&resource.parse(), &at));
            let claimed = part.coverage == Coverage::NewestPage
                || (part.coverage == Coverage::Page && mapping.pages_newest_first);
            claimed && times.is_sorted_by(|newer, older| newer.when.last >= older.when.first)
        };
        // A field may be treated as missing only if the data that could have held it arrived whole.
        let mut unproven = Vec::new();
        for ((field, source), finding) in card.fields.iter().zip(&mapping.sources).zip(&reading.findings) {
            let proven = |key: &String| match source {
                Source::Observation(_) => {
                    is_whole(key, "Observation", finding.recorded)
                        || (finding.is_settled_by_newest() && fetched.get(key.as_str()).is_some_and(newest_first))
                }
                Source::Condition(_) => finding.recorded || is_whole(key, "Condition", false),
                _ => finding.recorded || is_whole(key, "Medication", false),
            };
            unproven.extend(prefetch::keys(field, source).into_iter().filter(|key| !proven(key)));
        }
        unproven.sort();
        unproven.dedup();
        if unproven.is_empty() { Ok(Some(reading)) } else { Err(lacking(&unproven)) }
    }
}

/// The outcome of each item of feedback. Comments and reasons are not read.
pub fn feedback_outcomes(body: &Value) -> Result<Vec<&'static str>, Refusal> {
    let outcome = |item: &Value| {
        let complete = item["card"].is_string() && item["outcomeTimestamp"].is_string();
        ["accepted", "overridden"].into_iter().find(|&outcome| complete && item["outcome"] == outcome)
    };
    let outcomes = items(&body["feedback"]).map(outcome).collect::<Option<_>>().filter(|_| body["feedback"].is_array());
    outcomes.ok_or_else(|| {
        Refusal::Malformed(
            "feedback is a list of items with card, outcome (accepted or overridden) and outcomeTimestamp".into(),
        )
    })
}
