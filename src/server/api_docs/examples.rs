//! Requests that succeed on the models being served.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::ehr::{Assessment, ExampleChart};
use crate::schema::Kind;
use crate::server::models::ServedModel;

pub struct Example<'m> {
    pub path: &'static str,
    pub method: &'static str,
    pub model: &'m str,
    pub body: Value,
}

/// They are all for one model: the first that has a FHIR mapping, or else the first.
pub fn of(models: &[Arc<ServedModel>]) -> Vec<Example<'_>> {
    let Some(served) = models.iter().find(|served| served.mapping.is_some()).or(models.first()) else {
        return Vec::new();
    };
    let (card, model) = (served.predictor.card(), served.name());
    let member = |field: &crate::schema::Field| {
        let typical = field.typical_value();
        let number = typical.parse::<serde_json::Number>().ok().filter(|_| field.kind == Kind::Numeric);
        (field.name.clone(), number.map_or(typical.into(), Value::Number))
    };
    let (patient, from) = (Value::Object(card.fields.iter().map(member).collect()), card.cohort.start());
    let request = |mut body: Value| {
        from.into_iter().for_each(|from| body["from"] = from.into());
        body
    };
    let post = |path, body| Example { path, method: "post", model, body };
    let times = card.horizon_times(from);
    let mut examples = vec![
        Example { path: "/v1/models/{name}", method: "get", model, body: Value::Null },
        post("/v1/models/{name}/predict", request(json!({"patient": patient, "times": times}))),
        post("/v1/models/{name}/predict-batch", request(json!({"patients": [patient], "times": times}))),
        post("/v1/models/{name}/explain", request(json!({"patient": patient, "time": card.main_horizon(from)}))),
    ];
    if let Some(mapping) = &served.mapping {
        let chart = ExampleChart::new(mapping, &card.fields, Assessment::now().day());
        examples.extend([
            post("/fhir/RiskAssessment/$predict", chart.predict_request(model)),
            post("/cds-services/{name}", chart.hook_call(mapping)),
            post("/cds-services/{name}/feedback", crate::server::routes::cds_hooks::example_feedback()),
        ]);
    }
    examples
}
