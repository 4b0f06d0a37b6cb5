"""The Gaussian, whole, truncated and clipped. Bounds may be infinite."""

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import log_ndtr, ndtri

FAR = 1e6  # standard deviations: stands in for infinity, whose gradients are NaN


def log_normal(value: Array, mean: Array | float, variance: Array | float) -> Array:
    return -((value - mean) ** 2 / variance + jnp.log(2 * jnp.pi * variance)) / 2


def log_between(low: Array, high: Array, mean: Array, scale: Array) -> Array:
    """The log probability of an interval."""
    _, near, far = _left_tail(low, high, mean, scale)
    return _log_mass(near, far)


def truncated(uniform: Array, low: Array, high: Array, mean: Array, scale: Array) -> Array:
    """The draw within an interval that a uniform one maps to."""
    sign, near, far = _left_tail(low, high, mean, scale)
    log_level = jnp.logaddexp(log_ndtr(far), jnp.log(uniform) + _log_mass(near, far))
    # Where the level underflows, Newton's method refines the tail's leading term.
    deep = -jnp.sqrt(-2 * log_level)
    for _ in range(2):
        log_below = log_ndtr(deep)
        deep -= (log_below - log_level) * jnp.exp(log_below - log_normal(deep, 0.0, 1.0))
    z = jnp.where(log_level < -60, deep, ndtri(jnp.exp(log_level)))
    return jnp.clip(mean + sign * scale * jnp.clip(z, far, jnp.minimum(near, 8)), low, high)


def log_clipped(value: Array, low: Array, high: Array, mean: Array, scale: Array) -> Array:
    """The density of a Gaussian clipped to an interval, which has an atom at each end."""
    beyond = jnp.where(value <= low, value - mean, mean - value) / scale
    at_end = (value <= low) | (value >= high)
    return jnp.where(at_end, log_ndtr(beyond), log_normal(value, mean, scale**2))


def _left_tail(low: Array, high: Array, mean: Array, scale: Array) -> tuple[Array, Array, Array]:
    """Mirror the interval into the left tail, where small probabilities keep their precision."""

    def standardised(bound: Array) -> Array:
        finite = jnp.isfinite(bound)
        return jnp.where(
            finite, (jnp.where(finite, bound, 0) - mean) / scale, FAR * jnp.sign(bound)
        )

    a, b = standardised(low), standardised(high)
    mirrored = a + b > 0
    return jnp.where(mirrored, -1, 1), jnp.where(mirrored, -a, b), jnp.where(mirrored, -b, a)


def _log_mass(near: Array, far: Array) -> Array:
    log_near = log_ndtr(jnp.minimum(near, 10))
    return log_near + jnp.log(
        -jnp.expm1(log_ndtr(jnp.maximum(far, near - 30 - abs(near))) - log_near)
    )
