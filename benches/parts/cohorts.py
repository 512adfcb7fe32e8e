"""The cohort files that the parts read."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from .timing import BENCHES, run

PUBLIC = ("pbc", "veteran", "gbsg", "peakvo2", "rotterdam", "flchain", "support2")
# Each name's shape and rows.
SIMULATED = {
    "ecg": ("ecg", 22_096),
    "ecg-test": ("ecg", 11_048),
    "ecg10": ("ecg", 220_960),
    "treadmill": ("treadmill", 23_701),
    "treadmill-test": ("treadmill", 11_048),
    "treadmill10": ("treadmill", 237_010),
    "million": ("treadmill", 1_000_000),
}
# A small cohort, the papers' two, and those at ten times their size.
SIZES = ("pbc", "treadmill", "ecg", "treadmill10", "ecg10")


def prepare(public: Path, seed: int) -> None:
    for number, (name, (shape, rows)) in enumerate(SIMULATED.items(), seed):
        if not Path(f"{name}.truth").exists():
            run(sys.executable, BENCHES / "peers/cohorts.py", shape, f"{name}.csv", "--rows", rows, "--seed", number)
    vary(pd.read_csv("treadmill.csv"), np.random.default_rng(seed))
    for name in PUBLIC:
        for copy in (name, f"{name}-test"):
            shutil.copyfile(public / f"{name}.csv", f"{copy}.csv")
        # For the peers that take no categories, and those that take no gaps either.
        numeric = pd.get_dummies(pd.read_csv(f"{name}.csv"), dtype=int)
        numeric.to_csv(f"{name}-numeric.csv", index=False)
        numeric.fillna(numeric.median()).to_csv(f"{name}-filled.csv", index=False)


def vary(cohort: pd.DataFrame, rng: np.random.Generator) -> None:
    """Writes the treadmill cohort with a competing event, with gaps, and with a design."""
    rows = len(cohort)
    other_time = rng.exponential(10 * cohort.time.mean(), rows).round(4)
    competing = cohort.assign(
        time=np.minimum(cohort.time, other_time), status=np.where(other_time < cohort.time, 2, cohort.status)
    )
    competing.to_csv("treadmill-competing.csv", index=False)
    is_gap = rng.random(cohort.shape) < 0.2
    is_gap[:, :2] = False
    cohort.mask(is_gap).to_csv("treadmill-gaps.csv", index=False)
    design = {
        "entry": (cohort.time * rng.random(rows) / 2).round(4),
        "weight": rng.integers(1, 5, rows),
        "centre": rng.integers(0, 200, rows),
    }
    cohort.assign(**design).to_csv("treadmill-design.csv", index=False)


def patients(name: str, count: int) -> list[dict[str, object]]:
    """So many of a cohort's first rows, repeated if it is shorter."""
    rows = json.loads(pd.read_csv(f"{name}.csv", nrows=count).iloc[:, 2:].to_json(orient="records"))
    return [rows[at % len(rows)] for at in range(count)]
