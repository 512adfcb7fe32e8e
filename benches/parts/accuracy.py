"""Cross-validated accuracy on the public cohorts, at default settings."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from peers import accuracy as folding

from .cohorts import PUBLIC
from .tables import header, row
from .timing import BINARY, OUTCOME, ours


def report() -> None:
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
