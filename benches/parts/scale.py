"""Growth with rows and with threads."""

import statistics

import numpy as np
import pandas as pd

from .tables import header, row
from .timing import MATCHED, OUTCOME, ours


def gain(line: str) -> float:
    """The median of five pairs of runs."""
    return statistics.median(
        ours(f"{line} --threads 1").seconds / ours(f"{line} --threads 2").seconds for _ in range(5)
    )


def report() -> None:
    header("treadmill, default settings", "train, s", "peak MB", "predict with the first model, s", "peak MB")
    for name in ("treadmill", "treadmill10", "million"):
        trained = ours(f"train {name}.csv {OUTCOME} --out {name}.rf", 1 if name == "million" else 3)
        predicted = ours(f"predict treadmill.rf {name}.csv --out p.csv")
        row(name, trained.seconds, trained.megabytes, predicted.seconds, predicted.megabytes)
    pd.read_csv("million.csv").to_parquet("million.parquet")
    predicted = ours("predict treadmill.rf million.parquet --out p.csv")
    row("million, as Parquet", "", "", predicted.seconds, predicted.megabytes)
    header("cohort", "two threads against one", "at matched settings", "R² with the true log risk, on fresh rows")
    for name in ("treadmill", "ecg"):
        matched, default = (gain(f"train {name}.csv {OUTCOME} {flags} --out m.rf") for flags in (MATCHED, ""))
        ours(f"predict m.rf {name}-test.csv --out p.csv")
        risks = np.log(pd.read_csv("p.csv").relative_risk)
        row(name, default, matched, float(risks.corr(pd.Series(np.loadtxt(f"{name}-test.truth"))) ** 2))
