"""Independent Gaussian values, conditioned on noisy linear ties between neighbours.

Value i has a prior `spread`, and its tie says that value[i] - slopes[i] . (the values before it,
newest first) is known to within a `variance`. The ties' covariance is banded, and stays well
conditioned as that variance falls to zero. It is factored in dense blocks, so that the
sequential depth is a small share of the length.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tsmissing.numerics.linalg import inverse_root

SMALLEST_BLOCK = 24


class Ties(NamedTuple):
    rows: Array  # (blocks, size, 2 * size): each tie, over its block's predecessor and its block
    spread: Array  # (values,): a standard deviation, zero for a value that is pinned
    variance: Array  # (values,)
    whitener: Array  # (blocks, size, size): the inverse of each diagonal block of the root
    carry: Array  # (blocks, size, size): what a block's whitened values take from the one before

    @classmethod
    def of(cls, slopes: Array, spread: Array, variance: Array) -> "Ties":
        size = max(SMALLEST_BLOCK, slopes.shape[1])
        # Rows one longer than the matrix is wide shift by one place each: that lays out the band.
        band = _blocks(jnp.hstack([-slopes[:, ::-1], jnp.ones((len(slopes), 1))]), size)
        band = jnp.pad(band, ((0, 0), (0, 0), (size - slopes.shape[1], size)))
        rows = band.reshape(len(band), -1)[:, : 2 * size**2].reshape(-1, size, 2 * size)

        scaled = rows * _with_previous(_blocks(spread, size))[:, None]
        within = scaled @ scaled.mT + np.eye(size) * _blocks(variance, size, fill=1)[:, None]
        between = scaled[..., :size] @ _previous(scaled[..., size:]).mT

        def factor(before: Array, block: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
            below = block[1] @ before.T
            whitener = inverse_root(block[0] - below @ below.T)
            return whitener, (whitener, whitener @ below)

        factors = lax.scan(factor, jnp.zeros((size, size)), (within, between))[1]
        return cls(rows, spread, variance, *factors)

    def apply(self, values: Array) -> Array:
        """What each tie reads, given the values."""
        pairs = _with_previous(_blocks(values, self.rows.shape[1]))
        return (self.rows * pairs[:, None]).sum(-1).ravel()[: len(values)]

    def whiten(self, errors: Array) -> Array:
        """Make errors in the ties, (values, columns), independent once the values may give way."""

        def advance(before: Array, block: tuple[Array, Array]) -> tuple[Array, Array]:
            return (block[0] - block[1] @ before,) * 2

        own = self.whitener @ _blocks(errors, self.rows.shape[1])
        whitened = lax.scan(advance, jnp.zeros_like(own[0]), (own, self.carry))[1]
        return lax.collapse(whitened, 0, 2)[: len(errors)]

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
        log_root = jnp.log(jnp.diagonal(self.whitener, 0, 1, 2)).sum()
        return (self.whiten(errors[:, None])[:, 0] ** 2 / 2 - prior - ties).sum() - log_root


def _blocks(values: Array, size: int, fill: float = 0) -> Array:
    widths = [(0, -len(values) % size)] + [(0, 0)] * (values.ndim - 1)
    padded = jnp.pad(values, widths, constant_values=fill)
    return padded.reshape(len(padded) // size, size, *values.shape[1:])


def _previous(blocks: Array) -> Array:
    return jnp.concatenate([jnp.zeros_like(blocks[:1]), blocks[:-1]])


def _with_previous(blocks: Array) -> Array:
    return jnp.concatenate([_previous(blocks), blocks], axis=1)
