//! What a released version answered, every later version has to answer too, to the bit.
//!
//! A later version may add JSON members, CSV columns and warnings. tests/released/README.md describes the files.

use serde_json::Value;

use crate::support::{Folder, Output};

const MODELS: [&str; 7] = [
    "survival",
    "survival-raw",
    "relative-risk",
    "relative-risk-raw",
    "sites-holdout",
    "sites-relative-risk",
    "selected",
];

fn pinned_bytes(file: &str) -> Vec<u8> {
    let path = format!("{}/tests/released/v1-outputs/{file}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(&path).unwrap_or_else(|fault| panic!("{path}: {fault}"))
}

fn pinned_text(file: &str) -> String {
    String::from_utf8(pinned_bytes(file)).unwrap()
}

/// A scratch folder with copies of these files, so that no command can change the originals.
fn folder_with(files: &[&str]) -> Folder {
    let folder = Folder::new();
    for file in files {
        folder.write(file, pinned_bytes(file));
    }
    folder
}

fn json_lines(text: &str) -> Vec<Value> {
    assert!(!text.is_empty());
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

type SameNumber = fn(f64, f64) -> bool;

/// Checks that `found` holds all of `pinned`. The error names the first value that it does not hold.
fn holds(found: &Value, pinned: &Value, place: &str, same: SameNumber) -> Result<(), String> {
    match (found, pinned) {
        (Value::Object(found), Value::Object(pinned)) => pinned.iter().try_for_each(|(key, pinned)| {
            let place = format!("{place}.{key}");
            holds(found.get(key).ok_or_else(|| format!("{place} is gone"))?, pinned, &place, same)
        }),
        (Value::Array(found), Value::Array(pinned)) if place.ends_with(".warnings") => {
            let is_gone = |pinned: &&Value| found.iter().all(|found| holds(found, pinned, place, same).is_err());
            pinned.iter().find(is_gone).map_or(Ok(()), |warning| Err(format!("{place} has lost {warning}")))
        }
        (Value::Array(found), Value::Array(pinned)) if found.len() == pinned.len() => {
            (0..pinned.len()).try_for_each(|at| holds(&found[at], &pinned[at], &format!("{place}[{at}]"), same))
        }
        (Value::Number(found), Value::Number(pinned)) if same(found.as_f64().unwrap(), pinned.as_f64().unwrap()) => {
            Ok(())
        }
        (Value::Null | Value::Bool(_) | Value::String(_), _) if found == pinned => Ok(()),
        _ => Err(format!("{place} is {found}, but was released as {pinned}")),
    }
}

#[track_caller]
fn assert_holds_json(found: &Value, pinned: &Value, place: &str) {
    if let Err(difference) = holds(found, pinned, place, |found, pinned| found.to_bits() == pinned.to_bits()) {
        panic!("{difference}");
    }
}

#[track_caller]
fn assert_holds_csv(found: &Output, file: &str) {
    let pinned = Output::of_csv(pinned_text(file));
    for column in pinned.out.lines().next().unwrap().split(',') {
        let (found, pinned) = (found.column(column), pinned.column(column));
        assert_eq!(found.len(), pinned.len(), "the number of rows in {file}");
        for (line, (found, pinned)) in (2..).zip(found.iter().zip(&pinned)) {
            let is_kept = if column == "warnings" {
                pinned.split("; ").all(|warning| found.contains(warning))
            } else {
                found == pinned
            };
            assert!(is_kept, "{file}:{line}: {column} is {found:?}, but was released as {pinned:?}");
        }
    }
}

#[test]
fn the_api_gives_its_released_answers() {
    for model in MODELS {
        let folder = folder_with(&[&format!("{model}.rf")]);
        let server = folder.start(&format!("serve {model}.rf --audit off"));
        let file = format!("{model}.api.jsonl");
        for (line, call) in (1..).zip(json_lines(&pinned_text(&file))) {
            let (path, body) = (call["path"].as_str().unwrap(), &call["body"]);
            let reply = if body.is_null() { server.get(path) } else { server.post(path, body) };
            assert_eq!(reply.status, 200, "{file}:{line}: {}", reply.text);
            assert_holds_json(&reply.json, &call["reply"], &format!("{file}:{line}: reply"));
        }
    }
}

#[test]
fn predict_writes_its_released_cells() {
    for model in MODELS {
        let folder = folder_with(&[&format!("{model}.rf"), "patients.csv"]);
        for (output, flags) in [("predict", ""), ("explain", "--times 41,1000.5,4700 --explain 1826")] {
            let found = folder.run(&format!("predict {model}.rf patients.csv {flags}")).ok();
            assert_holds_csv(&found, &format!("{model}.{output}.csv"));
        }
    }
}

#[test]
fn evaluate_gives_its_released_figures() {
    for model in MODELS {
        let folder = folder_with(&[&format!("{model}.rf"), "evaluation.csv"]);
        let found = folder.run(&format!("evaluate {model}.rf evaluation.csv --json")).json();
        let file = format!("{model}.evaluate.json");
        // These are sums over single-precision copies of the predictions, so where the rounding happens may change.
        let is_near = |found: f64, pinned: f64| (found - pinned).abs() < 1e-7;
        holds(&found, &serde_json::from_str(&pinned_text(&file)).unwrap(), &format!("{file}: "), is_near).unwrap();
    }
}

#[test]
fn a_released_audit_log_exports_and_replays_every_record() {
    let folder = folder_with(&["audit.db"]);
    let pinned = json_lines(&pinned_text("audit.jsonl"));
    let exported = json_lines(&folder.run("audit export --audit sqlite://audit.db").ok().out);
    assert_holds_json(&exported.into(), &pinned.as_slice().into(), "audit.jsonl");

    let replayed = folder.run("audit replay --audit sqlite://audit.db").ok().out;
    assert!(replayed.starts_with(&format!("{} records replayed", pinned.len())), "{replayed}");
}

#[test]
fn models_of_format_2_replay_from_logs_of_migrations_2_and_3() {
    for (fixture, records) in [("v2-outputs", 23), ("v2-parts", 10)] {
        let read = |name: &str| {
            std::fs::read(format!("{}/tests/released/{fixture}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
        };
        let (folder, pinned) = (Folder::new(), json_lines(str::from_utf8(&read("audit.jsonl")).unwrap()));
        folder.write("riskforest-audit.db", read("audit.db"));
        assert_holds_json(&crate::audit::export(&folder, "").into(), &pinned.into(), fixture);
        assert!(folder.run("audit replay").ok().out.starts_with(&format!("{records} records replayed")));
        assert!(folder.run("audit replay --model misspelt").ok().out.contains("none matches"));
    }
}
