//! What has to hold for any cohort, settings and patient, on seeded random cases.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use riskforest::seed::{Purpose, SeededRng};
use riskforest::{About, Cohort, ForestKind, Input, Model, Patient, Predictor, TrainOptions};

use crate::support::{assert_near, normal};

const NUMBERS: [&str; 3] = ["smooth", "coarse", "flag"];

/// A cohort with ties, gaps and a category, and its columns.
fn any_cohort(rng: &mut SeededRng, rows: usize, gap_share: f64) -> (Cohort, Vec<Vec<f64>>, Vec<String>) {
    let risks: Vec<f64> = (0..rows).map(|_| normal(rng)).collect();
    let times: Vec<f64> = risks.iter().map(|risk| (-20.0 * rng.unit().ln() / risk.exp()).floor()).collect();
    let events: Vec<bool> = (0..rows).map(|row| row < 20 || rng.unit() < 0.6).collect();
    let shapes: [fn(f64) -> f64; 3] = [f64::exp, f64::round, |score| f64::from(u8::from(score > 1.0))];
    let mut column = |shape: fn(f64) -> f64| {
        risks
            .iter()
            .map(|risk| if rng.unit() < gap_share { f64::NAN } else { shape(risk + normal(rng)) })
            .collect::<Vec<f64>>()
    };
    let numbers = Vec::from(shapes.map(&mut column));
    let sites: Vec<String> =
        (0..rows).map(|_| if rng.unit() < gap_share { String::new() } else { format!("s{}", rng.below(20)) }).collect();
    let start = Cohort::builder(&times, &events).unwrap().categories("site", &sites).unwrap();
    let builder =
        NUMBERS.iter().zip(&numbers).fold(start, |builder, (name, values)| builder.numbers(name, values).unwrap());
    (builder.build().unwrap(), numbers, sites)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_answer_is_a_survival_curve_that_the_file_the_batch_and_the_explanation_agree_on(
        seed: u64,
        rows in 60..300usize,
        gap_share in prop_oneof![Just(0.0), 0.0..0.6],
        trees in 1..40u32,
        forest in prop_oneof![Just(ForestKind::Survival), Just(ForestKind::RelativeRisk)],
        raw: bool,
    ) {
        let mut rng = SeededRng::new(seed, Purpose::Sampling);
        let (cohort, numbers, sites) = any_cohort(&mut rng, rows, gap_share);
        let options = TrainOptions {
            trees: Some(trees),
            forest: Some(forest),
            no_calibration: Some(raw),
            min_leaf_rows: Some(4),
            ..Default::default()
        };
        let model = riskforest::train(&cohort, &options, &About::default(), &|| {}).unwrap();
        let file = model.to_bytes().unwrap();
        prop_assert!(Model::from_bytes(&file).unwrap() == model);

        let predictor = Predictor::from_bytes(&file).unwrap();
        let patient = |row: usize| {
            let given = NUMBERS.iter().zip(&numbers).map(|(name, values)| (*name, Input::from(values[row])));
            predictor.patient(given.chain([("site", sites[row].as_str().into())]).filter(|_| rng.unit() < 0.8)).ok()
        };
        let patients: Vec<Patient> = (0..rows).filter_map(patient).take(70).collect();
        let timeline = &predictor.timeline(&predictor.card().curve_times(None)).unwrap();
        let together = predictor.predict_all(&patients.iter().collect::<Vec<_>>(), timeline);
        let middle = predictor.timeline(&[timeline.times()[30]]).unwrap();
        for (patient, found) in patients.iter().zip(&together).step_by(3) {
            prop_assert_eq!(found, &predictor.predict(patient, timeline));
            prop_assert!(found.relative_risk > 0.0 && found.relative_risk.is_finite());
            prop_assert!(found.survival[0] <= 1.0 && found.survival.is_sorted_by(|a, b| a >= b) && found.survival[99] >= 0.0);
            let explanation = predictor.explain(patient, &middle);
            prop_assert_eq!(explanation.risk, 1.0 - found.survival[30]);
            let sum = explanation.contributions.iter().map(|part| part.contribution).sum();
            assert_near(sum, explanation.risk - explanation.baseline_risk, 1e-7);
        }
    }
}
