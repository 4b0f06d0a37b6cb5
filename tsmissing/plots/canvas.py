"""What the pictures share: colours, panels and the time axis. No global style is touched."""

from collections.abc import Hashable
from typing import Any

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsmissing.errors import InputError

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
READING, DRAWN, BOUNDED = "0.25", "#d55e00", "#0072b2"
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def panels(ax: Any, count: int, size: tuple[float, float], **layout: Any) -> tuple[Any, list[Axes]]:
    """The user's axes or new ones, as they are to be returned and as a list."""
    if ax is None:
        layout = {"nrows": count} | layout
        ax = plt.subplots(figsize=size, layout="constrained", **layout)[1]
    if np.size(ax) != count:
        raise InputError(f"ax must hold {count} axes for this picture, not {np.size(ax)}.")
    for axes in np.ravel(ax):
        axes.spines[["top", "right"]].set_visible(False)
    return ax, list(np.ravel(ax))


def text_of(name: Hashable) -> str:
    """A user's name for something, in which dollar signs start no formula."""
    return "value" if name is None else str(name).replace("$", r"\$")


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def legend_above(axes: Axes, handles: list | None = None) -> None:
    place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 5, "frameon": False}
    axes.legend(handles=handles or axes.get_legend_handles_labels()[0], **place)


def plottable(index: pd.Index) -> np.ndarray:
    """Dates as the local clock showed them, and elapsed times in seconds."""
    if isinstance(index, pd.TimedeltaIndex):
        return index.total_seconds().to_numpy()
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return (index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index).to_numpy()


def label_time(axes: Axes, index: pd.Index) -> None:
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        axes.xaxis.set_major_formatter(mdates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
    else:
        name = "seconds" if isinstance(index, pd.TimedeltaIndex) else index.name
        axes.set_xlabel("step" if name is None else text_of(name))


def draw_readings(axes: Axes, times: np.ndarray, values: np.ndarray) -> None:
    """A line that breaks at gaps. Dots are kept where a reading would otherwise not show."""
    seen = np.pad(~np.isnan(values), 1)
    dots = seen[1:-1] & ((len(values) < 400) | ~(seen[:-2] | seen[2:]))
    axes.plot(times, values, ".-", markevery=dots, color=READING, ms=3, lw=0.7, label="readings")
