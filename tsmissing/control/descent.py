"""The default way down: the natural gradient's direction, and a step tried on the same luck.

Neither depends on the units of the states or the cost, so there is no learning rate to tune, and
an unstable plant's cost can fall by many orders of magnitude within a few steps.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from tsmissing.control.gradients import Trial, flat, outputs
from tsmissing.control.policy import Controller

METRIC_POINTS = 1024
SOLVER_STEPS = 12
DAMPING = 0.03
MOST_GROWTH = 3.0  # of the inputs' mean square over that of the first steps
FIRST_STEPS = 10
MOST_TRIES = 4


def natural(trial: Trial, gradient: Array) -> Array:
    """The steepest direction among those that change the standardised actions by 1 RMS."""
    controller, inputs = trial.controller, trial.batch.inputs
    episodes = inputs.shape[-1]
    chosen = np.random.default_rng(0).permutation(len(inputs) * episodes)[:METRIC_POINTS]
    points, share = flat(inputs)[:, chosen], _importance(inputs)[chosen // episodes]
    share /= share.sum()
    _, change = jax.linearize(lambda w: outputs(controller, points, w), controller.weights)
    back = jax.linear_transpose(change, controller.weights)
    power = _input_power(controller, points**2 @ share)

    def metric(direction: Array) -> Array:
        return back(share * change(direction))[0] + DAMPING * power * direction

    gradient = _divided(gradient, jnp.abs(gradient).max())  # its square could overflow
    direction, _ = jax.scipy.sparse.linalg.cg(
        metric, gradient, maxiter=SOLVER_STEPS, M=lambda v: v / power
    )
    return _divided(direction, jnp.sqrt(direction @ gradient))


def searched_step() -> optax.GradientTransformationExtraArgs:
    """Scale a direction by trying it. The state is the length to try next.

    `update` takes the present `value`, a cost for each independent episode; `value_fn`, which
    gives those costs at other weights; and `stride`, the least length to try first.
    """
    return optax.GradientTransformationExtraArgs(lambda weights: 0.0, _search)  # type: ignore[arg-type]


def _search(
    direction: Any,
    length: float,
    weights: np.ndarray,
    *,
    value: np.ndarray,
    value_fn: Callable[[np.ndarray], np.ndarray],
    stride: float,
) -> tuple[np.ndarray, float]:
    """Take any step that is not clearly worse: on a rough cost, demanding a gain would stall."""
    downhill, length = -np.asarray(direction), max(length, stride)
    for tries in range(MOST_TRIES):
        change = value_fn(weights + length * downhill) - value
        doubt = np.fmin(value.std(), 2 * change.std()) / len(value) ** 0.5
        if change.mean() < -doubt:
            further = weights + 2 * length * downhill
            if not tries and (value_fn(further) - value).mean() < change.mean():
                length *= 2
            return length * downhill, length
        if change.mean() < doubt:
            return length * downhill, 0.7 * length
        length /= 3  # also after a blow-up, since NaN fails both tests
    return 0 * downhill, length


def _importance(inputs: Array) -> Array:
    """Of each time step. Where states run away, late steps would hide the early ones that count."""
    power = jnp.mean(inputs**2, (1, 2)) + 1e-20
    return jnp.minimum(1, MOST_GROWTH * power[:FIRST_STEPS].mean() / power)


def _input_power(controller: Controller, power: Array) -> Array:
    """For each weight, the mean square of what it multiplies. A tanh unit's counts as 1."""
    power = jnp.append(power + 1e-20, 1)
    layers = controller.layers(jnp.ones_like(controller.weights))
    return jnp.concatenate([(w * power if i < 2 else w).ravel() for i, w in enumerate(layers)])


def _divided(vector: Array, length: Array) -> Array:
    return vector / jnp.where(length == 0, 1, length)
