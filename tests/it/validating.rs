//! `evaluate` and `recalibrate` on another site's cohort.

use crate::support::*;

fn log_risk(x: &[f64]) -> f64 {
    2.0 * x[0] + x[1] - 1.5
}

fn developed() -> Folder {
    let folder = Folder::new();
    folder.train(simulate(1, 3000, 3, log_risk), "").ok();
    folder
}

#[test]
fn evaluate_scores_exactly_those_whom_predict_answers() {
    let folder = Folder::with_model();
    let site = edit(PBC, |row, cells| match row {
        1..=3 => cells[4] = "unseen".into(),
        4..=9 => cells[2..].fill(String::new()),
        _ => {}
    });
    let answers = folder.write("site.csv", site).run("predict pbc.rf site.csv --times 1826");
    let answered = answers.column("relative_risk").iter().filter(|cell| !cell.is_empty()).count();
    let study = folder.run("evaluate pbc.rf site.csv --json --predictions rows.csv").json();
    assert_eq!((answered, number(&study["rows"]), number(&study["refused"])), (409, 409.0, 9.0));
    assert_eq!(study["refusals"].as_array().unwrap().len(), 2);
}

#[test]
fn follow_up_in_another_unit_is_stopped_and_a_tiny_holdout_is_refused() {
    let folder = Folder::with_model();
    let months = edit(PBC, |row, cells| {
        if row > 0 {
            cells[0] = format!("{:.2}", cells[0].parse::<f64>().unwrap() / 30.4);
        }
    });
    folder.write("months.csv", months).run("evaluate pbc.rf months.csv").refused(1, &["unit"]);
    folder.run("evaluate pbc.rf months.csv --time-unit months").ok();
    let tiny = folder.train(PBC, "--holdout 0.001 --json");
    assert!(tiny.status != 0 && tiny.notes.contains("--holdout") && !tiny.notes.contains("panicked"), "{}", tiny.notes);
}

#[test]
fn a_subgroup_outside_the_model_that_is_off_is_named_and_a_weaker_score_loses() {
    let folder = developed();
    let centre = |seed: u64, name: &str, shift: f64| {
        with_column(&simulate(seed, 900, 3, |x| log_risk(x) + shift), "centre", |_, _| name.into())
    };
    folder.write("site.csv", centre(2, "north", 0.0) + centre(3, "south", 0.9).split_once('\n').unwrap().1);
    let line = "evaluate m.rf site.csv --by centre --against x1 --thresholds 0.3,0.6";
    let study = folder.run(&format!("{line} --json")).json();
    assert!(number(&study["against"]["concordance"]["interval"][0]) > 0.03);
    let console = folder.run(line).ok().out;
    let warnings: String = console.lines().filter(|line| line.starts_with("Warning")).collect();
    assert!(warnings.contains("south") && !warnings.contains("north"), "{console}");
}

#[test]
fn recalibration_finds_the_risks_of_a_site_with_half_the_hazard() {
    let (folder, at_site) = (developed(), |x: &[f64]| log_risk(x) - 2f64.ln());
    folder.write("site.csv", simulate(4, 2500, 3, at_site)).write("few.csv", simulate(5, 25, 3, at_site));
    folder.run("recalibrate m.rf few.csv --out site.rf").refused(1, &["events"]);
    folder.run("recalibrate m.rf site.csv --out site.rf").ok();
    let mean_error = |model: &str| {
        let answers = folder.run(&format!("predict {model} cohort.csv --times 1 --carry x0,x1")).ok();
        let [x0, x1, survival] = ["x0", "x1", "survival_1"].map(|name| answers.numbers(name));
        (0..3000).map(|row| (survival[row] - (-at_site(&[x0[row], x1[row]]).exp()).exp()).abs()).sum::<f64>() / 3000.0
    };
    assert!(mean_error("m.rf") > 0.15 && mean_error("site.rf") < 0.025, "{}", mean_error("site.rf"));
    folder.run("verify site.rf site.csv").ok();
    folder.run("verify site.rf cohort.csv").ok();

    folder.write("next.csv", simulate(6, 2500, 3, log_risk));
    let again = folder.run("recalibrate site.rf next.csv --out again.rf --json").json();
    assert_eq!(again["parent"], folder.run("inspect site.rf --json").json()["digest"]);
    assert_near(number(&again["recalibrations"][1]["level"]), 2.0, 0.25);
}

#[test]
fn a_competing_model_moves_to_a_site_with_short_follow_up_and_repeats_are_refused_there() {
    let with_competing = |csv: String| {
        edit(&csv, |row, cells| {
            if row % 4 == 1 && cells[1] == "1" {
                cells[1] = "2".into()
            }
        })
    };
    let folder = Folder::new();
    folder.train(with_competing(simulate(1, 1500, 3, log_risk)), "--event-value 1 --competing-value 2").ok();
    let short = edit(&with_competing(simulate(2, 1500, 3, log_risk)), |_, cells| {
        if cells[0].parse().is_ok_and(|time: f64| time > 0.4) {
            cells.splice(..2, ["0.4".into(), "0".into()]);
        }
    });
    let site = folder.write("short.csv", &short).run("recalibrate m.rf short.csv --out site.rf --json").json();
    assert_near(number(&site["recalibrations"][0]["level"]), 1.0, 0.2);
    folder.write("twice.csv", with_column(&short, "id", |row, _| (row / 2).to_string()));
    folder.run("evaluate m.rf twice.csv").refused(1, &["--cluster id"]);
}

#[test]
fn a_file_that_starts_later_than_the_model_is_judged_from_its_own_start() {
    let survivors: String = simulate(7, 5000, 3, log_risk)
        .lines()
        .filter(|line| !line.starts_with("0.") || line[2..3] >= *"3")
        .map(|line| format!("{line}\n"))
        .collect();
    let folder = developed();
    folder.write("late.csv", with_column(&survivors, "entry", |_, _| "0.2999".into()));
    let study = folder.run("evaluate m.rf late.csv --entry entry --times 0.6 --json").json();
    let at = &study["horizons"][0];
    assert!(number(&at["brier"]) < number(&at["brier_no_covariates"]) && study["notes"].to_string().contains("from"));
    assert_near(number(&at["observed_over_expected"]), 1.0, 0.1);
}

#[test]
fn gaps_in_a_rival_score_are_gaps_however_they_are_written() {
    let folder = developed();
    let compared = |gap: &str| {
        let score = |row: usize, cells: &[String]| if row.is_multiple_of(5) { gap } else { &cells[2] }.to_owned();
        folder.write("site.csv", with_column(&simulate(2, 600, 3, log_risk), "relative_risk", score));
        let line =
            "evaluate m.rf site.csv --na=-999 --against relative_risk --by relative_risk --json --predictions p.csv";
        let mut found = folder.run(line).json();
        [found["against"].take(), found["subgroups"].take()]
    };
    let blank = compared("");
    assert!(blank.iter().all(|part| !part.is_null()) && blank[0]["rows"] == 480, "{blank:?}");
    assert_eq!([compared("-999"), compared("--")], [blank.clone(), blank]);
    assert!(folder.read("p.csv").starts_with(b"row,relative_risk_in_file,time,status,relative_risk,"));
}

#[test]
fn a_placeholder_time_is_refused_though_training_ended_at_nine_and_can_be_kept() {
    let capped = |row: usize, cells: &mut Vec<String>| {
        if row > 0 && cells[0].parse::<f64>().unwrap() > 1.0 {
            cells[..2].clone_from_slice(&["9".into(), "0".into()]);
        }
    };
    let folder = Folder::new();
    folder.train(edit(&simulate(1, 600, 3, log_risk), capped), "").ok();
    folder.write("site.csv", edit(&simulate(2, 600, 3, log_risk), capped) + "9999,0,0.5,0.4,0.3\n9999,0,0.1,0.2,0.3\n");
    folder.run("evaluate m.rf site.csv").refused(1, &["placeholder", "--keep time"]);
    folder.run("evaluate m.rf site.csv --keep time --time-factor 1").ok();
}

#[test]
fn a_refused_row_does_not_hide_that_a_file_was_trained_or_recalibrated_on() {
    let (folder, with_empty_row) = (Folder::new(), |seed| simulate(seed, 400, 3, |x| x[0]) + "0.5,0,,,\n");
    folder.train(with_empty_row(1), "").ok();
    folder.run("recalibrate m.rf cohort.csv --out site.rf").refused(1, &["was trained on"]);
    assert!(folder.run("predict m.rf cohort.csv").notes.contains("own training patients"));
    folder.write("site.csv", with_empty_row(2)).run("recalibrate m.rf site.csv --out site.rf").ok();
    folder.run("evaluate site.rf site.csv --external").refused(1, &["not external"]);
}
