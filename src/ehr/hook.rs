//! CDS Hooks 2.0: discovery, the `patient-view` call and feedback.
//!
//! The service uses prefetch only. `fhirServer` and `fhirAuthorization` are never even read.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::chart::{Chart, Coverage, items};
use super::chart_rules::Rule;
use super::dates::Assessment;
use super::mapping::Mapping;
use super::observations;
use super::prefetch::{self, CONDITIONS, MEDICATION_STATEMENTS};
use super::reading::{Eligibility, Reading, WITHHELD};
use super::refusal::Refusal;
use super::source::Source;
use crate::model::Card;
use crate::schema::wording;

const HOOK: &str = "patient-view";

/// A model's entry in discovery.
pub fn service(name: &str, card: &Card, mapping: &Mapping) -> Value {
    let outcome = card.about.outcome.as_ref().map(|outcome| format!(" Outcome: {outcome}.")).unwrap_or_default();
    json!({
        "hook": HOOK,
        "id": name,
        "title": card.about.title.as_deref().unwrap_or(name),
        "description": format!("The patient's predicted risk, with what contributes to it.{outcome}"),
        "prefetch": mapping.prefetch,
        "usageRequirements": "Send every prefetch key, from FHIR R4; only medicationStatements is optional. The service never calls the FHIR server, and answers 412 without them.",
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookCall<'a> {
    hook: String,
    hook_instance: String,
    pub context: Context,
    #[serde(borrow)]
    prefetch: Option<BTreeMap<String, Option<&'a RawValue>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Context {
    pub patient_id: String,
    pub user_id: Option<String>,
    pub encounter_id: Option<String>,
}

/// What came under one prefetch key.
struct Fetched {
    coverage: Coverage,
    resources: std::ops::Range<usize>,
}

/// A call's prefetched resources, with the key that each came under.
struct Prefetched<'c, 'a> {
    chart: Chart<'a>,
    by_key: BTreeMap<&'c str, Fetched>,
    mapping: &'c Mapping,
}

/// How well a search was answered.
#[derive(Clone, Copy, PartialEq)]
enum Search {
    Complete,
    /// What came can be used, but shows no absence, for this reason.
    Doubtful(&'static str),
    /// Absent, failed, or one page of several.
    Lacking,
}

impl Prefetched<'_, '_> {
    /// The search under `key`, which is for resources whose kind starts with `kind`.
    fn search(&self, key: &str, kind: &str) -> Search {
        let resources = |part: &Fetched| &self.chart.resources[part.resources.clone()];
        let holds_kind = |part: &Fetched| resources(part).iter().any(|own| own.kind.starts_with(kind));
        let Some(part) = self.by_key.get(key) else {
            // A site that types its queries in by hand may use other keys. Nothing says what those searched for.
            let mut others = self.by_key.iter().filter(|(key, _)| !self.mapping.prefetch.contains_key(**key));
            let is_read = |part: &Fetched| {
                holds_kind(part) && (kind != "Observation" || self.holds_mapped_result(resources(part)))
            };
            let stands_in = others.any(|(key, part)| {
                part.coverage <= Coverage::Withheld
                    && (key.to_lowercase().contains(&kind.to_lowercase()) || is_read(part))
            });
            return if stands_in {
                Search::Doubtful("the EHR did not send this service's own search for it")
            } else {
                Search::Lacking
            };
        };
        match part.coverage {
            Coverage::Whole if !part.resources.is_empty() && !holds_kind(part) => {
                Search::Doubtful("the EHR answered another search in place of this one")
            }
            Coverage::Whole => Search::Complete,
            Coverage::Withheld => Search::Doubtful(WITHHELD),
            _ => Search::Lacking,
        }
    }

    fn holds_mapped_result(&self, resources: &[super::chart::Resource<'_>]) -> bool {
        let is_read_by = |rule: &Rule| matches!(&rule.source, Source::Observation(own) if resources.iter().any(|result| own.codes.has_any(&result.codes)));
        self.mapping.chart.rules.iter().any(is_read_by)
    }

    fn search_for(&self, rule: &Rule) -> Search {
        let Some((key, kind)) = prefetch::key(rule).zip(rule.source.searched_kind()) else { return Search::Complete };
        // An EHR that has no MedicationStatement leaves its key out, or sends an error under it.
        let statements =
            self.by_key.get(MEDICATION_STATEMENTS).filter(|_| kind == "Medication").map(|part| part.coverage);
        match (self.search(&key, kind), statements) {
            (Search::Complete, Some(Coverage::Withheld)) => Search::Doubtful(WITHHELD),
            (Search::Complete, Some(Coverage::Page | Coverage::NewestPage)) => Search::Lacking,
            (own, _) => own,
        }
    }

    /// Whether one page of several has the newest results. The mapping can vouch for that; a link's claim has to be seen.
    fn has_newest(&self, key: &str, at: &Assessment) -> bool {
        self.by_key.get(key).is_some_and(|part| {
            let times = self.chart.resources[part.resources.clone()]
                .iter()
                .filter_map(|own| observations::time_of(&own.parse(), at));
            match part.coverage {
                Coverage::Page | Coverage::NewestPage if self.mapping.pages_newest_first => true,
                Coverage::NewestPage => times.is_sorted_by(|newer, older| newer.when.last >= older.when.first),
                _ => false,
            }
        })
    }
}

impl HookCall<'_> {
    /// The chart's reading. Only one that is [`Eligibility::Eligible`] is to get a card.
    pub fn read(&self, mapping: &Mapping, at: Assessment) -> Result<Reading, Refusal> {
        if self.hook != HOOK || self.hook_instance.is_empty() {
            return Err(Refusal::Malformed(format!("this service takes the {HOOK} hook, with a hookInstance")));
        }
        let mut sent = Prefetched { chart: Chart::default(), by_key: BTreeMap::new(), mapping };
        for (key, value) in self.prefetch.iter().flatten() {
            let first = sent.chart.resources.len();
            // Null means that the client looked and found nothing.
            let coverage = value.map_or(Coverage::Whole, |value| sent.chart.add(value.get()));
            sent.by_key.insert(key, Fetched { coverage, resources: first..sent.chart.resources.len() });
        }
        let lacking = |keys: &[String]| {
            Refusal::Incomplete(format!(
                "these prefetch keys are absent, failed, withheld or only one page: {}",
                wording::listed(keys)
            ))
        };
        let doubt =
            |rule: &Rule| if let Search::Doubtful(reason) = sent.search_for(rule) { Some(reason) } else { None };
        let reading = Reading::new(&sent.chart, &mapping.chart, at, doubt)?
            .ok_or_else(|| lacking(&[prefetch::PATIENT.into()]))?;
        let wanted = self.context.patient_id.strip_prefix("Patient/").unwrap_or(&self.context.patient_id);
        if !sent.chart.of_kind("Patient").all(|patient| patient.id.as_deref() == Some(wanted)) {
            return Err(Refusal::Rule("the prefetched Patient is not the patient of the context".into()));
        }
        match reading.eligibility {
            Eligibility::Eligible => {}
            Eligibility::NoCondition if sent.search(CONDITIONS, "Condition") != Search::Complete => {
                return Err(lacking(&[CONDITIONS.into()]));
            }
            _ => return Ok(reading),
        }
        let unproven_key = |(rule, finding): (&Rule, &super::Finding)| {
            let key = prefetch::key(rule).filter(|_| sent.search_for(rule) == Search::Lacking)?;
            let is_settled = match rule.source {
                Source::Observation(_) => finding.is_settled_by_newest && sent.has_newest(&key, &at),
                _ => finding.recorded,
            };
            (!is_settled).then_some(key)
        };
        let mut unproven: Vec<String> =
            mapping.chart.rules.iter().zip(&reading.findings).filter_map(unproven_key).collect();
        unproven.sort();
        unproven.dedup();
        if unproven.is_empty() { Ok(reading) } else { Err(lacking(&unproven)) }
    }
}

/// What a clinician did with a card.
#[derive(serde::Serialize)]
pub struct Feedback {
    pub card: String,
    pub outcome: &'static str,
    time: String,
    reason: Option<String>,
    comment: Option<String>,
}

pub fn feedback(body: &Value) -> Result<Vec<Feedback>, Refusal> {
    /// Each item costs a look in the audit log, and texts are cut so that they cannot bloat it.
    const MAX_ITEMS: usize = 100;
    const MAX_CHARS: usize = 1000;
    let text = |value: &Value| Some(value.as_str()?.chars().filter(|c| !c.is_control()).take(MAX_CHARS).collect());
    let read = |item: &Value| {
        // Epic spells it in the plural.
        let why = item.get("overrideReason").unwrap_or(&item["overrideReasons"]);
        Some(Feedback {
            card: text(&item["card"])?,
            outcome: ["accepted", "overridden"].into_iter().find(|&outcome| item["outcome"] == outcome)?,
            time: text(&item["outcomeTimestamp"])?,
            reason: text(&why["reason"]["code"]),
            comment: text(&why["userComment"]),
        })
    };
    let all = body["feedback"]
        .as_array()
        .filter(|all| all.len() <= MAX_ITEMS)
        .and_then(|_| items(&body["feedback"]).map(read).collect());
    all.ok_or_else(|| Refusal::Malformed(format!("feedback is a list of up to {MAX_ITEMS} items with card, outcome (accepted or overridden) and outcomeTimestamp")))
}
