"""The map of a record's gaps."""

from typing import Any

import numpy as np
from matplotlib.patches import Patch

from tsmissing.data.readings import Record
from tsmissing.plots import canvas

KINDS = {"read": "0.85", "missing": canvas.DRAWN, "censored": canvas.BOUNDED}
MOST_COLUMNS = 2000  # of the map; a longer record shows the share that is missing in each


def draw_gaps(record: Record, ax: Any) -> Any:
    """A panel for each variable's readings, and below them a strip for each that marks its gaps."""
    table, count = record.table, len(record.table.names)
    heights = [1.8] * count + [0.3 + 0.25 * count]
    size = (10, 0.9 + sum(heights))
    ax, (*lines, strips) = canvas.panels(ax, count + 1, size, sharex=True, height_ratios=heights)
    times = canvas.plottable(table.index)
    for axes, name, values in zip(lines, table.names, table.values.T, strict=True):
        canvas.draw_readings(axes, times, values)
        axes.set_ylabel(canvas.text_of(name))

    around = canvas.plottable(table.grid.labels(table.start - 1, table.stop + 1))
    cuts = np.unique(np.linspace(0, len(times), MOST_COLUMNS + 1).astype(int))
    edges = (around[:-1] + np.diff(around) / 2)[cuts]
    marked = [np.ones_like(table.observed), ~table.observed, record.informed & ~table.observed]
    for cells, colour in zip(marked, KINDS.values(), strict=True):
        shares = np.add.reduceat(cells, cuts[:-1], dtype=float) / np.diff(cuts)[:, None]
        for row, share in enumerate(shares.T):
            top = row + 0.4 - 0.8 * np.append(share, share[-1])
            strips.fill_between(edges, row + 0.4, top, step="post", color=colour, lw=0)
    missing = zip(table.names, np.mean(~table.observed, 0), strict=True)
    names = [f"{canvas.text_of(name)}\n{share:.1%} missing" for name, share in missing]
    strips.set_yticks(range(count), names, fontsize="small")
    strips.set_ylim(count - 0.5, -0.5)
    canvas.label_time(strips, table.index)
    shown = zip(KINDS.items(), marked, strict=True)
    canvas.legend_above(lines[0], [Patch(color=c, label=k) for (k, c), m in shown if m.any()])
    return ax
