"""Learning while a real process runs, one step at a time, in the user's own loop."""

from functools import partial
from typing import Any

import jax
import numpy as np
import optax

from tsmissing.control import trace
from tsmissing.control.checks import (
    checked_bounds,
    per_component,
    require_optimizer,
    require_within,
)
from tsmissing.control.experiment import spread_of
from tsmissing.control.policy import Controller, Policy, controller_of
from tsmissing.control.rollout import compiled
from tsmissing.control.system import unchanged
from tsmissing.errors import InputError, require_whole
from tsmissing.numerics.runtime import computing, default_precision

EXPLORATION = 0.5  # of half the bounds' width, or else in the actions' units
BLOWN_UP = 1e8  # times the largest state of the first steps


class Learner:
    """Call `act(state)`, apply the action, then `update(cost, next_state)`, over and over.

    It needs no model and no episodes. After the process is restarted, call `reset()`.

    policy: a `Policy`, or a trained controller to go on from.
    bounds: (low, high), which no action ever leaves. A trained controller brings its own.
    exploration: the first standard deviation of the noise on the actions: by default a quarter of
        the bounds' width, or else 0.5.
    annealing: after t steps the noise and the rate have shrunk by sqrt(1 + t / annealing). With
        None they stay, so that a drifting process can be followed.
    rate: by how much a step typically changes the actions, relative to the exploration.
    trace_decay: how much credit an action keeps with each step. Raise it if effects come late.
    momentum: the decay of the running gradient.
    baseline: learn a value function that looks `horizon` steps ahead under `discount`, and use
        its surprise in place of the cost. Without it, `trace_decay` acts as the discount.
    penalty: pulls the weights toward zero, as this times their sum of squares would.
    optimizer: an optax optimiser of the running gradient, in place of whitened steps at `rate`.
    """

    def __init__(
        self,
        states: int,
        actions: int = 1,
        policy: Policy | Controller | None = None,
        *,
        bounds: Any = None,
        exploration: Any = None,
        annealing: float | None = 3000,
        rate: float = 0.004,
        trace_decay: float | None = None,
        momentum: float = 0.9,
        baseline: bool = True,
        horizon: int = 25,
        discount: float = 1.0,
        penalty: float = 0.0,
        optimizer: optax.GradientTransformation | None = None,
        seed: int = 0,
    ) -> None:
        require_within("discount", discount, 0, 1, above=True)
        if trace_decay is None:
            trace_decay = discount * (0.5 if baseline else 0.9)
        rule = trace.Rule(
            discount,
            require_whole("horizon", horizon, 1),
            require_within("trace_decay", trace_decay, 0, 1),
            require_within("momentum", momentum, 0, 1),
            require_within("penalty", penalty, 0),
            baseline,
            require_within("rate", rate, 0),
            require_optimizer(optimizer),
        )
        self._annealing = np.inf
        if annealing is not None:
            self._annealing = require_within("annealing", annealing, 0, above=True)
        self._rng = np.random.default_rng(require_whole("seed", seed, 0))
        ends = checked_bounds(bounds, require_whole("actions", actions, 1))
        if bounds is None and isinstance(policy, Controller) and len(policy.unit) == actions:
            ends = np.asarray(policy.bounds)
        policy = Policy() if policy is None else policy
        controller = controller_of(policy, require_whole("states", states, 1), ends, self._rng)
        self._centred = isinstance(policy, Controller)
        if not self._centred:
            half = np.ptp(ends, axis=0) / 2
            unit = EXPLORATION * np.where(np.isfinite(half), half, 1)
            if exploration is not None:
                unit = per_component("exploration", exploration, actions)
            controller = controller.measured_in(controller.centre, controller.scale, unit)
        self._controller, self._spread = controller, spread_of(exploration, controller)
        self._pending: tuple[np.ndarray, ...] = ()
        self._largest, self.steps = 0.0, 0
        features = controller.policy.features
        self._features = features if features is unchanged else jax.jit(features)

        # The moments need double precision, so the user's function and arrays are kept out of it.
        private = jax.tree.map(np.copy, controller)
        self._act = jax.jit(partial(trace.act, private))
        self._fit_critic = compiled(partial(trace.fit_critic, rule, len(private.centre)))
        self._update = compiled(partial(trace.update, rule, private))
        with computing(default_precision()):
            self._memory = trace.begin(rule, private)

    def act(self, state: Any) -> np.ndarray:
        """The action to apply now, exploration included."""
        inputs = self._inputs("state", state)
        noise = self._rng.standard_normal(len(self._spread))
        spread = self._spread / (1 + self.steps / self._annealing) ** 0.5
        with computing(default_precision()):
            action = np.array(self._act(self._memory.weights, inputs, spread * noise), float)
        self._pending = inputs, noise, spread
        return action

    def update(self, cost: float, state: Any, terminal: bool = False) -> None:
        """Learn from the last action's cost and the state that followed it.

        `terminal` says that the task is over, so that no cost can follow; it also resets.
        """
        if not self._pending:
            raise InputError("update needs an action to learn from. Call act before each update.")
        if np.shape(cost) or not np.isfinite(cost):
            raise InputError(f"cost must be one finite number, not {cost!r}.")
        before, noise, spread = self._pending
        after = self._inputs("next state", state)
        step = trace.Step(before, after, noise, spread, float(cost), float(not terminal))
        with computing(default_precision()):
            memory, finite = self._update(self._memory, step)
            if self.steps >= trace.WARM_UP and self.steps % trace.REFRESH == 0:
                memory = memory._replace(critic=self._fit_critic(memory.moments))
        if not finite:
            raise InputError(
                "That step would have made the weights NaN or infinite, and was not learned. If "
                "the process is blowing up, restart it; if you gave an optimizer, slow it down."
            )
        self._memory, self._pending = memory, ()
        self.steps += 1
        if terminal:
            self.reset()

    def reset(self) -> None:
        """The process starts afresh: earlier actions get no credit for what follows."""
        self._memory, self._pending = self._memory._replace(trace=0 * self.trace), ()

    @property
    def policy(self) -> Controller:
        """The law so far, without exploration, and averaged over the latest tenth of the steps."""
        return self._controller.weighted(np.array(self._memory.average))

    @property
    def trace(self) -> np.ndarray:
        """The eligibility of each weight: Tresp and Hofmann's a."""
        return np.array(self._memory.trace)

    @property
    def gradient(self) -> np.ndarray:
        """The running estimate of the gradient: their e."""
        return np.array(self._memory.gradient)

    def _inputs(self, name: str, state: Any) -> np.ndarray:
        """Measured from the first features seen, so that a large offset does no harm."""
        features = np.asarray(self._features(self._checked(name, state)), float)
        if not np.isfinite(features).all():
            raise InputError(f"The policy's features are not finite at the {name} {state}.")
        if not self._centred:
            self._centred = True
            old = self._controller
            self._controller = old.measured_in(features, old.scale, old.unit)
            weights = self._controller.weights
            self._memory = self._memory._replace(weights=weights, average=weights)
        return (features - self._controller.centre) / self._controller.scale

    def _checked(self, name: str, state: Any) -> np.ndarray:
        state, count = np.array(state, float), self._controller.observations
        if state.shape != (count,):
            raise InputError(f"The {name} must have shape {(count,)}, not {state.shape}.")
        size = np.abs(state).max()
        if not np.isfinite(size):
            raise InputError(
                f"The {name} is {state}. If the process blew up, restart it; if a reading is "
                "missing, skip the step. Then call reset()."
            )
        if self.steps < trace.WARM_UP or not self._largest:
            self._largest = max(self._largest, size)
        elif size > BLOWN_UP * self._largest:
            raise InputError(
                f"The process is blowing up: the {name} is {state}. Restart it whenever it strays "
                "and call reset(), or begin from a stabilising Policy(gain=...)."
            )
        return state
