"""What each option of a default model costs, on the treadmill cohort. No peer has most of them."""

from .tables import header, row, with_ratio
from .timing import COMPETING, OUTCOME, ours

TRAINING = {
    "no option": ("treadmill", ""),
    "a fifth of the values missing": ("treadmill-gaps", ""),
    "a competing event": ("treadmill-competing", COMPETING),
    "`--weights`": ("treadmill-design", "--weights weight --ignore entry,centre"),
    "`--entry`": ("treadmill-design", "--entry entry --ignore weight,centre"),
    "`--cluster`": ("treadmill-design", "--cluster centre --ignore weight,entry"),
}
ON_THE_PLAIN_MODEL = {
    "`predict --interval`": "predict plain.rf treadmill-test.csv --interval",
    "`predict --from`": "predict plain.rf treadmill-test.csv --from 1 --times 3,5",
    "`predict --explain`, 418 rows": "predict plain.rf few.csv --explain",
    "`evaluate --against`": "evaluate plain.rf treadmill-test.csv --against other.rf",
    "`evaluate --by`, 200 centres": "evaluate plain.rf treadmill-design.csv --by centre --predictions p.csv",
    "`recalibrate`": "recalibrate plain.rf treadmill-test.csv --out site.rf",
    "`cox --splines`": f"cox treadmill.csv {OUTCOME} --splines",
}


def report() -> None:
    header("seconds", "`train --no-calibration`", "`train`", "`predict`, 23,701 rows")
    for label, (cohort, flags) in TRAINING.items():
        line = f"train {cohort}.csv {OUTCOME} {flags} --out other.rf"
        plain, default = (ours(f"{line} {more}", 3).seconds for more in ("--no-calibration", ""))
        start = "--from 1 --times 3,5" if "--entry" in flags else ""
        row(
            label,
            plain,
            with_ratio(default, default / plain),
            ours(f"predict other.rf {cohort}.csv {start}", 3).seconds,
        )
    ours(f"train treadmill.csv {OUTCOME} --out plain.rf")
    with open("treadmill-test.csv") as source, open("few.csv", "w") as few:
        few.writelines(next(source) for _ in range(419))
    header("on the plain model", "seconds")
    for label, line in ON_THE_PLAIN_MODEL.items():
        row(label, ours(line).seconds)
