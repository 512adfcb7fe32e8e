//! The answer of the `$predict` operation.

use serde_json::{Value, json};

use super::chart_prediction::ChartPrediction;
use super::mapping::Horizon;
use crate::predict::Interval;
use crate::schema::Problem;

/// FHIR wants an extension named by a URL. This one only names, and its reserved domain can never be anyone's.
const EXTENSION: &str = "https://riskforest.invalid/fhir/StructureDefinition/";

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
    let ChartPrediction { id, model, predictor, mapping, reading, timeline, prediction, .. } = *scored;
    let (card, start, interval) = (predictor.card(), reading.at.day(), prediction.interval.as_ref());
    let extension = |name: &str, kind: &str, value: Value| json!({"url": format!("{EXTENSION}{name}"), kind: value});
    let period =
        |length| json!({"start": start.to_string(), "end": start.checked_add(length).ok().map(|end| end.to_string())});
    let cohort = predictor.model().cohort_incidence(timeline.from());
    let predictions = mapping.horizons.iter().enumerate().map(|(at, Horizon { label, length, .. })| {
        let (risk, cohort_risk) = (prediction.risk[at], cohort.risk(timeline.times()[at]));
        let ends = interval.map(|own| [own.risk_low[at], own.risk_high[at]].map(|end| 100.0 * end));
        let percent = |value: f64| json!({"value": value, "unit": "%", "system": "http://unitsofmeasure.org", "code": "%"});
        json!({
            "extension": [ends.map(|[low, high]| extension("risk-interval", "valueRange", json!({"low": percent(low), "high": percent(high)})))],
            "outcome": {"text": card.about.outcome.as_deref().unwrap_or("The model's outcome")},
            "probabilityDecimal": 100.0 * risk,
            "relativeRisk": (cohort_risk > 0.0).then(|| risk / cohort_risk),
            "whenPeriod": period(*length),
            "rationale": format!(
                "{:.1}% within {label}{}. relativeRisk is this probability over the {} cohort's, {:.1}%; it is not the hazard ratio.",
                100.0 * risk,
                ends.map(|[low, high]| format!(" (95% interval {low:.1}% to {high:.1}%)")).unwrap_or_default(),
                card.cohort_name(),
                100.0 * cohort_risk
            ),
        })
    });
    let competing = prediction.competing_risk.iter().flatten().zip(&mapping.horizons).map(|(risk, horizon)| {
        json!({
            "outcome": {"text": card.about.competing_name()},
            "probabilityDecimal": 100.0 * risk,
            "whenPeriod": period(horizon.length),
            "rationale": format!("{:.1}% within {}. This is the competing event, after which the model's outcome cannot happen.", 100.0 * risk, horizon.label),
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
    let mut extensions = vec![
        extension("model-digest", "valueString", model.digest.into()),
        extension("hazard-ratio", "valueDecimal", prediction.relative_risk.into()),
        extension("completeness", "valueDecimal", prediction.completeness.into()),
    ];
    extensions.extend(
        prediction.risk_percentile.map(|percentile| extension("risk-percentile", "valueInteger", percentile.into())),
    );
    let ratio_range =
        interval.map(|own| json!({"low": {"value": own.relative_risk[0]}, "high": {"value": own.relative_risk[1]}}));
    extensions.extend(ratio_range.map(|range| extension("hazard-ratio-interval", "valueRange", range)));
    extensions.extend(prediction.imputed.iter().map(|&field| extension("imputed-field", "valueString", field.into())));
    extensions.extend(warnings.iter().map(|warning| extension("warning", "valueString", warning.as_str().into())));

    without_empties(json!({
        "resourceType": "RiskAssessment",
        "extension": extensions,
        "identifier": [{"system": "urn:ietf:rfc:3986", "value": format!("urn:uuid:{id}")}],
        "status": "final",
        "method": {"text": format!("Survival forest {}, {}", model.name, model.digest)},
        "code": {"text": card.about.title},
        "subject": reading.subject.as_ref().map_or_else(|| json!({"display": "The Bundle's Patient"}), |to| json!({"reference": to})),
        "occurrenceDateTime": reading.at.written(),
        "basis": reading.basis().into_iter().map(|to| json!({"reference": to})).collect::<Vec<_>>(),
        "prediction": predictions.chain(competing).collect::<Vec<_>>(),
        "note": warnings.into_iter().map(|warning| format!("Warning: {warning}")).chain(remarks).chain(interval.map(|_| Interval::MEANING.into())).map(|note| json!({"text": note})).collect::<Vec<_>>(),
    }))
}
