"""One step of a particle: its guided draw, and what that does to its weight."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tsmissing.latent.guide import Guide
from tsmissing.model.joint import Group, Joint, Law
from tsmissing.numerics.draws import as_normal
from tsmissing.numerics.normal import log_between, log_clipped, log_normal, truncated

LONGEST_UNROLLED_SUM = 12


class Walk(NamedTuple):
    before: Array  # (cells so far, newest first; particles; lanes)
    gain: Array  # (particles, lanes): in the exact log weight
    promised: Array  # (particles, lanes): the change in the guide's forecast of the weight to come


class _Cell(NamedTuple):
    law: Law
    guide: Guide
    free: Array
    current: Array
    uniform: Array


def propose(
    joint: Joint, guide: Guide, before: Array, t: Array, free: Array, path: Array, uniform: Array
) -> Walk:
    """Draw the `free` components of steps `t`, one for each lane. Particle 0 keeps to `path`."""
    structure, width = joint.structure, joint.structure.width
    at = jax.tree.map(lambda column: column[t * width + np.arange(width)[:, None]], guide)
    past = [before[(tap - 1) * width : tap * width][::-1] for tap in structure.taps]
    walk = Walk(before, *jnp.zeros((2, *before.shape[1:])))
    for group in joint.groups:
        done = group.columns.start
        now = jnp.pad(walk.before[:done][::-1], ((0, width - done), (0, 0), (0, 0)))
        law = group.law(jnp.stack([now, *past]), t[None])
        rest = jax.tree.map(lambda a: a[group.columns], (at, free[t].T, path[t].T, uniform))  # noqa: B023
        cells = _Cell(law._replace(coupling=_newest_first(law.coupling)), *rest)
        draw = partial(_draw, joint, group)
        walk = lax.scan(draw, walk, cells, unroll=len(law.intercept) == 1)[0]
    return walk


def _draw(joint: Joint, group: Group, walk: Walk, cell: _Cell) -> tuple[Walk, None]:
    law, guide, before = cell.law, cell.guide, walk.before
    mean = law.intercept + _dot(law.coupling, before)
    linear = guide.intercept + _dot(guide.slopes.T, before)
    pull = guide.pull - _dot(guide.coupling.T, before)

    def tilt(mean: Array, variance: Array) -> tuple[Array, Array]:
        shrink = 1 / (1 + variance * guide.stiffness)
        return (mean + variance * pull) * shrink, variance * shrink

    off_centre = 0 if group.clipped else joint.structure.noise.centre
    centre, spread = tilt(mean + off_centre * law.scale * law.modelled, law.variance)
    shape = law.low, law.high, centre, jnp.sqrt(spread)
    fresh = cell.free & (jnp.arange(len(cell.uniform))[:, None] > 0)
    drawn = centre + jnp.sqrt(spread) * as_normal(cell.uniform)
    if group.clipped:
        value = jnp.where(fresh, jnp.clip(drawn, law.low, law.high), cell.current)
        proposal = log_clipped(value, *shape)
    elif joint.structure.censored:
        value = jnp.where(fresh, truncated(cell.uniform, *shape), cell.current)
        proposal = log_normal(value, centre, spread) - log_between(*shape)
    else:
        value = jnp.where(fresh, drawn, cell.current)
        proposal = log_normal(value, centre, spread)

    gain = group.log_prob(law, value, mean) - jnp.where(cell.free, proposal, 0)
    guided = jnp.where(cell.free, log_normal(value, *tilt(linear, guide.variance)), 0)
    promised = guided - log_normal(value, linear, guide.variance)
    before = jnp.concatenate([value[None], before[:-1]])
    return Walk(before, walk.gain + gain, walk.promised + promised), None


def _newest_first(coupling: Array) -> Array:
    """Reorder each row to run over the components before its own, as `Walk.before` does."""
    rows = np.arange(len(coupling))[:, None]
    return coupling[rows, (rows - 1 - rows.T[:, :-1]) % len(coupling)]  # wraps round to zeros


def _dot(weights: Array, before: Array) -> Array:
    if len(weights) > LONGEST_UNROLLED_SUM:
        return (weights.reshape(len(weights), 1, -1) * before[: len(weights)]).sum(0)
    return sum((w * b for w, b in zip(weights, before, strict=False)), jnp.zeros(()))
