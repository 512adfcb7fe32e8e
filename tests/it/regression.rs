//! `cox`, `compare`, `threshold` and `distill`, against R where it has a counterpart.

use nalgebra::DMatrix;
use riskforest::regression::loess::loess;
use riskforest::regression::mars;
use serde_json::Value;

use crate::oracles::{assert_all_near, oracle, values};
use crate::support::*;

fn cox(folder: &Folder, csv: &str, flags: &str) -> Output {
    folder.write("c.csv", csv).run(&format!("cox c.csv --time time --event status --json {flags}"))
}

fn complete_pbc() -> String {
    PBC.lines().filter(|line| line.split(',').all(|cell| !cell.is_empty())).map(|line| format!("{line}\n")).collect()
}

/// R writes `sex=m` as `sexm`, and lists the lasso's zeros.
#[track_caller]
fn assert_coefficients(found: &Value, expected: &Value, tolerance: impl Fn(f64) -> f64) {
    let found = found["coefficients"].as_object().unwrap();
    assert_eq!(found.len(), expected.as_object().unwrap().values().filter(|value| number(value) != 0.0).count());
    for (term, value) in found {
        let expected = number(&expected[term.replace('=', "")]);
        assert_near(number(value), expected, tolerance(expected));
    }
}

#[test]
fn cox_matches_coxph() {
    let (found, expected) = (cox(&Folder::new(), VETERAN, "").json(), oracle("cox"));
    assert_coefficients(&found, &expected["coefficients"], |_| 1e-8);
    for term in found["terms"].as_array().unwrap() {
        let name = term["term"].as_str().unwrap();
        assert_near(number(&term["standard_error"]), number(&expected["errors"][name.replace('=', "")]), 1e-6);
        assert_near(
            number(&term["proportional_hazards"]["chi_squared"]),
            number(&expected["schoenfeld"][name.split('=').next().unwrap()]),
            1e-6,
        );
    }
    assert_near(number(&found["proportional_hazards"]["chi_squared"]), number(&expected["schoenfeld"]["GLOBAL"]), 1e-6);
    assert_near(number(&found["log_likelihood"]), number(&expected["log_likelihood"]), 1e-8);
}

#[test]
fn stepwise_matches_step_aic_and_the_lasso_matches_glmnet() {
    let (folder, pbc) = (Folder::new(), complete_pbc());
    assert_coefficients(&cox(&folder, VETERAN, "--stepwise").json(), &oracle("stepwise")["veteran"], |_| 1e-6);
    assert_coefficients(&cox(&folder, &pbc, "--stepwise").json(), &oracle("stepwise")["pbc_complete"], |_| 1e-6);
    for fit in oracle("lasso").as_array().unwrap() {
        let found = cox(&folder, &pbc, &format!("--lasso --lambda {}", fit["lambda"])).json();
        assert_coefficients(&found, &fit["coefficients"], |expected| 0.01 * expected.abs());
    }
    let chosen = cox(&folder, &simulate(1, 600, 30, |x| 2.0 * x[3]), "--lasso").json();
    assert!(number(&chosen["coefficients"]["x3"]) > 1.3 && chosen["coefficients"].as_object().unwrap().len() < 15);
}

#[test]
fn collinearity_and_separation_are_reported_and_give_no_numbers() {
    let folder = Folder::new();
    let doubled = with_column(VETERAN, "twice", |_, cells| (2.0 * cells[4].parse::<f64>().unwrap() + 1.0).to_string());
    assert!(cox(&folder, &doubled, "").refused(1, &["collinear", "twice"]).out.is_empty());
    let spared = with_column(VETERAN, "spared", |row, cells| u8::from(cells[1] == "0" && row < 80).to_string());
    assert!(cox(&folder, &spared, "").refused(1, &["separation", "spared"]).out.is_empty());
    assert!(cox(&folder, PBC, "").json()["notes"][0].as_str().unwrap().contains("gaps were filled"));
}

#[test]
fn the_threshold_scan_is_rs_score_test_and_finds_a_planted_step() {
    let (folder, expected) = (Folder::new(), oracle("threshold"));
    folder.train(VETERAN, "").ok();
    let scan = folder.run("threshold m.rf veteran.csv --field karno --bootstrap 0 --json").json()["scan"].clone();
    let at = |cut: f64| number(&scan.as_array().unwrap().iter().find(|point| point[0] == cut).unwrap()[1]);
    assert_all_near(&numbers(&expected["karno"]).into_iter().map(at).collect::<Vec<_>>(), &expected["score"], 1e-6);
    folder.train(simulate(1, 2500, 3, |x| f64::from(u8::from(x[0] <= 0.3)) * (0.3 + 2.0 * x[2]) - 0.5), "").ok();
    let found =
        folder.run("threshold m.rf cohort.csv --field x0 --bootstrap 40 --screen --json --report r.html").json();
    assert!(
        found["threshold"] == 0.3 && number(&found["interval"][0]) >= 0.27 && number(&found["interval"][1]) <= 0.33
    );
    assert!(found["screen"][0]["field"] == "x2" && number(&found["screen"][0]["p_value"]) < 1e-4);
    assert_near(number(&found["crossings"][0]), 0.33, 0.08);
    folder.run("threshold m.rf cohort.csv --field nothing").refused(2, &["nothing"]);
}

#[test]
fn loess_and_mars_match_r() {
    let pbc = cohort(PBC);
    let points: Vec<[f64; 2]> =
        values(&pbc, "age").into_iter().zip(values(&pbc, "bili")).map(|(age, bili)| [age, bili.ln()]).collect();
    let fitted: Vec<f64> =
        numbers(&oracle("loess")["age"]).into_iter().map(|age| loess(&points, 0.75, age).unwrap()).collect();
    assert_all_near(&fitted, &oracle("loess")["fitted"], 1e-8);

    let file = Output::of_csv(PBC);
    let x = DMatrix::from_vec(418, 4, ["age", "albumin", "bili", "edema"].map(|name| file.numbers(name)).concat());
    let response = |row: usize| {
        (x[(row, 0)] - 50.0).max(0.0) * (3.5 - x[(row, 1)]).max(0.0) / 10.0
            + x[(row, 2)].ln()
            + x[(row, 3)]
            + (row as f64 + 1.0).sin() / 5.0
    };
    let y: Vec<f64> = (0..418).map(response).collect();
    let found = riskforest::analysis::r_squared(&mars::predict(&mars::fit(&x, &y), &x), &y).unwrap();
    assert_near(found, number(&oracle("mars")["r_squared"]), 0.01);
}

#[test]
fn distill_prints_an_equation_that_follows_the_forest() {
    let folder = Folder::new();
    folder.train(simulate(1, 4000, 5, |x| 4.0 * (x[1] - 0.5).max(0.0) + x[3]), "--min-leaf-events 60 --mtry 5").ok();
    let found = folder.run("distill m.rf cohort.csv --json --report r.html").json();
    assert!(
        number(&found["r_squared"]) > 0.95 && found["fields"][0] == "x1" && found["fields"][1] == "x3",
        "{}",
        found["r_squared"]
    );
    assert!(
        found["equation"].as_str().unwrap().contains("max(0, x1 - 0.")
            && found == folder.run("distill m.rf cohort.csv --json").json()
    );
}

#[test]
fn compare_sees_what_a_cox_model_cannot() {
    let folder = Folder::new();
    folder.write("c.csv", simulate(1, 1200, 4, |x| 10.0 * (x[0] - 0.5).powi(2) + 0.5 * x[1] - 1.0));
    let found = folder.run("compare c.csv --time time --event status --trees 50 --json --report r.html").json();
    let models = found["models"].as_array().unwrap();
    assert!(
        found["validation_rows"] == 400 && models.len() == 9 && models.iter().all(|model| model["crps"].is_number())
    );
    assert!(models[2]["model"] == "Cox, all fields" && number(&models[2]["concordance_difference_interval"][1]) < 0.0);
    assert!(number(&models[2]["crps_difference_interval"][0]) > 0.0);
    assert!(models[8]["model"] == "Spline Cox, all fields" && number(&models[8]["concordance_difference"]) > -0.01);
    assert_near(number(&models[2]["crps_difference"]), number(&models[2]["crps"]) - number(&models[0]["crps"]), 1e-12);
}
