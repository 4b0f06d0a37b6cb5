"""What in the readings themselves should temper trust in an answer."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsmissing.api.problem import Problem
from tsmissing.data.readings import Record

FAR_OUTSIDE = 0.5  # times the training range
EXTREME = 0.2  # the share of readings at each end
FEWEST_GAPS, CLUSTERED_SHARE, CLUSTERED_SIGNIFICANCE = 5, 0.45, 3.5


def spikes(record: Record, problem: Problem) -> Iterator[str]:
    table = record.table
    found = table.observed & ~problem.despiked(record).table.observed
    for i in np.flatnonzero(found.any(0)).tolist():
        times = ", ".join(map(str, table.index[found[:, i]][-5:]))
        yield (
            f"In {table.describe(i)}, a lone spike was kept from the dynamics at {times}"
            f"{' and earlier' * int(found[:, i].sum() > 5)}. Results still return the reading. "
            "If such leaps are real, use Model(spikes=False)."
        )


def gaps_at_extremes(record: Record) -> Iterator[str]:
    """Judged by the readings on either side of each gap, which alone can hint at what it hides."""
    table = record.table
    ranks = pd.DataFrame(table.values).rank(pct=True)
    beside = ((ranks.ffill() + ranks.bfill()) / 2).to_numpy()
    opens = np.diff(record.informed.astype(int), axis=0, prepend=0) == -1
    for i in range(len(table.names)):
        own = beside[opens[:, i] & np.isfinite(beside[:, i]), i]
        for end, near in (("highest", own > 1 - EXTREME), ("lowest", own < EXTREME)):
            if len(own) < FEWEST_GAPS:
                continue
            error = np.sqrt(EXTREME * (1 - EXTREME) / len(own))
            if near.mean() > max(CLUSTERED_SHARE, EXTREME + CLUSTERED_SIGNIFICANCE * error):
                yield (
                    f"The gaps in {table.describe(i)} cluster at extreme values: {near.mean():.0%} "
                    f"lie among its {end} readings. If values went missing for being extreme, the "
                    "filled ones are too mild. Give such gaps a bound with Readings."
                )


def far_outside(training: Record, history: Record, problem: Problem) -> Iterator[str]:
    """A trend is expected to leave the range in time, so with one the range grows with time."""
    old, new = training.table, history.table
    low, high = np.nanmin(old.values, 0), np.nanmax(old.values, 0)
    travel = np.maximum(new.times - old.stop, 0)[:, None] / len(old.values)
    room = (high - low) * (FAR_OUTSIDE + 3 * travel * bool(problem.calendar.trend))
    outside = (new.values < low - room) | (new.values > high + room)
    for i in np.flatnonzero(outside.any(0)).tolist():
        last = np.flatnonzero(outside[:, i])[-1]
        yield (
            f"The history of {new.describe(i)} lies far outside the training range of {low[i]:.4g} "
            f"to {high[i]:.4g}: it is {new.values[last, i]:.4g} at {new.index[last]}. What was "
            "learned may not hold there, so fit again if the change is real."
        )
