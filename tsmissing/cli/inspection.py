"""What was read, for programs and in words."""

from typing import Any

import numpy as np
import pandas as pd

from tsmissing.cli.outputs import iso_times
from tsmissing.data.readings import Record
from tsmissing.data.table import Table


def facts(record: Record) -> dict[str, Any]:
    table = record.table
    ends = table.grid.labels(table.stop - 1, table.stop + 1)
    times = iso_times(table.grid.labels(table.start, table.start + 1).append(ends), dates=False)
    censored = np.sum(record.informed & ~table.observed, 0)
    found = {
        "rows": len(table.values),
        **dict(zip(("first", "last", "next"), map(str, times.tolist()), strict=True)),
        "spacing": table.grid.describe(),
        "variables": _variables(table, censored),
    }
    if len(record.covariates.names):
        found["covariates"] = _variables(record.covariates, np.zeros(len(record.covariates.names)))
    return found | {"notices": list(table.notices)}


def in_words(facts: dict[str, Any]) -> str:
    covariates = {f"{name} (covariate)": v for name, v in facts.get("covariates", {}).items()}
    table = pd.DataFrame.from_dict(facts["variables"] | covariates, orient="index")
    lines = [
        "{rows:,} rows, {spacing}, from {first} to {last}. The next is {next}.".format(**facts),
        table.rename(columns=lambda name: name.replace("_", " ")).to_string(),
        *(f"Notice: {notice}" for notice in facts["notices"]),
    ]
    return "\n".join(lines)


def _variables(table: Table, censored: np.ndarray) -> dict[str, dict[str, Any]]:
    found = {}
    columns = zip(table.names, table.values.T, table.gap_lengths().T, censored, strict=True)
    for name, values, lengths, bounded in columns:
        gap = lengths > 0
        read = values[~gap]
        scale = 2.0 ** np.ceil(np.log2(len(values)))  # exact, and no sum can overflow
        summary = (np.mean(read / scale) * scale, read.min(), read.max()) if len(read) else None
        found[str(name)] = {
            "missing": int(gap.sum()),
            "censored": int(bounded),
            "gaps": int(np.sum(np.diff(gap.astype(int), prepend=0) == 1)),
            "longest_gap": int(lengths.max()),
            **dict(zip(("mean", "min", "max"), summary or [None] * 3, strict=True)),
        }
    return found
