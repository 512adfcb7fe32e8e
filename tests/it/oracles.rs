//! Estimators and metrics against R and scikit-survival. tests/oracle has the scripts that made the values.

use nalgebra::{DMatrix, DVector};
use riskforest::Cohort;
use riskforest::survival::{
    Censoring, LifeTable, Sample, Scores, Validation, chi_squared_tail, cox, harrell, observed_risk,
};
use serde_json::Value;

use crate::support::*;

pub fn oracle(key: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("../oracle/values.json")).unwrap()[key].clone()
}

pub fn values(cohort: &Cohort, name: &str) -> Vec<f64> {
    let field = cohort.fields().iter().position(|field| field.name == name).unwrap();
    (0..cohort.rows()).map(|row| cohort.row(row)[field]).collect()
}

/// The made-up predictions of the oracle scripts.
fn scores(cohort: &Cohort, times: &[f64]) -> Scores {
    let risk = |(karno, age): (f64, f64)| (100.0 - karno) / 50.0 + if age > 62.0 { 0.25 } else { 0.0 };
    let log_risks: Vec<f64> = values(cohort, "karno").into_iter().zip(values(cohort, "age")).map(risk).collect();
    let survival = log_risks
        .iter()
        .flat_map(|risk| times.iter().map(move |time| (-risk.exp() * time / 300.0).exp() as f32))
        .collect();
    Scores {
        rows: (0..cohort.rows() as u32).collect(),
        outcomes: cohort.outcomes().to_vec(),
        log_risks,
        times: times.to_vec(),
        survival,
        competing_risk: Vec::new(),
        twins: Vec::new(),
    }
}

#[track_caller]
pub fn assert_all_near(found: &[f64], expected: &Value, tolerance: f64) {
    assert_eq!(found.len(), numbers(expected).len());
    found.iter().zip(numbers(expected)).for_each(|(&found, expected)| assert_near(found, expected, tolerance));
}

#[test]
fn kaplan_meier_and_nelson_aalen_are_those_of_survfit() {
    let outcomes = cohort(VETERAN).outcomes().to_vec();
    let (table, expected) = (LifeTable::new(&outcomes), oracle("life_table"));
    assert_all_near(&table.times, &expected["time"], 0.0);
    assert_all_near(&table.kaplan_meier()[1..], &expected["survival"], 1e-10);
    assert_all_near(&table.nelson_aalen()[1..], &expected["hazard"], 1e-10);
    let (risk, [low, high]) = observed_risk(&outcomes, 100.0).unwrap();
    assert_all_near(&[risk, low, high], &oracle("risk_at_100"), 1e-10);
}

#[test]
fn concordances_and_their_errors_are_those_of_survival() {
    let scores = scores(&cohort(VETERAN), &[]);
    let plain = scores.harrell().unwrap().estimate(&scores.outcomes);
    assert_all_near(&[plain.value, plain.error], &oracle("harrell"), 1e-10);
    let weighted = scores.uno(&Censoring::new(&scores.outcomes), 300.0).unwrap().estimate(&scores.outcomes);
    assert_all_near(&[weighted.value, weighted.error], &oracle("uno"), 1e-10);
}

#[test]
fn the_brier_score_is_that_of_pec() {
    let expected = oracle("brier");
    let scores = scores(&cohort(VETERAN), &numbers(&expected["time"]));
    let curve = scores.brier_curve(&Censoring::new(&scores.outcomes));
    assert_all_near(&curve.iter().map(|point| point.brier).collect::<Vec<_>>(), &expected["model"], 1e-7);
    assert_all_near(
        &curve.iter().map(|point| point.brier_no_covariates).collect::<Vec<_>>(),
        &expected["reference"],
        1e-10,
    );
}

#[test]
fn the_auc_and_the_crps_are_those_of_scikit_survival() {
    let expected: Value = serde_json::from_str(include_str!("../oracle/sksurv.json")).unwrap();
    let untied = edit(VETERAN, |_, cells| {
        if cells[1] == "0" {
            cells[0] += ".5"
        }
    });
    let times = numbers(&expected["time"]);
    let figures =
        Validation::new(Sample::External, &scores(&cohort(&untied), &times), times.iter().map(|&time| (time, "")));
    assert_all_near(&figures.horizons.iter().map(|at| at.auc.unwrap()).collect::<Vec<_>>(), &expected["auc"], 1e-10);
    assert_near(figures.crps.unwrap(), number(&expected["crps"]), 1e-7);
}

#[test]
fn the_calibration_slope_and_its_schoenfeld_test_are_those_of_survival() {
    let Scores { outcomes, log_risks, .. } = scores(&cohort(VETERAN), &[]);
    let slope = cox::slope(&outcomes, &log_risks).unwrap();
    let x = DMatrix::from_vec(log_risks.len(), 1, log_risks);
    let test = cox::proportional_hazards(&outcomes, &x, &DVector::from_element(1, slope.value), &[vec![0]])[0].unwrap();
    assert_all_near(&[slope.value, slope.error, test.chi_squared, test.p_value], &oracle("slope"), 1e-5);
}

#[test]
fn chi_squared_tails_match_the_tables() {
    for (freedom, critical) in [(1, 3.841_459), (2, 5.991_465), (5, 11.070_498), (100, 124.342_113)] {
        assert_near(chi_squared_tail(critical, freedom), 0.05, 1e-7);
    }
}

#[test]
fn the_fast_concordance_agrees_with_counting_every_pair() {
    for seed in 0..10 {
        let csv = edit(&simulate(seed, 150, 1, |x| x[0]), |row, cells| cells[0].truncate(if row == 0 { 4 } else { 3 }));
        let cohort = cohort(&csv);
        let rows: Vec<_> = cohort.outcomes().iter().zip(values(&cohort, "x0")).collect();
        let (mut pairs, mut concordant) = (0.0, 0.0);
        for (case, risk) in rows.iter().filter(|(outcome, _)| outcome.is_event()) {
            for (_, other) in rows
                .iter()
                .filter(|(later, _)| later.time > case.time || (later.time == case.time && !later.is_event()))
            {
                pairs += 1.0;
                concordant += if risk == other { 0.5 } else { f64::from(u8::from(risk > other)) };
            }
        }
        assert_near(harrell(cohort.outcomes(), &values(&cohort, "x0")).unwrap().value, concordant / pairs, 1e-12);
    }
}
