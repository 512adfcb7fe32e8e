use riskforest::{Predictor, TrainOptions};

use crate::predicting::pbc_with_sites;
use crate::support::*;

#[test]
fn contributions_add_up_to_the_predicted_risk_less_the_baseline() {
    let folder = Folder::new();
    for flags in ["", "--forest relative-risk", "--no-calibration --min-leaf-rows 1 --min-leaf-events 0"] {
        folder.train(pbc_with_sites(), flags).ok();
        let output = folder.run("predict m.rf cohort.csv --times 1826 --explain 1826").ok();
        let names = output.out.lines().next().unwrap().split(',').filter(|name| name.starts_with("contribution_"));
        let parts: Vec<Vec<f64>> = names.map(|name| output.numbers(name)).collect();
        let [survival, risk, baseline] =
            ["survival_1826", "risk_1826", "baseline_risk_1826"].map(|name| output.numbers(name));
        for row in 0..418 {
            assert_eq!(risk[row], 1.0 - survival[row]);
            assert_near(parts.iter().map(|part| part[row]).sum(), risk[row] - baseline[row], 1e-8);
        }
    }
}

#[test]
fn the_missing_field_that_could_move_the_risk_most_comes_first() {
    let predictor =
        Predictor::from_bytes(&model(PBC, TrainOptions { trees: Some(100), ..Default::default() }).to_bytes().unwrap())
            .unwrap();
    let given = [
        ("age", 50.0),
        ("albumin", 3.5),
        ("protime", 10.5),
        ("edema", 0.0),
        ("stage", 3.0),
        ("copper", 70.0),
        ("ast", 110.0),
        ("ascites", 0.0),
    ];
    let risk_with = |more: &[(&str, f64)]| {
        let patient = predictor.patient(given.iter().chain(more).map(|&(name, value)| (name, value.into()))).unwrap();
        predictor.explain(&patient, &predictor.timeline(&[1826.0]).unwrap())
    };
    let missing = risk_with(&[]).missing;
    assert!(missing.len() == 9 && missing[0].field == "bili");
    // The cohort's 95th percentile is 14, but that is not likely for a patient whose other tests are normal.
    let [low, raised, very_high] = [0.5, 3.0, 14.0].map(|bili| risk_with(&[("bili", bili)]).risk);
    assert!((raised..very_high - 0.03).contains(&missing[0].risk_high));
    assert_near(missing[0].risk_low, low, 0.02);
}
