"""Running a program against the clock."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

BENCHES = Path(__file__).resolve().parent.parent
BINARY = os.environ.get("RISKFOREST", str(BENCHES.parent / "target/release/riskforest"))
OUTCOME = "--time time --event status"
COMPETING = "--event-value 1 --competing-value 2"
MATCHED = "--trees 1000 --min-leaf-rows 15 --min-leaf-events 1 --no-calibration"
# Many servers have no AVX-512, so every figure is for AVX2, and the main ones also for the widest vectors here.
LEVELS = ("avx2", "widest")


@dataclass
class Run:
    seconds: float
    megabytes: float
    out: str


def vectors(level: str) -> tuple[str, ...]:
    """What goes before a command to cap its vector instructions."""
    return ("env", f"RISKFOREST_VECTORS={level}")


def run(*words: object) -> Run:
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *map(str, words)], capture_output=True, check=False)
    seconds, errors = time.perf_counter() - start, done.stderr.decode()
    # By chance a simulated outlier can look like a code for a gap. The advice is followed, as a user would.
    if done.returncode and "--keep" not in words and (outliers := re.findall(r"pass --keep (\w+)", errors)):
        return run(*words, "--keep", ",".join(outliers))
    if done.returncode and "rows were refused" not in errors:
        sys.exit(f"{words} failed: {errors}")
    return Run(seconds, int(errors.split()[-1]) / 1024, done.stdout.decode())


def ours(line: str, repeats: int = 1, level: str = "avx2") -> Run:
    """The median run, from start to exit."""
    runs = sorted((run(*vectors(level), BINARY, *line.split()) for _ in range(repeats)), key=lambda one: one.seconds)
    return runs[repeats // 2]
