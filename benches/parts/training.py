"""Training, memory, model size and batch prediction at matched settings, against the best peer at each."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from .client import LOGS, median_ms, serve, server
from .cohorts import PUBLIC, patients
from .tables import header, row, text
from .timing import BENCHES, MATCHED, OUTCOME, ours, run

TREES = 1000
PEERS = ("rftvc", "comprisk", "sksurv", "ranger-extra", "rfsrc")
# The trees that each peer grows. With fewer than 1,000, its times and file are scaled, and its memory is a lower bound.
GROWN = {
    "ecg": (1000, 1000, 10, 100, 10),
    "treadmill": (1000, 1000, 100, 100, 20),
    "peakvo2": (1000, 1000, 1000, 1000, 200),
    "support2": (1000, 1000, 200, 200, 20),
    "rotterdam": (1000, 1000, 1000, 1000, 200),
}
FORMS = {"rftvc": "-numeric", "comprisk": "-filled", "sksurv": "-numeric", "ranger-extra": "-filled", "rfsrc": ""}
BATCH = 2000


@dataclass
class Peer:
    name: str
    seconds: float
    megabytes: float
    rows_per_second: float
    file_megabytes: float
    concordance: float


def time_peer(peer: str, cohort: str, trees: int) -> Peer:
    train, test = (f"{cohort}{FORMS[peer]}",) * 2 if cohort in PUBLIC else (cohort, f"{cohort}-test")
    is_r = peer in ("ranger-extra", "rfsrc")
    script = (
        ("Rscript", BENCHES / "peers/forests.R") if is_r else (sys.executable, BENCHES / "peers/forests.py", "time")
    )
    done = run(*script, peer, f"{train}.csv", f"{test}.csv", trees)
    found, scale = json.loads(done.out), TREES / trees
    name = peer.removesuffix("-extra") + ("" if trees == TREES else "†")
    rate = found["rows_per_s"] / scale
    return Peer(name, found["train_s"] * scale, done.megabytes, rate, found["model_mb"] * scale, found["c_index"])


def training_row(cohort: str, peers: list[Peer]) -> list[object]:
    trained = ours(f"train {cohort}.csv {OUTCOME} {MATCHED} --out matched.rf", 5)
    fastest, leanest = min(peers, key=lambda peer: peer.seconds), min(peers, key=lambda peer: peer.megabytes)
    ranger = peers[PEERS.index("ranger-extra")]
    concordances = ""
    if cohort not in PUBLIC:
        own = json.loads(ours(f"evaluate matched.rf {cohort}-test.csv --json").out)["concordance"]
        concordances = f"{own:.4f}; {fastest.concordance:.4f}"
    return [
        *(cohort, trained.seconds, f"{fastest.name} {text(fastest.seconds)}", fastest.seconds / trained.seconds),
        *(trained.megabytes, f"{leanest.name} {text(leanest.megabytes)}"),
        *(Path("matched.rf").stat().st_size / 1e6, f"{ranger.name} {text(ranger.file_megabytes)}", concordances),
    ]


def predicting_row(cohort: str, peers: list[Peer]) -> list[object]:
    fastest = max(peers, key=lambda peer: peer.rows_per_second)
    times = np.linspace(0, pd.read_csv(f"{cohort}.csv", usecols=["time"]).time.quantile(0.99), 150).round(3)
    rates = []
    for flags in ("", f"--times {','.join(map(str, times))}"):
        predicted = ours(f"predict matched.rf {cohort}-test.csv {flags}", 7)
        rates.append((predicted.out.count("\n") - 1) / predicted.seconds)
    body = {"patients": patients(f"{cohort}-test", BATCH)}
    for log in LOGS.values():
        with server("/readyz", *serve("matched.rf", *log)):
            rates.append(1000 * BATCH / median_ms("/v1/models/matched/predict-batch", body))
    cells = (f"{text(rate)} ({rate / fastest.rows_per_second:.1f}x)" for rate in rates)
    return [cohort, f"{fastest.name} {text(fastest.rows_per_second)}", *cells]


def report() -> None:
    header("cohort", "peer", "train, s", "peak MB", "rows a second", "model, MB")
    trained, predicted = [], []
    for cohort, grown in GROWN.items():
        peers = [time_peer(peer, cohort, trees) for peer, trees in zip(PEERS, grown, strict=True)]
        for peer in peers:
            row(cohort, peer.name, peer.seconds, peer.megabytes, peer.rows_per_second, peer.file_megabytes)
        trained.append(training_row(cohort, peers))
        predicted.append(predicting_row(cohort, peers))
    header(
        "cohort", "train, s", "fastest peer", "ratio", "peak MB", "leanest peer", "model, MB", "ranger", "concordance"
    )
    for cells in trained:
        row(*cells)
    header("rows a second", "fastest peer", "`predict`", "at 150 times", "`predict-batch`", "with SQLite")
    for cells in predicted:
        row(*cells)
