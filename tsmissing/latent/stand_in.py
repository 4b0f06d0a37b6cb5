"""Linear stand-ins for f, from which the particles' guide is built.

A local one, the tangent along an earlier path, is sharp but sees one side of a fold. A global one,
the least-squares fit over typical pasts, is blunt but takes no sides. Sweeps alternate the two.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.model.joint import Joint, f, lagged, network_inputs
from tsmissing.model.structure import Structure
from tsmissing.numerics.linalg import orthonormalise, with_ridge

TYPICAL_PASTS = 128
LONGEST_GUIDED_LAG = 32  # the guide's cost grows with its square


class Anchors(NamedTuple):
    """Where f is linearised. They must not follow the path being drawn, so warm-up freezes them."""

    typical: Any  # (lags, states, pasts)
    path: Any  # (time, states)

    @classmethod
    def along(cls, structure: Structure, path: Array, length: Array) -> "Anchors":
        spread = jnp.arange(TYPICAL_PASTS) / TYPICAL_PASTS * (length - structure.order)
        times = structure.order + spread.astype(int) - np.array(structure.lags)[:, None]
        past = jnp.moveaxis(path[times], 2, 1)
        jitter = 0.01 * np.random.default_rng(0).normal(size=past.shape)  # gives full rank
        return cls(past + jitter, path)


class StandIn(NamedTuple):
    """A cell's mean is intercept + slopes . window, the cells before it with the newest first."""

    intercept: Array  # (cells,)
    slopes: Array  # (cells, reach)
    misfit: Array  # (cells,): the variance that this leaves unexplained


def linearise(joint: Joint, anchors: Anchors, locally: Array) -> StandIn:
    structure, data, states = joint.structure, joint.data, joint.structure.states
    lags = np.array([lag for lag in structure.lags if lag <= LONGEST_GUIDED_LAG], int)
    tangent, fitted = _tangent(joint, anchors.path, len(lags)), _fitted(joint, anchors, len(lags))
    local = locally & jnp.isfinite(tangent[0] + tangent[1].sum(-1))
    intercept = jnp.where(local, tangent[0], fitted[0]) + joint.offset
    weights = jnp.where(local[..., None], tangent[1], fitted[1])
    misfit = jnp.where(local, 0, fitted[2])

    # Component j at lag l lies l * states + d - j cells before component d.
    d = np.arange(states)[:, None]
    distance = (lags[:, None] * states - d.T).ravel() + d
    window = np.arange(1, (max(lags, default=1) + 1) * states)
    slopes = jnp.einsum("tdi,diw->tdw", weights, 1.0 * (distance[..., None] == window))

    t = joint.times[:, None]
    start, correlation = t < structure.order, jnp.where(t > 0, data.start_correlation, 0)
    intercept = jnp.where(start, data.start_mean * (1 - correlation), intercept)
    slopes = jnp.where(start[..., None], correlation[..., None] * (window == states), slopes)
    return StandIn(intercept.ravel(), slopes.reshape(-1, len(window)), (misfit * ~start).ravel())


def _tangent(joint: Joint, path: Array, lags: int) -> tuple[Array, Array]:
    """Intercepts (time, states) and weights (time, states, inputs) on the first `lags` lags."""
    structure = joint.structure
    past = lagged(path, structure.lags)
    values, pull_back = jax.vjp(lambda past: f(structure, joint.data, joint.params, past), past)
    each_state = jnp.eye(structure.states)[..., None] * jnp.ones_like(values)
    gradients = jax.vmap(pull_back)(each_state)[0][:, :lags]
    intercept = values - (gradients * past[:lags]).sum((1, 2))
    weights = gradients.reshape(structure.states, lags * structure.states, len(path))
    return intercept.T, jnp.moveaxis(weights, -1, 0)


def _fitted(joint: Joint, anchors: Anchors, lags: int) -> tuple[Array, Array, Array]:
    """Each state's intercept, weights and unexplained variance."""
    values = f(joint.structure, joint.data, joint.params, anchors.typical)
    values, inputs = (
        jnp.where(jnp.isfinite(values), values, 0),
        network_inputs(anchors.typical[:lags]),
    )
    basis, whitener = orthonormalise(with_ridge(inputs, jnp.full(len(inputs), 1e-8)))
    weights = values @ basis[:, :TYPICAL_PASTS].T @ whitener
    return weights[:, -1], weights[:, :-1], jnp.mean((values - weights @ inputs) ** 2, 1)
