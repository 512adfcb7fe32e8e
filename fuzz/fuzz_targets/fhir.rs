//! The input is tried as a `$predict` request and as a CDS Hooks call.
#![no_main]

mod routine;

use std::sync::LazyLock;

use riskforest::ehr::{self, Assessment, Chart, HookCall, Mapping, Reading, Request};
use riskforest::predict::ModelId;
use routine::PREDICTOR;

static MAPPING: LazyLock<Mapping> =
    LazyLock::new(|| Mapping::parse("", include_str!("../../examples/pbc/pbc-routine.fhir.toml"), &PREDICTOR).unwrap());

fn read(json: &str) -> Option<Reading> {
    if let Ok(call) = serde_json::from_str::<HookCall<'_>>(json) {
        return call.read(PREDICTOR.card(), &MAPPING, Assessment::at("2026-12-01").ok()?).ok()?;
    }
    let request = Request::parse(serde_json::from_str(json).ok()?).ok()?;
    Reading::of_chart(&Chart::from_bundle(request.bundle).ok()?, &MAPPING, request.at).ok()
}

libfuzzer_sys::fuzz_target!(|json: &str| {
    let (Some(reading), model) = (read(json), ModelId { name: "", digest: "" }) else { return };
    match reading.patient(&PREDICTOR) {
        Ok(patient) => {
            let prediction = PREDICTOR.predict(&patient, &MAPPING.timeline);
            ehr::risk_assessment((Default::default(), model), PREDICTOR.card(), &MAPPING, &reading, &prediction)
        }
        Err(problems) => ehr::needs_card(model, &PREDICTOR, &problems),
    };
});
