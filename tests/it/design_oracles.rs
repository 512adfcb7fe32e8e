//! Competing events, delayed entry, weights and clusters against R's survival and riskRegression.

use std::num::NonZeroU32;

use nalgebra::DMatrix;
use riskforest::survival::{Censoring, Incidence, Outcome, Statistic, Status, cohort_order, cox, harrell};
use serde_json::Value;

use crate::oracles::assert_all_near;
use crate::support::*;

fn oracle() -> Value {
    serde_json::from_str(include_str!("../oracle/designs.json")).unwrap()
}

/// The oracle's outcomes with these parts of its design, and its two fields.
fn rows_under(design: &[Value]) -> (Vec<Outcome>, DMatrix<f64>) {
    let cohort = &oracle()["cohort"];
    let [time, status, x, z] = ["time", "status", "x", "z"].map(|name| numbers(&cohort[name]));
    let [entry, weight, cluster] =
        ["entry", "weight", "cluster"].map(|name| design.contains(&name.into()).then(|| numbers(&cohort[name])));
    let outcome = |row: usize| Outcome {
        weight: weight.as_ref().map_or(1.0, |weights| weights[row]),
        cluster: cluster.as_ref().and_then(|clusters| NonZeroU32::new(clusters[row] as u32)),
        ..Outcome::new(time[row], [Status::Censored, Status::Event, Status::Competing][status[row] as usize])
            .entering_at(entry.as_ref().map_or(0.0, |entries| entries[row]))
    };
    let mut rows: Vec<(Outcome, [f64; 2])> = (0..time.len()).map(|row| (outcome(row), [x[row], z[row]])).collect();
    rows.sort_by(|a, b| cohort_order(&a.0, &b.0));
    (rows.iter().map(|row| row.0).collect(), DMatrix::from_fn(rows.len(), 2, |row, field| rows[row].1[field]))
}

fn with_error(statistic: Statistic, outcomes: &[Outcome]) -> [f64; 2] {
    [statistic.value, statistic.estimate(outcomes).error]
}

fn each_design(check: impl Fn(&[Outcome], &DMatrix<f64>, &Value)) {
    for expected in oracle()["designs"].as_array().unwrap() {
        println!("{}", expected["design"]);
        let (outcomes, x) = rows_under(expected["design"].as_array().unwrap());
        check(&outcomes, &x, expected);
    }
}

#[test]
fn the_three_probabilities_and_the_risks_error_are_those_of_survfit() {
    each_design(|outcomes, _, expected| {
        let observed = Incidence::of(outcomes);
        let states = [observed.event_free(30.0), observed.risk(30.0), observed.competing_risk(30.0)];
        assert_all_near(&states, &expected["states"], 1e-10);
        assert_all_near(&with_error(Censoring::new(outcomes).risk(30.0), outcomes), &expected["risk"], 1e-9);
    });
}

#[test]
fn cause_specific_coefficients_and_their_errors_are_those_of_coxph() {
    each_design(|outcomes, x, expected| {
        let found = cox::fit(outcomes, x, &[0.0; 2], None).ok().unwrap().estimates(outcomes, x);
        assert_all_near(&[found[0].value, found[1].value, found[0].error, found[1].error], &expected["cox"], 1e-5);
    });
}

#[test]
fn concordance_and_its_error_are_those_of_survival() {
    each_design(|outcomes, x, expected| {
        let found = harrell(outcomes, x.column(0).as_slice()).unwrap();
        assert_all_near(&with_error(found, outcomes), &expected["concordance"], 1e-9);
    });
}

#[test]
fn the_auc_the_brier_score_and_their_paired_differences_are_those_of_risk_regression() {
    let ((outcomes, x), expected) = (rows_under(&[]), &oracle()["score"]);
    let censoring = Censoring::new(&outcomes);
    let spared = |[by_x, by_z, level]: [f64; 3]| {
        x.row_iter().map(move |row| 1.0 / (1.0 + (by_x * row[0] + by_z * row[1] + level).exp()))
    };
    let models = [[1.0, 0.0, -0.5], [0.5, 1.0, -1.0]];
    let auc = models.map(|model| censoring.auc(30.0, spared(model), &[]).unwrap());
    for (name, [first, second]) in [("auc", auc), ("brier", models.map(|model| censoring.brier(30.0, spared(model))))] {
        for (key, statistic) in [(format!("{name}_difference"), second.less(&first)), (name.to_owned(), first)] {
            let ([value, error], expected) = (with_error(statistic, &outcomes), numbers(&expected[&key]));
            assert_near(value, expected[0], 1e-9);
            // riskRegression divides by n - 1, and linearises the censoring weights through Nelson-Aalen's curve.
            assert_near(error / expected[1], 1.0, 0.02);
        }
    }
}
