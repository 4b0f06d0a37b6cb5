"""Telling particles where the readings ahead want them, by way of a linear stand-in for f.

It shapes proposals only: the weights correct for it, so a poor guide costs speed, never accuracy.
With linear dynamics it is exact, and a gap of any length is drawn as by a Kalman smoother.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from tsmissing.latent.schedule import Layout
from tsmissing.latent.stand_in import StandIn
from tsmissing.model.joint import Joint


class Guide(NamedTuple):
    """For each cell, given the window of cells before it (newest first).

    The stand-in transition is N(intercept + slopes . window, variance), and all that lies ahead
    multiplies it by exp(x (pull - coupling . window) - stiffness x² / 2).
    """

    intercept: Array  # (cells,)
    slopes: Array  # (cells, reach)
    variance: Array  # (cells,)
    stiffness: Array  # (cells,)
    pull: Array  # (cells,)
    coupling: Array  # (cells, reach)


def build_guide(
    joint: Joint, stand_in: StandIn, layout: Layout, variance: Array, path: Array
) -> Guide:
    """Pass information backwards through each block. Reads `path` only at fixed cells."""
    intercept, slopes, misfit = stand_in
    variance = variance + misfit
    location, precision = joint.structure.measurement.as_gaussian(
        joint.data.readings, joint.params.measurement_scale[None]
    )
    location, precision = location.ravel(), jnp.where(joint.data.observed, precision, 0).ravel()
    steps, lanes, reach = layout.lane_length.max(), len(layout.lane_start), slopes.shape[1]

    def step_back(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # exp(vector . window - window . matrix . window / 2), for the window that ends at `cell`.
        matrix, vector, table = carry
        cell = layout_cells(layout, steps - 1 - index)
        matrix = jnp.pad(jnp.where(layout.closes[cell], 0, matrix), ((0, 1), (0, 1), (0, 0)))
        vector = jnp.pad(jnp.where(layout.closes[cell], 0, vector), ((0, 1), (0, 0)))
        stiffness = jnp.maximum(matrix[0, 0], 0) + precision[cell]
        pull, coupling = vector[0] + precision[cell] * location[cell], matrix[1:, 0]
        row = jnp.vstack([stiffness, pull, coupling])

        # Integrate a free cell out, or insert a fixed one. Written so that nothing cancels.
        a, c, v, x = slopes[cell].T, intercept[cell], variance[cell], path.ravel()[cell]
        free, shrink = layout.free[cell], 1 / (1 + v * stiffness)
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
    table = lax.fori_loop(0, steps, step_back, (*empty, jnp.zeros((path.size, reach + 2))))[2]
    table = jnp.where(jnp.isfinite(table), table, 0)
    return Guide(intercept, slopes, variance, table[:, 0], table[:, 1], table[:, 2:])


def layout_cells(layout: Layout, step: Array) -> Array:
    """Where each lane stands at `step`: past the last cell once it has finished."""
    return jnp.where(
        step < layout.lane_length, layout.cells[layout.lane_start + step], len(layout.cells)
    )
