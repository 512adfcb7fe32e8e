//! An accepted patient gets a valid curve, and encodes to the same values again from its audit record.
#![no_main]

mod routine;

use riskforest::api::PatientWriter;
use riskforest::schema::json::PatientJson;

libfuzzer_sys::fuzz_target!(|json: &str| {
    let predictor = &*routine::PREDICTOR;
    let accept = |json: &str| {
        predictor.accept(serde_json::from_str::<PatientJson<'_>>(json).ok()?.encode(predictor.encoder())).ok()
    };
    let Some(patient) = accept(json) else { return };
    assert!(
        predictor
            .predict(&patient, &predictor.timeline(&predictor.card().curve_times(None)).unwrap())
            .survival
            .is_sorted_by(|a, b| a >= b)
    );
    let record = PatientWriter::new(&predictor.card().fields).write(patient.values());
    assert_eq!(format!("{:?}", accept(&record)), format!("{:?}", Some(patient)));
});
