"""The learned transition at pasts that the user chooses."""

from typing import Any

import numpy as np

from tsmissing.api.problem import Problem
from tsmissing.data.readings import Record
from tsmissing.errors import InputError
from tsmissing.inference.posterior import Posterior
from tsmissing.latent.simulate import evaluate
from tsmissing.numerics.runtime import call, pooled


def transition_draws(
    problem: Problem, record: Record, posterior: Posterior, past: Any, inputs: Any
) -> np.ndarray:
    structure, calendar, count = problem.structure, problem.calendar, problem.structure.covariates
    past, shape = np.array(past, float), (len(structure.lags), structure.states)
    flat = structure.states == 1 and past.ndim == 2
    if (past.shape[1:] + (1,) * flat) != shape or not past.size:
        wanted = shape[0] if structure.states == 1 else f"{shape[0]}, {shape[1]}"
        raise InputError(
            f"past must have shape (points, {wanted}), newest lag first; got shape {past.shape}."
        )
    past, zero = past.reshape(-1, *shape), np.zeros(1)
    with np.errstate(all="ignore"):
        past = np.stack([t.forward(past[..., i]) for i, t in enumerate(problem.transforms)], -1)
    if not np.isfinite(past).all():
        raise InputError("past must be finite numbers, strictly within any transform's bounds.")

    level = problem.units.centre * problem.units.slope.any()  # with a trend: departures from it
    rows = (0, *structure.taps)
    window = np.zeros((len(past), len(rows), structure.width))
    states = problem.units.standardise(past + level, zero)
    window[:, list(map(rows.index, structure.lags)), count:] = states
    delays = structure.delays or (0,)
    covariates = problem.covariates.encode(_inputs(inputs, len(past), len(delays), count))
    window[:, list(map(rows.index, delays)), :count] = covariates

    features = np.zeros((len(calendar.groups), len(past)))
    features[-1:] = calendar.constant and not calendar.trend
    arguments = problem.data(record, inverting=False), pooled(posterior.params), window, features
    values = call(evaluate, structure, *arguments, precision=posterior.precision)
    values = problem.restore(values - level / problem.units.unit, zero, np.arange(structure.states))
    return values[..., 0] if flat else values


def _inputs(inputs: Any, points: int, delays: int, count: int) -> np.ndarray:
    """(points, delays, covariates). A single row for a point holds at every delay."""
    if inputs is None and not count:
        return np.zeros((points, delays, 0))
    given = np.asarray(inputs, float)
    shapes: list[tuple[int, ...]] = [(points, count), (points, delays, count)]
    if count == 1:
        shapes += [(points,), (points, delays)]
    if not count or given.shape not in shapes or not np.isfinite(given).all():
        raise InputError(
            f"inputs must be finite numbers of shape {shapes[0]} or, with a row for each delay, "
            f"{shapes[1]}; got shape {given.shape}. The model has {count} covariates."
        )
    return given.reshape(points, -1, count)
