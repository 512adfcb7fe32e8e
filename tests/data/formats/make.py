#!/usr/bin/env python3
"""Saves the veteran cohort in each binary format, with labels, dates and a declared missing value.

Run it from this folder. Needs pandas, pyarrow and pyreadstat.
"""

import pandas as pd
import pyreadstat

table = pd.read_csv("../veteran.csv").astype({"age": float})
cell_types = dict(enumerate(sorted(table.celltype.unique()), 1))
table["celltype"] = table.celltype.map({name: code for code, name in cell_types.items()})
entered = pd.Timestamp("1975-03-01") + pd.to_timedelta(table.index * 3, "D")
table["entered"] = entered.date
table["ended"] = pd.Series(entered + pd.to_timedelta(table.time.to_numpy(), "D")).astype("datetime64[ns]")
labels = {"age": "Age in years"}
value_labels = {"celltype": cell_types, "status": {0: "Alive", 1: "Dead"}}

table.loc[0, "age"] = 999
for name in ("veteran.sav", "veteran.zsav"):
    pyreadstat.write_sav(
        table,
        name,
        column_labels=labels,
        variable_value_labels=value_labels,
        missing_ranges={"age": [999]},
        compress=name.endswith("zsav"),
    )
table.loc[0, "age"] = None
for name, version in (("veteran.dta", 15), ("veteran-12.dta", 12)):
    pyreadstat.write_dta(table, name, column_labels=labels, variable_value_labels=value_labels, version=version)
pyreadstat.write_xport(table, "veteran.xpt", column_labels=labels, file_format_version=5)
table["time"] = pd.to_timedelta(table.time, "D").astype("timedelta64[ns]")
table.to_parquet("veteran.parquet", compression="brotli", index=False)
