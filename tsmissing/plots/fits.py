"""The pictures of a fit, by name."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tsmissing.data.readings import Readings
from tsmissing.errors import InputError
from tsmissing.plots import canvas
from tsmissing.plots.function import draw_function
from tsmissing.plots.gaps import draw_gaps

if TYPE_CHECKING:
    from tsmissing.api.fit import Fit

MOST_TRACES = 8
CALIBRATION_DRAWS = 256
HIDDEN_SHARE, MOST_HIDDEN = 0.15, 400  # of the readings, to test the intervals on


def draw_fit(fit: "Fit", kind: str, ax: Any) -> Any:
    if kind not in KINDS:
        raise InputError(f"kind must be one of {list(KINDS)}, not {kind!r}.")
    return KINDS[kind](fit, ax)


def _relevance(fit: "Fit", ax: Any) -> Any:
    """The learned scale of each input's weights: its median and 90% interval."""
    found = [fit.posterior[k] for k in ("relevance", "covariate_relevance") if k in fit.posterior]
    if not found:
        raise InputError("Only Net and Linear dynamics learn how relevant each lag is.")
    ax, panels = canvas.panels(ax, len(found), (7, 0.5 + 3 * len(found)))
    for axes, draws in zip(panels, found, strict=True):
        axis, steps = draws.dims[2], draws[draws.dims[2]].values
        names = draws[draws.dims[3]].values if draws.ndim > 3 else [None]
        flat = draws.values.reshape(-1, len(steps), len(names))
        low, middle, high = np.quantile(flat, [0.05, 0.5, 0.95], axis=0)
        width, bars = 0.8 / len(names), []
        for i, name in enumerate(names):
            places = np.arange(len(steps)) - 0.4 + (i + 0.5) * width
            colour = canvas.SERIES[i % len(canvas.SERIES)]
            bars.append(axes.bar(places, middle[:, i], width, color=colour))
            bars[-1].set_label(f" {canvas.text_of(name)}")  # a leading "_" would hide it
            axes.vlines(places, low[:, i], high[:, i], canvas.READING, lw=1)
        every = 1 + len(steps) // 20
        axes.set_xticks(range(0, len(steps), every), steps[::every])
        axes.set(xlabel=f"{axis} (steps)", ylabel="relevance (median, 90% interval)")
        if names[0] is not None:
            canvas.legend_above(axes, bars)
    return ax


def _traces(fit: "Fit", ax: Any) -> Any:
    """Each chain's draws of the scales and params, and of the first unknown value."""
    rows = []
    for name, draws in fit.posterior.data_vars.items():
        most = 1 if name in ("unknown_value", "relevance", "covariate_relevance") else None
        for index in list(np.ndindex(draws.shape[2:]))[:most]:
            values, labels = draws.values[:, :, *index], draws[:, :, *index].coords
            of = [_coordinate(str(axis), c.item()) for axis, c in labels.items() if not c.ndim]
            repeated = name == "noise_correlation" and index[0] >= index[1]
            if np.ptp(values) > 0 and not repeated:
                title = canvas.text_of(name).replace("_", " ")
                rows.append((f"{title}\n{', '.join(of or map(str, index))}".strip(), values))
    if not rows:
        raise InputError("This fit has no draws that vary, and so no traces. Fit with Bayes().")
    rows = rows[:MOST_TRACES]
    ax, panels = canvas.panels(ax, len(rows), (9, 0.8 + 1.4 * len(rows)), sharex=True)
    for axes, (label, chains) in zip(panels, rows, strict=True):
        for i, chain in enumerate(chains):
            colour = canvas.SERIES[i % len(canvas.SERIES)]
            axes.plot(chain, color=colour, lw=0.5, alpha=0.7, label=f"chain {i + 1}")
        axes.set_ylabel(label, fontsize="small")
    panels[-1].set_xlabel("draw")
    if len(rows[0][1]) <= len(canvas.SERIES):
        canvas.legend_above(panels[0])
    return ax


def _coordinate(axis: str, label: Any) -> str:
    counted = axis in ("lag", "delay", "unknown_step")
    return f"{axis.removeprefix('unknown_')} {label}" if counted else canvas.text_of(label)


def _calibration(fit: "Fit", ax: Any) -> Any:
    """Hide some readings, fill them with the weights as they are, and score the intervals."""
    record, rng = fit._record, np.random.default_rng(0)
    table, read = record.table, np.flatnonzero(record.table.observed)
    count = min(int(HIDDEN_SHARE * len(read)), MOST_HIDDEN)
    if not count:
        raise InputError("There are too few readings to hide any. Use a longer series.")
    values = table.values.copy()
    values.flat[rng.choice(read, count, replace=False)] = np.nan
    parts = values, record.errors.values, record.lower.values, record.upper.values
    history = Readings(*(table.label(part, table.index) for part in parts))
    truth = table.label(table.values, table.index)
    return fit.impute(history, draws=CALIBRATION_DRAWS).plot_calibration(truth, ax)


KINDS: dict[str, Callable[["Fit", Any], Any]] = {
    "filled": lambda fit, ax: fit.impute().plot(ax=ax),
    "gaps": lambda fit, ax: draw_gaps(fit._record, ax),
    "function": draw_function,
    "relevance": _relevance,
    "calibration": _calibration,
    "traces": _traces,
}
