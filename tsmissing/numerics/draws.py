"""Random draws that the kernels share."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, random
from jax.extend.random import define_prng_impl

from tsmissing.numerics.runtime import on_cpu

FEW_CHOICES = 16
IMPOSSIBLE = -1e30  # a log weight of zero that can still be subtracted from itself


def as_key(words: Array) -> Array:
    """A key from two 32-bit words.

    On a CPU, Philox compiles and runs faster than the default, but JAX 0.10 cannot shard it.
    """
    plain = jax.local_device_count() > 1 or not on_cpu()
    return random.wrap_key_data(words, impl="threefry2x32" if plain else _philox_once())


@cache
def _philox_once() -> Any:
    """XLA copies cheap operations into all their readers, and takes Philox's rounds to be cheap.

    It never copies a division, so each result is divided by a one that it cannot see through.
    """
    philox = partial(random.wrap_key_data, impl="philox4x32")

    def once(words: Array) -> Array:
        return lax.div(words, jnp.minimum(words | 1, 1))

    return define_prng_impl(
        key_shape=(2,),
        seed=lambda seed: random.key_data(random.key(seed, impl="philox4x32")),
        split=lambda key, shape: once(random.key_data(random.split(philox(key), shape))),
        random_bits=lambda key, bits, shape: once(random.bits(philox(key), shape, f"uint{bits}")),
        fold_in=lambda key, data: once(random.key_data(random.fold_in(philox(key), data))),
    )


def possible(log_weight: Array) -> Array:
    """Give no weight to a value at which the model is undefined."""
    return jnp.where(log_weight > IMPOSSIBLE, log_weight, IMPOSSIBLE)


def categorical(uniform: Array, log_weights: Array) -> Array:
    """Invert the distribution along axis 0: (choices, batch) and (..., batch) to (..., batch)."""
    weights = jnp.exp(log_weights - log_weights.max(0))
    cumulative = jnp.tri(len(weights), dtype=weights.dtype) @ weights
    if (
        len(weights) > FEW_CHOICES and uniform.ndim > 1
    ):  # comparing with every level, as below, is quadratic
        search = partial(jnp.searchsorted, side="right", method="scan_unrolled")
        return jax.vmap(search, -1, -1)(cumulative[:-1], uniform * cumulative[-1])
    below = cumulative[:-1] <= (uniform * cumulative[-1])[..., None, :]
    return below.sum(-2, dtype=jnp.int32)


def lattice_gibbs(
    key: Array,
    log_density: Callable[[Array], Array],
    value: Array,
    spacing: tuple[Array | float, Array | float],
    points: int = 8,
) -> Array:
    """Redraw independent scalars, each from its density on a random lattice through it.

    Every point of a lattice is as likely to have produced it, so choosing among them by density
    is exact, with no tuning, gradient or rejection loop. The spacing is log-uniform within the
    given bounds, and `log_density` maps (points, batch) to (points, batch).
    """
    place, width, choice = random.uniform(key, (3, *value.shape), value.dtype)
    low, high = spacing
    steps = jnp.arange(points, dtype=value.dtype)[:, None] - jnp.floor(place * points)
    candidates = value + steps * low * (high / low) ** width
    log_weights = possible(log_density(candidates))
    chosen = jnp.take_along_axis(candidates, categorical(choice, log_weights)[None], 0)[0]
    return jnp.where(log_weights.max(0) > IMPOSSIBLE, chosen, value)


def gamma(key: Array, shape: Array) -> Array:
    """Unit-rate Gamma draws for shapes of at least 1, by Marsaglia and Tsang's method.

    `jax.random.gamma` loops over the elements on a CPU; this rejects on whole arrays.
    """
    d = shape - 1 / 3

    def attempt(state: tuple[Array, Array]) -> tuple[Array, Array]:
        tries, drawn = state
        u = open_uniform(random.fold_in(key, tries), (2, *shape.shape)).astype(shape.dtype)
        z = as_normal(u[0])
        v = (1 + z / jnp.sqrt(9 * d)) ** 3
        accepted = jnp.log(u[1]) < z * z / 2 + d * (1 - v + jnp.log(v))
        return tries + 1, jnp.where((drawn == 0) & accepted, d * v, drawn)

    def pending(state: tuple[Array, Array]) -> Array:
        return ((state[1] == 0) & (shape >= 1)).any()  # a NaN shape must not loop for ever

    return lax.while_loop(pending, attempt, (jnp.int32(0), jnp.zeros_like(shape)))[1]


def open_uniform(key: Array, shape: tuple[int, ...]) -> Array:
    """Single-precision uniforms strictly inside (0, 1): half the random bits of a double."""
    return random.uniform(key, shape, jnp.float32) + 2.0**-24


def as_normal(uniform: Array) -> Array:
    """Standard normals from `open_uniform` draws, so that one call can feed both kinds."""
    return 2**0.5 * lax.erf_inv(2 * uniform.astype(jnp.float32) - 1).astype(uniform.dtype)
