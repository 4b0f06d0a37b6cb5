"""Settling each "auto" of a model from the training data.

The model's priors shrink away what a series does not need, so the choices here are coarse. They are
made by quick regressions on the host, and lead to few distinct models, which share compilations.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from tsmissing.api.auto.screen import Screen
from tsmissing.api.auto.seasons import seasons
from tsmissing.api.auto.shape import noise_of, transform_of
from tsmissing.api.auto.terms import FEWEST_FOR_A_NET, Terms, network_lags, terms
from tsmissing.api.encoding import Link
from tsmissing.api.model import Model, lags_of, periods_of, transforms_of
from tsmissing.api.problem import without_spikes
from tsmissing.api.spikes import Spikes
from tsmissing.data.readings import Record
from tsmissing.errors import InputError
from tsmissing.model.dynamics import Linear, Net
from tsmissing.model.measurement import Exact, Noisy
from tsmissing.model.noise import Gaussian
from tsmissing.model.user_dynamics import Custom, Known
from tsmissing.numerics.runtime import one_blas_thread

MOST_INPUTS = 16


def settle(model: Model, record: Record) -> Model:
    if isinstance(model.dynamics, Known | Custom) and model.lags == "auto":
        raise InputError(
            f"{type(model.dynamics).__name__} dynamics need explicit lags, as in "
            "Model(lags=1, dynamics=...)."
        )
    if (record.errors.values > 0).any():
        model = _choose(model, measurement=Noisy())
    model, values = _choose(model, hidden_states=0), record.table.values
    varies = (np.nanmax(values, 0) > np.nanmin(values, 0)).any()
    if varies and not isinstance(model.dynamics, Known) and _is_open(model):
        with one_blas_thread():
            model = _screened(model, record)
    plain = dict.fromkeys(("season", "trend", "transform")) | {"drift": False, "spikes": False}
    model = _choose(
        model, lags=1, dynamics=Linear(), noise=Gaussian(), measurement=Exact(), **plain
    )
    return _choose(model, delays=(0, *lags_of(model)) if len(record.covariates.names) else ())


def _screened(model: Model, record: Record) -> Model:
    given: Any = model
    exact = given.measurement == "auto" or given.measurement.exact
    model = _choose(model, spikes=exact and not given.hidden_states)
    cycles = record.table.grid.cycles
    if _may_transform(model):
        model = _choose(model, transform=transform_of(record, model))
    screens = _screens(model, record)
    if model.season == "auto":
        model = _choose(model, season=seasons(screens, cycles))
    periods = periods_of(model)

    width = len(screens) + given.hidden_states + len(record.covariates.names)
    most = max(MOST_INPUTS // width, 2)
    found = [terms(screen, periods, most, model) for screen in screens]
    plain = any(each.plain_trend for each in found)
    bent = [network_lags(screen, periods, plain, most) for screen in screens]
    # Nothing on the host shows whether states that are never read act linearly.
    unseen = given.hidden_states or getattr(given.measurement, "function", None)
    needs_net = any(bent) or (unseen and min(s.readings for s in screens) >= FEWEST_FOR_A_NET)
    model = _choose(model, dynamics=Net() if needs_net else Linear())
    trend = plain if needs_net else any(each.trend for each in found)
    drift = trend and any(each.drift for each in found)
    model = _choose(model, drift=drift, trend=trend or given.drift is True or None)

    lags = _merged(found)
    if not isinstance(model.dynamics, Linear):
        lags = max(bent) or min(found[0].usual, 4)
    elif width == 1 and found[0].noisy and given.lags == given.trend == given.measurement == "auto":
        model = replace(model, lags=1, measurement=Noisy(), trend=None, drift=False, spikes=False)
    model = _choose(model, lags=lags, measurement=Exact())
    settled: Any = model
    # Latent states hide the shape of their noise.
    seen = settled.measurement.exact and not given.hidden_states
    return _choose(model, noise=noise_of(screens, model) if seen else Gaussian())


def _screens(model: Model, record: Record) -> list[Screen]:
    transforms = transforms_of(model, list(record.table.names))
    link = Link.of(transforms, getattr(model.measurement, "counts", False), record)
    spikes = Spikes.of(link.points(record)) if model.spikes else None
    table = link.points(without_spikes(spikes, link, record))
    return [Screen.of(table, i, record.inputs) for i in range(len(table.names))]


def _merged(found: list[Terms]) -> int | tuple[int, ...]:
    lags = tuple(sorted({lag for each in found for lag in each.lags}))
    return len(lags) if lags[-1] == len(lags) else lags


def _may_transform(model: Model) -> bool:
    """Not if the user has stated something in the readings' own units."""
    measurement: Any = model.measurement
    scales = getattr(model.noise, "scale", None), getattr(measurement, "scale", None) or None
    special = measurement != "auto" and (measurement.counts or measurement.function)
    return model.transform == "auto" and not special and scales == (None, None) and not model.start


def _is_open(model: Model) -> bool:
    return any(isinstance(value, str) and value == "auto" for value in vars(model).values())


def _choose(model: Model, **choices: Any) -> Model:
    return replace(model, **{k: v for k, v in choices.items() if getattr(model, k) == "auto"})
