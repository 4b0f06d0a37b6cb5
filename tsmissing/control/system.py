"""What is to be controlled: a plain reset-and-step `System`, and `Problem` as one case of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.control.checks import (
    check_result,
    checked_bounds,
    per_component,
    require_shape,
    require_within,
    shape_of,
)
from tsmissing.errors import InputError, require_whole


def unchanged(state: Any) -> Any:
    return state


@dataclass(frozen=True, eq=False)
class System:
    """Any simulator written in JAX, whose state is a vector.

    `reset(key)` gives a first state, and `step(state, action, key)` the next one and this step's
    cost. Gaussian `noise` is then added to the state; a step may also draw its own from the key.
    The controller sees `observe(state)`. The other fields are as for `Problem`.
    """

    reset: Callable[[Array], Any]
    step: Callable[[Array, Array, Array], tuple[Any, Any]]
    actions: int = 1
    noise: Any = 0.0
    horizon: int = 50
    discount: float = 1.0
    bounds: Any = None
    observe: Callable[[Array], Any] = unchanged
    states: int = field(init=False)
    observations: int = field(init=False)

    def __post_init__(self) -> None:
        require_whole("horizon", self.horizon, 1)
        require_within("discount", self.discount, 0, 1, above=True)
        key, state, action = _examples("reset(key)", self.reset, self.actions)
        shapes = shape_of("step(state, action, key)", self.step, state, action, key, pair=True)
        require_shape("The state from step", shapes[0], state.shape)
        require_shape("The cost from step", shapes[1], ())
        observed = check_result("observe(state)", self.observe, state)
        settled = {
            "states": len(state),
            "observations": observed[0],
            "noise": per_component("noise", self.noise, len(state), zero=True),
            "bounds": checked_bounds(self.bounds, self.actions),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    @property
    def discounts(self) -> np.ndarray:
        return float(self.discount) ** np.arange(self.horizon)


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the mean of the sum over t < horizon of discount**t * cost(x[t], u[t]), where

        x[0] = start(key),    x[t + 1] = plant(x[t], u[t]) + noise * N(0, I).

    The three functions are written in JAX for one state, a vector. An action is a vector of
    length `actions`, clipped to `bounds` = (low, high) if those are given. `noise` and each bound
    are one number, or one for each component.
    """

    plant: Callable[[Array, Array], Any]
    cost: Callable[[Array, Array], Any]
    start: Callable[[Array], Any]
    actions: int = 1
    noise: Any = 0.1
    horizon: int = 50
    discount: float = 1.0
    bounds: Any = None
    system: System = field(init=False, repr=False)

    def __post_init__(self) -> None:
        _, state, action = _examples("start(key)", self.start, self.actions)
        check_result("plant(state, action)", self.plant, state, action, shape=state.shape)
        check_result("cost(state, action)", self.cost, state, action, shape=())

        def step(state: Array, action: Array, key: Array) -> tuple[Any, Any]:
            return self.plant(state, action), self.cost(state, action)

        settings = self.actions, self.noise, self.horizon, self.discount, self.bounds
        object.__setattr__(self, "system", System(self.start, step, *settings))


def system_of(problem: Problem | System) -> System:
    if not isinstance(problem, Problem | System):
        raise InputError(f"problem must be a Problem or a System, not {problem!r}.")
    return problem.system if isinstance(problem, Problem) else problem


def as_floats(value: Any) -> Array:
    """A user's function may give a list, whole numbers or another precision."""
    return jnp.asarray(value, float)


def _examples(name: str, reset: Callable[[Array], Any], actions: int) -> tuple[Any, ...]:
    """A key, a state and an action to try functions on."""
    require_whole("actions", actions, 1)
    key = jax.eval_shape(jax.random.key, 0)
    return key, np.zeros(check_result(name, reset, key)), np.zeros(actions)
