"""Running the model forward."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.model import transition
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.draws import as_key


class Ahead(NamedTuple):
    """What a stack of draws needs to go on from."""

    recent: Array  # (draws, order, components)
    offset: Array  # (draws, horizon, components): the calendar's terms
    given: Array  # (horizon, components), NaN where they are to be drawn
    limit: Array  # f sees the states clipped to this, so that an unstable draw cannot overflow


@partial(jax.jit, static_argnums=0)
def evaluate(
    structure: Structure, data: Data, params: Params, window: Array, calendar: Array
) -> Array:
    """The states' mean for a stack of parameters, (draws, points, states).

    `window` is (points, 1 + taps, components), and `calendar` is (rows, points).
    """
    window = jnp.moveaxis(window, 0, -1)

    def mean(draw: Params) -> Array:
        intercept, coupling, _ = transition.of_states(structure, data, draw, window)
        offset = transition.calendar_terms(structure, draw, calendar).T[structure.covariates :]
        return _in_turn(intercept + offset, coupling).T

    batch = max(1, 2**18 // window.shape[-1])  # bounds the memory of the hidden layer
    return lax.map(mean, params, batch_size=batch)


@partial(jax.jit, static_argnums=0)
def measure(structure: Structure, data: Data, params: Params, steps: Array) -> Array:
    """The signal of (draws, time, components), as (draws, time, variables)."""
    return Joint(structure, data, params, steps[0]).signal(steps.T).T


@partial(jax.jit, static_argnums=0)
def least_log_transition(structure: Structure, data: Data, params: Params, path: Array) -> Array:
    joint = Joint.of(structure, data, params)
    return joint.log_transition(transition.windows(path, structure.taps), joint.times).min()


@partial(jax.jit, static_argnums=0)
def roll_out(
    structure: Structure, data: Data, params: Params, ahead: Ahead, key: Array
) -> tuple[Array, Array]:
    """Paths, and each step without its own noise, both (draws, horizon, components)."""
    tail = jnp.broadcast_to(params.tail[:, None], (*ahead.offset.shape[:2], structure.states))

    def one_draw(params: Params, recent: Array, offset: Array, noise: Array) -> tuple[Array, Array]:
        step = partial(take_step, structure, data, params)
        return _run(structure, step, recent, ahead.limit, (offset, ahead.given, noise))

    return jax.vmap(one_draw)(
        params, ahead.recent, ahead.offset, draw_noise(as_key(key), structure, tail)
    )


def draw_noise(key: Array, structure: Structure, tail: Array) -> Array:
    """(..., components) over their scales, for a `tail` of (..., states)."""
    covariates_key, states_key = random.split(key)
    covariates = random.normal(covariates_key, (*tail.shape[:-1], structure.covariates))
    return jnp.concatenate([covariates, structure.noise.draw(states_key, tail)], -1)


@partial(jax.jit, static_argnums=0)
def iterate_mean(structure: Structure, data: Data, params: Params, ahead: Ahead) -> Array:
    """The shortcut that `roll_out` improves on: average over the draws first, then iterate."""

    def predictor(window: Array, offset: Array, given: Array) -> tuple[Array, Array]:
        def quiet(draw: Params, offset: Array) -> Array:
            return take_step(structure, data, draw, window, offset, given, 0 * offset)[0]

        return (jax.vmap(quiet)(params, offset).mean(0),) * 2

    each_step = ahead.offset.swapaxes(0, 1), ahead.given
    return _run(structure, predictor, ahead.recent.mean(0), ahead.limit, each_step)[0]


def _run(
    structure: Structure, step: Callable[..., tuple], recent: Array, limit: Array, each_step: tuple
) -> tuple[Array, Array]:
    limit = jnp.where(np.arange(structure.width) < structure.covariates, jnp.inf, limit)

    def advance(recent: Array, arguments: tuple) -> tuple[Array, tuple[Array, Array]]:
        past = jnp.clip(recent[-np.array(structure.taps)], -limit, limit)
        value, quiet = step(jnp.pad(past, ((1, 0), (0, 0)))[..., None], *arguments)
        return jnp.concatenate([recent[1:], value[None]]), (value, quiet)

    return lax.scan(advance, recent, each_step)[1]


def take_step(
    structure: Structure,
    data: Data,
    params: Params,
    window: Array,
    offset: Array,
    given: Array,
    noise: Array,
) -> tuple[Array, Array]:
    """One draw's next step, with and without its states' noise. What is `given` is kept."""
    count, offset, noise = structure.covariates, offset[:, None], noise[:, None]
    low, high = (jnp.where(jnp.isnan(given), end, given)[:, None] for end in data.components[-2:])
    given = given[:count]
    if count:
        mean, coupling, scale = transition.of_covariates(structure, data, params, window)
        ends = low[:count], high[:count]
        given = _in_turn(mean + offset[:count] + scale * noise[:count], coupling, *ends)
        window = window.at[0, :count].set(given)
    mean, coupling, scale = transition.of_states(structure, data, params, window)
    mean += offset[count:]
    both = _in_turn(
        jnp.hstack([mean + scale * noise[count:], mean]), coupling, low[count:], high[count:]
    )
    return jnp.append(given, both[:, 0]), jnp.append(given, both[:, 1])


def _in_turn(own: Array, coupling: Array, *ends: Array) -> Array:
    """Solve x = clip(own + coupling @ x). Each pass settles one more component."""

    def settle(values: Array) -> Array:
        return jnp.clip(values, *ends) if ends else values

    return lax.fori_loop(1, len(own), lambda _, x: settle(own + coupling @ x), settle(own))
