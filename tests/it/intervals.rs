//! Each patient's interval, against the spread over many simulated cohorts.

use riskforest::{Predictor, TimelineOptions, TrainOptions};

use crate::support::*;

#[test]
fn intervals_cover_the_average_over_many_cohorts_at_about_the_ideal_width() {
    let answers_of_cohort = |seed: u64| -> Vec<[f64; 3]> {
        let csv = simulate(seed, 400, 4, |x| 1.5 * x[0] + f64::from(u8::from(x[1] > 0.6)) - 1.2);
        let predictor = Predictor::from_bytes(&model(&csv, TrainOptions::default()).to_bytes().unwrap()).unwrap();
        let timeline =
            predictor.timeline_with(&[0.7], TimelineOptions { interval: true, ..Default::default() }).unwrap();
        let answer = |at: u32| {
            let values = ["x0", "x1", "x2", "x3"]
                .into_iter()
                .zip([1, 3, 7, 9])
                .map(|(name, step)| (name, (f64::from(at * step % 20) / 22.0 + 0.06).into()));
            // Every other patient lacks x3.
            let found = predictor.predict(&predictor.patient(values.take(3 + at as usize % 2)).unwrap(), &timeline);
            let interval = found.interval.unwrap();
            [interval.risk_low[0], found.risk[0], interval.risk_high[0]]
        };
        (0..20).map(answer).collect()
    };
    let cohorts: Vec<_> = (0..30).map(answers_of_cohort).collect();
    let (mut covered, mut width, mut ideal) = (0.0, 0.0, 0.0);
    for patient in 0..20 {
        let mean = |of: &dyn Fn([f64; 3]) -> f64| cohorts.iter().map(|own| of(own[patient])).sum::<f64>() / 30.0;
        let average = mean(&|own| own[1]);
        covered += mean(&|[low, _, high]| f64::from(u8::from((low..=high).contains(&average)))) / 20.0;
        width += mean(&|[low, _, high]| high - low);
        ideal += 3.92 * (mean(&|own| (own[1] - average).powi(2)) * 30.0 / 29.0).sqrt();
    }
    assert!((0.9..=0.99).contains(&covered) && width < 1.35 * ideal, "{covered}, at {} of the ideal", width / ideal);
}

#[test]
fn asking_for_an_interval_changes_no_risk_and_a_model_without_one_says_so() {
    let folder = Folder::with_model();
    let [plain, with] =
        ["", "--interval"].map(|flag| folder.run(&format!("predict pbc.rf pbc.csv --times 1826 {flag}")).ok());
    assert_eq!(plain.column("survival_1826"), with.column("survival_1826"));
    assert!(with.numbers("risk_low_1826").iter().zip(with.numbers("risk_high_1826")).all(|(&low, high)| low < high));
    folder.train(PBC, "--no-calibration").ok();
    let server = folder.start("serve m.rf --audit off");
    let answer = server.post("/v1/models/m/predict", serde_json::json!({"patient": patient(), "interval": true})).json;
    assert!(answer["curve"]["risk_low"].is_null() && answer["warnings"].to_string().contains("no_interval"));
}
