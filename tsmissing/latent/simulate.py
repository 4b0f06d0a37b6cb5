"""Running the model forward."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.model.joint import f
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.draws import as_key


@partial(jax.jit, static_argnums=0)
def evaluate(structure: Structure, data: Data, params: Params, past: Array) -> Array:
    """f for a stack of parameters: (points, lags, states) to (draws, points, states)."""
    past = jnp.moveaxis(past, 0, -1)
    batch = max(1, 2**18 // past.shape[-1])  # bounds the memory of the hidden layer
    return lax.map(lambda draw: f(structure, data, draw, past).T, params, batch_size=batch)


@partial(jax.jit, static_argnums=0)
def roll_out(
    structure: Structure,
    data: Data,
    params: Params,
    recent: Array,
    offset: Array,
    limit: Array,
    key: Array,
) -> tuple[Array, Array]:
    """Continue each draw's `recent` states, (draws, order, states), over its `offset`.

    Returns the paths and each step's conditional mean, both (draws, horizon, states). f sees
    its inputs clipped to `limit`, so that an unstable draw cannot overflow.
    """
    variance_key, normal_key = random.split(as_key(key))
    tail = jnp.broadcast_to(params.tail[:, None], offset.shape)
    scale = params.noise_scale[:, None] * jnp.sqrt(structure.noise.variance(variance_key, tail))
    shocks = scale * random.normal(normal_key, offset.shape)

    def one_draw(params: Params, recent: Array, added: Array) -> Array:
        return _run(structure, partial(f, structure, data, params), recent, added, limit)

    states = jax.vmap(one_draw)(params, recent, offset + shocks)
    return states, states - shocks


@partial(jax.jit, static_argnums=0)
def iterate_mean(
    structure: Structure, data: Data, params: Params, recent: Array, offset: Array, limit: Array
) -> Array:
    """The shortcut that `roll_out` improves on: average over the draws first, then iterate."""

    def predictor(past: Array) -> Array:
        return jax.vmap(lambda draw: f(structure, data, draw, past))(params).mean(0)

    return _run(structure, predictor, recent.mean(0), offset.mean(0), limit)


def _run(
    structure: Structure, step: Callable[[Array], Array], recent: Array, added: Array, limit: Array
) -> Array:
    def advance(window: Array, added: Array) -> tuple[Array, Array]:
        past = jnp.clip(window[-np.array(structure.lags)], -limit, limit)
        state = step(past[..., None])[:, 0] + added
        return jnp.concatenate([window[1:], state[None]]), state

    return lax.scan(advance, recent, added)[1]
