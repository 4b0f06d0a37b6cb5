"""Three estimates of the gradient of the expected cost.

Each says how the cost responds to the controller's output at each step of each episode. The
chain rule from there to the weights is the same for all. Equations are Tresp and Hofmann's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tsmissing.control import value
from tsmissing.control.policy import Controller
from tsmissing.control.rollout import Batch, Draws, advance, over_episodes, roll
from tsmissing.control.system import System


class Trial(NamedTuple):
    """A controller's run on some draws."""

    controller: Controller
    exploration: Any  # (actions, 1): the standard deviation of `draws.exploration`
    draws: Draws
    batch: Batch


@dataclass(frozen=True)
class Estimator:
    response: Callable[[System, Trial, bool], Array]  # (time, actions, episodes)
    scored: str | None  # the field of `Draws` whose noise it correlates with the cost

    def gradient(self, system: System, trial: Trial, baseline: bool) -> Array:
        controller, inputs = trial.controller, flat(trial.batch.inputs)
        response = flat(self.response(system, trial, baseline)) / trial.batch.costs.shape[1]
        slope = jax.grad(lambda weights: jnp.vdot(outputs(controller, inputs, weights), response))
        return slope(controller.weights)


def run(system: System, controller: Controller, draws: Draws) -> Batch:
    def law(observation: Array, exploration: Array) -> tuple[Array, Array]:
        inputs = controller.inputs(observation)
        return controller.action(controller.output(inputs) + exploration), inputs

    return roll(system, law, draws)


def outputs(controller: Controller, inputs: Array, weights: Array) -> Array:
    return over_episodes(controller.weighted(weights).output)(inputs)


def flat(array: Array) -> Array:
    """(time, components, episodes) to (components, every step of every episode)."""
    return array.swapaxes(0, 1).reshape(array.shape[1], -1)


def _model_free(system: System, trial: Trial, baseline: bool) -> Array:
    """Equation 12: the score of the exploration noise, times the costs from that step on."""
    score = trial.draws.exploration / trial.exploration**2
    return score * _surprise(trial.batch, _to_go(trial.batch), baseline)[:, None]


def _model(system: System, trial: Trial, baseline: bool) -> Array:
    """Equation 11: the score of the plant's noise, times the costs after that step.

    The paper leaves out the action's direct effect on its own step's cost, which is added here.
    """
    controller, _, draws, batch = trial
    later = _surprise(batch, _to_go(batch) - batch.costs, baseline)
    score = draws.plant / np.where(system.noise > 0, system.noise, np.inf)[:, None]

    def one(time: Array, state: Array, inputs: Array, pull: Array, words: Array) -> Array:
        def surrogate(output: Array) -> Array:
            mean, cost = advance(system, time, state, controller.action(output), words)
            return cost + mean @ pull

        return jax.grad(surrogate)(controller.output(inputs))

    def at_one_step(time: Any, *arrays: Array) -> Array:
        return over_episodes(partial(one, time))(*arrays, draws.keys)

    steps: tuple = np.arange(system.horizon), batch.states, batch.inputs, score * later[:, None]
    return jax.vmap(at_one_step)(*steps)


def _pathwise(system: System, trial: Trial, baseline: bool) -> Array:
    """Differentiate through the plant, with its noise held fixed."""

    def total(nudges: Array) -> Array:
        return run(system, trial.controller, trial.draws._replace(exploration=nudges)).costs.sum()

    return jax.grad(total)(trial.draws.exploration)


def _to_go(batch: Batch) -> Array:
    """Summing costs from each step on equals the paper's summing of scores up to each cost."""

    def add(rest: Array, cost: Array) -> tuple[Array, Array]:
        return rest + cost, rest + cost

    return lax.scan(add, 0 * batch.costs[0], batch.costs, reverse=True)[1]


def _surprise(batch: Batch, to_go: Array, baseline: bool) -> Array:
    return to_go - value.baseline(batch.inputs, to_go) if baseline else to_go


ESTIMATORS = {
    "model": Estimator(_model, "plant"),
    "model_free": Estimator(_model_free, "exploration"),
    "pathwise": Estimator(_pathwise, None),
}
