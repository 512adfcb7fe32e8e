//! A scratch folder in which to run the binary, and a server to call.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use riskforest::seed::{Purpose, SeededRng};
use riskforest::{About, Cohort, Model, ReadOptions, Source, TrainOptions};
use serde_json::{Value, json};

pub const PBC: &str = include_str!("../../examples/pbc/pbc.csv");
pub const VETERAN: &str = include_str!("../data/veteran.csv");

pub fn cohort(csv: &str) -> Cohort {
    riskforest::read_cohort(
        Source::new("test", std::io::Cursor::new(csv.to_owned())),
        &ReadOptions::new("time", "status"),
    )
    .unwrap()
}

pub fn model(csv: &str, options: TrainOptions) -> Model {
    riskforest::train(&cohort(csv), &options, &About::default(), &|| {}).unwrap()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn numbers(values: &Value) -> Vec<f64> {
    values.as_array().unwrap().iter().map(number).collect()
}

/// An object with some members replaced, and those set to null removed.
pub fn with(mut object: Value, changes: Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    object
}

/// A standard normal draw, by the Box-Muller transform.
pub fn normal(rng: &mut SeededRng) -> f64 {
    (-2.0 * rng.unit().ln()).sqrt() * (std::f64::consts::TAU * rng.unit()).cos()
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

/// Rewrites a CSV without quoted cells, row by row. The header is row 0.
pub fn edit(csv: &str, change: impl Fn(usize, &mut Vec<String>)) -> String {
    let row = |(number, line): (usize, &str)| {
        let mut cells = line.split(',').map(str::to_owned).collect();
        change(number, &mut cells);
        cells.join(",") + "\n"
    };
    csv.lines().enumerate().map(row).collect()
}

/// Adds a column, made from each row's number and cells.
pub fn with_column(csv: &str, name: &str, cell: impl Fn(usize, &[String]) -> String) -> String {
    edit(csv, |row, cells| cells.push(if row == 0 { name.to_owned() } else { cell(row, cells) }))
}

/// A cohort of uniform fields x0, x1 and so on, from 0 to 1, whose log relative risk is `risk`.
pub fn simulate(seed: u64, rows: usize, fields: usize, risk: impl Fn(&[f64]) -> f64) -> String {
    let mut draws = SeededRng::new(seed, Purpose::Permutation);
    let mut csv = format!("time,status{}\n", (0..fields).map(|field| format!(",x{field}")).collect::<String>());
    for _ in 0..rows {
        let x: Vec<f64> = (0..fields).map(|_| draws.below(101) as f64 / 100.0).collect();
        let mut unit = || (draws.below(1 << 20) as f64 + 0.5) / f64::from(1 << 20);
        let (death, censoring) = (-unit().ln() / risk(&x).exp(), 2.0 * unit());
        let cells: String = x.iter().map(|value| format!(",{value}")).collect();
        csv += &format!("{:.4},{}{cells}\n", death.min(censoring), u8::from(death <= censoring));
    }
    csv
}

pub struct Output {
    pub status: i32,
    pub out: String,
    pub notes: String,
}

impl Output {
    pub fn of(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap(), out: text(output.stdout), notes: text(output.stderr) }
    }

    /// A table from elsewhere, to be read as a command's is.
    pub fn of_csv(csv: impl Into<Vec<u8>>) -> Self {
        Self { status: 0, out: String::from_utf8(csv.into()).unwrap(), notes: String::new() }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.notes);
        self
    }

    /// The command failed with this status, and its message holds all of `parts`.
    #[track_caller]
    pub fn refused(self, status: i32, parts: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}", self.notes);
        assert!(parts.iter().all(|part| self.notes.contains(part)), "{parts:?} are not all in: {}", self.notes);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().out).unwrap()
    }

    pub fn column(&self, name: &str) -> Vec<String> {
        let mut reader = csv::Reader::from_reader(self.out.as_bytes());
        let position = reader.headers().unwrap().iter().position(|header| header == name).unwrap();
        reader.records().map(|row| row.unwrap()[position].to_owned()).collect()
    }

    pub fn numbers(&self, name: &str) -> Vec<f64> {
        self.column(name).iter().map(|cell| cell.parse().unwrap()).collect()
    }
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// It holds pbc.csv and veteran.csv.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder
            .write("pbc.csv", PBC)
            .write("veteran.csv", VETERAN)
            .write("pbc.toml", include_str!("../../examples/pbc/pbc.toml"));
        folder
    }

    /// It holds the model pbc.rf too.
    pub fn with_model() -> Self {
        let folder = Self::new();
        folder.run("train pbc.csv --config pbc.toml --trees 60 --out pbc.rf").ok();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_riskforest"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        Output::of(self.command(line).output().unwrap())
    }

    /// Trains a small forest on this content into m.rf.
    pub fn train(&self, content: impl AsRef<[u8]>, flags: &str) -> Output {
        self.write("cohort.csv", content)
            .run(&format!("train cohort.csv --time time --event status --trees 40 --out m.rf {flags}"))
    }

    /// Starts `serve` or `demo` on a free port.
    pub fn start(&self, line: &str) -> Server {
        let mut child = self.command(&format!("{line} --listen 127.0.0.1:0")).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut before = String::new();
        let address = lines.find_map(|line| {
            before += &line;
            Some(serde_json::from_str::<Value>(&line).ok()?["address"].as_str()?.to_owned())
        });
        let log = Arc::new(Mutex::new(String::new()));
        let shared = log.clone();
        let reader = Some(std::thread::spawn(move || lines.for_each(|line| *shared.lock().unwrap() += &(line + "\n"))));
        Server { child, address: address.unwrap_or_else(|| panic!("it did not start: {before}")), log, reader }
    }
}

pub struct Server {
    pub child: Child,
    pub address: String,
    log: Arc<Mutex<String>>,
    reader: Option<std::thread::JoinHandle<()>>,
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Reply {
    /// The code and field of each problem.
    pub fn problems(&self) -> Vec<String> {
        let errors = self.json["errors"].as_array().unwrap_or_else(|| panic!("{}", self.text));
        errors
            .iter()
            .map(|error| format!("{} {}", error["code"].as_str().unwrap(), error["field"].as_str().unwrap_or("")))
            .collect()
    }
}

pub fn patient() -> Value {
    json!({"age": 58.37, "sex": "f", "bili": 3.2, "albumin": 3.1, "protime": 11.2, "edema": 0, "stage": 3, "ast": 140})
}

impl Server {
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let agent: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().into();
        let request = ureq::http::Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response =
            if body.is_empty() { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(body).unwrap()) }
                .unwrap();
        let text = response.body_mut().with_config().limit(1 << 28).read_to_string().unwrap();
        Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            json: serde_json::from_str(&text).unwrap_or_default(),
            text,
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send("POST", path, &[("content-type", "application/json")], &body.to_string())
    }

    pub fn predict(&self, patient: &Value) -> Reply {
        self.post("/v1/models/pbc/predict", json!({"patient": patient, "times": [365, 1826]}))
    }

    pub fn terminate(&self) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -TERM {}", self.child.id())]).status().unwrap().success()
        );
    }

    /// Stops the server with SIGTERM, and returns all that it logged.
    pub fn stop(mut self) -> String {
        self.terminate();
        assert!(self.child.wait().unwrap().success());
        self.reader.take().unwrap().join().unwrap();
        self.log.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let wait = |_| {
        std::thread::sleep(Duration::from_millis(50));
        holds()
    };
    assert!((0..400).any(wait), "it did not come to hold in 20 seconds");
}
