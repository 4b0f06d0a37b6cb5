"""`train`: the one loop that every estimator and optimiser runs in."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from tsmissing.control import descent, pilot
from tsmissing.control.checks import require_optimizer, require_within
from tsmissing.control.experiment import Experiment, finite_gradient, spread_of
from tsmissing.control.gradients import Trial
from tsmissing.control.policy import Controller, Policy, controller_of
from tsmissing.control.rollout import Batch, compiled, full_products, require_finite, standard_error
from tsmissing.control.system import Problem, System, system_of
from tsmissing.errors import ConvergenceWarning, InputError, require_whole
from tsmissing.numerics.runtime import concatenate

ITERATIONS = 120
QUARTERS, MOST_QUARTERS = 4, 20
LAST_EXPLORATION = 0.1  # of the first
STRIDE = 0.3  # the least step to try, relative to the exploration
TOLERANCE = 0.003  # of the cost
TEST_BATCHES = 4
GROWING, BLOWN_UP = 50.0, 1e8  # the cost at the last step, over its peak in the first half

Callback = Callable[[int, Controller], Any]


@dataclass(frozen=True, eq=False)
class Result:
    """`cost` is the `policy`'s mean on fresh episodes, without exploration or penalty.

    `error` is its standard error, and `history` the mean cost of each training batch.
    `converged` says that the cost had stopped falling, at what may be a local minimum.
    """

    policy: Controller
    cost: float
    error: float
    history: np.ndarray
    converged: bool

    def __repr__(self) -> str:
        return (
            f"Result(cost={self.cost:.4g} ± {self.error:.2g}, iterations={len(self.history)}, "
            f"converged={self.converged})"
        )


def train(
    problem: Problem | System,
    policy: Policy | Controller | None = None,
    gradient: str = "model_free",
    seed: int = 0,
    *,
    iterations: int | None = None,
    episodes: int = 256,
    exploration: Any = None,
    penalty: float = 0.0,
    baseline: bool = True,
    paired: bool = True,
    optimizer: optax.GradientTransformation | None = None,
    tolerance: float | None = None,
    callback: Callback | None = None,
) -> Result:
    """Minimise the problem's expected cost over a `Policy`, or go on from a trained controller.

    gradient: "model_free" correlates the cost with noise added to the actions, and only runs the
        plant. "model" correlates it with the plant's own noise, through the plant's derivative in
        the action. "pathwise" differentiates whole episodes.
    iterations: by default 120, and up to 600 while the cost still falls.
    episodes: in each iteration, a multiple of 4.
    exploration: the first standard deviation of the noise on the actions, which falls to a tenth.
        By default it is found by trial.
    penalty: this times the sum of the squared standardised weights is added to the cost.
    baseline: subtract a learned value function from the cost to go.
    paired: run episodes in pairs that differ only in the sign of the scored noise. With this and
        `baseline` off, the estimators are those of Tresp and Hofmann's equations 11 and 12.
    optimizer: an optax optimiser of the plain gradient, in place of searched natural steps.
    tolerance: a fall in cost, over a quarter of the iterations, that counts as none. By default
        0.3% of the cost.
    callback: called as `callback(iteration, controller)` after each step.
    """
    system, policy = system_of(problem), Policy() if policy is None else policy
    experiment = Experiment(system, gradient, episodes, baseline, paired, seed)
    planned = ITERATIONS if iterations is None else require_whole("iterations", iterations, 4)
    require_within("penalty", penalty, 0)
    require_within("tolerance", tolerance or 0, 0)
    require_optimizer(optimizer)

    with full_products(), np.errstate(over="ignore", invalid="ignore"):
        controller = controller_of(policy, system.observations, system.bounds, experiment.rng)
        if isinstance(policy, Policy):
            controller = pilot.standardised(experiment, controller, exploration)
        experiment.require_noise_where_actions_act(controller)
        loop = _Loop(experiment, controller, exploration, planned, penalty, optimizer, callback)
        now = controller
        for quarter in range(1, 1 + (MOST_QUARTERS if iterations is None else QUARTERS)):
            before, now = now, loop.advance(quarter * planned // QUARTERS)
            if quarter >= QUARTERS:
                result, growth = loop.judge(before, now, tolerance)
                if result.converged:
                    return result
    if growth > BLOWN_UP:
        raise InputError(
            "The rollouts blow up, and training found no controller that stops them. Check that "
            "the actions reach every unstable state within their bounds, shorten the horizon, or "
            "start from a stabilising Policy(gain=...)."
        )
    trouble = "the states still ran away" if growth > GROWING else "the cost was still falling"
    warnings.warn(
        f"After {len(result.history)} iterations {trouble}. Pass result.policy to train to go on, "
        "or use more episodes or a shorter horizon.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return result


class _Loop:
    def __init__(
        self,
        experiment: Experiment,
        controller: Controller,
        exploration: Any,
        planned: int,
        penalty: float,
        optimizer: optax.GradientTransformation | None,
        callback: Callback | None,
    ) -> None:
        def direction(trial: Trial) -> Array:
            gradient = experiment.gradient(trial) + 2 * penalty * trial.controller.weights
            return gradient if optimizer else descent.natural(trial, gradient)

        self.experiment, self.controller = experiment, controller
        self.spread, self.planned = spread_of(exploration, controller), planned
        self.penalty, self.callback, self.direction = penalty, callback, compiled(direction)
        if optimizer:
            optimizer = optax.GradientTransformation(optimizer.init, jax.jit(optimizer.update))
        self.optimizer = optax.with_extra_args_support(optimizer or descent.searched_step())
        self.state = self.optimizer.init(controller.weights)
        self.history: list[float] = []

    def advance(self, until: int) -> Controller:
        """Step on, and return the average of the weights on the way, which is less noisy."""
        weights = [self._step() for _ in range(len(self.history), until)]
        return self.controller.weighted(np.mean(weights, 0))

    def judge(
        self, before: Controller, now: Controller, tolerance: float | None
    ) -> tuple[Result, float]:
        """The best of these and the last weights on the same fresh episodes, and its `_growth`."""
        draws = [self.experiment.draw() for _ in range(TEST_BATCHES)]
        candidates = before, now, self.controller
        runs = [concatenate([self.experiment.run(c, d) for d in draws], -1) for c in candidates]
        values = [self._value(r.costs.sum(0), c) for r, c in zip(runs, candidates, strict=True)]
        best = int(np.argmin(np.nan_to_num(np.mean(values, 1), nan=np.inf)))
        growth = _growth(require_finite(runs[best]))
        costs, fall = runs[best].costs.sum(0, float), values[0] - values[best]
        allowed = TOLERANCE * abs(values[best].mean()) if tolerance is None else tolerance
        level = fall.mean() <= allowed + min(standard_error(fall), standard_error(costs))
        cost, error, history = float(costs.mean()), standard_error(costs), np.array(self.history)
        converged = bool(level and growth <= GROWING)
        return Result(candidates[best], cost, error, history, converged), growth

    def _step(self) -> np.ndarray:
        experiment, controller = self.experiment, self.controller
        spread = self.spread * LAST_EXPLORATION ** min(len(self.history) / self.planned, 1)
        trial = experiment.trial(controller, spread)
        totals = np.asarray(trial.batch.costs).sum(0, float)

        def independent(totals: np.ndarray, controller: Controller) -> np.ndarray:
            pairs = totals.reshape(-1, 2 if experiment.mirrored else 1)
            return self._value(pairs.mean(1), controller)

        def value_fn(weights: np.ndarray) -> np.ndarray:
            other = controller.weighted(weights)
            return independent(experiment.totals(other, trial.draws), other)

        update, self.state = self.optimizer.update(
            finite_gradient(self.direction(trial)),
            self.state,
            controller.weights,
            value=independent(totals, controller),
            value_fn=value_fn,
            stride=STRIDE * spread.mean(),
        )
        self.controller = controller.weighted(controller.weights + np.asarray(update))
        self.history.append(totals.mean())
        if self.callback:
            self.callback(len(self.history), self.controller)
        return self.controller.weights

    def _value(self, totals: np.ndarray, controller: Controller) -> np.ndarray:
        return totals + self.penalty * np.sum(controller.weights**2)


def _growth(batch: Batch) -> float:
    """By how much both the cost and the squared state end above their peaks in the first half."""
    sizes = np.abs(batch.costs).mean(1), np.mean(batch.states**2, (1, 2))
    peaks = [size[: len(size) // 2 + 1].max() for size in sizes]
    return min(size[-1] / peak if peak else 1.0 for size, peak in zip(sizes, peaks, strict=True))
