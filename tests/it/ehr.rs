use jsonwebtoken::Algorithm;
use serde_json::{Value, json};

use crate::access::{key_set, signing_key, token};
use crate::support::*;

pub const MAPPING: &str = include_str!("../../examples/pbc/pbc-routine.fhir.toml");
const PREDICT: &str = "/fhir/RiskAssessment/$predict";

pub fn routine() -> Folder {
    let folder = Folder::new();
    folder.write("r.toml", include_str!("../../examples/pbc/pbc-routine.toml")).write("r.fhir.toml", MAPPING);
    folder.run("train pbc.csv --config r.toml --trees 60 --out r.rf").ok();
    folder
}

fn days_ago(days: i64) -> String {
    (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)).strftime("%Y-%m-%dT06:00:00Z").to_string()
}

pub fn concept(system: &str, code: &str) -> Value {
    json!({"coding": [{"system": "urn:local", "code": "x"}, {"system": system, "code": code}]})
}

pub fn result(code: &str, value: f64, unit: &str, days: i64) -> Value {
    json!({"resourceType": "Observation", "id": format!("o{code}-{days}"), "status": "final", "code": concept("http://loinc.org", code),
        "subject": {"reference": "https://ehr.example.org/fhir/Patient/p1"}, "effectiveDateTime": days_ago(days), "valueQuantity": {"value": value, "code": unit}})
}

pub fn person() -> Value {
    json!({"resourceType": "Patient", "id": "p1", "gender": "female", "birthDate": &days_ago(21_915)[..10]})
}

pub fn condition() -> Value {
    json!({"resourceType": "Condition", "id": "c1", "code": concept("http://snomed.info/sct", "31712002"), "subject": {"reference": "Patient/p1"}})
}

pub fn bundle(resources: &[Value]) -> Value {
    json!({"resourceType": "Bundle", "type": "searchset", "entry": resources.iter().map(|resource| json!({"resource": resource})).collect::<Vec<_>>()})
}

pub fn chart(more: &[Value]) -> Value {
    bundle(
        &[&[person(), condition(), result("1975-2", 3.2, "mg/dL", 9), result("1751-7", 3.1, "g/dL", 9)], more].concat(),
    )
}

pub fn predict(server: &Server, data: &Value) -> Reply {
    server.post(PREDICT, json!({"resourceType": "Parameters", "parameter": [{"name": "model", "valueString": "r"}, {"name": "data", "resource": data}]}))
}

pub fn call(server: &Server, changes: Value) -> Reply {
    let mut prefetch = json!({"patient": person(), "conditions": bundle(&[condition()]), "bili": bundle(&[result("1975-2", 3.2, "mg/dL", 9)]),
        "albumin": bundle(&[result("1751-7", 3.1, "g/dL", 9)]), "ast": null, "platelet": bundle(&[])});
    let members = prefetch.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| value != "absent");
    let body = json!({"hook": "patient-view", "hookInstance": "1", "context": {"userId": "Practitioner/1", "patientId": "p1"}, "prefetch": prefetch,
        "fhirServer": "https://ehr.example.org/fhir", "fhirAuthorization": {"access_token": "SECRET"}});
    server.post("/cds-services/r", body)
}

#[test]
fn a_chart_gives_exactly_the_json_result_in_either_system_of_units_and_is_audited() {
    let folder = routine();
    let server = folder.start("serve r.rf");
    let values = json!({"age": 60, "sex": "f", "bili": 3.2, "albumin": 3.1, "ast": 138, "platelet": 250});
    let plain = server.post("/v1/models/r/predict", json!({"patient": values, "times": [365, 1826, 3652]})).json;
    let conventional = chart(&[result("1920-8", 138.0, "U/L", 9), result("777-3", 250.0, "K/uL", 9)]);
    // The mass code of bilirubin carries a molar unit, which is what counts.
    let si = [
        ("1975-2", 54.7328, "umol/L"),
        ("61151-7", 31.0, "g/L"),
        ("1920-8", 2.3, "ukat/L"),
        ("26515-7", 250.0, "10*9/L"),
    ];
    let si = bundle(&[si.map(|(code, value, unit)| result(code, value, unit, 9)).to_vec(), vec![person()]].concat());
    for (data, basis) in [(conventional, 5), (si, 5)] {
        let reply = predict(&server, &data);
        let found = &reply.json;
        assert!(
            reply.headers["content-type"] == "application/fhir+json"
                && found["basis"].as_array().unwrap().len() == basis,
            "{}",
            reply.text
        );
        assert!(
            found["extension"][0]["valueString"] == plain["model"]["digest"]
                && found["extension"][1]["valueDecimal"] == plain["relative_risk"]
        );
        for (at, survival) in numbers(&plain["curve"]["survival"]).into_iter().enumerate() {
            let prediction = &found["prediction"][at];
            assert_eq!(number(&prediction["probabilityDecimal"]), 100.0 * (1.0 - survival));
            assert!(prediction["whenPeriod"]["start"].as_str() < prediction["whenPeriod"]["end"].as_str());
        }
        assert!(["null", "[]", "{}", "\"\""].iter().all(|empty| !reply.text.contains(empty)));
        assert_eq!(
            reply.text.contains("outside the model's intended population"),
            data["entry"][1]["resource"]["resourceType"] != "Condition"
        );
    }
    let card = call(&server, json!({})).json["cards"][0].clone();
    let log = server.stop();
    let records = crate::audit::export(&folder, "--subject Patient/p1");
    assert!(records.len() == 4 && records[1]["patient"] == values && records[2]["id"] == card["uuid"]);
    assert!(!log.contains("SECRET") && !folder.read("riskforest-audit.db").windows(6).any(|bytes| bytes == b"SECRET"));
    folder.run("audit replay").ok();
}

/// What `fhir show` says of one field.
pub fn shown(folder: &Folder, data: &Value, field: &str) -> String {
    let output = folder.write("b.json", data.to_string()).run("fhir show r.rf b.json");
    let line = output.out.lines().find(|line| line.starts_with(field)).unwrap_or_else(|| panic!("{}", output.notes));
    line.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_newest_valid_result_is_used_and_nothing_is_guessed() {
    let folder = routine();
    let (older, newer) =
        (result("1920-8", 50.0, "U/L", 30), |changes| with(result("30239-8", 99.0, "U/L", 5), changes));
    let cases = [
        (json!({}), "99 U/L", ""),
        (json!({"status": "cancelled"}), "50 U/L", "cancelled"),
        (json!({"status": "entered-in-error"}), "50 U/L", "entered-in-error"),
        (json!({"status": "preliminary"}), "50 U/L", "preliminary"),
        (json!({"effectiveDateTime": days_ago(-3)}), "50 U/L", "after the assessment"),
        (json!({"effectiveDateTime": days_ago(60), "issued": days_ago(1)}), "50 U/L", ""),
        (json!({"effectiveDateTime": null, "issued": days_ago(1)}), "99 U/L", ""),
        (json!({"effectiveDateTime": null}), "50 U/L", "no valid date"),
        (json!({"effectiveDateTime": null, "effectiveTiming": {}, "issued": days_ago(1)}), "50 U/L", "no valid date"),
        (json!({"valueQuantity": {"value": 99, "code": "U/L", "unit": "mmol/L"}}), "imputed", "two different units"),
        (json!({"modifierExtension": [{"url": "urn:x"}]}), "50 U/L", "modifier"),
        (json!({"valueQuantity": null, "dataAbsentReason": {"text": "lost"}}), "50 U/L", "no value"),
        (json!({"valueQuantity": {"value": 99}}), "imputed", "no unit"),
        (json!({"valueQuantity": {"value": 99, "unit": "mmol/L"}}), "imputed", "mmol/L"),
        (json!({"valueQuantity": {"value": 99, "code": "U/L", "unit": "ukat/L"}}), "imputed", "two different units"),
        (json!({"valueQuantity": {"value": 99, "code": "U/L", "comparator": ">"}}), "imputed", "comparator"),
        (json!({"valueQuantity": {"value": 99, "code": "U/L", "comparator": "="}}), "imputed", "comparator"),
        (json!({"valueQuantity": null, "valueString": "99"}), "imputed", "not a number"),
        (json!({"effectiveDateTime": days_ago(30).replace("06:00:00Z", "08:00:00+02:00")}), "imputed", "conflict"),
        (json!({"effectiveDateTime": &days_ago(30)[..10]}), "imputed", "conflict"),
    ];
    for (changes, value, reason) in cases {
        let line = shown(&folder, &chart(&[newer(changes), older.clone()]), "ast");
        assert!(line.starts_with(value) && line.contains(reason), "{line}: expected {value}, {reason}");
    }
    assert!(shown(&folder, &chart(&[result("1920-8", 50.0, "U/L", 366)]), "ast").contains("stale"));
}

#[test]
fn components_coded_results_conditions_and_medications_are_read() {
    let folder = Folder::new();
    folder.run("train pbc.csv --config pbc.toml --only protime,stage,ascites,trt --trees 20 --out r.rf").ok();
    folder.write("r.fhir.toml", r#"
        horizons = ["6 months"]
        population = { everyone = true }
        fields.protime = { source = "observation", codes = ["http://loinc.org|85354-9"], component = ["http://loinc.org|8480-6"], units = { s = 1 }, max_age_days = 30 }
        fields.stage = { source = "observation", codes = ["http://loinc.org|1-1"], values = { "urn:s|III" = 3 }, max_age_days = 30 }
        fields.ascites = { source = "condition", codes = ["http://snomed.info/sct|31712002"], present = 1, absent = 0 }
        fields.trt = { source = "medication", codes = ["urn:rx|pen"], present = 1 }"#);
    let part = |code: &str, value: u32| json!({"code": concept("http://loinc.org", code), "valueQuantity": {"value": value, "code": "s"}});
    let drug = json!({"resourceType": "MedicationRequest", "status": "active", "medicationReference": {"reference": "Medication/m"}});
    let product = json!({"resourceType": "Medication", "id": "m", "code": concept("urn:rx", "pen")});
    let cases = [
        (
            with(
                result("85354-9", 0.0, "", 1),
                json!({"valueQuantity": null, "component": [part("8462-4", 9), part("8480-6", 12)]}),
            ),
            "protime",
            "12 s",
        ),
        (
            with(
                result("1-1", 0.0, "", 1),
                json!({"valueQuantity": null, "valueCodeableConcept": concept("urn:s", "III")}),
            ),
            "stage",
            "3 ",
        ),
        (
            with(result("1-1", 0.0, "", 1), json!({"valueQuantity": null, "valueCodeableConcept": {"text": "III"}})),
            "stage",
            "imputed",
        ),
        (condition(), "ascites", "1 "),
        (with(condition(), json!({"abatementDateTime": days_ago(9)})), "ascites", "0 "),
        (with(condition(), json!({"verificationStatus": {"coding": [{"code": "refuted"}]}})), "ascites", "0 "),
        (with(condition(), json!({"verificationStatus": {"coding": [{"code": "provisional"}]}})), "ascites", "imputed"),
        (drug.clone(), "trt", "1"),
        (with(drug, json!({"status": "stopped"})), "trt", "imputed"),
    ];
    for (resource, field, value) in cases {
        let line = shown(&folder, &bundle(&[person(), product.clone(), resource]), field);
        assert!(line.starts_with(value), "{field}: {line}");
    }
}

#[test]
fn a_chart_that_must_not_be_scored_gets_an_operation_outcome() {
    let server = routine().start("serve r.rf --audit off");
    let failure = json!({"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "exception"}]});
    let cases = [
        (bundle(&[with(person(), json!({"deceasedDateTime": "2020"}))]), 422, "deceased"),
        (chart(&[with(person(), json!({"id": "p2"}))]), 422, "more than one patient"),
        (
            chart(&[with(result("2-2", 1.0, "U/L", 1), json!({"subject": {"reference": "Patient/xp1"}}))]),
            422,
            "more than one patient",
        ),
        (bundle(&[condition()]), 422, "no Patient"),
        (bundle(&[person(), result("1975-2", 3.2, "mg/dL", 400)]), 422, "stale"),
        (chart(&[result("1751-7", 31.0, "g/dL", 1)]), 422, "outside the limits"),
        (
            with(chart(&[]), json!({"link": [{"relation": "next", "url": "https://ehr.example.org/2"}]})),
            422,
            "one page",
        ),
        (chart(std::slice::from_ref(&failure)), 422, "holds an error"),
        (failure, 400, "has to be a Bundle"),
        (json!("<html>Bad gateway</html>"), 400, "has to be a Bundle"),
    ];
    for (data, status, reason) in cases {
        let reply = predict(&server, &data);
        assert!(
            reply.status == status && reply.json["resourceType"] == "OperationOutcome" && reply.text.contains(reason),
            "{reason}: {}",
            reply.text
        );
    }
    assert!(
        server.post(PREDICT, "<html>").json["issue"][0]["code"] == "structure"
            && server.get("/fhir/Patient").json["issue"][0]["code"] == "not-found"
    );
    let garbled =
        chart(&[]).to_string().replacen(r#""gender""#, r#""deceasedBoolean":true,"name":"\ud83d","gender""#, 1);
    assert_eq!(server.post(PREDICT, garbled).status, 400);
    assert_eq!(server.post(PREDICT, chart(&[])).json["resourceType"], "RiskAssessment");
}

#[test]
fn each_state_of_prefetch_gets_its_treatment() {
    let server = routine().start("serve r.rf --audit off");
    let service = &server.get("/cds-services").json["services"][0];
    assert!(
        service["id"] == "r"
            && service["prefetch"]["bili"]
                .as_str()
                .unwrap()
                .contains("http://loinc.org|1975-2,http://loinc.org|14631-6&_sort=-date")
    );
    let card = &call(&server, json!({"ast": bundle(&[result("1920-8", 5.0, "[x](http://a)<b>", 1)])})).json["cards"][0];
    let (summary, detail) = (card["summary"].as_str().unwrap(), card["detail"].as_str().unwrap());
    assert!(summary.contains("% within 5 years") && summary.chars().count() < 140 && card["indicator"] == "info");
    assert!(
        detail.contains(&format!("Total bilirubin: 3.2 mg/dL ({})", &days_ago(9)[..10]))
            && detail.contains("contributors")
            && !detail.contains("[x](")
            && !detail.contains("<b>")
    );

    let outcome = |severity: &str| json!({"resourceType": "OperationOutcome", "issue": [{"severity": severity, "code": "processing"}]});
    let page = |resources: &[Value], own: &str| {
        with(
            bundle(resources),
            json!({"link": [{"relation": "self", "url": own}, {"relation": "next", "url": "https://ehr.example.org/2"}]}),
        )
    };
    let (new, old) = (result("1920-8", 99.0, "U/L", 5), result("1920-8", 50.0, "U/L", 30));
    let everything = chart(&[]);
    let cases = [
        (json!({"ast": bundle(&[outcome("warning")])}), "Predicted"),
        (json!({"ast": page(&[new.clone(), old.clone()], "Observation?_sort=-date")}), "Predicted"),
        (
            json!({"patient": "absent", "conditions": "absent", "bili": "absent", "albumin": "absent", "ast": "absent", "platelet": "absent", "all": everything}),
            "Predicted",
        ),
        (json!({"bili": null, "albumin": null}), "more results are needed"),
        (json!({"conditions": null, "bili": "absent"}), "none"),
        (
            json!({"conditions": bundle(&[with(condition(), json!({"verificationStatus": {"coding": [{"code": "entered-in-error"}]}}))])}),
            "none",
        ),
        (json!({"patient": with(person(), json!({"deceasedBoolean": true}))}), "none"),
        (json!({"patient": with(person(), json!({"birthDate": &days_ago(3000)[..10]}))}), "none"),
        (json!({"patient": "absent"}), "412"),
        (json!({"bili": "absent"}), "412"),
        (json!({"bili": "absent", "vitals": bundle(&[result("8867-4", 60.0, "/min", 1)])}), "412"),
        (json!({"ast": {"resourceType": "Binary"}}), "412"),
        (json!({"ast": with(bundle(&[outcome("warning")]), json!({"total": 1}))}), "412"),
        (json!({"ast": page(&[with(new.clone(), json!({"status": "cancelled"}))], "Observation?_sort=-date")}), "412"),
        (json!({"conditions": outcome("error")}), "412"),
        (json!({"conditions": page(&[], "")}), "412"),
        (json!({"ast": "<html>Bad gateway</html>"}), "412"),
        (json!({"ast": bundle(&[outcome("fatal")])}), "412"),
        (json!({"ast": page(std::slice::from_ref(&old), "Observation")}), "412"),
        (json!({"ast": page(&[old, new], "Observation?_sort=-date")}), "412"),
        (
            json!({"patient": with(person(), json!({"id": "p2"})), "conditions": null, "bili": null, "albumin": null}),
            "422",
        ),
    ];
    for (changes, expected) in cases {
        let reply = call(&server, changes.clone());
        let found = if reply.status == 200 {
            reply.json["cards"][0]["summary"].as_str().unwrap_or("none").to_owned()
        } else {
            reply.status.to_string()
        };
        assert!(found.contains(expected), "{found} is not {expected}, for {changes}");
    }
    let feedback = |outcome: &str| {
        server
            .post(
                "/cds-services/r/feedback",
                json!({"feedback": [{"card": "c", "outcome": outcome, "outcomeTimestamp": "2027-01-02T00:00:00Z"}]}),
            )
            .status
    };
    assert!(
        feedback("overridden") == 200
            && feedback("other") == 400
            && server.get("/metrics").text.contains(r#"outcome="overridden"} 1"#)
    );
}

#[test]
fn a_hook_token_is_for_one_url_and_one_use() {
    let (folder, key) = (routine(), signing_key(1));
    let server = folder.write("k.json", key_set(&key)).start(
        "serve r.rf --audit off --jwt-issuer https://id.example.org=k.json --public-url https://cds.example.org/x",
    );
    let status = |changes: Value| {
        let token =
            token(Algorithm::ES384, &key, with(json!({"aud": "https://cds.example.org/x/cds-services"}), changes));
        server.send("GET", "/cds-services", &[("authorization", &format!("Bearer {token}"))], "").status
    };
    assert_eq!(
        [json!({"jti": "1"}), json!({"jti": "1"}), json!({"jti": "2"}), json!({})].map(status),
        [200, 401, 200, 401]
    );
    assert_eq!(
        [
            json!({"jti": "3", "aud": "https://cds.example.org/x/cds-services/r"}),
            json!({"jti": "4", "exp": 9_000_000_000u64})
        ]
        .map(status),
        [401; 2]
    );
    assert!(
        predict(&server, &chart(&[])).status == 401
            && server.get("/fhir/metadata").json["resourceType"] == "CapabilityStatement"
    );
}

#[test]
fn a_mapping_is_checked_against_its_model() {
    let folder = routine();
    let cases = [
        ("[fields.ast]", "[fields.alt]", "alt"),
        ("\"m\"", "\"x\"", "known values"),
        ("10 years", "20 years", "supported range"),
        ("\"mg/dL\" = 1", "\"mg/dL\" = 2", "own unit"),
        ("min_age = 18", "everyone = true", "whom"),
    ];
    for (from, to, fault) in cases {
        folder
            .write("r.fhir.toml", MAPPING.replacen(from, to, 1))
            .run("serve r.rf --audit off")
            .refused(1, &["r.fhir.toml", fault]);
    }
    folder.run("fhir starter r.rf").refused(1, &["exists"]);
    std::fs::remove_file(folder.path("r.fhir.toml")).unwrap();
    folder.run("fhir starter r.rf").ok();
    folder.run("serve r.rf --audit off").refused(1, &["whom the model is for"]);
    let filled = String::from_utf8(folder.read("r.fhir.toml")).unwrap().replace("source = \"none\"\n", "");
    let filled = ["everyone", "source", "codes", "max_age_days", "units"]
        .iter()
        .fold(filled, |toml, key| toml.replace(&format!("# {key} "), &format!("{key} ")));
    assert!(shown(folder.write("r.fhir.toml", filled), &chart(&[]), "age").starts_with("60 years"));
    folder.train(PBC, "").ok();
    folder.write("m.fhir.toml", MAPPING).run("serve m.rf --audit off").refused(1, &["no time unit"]);
}
