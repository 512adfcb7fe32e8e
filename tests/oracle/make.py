#!/usr/bin/env python3
"""Write sksurv.json: the time-dependent AUC and the CRPS of made-up predictions. Run it from the project's root."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sksurv.metrics import cumulative_dynamic_auc, integrated_brier_score
from sksurv.util import Surv

veteran = pd.read_csv("tests/data/veteran.csv")
# scikit-survival weights an event by the censoring at its own time, not just before it. Without ties that is the same.
outcomes = Surv.from_arrays(veteran.status == 1, veteran.time + 0.5 * (veteran.status == 0))
risk = ((100 - veteran.karno) / 50 + (veteran.age > 62) / 4).to_numpy()
times = np.array([1, 25, 50, 100, 200, 300])
values = {
    "time": times.tolist(),
    "auc": cumulative_dynamic_auc(outcomes, outcomes, risk, times)[0].tolist(),
    "crps": integrated_brier_score(outcomes, outcomes, np.exp(-np.outer(np.exp(risk), times / 300)), times),
}
Path("tests/oracle/sksurv.json").write_text(json.dumps(values, indent=2) + "\n")
