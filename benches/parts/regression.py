"""The relative risk forest and the papers' analyses, against their counterparts in R."""

import json
import math
import subprocess

from .tables import header, row
from .timing import BENCHES, OUTCOME, ours

# A counterpart is stopped after this many seconds, which gives a lower bound on the ratio.
PATIENCE = 30


def report() -> None:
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
    of_earth = math.nan
    for job, name, line in jobs:
        own = ours(line, 5).seconds
        command = ["Rscript", str(BENCHES / "counterparts.R"), job, f"{name}.csv", *found["fields"]]
        try:
            theirs = json.loads(
                subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE).stdout
            )
            row(job, name, own, theirs["seconds"], theirs["seconds"] / own)
            of_earth = theirs.get("r_squared", of_earth)
        except subprocess.TimeoutExpired:
            row(job, name, own, f"over {PATIENCE}", f"over {PATIENCE / own:.0f}")
    print(f"\nR² of the equation: {found['r_squared']:.3f}; of earth: {of_earth:.3f}")
    print(
        "Threshold:",
        json.loads(ours("threshold m.rf treadmill.csv --field hrrecov --bootstrap 0 --json").out)["threshold"],
    )
