"""The picture of a prediction."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsmissing.data.table import Table
from tsmissing.errors import InputError

if TYPE_CHECKING:
    from tsmissing.api.prediction import Prediction

READING, DRAWN = "0.25", "#d55e00"


def draw(
    prediction: "Prediction", table: Table, context: Table | None, level: float, ax: Axes | None
) -> Any:
    """A forecast (which has a `context`) as a fan after the latest readings; gaps as bars."""
    count = len(table.names)
    if ax is None:
        size = (10, 1.5 + 2.5 * count)
        ax = plt.subplots(count, sharex=True, figsize=size, layout="constrained")[1]
    if np.size(ax) != count:  # type: ignore[arg-type]
        raise InputError(f"ax must hold one axes for each of the {count} variables.")
    times = _plottable(prediction.index)
    summaries = prediction.mean, *prediction.interval(level)
    means, lowers, uppers = (np.reshape(np.asarray(s), (-1, count)).T for s in summaries)
    readings, reading_times = table.values, times
    if context is not None:
        shown = max(3 * (table.stop - context.stop), 100)
        readings, reading_times = context.values[-shown:], _plottable(context.index[-shown:])

    panels = zip(np.ravel(ax), table.names, readings.T, means, lowers, uppers, strict=True)  # type: ignore[arg-type]
    for axes, name, values, mean, lower, upper in panels:
        axes.plot(reading_times, values, ".-", color=READING, ms=2.5, lw=0.6, label="readings")
        drawn, band = upper > lower, f"{100 * level:g}% interval"
        if context is not None or (drawn.all() and len(drawn) > 1):
            axes.fill_between(times, lower, upper, color=DRAWN, alpha=0.25, lw=0, label=band)
            axes.plot(times, mean, ".-" if len(times) < 30 else "-", color=DRAWN, label="mean")
        elif drawn.any():
            axes.vlines(times[drawn], lower[drawn], upper[drawn], DRAWN, alpha=0.5, label=band)
            axes.plot(times[drawn], mean[drawn], ".", color=DRAWN, ms=3, label="filled")
        axes.set_ylabel("" if name is None else str(name), parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    np.ravel(ax)[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)  # type: ignore[arg-type]
    return ax


def _plottable(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.TimedeltaIndex):
        return index.total_seconds()
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
