"""The joint density of states and readings, for one set of parameters."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from tsmissing.model.structure import Data, Params, Structure


def lagged(path: Array, lags: tuple[int, ...]) -> Array:
    """Each step's past, (lags, states, time), with zeros before the series begins."""
    padded = jnp.pad(path.T, ((0, 0), (lags[-1], 0)))
    return jnp.stack([padded[:, lags[-1] - lag :][:, : len(path)] for lag in lags])


def network_inputs(past: Array) -> Array:
    """(lags, states, batch) to (lags * states + 1, batch), with a last row of ones."""
    return jnp.pad(past.reshape(-1, past.shape[-1]), ((0, 1), (0, 0)), constant_values=1)


def f(structure: Structure, data: Data, params: Params, past: Array) -> Array:
    """The transition without its calendar terms: (lags, states, batch) to (states, batch)."""
    mean = structure.dynamics.given(past, data.centre, data.unit)
    inputs = past.reshape(structure.inputs, -1)
    if structure.dynamics.linear:
        mean += params.linear[:, : structure.inputs] @ inputs
    if structure.dynamics.hidden:
        activation = params.hidden[:, :-1] @ inputs + params.hidden[:, -1:]
        mean += params.output @ jnp.tanh(activation)
    return mean


def calendar_terms(structure: Structure, params: Params, calendar: Array) -> Array:
    """What season, trend and constant add to f: (rows, time) to (time, states)."""
    return (params.linear[:, structure.path_weights :] @ calendar).T


@dataclass(frozen=True)
class Joint:
    """log p(path, readings | params), as one transition and one measurement factor a step.

    Methods take any batch of times, so that a kernel evaluates only the factors it changes.
    """

    structure: Structure
    data: Data
    params: Params
    offset: Array  # (time, states), from `calendar_terms`

    @classmethod
    def of(cls, structure: Structure, data: Data, params: Params) -> "Joint":
        return cls(structure, data, params, calendar_terms(structure, params, data.calendar))

    @property
    def times(self) -> Array:
        return jnp.arange(len(self.offset))

    @property
    def modelled(self) -> Array:
        """The steps that f produces: after the start, before the padding."""
        return (self.times >= self.structure.order) & (self.times < self.data.length)

    def mean(self, past: Array, t: Array) -> Array:
        """E[x[t] | past at the taps]: (taps, states, *batch) to (states, *batch).

        `t` has as many axes as the batch, and broadcasts against it.
        """
        structure, data = self.structure, self.data
        at_lags = past[-len(structure.lags) :]
        flat = at_lags.reshape(*at_lags.shape[:2], -1)
        modelled = f(structure, data, self.params, flat).reshape(past.shape[1:])
        centre, correlation = _columns(t, data.start_mean, data.start_correlation)
        start = centre + jnp.where(t > 0, correlation * (past[0] - centre), 0)
        return jnp.where(t < structure.order, start, modelled + self.offset.T[:, t])

    def scale(self, t: Array) -> Array:
        """The scale of x[t] about its mean, (states, *t.shape)."""
        start, correlation, noise = _columns(
            t, self.data.start_scale, self.data.start_correlation, self.params.noise_scale
        )
        start = start * jnp.where(t > 0, jnp.sqrt(1 - correlation**2), 1)
        return jnp.where(t < self.structure.order, start, noise)

    def log_transition(self, state: Array, past: Array, t: Array) -> Array:
        scale = self.scale(t)
        z = (state - self.mean(past, t)) / scale
        noise = self.structure.noise.log_prob(z, *_columns(t, self.params.tail))
        start = -(z * z + jnp.log(2 * jnp.pi)) / 2
        density = jnp.where(t < self.structure.order, start, noise) - jnp.log(scale)
        return jnp.where(t < self.data.length, density, 0).sum(0)

    def log_measurement(self, value: Array, cell: Array) -> Array:
        """For single components, numbered `time * states + state`."""
        reading, observed = self.data.readings.ravel()[cell], self.data.observed.ravel()[cell]
        scale = self.params.measurement_scale[cell % self.structure.states]
        return jnp.where(observed, self.structure.measurement.log_prob(reading, value, scale), 0)

    def log_density(self, path: Array) -> Array:
        transitions = self.log_transition(path.T, lagged(path, self.structure.taps), self.times)
        return transitions.sum() + self.log_measurement(path.ravel(), jnp.arange(path.size)).sum()

    def residuals(self, path: Array) -> Array:
        """The process noise that `path` implies, (time, states); zero where f does not act."""
        mean = self.mean(lagged(path, self.structure.taps), self.times)
        return jnp.where(self.modelled[:, None], path - mean.T, 0)


def _columns(t: Array, *per_state: Array) -> list[Array]:
    return [value.reshape(-1, *[1] * t.ndim) for value in per_state]
