"""A system, an estimator and a stream of luck, compiled once and driven from the host."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.control.checks import per_component
from tsmissing.control.gradients import ESTIMATORS, Trial, run
from tsmissing.control.policy import Controller, Policy, controller_of
from tsmissing.control.rollout import (
    Draws,
    advance,
    compiled,
    draw,
    full_products,
    over_episodes,
    require_finite,
)
from tsmissing.control.system import Problem, System, system_of
from tsmissing.errors import InputError, require_whole


class Experiment:
    def __init__(
        self, system: System, gradient: str, episodes: int, baseline: bool, paired: bool, seed: int
    ) -> None:
        if not isinstance(gradient, str) or gradient not in ESTIMATORS:
            raise InputError(f"gradient must be one of {list(ESTIMATORS)}, not {gradient!r}.")
        if require_whole("episodes", episodes, 4) % 4:
            raise InputError(f"episodes must be a multiple of 4, not {episodes}.")
        self.system, self.episodes, self.estimator = system, episodes, ESTIMATORS[gradient]
        self.mirrored = self.estimator.scored if paired else None
        self.rng = np.random.default_rng(require_whole("seed", seed, 0))
        self.run = compiled(partial(run, system))
        self.gradient = partial(self.estimator.gradient, system, baseline=baseline)

    def draw(self, exploration: Any = 0.0, mirrored: str | None = None) -> Draws:
        return draw(self.system, self.rng, self.episodes, exploration, mirrored)

    def totals(self, controller: Controller, draws: Draws) -> np.ndarray:
        """Each episode's cost, which is not finite if it blew up."""
        return np.asarray(self.run(controller, draws).costs).sum(0, float)

    def trial(self, controller: Controller, exploration: np.ndarray) -> Trial:
        """Fresh episodes. Only an estimator that scores the exploration noise gets any."""
        exploration = exploration[:, None] * (self.estimator.scored == "exploration")
        draws = jax.device_put(self.draw(exploration, self.mirrored))
        return Trial(controller, exploration, draws, require_finite(self.run(controller, draws)))

    def require_noise_where_actions_act(self, controller: Controller) -> None:
        """Equation 11 sees an action only through the noise of the components that it moves."""
        silent = self.system.noise == 0
        if self.estimator.scored != "plant" or not silent.any():
            return

        def moved(state: Array, action: Array, words: Array) -> Array:
            slopes = jax.jacfwd(lambda u: advance(self.system, jnp.int32(0), state, u, words)[0])
            return jnp.abs(slopes(action)).max(1) > 0

        draws = self.draw(1.0)
        batch = require_finite(self.run(controller, draws))
        everywhere = compiled(jax.vmap(over_episodes(moved), (0, 0, None)))
        moves = np.asarray(everywhere(batch.states, batch.actions, draws.keys))
        unseen = silent & moves.any((0, 2))
        if unseen.any():
            raise InputError(
                f'gradient="model" needs Gaussian `noise` on every component of the state that the '
                f"action moves, and components {np.flatnonzero(unseen).tolist()} have none. Use "
                f'gradient="model_free" or "pathwise".'
            )


def sample_gradients(
    problem: Problem | System,
    policy: Policy | Controller,
    gradient: str = "model_free",
    seed: int = 0,
    *,
    batches: int = 100,
    episodes: int = 256,
    exploration: Any = None,
    baseline: bool = True,
    paired: bool = True,
) -> np.ndarray:
    """Independent estimates of the gradient in the weights, (batches, weights).

    The settings are those of `train`. A `Policy` is not standardised here, so its first weights
    are the rows of its gain, each followed by its constant.
    """
    system = system_of(problem)
    experiment = Experiment(system, gradient, episodes, baseline, paired, seed)
    require_whole("batches", batches, 1)
    with full_products():
        controller = controller_of(policy, system.observations, system.bounds, experiment.rng)
        experiment.require_noise_where_actions_act(controller)
        spread, estimate = spread_of(exploration, controller), compiled(experiment.gradient)
        trials = (experiment.trial(controller, spread) for _ in range(batches))
        return np.array([finite_gradient(estimate(trial)) for trial in trials])


def spread_of(exploration: Any, controller: Controller) -> np.ndarray:
    """The exploration noise in standardised actions, where by default it is 1."""
    unit = controller.unit
    noise = unit if exploration is None else exploration
    return per_component("exploration", noise, len(unit)) / unit


def finite_gradient(gradient: Array) -> np.ndarray:
    if not np.isfinite(found := np.asarray(gradient)).all():
        raise InputError(
            "The gradient is not finite. Either the rollouts come close to blowing up (shorten "
            "the horizon), or the plant or cost has no derivative somewhere, as a square root or "
            'a norm at zero has none (smooth it, or use gradient="model_free").'
        )
    return found
