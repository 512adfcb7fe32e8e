//! A curve from the audit log unpacks to JSON, or is called damaged.
#![no_main]

libfuzzer_sys::fuzz_target!(|packed: &[u8]| {
    if let Some(json) = riskforest::audit::unpack(r#"{"curve":{}}"#, packed) {
        serde_json::from_str::<serde_json::Value>(&json).unwrap();
    }
});
