"""A linear Gaussian stand-in for the model, made along an anchor path. It shapes proposals only.

The tangent is sharp but sees one side of a fold. Its average over time is blunt but takes no sides.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.model.joint import Joint
from tsmissing.model.structure import Structure
from tsmissing.model.transition import windows

LONGEST_GUIDED_LAG = 32  # the cost of using a stand-in grows with its square


class StandIn(NamedTuple):
    """A cell is N(intercept + slopes . before, variance), the cells before it newest first."""

    intercept: Array  # (cells,)
    slopes: Array  # (cells, reach)
    variance: Array  # (cells,)


class Pull(NamedTuple):
    """A step's readings as exp(gradient . d - d . stiffness . d / 2), d being step - anchor."""

    gradient: Array  # (time, components)
    stiffness: Array  # (time, components, components)
    root: Array  # (variables, components, time): of the stiffness


def reach_of(structure: Structure) -> int:
    """How many earlier cells a stand-in reads."""
    return (max(t for t in structure.taps if t <= LONGEST_GUIDED_LAG) + 1) * structure.width - 1


def linearise(joint: Joint, anchor: Array, locally: Array | bool = True) -> StandIn:
    structure, width, t = joint.structure, joint.structure.width, joint.times
    window, lags = windows(anchor, structure.taps), np.array([0, *structure.taps])
    near = int(np.sum(lags <= LONGEST_GUIDED_LAG))
    mean, pull_back, variance = jax.vjp(lambda w: joint.moments(w, t), window, has_aux=True)
    each_component = jnp.eye(width)[..., None] * jnp.ones_like(mean)
    weights = jax.vmap(pull_back)(each_component)[0][:, :near].reshape(width, -1, len(t))
    inputs = window[:near].reshape(-1, len(t))
    is_state = np.arange(width)[:, None] >= structure.covariates
    mean += structure.noise.centre * jnp.sqrt(variance) * (is_state & joint.modelled)
    sound = jnp.isfinite(mean + weights.sum(1)) & (variance > 0) & (t < joint.data.length)
    weights, mean = jnp.where(sound[:, None], weights, 0), jnp.where(sound, mean, 0)
    variance = jnp.where(sound, variance, 1)

    if locally is not True:
        counted = sound & joint.modelled
        share = counted / jnp.maximum(counted.sum(1, keepdims=True), 1)
        typical = (weights * share[:, None]).sum(-1, keepdims=True)
        error = mean - joint.offset.T - (typical * inputs).sum(1)
        error -= (error * share).sum(1, keepdims=True)
        blunt = counted & jnp.logical_not(locally)
        weights = jnp.where(blunt[:, None], typical, weights)
        mean -= jnp.where(blunt, error, 0)
        variance += jnp.where(blunt, (error**2 * share).sum(1, keepdims=True), 0)

    # Component j at lag l lies l * width + d - j cells before component d.
    d = np.arange(width)[:, None]
    distance = (lags[:near, None] * width - d.T).ravel() + d
    before = 1 + np.arange(reach_of(structure))
    slopes = jnp.einsum("dit,diw->tdw", weights, 1.0 * (distance[..., None] == before))
    intercept = mean - (weights * inputs).sum(1)
    return StandIn(intercept.T.ravel(), slopes.reshape(-1, len(before)), variance.T.ravel())


def pull_of_readings(joint: Joint, anchor: Array) -> Pull:
    """By Newton's method in the signal, and Gauss's through a measurement function."""
    scale = joint.params.measurement_scale[:, None]
    signal, pull_back = jax.vjp(joint.signal, anchor.T)
    score = jax.grad(lambda signal: joint.log_readings(signal, None, scale).sum())
    slope, bend = jax.jvp(score, (signal,), (jnp.ones_like(signal),))
    each_variable = jnp.eye(len(signal))[..., None] * jnp.ones_like(signal)
    jacobian = jax.vmap(pull_back)(each_variable)[0]  # (variables, components, time)
    sound = jnp.isfinite(slope + bend + jacobian.sum(1)) & (bend < 0)
    slope, bend = jnp.where(sound, slope, 0), jnp.where(sound, bend, 0)
    jacobian = jnp.where(sound[:, None], jacobian, 0)
    stiffness = -(bend[:, None, None] * jacobian[:, None] * jacobian[:, :, None]).sum(0)
    root = jnp.sqrt(-bend)[:, None] * jacobian
    return Pull((slope[:, None] * jacobian).sum(0).T, jnp.moveaxis(stiffness, -1, 0), root)
