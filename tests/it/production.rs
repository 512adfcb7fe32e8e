//! What the audit log promises over a year in use, its review, and keys with limits.

use serde_json::{Value, json};

use crate::audit::{execute, export};
use crate::support::*;

fn post_batch(server: &Server, model: &str, patients: Vec<Value>, prefix: &str) -> Reply {
    let subjects: Vec<String> = (0..patients.len()).map(|at| format!("{prefix}{at}")).collect();
    let reply =
        server.post(&format!("/v1/models/{model}/predict-batch"), json!({"patients": patients, "subjects": subjects}));
    assert_eq!(reply.status, 200, "{}", reply.text);
    reply
}

#[test]
fn records_are_small_and_an_erased_subject_is_in_no_file() {
    let folder = Folder::with_model();
    let server = folder.start("serve pbc.rf");
    post_batch(&server, "pbc", vec![patient(); 1000], "kept-");
    post_batch(&server, "pbc", vec![patient()], "erased-");
    let files = || ["", "-wal"].map(|ending| folder.read(&format!("riskforest-audit.db{ending}"))).concat();
    let is_readable = || files().windows(8).any(|bytes| bytes == b"erased-0");
    assert!(is_readable());
    assert!(folder.run("audit prune --subject erased-0").ok().out.starts_with("1 "));
    assert!(!is_readable() && export(&folder, "").len() == 1000);
    let bytes_each = (files().len() - folder.read("pbc.rf").len()) / 1000;
    assert!(bytes_each < 2500, "{bytes_each}");
    folder.run("audit model pbc --out back.rf").ok();
    assert!(folder.read("back.rf") == folder.read("pbc.rf"));
}

#[cfg(unix)]
#[test]
fn no_answered_record_is_lost_when_the_file_is_moved_or_deleted() {
    let folder = Folder::with_model();
    let (server, live) = (folder.start("serve pbc.rf"), folder.path("riskforest-audit.db"));
    let answered = || (0..20).filter(|_| server.predict(&patient()).status == 200).count();
    let mut total = answered();
    std::fs::rename(&live, folder.path("old.db")).unwrap();
    total += answered();
    eventually(|| server.get("/readyz").status == 200);
    std::fs::remove_file(&live).unwrap();
    total += answered();
    eventually(|| server.get("/readyz").status == 200);
    assert!(server.stop().contains("saved in a copy") && total >= 20);
    let names =
        std::fs::read_dir(folder.path("")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let logs = names.filter(|name| name.ends_with(".db") || name.contains(".rescued-"));
    assert_eq!(logs.map(|name| export(&folder, &format!("--audit sqlite://{name}")).len()).sum::<usize>(), total);
}

#[test]
fn a_broken_table_shows_in_readiness_and_a_damaged_record_blocks_no_other() {
    let folder = Folder::with_model();
    let server = folder.start("serve pbc.rf");
    post_batch(&server, "pbc", vec![patient(); 3], "s");
    execute(&folder, "ALTER TABLE predictions RENAME TO away");
    eventually(|| server.get("/readyz").status == 503);
    execute(
        &folder,
        "ALTER TABLE away RENAME TO predictions; UPDATE predictions SET result = '{' WHERE subject = 's0'",
    );
    eventually(|| server.get("/readyz").status == 200);
    assert_eq!(folder.run("audit export").refused(1, &[]).out.lines().count(), 2);
}

#[test]
fn a_review_finds_a_change_of_unit_and_a_fall_in_mortality_and_is_quiet_without_them() {
    let review = |unit: f64, log_hazard_ratio: f64| {
        let folder = Folder::new();
        folder.train(simulate(1, 2000, 3, |x| 2.0 * x[0] - 1.0), "").ok();
        let later = simulate(2, 1000, 3, |x| 2.0 * x[0] - 1.0 + log_hazard_ratio);
        let patient = |line: &str| {
            let cells: Vec<f64> = line.split(',').map(|cell| cell.parse().unwrap()).collect();
            json!({"x0": cells[2], "x1": cells[3] * unit, "x2": cells[4]})
        };
        post_batch(&folder.start("serve m.rf"), "m", later.lines().skip(1).map(patient).collect(), "s");
        folder.write("outcomes.csv", with_column(&later, "subject", |row, _| format!("s{}", row - 1)));
        let flags = "--outcomes outcomes.csv --time time --event status --cohort site.csv --json";
        let findings = folder.run(&format!("audit review --model m {flags}")).json()["findings"].clone();
        folder.run("recalibrate m.rf site.csv --out site.rf").ok();
        findings
    };
    assert_eq!(review(1.0, 0.0), json!([]));
    let found = review(0.1, -0.7).to_string();
    assert!(found.contains("x1") && !found.contains("x2") && found.contains("observed risk"), "{found}");
}

#[test]
fn a_key_can_be_limited_to_metrics_or_to_models() {
    let folder = Folder::with_model();
    let keys = ["a --metrics", "b --models other", "c --models pbc"]
        .map(|flags| format!("Bearer {}", folder.run(&format!("keys add {flags} --api-keys keys")).ok().out.trim()));
    let server = folder.start("serve pbc.rf --api-keys keys");
    let statuses = keys.map(|key| {
        let (headers, body) =
            ([("authorization", &*key), ("content-type", "application/json")], json!({"patient": patient()}));
        let predicted = server.send("POST", "/v1/models/pbc/predict", &headers, &body.to_string());
        [server.send("GET", "/metrics", &headers, "").status, predicted.status]
    });
    assert_eq!(statuses, [[200, 403], [403, 403], [403, 200]]);
    assert_eq!(server.get("/metrics").status, 401);
    assert!(server.stop().contains("there is no bearer token"));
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

#[test]
fn a_refused_row_does_not_hide_that_a_file_was_trained_or_recalibrated_on() {
    let (folder, with_empty_row) = (Folder::new(), |seed| simulate(seed, 400, 3, |x| x[0]) + "0.5,0,,,\n");
    folder.train(with_empty_row(1), "").ok();
    folder.run("recalibrate m.rf cohort.csv --out site.rf").refused(1, &["was trained on"]);
    assert!(folder.run("predict m.rf cohort.csv").notes.contains("own training patients"));
    folder.write("site.csv", with_empty_row(2)).run("recalibrate m.rf site.csv --out site.rf").ok();
    folder.run("evaluate site.rf site.csv --external").refused(1, &["not external"]);
}

#[test]
fn init_keeps_the_year_of_entry_into_a_study_that_closed_on_one_day() {
    let row = |at: usize| {
        let (year, status) = (2000 + at % 20, ["alive", "died of cancer", "died otherwise"][at % 3]);
        let until_close = 12 * (2020 - year);
        format!(
            "{},{status},{year},{}\n",
            if status == "alive" { until_close } else { 1 + at * 37 % until_close },
            at % 7
        )
    };
    let folder = Folder::new();
    folder.write("c.csv", format!("months,status,year,x\n{}", String::from_iter((0..600).map(row))));
    let config = folder.run("init c.csv --time months --event status").out;
    assert!(config.contains("[fields.year]") && !config.contains("gives the outcome away"), "{config}");
}
