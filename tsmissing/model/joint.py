"""The joint density of states and readings, for one set of parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from tsmissing.model import transition
from tsmissing.model.frame import batched
from tsmissing.model.measurement import Evidence, log_bounds
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.model.transition import calendar_terms, frame_of, windows
from tsmissing.numerics.normal import log_clipped, log_normal


class Law(NamedTuple):
    """A group of components at a batch of times. Every field's first axis runs over the group."""

    intercept: Array
    coupling: Array  # (group, group, *batch)
    scale: Array
    relative: Array  # the variance that the step drew, over scale squared
    modelled: Array  # false during the start
    tail: Array
    low: Array  # what the component cannot pass
    high: Array

    def mean(self, values: Array) -> Array:
        """Of each component, given the `values` of the earlier ones."""
        return (
            self.intercept + (self.coupling * values).sum(1) if len(values) > 1 else self.intercept
        )

    @property
    def variance(self) -> Array:
        return self.scale**2 * self.relative


class Group(NamedTuple):
    """The covariates, or the states."""

    columns: slice
    law: Callable[[Array, Array], Law]  # of a window and its times
    log_prob: Callable[[Law, Array, Array], Array]  # of a value, given its mean
    clipped: bool  # values past the law's bounds pile up on them, and are not ruled out


@dataclass(frozen=True)
class Joint:
    """log p(path, readings | params), as one transition and one measurement factor a step.

    Methods take any batch of times `t`, so that a kernel evaluates only the factors it changes.
    `t` has as many axes as the batch, and broadcasts against it.
    """

    structure: Structure
    data: Data
    params: Params
    offset: Array  # (time, components), from `calendar_terms`
    relative: Array | None = None  # (time, states): given these, a scale mixture is Gaussian

    @classmethod
    def of(
        cls, structure: Structure, data: Data, params: Params, relative: Array | None = None
    ) -> "Joint":
        return cls(
            structure, data, params, calendar_terms(structure, params, data.calendar), relative
        )

    def under(self, params: Params) -> "Joint":
        return Joint.of(self.structure, self.data, params, self.relative)

    @property
    def times(self) -> Array:
        return jnp.arange(len(self.offset))

    @property
    def modelled(self) -> Array:
        """The steps that f produces: after the start, before the padding."""
        return self._acts(self.times) & (self.times < self.data.length)

    @property
    def groups(self) -> tuple[Group, ...]:
        count = self.structure.covariates
        states = Group(slice(count, self.structure.width), self.state_law, self._log_state, False)
        covariates = Group(slice(0, count), self._covariate_law, _log_covariate, True)
        return (covariates, states) if count else (states,)

    def state_law(self, window: Array, t: Array) -> Law:
        structure, evidence = self.structure, self.data.evidence
        law = self._law(transition.of_states, slice(structure.covariates, None), window, t)
        if self.relative is not None:
            law = law._replace(relative=self.relative.T[:, t])
        if structure.censored and not structure.measurement.function:
            extra = ((0, 0), (0, structure.states - structure.variables))
            hard = jnp.pad(evidence.error == 0, extra)
            low = jnp.where(hard, jnp.pad(evidence.lower, extra), -jnp.inf)
            high = jnp.where(hard, jnp.pad(evidence.upper, extra), jnp.inf)
            law = law._replace(low=low.T[:, t], high=high.T[:, t])
        return law._replace(tail=_column(self.params.tail, t))

    def moments(self, window: Array, t: Array) -> tuple[Array, Array]:
        """Each component's mean given all before it, and a variance that is exact for a mixture."""
        laws = [(group.law(window, t), window[0, group.columns]) for group in self.groups]
        means = [law.mean(values) for law, values in laws]
        variances = [jnp.broadcast_to(law.variance, values.shape) for law, values in laws]
        return jnp.concatenate(means), jnp.concatenate(variances)

    def log_transition(self, window: Array, t: Array) -> Array:
        def log_prob(group: Group) -> Array:
            law, values = group.law(window, t), window[0, group.columns]
            return group.log_prob(law, values, law.mean(values)).sum(0)

        return jnp.where(t < self.data.length, sum(map(log_prob, self.groups)), 0)

    def signal(self, step: Array) -> Array:
        """What is measured, (variables, *batch), of a step's components, (components, *batch)."""
        structure, function = self.structure, self.structure.measurement.function
        states = step[structure.covariates :]
        if function is None:
            return states[: structure.variables]
        frame, evidence = frame_of(structure, self.data), self.data.evidence

        def measure(state: Array) -> Array:
            state = frame.states(state)
            value = jnp.asarray(function(state[0] if len(state) == 1 else state)).reshape(-1)
            return (value - evidence.centre[0]) / evidence.unit[0]

        return batched(measure, states.reshape(len(states), -1)).reshape(-1, *step.shape[1:])

    def log_readings(self, signal: Array, t: Array | None, scale: Array) -> Array:
        """Of each variable, (..., variables, *batch). A `t` of None stands for all times."""
        evidence: Evidence = jax.tree.map(
            lambda a: a.T if t is None else a.T[:, t], self.data.evidence
        )
        density = self.structure.measurement.log_prob(evidence, signal, scale)
        rest = log_bounds(evidence, signal, scale) if self.structure.censored else 0
        return jnp.where(evidence.observed, density, rest)

    def log_measurement(self, step: Array, t: Array) -> Array:
        scale = _column(self.params.measurement_scale, t)
        return self.log_readings(self.signal(step), t, scale).sum(0)

    def log_density(self, path: Array) -> Array:
        transitions = self.log_transition(windows(path, self.structure.taps), self.times)
        readings = self.log_readings(
            self.signal(path.T), None, self.params.measurement_scale[:, None]
        )
        return transitions.sum() + readings.sum()

    def shocks(self, path: Array) -> tuple[Array, Array]:
        """The process noise that `path` implies, zero where f does not act, and its scale.

        Both are (states, time).
        """
        window = windows(path, self.structure.taps)
        law, values = self.state_law(window, self.times), window[0, self.structure.covariates :]
        shocks = jnp.where(self.modelled, values - law.mean(values), 0)
        return shocks, jnp.broadcast_to(law.scale, shocks.shape)

    def _acts(self, t: Array) -> Array:
        started, skipped = t >= self.structure.order, self.data.skipped
        return started if skipped is None else started & ~skipped[t]

    def _covariate_law(self, window: Array, t: Array) -> Law:
        columns, components = slice(0, self.structure.covariates), self.data.components
        law = self._law(transition.of_covariates, columns, window, t)
        low, high = (_column(end[columns], t) for end in (components.low, components.high))
        return law._replace(low=low, high=high)

    def _law(
        self, part: Callable[..., transition.Transition], columns: slice, window: Array, t: Array
    ) -> Law:
        flat, components = window.reshape(*window.shape[:2], -1), self.data.components
        mean, coupling, scale = part(self.structure, self.data, self.params, flat)
        shape, modelled = (len(mean), *window.shape[2:]), self._acts(t)
        scale = _column(scale, t) if scale.shape[1] == 1 else scale.reshape(shape)
        centre, width, correlation = (
            _column(value[columns], t)
            for value in (
                components.start_mean,
                components.start_scale,
                components.start_correlation,
            )
        )
        correlation = jnp.where(t > 0, correlation, 0)
        start = centre + correlation * (window[1, columns] - centre)
        if self.data.start_offset is not None:
            start += self.data.start_offset.T[columns][:, t]
        ones = jnp.ones_like(centre)
        return Law(
            intercept=jnp.where(
                modelled, mean.reshape(shape) + self.offset.T[columns][:, t], start
            ),
            coupling=coupling.reshape(*coupling.shape, *[1] * t.ndim) * modelled,
            scale=jnp.where(modelled, scale, width * jnp.sqrt(1 - correlation**2)),
            relative=ones,
            modelled=jnp.broadcast_to(modelled, (len(mean), *t.shape)),
            tail=ones,
            low=-jnp.inf * ones,
            high=jnp.inf * ones,
        )

    def _log_state(self, law: Law, value: Array, mean: Array) -> Array:
        noise, gaussian = self.structure.noise, log_normal(value, mean, law.variance)
        if noise.mixture and (self.relative is not None or not noise.learns_tail):
            return gaussian
        density = noise.log_prob((value - mean) / law.scale, law.tail) - jnp.log(law.scale)
        return jnp.where(law.modelled, density, gaussian)


def _log_covariate(law: Law, value: Array, mean: Array) -> Array:
    return log_clipped(value, law.low, law.high, mean, law.scale)


def _column(values: Array, t: Array) -> Array:
    return values.reshape(-1, *[1] * t.ndim)
