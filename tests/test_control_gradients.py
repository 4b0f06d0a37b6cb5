"""Each estimator against the gradient of a linear-quadratic cost known in closed form."""

from dataclasses import replace
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.optimize import approx_fprime

from benchmarks.control_tasks import LinearQuadratic
from tsmissing import control
from tsmissing.control import value
from tsmissing.numerics.runtime import computing

PLANT = LinearQuadratic.random(np.random.default_rng(0), 2, 2, 0.9, noise=0.4, effort=1, horizon=6)
POLICY = control.Policy(gain=[[0.2, -0.3], [0.1, 0.3]])
EXPLORATION = 0.4


def exact_gradient(plant, exploration):
    def cost(weights):
        rows = weights.reshape(2, 3)
        return plant.exact_cost(rows[:, :2], rows[:, 2], exploration)

    return approx_fprime(np.pad(POLICY.gain, ((0, 0), (0, 1))).ravel(), cost)


@pytest.mark.parametrize("discount", [1.0, 0.7])
@pytest.mark.parametrize("gradient", ["model", "model_free", "pathwise"])
def test_estimators_are_unbiased_and_the_plain_ones_noisier(gradient, discount):
    plant = replace(PLANT, discount=discount)
    exact, variances = exact_gradient(plant, EXPLORATION * (gradient == "model_free")), []
    for reduced in [True] if gradient == "pathwise" else [True, False]:
        settings = {"exploration": EXPLORATION, "baseline": reduced, "paired": reduced}
        settings |= {"batches": 100, "episodes": 1024 if reduced else 8192}
        draws = control.sample_gradients(plant.problem(), POLICY, gradient, **settings)
        error = draws.std(0) / len(draws) ** 0.5
        assert (np.abs(draws.mean(0) - exact) < 4 * error).all()
        assert error.max() < 0.03 * np.abs(exact).max()  # or agreement would say little
        variances.append(draws.var(0).sum() * settings["episodes"])
    assert gradient == "pathwise" or variances[0] < variances[1] / 2


def test_the_baseline_is_the_value_and_never_sees_its_own_episode():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(3, 2, 64))
    true = np.arange(1, 4)[:, None] * (inputs[:, 0] * inputs[:, 1] + inputs[:, 0] ** 2) + 5
    with computing("float64"):
        np.testing.assert_allclose(value.baseline(inputs, true), true, atol=0.05)
        lucky = value.baseline(inputs, true + 100 * (np.arange(64) == 7))
        np.testing.assert_allclose(lucky[:, :32], true[:, :32], atol=0.05)


@pytest.mark.parametrize(("decay", "momentum"), [(1.0, 1.0), (0.8, 0.9)])
def test_the_trace_recursion_equals_the_batch_formula(decay, momentum):
    """With no decay this is equation 12's sum for one episode."""
    settings = {"trace_decay": decay, "momentum": momentum, "baseline": False, "annealing": None}
    learner = control.Learner(2, 2, POLICY, exploration=0.3, optimizer=optax.sgd(0.0), **settings)
    states = np.random.default_rng(1).normal(size=(9, 2))
    scores, costs = [], []
    for state, after in pairwise(states):
        action = learner.act(state)
        costs.append(PLANT.cost(state, action))
        learner.update(costs[-1], after)
        slope = 0.3 * np.append(state - states[0], 1)  # of an action, in its standardised weights
        scores.append(np.outer((action - POLICY.gain @ state) / 0.3**2, slope).ravel())

    lag = np.subtract.outer(np.arange(8), np.arange(8))
    traces = np.tril(decay**lag) @ scores
    np.testing.assert_allclose(learner.trace, traces[-1])
    np.testing.assert_allclose(learner.gradient, momentum ** lag[-1] * costs @ traces)
    learner.reset()
    assert not learner.trace.any()


def test_the_score_of_a_clipped_action_is_unbiased():
    """One-step episodes that cost the action itself, whose mean's slope is P(not clipped)."""
    settings = {"trace_decay": 0, "momentum": 0, "baseline": False, "annealing": None, "rate": 0}
    learner = control.Learner(1, 1, bounds=(-0.2, None), exploration=1.0, **settings)
    slopes = []
    for _ in range(3000):
        learner.update(learner.act([0.0])[0], [0.0])
        slopes.append(learner.gradient[-1])
    assert abs(np.mean(slopes) - 0.5793) < 4 * np.std(slopes) / len(slopes) ** 0.5


def test_a_system_may_draw_its_own_noise_and_hide_part_of_its_state():
    def step(state, action, key):
        after = PLANT.plant(state[:2], action) + PLANT.noise * jax.random.normal(key, (2,))
        return jnp.append(after, state[2] + 1), PLANT.cost(state[:2], action)

    def reset(key):
        return jnp.append(PLANT.start(key), 0)

    system = control.System(reset, step, 2, horizon=6, observe=lambda state: state[:2])
    gain = np.array(POLICY.gain)
    episodes = control.simulate(system, lambda state: gain @ state, 20_000)
    assert episodes.states.shape == episodes.actions.shape == (20_000, 6, 2)
    assert abs(episodes.cost - PLANT.exact_cost(gain)) < 4 * episodes.error
