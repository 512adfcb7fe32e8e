//! Patients with gaps, against simulations whose true risks are known.

use riskforest::seed::{Purpose, SeededRng};
use serde_json::json;

use crate::support::*;

/// A cohort from `patient`, which gives the cells of its fields and its hazard. Follow-up ends between 4 and 12.
fn cohort_of(header: &str, rows: usize, patient: impl Fn(&mut SeededRng) -> (String, f64)) -> String {
    let mut rng = SeededRng::new(11, Purpose::Sampling);
    let mut row = |_| {
        let (cells, hazard) = patient(&mut rng);
        let (death, end) = (-rng.unit().ln() / hazard, 4.0 + 8.0 * rng.unit());
        format!("{:.3},{},{cells}\n", death.min(end), u8::from(death <= end))
    };
    format!("time,status,{header}\n{}", (0..rows).map(&mut row).collect::<String>())
}

fn five_year_risks(folder: &Folder, patients: &str) -> Vec<f64> {
    let survival = folder.write("p.csv", patients).run("predict m.rf p.csv --times 5").ok().numbers("survival_5");
    survival.iter().map(|survival| 1.0 - survival).collect()
}

#[test]
fn a_gap_gets_the_true_risk_given_the_other_fields() {
    // The marker acts on the risk and goes with the sign, which does not. Given the sign s, the marker is normal with
    // mean 0.8 s and standard deviation 0.6.
    let hazard = |marker: f64, age: f64| 0.05 * (0.7 * marker + age).exp();
    let with_gaps = |share: f64| {
        cohort_of("marker,sign,age", 6000, |rng| {
            let (sign, age) = (normal(rng), normal(rng));
            let marker = 0.8 * sign + 0.6 * normal(rng);
            let cell = if rng.unit() < share { String::new() } else { format!("{:.3}", marker.exp()) };
            (format!("{cell},{sign:.2},{age:.2}"), hazard(marker, age))
        })
    };
    let truth = |sign: f64| {
        let mut rng = SeededRng::new(1, Purpose::Sampling);
        (0..20_000).map(|_| 1.0 - (-5.0 * hazard(0.8 * sign + 0.6 * normal(&mut rng), 0.0)).exp()).sum::<f64>()
            / 20_000.0
    };
    let folder = Folder::new();
    for (gap_share, flags) in [(0.0, ""), (0.3, ""), (0.0, "--forest relative-risk")] {
        folder.train(with_gaps(gap_share), flags).ok();
        let found = five_year_risks(&folder, "marker,sign,age\n,-1.5,0\n,0,0\n,1.5,0\n");
        [-1.5, 0.0, 1.5].into_iter().zip(found).for_each(|(sign, found)| assert_near(found, truth(sign), 0.04));
    }
}

fn ordered_in_the_sick(sick_hazard: f64) -> String {
    cohort_of("age,lactate", 4000, |rng| {
        let (age, is_sick) = (normal(rng), rng.unit() < 0.35);
        let lactate = if is_sick { format!("{:.1}", 3.0 + normal(rng).abs()) } else { String::new() };
        (format!("{age:.2},{lactate}"), (0.4 * age).exp() * if is_sick { sick_hazard } else { 0.035 })
    })
}

#[test]
fn being_measured_is_used_and_named_only_where_it_clearly_carries_risk() {
    let (folder, patients) = (Folder::new(), "age,lactate\n0,3.7\n0,\n");
    let summary = folder.train(ordered_in_the_sick(0.11), "").ok().notes;
    assert!(summary.contains("Being measured") && summary.contains("lactate ("), "{summary}");
    let risks = five_year_risks(&folder, patients);
    assert_near(risks[0], 1.0 - (-5.0 * 0.11f64).exp(), 0.04);
    assert_near(risks[1], 1.0 - (-5.0 * 0.035f64).exp(), 0.025);
    let effect = &folder.run("inspect m.rf --json").json()["being_measured"][0];
    assert_eq!(effect["field"], "lactate");
    assert_near(number(&effect["hazard_ratio"]), 0.11 / 0.035, 0.35);

    let server = folder.start("serve m.rf");
    let explained = |lactate| {
        server.post("/v1/models/m/explain", json!({"patient": {"age": 0, "lactate": lactate}, "time": 5})).json
    };
    let [absent, unreadable, unknown] =
        [json!(null), json!({"measured": true}), json!({"measured": null})].map(explained);
    assert!(
        absent["being_measured"][0]["measured"] == false
            && number(&absent["being_measured"][0]["contribution"]) < -0.05
    );
    assert!(unreadable["being_measured"][0]["measured"] == true && unreadable["imputed"] == json!(["lactate"]));
    assert_near(number(&unreadable["risk"]), risks[0], 0.03);
    assert!((risks[1] + 0.04..risks[0] - 0.04).contains(&number(&unknown["risk"])));
    for explanation in [&absent, &unreadable, &unknown] {
        let sum: f64 =
            explanation["contributions"].as_array().unwrap().iter().map(|part| number(&part["contribution"])).sum();
        assert_near(sum, number(&explanation["risk"]) - number(&explanation["baseline_risk"]), 1e-8);
    }
    server.stop();
    assert!(folder.run("audit replay").ok().out.starts_with("3 records"));

    folder.write("c.toml", "[fields.lactate]\ngap_may_carry_risk = false");
    for (csv, flags) in [(ordered_in_the_sick(0.11), "--config c.toml"), (ordered_in_the_sick(0.035), "")] {
        assert!(!folder.train(csv, flags).ok().notes.contains("Being measured"));
        let risks = five_year_risks(&folder, patients);
        assert_near(risks[0], risks[1], 0.03);
    }
}

#[test]
fn a_wide_range_is_warned_of_and_a_narrow_one_is_not() {
    let folder = Folder::new();
    folder.run("train pbc.csv --config pbc.toml --out pbc.rf").ok();
    let server = folder.start("serve pbc.rf --audit off");
    let warns_without = |field: &str| {
        let (mut patient, mut rows) = (json!({}), PBC.lines().map(|line| line.split(',').skip(2)));
        let (names, cells) = (rows.next().unwrap(), rows.nth(3).unwrap());
        names.zip(cells).filter(|(name, _)| *name != field).for_each(|(name, cell)| patient[name] = cell.into());
        server.predict(&patient).json["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|warning| warning["code"] == "gaps_matter")
    };
    assert_eq!(["bili", "trig", "nothing"].map(warns_without), [true, false, false]);
}

#[test]
fn a_format_1_model_says_that_retraining_is_better_and_a_preset_keeps_the_papers_rule() {
    let folder = Folder::new();
    folder.write("old.rf", include_bytes!("../released/v1-survival.rf"));
    folder.write("p.csv", "trt,celltype,karno,diagtime,age,prior\n1,large,60,5,,0\n1,large,60,5,60,0\n");
    let output = folder.run("predict old.rf p.csv").ok();
    assert!(output.notes.contains("retraining") && folder.run("inspect old.rf").ok().notes.contains("retraining"));
    assert_eq!(
        output.column("warnings").iter().map(|text| text.contains("retraining")).collect::<Vec<_>>(),
        [true, false]
    );

    // The released binary trained this one, and a preset still grows the same trees and fills gaps in the same way.
    folder.write("old.rf", include_bytes!("../released/v1-paper-2011.rf"));
    folder.run("train pbc.csv --time time --event status --preset paper-2011 --trees 20 --out m.rf").ok();
    let [old, new] = ["old", "m"].map(|name| folder.run(&format!("predict {name}.rf pbc.csv --times 1826")).ok());
    assert!(old.column("survival_1826") == new.column("survival_1826") && !new.out.contains("retraining"));
}

#[test]
fn evaluating_and_selecting_keep_the_effect_of_being_measured() {
    // x0 is the sickness, which only shows in whether x1 was measured.
    let hidden = edit(&simulate(3, 1500, 3, |x| 2.0 * x[0] - 1.0), |row, cells| {
        if row > 0 && cells[2].parse::<f64>().unwrap() < 0.5 {
            cells[3].clear();
        }
    });
    let folder = Folder::new();
    folder.train(hidden, "--ignore x0").ok();
    let stored = number(&folder.run("inspect m.rf --json").json()["validation"]["concordance"]);
    assert!(stored > 0.59);
    assert_eq!(number(&folder.run("evaluate m.rf cohort.csv --json").json()["concordance"]), stored);
    let selected = folder.run("select cohort.csv --time time --event status --ignore x0 --trees 40 --out s.rf --json");
    assert_near(number(&selected.json()["concordance"]), stored, 0.02);
}

#[test]
fn an_unreadable_result_counts_as_measured_in_training_and_judging_as_it_does_in_serving() {
    // x1 is measured only in the sick, and one result in two cannot be read.
    let csv = |unreadable: &'static str| {
        edit(&simulate(5, 3000, 3, |x| if x[2] > 0.5 { 1.0 } else { -0.5 }), move |row, cells| {
            let is_sick = cells.pop().unwrap().parse().is_ok_and(|x: f64| x > 0.5);
            if row > 0 && !(is_sick && row % 2 == 0) {
                cells[3] = if is_sick { unreadable } else { "" }.into();
            }
        })
    };
    let folder = Folder::new();
    folder.train(csv("[unreadable]"), "").ok();
    folder.write("later.csv", csv("[unreadable]").lines().take(2000).collect::<Vec<_>>().join("\n"));
    let survival = folder.run("predict m.rf later.csv --times 0.5").ok().numbers("survival_0.5");
    let served = 1.0 - survival.iter().sum::<f64>() / survival.len() as f64;
    // The risks of the two halves are 0.74 and 0.26.
    assert_near(served, 0.5, 0.03);
    let judged = folder.run("evaluate m.rf later.csv --times 0.5 --json").json();
    assert_near(number(&judged["horizons"][0]["expected_risk"]), served, 0.005);
}

#[test]
fn a_result_that_the_source_could_not_give_counts_as_neither_measured_nor_unmeasured_in_training() {
    // x1 is measured only in the sick, but for two rows in three the source cannot say.
    let csv = edit(&simulate(5, 4500, 3, |x| if x[2] > 0.5 { 1.0 } else { -0.5 }), |row, cells| {
        let is_sick = cells.pop().unwrap().parse().is_ok_and(|x: f64| x > 0.5);
        if row % 3 != 0 {
            cells[3] = "[unavailable]".into();
        } else if row > 0 && !is_sick {
            cells[3] = String::new();
        }
    });
    let folder = Folder::new();
    folder.train(csv, "").ok();
    folder.write("p.csv", "x0,x1\n0.5,0.5\n0.5,\n0.5,[unavailable]\n");
    let survival = folder.run("predict m.rf p.csv --times 0.5").ok().numbers("survival_0.5");
    for (survival, true_risk) in survival.iter().zip([0.74, 0.26, 0.5]) {
        assert_near(1.0 - survival, true_risk, 0.08);
    }
}

#[test]
fn rows_that_differ_only_in_their_kind_of_gap_give_one_cohort_in_any_order() {
    let row =
        |at: usize| format!("{},{},{}\n", 1 + at % 7, at % 2, ["", "[unreadable]", "[unavailable]", "1", "2"][at % 5]);
    let kinds = |rows: String| {
        let cohort = cohort(&format!("time,status,x\n{rows}"));
        (0..cohort.rows()).flat_map(|at| cohort.row(at)).map(f64::to_bits).collect::<Vec<_>>()
    };
    assert_eq!(kinds((0..210).map(row).collect()), kinds((0..210).rev().map(row).collect()));
}
