//! The input is a format version and a model file's body, which get a valid header and checksum.
#![no_main]

use riskforest::Predictor;
use riskforest::api::Description;
use sha2::{Digest, Sha256};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((version, body)) = input.split_first() else { return };
    let file = [
        b"RISKFRST".as_slice(),
        &[1 + version % 2, 0, 0, 0],
        &(body.len() as u64).to_le_bytes(),
        &Sha256::digest(body),
        body,
    ]
    .concat();
    let Ok(predictor) = Predictor::from_bytes(&file) else { return };
    serde_json::to_string(&Description::new("", &predictor)).unwrap();
    let usual = predictor.card().fields.iter().skip(1).map(|field| {
        let number = || field.range.map_or(0.0, |range| range.median).into();
        (field.name.as_str(), field.levels.first().map_or_else(number, |level| level.value.as_str().into()))
    });
    let from = predictor.card().cohort.start();
    let timeline = predictor.timeline_with(
        &predictor.card().curve_times(from),
        riskforest::TimelineOptions { from, interval: true, ..Default::default() },
    );
    if let (Ok(patient), Ok(timeline)) = (predictor.patient(usual), timeline) {
        let prediction = predictor.predict(&patient, &timeline);
        assert!(
            prediction.relative_risk.is_finite() && prediction.survival.iter().all(|share| (0.0..=1.0).contains(share))
        );
        let options = riskforest::TimelineOptions { from, ..Default::default() };
        predictor.explain(&patient, &predictor.timeline_with(&[predictor.card().main_horizon(from)], options).unwrap());
    }
});
