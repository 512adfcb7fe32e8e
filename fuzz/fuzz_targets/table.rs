//! Whatever is read as a cohort trains, or is refused, and gives a model file that loads.
#![no_main]

use riskforest::{About, Predictor, ReadOptions, Source, TrainOptions};

/// A library's panic on a damaged binary file reaches the user as an ordinary error, so it is not a finding.
fn pass_over_panics_of_readers() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() != Some(riskforest::data::READER_THREAD) {
            abort(panic);
        }
    }));
}

libfuzzer_sys::fuzz_target!(init: pass_over_panics_of_readers(), |bytes: &[u8]| {
    let mut options = ReadOptions::new("time", "status");
    if bytes.starts_with(b"start") {
        (options.outcome.start, options.outcome.end) = (Some("start".into()), options.outcome.time.take());
    }
    let Ok(cohort) = riskforest::read_cohort(Source::new("", std::io::Cursor::new(bytes.to_vec())), &options) else {
        return;
    };
    if let Ok(model) =
        riskforest::train(&cohort, &TrainOptions { trees: Some(3), ..Default::default() }, &About::default(), &|| {})
    {
        Predictor::from_bytes(&model.to_bytes().unwrap()).unwrap();
    }
});
