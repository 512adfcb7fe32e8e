//! What the server says about its FHIR interface.

use serde_json::{Value, json};

/// When the interface last changed.
const PUBLISHED: &str = "2027-01-02";

fn canonical(public_url: Option<&str>) -> String {
    public_url.map_or_else(
        || "urn:riskforest:OperationDefinition:predict".into(),
        |base| format!("{base}/fhir/OperationDefinition/predict"),
    )
}

pub fn capability_statement(public_url: Option<&str>) -> Value {
    json!({
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": PUBLISHED,
        "kind": "instance",
        "software": {"name": "riskforest", "version": env!("CARGO_PKG_VERSION")},
        "implementation": {"description": "Risk prediction from a patient's chart. No resource can be read or stored."},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [{
            "mode": "server",
            "resource": [{"type": "RiskAssessment", "operation": [{"name": "predict", "definition": canonical(public_url)}]}],
        }],
    })
}

pub fn operation_definition(public_url: Option<&str>) -> Value {
    let parameter = |name: &str, direction: &str, min: u8, kind: &str, documentation: &str| json!({"name": name, "use": direction, "min": min, "max": "1", "type": kind, "documentation": documentation});
    json!({
        "resourceType": "OperationDefinition",
        "id": "predict",
        "url": canonical(public_url),
        "name": "Predict",
        "status": "active",
        "kind": "operation",
        "date": PUBLISHED,
        "description": "Predicts a patient's risk from a Bundle of their chart.",
        "code": "predict",
        "resource": ["RiskAssessment"],
        "system": false,
        "type": true,
        "instance": false,
        "parameter": [
            parameter("model", "in", 1, "string", "The name of a model that has a mapping."),
            parameter("data", "in", 1, "Bundle", "One Patient, with their Observations, Conditions, medications, Procedures and Encounters."),
            parameter("asOf", "in", 0, "dateTime", "The time of the assessment; by default, now."),
            parameter("return", "out", 1, "RiskAssessment", "probabilityDecimal is a percentage."),
        ],
    })
}
