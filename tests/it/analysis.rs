//! `evaluate`, `select` and a model's report.

use serde_json::Value;

use crate::support::*;

#[track_caller]
fn assert_same_figures(evaluated: &Value, stored: &Value) {
    for key in [
        "sample",
        "rows",
        "concordance",
        "concordance_interval",
        "uno_concordance",
        "calibration_slope",
        "crps",
        "horizons",
    ] {
        assert!(evaluated[key] == stored[key] && !stored[key].is_null(), "{key}");
    }
}

#[test]
fn the_training_cohort_is_known_however_it_is_saved_and_reproduces_the_stored_figures() {
    let folder = Folder::with_model();
    let mut lines: Vec<String> =
        PBC.to_uppercase().replace(',', ";").lines().map(|line| line.replace('.', ",")).collect();
    lines[0] = PBC.lines().next().unwrap().replace(',', ";");
    lines[1..].sort();
    let evaluated = folder.write("resaved.csv", lines.join("\r\n")).run("evaluate pbc.rf resaved.csv --json").json();
    assert_eq!(evaluated["sample"], "out_of_bag");
    assert_same_figures(&evaluated, &folder.run("inspect pbc.rf --json").json()["validation"]);
    folder.run("evaluate pbc.rf resaved.csv --external").refused(1, &["not external"]);

    folder.write("part.csv", PBC.lines().take(300).collect::<Vec<_>>().join("\n"));
    assert_eq!(folder.run("evaluate pbc.rf part.csv --json").json()["sample"], "unverified");
    assert_eq!(folder.run("evaluate pbc.rf part.csv --json --external").json()["sample"], "external");
}

#[test]
fn held_out_rows_are_stratified_and_judge_the_model() {
    let folder = Folder::new();
    folder.train(PBC, "--holdout 0.25").ok();
    let (evaluated, inspected) =
        (folder.run("evaluate m.rf pbc.csv --json").json(), folder.run("inspect m.rf --json").json());
    assert_same_figures(&evaluated, &inspected["validation"]);
    assert!(
        evaluated["sample"] == "held_out"
            && evaluated["rows"] == 104
            && evaluated["events"] == 40
            && inspected["cohort"]["rows"] == 314
    );
}

#[test]
fn calibration_holds_on_fresh_rows() {
    let risk = |x: &[f64]| 1.5 * x[0] + 2.0 * x[1] * x[2] - 1.5;
    let folder = Folder::new();
    folder.write("fresh.csv", simulate(2, 20_000, 8, risk)).train(simulate(1, 15_000, 8, risk), "--seed 3").ok();
    let found = folder.run("evaluate m.rf fresh.csv --json").json();
    assert_near(number(&found["calibration_slope"]), 1.0, 0.1);
    for horizon in found["calibration"].as_array().unwrap() {
        assert_near(number(&horizon["observed_over_expected"]), 1.0, 0.1);
        // At threshold 0 everyone is treated, and every event is a true positive.
        let stored = found["horizons"].as_array().unwrap().iter().find(|own| own["time"] == horizon["time"]).unwrap();
        assert_near(number(&horizon["net_benefit"][0]["model"]), number(&stored["observed_risk"]), 1e-12);
    }
    let leading: Vec<&str> = (0..3).map(|place| found["importance"][place]["field"].as_str().unwrap()).collect();
    assert!(leading[0] == "x0" && leading.contains(&"x1") && leading.contains(&"x2"));
    assert!(number(&found["importance"][0]["minimal_depth"]) < number(&found["minimal_depth_threshold"]));
    assert!(
        number(&found["importance"][2]["permutation"]) > 10.0 * number(&found["importance"][4]["permutation"]).abs()
    );
    let dependence = numbers(&found["partial_dependence"][0]["log_relative_risk"]);
    assert_near(dependence[17] - dependence[2], 1.5 * 0.75, 0.25);
}

#[test]
fn net_benefit_without_censoring_is_true_less_weighted_false_positives() {
    let (folder, fresh) = (
        Folder::new(),
        edit(&simulate(2, 400, 2, |x| 2.0 * x[0]), |row, cells| {
            if row > 0 {
                cells[1] = "1".into()
            }
        }),
    );
    folder.write("fresh.csv", &fresh).train(simulate(1, 800, 2, |x| 2.0 * x[0]), "").ok();
    let point = &folder.run("evaluate m.rf fresh.csv --json --times 0.2").json()["calibration"][0]["net_benefit"][25];
    let (threshold, times) = (number(&point["threshold"]), Output::of_csv(fresh).numbers("time"));
    let survival = folder.run("predict m.rf fresh.csv --times 0.2").ok().numbers("survival_0.2");
    let treated = times.iter().zip(survival).filter(|(_, survival)| 1.0 - survival >= threshold);
    let benefit: f64 = treated.map(|(&time, _)| if time <= 0.2 { 1.0 } else { -threshold / (1.0 - threshold) }).sum();
    assert_near(number(&point["model"]), benefit / 400.0, 1e-9);
}

#[test]
fn select_keeps_the_fields_that_matter_and_is_not_flattered_by_noise() {
    let folder = Folder::new();
    let select = |csv: String| {
        folder.write("c.csv", csv).run("select c.csv --time time --event status --trees 40 --out m.rf --json").json()
    };
    let found = select(simulate(1, 1200, 30, |x| 2.0 * x[7] - 1.5 * x[20]));
    assert!(
        found["selected"][0] == "x7"
            && found["selected"][1] == "x20"
            && found["selected"].as_array().unwrap().len() <= 8,
        "{}",
        found["selected"]
    );
    folder.run("verify m.rf c.csv").ok();
    let noise = select(simulate(1, 250, 150, |_| 0.0));
    assert!(number(&noise["concordance"]) < 0.56, "{}", noise["concordance"]);
    assert_same_figures(
        &folder.run("evaluate m.rf c.csv --json").json(),
        &folder.run("inspect m.rf --json").json()["validation"],
    );
}

#[test]
fn a_report_is_self_contained_and_shows_labels_as_text() {
    let folder = Folder::new();
    folder.write("c.toml", "title = '<script>x</script>'\n[fields.karno]\nlabel = '<img src=x>'");
    folder.train(VETERAN, "--config c.toml --forest relative-risk --report r.html").ok();
    let report = String::from_utf8(folder.read("r.html")).unwrap();
    assert!(["<script", "<img", "http:", "https:", "NaN", "inf"].iter().all(|unwanted| !report.contains(unwanted)));
    for heading in [
        "Calibration",
        "Net benefit",
        "Risk groups",
        "Subgroups",
        "Interactions",
        "Partial dependence",
        "Conditional panels",
        "Split-half",
        "Baseline",
    ] {
        assert!(report.contains(heading), "{heading}");
    }
}

#[test]
fn too_few_events_for_a_figure_is_said() {
    let folder = Folder::with_model();
    for rows in [2, 5] {
        folder.write("few.csv", PBC.lines().take(rows).collect::<Vec<_>>().join("\n"));
        let found = folder.run("evaluate pbc.rf few.csv --json --report r.html").json();
        assert!(found["concordance"].is_null() && found["notes"][0].as_str().unwrap().contains("too few"));
        assert!(!String::from_utf8(folder.read("r.html")).unwrap().contains("NaN"));
    }
}

#[test]
fn an_equation_is_fitted_to_what_predict_gives() {
    let folder = Folder::new();
    folder.train(simulate(4, 1500, 3, |x| 3.0 * x[0] - x[1]), "").ok();
    let found = folder.run("distill m.rf cohort.csv --json").json();
    let served = folder.run("predict m.rf cohort.csv").ok().numbers("relative_risk");
    assert!(found["agreement"][99].is_array());
    for pair in found["agreement"].as_array().unwrap() {
        assert!(served.iter().any(|risk| (risk.ln() - number(&pair[0])).abs() < 1e-6));
    }
    assert!(number(&found["percentile_90_factor"]) < 1.4);
}

#[test]
fn cox_keeps_a_field_of_tiny_values() {
    let (folder, csv) = (Folder::new(), simulate(5, 400, 2, |x| 2.0 * x[0]));
    let per_sd = |csv: &str| {
        let found = folder.write("c.csv", csv).run("cox c.csv --time time --event status --json").json();
        number(&found["terms"][0]["hazard_ratio_per_sd"])
    };
    let tiny = edit(&csv, |row, cells| cells[2] += if row > 0 { "e-200" } else { "" });
    assert_near(per_sd(&tiny), per_sd(&csv), 1e-6);
}

#[test]
fn select_reports_at_the_times_asked_for_and_writes_the_same_model() {
    let folder = Folder::new();
    let select = |more: &str| folder.run(&format!("select pbc.csv --config pbc.toml --trees 40 --json {more}")).json();
    assert_eq!(select("--out a.rf --times 777")["horizons"][0]["time"], 777.0);
    select("--out b.rf");
    assert!(folder.read("a.rf") == folder.read("b.rf"));
}
