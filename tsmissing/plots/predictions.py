"""A forecast as a fan, and filled gaps marked apart from readings."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from tsmissing.data.table import Table
from tsmissing.plots import canvas
from tsmissing.plots.canvas import DRAWN

if TYPE_CHECKING:
    from tsmissing.api.prediction import Prediction

INNER_LEVEL = 0.5
LONGEST_BARRED_GAP = 3  # steps; longer gaps get a band


def draw_prediction(
    prediction: "Prediction", table: Table, context: Table | None, level: float, ax: Any
) -> Any:
    """A forecast has a `context`, whose latest readings come before it."""
    count, kept = len(table.names), table.columns.get_indexer(table.names)
    ax, panels = canvas.panels(ax, count, (10, 1.5 + 2.5 * count), sharex=True)

    def by_variable(summary: Any) -> np.ndarray:
        return np.reshape(np.asarray(summary), (len(table.values), -1)).T[kept]

    levels = [level, INNER_LEVEL] if level > INNER_LEVEL else [level]
    bands = {p: np.stack([by_variable(end) for end in prediction.interval(p)], 1) for p in levels}
    times, means = canvas.plottable(prediction.index), by_variable(prediction.mean)
    readings, reading_times = table.values, times
    if context is not None:
        shown = max(3 * (table.stop - context.stop), 100)
        readings, reading_times = context.values[-shown:], canvas.plottable(context.index[-shown:])

    for i, axes in enumerate(panels):
        if not np.isnan(readings[:, i]).all():
            canvas.draw_readings(axes, reading_times, readings[:, i])
        own = {p: band[i] for p, band in bands.items()}
        uncertain = own[level][1] > own[level][0]
        if context is not None or (uncertain.all() and len(times) > 1):
            _fan(axes, times, means[i], own)
        else:
            _fills(axes, times, means[i], own[level], table.gap_lengths()[:, i], level)
        axes.set_ylabel(canvas.text_of(table.names[i]))
    canvas.label_time(panels[-1], prediction.index)
    by_label: dict[str, Any] = {}
    for axes in panels:
        handles, labels = axes.get_legend_handles_labels()
        by_label.update(zip(labels, handles, strict=True))
    canvas.legend_above(panels[0], list(by_label.values()))
    return ax


def _fan(axes: Axes, times: np.ndarray, mean: np.ndarray, bands: dict[float, np.ndarray]) -> None:
    for alpha, (level, (lower, upper)) in zip((0.2, 0.35), bands.items(), strict=False):
        style: Any = {"color": DRAWN, "alpha": alpha, "label": f"{canvas.percent(level)} interval"}
        if len(times) > 1:
            axes.fill_between(times, lower, upper, lw=0, **style)
        else:
            axes.vlines(times, lower, upper, lw=6, **style)
    axes.plot(times, mean, ".-" if len(times) < 30 else "-", color=DRAWN, lw=1.3, label="mean")


def _fills(
    axes: Axes,
    times: np.ndarray,
    mean: np.ndarray,
    band: np.ndarray,
    gaps: np.ndarray,
    level: float,
) -> None:
    filled, (lower, upper) = (gaps > 0) & ~np.isnan(mean), band
    if not filled.any():
        return
    banded = filled & (gaps > LONGEST_BARRED_GAP)
    barred, label = filled & ~banded, f"{canvas.percent(level)} interval"
    if barred.any():
        axes.vlines(times[barred], lower[barred], upper[barred], DRAWN, alpha=0.4, label=label)
    if banded.any():
        banded = np.convolve(banded, np.ones(3), "same") > 0  # out to the readings beside it
        axes.fill_between(times, lower, upper, banded, color=DRAWN, alpha=0.25, lw=0, label=label)
    size = 3.5 if len(times) < 400 else 2.5 if len(times) < 2000 else 1.5
    axes.plot(times[filled], mean[filled], "D", color=DRAWN, ms=size, mew=0, label="filled")
