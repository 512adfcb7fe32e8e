//! The `$predict` operation: its Parameters, its RiskAssessment and its errors.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Assessment, Mapping, Reading, Refusal};
use crate::model::Card;
use crate::predict::{ModelId, Prediction};
use crate::schema::{Problem, text};

const EXTENSION: &str = "urn:riskforest:extension:";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    resource_type: String,
    #[serde(borrow, default)]
    parameter: Vec<Parameter<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameter<'a> {
    name: String,
    value_string: Option<String>,
    value_date_time: Option<String>,
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
}

pub struct Request<'a> {
    /// `None` when the body is a bare Bundle.
    pub model: Option<String>,
    pub bundle: &'a RawValue,
    pub at: Assessment,
}

impl<'a> Request<'a> {
    pub fn parse(json: &'a RawValue) -> Result<Self, Refusal> {
        let shape = |fault: &str| {
            Refusal::Malformed(format!(
                "{fault}; send Parameters with model (valueString), data (resource) and, if need be, asOf (valueDateTime)"
            ))
        };
        let body: Body<'a> =
            serde_json::from_str(json.get()).map_err(|_| shape("the body is not a Parameters resource"))?;
        match body.resource_type.as_str() {
            "Bundle" => return Ok(Self { model: None, bundle: json, at: Assessment::now() }),
            "Parameters" => {}
            _ => return Err(shape("the body is not a Parameters resource")),
        }
        let (mut model, mut bundle, mut at) = (None, None, None);
        for Parameter { name, value_string, value_date_time, resource } in body.parameter {
            let first_and_typed = match name.as_str() {
                "model" => std::mem::replace(&mut model, value_string).is_none() && model.is_some(),
                "data" => std::mem::replace(&mut bundle, resource).is_none() && bundle.is_some(),
                "asOf" => std::mem::replace(&mut at, value_date_time).is_none() && at.is_some(),
                _ => false,
            };
            if !first_and_typed {
                return Err(shape(&format!(
                    "the parameter {} is unknown, repeated or of the wrong type",
                    text::quoted(&name)
                )));
            }
        }
        let (model, bundle) = model.zip(bundle).ok_or_else(|| shape("a parameter is missing"))?;
        Ok(Self { model: Some(model), bundle, at: at.map_or_else(|| Ok(Assessment::now()), |at| Assessment::at(&at))? })
    }
}

/// FHIR allows no null, and no empty string, array or object.
fn without_empties(mut resource: Value) -> Value {
    let holds = |value: &mut Value| {
        *value = without_empties(value.take());
        !(value.is_null() || *value == json!("") || *value == json!([]) || *value == json!({}))
    };
    match &mut resource {
        Value::Array(items) => items.retain_mut(holds),
        Value::Object(members) => members.retain(|_, value| holds(value)),
        _ => {}
    }
    resource
}

pub fn risk_assessment(
    (id, model): (Uuid, ModelId<'_>),
    card: &Card,
    mapping: &Mapping,
    reading: &Reading,
    prediction: &Prediction<'_>,
) -> Value {
    let (cohort_survival, start) = (card.life_table.kaplan_meier(), reading.at.day());
    let horizons = mapping.horizons.iter().zip(&prediction.survival).zip(mapping.timeline.time_steps());
    let predictions = horizons.map(|(((label, length), survival), step)| {
        let (risk, cohort_risk) = (1.0 - survival, 1.0 - cohort_survival[step]);
        json!({
            "outcome": {"text": card.about.outcome.as_deref().unwrap_or("The model's outcome")},
            "probabilityDecimal": 100.0 * risk,
            "relativeRisk": (cohort_risk > 0.0).then(|| risk / cohort_risk),
            "whenPeriod": {"start": start.to_string(), "end": start.checked_add(*length).ok().map(|end| end.to_string())},
            "rationale": format!(
                "{:.1}% within {label}. relativeRisk is this probability over the training cohort's, {:.1}%; it is not the hazard ratio.",
                100.0 * risk,
                100.0 * cohort_risk
            ),
        })
    });
    let remarks = card.fields.iter().zip(&reading.findings).filter(|(_, finding)| !finding.remarks.is_empty()).map(
        |(field, finding)| {
            format!(
                "{}{}: {}.",
                field.name,
                if finding.value.is_none() { " was imputed" } else { "" },
                finding.remarks.join("; ")
            )
        },
    );
    let warnings: Vec<String> = prediction.warnings.iter().map(Problem::to_string).collect();
    let extension = |name: &str, kind: &str, value: Value| json!({"url": format!("{EXTENSION}{name}"), kind: value});
    let mut extensions = vec![
        extension("model-digest", "valueString", model.digest.into()),
        extension("hazard-ratio", "valueDecimal", prediction.relative_risk.into()),
        extension("completeness", "valueDecimal", prediction.completeness.into()),
    ];
    extensions.extend(
        prediction.risk_percentile.map(|percentile| extension("risk-percentile", "valueInteger", percentile.into())),
    );
    extensions.extend(prediction.imputed.iter().map(|&field| extension("imputed-field", "valueString", field.into())));
    extensions.extend(warnings.iter().map(|warning| extension("warning", "valueString", warning.as_str().into())));
    let basis: BTreeSet<&String> = reading.findings.iter().flat_map(|finding| &finding.basis).collect();
    without_empties(json!({
        "resourceType": "RiskAssessment",
        "extension": extensions,
        "identifier": [{"system": "urn:ietf:rfc:3986", "value": format!("urn:uuid:{id}")}],
        "status": "final",
        "method": {"text": format!("Survival forest {}, {}", model.name, model.digest)},
        "code": {"text": card.about.title},
        "subject": reading.subject.as_ref().map_or_else(|| json!({"display": "The Bundle's Patient"}), |to| json!({"reference": to})),
        "occurrenceDateTime": reading.at.written(),
        "basis": basis.into_iter().map(|to| json!({"reference": to})).collect::<Vec<_>>(),
        "prediction": predictions.collect::<Vec<_>>(),
        "note": warnings.into_iter().map(|warning| format!("Warning: {warning}")).chain(remarks).map(|note| json!({"text": note})).collect::<Vec<_>>(),
    }))
}

/// An error with one issue for each problem, or else one for the whole.
pub fn operation_outcome(code: &str, detail: &str, problems: &[Problem]) -> Value {
    let issue = |code: &str, text: String| json!({"severity": "error", "code": code, "details": {"text": text}, "diagnostics": text});
    let of_problem = |problem: &Problem| {
        let code = match problem.code {
            "too_incomplete" | "would_help" | "required_field" => "required",
            "wrong_shape" => "structure",
            _ => "value",
        };
        issue(code, problem.to_string())
    };
    let issues = if problems.is_empty() {
        vec![issue(code, detail.to_owned())]
    } else {
        problems.iter().map(of_problem).collect()
    };
    json!({"resourceType": "OperationOutcome", "issue": issues})
}
