use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

fn serve(folder: &Folder, flags: &str) -> Server {
    folder.start(&format!("serve pbc.rf --audit off {flags}"))
}

#[test]
fn the_demo_answers_a_patient_with_gaps_and_leaves_nothing_behind() {
    let folder = Folder::new();
    let server = folder.start("demo");
    assert_eq!(server.get("/v1/models").json["models"][1]["name"], "pbc-routine");
    let found = server
        .post("/v1/models/pbc-routine/predict", json!({"patient": {"age": 58, "bili": 3.2, "albumin": 3.1}}))
        .json;
    assert!(
        number(&found["relative_risk"]) > 1.0
            && found["imputed"] == json!(["ast", "platelet", "sex"])
            && found["time_unit"] == "days"
    );
    let times = numbers(&found["curve"]["time"]);
    assert!(times.len() == 100 && times[0] == 0.0);
    assert!(found["warnings"].as_array().unwrap().iter().all(|warning| warning["code"] == "gaps_matter"));
    assert_eq!(server.get("/v1/models/pbc").json["fields"][0]["unit"], "mg/dL");
    server.stop();
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 3);
}

#[test]
fn one_patient_gets_one_answer_by_every_path_and_after_a_restart() {
    let folder = Folder::with_model();
    let numbers_of = |answer: &Value| [number(&answer["relative_risk"]), number(&answer["curve"]["survival"][1])];
    let alone = numbers_of(&serve(&folder, "").predict(&patient()).json);
    let server = serve(&folder, "");
    let respelled = json!({" AST ": "140", "stage": "Stage 3", "edema": "0,0", "Protime": 11.2, "albumin": {"value": 3.1, "unit": "g/dl"},
        "bili": "3,2", "sex": " F", "age": 58.37, "chol": null, "trig": "NA", "copper": ""});
    assert_eq!(numbers_of(&server.predict(&respelled).json), alone);
    let mut patients = vec![json!({"age": 40, "bili": 1, "albumin": 4, "protime": 10, "stage": 1, "edema": 0}); 600];
    (patients[299], patients[300], patients[301]) = (json!({"sex": "x"}), patient(), json!(7));
    let results =
        &server.post("/v1/models/pbc/predict-batch", json!({"patients": patients, "times": [9, 1826]})).json["results"];
    assert_eq!(numbers_of(&results[300]), alone);
    assert!(
        results[299]["error"]["errors"][0]["code"] == "unknown_level"
            && results[301]["error"]["status"] == 422
            && results[599]["id"].is_string()
    );
    folder.write("p.csv", "age,sex,bili,albumin,protime,edema,stage,ast\n58.37,f,3.2,3.1,11.2,0,3,140");
    let file = folder
        .run(
            "predict pbc.rf p.csv --times 1826 --missing alk.phos,ascites,chol,copper,hepato,platelet,spiders,trig,trt",
        )
        .ok();
    assert_eq!([file.numbers("relative_risk")[0], file.numbers("survival_1826")[0]], alone);
    assert_eq!(
        number(&server.post("/v1/models/pbc/explain", json!({"patient": patient(), "time": 1826})).json["risk"]),
        1.0 - alone[1]
    );
}

#[test]
fn a_refusal_lists_every_bad_field() {
    let server = serve(&Folder::with_model(), "");
    let body = r#"{"patient": {"bilirubin": 3, "age": 58, "AGE": 59, "sex": "x", "albumin": 35, "stage": 9, "ast": [1], "protime": "1,234",
        "chol": {"value": 5, "unit": "mmol/L"}, "trig": true, "copper": 1e999}, "times": [9000]}"#;
    let reply = server.post("/v1/models/pbc/predict", body);
    assert!(
        reply.status == 422
            && reply.headers["content-type"] == "application/problem+json"
            && reply.text.contains(r#"nearest is \"bili\""#)
    );
    let expected = "unknown_field bilirubin,duplicate_field age,unknown_level sex,outside_limits albumin,unknown_level stage,wrong_type ast,\
                    ambiguous_number protime,wrong_unit chol,not_a_number trig,not_a_number copper,time_out_of_range times";
    assert_eq!(reply.problems().join(","), expected);
    assert_eq!(server.predict(&json!({"age": 50})).problems()[..2], ["too_incomplete ", "would_help bili"]);
}

#[test]
fn unusual_values_and_late_times_are_answered_with_a_warning() {
    let mut patient = patient();
    patient["age"] = 90.into();
    let found = serve(&Folder::with_model(), "")
        .post("/v1/models/pbc/predict", json!({"patient": patient, "times": [4700], "subject": "s"}))
        .json;
    assert!(
        found["warnings"][0]["code"] == "outside_training_range"
            && found["warnings"][1]["code"] == "few_at_risk"
            && found["subject"] == "s"
    );
}

/// Sends raw bytes, and returns whatever comes back until the server closes the connection.
fn raw(server: &Server, request: &str) -> String {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

fn head(length: usize) -> String {
    format!(
        "POST /v1/models/pbc/predict HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    )
}

#[test]
fn a_batch_has_a_result_for_each_patient_whatever_the_order_of_its_members() {
    let server = serve(&Folder::with_model(), "");
    for count in [0, 1, 17, 130] {
        let patients = json!(vec![patient(); count]);
        let reply = server.post(
            "/v1/models/pbc/predict-batch",
            format!(r#"{{"times": [9], "patients": {patients}, "subject": "s"}}"#),
        );
        let results = reply.json["results"].as_array().unwrap();
        assert!(results.len() == count && reply.headers["content-length"] == reply.text.len().to_string());
        assert!(results.iter().all(|result| result["curve"]["time"] == json!([9.0]) && result["subject"] == "s"));
    }
}

#[test]
fn every_failure_is_a_problem_document() {
    let folder = Folder::with_model();
    let server = serve(&folder, "");
    let (one, many) = ("/v1/models/pbc/predict", "/v1/models/pbc/predict-batch");
    let replies = [
        (400, server.post(one, "{")),
        (404, server.post("/v1/models/other/predict", "{}")),
        (404, server.get("/nothing")),
        (405, server.get(one)),
        (409, server.post(one, json!({"patient": patient(), "model_digest": "sha256:0"}))),
        (413, server.post(many, json!({"patients": vec![json!({}); 10_001]}))),
        (413, server.post(many, json!({"patients": vec![json!({}); 2000], "times": vec![1; 1000]}))),
        (400, server.post(many, r#"{"patients": [{}]} x"#)),
        (400, server.post(many, r#"{"patients": [{}, "#)),
        (409, server.post(many, json!({"model_digest": "sha256:0", "patients": [patient()]}))),
        (422, server.post(many, json!({"times": [5]}))),
        (422, server.post(many, json!({"patients": patient()}))),
        (422, server.post(many, json!({"patients": [patient()], "time": 5}))),
        (422, server.post(many, json!({"patients": [patient()], "times": "5"}))),
        (422, server.post(many, r#"{"patients": [{}], "patients": [{}]}"#)),
        (415, server.send("POST", one, &[("content-type", "text/plain")], "{}")),
        (422, server.post(one, json!({"patient": patient(), "time": 5}))),
        (422, server.post(one, json!([patient(), null, null, null, null]))),
        (422, server.post(one, json!({"patient": patient(), "times": vec![1; 1001]}))),
        (422, server.post(one, json!({"patient": patient(), "subject": "a\u{0}b"}))),
        (422, server.post(one, format!(r#"{{"patient": {{"age": {}{}}}}}"#, "[".repeat(100_000), "]".repeat(100_000)))),
    ];
    for (status, reply) in replies {
        assert!(
            reply.status == status && reply.json["status"] == status && reply.headers["cache-control"] == "no-store",
            "{status}: {}",
            reply.text
        );
    }
    drop(server);
    let server = serve(&folder, "--header-timeout 1 --body-timeout 1");
    assert!(
        raw(&server, &head(2 << 20)).starts_with("HTTP/1.1 413") && raw(&server, &head(50)).starts_with("HTTP/1.1 408")
    );
    assert_eq!(raw(&server, "GET /healthz HTTP/1.1\r\nHo"), "");
}

#[test]
fn logs_and_metrics_count_requests_and_hold_no_patient_value() {
    let server = serve(&Folder::with_model(), "");
    let body = json!({"patient": patient(), "subject": "SECRET"}).to_string();
    let reply = server.send(
        "POST",
        "/v1/models/pbc/predict?SECRET",
        &[("content-type", "application/json"), ("x-request-id", "trace-1")],
        &body,
    );
    assert_eq!(reply.headers["x-request-id"], "trace-1");
    server.post("/v1/models/pbc/predict", json!({"patient": patient(), "exploratory": true}));
    server.predict(&json!({"SECRET": 1, "sex": "SECRET"}));
    server.get("/v1/models/SECRET");
    let metrics = server.get("/metrics").text;
    assert!(metrics.contains(r#"riskforest_field_imputed_total{model="pbc",field="chol"} 1"#), "{metrics}");
    assert!(
        metrics.contains(r#"riskforest_requests_total{route="/v1/models/{name}/predict",model="pbc",status="200"} 2"#)
    );
    let log = server.stop();
    assert!(log.contains("trace-1") && log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    assert!(!log.contains("SECRET") && !metrics.contains("SECRET") && !log.contains(":58.37"));
}

#[test]
fn sigterm_lets_a_request_in_progress_finish() {
    let mut server = serve(&Folder::with_model(), "");
    let body = json!({"patient": patient()}).to_string();
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.write_all(head(body.len()).as_bytes()).unwrap();
    server.get("/healthz");
    server.terminate();
    eventually(|| TcpStream::connect(&server.address).is_err());
    stream.write_all(body.as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200") && server.child.wait().unwrap().success());
}

#[test]
fn a_changed_model_is_picked_up_and_a_bad_one_is_refused() {
    let folder = Folder::with_model();
    let server = serve(&folder, "");
    let digest = || server.predict(&patient()).json["model"]["digest"].as_str().unwrap().to_owned();
    let first = digest();
    folder.write("pbc.rf", "not a model");
    eventually(|| server.get("/metrics").text.contains(r#"outcome="refused""#));
    assert_eq!(digest(), first);
    folder.run("train pbc.csv --config pbc.toml --trees 20 --out pbc.rf").ok();
    eventually(|| digest() != first);
}

#[test]
fn everything_works_under_a_path_prefix() {
    let server = serve(&Folder::with_model(), "--path-prefix /apps/risk/");
    assert_eq!(server.post("/apps/risk/v1/models/pbc/predict", json!({"patient": patient()})).status, 200);
    assert_eq!(server.get("/apps/risk").headers["location"], "risk/");
    for path in ["/", "/assets/main.js", "/docs/", "/docs/swagger-ui.css", "/openapi.yaml", "/readyz"] {
        assert_eq!(server.get(&format!("/apps/risk{path}")).status, 200, "{path}");
    }
    assert!(server.get("/healthz").status == 200 && server.get("/v1/models").status == 404);
}

#[test]
fn openapi_yaml_is_current() {
    let (path, generated) = (concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.yaml"), riskforest::server::openapi_yaml());
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(path, &generated).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == generated, "run UPDATE_OPENAPI=1 cargo test openapi");
}
