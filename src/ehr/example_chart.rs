//! Makes up the chart of a typical patient whom a mapping can read, for the API's examples.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::chart_rules::{ChartRules, Rule};
use super::codes::{Code, CodeSet};
use super::mapping::Mapping;
use super::prefetch;
use super::source::{Gender, Measured, Source};
use crate::schema::written::spelled;
use crate::schema::{Field, number};

const PATIENT_ID: &str = "example";
/// The age, where the model has no field that says what is typical.
const USUAL_AGE: f64 = 60.0;

pub struct ExampleChart {
    patient: Value,
    /// The other resources, each with the prefetch key that it would come under.
    resources: Vec<(String, Value)>,
}

fn concept(code: &Code) -> Value {
    json!({"coding": [{"system": code.system, "code": code.code.trim_end_matches(['*', '.'])}]})
}

fn first_concept(codes: &CodeSet) -> Value {
    codes.listed.first().map(concept).unwrap_or_default()
}

/// The key that stands for `wanted`, or else the first.
fn key_for<'m, K>(values: &'m BTreeMap<K, toml::Value>, wanted: &str) -> Option<&'m K> {
    values.iter().find(|(_, value)| spelled(value) == wanted).or(values.iter().next()).map(|(key, _)| key)
}

/// A value for each rule. An input of a formula has no typical one, so it gets the round number that brings the formula nearest to its own.
fn typical_values(rules: &ChartRules, fields: &[Field]) -> Vec<String> {
    let of_input =
        |rule: &Rule| if matches!(rule.source, Source::Age {}) { USUAL_AGE.to_string() } else { "1".to_owned() };
    let mut values: Vec<String> =
        fields.iter().map(Field::typical_value).chain(rules.rules[rules.fields..].iter().map(of_input)).collect();
    for (at, rule) in rules.rules[..rules.fields].iter().enumerate() {
        let Source::Formula { formula } = &rule.source else { continue };
        let inputs: Vec<usize> = formula.inputs().iter().filter_map(|name| rules.position(name)).collect();
        let is_free =
            |input: usize| input >= rules.fields && matches!(rules.rules[input].source, Source::Observation(_));
        for (place, &input) in inputs.iter().enumerate().filter(|&(_, &input)| is_free(input)) {
            let number = |at: usize| values[at].parse().unwrap_or(f64::NAN);
            let miss = |tried: f64| {
                let mut numbers: Vec<f64> = inputs.iter().map(|&input| number(input)).collect();
                numbers[place] = tried;
                formula.value(&numbers).map_or(f64::INFINITY, |found| (found - number(at)).abs())
            };
            let tried = (-40..=80).map(|step| number::significant(10f64.powf(f64::from(step) / 20.0), 2));
            values[input] = tried.min_by(|&a, &b| miss(a).total_cmp(&miss(b))).unwrap_or(1.0).to_string();
        }
    }
    values
}

fn observation(measured: &Measured, value: &str, day: Date) -> Option<Value> {
    let mut holder = match key_for(&measured.values, value) {
        Some(code) => json!({"valueCodeableConcept": concept(code)}),
        None => {
            let (unit, conversion) = measured.units.iter().min_by_key(|(_, own)| !own.changes_nothing())?;
            let amount =
                (value.parse::<f64>().ok()? - conversion.apply(0.0)) / (conversion.apply(1.0) - conversion.apply(0.0));
            json!({"valueQuantity": {"value": number::significant(amount, 6), "unit": unit}})
        }
    };
    if !measured.component.is_empty() {
        holder["code"] = first_concept(&measured.component);
        holder = json!({"component": [holder]});
    }
    (holder["code"], holder["status"]) = (first_concept(&measured.codes), "final".into());
    (holder["resourceType"], holder["effectiveDateTime"]) = ("Observation".into(), day.to_string().into());
    Some(holder)
}

fn condition(codes: &CodeSet) -> Value {
    json!({"resourceType": "Condition", "code": first_concept(codes)})
}

impl ExampleChart {
    /// Its results are of `day`.
    pub fn new(mapping: &Mapping, fields: &[Field], day: Date) -> Self {
        let (rules, people) = (&mapping.chart, &mapping.chart.population);
        let (mut age, mut gender, mut extensions, mut resources) = (USUAL_AGE, Gender::Female, Vec::new(), Vec::new());
        resources.extend(
            (!people.conditions.is_empty()).then(|| (prefetch::CONDITIONS.to_owned(), condition(&people.conditions))),
        );
        for (rule, value) in rules.rules.iter().zip(typical_values(rules, fields)) {
            let mut found = None;
            match &rule.source {
                Source::Age {} => age = value.parse().unwrap_or(age),
                Source::Sex { values } => gender = key_for(values, &value).copied().unwrap_or(gender),
                Source::Extension { url, values, .. } => {
                    extensions.extend(
                        key_for(values, &value).map(|code| json!({"url": url, "valueCodeableConcept": concept(code)})),
                    );
                }
                Source::Observation(measured) => found = observation(measured, &value, day),
                // Where a chart's silence gives a value, the example is silent.
                Source::Condition(own) if own.absent.is_none() => found = Some(condition(&own.codes)),
                Source::Medication(own) if own.absent.is_none() => {
                    found = Some(
                        json!({"resourceType": "MedicationRequest", "status": "active", "intent": "order", "medicationCodeableConcept": first_concept(&own.codes)}),
                    );
                }
                Source::Procedure(own) if own.absent.is_none() => {
                    found = Some(
                        json!({"resourceType": "Procedure", "status": "completed", "code": first_concept(&own.codes), "performedDateTime": day.to_string()}),
                    );
                }
                _ => {}
            }
            resources.extend(prefetch::key(rule).zip(found));
        }
        resources
            .iter_mut()
            .for_each(|(_, own)| own["subject"] = json!({"reference": format!("Patient/{PATIENT_ID}")}));
        let age = age
            .max(people.min_age.map_or(0.0, |least| f64::from(least) + 0.5))
            .min(people.max_age.map_or(f64::MAX, f64::from));
        let born = day.saturating_sub(((age.min(130.0) * 365.25) as i32).days());
        let gender = format!("{:?}", people.sex.unwrap_or(gender)).to_lowercase();
        let mut patient =
            json!({"resourceType": "Patient", "id": PATIENT_ID, "gender": gender, "birthDate": born.to_string()});
        if !extensions.is_empty() {
            patient["extension"] = extensions.into();
        }
        Self { patient, resources }
    }

    /// The body of `$predict`.
    pub fn predict_request(&self, model: &str) -> Value {
        let all = [&self.patient].into_iter().chain(self.resources.iter().map(|(_, resource)| resource));
        let parameters = [
            json!({"name": "model", "valueString": model}),
            json!({"name": "data", "resource": bundle("collection", all)}),
        ];
        json!({"resourceType": "Parameters", "parameter": parameters})
    }

    /// The body of a `patient-view` call.
    pub fn hook_call(&self, mapping: &Mapping) -> Value {
        let under = |key: &String| match key.as_str() {
            prefetch::PATIENT => self.patient.clone(),
            _ => bundle("searchset", self.resources.iter().filter(|(own, _)| own == key).map(|(_, resource)| resource)),
        };
        json!({
            "hook": "patient-view",
            "hookInstance": uuid::Uuid::now_v7(),
            "context": {"patientId": PATIENT_ID, "userId": "Practitioner/example"},
            "prefetch": mapping.prefetch.keys().map(|key| (key.clone(), under(key))).collect::<serde_json::Map<_, _>>(),
        })
    }
}

fn bundle<'r>(kind: &str, resources: impl Iterator<Item = &'r Value>) -> Value {
    let mut bundle = json!({"resourceType": "Bundle", "type": kind});
    let entries: Vec<Value> = resources.map(|resource| json!({"resource": resource})).collect();
    // FHIR allows no empty list.
    if !entries.is_empty() {
        bundle["entry"] = entries.into();
    }
    bundle
}
