"""Telling particles where the readings ahead want them, by way of a linear stand-in.

The weights correct for it, so a poor guide costs speed, never accuracy. With linear dynamics it
is exact, and a gap of any length is drawn as by a Kalman smoother.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from tsmissing.latent.schedule import Layout
from tsmissing.latent.stand_in import Pull, StandIn


class Guide(NamedTuple):
    """For each cell, given the cells `before` it (newest first). All are (cells, ...).

    The stand-in transition is N(intercept + slopes . before, variance), and all that lies ahead
    multiplies it by exp(x (pull - coupling . before) - stiffness x² / 2).
    """

    intercept: Array
    slopes: Array
    variance: Array
    stiffness: Array
    pull: Array
    coupling: Array


def build_guide(
    stand_in: StandIn, readings: Pull | None, anchor: Array, layout: Layout, path: Array
) -> Guide:
    """Pass information backwards through each block. Reads `path` only at fixed cells."""
    (intercept, slopes, variance), width = stand_in, path.shape[1]
    cells, lanes, reach = layout.lane_length.max() * width, len(layout.lane_start), slopes.shape[1]
    if readings:
        read_matrix = readings.stiffness[:, ::-1, ::-1]
        read_vector = (readings.gradient + (readings.stiffness * anchor[:, None]).sum(-1))[:, ::-1]

    def step_back(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # exp(vector . cells - cells . matrix . cells / 2), for the cells that end with `cell`.
        matrix, vector, table = carry
        turn, component = jnp.divmod(cells - 1 - index, width)
        t, last = layout.at(turn), component == width - 1
        cell, closes = t * width + component, layout.closes[t] & last
        matrix = jnp.pad(jnp.where(closes, 0, matrix), ((0, 1), (0, 1), (0, 0)))
        vector = jnp.pad(jnp.where(closes, 0, vector), ((0, 1), (0, 0)))
        if readings:
            rest, none = (0, reach + 1 - width), (0, 0)
            matrix += jnp.pad(last * jnp.moveaxis(read_matrix[t], 0, -1), (rest, rest, none))
            vector += jnp.pad(last * read_vector[t].T, (rest, none))
        stiffness, pull, coupling = jnp.maximum(matrix[0, 0], 0), vector[0], matrix[1:, 0]
        row = jnp.vstack([stiffness, pull, coupling])

        # Integrate a free cell out, or insert a fixed one. Written so that nothing cancels.
        a, c, v, x = slopes[cell].T, intercept[cell], variance[cell], path.ravel()[cell]
        free, shrink = layout.free.ravel()[cell], 1 / (1 + v * stiffness)
        along_a = jnp.where(free, shrink * (stiffness * a + coupling), a / v)
        along_coupling = jnp.where(free, shrink * (a - v * coupling), 0)
        matrix = matrix[1:, 1:] + a[:, None] * along_a + coupling[:, None] * along_coupling
        vector = vector[1:] + jnp.where(
            free,
            shrink * (a * (pull - stiffness * c) - coupling * (c + v * pull)),
            a * (x - c) / v - coupling * x,
        )
        return matrix, vector, table.at[cell].set(row.T, mode="drop")

    empty = jnp.zeros((reach, reach, lanes)), jnp.zeros((reach, lanes))
    table = lax.fori_loop(0, cells, step_back, (*empty, jnp.zeros((path.size, reach + 2))))[2]
    table = jnp.where(jnp.isfinite(table), table, 0)
    return Guide(intercept, slopes, variance, table[:, 0], table[:, 1], table[:, 2:])
