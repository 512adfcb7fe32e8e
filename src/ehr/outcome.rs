//! Errors in FHIR's form.

use serde_json::{Value, json};

use crate::schema::Problem;

/// An error with one issue for each problem, or else one for the whole.
pub fn operation_outcome(code: &str, detail: &str, problems: &[Problem]) -> Value {
    let issue = |code: &str, text: String| json!({"severity": "error", "code": code, "details": {"text": text}, "diagnostics": text});
    let of_problem = |problem: &Problem| {
        let code = match problem.code {
            _ if problem.asks_for_data() => "required",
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
