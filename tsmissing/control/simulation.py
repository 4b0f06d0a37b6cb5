"""Running any control law on a problem, to see what it does and what it costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.control.checks import shape_of
from tsmissing.control.rollout import (
    compiled,
    draw,
    full_products,
    require_finite,
    roll,
    standard_error,
)
from tsmissing.control.system import Problem, System, as_floats, system_of
from tsmissing.errors import InputError, require_whole


@dataclass(frozen=True, eq=False)
class Episodes:
    states: np.ndarray  # (episodes, time, components), as the controller saw them
    actions: np.ndarray  # (episodes, time, actions)
    costs: np.ndarray  # (episodes, time), discounted

    @property
    def cost(self) -> float:
        """The mean cost of an episode."""
        return float(self.costs.sum(1).mean())

    @property
    def error(self) -> float:
        """The standard error of `cost`."""
        return standard_error(self.costs.sum(1))


def simulate(
    problem: Problem | System, policy: Callable[[Array], Any], episodes: int = 1024, seed: int = 0
) -> Episodes:
    """Run a trained controller, or any JAX function from a state to an action.

    The same seed gives the same starts and noise, so two laws can be compared closely.
    """
    system, rng = system_of(problem), np.random.default_rng(require_whole("seed", seed, 0))
    shape = shape_of("policy(state)", policy, np.zeros(system.observations))
    if shape != (system.actions,):
        raise InputError(f"policy must give an action of shape {(system.actions,)}, not {shape}.")

    def law(observation: Array, exploration: Array) -> tuple[Array, Array]:
        return jnp.clip(as_floats(policy(observation)), *system.bounds), observation

    draws = draw(system, rng, require_whole("episodes", episodes, 1))
    with full_products():
        batch = require_finite(compiled(partial(roll, system, law))(draws))
    return Episodes(*(np.moveaxis(np.asarray(part), -1, 0) for part in batch[1:]))
