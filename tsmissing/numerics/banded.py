"""Independent Gaussian values, conditioned on noisy linear ties between neighbours.

Value i has a prior `spread`, and its tie says that value[i] - slopes[i] . (the values before it,
newest first) is known to within a `variance`. The ties' covariance is banded, and stays well
conditioned as that variance falls to zero.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.numerics.tridiagonal import SMALLEST_BLOCK, Root, blocks, previous


class Ties(NamedTuple):
    rows: Array  # (blocks, size, 2 * size): each tie, over its block's predecessor and its block
    spread: Array  # (values,): a standard deviation, zero for a value that is pinned
    variance: Array  # (values,)
    root: Root  # of the ties' covariance

    @classmethod
    def of(cls, slopes: Array, spread: Array, variance: Array) -> "Ties":
        size = max(SMALLEST_BLOCK, slopes.shape[1])
        # Rows one longer than the matrix is wide shift by one place each: that lays out the band.
        band = blocks(jnp.hstack([-slopes[:, ::-1], jnp.ones((len(slopes), 1))]), size)
        band = jnp.pad(band, ((0, 0), (0, 0), (size - slopes.shape[1], size)))
        rows = band.reshape(len(band), -1)[:, : 2 * size**2].reshape(-1, size, 2 * size)

        scaled = rows * _with_previous(blocks(spread, size))[:, None]
        within = scaled @ scaled.mT + np.eye(size) * blocks(variance, size, fill=1)[:, None]
        between = scaled[..., :size] @ previous(scaled[..., size:]).mT
        return cls(rows, spread, variance, Root.of(between, within))

    def apply(self, values: Array) -> Array:
        """What each tie reads, given the values."""
        pairs = _with_previous(blocks(values, self.rows.shape[1]))
        return (self.rows * pairs[:, None]).sum(-1).ravel()[: len(values)]

    def whiten(self, errors: Array) -> Array:
        """Make errors in the ties, (values, columns), independent once the values may give way."""
        return self.root.whiten(errors)

    def shift(self, errors: Array) -> Array:
        """The most probable change in the values when the ties should read `errors` more."""
        _, back = jax.vjp(lambda v: self.whiten(self.apply(v)[:, None]), errors)
        return self.spread**2 * back(self.whiten(errors[:, None]))[0]

    def perturb(self, normal: Array, errors: Array) -> Array:
        """`shift`, plus the conditioned Gaussian's draw for standard normals (2, values)."""
        free = self.spread * normal[0]
        return free + self.shift(errors - self.apply(free) - jnp.sqrt(self.variance) * normal[1])

    def log_prob(self, change: Array, errors: Array) -> Array:
        """The density of `perturb`'s draws, up to a constant."""
        moves = self.spread > 0
        spread = jnp.where(moves, self.spread, 1)
        prior = jnp.where(moves, (change / spread) ** 2 / 2 + jnp.log(spread), 0)
        ties = ((self.apply(change) - errors) ** 2 / self.variance + jnp.log(self.variance)) / 2
        return (
            self.whiten(errors[:, None])[:, 0] ** 2 / 2 - prior - ties
        ).sum() + self.root.log_det


def _with_previous(own: Array) -> Array:
    return jnp.concatenate([previous(own), own], axis=1)
