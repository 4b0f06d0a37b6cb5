"""How often intervals hold the truth, against how often they claim to."""

from typing import Any

import numpy as np
from scipy.special import bdtrik

from tsmissing.plots import canvas

LEVELS = np.linspace(0.05, 0.95, 19)


def draw_calibration(samples: np.ndarray, truth: np.ndarray, ax: Any) -> Any:
    """`samples` is (draws, values)."""
    ax, (axes,) = canvas.panels(ax, 1, (5, 5))
    count = len(truth)
    # A value that ties with draws, as a count does, is held by an interval only in part.
    below, upto = np.mean(samples < truth, 0), np.mean(samples <= truth, 0)
    low, high = (1 - LEVELS[:, None]) / 2, (1 + LEVELS[:, None]) / 2
    overlap = np.clip(np.minimum(upto, high) - np.maximum(below, low), 0, None)
    tied = overlap / np.maximum(upto - below, 1e-12)
    held = np.where(upto > below, tied, (low <= below) & (below <= high)).mean(1)

    chance = (np.ceil(bdtrik(p, count, LEVELS)) / count for p in (0.025, 0.975))
    label = "95% range if calibrated\n(for independent values)"
    axes.fill_between(LEVELS, *chance, color="0.88", lw=0, label=label)
    axes.plot([0, 1], [0, 1], color="0.5", lw=0.8)
    axes.plot(LEVELS, held, "o-", color=canvas.DRAWN, ms=4, label=f"{count:,} values")
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set(xlabel="level of the interval", ylabel="share of true values inside it")
    axes.legend(loc="upper left", frameon=False)
    return ax
