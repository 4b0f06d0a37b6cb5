"""A banded positive definite matrix, factored in dense blocks.

The sequential depth is then a small share of the length. A `band` is (blocks, size, 2 * size): each
row over its block's predecessor and its block. Only the lower triangle is read.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from tsmissing.numerics.linalg import inverse_root

SMALLEST_BLOCK = 24


class Root(NamedTuple):
    """The Cholesky factor."""

    whitener: Array  # (blocks, size, size): the inverse of each of its diagonal blocks
    carry: Array  # (blocks, size, size): what a block's whitened values take from the one before

    @classmethod
    def of(cls, between: Array, within: Array) -> "Root":
        """From the two halves of a band."""

        def factor(before: Array, block: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
            below = block[0] @ before.T
            whitener = inverse_root(block[1] - below @ below.T)
            return whitener, (whitener, whitener @ below)

        return cls(*lax.scan(factor, jnp.zeros_like(within[0]), (between, within))[1])

    @property
    def log_det(self) -> Array:
        """Of the factor: half the matrix's."""
        return -jnp.log(jnp.diagonal(self.whitener, 0, 1, 2)).sum()

    def whiten(self, columns: Array) -> Array:
        """Divide (rows, columns) by the factor."""
        whitened = _substitute(self.whitener @ blocks(columns, self.carry.shape[1]), self.carry)
        return lax.collapse(whitened, 0, 2)[: len(columns)]

    def solve(self, columns: Array) -> Array:
        """Divide (rows, columns) by the matrix."""
        whitened = blocks(self.whiten(columns), self.carry.shape[1])
        back = _substitute(whitened, self._carried_back, reverse=True)
        return lax.collapse(self.whitener.mT @ back, 0, 2)[: len(columns)]

    def inverse_band(self) -> Array:
        """The entries of the matrix's inverse that lie in its band, by Takahashi's recursion."""

        def step(later: Array, carry: Array) -> tuple[Array, Array]:
            return (jnp.eye(len(later)) + carry @ later @ carry.T,) * 2

        inner = lax.scan(step, jnp.zeros_like(self.carry[0]), self._carried_back, reverse=True)[1]
        right = jnp.concatenate([-self.carry @ previous(self.whitener), self.whitener], -1)
        return self.whitener.mT @ inner @ right

    @property
    def _carried_back(self) -> Array:
        return jnp.roll(self.carry.mT, -1, 0)  # the first block carries nothing


def place(row: Array, column: Array, size: int) -> Array:
    """Where an entry on or below the diagonal lies in a flattened band."""
    return row * 2 * size + column - (row // size - 1) * size


def blocks(values: Array, size: int, fill: float = 0) -> Array:
    widths = [(0, -len(values) % size)] + [(0, 0)] * (values.ndim - 1)
    padded = jnp.pad(values, widths, constant_values=fill)
    return padded.reshape(len(padded) // size, size, *values.shape[1:])


def previous(blocks: Array) -> Array:
    return jnp.concatenate([jnp.zeros_like(blocks[:1]), blocks[:-1]])


def _substitute(own: Array, carry: Array, reverse: bool = False) -> Array:
    def advance(before: Array, block: tuple[Array, Array]) -> tuple[Array, Array]:
        return (block[0] - block[1] @ before,) * 2

    return lax.scan(advance, jnp.zeros_like(own[0]), (own, carry), reverse=reverse)[1]
