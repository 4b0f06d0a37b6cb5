"""The learned function with its uncertainty, along one input at a time."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tsmissing.plots import canvas

if TYPE_CHECKING:
    from tsmissing.api.fit import Fit

POINTS, MOST_DOTS = 60, 1500
MOST_INPUTS, MOST_VARIED = 3, 40  # the strongest few are drawn, of the first that are tried
LEAST_EFFECT = 0.15  # beside the strongest input's
MOST_OUTPUTS = 4


def draw_function(fit: "Fit", ax: Any) -> Any:
    """Rows are states, and columns the inputs that move them most, the others at their medians.

    Dots are readings less what the other inputs explain, unless a season or trend hides f.
    """
    problem, structure = fit._problem, fit._problem.structure
    pasts, covariates, following, read = _visited(fit)
    inputs = np.hstack([pasts.reshape(len(pasts), -1), covariates])
    names = [f"{canvas.text_of(n)}, lag {lag}" for lag in structure.lags for n in problem.names]
    names += list(map(canvas.text_of, fit._record.covariates.names))

    def f(rows: np.ndarray) -> np.ndarray:
        past, driving = np.split(rows, [pasts[0].size], 1)
        past = past.reshape(-1, *pasts.shape[1:])
        return fit.transition(past, driving if driving.size else None)[..., :MOST_OUTPUTS]

    def along(column: int, values: np.ndarray) -> np.ndarray:
        rows = np.tile(np.median(inputs, 0), (len(values), 1))
        rows[:, column] = values
        return rows

    count = min(inputs.shape[1], MOST_VARIED)
    grids = np.linspace(inputs.min(0), inputs.max(0), POINTS).T[:count]
    curves = np.stack([f(along(i, grid)) for i, grid in enumerate(grids)], 1)
    low, middle, high = np.quantile(curves, [0.05, 0.5, 0.95], axis=0)  # (inputs, points, states)
    shown = _strongest_inputs(middle)

    rows, columns = middle.shape[2], len(shown)
    size = (max(2 + 3 * columns, 6), 1 + 3.2 * rows)
    ax, panels = canvas.panels(ax, rows * columns, size, nrows=rows, ncols=columns, sharey="row")
    plain = not (problem.calendar.periods or problem.calendar.trend)
    if dotted := plain and read.any():
        residuals = following[:, :MOST_OUTPUTS] - np.median(f(inputs), 0)
    for at, axes in enumerate(panels):
        state, i = at // columns, shown[at % columns]
        grid, curve = grids[i], middle[i, :, state]
        if dotted:
            dots = np.interp(inputs[:, i], grid, curve) + residuals[:, state]
            label = "readings" if count == 1 else "readings, less the other inputs' effect"
            axes.plot(inputs[read, i], dots[read], ".", color="0.35", ms=4.5, mew=0, label=label)
        else:
            rug: Any = {"transform": axes.get_xaxis_transform(), "color": "0.45", "alpha": 0.4}
            axes.plot(inputs[:, i], np.full(len(inputs), 0.015), "|", ms=6, **rug)
        band = low[i, :, state], high[i, :, state]
        axes.fill_between(grid, *band, color=canvas.DRAWN, alpha=0.3, lw=0, label="90% interval")
        axes.plot(grid, curve, color=canvas.DRAWN, label="f")
        axes.set_xlabel(names[i])
        if not at % columns:
            rest = "" if plain else ",\nwithout season or trend"
            axes.set_ylabel(f"next {canvas.text_of(problem.names[state])}{rest}")
    canvas.legend_above(panels[0])
    return ax


def _strongest_inputs(curves: np.ndarray) -> np.ndarray:
    """Those that move some state most, in their own order. `curves` is (inputs, points, states)."""
    effect = np.ptp(curves, axis=1)
    effect = (effect / np.maximum(effect.max(0), 1e-300)).max(1)
    strongest = np.argsort(-effect, kind="stable")[:MOST_INPUTS]
    return np.sort(strongest[effect[strongest] >= LEAST_EFFECT * effect.max()])


def _visited(fit: "Fit") -> tuple[np.ndarray, ...]:
    """Pasts and covariates along one drawn path, as `transition` takes them; the states that
    followed; and whether the readings among all those were made."""
    problem, structure = fit._problem, fit._problem.structure
    record, count = problem.informative(fit._record), structure.covariates
    path = problem.guess(record)
    path[problem.unknown(record)] = fit._posterior.states[0, -1]
    units, states = problem.units, np.arange(structure.states)
    level = units.centre * units.slope.any() / units.unit  # with a trend, departures from its line
    values = problem.restore(path[:, count:] - level, np.zeros(1), states)
    ends = np.array([(t.low, t.high) for t in problem.transforms]).T
    margin = 1e-6 * np.maximum(np.ptp(values, axis=0), 1e-6)
    values = np.clip(values, ends[0] + margin, ends[1] - margin)

    steps = np.arange(min(structure.order, len(path) - 1), len(path))
    steps = steps[:: 1 + len(steps) // MOST_DOTS]
    before = np.maximum(steps[:, None] - structure.lags, 0)
    covariates = problem.covariates.decode(path[steps, :count], np.arange(count))
    seen = np.asarray(record.table.observed.all(1))
    return values[before], covariates, values[steps], seen[steps] & seen[before[:, 0]]
