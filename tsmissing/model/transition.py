"""How one step follows from those before it.

A window holds a step and then the steps at its taps: (1 + taps, components, *batch).
Within a step the components follow one another, each given the earlier ones. That is how
covariates act at once and how noises are correlated.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.model.frame import Frame, batched
from tsmissing.model.structure import Data, Params, Structure

WIDEST_VARYING = 8.0  # a learned scale stops changing this far out, so it cannot run away
FADING = 0.7  # of each older step's part in how restless a state has been


class Transition(NamedTuple):
    """component = intercept + coupling @ components + scale * noise, for a group of them."""

    intercept: Array  # (group, batch)
    coupling: Array  # (group, group)
    scale: Array  # (group, batch or 1)


def windows(path: Array, taps: tuple[int, ...]) -> Array:
    """Every step's window, with zeros before the series begins."""
    padded = jnp.pad(path.T, ((0, 0), (taps[-1], 0)))
    return jnp.stack([padded[:, taps[-1] - lag :][:, : len(path)] for lag in (0, *taps)])


def frame_of(structure: Structure, data: Data) -> Frame:
    return Frame(structure.transforms, data.components.centre, data.components.unit)


def network_inputs(structure: Structure, data: Data, window: Array) -> Array:
    """(inputs, batch): the states at each lag, then the covariates at each delay."""
    parts = [_past(structure, window)]
    if structure.delays:
        parts.append(_covariates(structure, data, _at(structure, window, structure.delays)))
    return jnp.concatenate([part.reshape(-1, window.shape[-1]) for part in parts])


def given(structure: Structure, data: Data, own: Array, window: Array) -> Array:
    """The user's part of f, (states, batch)."""
    dynamics, inputs = structure.dynamics, _covariates(structure, data, window[0])
    past, frame = _past(structure, window), frame_of(structure, data)
    return dynamics.given(past, inputs, dynamics.own.unpack(own), frame)


def of_states(structure: Structure, data: Data, params: Params, window: Array) -> Transition:
    """Without the calendar's terms."""
    inputs = network_inputs(structure, data, window)

    def bent(hidden: Array, output: Array, own: Array) -> Array:
        mean = given(structure, data, own, window)
        if structure.coupled:
            mean -= params.coupling @ mean  # only departures from the given part carry over
        if structure.dynamics.hidden:
            mean += output @ jnp.tanh(hidden[:, :-1] @ inputs + hidden[:, -1:])
        return mean

    weights = params.hidden, params.output, params.own
    if (about := params.tangent) is None:
        mean = bent(*weights)
    else:
        mean = jnp.add(*jax.jvp(bent, tuple(about), tuple(map(jnp.subtract, weights, about))))
    if structure.dynamics.linear:
        mean += params.linear[:, : structure.inputs] @ inputs
    scale = params.noise_scale[:, None] * scale_factor(structure, data, params, window)
    return Transition(mean, params.coupling, scale)


def of_covariates(structure: Structure, data: Data, params: Params, window: Array) -> Transition:
    """A linear autoregression, without the calendar's terms."""
    count, weights = structure.covariates, params.covariate_weights
    past = window[1 : 1 + structure.covariate_taps, :count].reshape(-1, window.shape[-1])
    mean = weights[:, count : count + len(past)] @ past
    return Transition(mean, weights[:, :count], params.covariate_scale[:, None])


def calendar_terms(structure: Structure, params: Params, calendar: Any) -> Any:
    """What season, trend and constant add: (rows, time) to (..., time, components)."""
    terms = params.linear[..., structure.path_weights :] @ calendar
    if structure.covariates:
        weights = params.covariate_weights[..., -1 - structure.season_rows :]
        seasons = weights[..., :-1] @ calendar[: structure.season_rows] + weights[..., -1:]
        terms = terms.__array_namespace__().concat([seasons, terms], axis=-2)
    return terms.swapaxes(-1, -2)


def scale_factor(structure: Structure, data: Data, params: Params, window: Array) -> Any:
    """By how much the state stretches the noise, (states or 1, batch), or just 1."""
    varying = structure.noise.varying
    if not callable(varying):
        return (
            jnp.exp(params.varying @ varying_features(structure, data, window)) if varying else 1.0
        )
    frame, own = frame_of(structure, data), structure.dynamics.own.unpack(params.own)
    arguments = _past(structure, window), _covariates(structure, data, window[0])
    return batched(lambda past, u: frame.call(varying, past, own, u).reshape(-1), *arguments)


def varying_features(structure: Structure, data: Data, window: Array) -> Array:
    """An odd and an even function of each covariate and newest state, then how restless each state
    has been. All have means near zero."""
    values = jnp.concatenate([window[0, : structure.covariates], _past(structure, window)[0]])
    odd = jnp.arcsinh(jnp.clip(values, -WIDEST_VARYING, WIDEST_VARYING))
    features = [odd, jnp.sqrt(0.25 + odd**2) - 0.9]
    if (count := structure.newest_lags) > 1:
        steps = jnp.abs(jnp.diff(_past(structure, window)[:count], axis=0))
        weights = FADING ** np.arange(count - 1)
        recent = sum(w * step for w, step in zip(weights / weights.sum(), steps, strict=True))
        recent /= data.components.step[structure.covariates :, None]
        features.append(jnp.log(0.1 + 1.5 * jnp.minimum(recent, WIDEST_VARYING / 2)))
    return jnp.concatenate(features)


def _at(structure: Structure, window: Array, lags: tuple[int, ...]) -> Array:
    rows = [(0, *structure.taps).index(lag) for lag in lags]
    if rows == list(range(rows[0], rows[-1] + 1)):
        return window[rows[0] : rows[-1] + 1]  # a slice is cheaper than a gather
    return jnp.stack([window[row] for row in rows])


def _past(structure: Structure, window: Array) -> Array:
    return _at(structure, window, structure.lags)[:, structure.covariates :]


def _covariates(structure: Structure, data: Data, rows: Array) -> Array:
    values = rows[..., : structure.covariates, :]
    power = data.components.power[: structure.covariates, None]
    return values * jnp.where(values == 0, 1, jnp.abs(values)) ** (power - 1)
