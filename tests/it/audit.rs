use serde_json::{Value, json};
use sqlx::Connection;

use crate::support::*;

pub fn export(folder: &Folder, flags: &str) -> Vec<Value> {
    folder
        .run(&format!("audit export {flags}"))
        .ok()
        .out
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn execute(folder: &Folder, sql: &'static str) {
    let url = format!("sqlite://{}", folder.path("riskforest-audit.db").display());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        sqlx::raw_sql(sql).execute(&mut sqlx::SqliteConnection::connect(&url).await.unwrap()).await.unwrap();
    });
}

#[test]
fn every_answer_is_recorded_exported_and_replayed() {
    let folder = Folder::with_model();
    let server = folder.start("serve pbc.rf --trust-gateway --client-header x-user");
    let headers = [("content-type", "application/json"), ("x-user", "ward 3"), ("x-request-id", "r1")];
    let answer = server
        .send(
            "POST",
            "/v1/models/pbc/predict",
            &headers,
            &json!({"patient": patient(), "subject": "o'x; --"}).to_string(),
        )
        .json;
    server.post("/v1/models/pbc/explain", json!({"patient": patient(), "subject": "b", "exploratory": true}));
    server.post(
        "/v1/models/pbc/predict-batch",
        json!({"patients": ([vec![patient(); 1100], vec![json!({})]].concat()), "times": [365.25]}),
    );
    server.predict(&json!({}));
    #[cfg(unix)]
    for file in ["riskforest-audit.db", "riskforest-audit.db-wal"] {
        assert_eq!(
            std::os::unix::fs::PermissionsExt::mode(&folder.path(file).metadata().unwrap().permissions()) & 0o777,
            0o600
        );
    }
    drop(server);

    let records = export(&folder, "");
    assert_eq!(records.len(), 1102);
    let first = &records[0];
    assert!(
        first["id"] == answer["id"]
            && first["result"] == answer
            && first["patient"] == patient()
            && first["model_digest"] == answer["model"]["digest"]
    );
    assert!(
        first["client"] == "ward 3"
            && first["request_id"] == "r1"
            && first["subject"] == "o'x; --"
            && first["exploratory"] == false
    );
    assert!(records[1]["kind"] == "explanation" && records[1]["exploratory"] == true);
    let counts = ["--subject b", "--model pbc --since 2020-01-01", "--model other", "--before 2020-01-01"]
        .map(|flags| export(&folder, flags).len());
    assert_eq!(counts, [1, 1102, 0, 0]);

    std::fs::remove_file(folder.path("pbc.rf")).unwrap();
    assert!(folder.run("audit replay").ok().out.contains("1102 records replayed"));
    execute(&folder, "UPDATE predictions SET patient = replace(patient, '3.2', '9.9') WHERE subject IS NOT NULL");
    assert!(folder.run("audit replay").refused(1, &["2 of 1102"]).out.contains("curve differs"));
    assert!(folder.run("audit prune --before 2020-01-01").ok().out.starts_with("0 "));
    assert!(
        folder.run("audit prune --before 2999-01-01").ok().out.starts_with("1104 ") && export(&folder, "").is_empty()
    );
    assert!(!folder.read("riskforest-audit.db").windows(7).any(|bytes| bytes == b"o'x; --"));
}

#[test]
fn a_log_that_cannot_be_written_stops_answers_until_it_can() {
    let folder = Folder::with_model();
    let server = folder.start("serve pbc.rf");
    execute(&folder, "ALTER TABLE predictions RENAME TO away; ALTER TABLE heartbeat RENAME TO gone");
    let reply = server.predict(&patient());
    assert!(reply.status == 503 && reply.headers["retry-after"] == "1" && !reply.text.contains("relative_risk"));
    assert!(server.get("/readyz").status == 503 && server.get("/healthz").status == 200);
    execute(&folder, "ALTER TABLE away RENAME TO predictions; ALTER TABLE gone RENAME TO heartbeat");
    eventually(|| server.get("/readyz").status == 200);
    assert_eq!(export(&folder, "").len(), 0, "the refused prediction was recorded");
    let reply = server.predict(&patient());
    assert_eq!(reply.status, 200);
    let records = export(&folder, "");
    assert_eq!(records.len(), 1);
    assert_eq!(records[0]["result"], reply.json);
}

#[test]
fn a_log_that_is_not_there_is_an_error_and_no_password_is_shown() {
    let folder = Folder::with_model();
    folder.run("audit replay --audit sqlite://typo.db").refused(1, &["typo.db does not exist"]);
    folder.run("serve pbc.rf --audit sqlite://no/folder.db").refused(1, &["folder.db"]);
    assert!(
        !folder
            .run("serve pbc.rf --audit mysql://user:SECRET@localhost/log")
            .refused(2, &["postgres://"])
            .notes
            .contains("SECRET")
    );
}

/// The file was written by a released version. It is never regenerated.
#[test]
fn a_released_log_opens_whole_and_takes_more_records() {
    let folder = Folder::with_model();
    folder.write(
        "riskforest-audit.db",
        std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/v1-audit.db")).unwrap(),
    );
    assert_eq!(folder.start("serve pbc.rf").predict(&patient()).status, 200);
    assert!(folder.run("audit replay").ok().out.contains("3 records replayed"));
}

#[cfg(unix)]
#[test]
fn records_go_to_a_file_that_is_put_in_the_logs_place() {
    let folder = Folder::with_model();
    folder.start("serve pbc.rf --audit sqlite://backup.db").stop();
    let server = folder.start("serve pbc.rf");
    for side_file in ["riskforest-audit.db-wal", "riskforest-audit.db-shm"] {
        std::fs::remove_file(folder.path(side_file)).unwrap();
    }
    std::fs::rename(folder.path("backup.db"), folder.path("riskforest-audit.db")).unwrap();
    eventually(|| server.predict(&patient()).status == 200);
    server.stop();
    assert_eq!(export(&folder, "").len(), 1);
}
