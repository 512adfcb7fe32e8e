//! The queries that a CDS Hooks client is asked to make.

use std::collections::BTreeMap;

use super::source::{Code, Source};
use crate::schema::Field;

pub const PATIENT: &str = "patient";
pub const CONDITIONS: &str = "conditions";
const MEDICATIONS: [(&str, &str); 2] =
    [("medicationRequests", "MedicationRequest"), ("medicationStatements", "MedicationStatement")];
/// Several results are asked for, because the newest may be cancelled or entered in error.
const RESULTS_ASKED: usize = 10;
/// Medications are not searched by code, so one page has to be large enough for all of a patient's.
const MEDICATIONS_ASKED: usize = 200;
const OF_PATIENT: &str = "patient={{context.patientId}}";

/// The keys under which a field's data arrives.
pub fn keys(field: &Field, source: &Source) -> Vec<String> {
    match source {
        Source::None {} | Source::Age {} | Source::Sex { .. } => Vec::new(),
        Source::Observation(_) => {
            let name = &field.name;
            let taken = [PATIENT, CONDITIONS, MEDICATIONS[0].0, MEDICATIONS[1].0].contains(&name.as_str());
            vec![if taken { format!("{name}-results") } else { name.clone() }]
        }
        Source::Condition(_) => vec![CONDITIONS.into()],
        Source::Medication(_) => MEDICATIONS.map(|(key, _)| key.into()).into(),
    }
}

/// Codes as the value of a FHIR token search.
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

/// The query for each prefetch key. `sources` has one entry for each field, and `population` lists the Conditions that
/// the model is for.
pub fn templates(fields: &[Field], sources: &[Source], population: &[Code]) -> BTreeMap<String, String> {
    let mut templates = BTreeMap::from([(PATIENT.to_owned(), "Patient/{{context.patientId}}".to_owned())]);
    let mut conditions: Vec<&Code> = population.iter().collect();
    for (field, source) in fields.iter().zip(sources) {
        match source {
            Source::Observation(measured) => {
                let query = format!(
                    "Observation?{OF_PATIENT}&code={}&_sort=-date&_count={RESULTS_ASKED}",
                    tokens(measured.codes.iter().chain(&measured.component))
                );
                templates.extend(keys(field, source).into_iter().zip([query]));
            }
            Source::Condition(presence) => conditions.extend(&presence.codes),
            Source::Medication(_) => templates.extend(
                MEDICATIONS.map(|(key, kind)| (key.into(), format!("{kind}?{OF_PATIENT}&_count={MEDICATIONS_ASKED}"))),
            ),
            _ => {}
        }
    }
    if !conditions.is_empty() {
        templates.insert(CONDITIONS.into(), format!("Condition?{OF_PATIENT}&code={}", tokens(conditions)));
    }
    templates
}
