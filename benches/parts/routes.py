"""One request to each route, on two cores, and the commands that go with a server."""

import json
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from .client import LOGS, PORT, median_ms, serve, server, under_wrk
from .cohorts import SIZES, patients
from .tables import header, row, text
from .timing import BENCHES, OUTCOME, ours

PBC = BENCHES.parent / "examples/pbc"
PAGES = (
    "/",
    "/docs/",
    "/openapi.yaml",
    "/healthz",
    "/readyz",
    "/metrics",
    "/v1/models",
    "/fhir/metadata",
    "/cds-services",
)


def chart(megabytes: int) -> str:
    request = json.loads((PBC / "predict-request.json").read_text())
    entries = request["parameter"][2]["resource"]["entry"]
    other = json.loads(json.dumps(entries[-1]).replace("1920-8", "8867-4"))
    entries += [other] * (megabytes * 10**6 // len(json.dumps(other)))
    return json.dumps(request)


def extract_row(patients: int) -> None:
    """Each patient has the example's resources, and two hundred results of which the mapping reads a tenth."""
    resources = [entry["resource"] for entry in json.loads(chart(0))["parameter"][2]["resource"]["entry"]]
    results = [resources[-1] | {"id": f"r{at}"} for at in range(200)]
    lines = [json.dumps(own) for own in resources + results[:20]]
    lines += [json.dumps(own).replace("1920-8", "8867-4") for own in results[20:]]
    one, path = "\n".join(lines) + "\n", Path("export/all.ndjson")
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as export:
        export.writelines(one.replace('example"', f'p{at}"') for at in range(patients))
    done, megabytes = ours("fhir extract pbc-routine.fhir.toml export --as-of 2026-12-01"), path.stat().st_size / 1e6
    row(f"{patients:,} patients", megabytes, done.seconds, megabytes / done.seconds, done.megabytes)
    path.unlink()


def in_turn_ms(path: str, bodies: Sequence[object]) -> float:
    """The median of a second of requests on one connection. Python's own client takes longer than the server does."""
    return under_wrk(path, [json.dumps(body) for body in bodies], 1, 1)["p50_ms"]


def model_routes(cohort: str) -> list[float]:
    path, many = f"/v1/models/{cohort}", patients(cohort, 2000)
    whole = [{"patient": patient} for patient in many[:200]]
    with_gaps = [
        {"patient": {name: value for at, (name, value) in enumerate(patient.items()) if at % 5 != 4}, "interval": True}
        for patient in many[:200]
    ]
    requests: list[tuple[str, Sequence[object]]] = [("/predict", whole), ("/predict", with_gaps), ("/explain", whole)]
    singles = [in_turn_ms(path + verb, bodies) for verb, bodies in requests]
    return [*singles, median_ms(f"{path}/predict-batch", {"patients": many})]


def other_routes() -> dict[str, float]:
    recent = (
        (PBC / "hook-request.json")
        .read_text()
        .replace("2026-11-20", time.strftime("%Y-%m-%d", time.gmtime(time.time() - 86_400)))
    )
    hook = json.loads(recent)
    feedback = {"feedback": [{"card": "1", "outcome": "accepted", "outcomeTimestamp": "2027-01-01T00:00:00Z"}]}
    charts = {"the example": 0, "1 MB": 1, "30 MB": 30}
    return {
        "the slowest page, probe or listing": max(map(median_ms, PAGES)),
        **{
            f"`$predict`, {label}": median_ms("/fhir/RiskAssessment/$predict", json.loads(chart(size)))
            for label, size in charts.items()
        },
        "a CDS Hooks card": median_ms("/cds-services/pbc-routine", hook),
        "its feedback": median_ms("/cds-services/pbc-routine/feedback", feedback),
    }


def report() -> None:
    for cohort in SIZES:
        ours(f"train {cohort}.csv {OUTCOME} --out {cohort}.rf")
    ours(f"train pbc.csv --config {PBC}/pbc-routine.toml --out pbc-routine.rf")
    shutil.copy(PBC / "pbc-routine.fhir.toml", ".")
    by_model, others = [], []
    for flags in LOGS.values():
        with server("/readyz", *serve(*(f"{name}.rf" for name in (*SIZES, "pbc-routine")), *flags)):
            by_model.append([model_routes(cohort) for cohort in SIZES])
            others.append(other_routes())
            health = ours(f"health --listen 127.0.0.1:{PORT}")
    header(
        "ms; with SQLite", "`predict`", "with gaps and an interval", "`explain`", "`predict-batch`, 2,000 whole curves"
    )
    for cohort, plain, audited in zip(SIZES, *by_model, strict=True):
        row(cohort, *(f"{text(a)}; {text(b)}" for a, b in zip(plain, audited, strict=True)))
    header("ms", *LOGS)
    for label in others[0]:
        row(label, *(times[label] for times in others))

    Path("chart.json").write_text(chart(1))
    for made in ("keys", "starter.fhir.toml"):
        Path(made).unlink(missing_ok=True)
    shutil.copy("pbc-routine.rf", "starter.rf")
    records = ours("audit export").out.count("\n")
    header(f"with {records:,} records in the log", "seconds")
    row("`health`", health.seconds)
    for line in (
        *("keys add clinic --api-keys keys", "fhir starter starter.rf", "fhir show pbc-routine.rf chart.json"),
        *(
            "audit export",
            "audit replay",
            "audit review --model pbc",
            "audit migrate",
            "audit prune --before 2999-01-01",
        ),
    ):
        row(f"`{' '.join(line.split()[:2])}`", ours(line).seconds)
    header("`fhir extract`", "MB", "seconds", "MB a second", "peak MB")
    extract_row(1000)
    extract_row(10_000)
