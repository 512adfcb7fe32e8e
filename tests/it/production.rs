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
