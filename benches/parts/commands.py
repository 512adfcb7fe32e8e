"""Each command that takes a cohort, on default settings."""

from .cohorts import SIZES
from .tables import header, row
from .timing import OUTCOME, ours

NUMERIC_FIELDS = {"pbc": "bili", "treadmill": "hrrecov", "ecg": "age"}
LINES = {
    "`train --no-calibration`": "train {data} {outcome} --out {model} --no-calibration",
    "`train --forest relative-risk`": "train {data} {outcome} --out {model} --forest relative-risk",
    "`train`": "train {data} {outcome} --out {model}",
    "`init`": "init {data} {outcome}",
    "`inspect`": "inspect {model}",
    "`verify`": "verify {model} {data}",
    "`predict`": "predict {model} {data}",
    "`evaluate --report`": "evaluate {model} {data} --report report.html",
    "`distill`": "distill {model} {data}",
    "`threshold --bootstrap 20`": "threshold {model} {data} --field {field} --bootstrap 20",
    "`cox`": "cox {data} {outcome}",
    "`select`": "select {data} {outcome} --out selected.rf",
    "`compare`": "compare {data} {outcome}",
}


def seconds(line: str, cohort: str) -> float:
    field = NUMERIC_FIELDS[cohort.removesuffix("10")]
    filled = line.format(data=f"{cohort}.csv", outcome=OUTCOME, model=f"{cohort}.rf", field=field)
    first = ours(filled).seconds
    return ours(filled, 3).seconds if first < 0.5 else first


def report() -> None:
    header("seconds", *SIZES)
    for label, line in LINES.items():
        row(label, *(seconds(line, cohort) for cohort in SIZES))
