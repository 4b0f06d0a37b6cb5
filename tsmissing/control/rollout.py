"""Running a batch of episodes. Arrays are (time, component, episode), as a CPU likes them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax, random

from tsmissing.control.system import System, as_floats
from tsmissing.errors import InputError
from tsmissing.numerics.runtime import lean_jit

# From an observation and its exploration noise to the action, and what the law read.
Law = Callable[[Array, Array], tuple[Array, Array]]


class Draws(NamedTuple):
    """All the chance in a batch, so that other weights can be tried on the same luck."""

    keys: Any  # (4, episodes): the words of a key for the reset, and of one for the steps
    plant: Any  # standard normal
    exploration: Any  # in standardised actions


class Batch(NamedTuple):
    states: Any
    inputs: Any  # what the law read
    actions: Any
    costs: Any  # (time, episodes), discounted


def full_products() -> AbstractContextManager:
    """Keep accelerators from shortening matrix products, and otherwise the caller's precision.

    JAX 0.10 remembers the dtype of a NumPy array that a traced function closes over. Tracing a
    user's plant in another precision would break their own later use of the same arrays.
    """
    return jax.default_matmul_precision("highest")


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled afresh, since what a user's function closes over may have changed."""
    return partial(lean_jit(lambda _, *arguments: function(*arguments)), None)


def draw(
    system: System,
    rng: np.random.Generator,
    episodes: int,
    exploration: Any = 0.0,
    mirrored: str | None = None,
) -> Draws:
    """With a `mirrored` field, episodes come in adjacent pairs that differ only in its sign.

    Drawing on the host spares a compilation that would take longer than all the draws.
    """
    count = episodes // 2 if mirrored else episodes
    draws = Draws(
        rng.integers(2**32, size=(4, count), dtype=np.uint32),
        rng.standard_normal((system.horizon, system.states * system.noise.any(), count)),
        rng.standard_normal((system.horizon, system.actions, count)) * exploration,
    )
    if mirrored:
        draws = Draws(*(np.repeat(part, 2, -1) for part in draws))
        getattr(draws, mirrored)[..., 1::2] *= -1
    return draws


def over_episodes(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.vmap(function, -1, -1)


def advance(
    system: System, time: Array, state: Array, action: Array, words: Array
) -> tuple[Array, Array]:
    """One episode's next state before the plant's noise, and its discounted cost."""
    mean, cost = system.step(state, action, random.fold_in(_key(words[2:]), time))
    return as_floats(mean), as_floats(cost) * as_floats(system.discounts)[time]


def roll(system: System, law: Law, draws: Draws) -> Batch:
    def step(states: Array, now: tuple[Any, Any, Any]) -> tuple[Array, Batch]:
        time, plant, exploration = now

        def one(state: Array, plant: Array, exploration: Array, words: Array) -> tuple:
            action, inputs = law(as_floats(system.observe(state)), exploration)
            mean, cost = advance(system, time, state, action, words)
            after = mean + system.noise * plant if len(plant) else mean
            return after, Batch(state, inputs, action, cost)

        return over_episodes(one)(states, plant, exploration, draws.keys)

    first = over_episodes(lambda words: as_floats(system.reset(_key(words[:2]))))
    each_step = np.arange(system.horizon), draws.plant, draws.exploration
    return lax.scan(step, first(draws.keys), each_step)[1]


def require_finite(batch: Batch) -> Batch:
    finite = np.isfinite(batch.costs).all(1) & np.isfinite(batch.states).all((1, 2))
    if not finite.all():
        raise InputError(
            f"A rollout blew up: a state or a cost is NaN or infinite at step {finite.argmin()}. "
            "Keep the plant and the cost finite (jnp.clip helps), shorten the horizon, bound the "
            "actions, or start from a stabilising Policy(gain=...)."
        )
    return batch


def standard_error(values: np.ndarray) -> float:
    return float(values.std() / len(values) ** 0.5)


def _key(words: Array) -> Array:
    return random.wrap_key_data(words, impl="threefry2x32")
