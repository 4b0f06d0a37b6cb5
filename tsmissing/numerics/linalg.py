"""Least squares that survives single precision."""

import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular

from tsmissing.numerics.runtime import on_cpu


def orthonormalise(rows: Array) -> tuple[Array, Array]:
    """Return orthonormal rows `basis` and the lower triangle with `basis = whitener @ rows`.

    The Gram matrix is the fast way, but it squares the condition number, which single precision
    cannot afford when the noise is small.
    """
    # On a CPU, batched LAPACK calls wait on the thread pool that runs them: two can deadlock.
    return (sequential_vmap(_orthonormalise) if on_cpu() else _orthonormalise)(rows)


def _orthonormalise(rows: Array) -> tuple[Array, Array]:
    eye = jnp.eye(len(rows), dtype=rows.dtype)
    if rows.dtype == jnp.float32:
        q, r = jnp.linalg.qr(rows.T)
        sign = jnp.where(jnp.diag(r) < 0, -1, 1).astype(rows.dtype)
        return (q * sign).T, solve_triangular(r.T * sign, eye, lower=True)
    root = lax.linalg.cholesky(rows @ rows.T, symmetrize_input=False)
    whitener = solve_triangular(root, eye, lower=True)
    return whitener @ rows, whitener


def with_ridge(rows: Array, precision: Array) -> Array:
    """Append the pseudo-observations that stand for a zero-mean Gaussian prior on each row."""
    return jnp.concatenate([rows, jnp.diag(jnp.sqrt(precision))], axis=1)
