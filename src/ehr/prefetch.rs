//! The queries that a CDS Hooks client is asked to make.

use std::collections::BTreeMap;

use super::mapping::Mapping;
use super::source::{Code, Source};
use crate::model::Card;

pub const PATIENT: &str = "patient";
pub const CONDITIONS: &str = "conditions";
const MEDICATIONS: [(&str, &str); 2] =
    [("medicationRequests", "MedicationRequest"), ("medicationStatements", "MedicationStatement")];
const OF_PATIENT: &str = "patient={{context.patientId}}";

/// The keys under which a field's data arrives.
pub fn keys(mapping: &Mapping, card: &Card, field: usize) -> Vec<String> {
    match mapping.sources[field] {
        Source::None {} | Source::Age {} | Source::Sex { .. } => Vec::new(),
        Source::Observation(_) => {
            let name = &card.fields[field].name;
            let taken = [PATIENT, CONDITIONS, MEDICATIONS[0].0, MEDICATIONS[1].0].contains(&name.as_str());
            vec![if taken { format!("{name}-results") } else { name.clone() }]
        }
        Source::Condition(_) => vec![CONDITIONS.into()],
        Source::Medication(_) => MEDICATIONS.map(|(key, _)| key.into()).into(),
    }
}

fn tokens<'a>(codes: impl IntoIterator<Item = &'a Code>) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::CONTROLS.add(b' ').add(b'&').add(b'#').add(b'+').add(b'%').add(b'{');
    let escaped = |part: &str| percent_encoding::utf8_percent_encode(&part.replace(',', "\\,"), RESERVED).to_string();
    codes
        .into_iter()
        .map(|code| format!("{}|{}", escaped(&code.system), escaped(&code.code)))
        .collect::<Vec<_>>()
        .join(",")
}

pub fn templates(mapping: &Mapping, card: &Card) -> BTreeMap<String, String> {
    let mut templates = BTreeMap::from([(PATIENT.to_owned(), "Patient/{{context.patientId}}".to_owned())]);
    let mut conditions: Vec<&Code> = mapping.population.conditions.iter().collect();
    for (field, source) in mapping.sources.iter().enumerate() {
        match source {
            // More than one, since the newest may be void.
            Source::Observation(measured) => {
                let query = format!(
                    "Observation?{OF_PATIENT}&code={}&_sort=-date&_count=10",
                    tokens(measured.codes.iter().chain(&measured.component))
                );
                templates.extend(keys(mapping, card, field).into_iter().zip([query]));
            }
            Source::Condition(presence) => conditions.extend(&presence.codes),
            Source::Medication(_) => {
                templates.extend(MEDICATIONS.map(|(key, kind)| (key.into(), format!("{kind}?{OF_PATIENT}&_count=200"))))
            }
            _ => {}
        }
    }
    if !conditions.is_empty() {
        templates.insert(CONDITIONS.into(), format!("Condition?{OF_PATIENT}&code={}", tokens(conditions)));
    }
    templates.iter_mut().for_each(|(key, query)| *query = mapping.prefetch.get(key).unwrap_or(query).clone());
    templates
}
