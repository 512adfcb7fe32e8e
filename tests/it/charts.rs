//! Charts as vendors send them, Bulk FHIR exports, and a card's policy and links.

use serde_json::{Value, json};

use crate::audit::export;
use crate::ehr::{MAPPING as DEMO_MAPPING, call, chart, concept, condition, person, predict, result, routine, shown};
use crate::support::*;

const RXNORM: &str = "http://www.nlm.nih.gov/research/umls/rxnorm";
const MAPPING: &str = r#"
[population]
everyone = true
[inputs]
weight = { source = "observation", codes = ["http://loinc.org|29463-7"], max_age_days = 99, units = { kg = 1 } }
height = { source = "observation", codes = ["http://loinc.org|8302-2"], max_age_days = 99, units = { cm = 0.01 } }
[fields]
bmi = { source = "formula", formula = "weight / height^2" }
peak = { source = "observation", codes = ["http://loinc.org|8310-5"], max_age_days = 99, pick = "highest", units = { Cel = 1, K = { times = 1, plus = -273 } } }
failure = { source = "condition", codes = ["http://hl7.org/fhir/sid/icd-10-cm|I50.*"], present = 1, absent = 0 }
blocker = { source = "medication", codes = ["http://www.nlm.nih.gov/research/umls/rxnorm|20352"], present = 1, absent = 0 }
bypass = { source = "procedure", codes = ["http://snomed.info/sct|232717009"], present = 1, absent = 0 }
stays = { source = "encounters", classes = ["IMP"], within_days = 365 }
race = { source = "extension", url = "http://example.org/race", values = { "urn:race|b" = "b" }, otherwise = "other" }
"#;

fn of(patient: &str, kind: &str, members: Value) -> Value {
    with(json!({"resourceType": kind, "subject": {"reference": format!("Patient/{patient}")}}), members)
}

fn measured(patient: &str, code: &str, value: f64, unit: &str, day: &str) -> Value {
    let members = json!({"status": "final", "code": concept("http://loinc.org", code), "effectiveDateTime": day,
        "valueQuantity": {"value": value, "code": unit}});
    of(patient, "Observation", members)
}

#[test]
fn an_export_is_read_by_every_kind_of_source_at_each_patients_own_date() {
    let race = |code| json!([{"url": "http://example.org/race", "valueCoding": {"system": "urn:race", "code": code}}]);
    let stay = |class, day| json!({"status": "finished", "class": {"code": class}, "period": {"start": day}});
    let resources = [
        json!({"resourceType": "Patient", "id": "a", "extension": race("b"), "deceasedDateTime": "2026-09-01"}),
        json!({"resourceType": "Patient", "id": "b", "extension": race("w")}),
        measured("a", "29463-7", 80.0, "kg", "2026-05-01"),
        measured("a", "8302-2", 200.0, "cm", "2026-05-01"),
        measured("a", "8310-5", 312.0, "K", "2026-05-01"),
        measured("a", "8310-5", 37.0, "Cel", "2026-05-20"),
        measured("a", "8310-5", 41.0, "Cel", "2026-06-20"),
        with(measured("a", "29463-7", 40.0, "kg", "2026-05-30"), json!({"issued": "2026-06-09T10:00:00Z"})),
        measured("b", "29463-7", 70.0, "kg", "2026-01-01"),
        of(
            "a",
            "Condition",
            json!({"code": concept("urn:oid:2.16.840.1.113883.6.90", "I50.22"), "onsetDateTime": "2020"}),
        ),
        of(
            "a",
            "MedicationStatement",
            json!({"status": "stopped", "medicationCodeableConcept": concept(RXNORM, "20352"),
            "effectivePeriod": {"start": "2025-01-01", "end": "2026-08-01"}}),
        ),
        of(
            "b",
            "MedicationRequest",
            json!({"status": "active", "intent": "order", "authoredOn": "2025-01-01",
            "medicationCodeableConcept": {"text": "a heart tablet"}}),
        ),
        of(
            "a",
            "Procedure",
            json!({"status": "completed", "code": concept("http://snomed.info/sct", "232717009"),
            "performedDateTime": "2019-03-01"}),
        ),
        of("a", "Encounter", stay("IMP", "2026-02-01")),
        of("a", "Encounter", stay("AMB", "2026-02-09")),
        of("a", "Encounter", stay("IMP", "2024-02-01")),
    ];
    let (folder, lines) = (Folder::new(), resources.map(|resource| format!("{resource}\n")).concat());
    std::fs::create_dir(folder.path("export")).unwrap();
    folder.write("export/all.ndjson", &lines).write("m.toml", MAPPING);
    folder.write("index.csv", "subject,as_of,time\nPatient/a,2026-06-01,92\nb,2026-02-01,300\nc,2026-02-01,1\n");
    let table = folder.run("fhir extract m.toml export --index index.csv").ok();
    let row = |at: usize| {
        ["time", "bmi", "peak", "failure", "blocker", "bypass", "stays", "race"]
            .map(|name| table.column(name)[at].clone())
    };
    assert_eq!(row(0), ["92", "20", "39", "1", "1", "1", "1", "b"]);
    assert_eq!(row(1), ["300", "", "", "0", "[unavailable]", "0", "0", "other"]);
    assert!(table.notes.contains("Patient/c: the export has no such Patient"));
    folder
        .write("export/all.ndjson", lines + "{broken\n")
        .run("fhir extract m.toml export")
        .refused(1, &["all.ndjson", "17"]);
    folder
        .write("m.toml", MAPPING.replace("I50.*", "I50-I51"))
        .run("fhir extract m.toml export")
        .refused(1, &["failure"]);
}

#[test]
fn a_donors_result_is_not_the_patients() {
    let (folder, own) = (routine(), result("1920-8", 50.0, "U/L", 30));
    let donors = with(result("1920-8", 99.0, "U/L", 2), json!({"focus": [{"reference": "Patient/donor"}]}));
    assert!(shown(&folder, &chart(&[own, donors]), "ast").starts_with("50"));
}

#[test]
fn a_card_follows_its_policy_and_its_link_and_feedback_lead_to_its_record() {
    let folder = routine();
    let serve =
        |policy: &str| folder.write("r.fhir.toml", format!("{DEMO_MAPPING}\n[card]\n{policy}")).start("serve r.rf");
    for policy in ["silent = true", "show_above = 0.99"] {
        assert_eq!(call(&serve(policy), json!({})).json["cards"], json!([]));
    }
    assert_eq!(export(&folder, "--subject Patient/p1").len(), 2);
    let server = serve("warn_above = 0.01\nadvice = 'Consider a referral.'");
    let card = call(&server, json!({})).json["cards"][0].clone();
    assert!(
        card["indicator"] == "warning" && card["detail"].as_str().unwrap().contains("Consider a referral"),
        "{card}"
    );
    let (id, link) = (card["uuid"].as_str().unwrap(), |at: usize| card["links"][at]["url"].as_str().unwrap());
    assert_eq!(link(0), format!("http://{}/#card={id}", server.address));
    assert_eq!(server.get(&format!("/v1/cards/{id}")).json["patient"]["bili"], 3.2);
    assert_eq!(server.get(link(1).split_once(&server.address).unwrap().1).status, 200);
    let feedback =
        json!({"feedback": [{"card": id, "outcome": "overridden", "outcomeTimestamp": "2026-12-01T10:00:00Z"}]});
    assert_eq!(server.post("/cds-services/r/feedback", feedback).status, 200);
    let records = export(&folder, "--subject Patient/p1");
    assert!(records[records.len() - 2]["kind"] == "card_opened" && records[records.len() - 1]["kind"] == "feedback");
    crate::audit::execute(&folder, "UPDATE predictions SET recorded_at = recorded_at - 601000000");
    assert_eq!(server.get(&format!("/v1/cards/{id}")).status, 404);

    assert_eq!(predict(&server, &crate::ehr::bundle(&[person(), condition()])).status, 422);
    assert_eq!(export(&folder, "--refusals").len(), export(&folder, "").len() + 1);
}

#[test]
fn a_value_set_gives_its_codes_and_a_foreign_system_is_named() {
    let (folder, icd) = (Folder::new(), "http://hl7.org/fhir/sid/icd-10-cm");
    let set = json!({"resourceType": "ValueSet", "expansion": {"contains": [{"system": icd, "code": "E11.9"}]}});
    let mapping = "[population]\neveryone = true\n[fields]\ndiabetes = { source = 'condition', value_sets = ['set.json'], present = 1, absent = 0 }";
    let coded = |id: &str, system: &str, code: &str| {
        let condition =
            of(id, "Condition", json!({"id": "c1", "code": {"coding": [{"system": system, "code": code}]}}));
        format!("{}\n{condition}\n", json!({"resourceType": "Patient", "id": id}))
    };
    std::fs::create_dir(folder.path("export")).unwrap();
    let lines = [coded("a", icd, "E11.9"), coded("b", icd, "I10"), coded("c", "http://snomed.info/sct", "44054006")];
    folder.write("set.json", set.to_string()).write("m.toml", mapping).write("export/all.ndjson", lines.concat());
    let table = folder.run("fhir extract m.toml export").ok();
    assert_eq!(table.column("diabetes"), ["1", "0", "[unavailable]"]);
    assert!(table.notes.contains(r#"Condition/c1 is coded in "http://snomed.info/sct""#), "{}", table.notes);
}

#[test]
fn a_withheld_search_shows_no_absence() {
    let folder = routine();
    let absent =
        "[fields.ast]\nsource = 'condition'\ncodes = ['http://snomed.info/sct|1']\npresent = 200\nabsent = 50\n";
    let (before, after) = DEMO_MAPPING.split_once("[fields.ast]").unwrap();
    folder.write("r.fhir.toml", [before, absent, &after[after.find("[fields.").unwrap()..]].concat());
    let warning = json!({"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "suppressed"}]});
    assert!(shown(&folder, &chart(&[]), "ast").starts_with("50"));
    assert!(shown(&folder, &chart(&[warning]), "ast").contains("withheld"));
}

/// Sends every example of an OpenAPI document as it stands, and returns the answers.
fn run_examples(server: &Server, yaml: &str) -> Vec<Reply> {
    let (document, mut replies): (Value, _) = (yaml_serde::from_str(yaml).unwrap(), Vec::new());
    for (path, methods) in document["paths"].as_object().unwrap() {
        let (method, operation) = methods.as_object().unwrap().iter().next().unwrap();
        let body = operation["requestBody"]["content"].as_object().map(|all| &all.values().next().unwrap()["example"]);
        let name = operation["parameters"][0]["example"].as_str();
        if name.is_some() || body.is_some_and(|body| !body.is_null()) {
            let path = path.replace("{name}", name.unwrap_or_default());
            let reply = if method == "get" { server.get(&path) } else { server.post(&path, body.unwrap()) };
            assert_eq!(reply.status, 200, "{path}: {}", reply.text);
            assert!(body.is_none_or(|body| body["exploratory"].is_null()));
            replies.push(reply);
        }
    }
    replies
}

#[test]
fn every_example_of_the_api_succeeds_on_the_models_being_served() {
    let served = |folder: &Folder, line: &str| {
        let server = folder.start(line);
        run_examples(&server, &server.get("/openapi.yaml").text)
    };
    let folder = Folder::with_model();
    assert_eq!(served(&folder, "serve pbc.rf").len(), 4);
    assert_eq!(run_examples(&folder.start("demo"), &riskforest::server::openapi_yaml()).len(), 7);
    // Every kind of source, and a model that needs `from`.
    let row = |at: usize| {
        let (bmi, race) = (18 + at % 17, ["b", "other"][at % 2]);
        format!(
            "{},{},{},{bmi},{}.5,{},{},{},{},{race}\n",
            at % 7,
            400 + (at * 37) % 2000 - 9 * bmi,
            usize::from(!at.is_multiple_of(3)),
            36 + at % 11 % 4,
            at / 2 % 2,
            at / 4 % 2,
            at / 8 % 2,
            at / 3 % 4
        )
    };
    let csv = format!(
        "entry,time,status,bmi,peak,failure,blocker,bypass,stays,race\n{}",
        (0..400).map(row).collect::<String>()
    );
    folder.train(csv, "--time-unit days --entry entry").ok();
    folder.write("m.fhir.toml", format!("from = 10\nhorizons = ['3 years']\n{MAPPING}"));
    let replies = served(&folder, "serve m.rf pbc.rf");
    assert!(replies.len() == 7 && replies[0].json["cards"][0]["summary"].as_str().unwrap().contains('%'));
}
