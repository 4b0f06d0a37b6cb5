"""A fit in words and as labelled arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tsmissing.api.problem import Problem
from tsmissing.data.table import Table
from tsmissing.inference.diagnostics import LEAST_ESS, RHAT_LIMIT
from tsmissing.inference.posterior import Posterior, unknown_cells
from tsmissing.model.structure import is_learned

if TYPE_CHECKING:
    import xarray

VERY_SHORT = 20
UNSETTLED_HISTORY = (
    "The draws of the gaps in history did not converge, so error bars may be too narrow. If it "
    "behaves unlike the training series, fit it instead."
)
RAN_AWAY = (
    "Some paths grew past {:.0f} times the spread of the data and were held there. Trust the "
    "median over the mean, and try trend=True or a shorter horizon."
)


def unconverged(posterior: Posterior) -> str:
    failed = "; ".join(
        f"{name} (R-hat {c.rhat:.2f}, effective size {c.ess:.0f})"
        for name, c in posterior.checks.items()
        if not c.passed
    )
    return (
        f"The chains did not converge in {posterior.sweeps:,} sweeps, so error bars may be wrong: "
        f"{failed}. R-hat should be under {RHAT_LIMIT} and the effective size at least "
        f"{LEAST_ESS}. Try a longer run, such as Bayes(warmup=2000, draws=2000), or a simpler "
        "model: fewer lags, or Linear() dynamics. If the series is positive and spiky, fit its "
        "logarithm."
    )


def notices(
    table: Table, problem: Problem, posterior: Posterior, converged: bool
) -> tuple[str, ...]:
    found = [] if converged else [unconverged(posterior)]
    learns = posterior.params.linear.size or is_learned(problem.structure.noise.scale)
    for variable, count in enumerate(table.observed.sum(0)):
        name = table.describe(variable)
        if problem.constant[variable]:
            found.append(f"Every reading of {name} is the same, so it is taken to be constant.")
        if count < VERY_SHORT and learns:
            found.append(
                f"With only {count} reading{'s' * int(count > 1)}, {name} is very short: the "
                "answer rests largely on the prior."
            )
    return tuple(found)


def dataset(table: Table, problem: Problem, posterior: Posterior) -> "xarray.Dataset":
    import xarray  # slow to import, and most runs never need it

    structure = problem.structure
    arrays: dict[str, tuple] = {
        name: (["variable"], draws) for name, draws in _scales(problem, posterior).items()
    }
    coords: dict[str, Any] = {"variable": table.names.to_numpy()}
    if (relevance := _relevance(problem, posterior)) is not None:
        arrays["relevance"], coords["lag"] = (["lag", "variable"], relevance), list(structure.lags)
    fitted = problem.informative(table)
    rows, variables = np.nonzero(unknown_cells(structure, problem.data(fitted)))
    if len(rows):
        steps = rows + fitted.start
        arrays["unknown_value"] = ["unknown"], problem.restore(posterior.states, steps, variables)
        coords["unknown_step"] = "unknown", steps
        if not table.is_flat:
            coords["unknown_variable"] = "unknown", coords["variable"][variables]
    chains, draws = posterior.states.shape[:2]
    result = xarray.Dataset(
        {name: (("chain", "draw", *dims), values) for name, (dims, values) in arrays.items()},
        {"chain": np.arange(chains), "draw": np.arange(draws), **coords},
    )
    return result.isel(variable=0, drop=True) if table.is_flat else result


def summary(table: Table, problem: Problem, posterior: Posterior, notices: tuple[str, ...]) -> str:
    structure, calendar = problem.structure, problem.calendar
    lags = ", ".join(map(str, structure.lags))
    parts = [f"{type(structure.dynamics).__name__} dynamics on lags {lags}"]
    parts += [f"a season of {period:g} steps" for period in calendar.periods]
    parts += ["a drifting trend"] * bool(calendar.trend)
    parts += [f"{type(structure.noise).__name__} noise"]
    parts += [f"{type(structure.measurement).__name__.lower()} readings"]
    lines = [
        f"Data: {len(table.values):,} steps from {table.index[0]} to {table.index[-1]}, with "
        f"{np.sum(~table.observed):,} of {table.values.size:,} values missing.",
        f"Model: {'; '.join(parts)}.",
    ]
    for name, draws in _scales(problem, posterior).items():
        for variable, column in enumerate(np.moveaxis(draws, -1, 0)):
            low, middle, high = np.quantile(column, [0.05, 0.5, 0.95])
            of = "" if table.is_flat else f" of {table.describe(variable)}"
            interval = f"90% interval {low:.3g} to {high:.3g}" if high > low else "fixed"
            lines.append(f"{name.replace('_', ' ').capitalize()}{of}: {middle:.3g} ({interval}).")
    if (relevance := _relevance(problem, posterior)) is not None:
        by_lag = zip(structure.lags, np.median(relevance, (0, 1)).max(1), strict=True)
        lines.append(f"Relevance by lag: {', '.join(f'{k}: {r:.2f}' for k, r in by_lag)}.")
    chains, draws = posterior.states.shape[:2]
    lines.append(f"Sampling: {chains} chains of {posterior.sweeps:,} sweeps, {draws:,} kept each.")
    lines += [
        f"  {name}: R-hat {c.rhat:.3f}, effective size {c.ess:,.0f} "
        f"({'converged' if c.passed else 'NOT converged'})."
        for name, c in posterior.checks.items()
    ]
    return "\n".join(lines + [f"Notice: {notice}" for notice in notices])


def _scales(problem: Problem, posterior: Posterior) -> dict[str, np.ndarray]:
    structure, params = problem.structure, posterior.params
    unit = problem.units.unit * ~problem.constant
    scales = {"noise_scale": params.noise_scale * unit, **structure.noise.named(params.tail)}
    if not structure.measurement.exact:
        scales["measurement_scale"] = params.measurement_scale * unit
    return scales


def _relevance(problem: Problem, posterior: Posterior) -> np.ndarray | None:
    """The prior scale of each input's weights, (chains, draws, lags, variables), if it has any."""
    structure = problem.structure
    if not (structure.dynamics.linear or structure.dynamics.hidden):
        return None
    scales = posterior.params.precision[..., : structure.inputs] ** -0.5
    return scales.reshape(*scales.shape[:2], len(structure.lags), structure.states)
