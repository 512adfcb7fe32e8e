"""Records what a released binary answers. Usage: python3 record.py BINARY NEW_FOLDER

The folder must not exist, because pinned outputs are never written twice.
"""

import contextlib
import csv
import datetime
import json
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

BINARY, OUT = (Path(argument).resolve() for argument in sys.argv[1:])
EXAMPLES = Path(__file__).resolve().parents[2] / "examples/pbc"

PBC = "pbc.csv --config pbc.toml --trees 30"
SITES = "sites.csv --config pbc.toml --trees 30 --force site,district"
MODELS = {
    "survival": f"train {PBC}",
    "survival-raw": f"train {PBC} --no-calibration",
    "relative-risk": f"train {PBC} --forest relative-risk",
    "relative-risk-raw": f"train {PBC} --forest relative-risk --no-calibration",
    "sites-holdout": f"train {SITES} --holdout 0.25",
    "sites-relative-risk": f"train {SITES} --forest relative-risk",
    "selected": f"select {PBC} --max-fields 8",
}
# Time 0, the first event, a time between events, two horizons, and a time with few patients at risk.
TIMES = [0, 41, 365.25, 1826, 3652, 4700]
# The rest of what `evaluate` prints describes plots and tables, and is free to change.
HEADLINES = [
    "sample",
    "rows",
    "events",
    "concordance",
    "concordance_interval",
    "uno_concordance",
    "uno_concordance_interval",
    "calibration_slope",
    "calibration_slope_interval",
    "crps",
    "crps_no_covariates",
    "crps_end",
    "horizons",
    "data_digest",
    "importance",
    "minimal_depth_threshold",
]


def run(line):
    return subprocess.run([BINARY, *line.split()], check=True, stdout=subprocess.PIPE, text=True).stdout


def write_csv(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


@contextlib.contextmanager
def serve(line):
    """Yields a function that calls the server, with GET if there is no body."""
    command = [BINARY, "serve", *line.split(), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        address = next(json.loads(entry)["address"] for entry in server.stderr if '"address"' in entry)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(path, body=None):
            data = None if body is None else json.dumps(body).encode()
            headers = {"content-type": "application/json", "x-user": "ward 3"}
            with opener.open(urllib.request.Request(f"http://{address}{path}", data, headers)) as reply:
                return json.loads(reply.read() or "null")

        try:
            yield call
        finally:
            server.terminate()
            server.communicate()


def write_tables():
    """Writes the cohort with two made-up unordered fields, and the two files to predict. Returns the patients."""
    rows = list(csv.DictReader(Path("pbc.csv").read_text().splitlines()))
    for number, row in enumerate(rows):
        row.update(site=f"site-{chr(97 + number * 7 % 24)}", district=f"district-{number * 11 % 70}")
    write_csv("sites.csv", rows)
    fields = list(rows[0])[2:]
    write_csv(OUT / "evaluation.csv", rows[1::2])
    patients = [{field: row[field] for field in fields} for row in rows[::11]]
    # Every field is blanked for some patient, since the cohort's own gaps are in only a few.
    for number, field in enumerate(fields):
        patients[1 + 2 * (number % 14)][field] = ""
    patients[2].update(bili="40", age="20")  # Both are outside the training range.
    write_csv(OUT / "patients.csv", patients)
    return patients


def as_json(patient, fields):
    def value(cell):
        return cell if cell[0].isalpha() else json.loads(cell)

    return {field: value(patient[field]) for field in fields if patient[field] not in ("", "NA")}


def record_calls(name, patients):
    route = f"/v1/models/{name}"
    with serve(f"{OUT / name}.rf --audit off") as call, open(OUT / f"{name}.api.jsonl", "w") as file:
        fields = [field["name"] for field in call(route)["fields"]]
        patients = [as_json(patient, fields) for patient in patients]
        gappy = {field: value for field, value in patients[4].items() if field not in ("albumin", "stage", "site")}
        calls = [(route, None), (f"{route}/predict-batch", {"patients": patients, "times": TIMES})]
        for patient in [patients[0], patients[2], gappy, patients[-1]]:
            calls += [
                (f"{route}/predict", {"patient": patient}),
                (f"{route}/predict", {"patient": patient, "times": TIMES}),
                (f"{route}/explain", {"patient": patient}),
                (f"{route}/explain", {"patient": patient, "time": 1000.5}),
            ]
        for path, body in calls:
            reply = call(path, body)
            for answer in [reply, *reply.get("results", [])]:
                assert "error" not in answer, answer
                answer.pop("id", None)
            print(json.dumps({"path": path, "body": body, "reply": reply}, separators=(",", ":")), file=file)


def record_commands(name):
    model = f"{OUT / name}.rf"
    (OUT / f"{name}.predict.csv").write_text(run(f"predict {model} {OUT}/patients.csv"))
    explained = run(f"predict {model} {OUT}/patients.csv --times 41,1000.5,4700 --explain 1826")
    (OUT / f"{name}.explain.csv").write_text(explained)
    study = json.loads(run(f"evaluate {model} {OUT}/evaluation.csv --json"))
    (OUT / f"{name}.evaluate.json").write_text(json.dumps({key: study[key] for key in HEADLINES}) + "\n")


def hook_call(chart):
    """A CDS Hooks call is assessed as of now, so the chart's results are dated yesterday."""
    patient, condition, *results = (entry["resource"] for entry in chart["entry"])
    yesterday = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)

    def search(resource):
        return {"resourceType": "Bundle", "type": "searchset", "entry": [{"resource": resource}]}

    prefetch = {"patient": patient, "conditions": search(condition), "platelet": None}
    for result in results:
        prefetch[result["id"]] = search(result | {"effectiveDateTime": yesterday.isoformat(timespec="seconds")})
    context = {"userId": "Practitioner/1", "patientId": patient["id"]}
    return {"hook": "patient-view", "hookInstance": "1", "context": context, "prefetch": prefetch}


def record_audit_log():
    run("train pbc.csv --config pbc-routine.toml --trees 30 --out pbc-routine.rf")
    whole = {"age": 58.37, "sex": "f", "bili": 3.2, "albumin": 3.1, "ast": 140, "platelet": 250}
    gappy = {"age": 44, "bili": 0.9, "albumin": 3.9}
    raw = whole | {"protime": 11.2, "edema": 0, "stage": 3, "copper": 80}
    parameters = json.loads(Path("predict-request.json").read_text())
    route, flags = "/v1/models/pbc-routine", "--trust-gateway --client-header x-user --audit sqlite://audit.db"
    with serve(f"pbc-routine.rf {OUT}/relative-risk-raw.rf {flags}") as call:
        call(f"{route}/predict", {"patient": whole, "subject": "Patient/1"})
        call(f"{route}/predict", {"patient": gappy, "times": TIMES, "exploratory": True})
        call(f"{route}/predict-batch", {"patients": [whole, gappy], "times": TIMES})
        call(f"{route}/explain", {"patient": whole, "subject": "Patient/1"})
        call(f"{route}/explain", {"patient": gappy, "time": 1000.5, "exploratory": True})
        call("/v1/models/relative-risk-raw/predict", {"patient": raw, "times": TIMES})
        call("/v1/models/relative-risk-raw/explain", {"patient": raw})
        call("/fhir/RiskAssessment/$predict", parameters)
        card = call("/cds-services/pbc-routine", hook_call(parameters["parameter"][2]["resource"]))["cards"][0]
        feedback = {"card": card["uuid"], "outcome": "overridden", "outcomeTimestamp": "2027-01-01T00:00:00Z"}
        call("/cds-services/pbc-routine/feedback", {"feedback": [feedback]})
    assert not Path("audit.db-wal").exists(), "the log is not all in one file"
    shutil.copyfile("audit.db", OUT / "audit.db")
    (OUT / "audit.jsonl").write_text(run("audit export --audit sqlite://audit.db"))


def main():
    OUT.mkdir()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(EXAMPLES, scratch, dirs_exist_ok=True)
        patients = write_tables()
        for name, command in MODELS.items():
            run(f"{command} --out {OUT / name}.rf")
            record_calls(name, patients)
            record_commands(name)
        record_audit_log()


main()
