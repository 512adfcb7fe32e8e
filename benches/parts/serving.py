"""Single patients under load, on one core."""

import itertools
import math
import os
import sys
import time

import numpy as np
from peers import load

from .client import LOGS, PORT, serve, server, under_wrk
from .tables import header, row, with_ratio
from .timing import BENCHES, LEVELS, MATCHED, OUTCOME, ours

ONE_CORE = ("taskset", "-c", "0")
# Paced clients pause at random, for this long on average, so that they do not fall into step.
PAUSE_MS = 10


def loaded(cohort: str, path: str, connections: int = 32, script: str = "") -> dict[str, float]:
    return under_wrk(path, load.requests_of(f"{cohort}-test.csv"), connections, 4, script)


def paced(cohort: str, path: str, rate: float) -> dict[str, float]:
    """Of three runs at `rate` requests a second or a little more, the one with the median p99."""
    connections = math.ceil(rate * (PAUSE_MS + 1) / 1000)
    script = f"function delay() return math.random(1, {2 * PAUSE_MS - 1}) end"
    while (figures := loaded(cohort, path, connections, script))["per_s"] < rate and connections < 1000:
        connections = math.ceil(connections * 1.02 * rate / figures["per_s"])
    runs = [figures, *(loaded(cohort, path, connections, script) for _ in range(2))]
    return sorted(runs, key=lambda figures: figures["p99_ms"])[1]


def sync_ms() -> float:
    took = []
    with open("sync", "wb", buffering=0) as file:
        for _ in range(500):
            start = time.perf_counter()
            file.write(bytes(50_000))
            os.fsync(file.fileno())
            took.append(1000 * (time.perf_counter() - start))
    return float(np.quantile(took, 0.99))


def report() -> None:
    header("requests a second", "rftvc", *(f"{log}, {level}" for log in LOGS for level in LEVELS))
    for cohort in ("peakvo2", "treadmill", "ecg"):
        peer = (sys.executable, BENCHES / "peers/forests.py", "serve", "rftvc", f"{cohort}.csv", PORT, 1000)
        ours(f"train {cohort}.csv {OUTCOME} {MATCHED} --out m.rf")
        with server("/docs", *ONE_CORE, *peer):
            theirs = loaded(cohort, "/predict")["per_s"]
        rates = []
        for flags, level in itertools.product(LOGS.values(), LEVELS):
            with server("/readyz", *ONE_CORE, *serve("m.rf", *flags, level=level)):
                rates.append(float(loaded(cohort, "/v1/models/m/predict")["per_s"]))
        row(cohort, float(theirs), *(with_ratio(rate, rate / theirs) for rate in rates))
    ours(f"train ecg.csv {OUTCOME} --out m.rf")
    header("default ecg model", "ready, ms", "full load, a second", "half load", "p50 at half load, ms", "p99")
    for label, flags in LOGS.items():
        with server("/readyz", *ONE_CORE, *serve("m.rf", *flags)) as ready:
            full = loaded("ecg", "/v1/models/m/predict")["per_s"]
            half = paced("ecg", "/v1/models/m/predict", full / 2)
        row(label, ready, float(full), float(half["per_s"]), half["p50_ms"], half["p99_ms"])
    row("one disk sync", "", "", "", "", sync_ms())
