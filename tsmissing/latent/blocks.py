"""Particle Gibbs: conditional sequential Monte Carlo on many blocks at once.

Where f folds, a gap has several separate explanations, and no local move passes between them.
Particles propose whole blocks afresh. Particle 0 is the current path, which makes the move exact.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.latent.guide import build_guide
from tsmissing.latent.proposal import propose
from tsmissing.latent.schedule import Layout
from tsmissing.latent.stand_in import linearise, pull_of_readings
from tsmissing.model.joint import Joint
from tsmissing.numerics.draws import FEW_CHOICES, categorical, open_uniform, possible

CROWD_RESAMPLES_EVERY = 4  # steps: it is most of the cost


class _Swarm(NamedTuple):
    before: Array  # (cells before this step, newest first; particles; lanes)
    log_weight: Array  # (particles, lanes): the exact importance weight
    promise: Array  # (particles, lanes): the guide's log forecast of the weight still to come
    values: Array  # (time, particles, components)
    parents: Array  # (time, particles): who carries on after the step


def update_blocks(
    key: Array,
    layout: Layout,
    path: Array,
    particles: int,
    joint: Joint,
    anchor: Array,
    locally: Array | bool,
) -> Array:
    """Redraw the layout's free cells. `anchor` guides them, and must not follow `path`."""
    structure, width = joint.structure, joint.structure.width
    readings = None if structure.measurement.exact else pull_of_readings(joint, anchor)
    guide = build_guide(linearise(joint, anchor, locally), readings, anchor, layout, path)
    turns, lanes = layout.lane_length.max(), len(layout.lane_start)
    every = 1 if particles <= FEW_CHOICES else CROWD_RESAMPLES_EVERY
    reach = (structure.order + 1) * width - 1

    def advance(turn: Array, swarm: _Swarm) -> _Swarm:
        t, shape = layout.at(turn), (width + 1, particles, lanes)
        uniform = open_uniform(random.fold_in(key, turn), shape).astype(path.dtype)
        opens, closes = layout.opens[t], layout.closes[t]
        fixed = path.ravel().at[t * width - 1 - np.arange(reach)[:, None]].get(mode="clip")
        before = jnp.where(opens, fixed[:, None], swarm.before)
        before, gain, promised = propose(joint, guide, before, t, layout.free, path, uniform[1:])
        step = before[:width][::-1]
        if readings:
            gain += joint.log_measurement(step, t[None])
            moved, gradient = step - anchor[t].T[:, None], readings.gradient[t].T[:, None]
            bend = (jnp.moveaxis(readings.stiffness[t], 0, -1)[:, :, None] * moved).sum(1)
            promised -= (moved * (gradient - bend / 2)).sum(0)
        log_weight = possible(jnp.where(opens, 0, swarm.log_weight) + gain)
        promised = jnp.where(jnp.isfinite(promised), promised, 0)
        promise = jnp.where(closes, 0, jnp.where(opens, 0, swarm.promise) + promised)

        own = jnp.broadcast_to(jnp.arange(particles, dtype=jnp.int32)[:, None], promise.shape)
        state, due = (before, log_weight, promise, own), (turn + 1) % every == 0
        winner, resample = _winner(uniform[0], log_weight), partial(_resample, uniform[0])
        before, log_weight, promise, parents = lax.cond(due, resample, lambda *state: state, *state)
        parents = jnp.where(closes, winner, parents)
        return _Swarm(
            before,
            log_weight,
            promise,
            values=swarm.values.at[t].set(step.T, mode="drop"),
            parents=swarm.parents.at[t].set(parents.T, mode="drop"),
        )

    flat, values = jnp.zeros((particles, lanes)), jnp.zeros((len(path), particles, width))
    parents = jnp.zeros((len(path), particles), jnp.int32)
    start = _Swarm(jnp.zeros((reach, *flat.shape)), flat, flat, values, parents)
    swarm = lax.fori_loop(0, turns, advance, start)

    def trace_back(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        t = layout.at(turns - 1 - index)
        particle = swarm.parents[t, carry[0]]
        return particle, carry[1].at[t].set(swarm.values[t, particle], mode="drop")

    drawn = lax.fori_loop(0, turns, trace_back, (jnp.zeros(lanes, jnp.int32), path))[1]
    return jnp.where(jnp.isfinite(drawn), drawn, path)


def _resample(
    uniform: Array, before: Array, log_weight: Array, promise: Array, own: Array
) -> tuple[Array, Array, Array, Array]:
    """Redraw the particles of the lanes whose weights have degenerated."""
    hopes = possible(log_weight + promise)
    weight = jnp.exp(hopes - hopes.max(0))
    degenerate = weight.sum(0) ** 2 < 0.3 * len(weight) * (weight**2).sum(0)
    parents = jnp.where(degenerate & (own > 0), categorical(uniform, hopes), own)
    promise = jnp.take_along_axis(promise, parents, 0, mode="promise_in_bounds")
    before = jnp.take_along_axis(before, parents[None], 1, mode="promise_in_bounds")
    return before, jnp.where(degenerate, -promise, log_weight), promise, parents


def _winner(uniform: Array, log_weight: Array) -> Array:
    """Proposed among the new particles and accepted by Metropolis, which moves more often."""
    weight = jnp.exp(log_weight - log_weight.max(0))
    chosen = 1 + categorical(uniform[0], log_weight[1:])
    others = jnp.where(jnp.arange(len(weight))[:, None] == chosen, 0, weight).sum(0)
    return jnp.where(uniform[1] * others < weight[1:].sum(0), chosen, 0)
