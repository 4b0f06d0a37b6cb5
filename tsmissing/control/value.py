"""The value function: the expected cost to go, by least squares on a quadratic in the inputs."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

RIDGE, TINY = 1e-4, 1e-30
MOST_CROSSED = 8  # with more inputs than this, products of two different ones are left out


def terms(inputs: Array) -> Array:
    """(inputs, ...) to (terms, ...): a constant, the inputs and their products."""
    count = len(inputs)
    first, second = np.triu_indices(count) if count <= MOST_CROSSED else np.diag_indices(count)
    return jnp.concatenate([jnp.ones_like(inputs[:1]), inputs, inputs[first] * inputs[second]])


def solve(gram: Array, right: Array, ridge: float) -> Array:
    """Normal equations, with a ridge in proportion to each term's own size."""
    diagonal = jnp.diag(gram)
    gram += jnp.diag(jnp.where(diagonal > 0, ridge * diagonal, 1))
    return jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(gram), True), right)


def baseline(inputs: Array, to_go: Array) -> Array:
    """The value at each step of each episode: (time, inputs, episodes) to (time, episodes).

    Each step has its own fit, and each half of the episodes is valued by the other half's. So no
    episode's noise reaches its own baseline, and the gradient stays unbiased.
    """

    def at_one_step(inputs: Array, to_go: Array) -> Array:
        inputs -= inputs.mean(-1, keepdims=True)
        rows = terms(inputs / (jnp.abs(inputs).max() + TINY))  # fourth powers could overflow
        halves, targets = rows.reshape(len(rows), 2, -1).swapaxes(0, 1), to_go.reshape(2, -1)
        fits = jax.vmap(lambda x, y: solve(x @ x.T, x @ y, RIDGE))(halves, targets)
        return (fits[::-1, :, None] * halves).sum(1).ravel()

    return jax.vmap(at_one_step)(inputs, to_go)
