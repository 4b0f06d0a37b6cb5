"""Particle Gibbs: conditional sequential Monte Carlo on many blocks at once.

Where f folds, a gap has several separate explanations, and no local move passes between them.
Particles propose whole blocks afresh. Particle 0 is the current path, which makes the move exact.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.latent.guide import Guide, build_guide, layout_cells
from tsmissing.latent.schedule import Layout
from tsmissing.latent.stand_in import StandIn
from tsmissing.model.joint import Joint
from tsmissing.model.noise import log_normal
from tsmissing.numerics.draws import IMPOSSIBLE, as_normal, categorical, open_uniform, possible

PARTICLES = 8


class _Swarm(NamedTuple):
    window: Array  # (cells before this one, newest first; particles; lanes)
    log_weight: Array  # (particles, lanes): the exact importance weight
    promise: Array  # (particles, lanes): the guide's log forecast of the weight still to come
    values: Array  # (cells, particles)
    parents: Array  # (cells, particles): who carries on after the cell


def update_blocks(
    key: Array, joint: Joint, stand_in: StandIn, layout: Layout, variance: Array, path: Array
) -> Array:
    """Redraw the layout's free cells, given each step's Gaussian `variance`, (time, states)."""
    variance = variance.ravel()
    guide = build_guide(joint, stand_in, layout, variance, path)
    steps, lanes = layout.lane_length.max(), len(layout.lane_start)
    width = (joint.structure.order + 1) * joint.structure.states - 1

    def advance(step: Array, swarm: _Swarm) -> _Swarm:
        cell = layout_cells(layout, step)
        uniform = open_uniform(random.fold_in(key, step), (2, PARTICLES, lanes)).astype(path.dtype)
        before = path.ravel().at[cell - 1 - np.arange(width)[:, None]].get(mode="clip")
        opens, closes = layout.opens[cell], layout.closes[cell]
        window = jnp.where(opens, before[:, None], swarm.window)
        value, gain, promised = _propose(
            joint, guide, window, cell, layout.free[cell], variance, path, as_normal(uniform[0])
        )
        log_weight = possible(jnp.where(opens, 0, swarm.log_weight) + gain)
        promise = jnp.where(closes, 0, jnp.where(opens, 0, swarm.promise) + promised)

        parents, resampled = _resample(uniform[1], possible(log_weight + promise), closes)
        window = jnp.concatenate([value[None], window[:-1]])
        promise = jnp.take_along_axis(promise, parents, 0, mode="promise_in_bounds")
        return _Swarm(
            window=jnp.take_along_axis(window, parents[None], 1, mode="promise_in_bounds"),
            log_weight=jnp.where(resampled, -promise, log_weight),
            promise=promise,
            values=swarm.values.at[cell].set(value.T, mode="drop"),
            parents=swarm.parents.at[cell].set(parents.T, mode="drop"),
        )

    flat, history = jnp.zeros((PARTICLES, lanes)), jnp.zeros((path.size, PARTICLES))
    start = _Swarm(jnp.zeros((width, *flat.shape)), flat, flat, history, history.astype(jnp.int32))
    swarm = lax.fori_loop(0, steps, advance, start)

    def trace_back(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        particle, cells = carry
        cell = layout_cells(layout, steps - 1 - index)
        particle = swarm.parents[cell, particle]
        return particle, cells.at[cell].set(swarm.values[cell, particle], mode="drop")

    drawn = lax.fori_loop(0, steps, trace_back, (jnp.zeros(lanes, jnp.int32), path.ravel()))[1]
    return jnp.where(jnp.isfinite(drawn), drawn, path.ravel()).reshape(path.shape)


def _propose(
    joint: Joint,
    guide: Guide,
    window: Array,
    cell: Array,
    free: Array,
    variance: Array,
    path: Array,
    normal: Array,
) -> tuple[Array, Array, Array]:
    """Each particle's value at `cell`, its log weight, and the change in the guide's promise."""
    states, at = joint.structure.states, jax.tree.map(lambda column: column[cell], guide)
    taps = np.array(joint.structure.taps)[:, None] * states - np.arange(states) - 1
    mean = jnp.zeros_like(normal)
    for d in range(states):
        past = jnp.stack([window[index] for index in taps.ravel() + d])
        own = joint.mean(past.reshape(*taps.shape, *normal.shape), cell[None] // states)[d]
        mean = jnp.where(cell % states == d, own, mean)

    near = window[: at.slopes.shape[1]]
    linear = at.intercept + sum(a * w for a, w in zip(at.slopes.T, near, strict=True))
    pull = at.pull - sum(b * w for b, w in zip(at.coupling.T, near, strict=True))

    def tilt(mean: Array, variance: Array) -> tuple[Array, Array]:
        shrink = 1 / (1 + variance * at.stiffness)
        return (mean + variance * pull) * shrink, variance * shrink

    centre, spread = tilt(mean, variance[cell])
    fresh = free & (jnp.arange(len(normal))[:, None] > 0)
    value = jnp.where(fresh, centre + jnp.sqrt(spread) * normal, path.ravel()[cell])

    proposal = jnp.where(free, log_normal(value, centre, spread), 0)
    measured = joint.log_measurement(value, cell[None])
    gain = log_normal(value, mean, variance[cell]) + measured - proposal
    guided = jnp.where(free, log_normal(value, *tilt(linear, at.variance)), 0)
    promised = guided - log_normal(value, linear, at.variance) - measured
    return value, gain, jnp.where(jnp.isfinite(promised), promised, 0)


def _resample(uniform: Array, log_weight: Array, closes: Array) -> tuple[Array, Array]:
    """Parents, drawn only once the weights degenerate. At a block's end, all get the winner."""
    weight = jnp.exp(log_weight - log_weight.max(0))
    degenerate = weight.sum(0) ** 2 < 0.3 * len(weight) * (weight**2).sum(0)
    own = jnp.arange(len(weight), dtype=jnp.int32)[:, None]
    drawn = categorical(uniform, jnp.where(closes & (own == 0), IMPOSSIBLE, log_weight))
    # The winner is proposed among the others and accepted by Metropolis, which moves more often.
    accepted = uniform[1] * jnp.where(own == drawn[0], 0, weight).sum(0) < weight[1:].sum(0)
    resampled = jnp.where(degenerate & (own > 0), drawn, own)
    return jnp.where(closes, jnp.where(accepted, drawn[0], 0), resampled), degenerate
