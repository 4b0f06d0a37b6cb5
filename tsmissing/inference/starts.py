"""Dispersed starting points, so that agreement between chains means something."""

from typing import Any

import numpy as np

from tsmissing.inference.posterior import unknown_cells
from tsmissing.model.structure import Data, Params, Structure, is_learned


def _interpolated(data: Data) -> np.ndarray:
    times = np.arange(len(data.readings))
    columns = zip(data.readings.T, data.observed.T, strict=True)
    return np.stack(
        [np.interp(times, times[seen], y[seen]) if seen.any() else y for y, seen in columns], 1
    )


def starting_path(rng: np.random.Generator, structure: Structure, data: Data) -> np.ndarray:
    """Interpolated gaps, scattered by the size of a typical step."""
    path = _interpolated(data)
    step = np.sqrt(np.sum(np.diff(path, axis=0) ** 2, 0) / data.length)
    return path + unknown_cells(structure, data) * step * rng.normal(size=path.shape)


def starting_params(rng: np.random.Generator, structure: Structure, data: Data) -> Params:
    units, states = structure.dynamics.hidden, structure.states

    def scale(given: Any, typical: float) -> np.ndarray:
        if given is None:
            return typical * rng.lognormal(0, 0.3, states)
        return (_median(given) if is_learned(given) else given) / data.unit

    return Params(
        hidden=rng.normal(size=(units, structure.inputs + 1)) / np.sqrt(structure.inputs + 1),
        output=np.zeros((states, units)),
        linear=np.zeros((states, len(structure.linear_groups))),
        precision=rng.lognormal(1, 0.5, len(structure.group_priors)),
        noise_scale=scale(structure.noise.scale, 0.4),
        tail=rng.normal(2.5, 0.3, states),
        measurement_scale=scale(structure.measurement.scale, 0.2),
    )


def _median(prior: Any) -> float:
    """Of the positive draws: a prior need not offer a mean or a quantile function."""
    draws = np.asarray(prior.sample(np.zeros(2, np.uint32), (101,)))
    return float(np.median(np.abs(draws)))
