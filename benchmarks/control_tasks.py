"""Control problems with known answers, for the benchmarks and the tests."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
import scipy.optimize
from jax import Array

from tsmissing import control

PENDULUM_NOISE = np.array([0.01, 0.1])


@dataclass(frozen=True, eq=False)
class LinearQuadratic:
    """x' = a x + b u + noise from a standard normal start, at a cost of x x + effort u u."""

    a: np.ndarray
    b: np.ndarray
    noise: float = 0.1
    effort: float = 0.1
    horizon: int = 50
    discount: float = 1.0

    @classmethod
    def random(
        cls, rng: np.random.Generator, states: int, actions: int, radius: float, **settings: Any
    ) -> "LinearQuadratic":
        a, b = rng.normal(size=(states, states)), rng.normal(size=(states, actions))
        return cls(a * radius / np.abs(np.linalg.eigvals(a)).max(), b, **settings)

    def plant(self, state: Any, action: Any) -> Any:
        return self.a @ state + self.b @ action

    def cost(self, state: Any, action: Any) -> Any:
        return state @ state + self.effort * action @ action

    def start(self, key: Array) -> Array:
        return jax.random.normal(key, (len(self.a),))

    def problem(self) -> control.Problem:
        settings = self.b.shape[1], self.noise, self.horizon, self.discount
        return control.Problem(self.plant, self.cost, self.start, *settings)

    def exact_cost(self, gain: np.ndarray, constant: Any = 0.0, exploration: float = 0.0) -> float:
        """Of u = gain x + constant + exploration noise, from the state's mean and covariance."""
        states, actions = self.b.shape
        mean, covariance, total = np.zeros(states), np.eye(states), 0.0
        closed = self.a + self.b @ gain
        added = self.noise**2 * np.eye(states) + exploration**2 * self.b @ self.b.T
        for time in range(self.horizon):
            action = gain @ mean + constant
            spread = np.trace(gain @ covariance @ gain.T) + actions * exploration**2
            cost = self.cost(mean, action) + np.trace(covariance) + self.effort * spread
            total += self.discount**time * cost
            mean, covariance = self.plant(mean, action), closed @ covariance @ closed.T + added
        return total

    def best_gain(self) -> np.ndarray:
        """The best constant gain for this horizon, searched from that for an endless one."""
        a, b = self.discount**0.5 * self.a, self.discount**0.5 * self.b
        effort = self.effort * np.eye(b.shape[1])
        value = scipy.linalg.solve_discrete_are(a, b, np.eye(len(a)), effort)
        gain = -np.linalg.solve(effort + b.T @ value @ b, b.T @ value @ a)
        found = scipy.optimize.minimize(
            lambda k: np.log(self.exact_cost(k.reshape(gain.shape))), gain.ravel(), tol=1e-3
        )
        return found.x.reshape(gain.shape)

    def excess(self, controller: control.Controller, best: np.ndarray | None = None) -> float:
        """A linear controller's exact cost over that of the best constant gain, less one."""
        actions = np.asarray(controller(np.eye(len(self.a) + 1)[:, 1:]), float)
        cost = self.exact_cost((actions[1:] - actions[0]).T, actions[0])
        return cost / self.exact_cost(self.best_gain() if best is None else best) - 1

    def run(self, learner: control.Learner, steps: int, rng: np.random.Generator) -> None:
        """A user's own loop, which restarts the process after each `horizon` steps."""
        for step in range(steps):
            if step % self.horizon == 0:
                state = rng.normal(size=len(self.a))
                learner.reset()
            action = learner.act(state)
            after = self.plant(state, action) + rng.normal(0, self.noise, len(state))
            learner.update(self.cost(state, action), after)
            state = after


def logged(
    problem: control.Problem, states: int, rows: int, seed: int, gain: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Readings, 30% of them missing, and the random action that followed each."""
    rng = np.random.default_rng(seed)
    readings, actions = np.zeros((rows + 1, states)), rng.normal(size=(rows, problem.actions))
    for row, action in enumerate(actions):
        action += 0 if gain is None else gain @ readings[row]
        readings[row + 1] = problem.plant(readings[row], action)
        readings[row + 1] += rng.normal(0, problem.noise, states)
    return np.where(rng.random((rows, states)) < 0.3, np.nan, readings[:-1]), actions


def swing(state: Array, torque: Array) -> Array:
    """Gymnasium's Pendulum-v1. The state is the angle from upright and its rate."""
    rate = jnp.clip(state[1] + 0.05 * (15 * jnp.sin(state[0]) + 3 * torque[0]), -8, 8)
    return jnp.array([state[0] + 0.05 * rate, rate])


def tilt(angle: Any) -> Any:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def swing_cost(state: Array, torque: Array) -> Array:
    return tilt(state[0]) ** 2 + 0.1 * state[1] ** 2 + 0.001 * torque[0] ** 2


def swing_features(state: Array) -> Array:
    return jnp.array([jnp.cos(state[0]), jnp.sin(state[0]), state[1]])


def pendulum(hanging: bool = False) -> control.Problem:
    """It starts at any angle, as Gymnasium's does, or else `hanging` almost at rest."""
    middle, reach = ([np.pi, 0], [0.1, 0.1]) if hanging else ([0, 0], [np.pi, 1])

    def start(key: Array) -> Array:
        return np.array(middle) + np.array(reach) * jax.random.uniform(key, (2,), minval=-1)

    return control.Problem(swing, swing_cost, start, 1, PENDULUM_NOISE, 200, bounds=(-2, 2))
