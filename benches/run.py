#!/usr/bin/env python3
"""Time every command and route beside the peers, and print Markdown tables.

Needs the release binary, wrk, GNU time, and what peers/install installs on the PATH.
"""

import argparse
import os
from pathlib import Path

from parts import accuracy, cohorts, commands, options, regression, routes, scale, serving, training

PARTS = {
    part.__name__.removeprefix("parts."): part.report
    for part in (accuracy, training, serving, routes, commands, options, regression, scale)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the work")
    parser.add_argument("cohorts", type=Path, help="a folder of the public cohorts")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=200, help="of the simulated cohorts")
    args = parser.parse_args()
    public, work = args.cohorts.resolve(), args.folder / f"seed-{args.seed}"
    work.mkdir(parents=True, exist_ok=True)
    os.chdir(work)
    cohorts.prepare(public, args.seed)
    for name in args.only:
        PARTS[name]()


if __name__ == "__main__":
    main()
