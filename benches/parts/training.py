"""Training, memory and batch prediction at matched settings, against the best peer at each."""

import json
import os
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .client import LOGS, median_ms, serve, server
from .cohorts import PUBLIC, patients
from .tables import header, row, text, with_ratio
from .timing import BENCHES, COMPETING, LEVELS, MATCHED, OUTCOME, ours, run

TREES = 1000
# The trees that each peer grows on the large cohorts. Its times are then scaled to 1,000, and its memory is a lower bound.
PEERS = {"rftvc": 1000, "comprisk": 100, "sksurv": 10, "ranger-extra": 100, "rfsrc": 10}
# These two are the fastest at training and at predicting. PEERS=all adds the others, and about ten minutes.
CHOSEN = tuple(PEERS) if os.environ.get("PEERS") == "all" else ("rftvc", "comprisk")
COHORTS = ("ecg", "treadmill", *PUBLIC)
LARGE = ("ecg", "treadmill", "flchain", "support2")
FORMS = {"rftvc": "-numeric", "comprisk": "-filled", "sksurv": "-numeric", "ranger-extra": "-filled", "rfsrc": ""}
# The other cohorts have too few rows to time more than the start of a program.
PREDICTED = ("ecg", "treadmill", "peakvo2", "support2", "rotterdam")
BATCH = 2000


@dataclass
class Peer:
    name: str
    seconds: float
    megabytes: float
    rows_per_second: float
    concordance: float


def time_peer(peer: str, cohort: str, trees: int) -> Peer:
    train, test = (f"{cohort}{FORMS[peer]}",) * 2 if cohort in PUBLIC else (cohort, f"{cohort.split('-')[0]}-test")
    is_r = peer in ("ranger-extra", "rfsrc")
    script = (
        ("Rscript", BENCHES / "peers/forests.R") if is_r else (sys.executable, BENCHES / "peers/forests.py", "time")
    )
    done = run(*script, peer, f"{train}.csv", f"{test}.csv", trees)
    found, scale = json.loads(done.out), TREES / trees
    name = peer.removesuffix("-extra") + ("" if trees == TREES else "†")
    rate = found["rows_per_s"] / scale
    return Peer(name, found["train_s"] * scale, done.megabytes, rate, found["c_index"])


def training_row(cohort: str, peers: list[Peer], competing: str = "") -> list[object]:
    trained = [
        ours(f"train {cohort}.csv {OUTCOME} {MATCHED} {competing} --out matched.rf", 3, level) for level in LEVELS
    ]
    fastest, leanest = min(peers, key=lambda peer: peer.seconds), min(peers, key=lambda peer: peer.megabytes)
    concordances = ""
    if cohort in ("ecg", "treadmill"):
        own = json.loads(ours(f"evaluate matched.rf {cohort}-test.csv --json").out)["concordance"]
        concordances = f"{own:.4f}; {fastest.concordance:.4f}"
    return [
        *(cohort, f"{fastest.name} {text(fastest.seconds)}"),
        *(with_ratio(own.seconds, fastest.seconds / own.seconds) for own in trained),
        *(trained[0].megabytes, f"{leanest.name} {text(leanest.megabytes)}", concordances),
    ]


def predicting_row(cohort: str, peers: list[Peer]) -> list[object]:
    fastest = max(peers, key=lambda peer: peer.rows_per_second)
    times = np.linspace(0, pd.read_csv(f"{cohort}.csv", usecols=["time"]).time.quantile(0.99), 150).round(3)
    rates = []
    for flags in ("", f"--times {','.join(map(str, times))}"):
        predicted = ours(f"predict matched.rf {cohort}-test.csv {flags}", 5)
        rates.append((predicted.out.count("\n") - 1) / predicted.seconds)
    body = {"patients": patients(f"{cohort}-test", BATCH)}
    for log in LOGS.values():
        with server("/readyz", *serve("matched.rf", *log)):
            rates.append(1000 * BATCH / median_ms("/v1/models/matched/predict-batch", body))
    cells = (with_ratio(rate, rate / fastest.rows_per_second) for rate in rates)
    return [cohort, f"{fastest.name} {text(fastest.rows_per_second)}", *cells]


def time_peers(cohort: str, peers: tuple[str, ...]) -> list[Peer]:
    return [time_peer(peer, cohort, PEERS[peer] if cohort.split("-")[0] in LARGE else TREES) for peer in peers]


def report() -> None:
    predicted = []
    header("train, s", "fastest peer", *LEVELS, "peak MB", "leanest peer", "concordance")
    for cohort in COHORTS:
        peers = time_peers(cohort, CHOSEN)
        row(*training_row(cohort, peers))
        if cohort in PREDICTED:
            predicted.append(predicting_row(cohort, peers))
    row(*training_row("treadmill-competing", time_peers("treadmill-competing", ("rftvc", "comprisk")), COMPETING))
    header("rows a second", "fastest peer", "`predict`", "at 150 times", "`predict-batch`", "with SQLite")
    for cells in predicted:
        row(*cells)
