//! The queries that a CDS Hooks client is asked to make.

use std::collections::BTreeMap;

use super::chart_rules::{ChartRules, Rule};
use super::codes::{Code, CodeSet};
use super::source::{Pick, Source};

pub const PATIENT: &str = "patient";
pub const CONDITIONS: &str = "conditions";
const MEDICATION_REQUESTS: &str = "medicationRequests";
/// Many EHRs have no MedicationStatement, so this key is offered and never demanded.
pub const MEDICATION_STATEMENTS: &str = "medicationStatements";
const PROCEDURES: &str = "procedures";
const ENCOUNTERS: &str = "encounters";
/// Several results are asked for, because the newest may be cancelled or entered in error.
const RESULTS_ASKED: usize = 10;
/// Where every record is needed, one page has to hold them all. This is the most that vendors allow.
const ALL_ASKED: usize = 200;
/// More codes than this would make a URL too long, so the search is then for all of the patient's records.
const MAX_SEARCHED_CODES: usize = 40;
const OF_PATIENT: &str = "patient={{context.patientId}}";

/// The key under which a rule's data arrives, if it needs a search.
pub fn key(Rule { name, source }: &Rule) -> Option<String> {
    Some(match source {
        Source::Observation(_)
            if [PATIENT, CONDITIONS, MEDICATION_REQUESTS, MEDICATION_STATEMENTS, PROCEDURES, ENCOUNTERS]
                .contains(&name.as_str()) =>
        {
            format!("{name}-results")
        }
        Source::Observation(_) => name.clone(),
        Source::Condition(_) => CONDITIONS.into(),
        Source::Medication(_) => MEDICATION_REQUESTS.into(),
        Source::Procedure(_) => PROCEDURES.into(),
        Source::Encounters(_) => ENCOUNTERS.into(),
        _ => return None,
    })
}

/// Codes as the value of a FHIR token search.
fn tokens(sets: &[&CodeSet]) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::CONTROLS.add(b' ').add(b'&').add(b'#').add(b'+').add(b'%').add(b'{');
    let escaped = |part: &str| percent_encoding::utf8_percent_encode(&part.replace(',', "\\,"), RESERVED).to_string();
    let token = |code: &Code| format!("{}|{}", escaped(&code.system), escaped(&code.code));
    sets.iter().flat_map(|set| &set.listed).map(token).collect::<Vec<_>>().join(",")
}

/// The query for each prefetch key.
pub fn templates(chart: &ChartRules) -> BTreeMap<String, String> {
    let mut templates = BTreeMap::from([(PATIENT.to_owned(), "Patient/{{context.patientId}}".to_owned())]);
    let (mut conditions, mut procedures) = (vec![&chart.population.conditions], Vec::new());
    let all_of = |kind: &str| format!("{kind}?{OF_PATIENT}&_count={ALL_ASKED}");
    for rule in &chart.rules {
        match &rule.source {
            Source::Observation(measured) => {
                let count = if measured.pick == Pick::Newest { RESULTS_ASKED } else { ALL_ASKED };
                let query = format!(
                    "Observation?{OF_PATIENT}&code={}&_sort=-date&_count={count}",
                    tokens(&[&measured.codes, &measured.component])
                );
                templates.extend(key(rule).zip(Some(query)));
            }
            Source::Condition(presence) => conditions.push(&presence.codes),
            Source::Procedure(presence) => procedures.push(&presence.codes),
            Source::Medication(_) => {
                let keys = [(MEDICATION_REQUESTS, "MedicationRequest"), (MEDICATION_STATEMENTS, "MedicationStatement")];
                templates.extend(
                    keys.map(|(key, kind)| (key.into(), format!("{}&_include={kind}:medication", all_of(kind)))),
                );
            }
            Source::Encounters(_) => drop(templates.insert(ENCOUNTERS.into(), all_of("Encounter"))),
            _ => {}
        }
    }
    for (key, kind, sets) in [(CONDITIONS, "Condition", conditions), (PROCEDURES, "Procedure", procedures)] {
        match sets.iter().map(|set| set.listed.len()).sum::<usize>() {
            0 => None,
            count if count > MAX_SEARCHED_CODES || sets.iter().any(|set| set.has_prefixes()) => {
                templates.insert(key.into(), all_of(kind))
            }
            _ => templates.insert(key.into(), format!("{kind}?{OF_PATIENT}&code={}", tokens(&sets))),
        };
    }
    templates
}
