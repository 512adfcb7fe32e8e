//! The model that the targets read patients for.

use std::sync::LazyLock;

use riskforest::{About, Predictor, ReadOptions, Source, TimeUnit, TrainOptions};

pub static PREDICTOR: LazyLock<Predictor> = LazyLock::new(|| {
    let only = Some(["age", "sex", "bili", "albumin", "ast", "platelet"].map(String::from).into());
    let source = Source::new("pbc", include_bytes!("../../examples/pbc/pbc.csv").as_slice());
    let cohort = riskforest::read_cohort(source, &ReadOptions { only, ..ReadOptions::new("time", "status") }).unwrap();
    let about = About { time_unit: Some(TimeUnit::Days), ..About::default() };
    let model = riskforest::train(&cohort, &TrainOptions { trees: Some(5), ..Default::default() }, &about, &|| {});
    Predictor::from_bytes(&model.unwrap().to_bytes().unwrap()).unwrap()
});
