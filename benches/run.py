#!/usr/bin/env python3
"""Time every command and route beside the peers, and print Markdown tables.

usage: run.py FOLDER COHORTS [PART...]

FOLDER holds the work. COHORTS is a folder of the public cohorts. The parts are accuracy, training, serving,
commands, regression and scale; the default is all. Needs the release binary, wrk, and peers/install on the PATH.
"""

import http.client
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import accuracy as folding
from peers import load

HERE = Path(__file__).resolve().parent
PBC = HERE.parent / "examples/pbc"
BINARY = os.environ.get("RISKFOREST", str(HERE.parent / "target/release/riskforest"))
OUTCOME = "--time time --event status"
MATCHED = "--trees 1000 --min-leaf-rows 15 --min-leaf-events 1 --no-calibration"
PUBLIC = ("pbc", "veteran", "gbsg", "peakvo2", "rotterdam", "flchain", "support2")
PORT = 18099
# An R counterpart is stopped after this long, which gives a lower bound on the ratio.
PATIENCE = 30


@dataclass
class Run:
    seconds: float
    megabytes: float
    out: str


def run(*words: object) -> Run:
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode and "rows were refused" not in done.stderr:
        sys.exit(f"{words} failed: {done.stderr}")
    return Run(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024, done.stdout)


def ours(line: str, repeats: int = 1) -> Run:
    """The median run, from start to exit."""
    runs = sorted((run(BINARY, *line.split()) for _ in range(repeats)), key=lambda one: one.seconds)
    return runs[repeats // 2]


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(
            f"{c:.3g}" if isinstance(c, float) and c < 999 else f"{c:,.0f}" if isinstance(c, float) else str(c)
            for c in cells
        ),
        "|",
        flush=True,
    )


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def cohort(name: str, shape: str, rows: int, seed: int) -> None:
    if not Path(f"{name}.csv").exists():
        run(sys.executable, HERE / "peers/cohorts.py", shape, f"{name}.csv", "--rows", rows, "--seed", seed)


def prepare(public: Path) -> None:
    for shape, rows in (("ecg", 22_096), ("treadmill", 23_701)):
        cohort(shape, shape, rows, 101)
        cohort(f"{shape}-test", shape, 11_048, 102)
    for name in PUBLIC:
        shutil.copyfile(public / f"{name}.csv", f"{name}.csv")
        shutil.copyfile(public / f"{name}.csv", f"{name}-test.csv")
    # rftvc takes gaps, but not categories.
    pd.get_dummies(pd.read_csv("support2.csv"), dtype=int).to_csv("support2-numeric.csv", index=False)


def peer(name: str, train: str, test: str, trees: int = 1000) -> tuple[dict[str, Any], float]:
    done = run(sys.executable, HERE / "peers/forests.py", "time", name, f"{train}.csv", f"{test}.csv", trees)
    return json.loads(done.out), done.megabytes


def accuracy() -> None:
    header("cohort", "concordance", "Brier skill", "calibration slope", "Spearman with mid-follow-up risk")
    results = []
    for name in PUBLIC:
        folds = []
        for train, test, times in folding.folds(Path(f"{name}.csv")):
            predicted = folding.predict(BINARY, train, test, times)
            train.to_csv("a.csv", index=False)
            test.to_csv("b.csv", index=False)
            ours(f"train a.csv {OUTCOME} --out m.rf")
            slope = json.loads(ours("evaluate m.rf b.csv --json").out)["calibration_slope"]
            ranks = pd.DataFrame(predicted).corr(method="spearman")
            folds.append([*folding.score(train, test, times, predicted), slope, -ranks[0][1 + len(times) // 2]])
        results.append(np.mean(folds, axis=0))
        row(name, *(f"{value:.4f}" for value in results[-1]))
    row("mean", *(f"{value:.4f}" for value in np.mean(results, axis=0)))


def training() -> None:
    header(
        "cohort",
        "train, s",
        "rftvc",
        "ratio",
        "peak MB",
        "rftvc",
        "concordance",
        "rftvc",
        "predict, rows/s",
        "rftvc",
        "model MB",
    )
    for name in ("ecg", "treadmill", "peakvo2", "support2"):
        numeric = "support2-numeric" if name == "support2" else None
        theirs, memory = peer("rftvc", numeric or name, numeric or f"{name}-test")
        trained = ours(f"train {name}.csv {OUTCOME} {MATCHED} --out {name}-matched.rf", 5)
        predicted = ours(f"predict {name}-matched.rf {name}-test.csv", 5)
        fresh = name in ("ecg", "treadmill")
        figures = json.loads(ours(f"evaluate {name}-matched.rf {name}-test.csv --json").out) if fresh else {}
        concordances = [f"{figures['concordance']:.4f}", f"{theirs['c_index']:.4f}"] if fresh else ["", ""]
        speeds = [trained.seconds, theirs["train_s"], theirs["train_s"] / trained.seconds, trained.megabytes, memory]
        rate = (predicted.out.count("\n") - 1) / predicted.seconds
        row(
            name,
            *speeds,
            *concordances,
            rate,
            float(theirs["rows_per_s"]),
            Path(f"{name}-matched.rf").stat().st_size / 1e6,
        )
    header("other peers on peakvo2", "train, s", "peak MB", "predict, rows/s", "model MB")
    for name in ("comprisk", "sksurv"):
        theirs, memory = peer(name, "peakvo2", "peakvo2")
        row(name, theirs["train_s"], memory, float(theirs["rows_per_s"]), theirs["model_mb"])
    ranger = run("Rscript", HERE / "peers/forests.R", "ranger-extra", "peakvo2.csv", "peakvo2.csv", 1000)
    theirs = json.loads(ranger.out)
    row("ranger", theirs["train_s"], ranger.megabytes, float(theirs["rows_per_s"]), theirs["model_mb"])


def call(path: str, body: str | None = None) -> float:
    """The milliseconds that one request takes."""
    connection, data = http.client.HTTPConnection("127.0.0.1", PORT), body and body.encode()
    connection.connect()
    start = time.perf_counter()
    connection.request("POST" if body else "GET", path, data, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    text = reply.read()
    took = time.perf_counter() - start
    connection.close()
    if reply.status != 200:
        sys.exit(f"{path}: {reply.status} {text[:300]!r}")
    return 1000 * took


@contextmanager
def server(probe: str, *words: object) -> Iterator[float]:
    """Runs a server, and gives the milliseconds until it first answered."""
    for file in Path().glob("riskforest-audit.db*"):
        file.unlink()
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in words], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and time.perf_counter() < start + 300:
                try:
                    call(probe)
                    break
                except ConnectionError:
                    time.sleep(0.002)
            yield 1000 * (time.perf_counter() - start)
        finally:
            process.send_signal(signal.SIGTERM)


def serve(*words: str) -> tuple[str, ...]:
    return (BINARY, "serve", "--listen", f"127.0.0.1:{PORT}", *words)


def loaded(name: str, path: str, connections: int = 32, pause_ms: int = 0) -> dict[str, float]:
    script = load.SCRIPT
    load.SCRIPT += f"function delay() return {pause_ms} end" if pause_ms else ""
    figures = load.load(f"{name}-test.csv", PORT, path, connections, 4)
    load.SCRIPT = script
    if figures["failed"]:
        sys.exit(f"{path}: {figures}")
    return figures


def sync_ms() -> float:
    took = []
    with open("sync", "wb", buffering=0) as file:
        for _ in range(500):
            start = time.perf_counter()
            file.write(bytes(50_000))
            os.fsync(file.fileno())
            took.append(1000 * (time.perf_counter() - start))
    return float(np.quantile(took, 0.99))


def serving() -> None:
    one_core = ("taskset", "-c", "0")
    header("requests a second on one core", "no audit log", "SQLite", "rftvc", "ratio", "with the log")
    for name in ("peakvo2", "treadmill"):
        with server(
            "/docs", *one_core, sys.executable, HERE / "peers/forests.py", "serve", "rftvc", f"{name}.csv", PORT, 1000
        ):
            theirs = loaded(name, "/predict")["per_s"]
        ours(f"train {name}.csv {OUTCOME} {MATCHED} --out m.rf")
        rates = []
        for flags in (["--audit", "off"], []):
            with server("/readyz", *one_core, *serve("m.rf", *flags)):
                rates.append(float(loaded(name, "/v1/models/m/predict")["per_s"]))
        row(name, *rates, theirs, rates[0] / theirs, rates[1] / theirs)
    ours(f"train ecg.csv {OUTCOME} --out ecg.rf")
    header("default ecg model, one core", "ready, ms", "full load, a second", "paced, a second", "p99, ms")
    for label, flags in (("no audit log", ["--audit", "off"]), ("SQLite", [])):
        with server("/readyz", *one_core, *serve("ecg.rf", *flags)) as ready:
            full = loaded("ecg", "/v1/models/ecg/predict")["per_s"]
            paced = loaded("ecg", "/v1/models/ecg/predict", round(full / 2 * 0.0028), 2)
        row(label, ready, float(full), float(paced["per_s"]), paced["p99_ms"])
    row("one disk sync", "", "", "", sync_ms())
    routes()


def chart(megabytes: int) -> str:
    request = json.loads((PBC / "predict-request.json").read_text())
    entries = request["parameter"][2]["resource"]["entry"]
    other = json.loads(json.dumps(entries[-1]).replace("1920-8", "8867-4"))
    entries += [other] * (megabytes * 10**6 // len(json.dumps(other)))
    return json.dumps(request)


def routes() -> None:
    names = ("pbc", "pbc-routine", "ecg", "peakvo2-matched")
    for name in names[:2]:
        ours(f"train pbc.csv --config {PBC / name}.toml --out {name}.rf")
    ours(f"train peakvo2.csv {OUTCOME} {MATCHED} --out peakvo2-matched.rf")
    shutil.copy(PBC / "pbc-routine.fhir.toml", ".")

    def patients(name: str, count: int) -> Any:
        return json.loads(pd.read_csv(f"{name}.csv", nrows=count).iloc[:, 2:].to_json(orient="records"))

    recent = chart(0).replace("2026-11-20", time.strftime("%Y-%m-%d", time.gmtime(time.time() - 86_400)))
    prefetch = {"chart": json.loads(recent)["parameter"][2]["resource"]}
    hook = {"hook": "patient-view", "hookInstance": "1", "context": {"patientId": "example"}, "prefetch": prefetch}
    requests: list[tuple[str, str, str | None]] = [
        ("/", "", None),
        ("/metrics", "", None),
        ("/v1/models/ecg", "", None),
    ]
    for name in ("pbc", "ecg"):
        requests += [
            (f"/v1/models/{name}/{verb}", "", json.dumps({"patient": patients(name, 1)[0]}))
            for verb in ("predict", "explain")
        ]
    requests += [
        (
            "/v1/models/peakvo2-matched/predict-batch",
            "2,000 patients, whole curves",
            json.dumps({"patients": patients("peakvo2", 2000)}),
        ),
        (
            "/v1/models/ecg/predict-batch",
            "2,000 patients, whole curves",
            json.dumps({"patients": patients("ecg", 2000)}),
        ),
        *(("/fhir/RiskAssessment/$predict", f"{size} MB", chart(size)) for size in (1, 30)),
        ("/cds-services/pbc-routine", "", json.dumps(hook)),
    ]
    medians = []
    for flags in (["--audit", "off"], []):
        with server("/readyz", *serve(*(f"{name}.rf" for name in names), *flags)):
            medians.append([statistics.median(call(path, body) for _ in range(7)) for path, _, body in requests])
    header("route", "body", "ms", "with SQLite")
    for (path, label, _), plain, audited in zip(requests, *medians, strict=True):
        row(f"`{path}`", label, plain, audited)


def commands() -> None:
    cohort("treadmill10", "treadmill", 237_010, 103)
    fields = {"pbc": "bili", "treadmill": "hrrecov", "ecg": "age", "treadmill10": "hrrecov"}
    lines = [
        "train DATA OUTCOME --out m.rf --no-calibration",
        "train DATA OUTCOME --out m.rf --forest relative-risk",
        "train DATA OUTCOME --out m.rf",
        "inspect m.rf",
        "verify m.rf DATA",
        "predict m.rf DATA",
        "evaluate m.rf DATA --report r.html",
        "distill m.rf DATA",
        "threshold m.rf DATA --field FIELD --bootstrap 20",
        "select DATA OUTCOME --out s.rf",
        "compare DATA OUTCOME",
    ]
    header("seconds", *fields)
    for line in lines:
        filled = [
            line.replace("DATA", f"{name}.csv").replace("OUTCOME", OUTCOME).replace("FIELD", field)
            for name, field in fields.items()
        ]
        label = " ".join(
            word for word in line.split() if word not in ("DATA", "OUTCOME", "--out") and not word.endswith(".rf")
        )
        row(f"`{label}`", *timed(filled, line))


def timed(filled: list[str], line: str) -> list[float]:
    """Each cohort keeps its own model file from one command to the next."""
    return [
        ours(own.replace("m.rf", f"m{at}.rf"), 3 if "--out m.rf" in line and at < 3 else 1).seconds
        for at, own in enumerate(filled)
    ]


def regression() -> None:
    ours(f"train treadmill.csv {OUTCOME} --forest relative-risk --force hrrecov --out m.rf")
    found = json.loads(ours("distill m.rf treadmill.csv --json").out)
    ours(f"train treadmill.csv {OUTCOME} --forest relative-risk --force hrrecov --no-calibration --out raw.rf")
    ours("predict raw.rf treadmill.csv --out risks.csv")
    jobs = [
        (
            "rpart",
            "treadmill",
            f"train treadmill.csv {OUTCOME} --preset paper-2004 --force hrrecov --trees 200 --out p.rf",
        ),
        *(("coxph", name, f"cox {name}.csv {OUTCOME}") for name in ("treadmill", "ecg")),
        *(("glmnet", name, f"cox {name}.csv {OUTCOME} --lasso") for name in ("treadmill", "ecg")),
        ("stepAIC", "treadmill", f"cox treadmill.csv {OUTCOME} --stepwise"),
        ("scan", "treadmill", "threshold m.rf treadmill.csv --field hrrecov --bootstrap 0"),
        ("earth", "treadmill", "distill m.rf treadmill.csv"),
    ]
    header("against R", "cohort", "seconds", "R", "ratio")
    for job, name, line in jobs:
        own = ours(line, 3).seconds
        command = ["Rscript", str(HERE / "counterparts.R"), job, f"{name}.csv", *found["fields"]]
        try:
            theirs = json.loads(
                subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE).stdout
            )
            row(job, name, own, theirs["seconds"], theirs["seconds"] / own)
        except subprocess.TimeoutExpired:
            row(job, name, own, f"over {PATIENCE}", f"over {PATIENCE / own:.0f}")
    print(f"\nR² of the equation: {found['r_squared']:.3f}; of earth: {theirs['r_squared']:.3f}")
    print(
        "Threshold:",
        json.loads(ours("threshold m.rf treadmill.csv --field hrrecov --bootstrap 0 --json").out)["threshold"],
    )


def scale() -> None:
    cohort("treadmill10", "treadmill", 237_010, 103)
    cohort("million", "treadmill", 1_000_000, 104)
    header("treadmill, default settings", "train, s", "peak MB", "predict with the first model, s", "peak MB")
    for name in ("treadmill", "treadmill10", "million"):
        trained = ours(f"train {name}.csv {OUTCOME} --out {name}.rf")
        predicted = ours(f"predict treadmill.rf {name}.csv --out p.csv")
        row(name, trained.seconds, trained.megabytes, predicted.seconds, predicted.megabytes)
    pd.read_csv("million.csv").to_parquet("million.parquet")
    predicted = ours("predict treadmill.rf million.parquet --out p.csv")
    row("million, as Parquet", "", "", predicted.seconds, predicted.megabytes)
    header("cohort", "two threads against one", "R² with the true log risk, on fresh rows")
    for name in ("treadmill", "ecg"):
        one, two = (ours(f"train {name}.csv {OUTCOME} --threads {count} --out m.rf", 3).seconds for count in (1, 2))
        ours(f"predict m.rf {name}-test.csv --out p.csv")
        risks = np.log(pd.read_csv("p.csv").relative_risk)
        row(name, one / two, float(risks.corr(pd.Series(np.loadtxt(f"{name}-test.truth"))) ** 2))


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder, public = Path(sys.argv[1]), Path(sys.argv[2]).resolve()
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    prepare(public)
    for part in (accuracy, training, serving, commands, regression, scale):
        if part.__name__ in (sys.argv[3:] or [part.__name__]):
            part()


if __name__ == "__main__":
    main()
