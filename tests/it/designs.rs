//! Competing events, delayed entry, weights and clusters, on simulations whose risks are known.

use riskforest::seed::{Purpose, SeededRng};
use serde_json::json;

use crate::support::*;

/// The hazards of the event and of the competing one. A high x brings on the competing event far more than the event.
fn hazards(x: f64) -> [f64; 2] {
    [0.1 * (0.7 * x).exp(), 0.03 * (3.0 * x).exp()]
}

/// The risk of one cause within so long, when both act.
fn true_risk(x: f64, cause: usize, span: f64) -> f64 {
    let total: f64 = hazards(x).iter().sum();
    hazards(x)[cause] / total * (1.0 - (-total * span).exp())
}

/// `design` takes a row's time and status and gives its entry and weight, or leaves it out.
fn simulated(rows: usize, design: impl Fn(f64, usize, &mut SeededRng) -> Option<[f64; 2]>) -> String {
    let (mut rng, mut csv) = (SeededRng::new(3, Purpose::Permutation), "time,status,entry,w,x,noise\n".to_owned());
    for _ in 0..rows {
        let (x, noise) = (rng.below(21) as f64 / 20.0, rng.below(50));
        let [event, competing] = hazards(x).map(|hazard| -rng.unit().ln() / hazard);
        let ends = [4.0 + 8.0 * rng.unit(), event, competing];
        let status = (0..3).min_by(|&a, &b| ends[a].total_cmp(&ends[b])).unwrap();
        if let Some([entry, weight]) = design(ends[status], status, &mut rng) {
            csv += &format!("{:.4},{status},{entry:.4},{weight},{x},{noise}\n", ends[status]);
        }
    }
    csv
}

const COMPETING: &str = "--event-value 1 --competing-value 2 --only x,noise";

#[track_caller]
fn assert_true_risks(folder: &Folder, from: f64, tolerance: f64) {
    let answers = folder
        .write("new.csv", "x,noise\n0.15,20\n0.5,20\n0.85,20\n")
        .run(&format!("predict m.rf new.csv --times 6 --from {from}"))
        .ok();
    for (row, x) in [0.15, 0.5, 0.85].into_iter().enumerate() {
        let [risk, competing, neither] =
            ["risk_6", "competing_risk_6", "survival_6"].map(|name| answers.numbers(name)[row]);
        assert_near(risk, true_risk(x, 0, 6.0 - from), tolerance);
        assert_near(competing, true_risk(x, 1, 6.0 - from), tolerance);
        assert_near(risk + competing + neither, 1.0, 1e-12);
    }
}

#[test]
fn a_third_status_has_to_be_placed_and_the_risk_is_then_the_cumulative_incidence() {
    let (folder, csv) = (Folder::new(), simulated(5000, |_, _, _| Some([0.0, 1.0])));
    folder.train(&csv, "--event-value 1 --only x,noise").refused(1, &["--competing-value", "--censored-value"]);
    for forest in ["survival", "relative-risk"] {
        folder.train(&csv, &format!("{COMPETING} --forest {forest}")).ok();
        assert_true_risks(&folder, 0.0, 0.06);
        assert_true_risks(&folder, 2.0, 0.06);
    }
    folder.run("verify m.rf cohort.csv").ok();
    let at_horizons = folder.run("evaluate m.rf cohort.csv --json").json()["horizons"].clone();
    at_horizons.as_array().unwrap().iter().for_each(|at| assert_near(number(&at["observed_over_expected"]), 1.0, 0.05));
}

#[test]
fn delayed_entry_and_weights_undo_a_biased_sample_alone_and_together() {
    let folder = Folder::new();
    for (is_delayed, is_weighted) in [(true, false), (false, true), (true, true)] {
        let csv = simulated(12_000, |time, status, rng| {
            let entry = if is_delayed { (5.0 * rng.unit() - 0.5).max(0.0) } else { 0.0 };
            let weight = if is_weighted && status != 1 { 4.0 } else { 1.0 };
            (time > entry + 0.001 && rng.unit() * weight < 1.0).then_some([entry, weight])
        });
        folder.train(&csv, &format!("{COMPETING} --entry entry --weights w")).ok();
        assert_true_risks(&folder, 1.0, 0.06);
        if is_delayed {
            folder.run("predict m.rf new.csv --times 6").refused(2, &["--from"]);
        }
        folder.train(&csv, COMPETING).ok();
        let ignoring = folder.run("predict m.rf new.csv --times 6 --from 1").ok().numbers("risk_6")[1];
        assert!((ignoring - true_risk(0.5, 0, 5.0)).abs() > 0.025, "the sample is not biased: {ignoring}");
    }
}

#[test]
fn a_weight_of_one_an_entry_of_zero_and_clusters_of_one_row_change_nothing() {
    let folder = Folder::new();
    let answers = |csv: &str, flags: &str| {
        folder.train(csv, flags).ok();
        folder.run("predict m.rf pbc.csv --times 400,1826 --interval").ok().out
    };
    let plain = answers(PBC, "");
    assert_eq!(answers(&with_column(PBC, "w", |_, _| "1".into()), "--weights w"), plain);
    assert_eq!(answers(&with_column(PBC, "entry", |_, _| "0".into()), "--entry entry"), plain);
    assert_eq!(answers(&with_column(PBC, "centre", |row, _| format!("c{row}")), "--cluster centre"), plain);
}

#[test]
fn a_bad_entry_or_weight_is_refused_by_row() {
    let folder = Folder::new();
    for (flag, good, bad) in
        [("entry", "1", "99999"), ("entry", "1", "-1"), ("weights", "2", "0"), ("weights", "2", "")]
    {
        let csv = with_column(PBC, "design", |row, _| if row == 9 { bad } else { good }.into());
        folder.train(csv, &format!("--{flag} design")).refused(1, &["row 10", "design"]);
    }
}

#[test]
fn only_clusters_get_past_repeated_patients_and_they_are_not_flattered() {
    let (folder, noise) = (Folder::new(), with_column(&simulate(8, 200, 5, |_| 0.0), "id", |row, _| format!("p{row}")));
    let (header, rows) = noise.split_once('\n').unwrap();
    let thrice = format!("{header}\n{rows}{rows}{rows}");
    folder.train(&thrice, "").refused(1, &["--cluster id"]);
    folder.train(&thrice, "--ignore id").refused(1, &["--cluster id"]);
    let clustered = folder.train(&thrice, "--cluster id --json").json();
    let once = folder.train(&noise, "--json").json();
    assert_near(number(&clustered["concordance"]), 0.5, 0.07);
    let width = |figures: &serde_json::Value| {
        number(&figures["concordance_interval"][1]) - number(&figures["concordance_interval"][0])
    };
    assert_near(width(&clustered) / width(&once), 1.0, 0.2);
}

#[test]
fn served_curves_add_up_never_move_the_wrong_way_and_are_explained_and_replayed() {
    let folder = Folder::new();
    folder.train(simulated(1500, |_, _, _| Some([0.0, 1.0])), COMPETING).ok();
    let server = folder.start("serve m.rf --audit sqlite://audit.db");
    for (patient, from) in [(json!({"x": 0.1}), json!(null)), (json!({"x": 0.9, "noise": 3}), json!(1.5))] {
        let answer =
            server.post("/v1/models/m/predict", json!({"patient": patient, "from": from, "interval": true})).json;
        let [time, risk, competing, neither, low, high] =
            ["time", "risk", "competing_risk", "survival", "risk_low", "risk_high"]
                .map(|name| numbers(&answer["curve"][name]));
        assert!(risk.is_sorted() && competing.is_sorted() && neither.iter().rev().is_sorted());
        for at in 0..time.len() {
            assert_near(risk[at] + competing[at] + neither[at], 1.0, 1e-12);
            assert!(low[at] <= risk[at] && risk[at] <= high[at]);
            assert_eq!(risk[at] >= 0.5, answer["median_time"].as_f64().is_some_and(|median| median <= time[at]));
        }
        let why = server.post("/v1/models/m/explain", json!({"patient": patient, "from": from, "time": time[60]})).json;
        let parts: f64 =
            why["contributions"].as_array().unwrap().iter().map(|part| number(&part["contribution"])).sum();
        assert_near(number(&why["risk"]), risk[60], 1e-12);
        assert_near(number(&why["baseline_risk"]) + parts, risk[60], 1e-9);
    }
    server.stop();
    assert!(folder.run("audit replay --audit sqlite://audit.db").ok().out.starts_with("4 records"));
}

#[test]
fn risk_from_a_later_time_is_the_ratio_of_two_survivals() {
    let folder = Folder::with_model();
    let [whole, later] = ["1000,3000", "3000 --from 1000"]
        .map(|times| folder.run(&format!("predict pbc.rf pbc.csv --times {times}")).ok());
    // Row 2 has no gaps. With gaps, surviving until then also says something about them.
    assert_near(
        later.numbers("survival_3000")[1],
        whole.numbers("survival_3000")[1] / whole.numbers("survival_1000")[1],
        1e-12,
    );
}
