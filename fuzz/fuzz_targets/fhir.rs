//! The input is tried as a `$predict` request, as a CDS Hooks call and as a line of a bulk export.
#![no_main]

mod routine;

use std::sync::LazyLock;

use riskforest::api::ModelId;
use riskforest::ehr::{self, Assessment, Chart, ChartPrediction, ExportLine, HookCall, Mapping, Reading, Request};

use routine::PREDICTOR;

static MAPPING: LazyLock<Mapping> =
    LazyLock::new(|| Mapping::parse("", include_str!("../../examples/pbc/pbc-routine.fhir.toml"), &PREDICTOR).unwrap());

fn read(json: &str) -> Option<Reading> {
    drop(ExportLine::read(json, &MAPPING.chart));
    if let Ok(call) = serde_json::from_str::<HookCall<'_>>(json) {
        return call.read(&MAPPING, Assessment::at("2026-12-01").ok()?).ok();
    }
    let request = Request::parse(serde_json::from_str(json).ok()?).ok()?;
    Reading::of_chart(&Chart::from_bundle(request.bundle).ok()?, &MAPPING.chart, request.at).ok()
}

libfuzzer_sys::fuzz_target!(|json: &str| {
    let (Some(reading), model) = (read(json), ModelId { name: "", digest: "" }) else { return };
    let (id, predictor, mapping, reading) = (Default::default(), &*PREDICTOR, &*MAPPING, &reading);
    match (reading.patient(predictor), mapping.timeline(predictor, reading)) {
        (Ok(patient), Ok(timeline)) => {
            let (patient, timeline, prediction) = (&patient, &timeline, &predictor.predict(&patient, &timeline));
            let scored = ChartPrediction { id, model, predictor, mapping, reading, patient, timeline, prediction };
            ehr::risk_assessment(&scored)
        }
        (Err(problems), _) => ehr::needs_card(id, model, predictor, &problems),
        (_, Err(problem)) => ehr::needs_card(id, model, predictor, &[problem]),
    };
});
