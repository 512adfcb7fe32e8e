//! The answer of the `$predict` operation.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::chart_prediction::ChartPrediction;
use super::mapping::Horizon;
use crate::schema::Problem;

const EXTENSION: &str = "urn:riskforest:extension:";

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

pub fn risk_assessment(scored: &ChartPrediction<'_>) -> Value {
    let ChartPrediction { id, model, predictor, mapping, reading, prediction, .. } = *scored;
    let card = predictor.card();
    let (cohort_survival, start) = (card.life_table.kaplan_meier(), reading.at.day());
    let horizons = mapping.horizons.iter().zip(&prediction.survival).zip(mapping.timeline.steps());
    let predictions = horizons.map(|((Horizon { label, length, .. }, survival), step)| {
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
