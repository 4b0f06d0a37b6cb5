"""A backtest's scores against the horizon."""

from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tsmissing.plots.canvas import READING, SERIES, panels, percent, text_of

AXIS_NAMES = {"forecast": "steps ahead", "gaps": "steps into a gap"}


def draw_backtest(scores: pd.DataFrame, level: float, ax: Any) -> Any:
    """A row for each variable: CRPS and coverage, of forecasts and then of filled gaps."""
    variables, methods = scores["variable"].unique(), list(scores["method"].unique())
    size = (12, 0.6 + 2.8 * len(variables))
    ax, axes = panels(ax, 4 * len(variables), size, nrows=len(variables), ncols=4)
    wanted = [(v, t, m) for v in variables for t in AXIS_NAMES for m in ("crps", "coverage")]
    lines = {}
    for panel, (variable, task, measure) in zip(axes, wanted, strict=True):
        own = scores[(scores["variable"] == variable) & (scores["task"] == task)]
        for method, rows in own.groupby("method", sort=False):
            style = {"color": SERIES[methods.index(method)], "lw": 1 + (method == methods[0])}
            lines[method] = panel.plot(rows["horizon"], rows[measure], ".-", **style)[0]
        panel.set(xlabel=AXIS_NAMES[task], ylabel=f"CRPS of {text_of(variable)}", ylim=0)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if measure == "coverage":
            panel.axhline(level, color=READING, lw=0.7, ls="--")
            panel.set(ylabel=f"within the {percent(level)} interval", ylim=(0, 1.03))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
    axes[0].figure.legend(lines.values(), lines, loc="outside upper center", ncols=5, frameon=False)
    return ax
