"""Least squares that survives single precision."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular

from tsmissing.numerics.runtime import on_cpu


@jax.custom_jvp
def orthonormalise(rows: Array) -> tuple[Array, Array]:
    """Return orthonormal rows `basis` and the lower triangle with `basis = whitener @ rows`.

    The Gram matrix is the fast way, but it squares the condition number, which single precision
    cannot afford when the noise is small.
    """
    if rows.dtype == jnp.float32:
        return _one_at_a_time(_by_reflections)(rows)
    whitener = inverse_root(rows @ rows.T)
    return whitener @ rows, whitener


@orthonormalise.defjvp
def _orthonormalise_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
    basis, whitener = orthonormalise(*primals)
    change = whitener @ tangents[0]
    overlap = change @ basis.T
    turn = (overlap + overlap.T) * (np.tri(len(basis)) - np.eye(len(basis)) / 2)
    return (basis, whitener), (change - turn @ basis, -turn @ whitener)


def cholesky(matrix: Array) -> Array:
    return _one_at_a_time(lambda m: lax.linalg.cholesky(m, symmetrize_input=False))(matrix)


def solve_lower(lower: Array, vector: Array, transposed: bool = False) -> Array:
    solve = partial(solve_triangular, lower=True, trans=int(transposed))
    return _one_at_a_time(lambda pair: solve(*pair))((lower, vector))


def inverse_root(matrix: Array) -> Array:
    """The inverse of a Cholesky factor."""
    return _one_at_a_time(lambda m: _invert(lax.linalg.cholesky(m, symmetrize_input=False)))(matrix)


def absolute_solve(matrix: Array, vector: Array, ridge: float) -> Array:
    """Divide by a symmetric matrix whose eigenvalues are made positive and raised by `ridge`."""
    values, vectors = _one_at_a_time(lambda m: tuple(jnp.linalg.eigh(m)))(matrix)
    return vectors @ (vector @ vectors / (jnp.abs(values) + ridge))


def with_ridge(rows: Array, precision: Array) -> Array:
    """Append the pseudo-observations that stand for a zero-mean Gaussian prior on each row."""
    return jnp.concatenate([rows, jnp.diag(jnp.sqrt(precision))], axis=1)


def _one_at_a_time(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """On a CPU, batched LAPACK calls wait on the thread pool that runs them: two can deadlock."""
    return sequential_vmap(function) if on_cpu() else function


def _by_reflections(rows: Array) -> tuple[Array, Array]:
    q, r = jnp.linalg.qr(rows.T)
    sign = jnp.where(jnp.diag(r) < 0, -1, 1).astype(rows.dtype)
    return (q * sign).T, _invert(r.T * sign)


def _invert(lower: Array) -> Array:
    return solve_triangular(lower, jnp.eye(len(lower), dtype=lower.dtype), lower=True)
