//! A mapping that loads reads the example chart that is made from it, or refuses it.
#![no_main]

mod routine;

use riskforest::ehr::{Assessment, Chart, ExampleChart, Mapping, Outline, Reading, Request};

libfuzzer_sys::fuzz_target!(|toml: &str| {
    // A value set is the name of a file, and a fuzzer must not choose files to read.
    if toml.contains("value_sets") || toml.contains('\\') {
        return;
    }
    let predictor = &*routine::PREDICTOR;
    let Ok(mapping) = Mapping::parse("", toml, predictor) else { return };
    let at = Assessment::at("2026-12-01").unwrap();
    let json = ExampleChart::new(&mapping, &predictor.card().fields, at.day()).predict_request("").to_string();
    let chart = Chart::from_bundle(Request::parse(Outline::of(&json).unwrap()).unwrap().bundle).unwrap();
    if let Ok(reading) = Reading::of_chart(&chart, &mapping.chart, at) {
        drop((reading.patient(predictor), mapping.timeline(predictor, &reading)));
    }
});
