"""Training reaches known optima, and refuses what it cannot do."""

import re
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tsmissing as tsm
from benchmarks import control_tasks as tasks
from tsmissing import control

UNSTABLE = tasks.LinearQuadratic.random(np.random.default_rng(1), 3, 2, 1.1)
SMALL = tasks.LinearQuadratic(np.array([[0.9]]), np.array([[1.0]]), horizon=10)


@pytest.mark.parametrize("gradient", ["model", "model_free", "pathwise"])
def test_defaults_come_within_two_percent_of_the_best_gain(gradient):
    result = control.train(UNSTABLE.problem(), control.Policy(hidden=()), gradient, seed=1)
    assert result.converged and UNSTABLE.excess(result.policy) < 0.02
    assert abs(result.cost - UNSTABLE.exact_cost(UNSTABLE.best_gain())) < 4 * result.error


def test_units_and_offsets_need_no_tuning():
    def plant(state, action):
        return 30 + 0.01 * UNSTABLE.plant(100 * (state - 30), action / 1e4)

    def cost(state, action):
        return 1e-6 * UNSTABLE.cost(100 * (state - 30), action / 1e4)

    problem = control.Problem(plant, cost, lambda key: 30 + 0.01 * UNSTABLE.start(key), 2, 1e-3)
    policy = control.train(problem).policy
    assert UNSTABLE.excess(lambda states: policy(30 + 0.01 * states) / 1e4) < 0.02


def test_a_noisy_pendulum_is_swung_up_and_held_within_its_bounds():
    problem = tasks.pendulum(hanging=True)
    result = control.train(problem, control.Policy((16,), tasks.swing_features), tolerance=20)
    angles = control.simulate(problem, result.policy).states[:, -50:, 0]
    assert (np.abs(tasks.tilt(angles)) < 0.3).all(1).mean() > 0.95
    assert np.abs(result.policy(np.random.default_rng(0).normal(0, 3, (99, 2)))).max() == 2


def test_the_penalty_gives_the_exact_compromise_with_any_optimiser():
    """One step of (u - 2)^2, with u = 0.5 w and a penalty of w^2 / 4, is least at u = 1."""
    problem = control.Problem(
        lambda x, u: x, lambda x, u: (u[0] - 2) ** 2, lambda key: jnp.zeros(1), horizon=1
    )
    for optimizer in (None, optax.sgd(0.3)):
        result = control.train(problem, exploration=0.5, penalty=0.25, optimizer=optimizer)
        assert result.policy([0.0])[0] == pytest.approx(1, abs=0.02)


def test_an_unfinished_run_warns_and_can_be_continued_without_recompiling_each_step():
    traces = []

    def plant(state, action):
        traces.append(None)
        return UNSTABLE.plant(state, action)

    problem, steps = replace(UNSTABLE.problem(), plant=plant), []
    with pytest.warns(tsm.ConvergenceWarning, match="After 4 iterations"):
        early = control.train(problem, iterations=4, callback=lambda i, _: steps.append(i))
    assert not early.converged and steps == [1, 2, 3, 4]
    traces.clear()
    assert UNSTABLE.excess(control.train(problem, early.policy).policy) < 0.02
    assert len(traces) == 1


def test_a_recurrent_network_learns_a_task_that_needs_memory():
    """Half the targets, which are the input of three steps before, are measured."""
    rng = np.random.default_rng(0)
    inputs, fresh = rng.normal(5, 2, (2, 200, 16))
    targets = np.where(rng.random(inputs.shape) < 0.5, np.nan, 10 * np.roll(inputs, 3, 1))
    targets[:, :3] = np.nan
    network = control.train_recurrent(inputs, targets, hidden=4)
    error = network(fresh)[:, 3:] - 10 * fresh[:, :-3]
    assert np.mean(error**2) < 0.05 * 20**2  # without memory, 20**2 is the best possible


def problem_with(**changes):
    return replace(SMALL.problem(), **changes)


REFUSALS = {
    "action) must have the state's shape, (1,)": lambda: problem_with(plant=lambda x, u: x[0]),
    "cost(state, action) must be a scalar": lambda: problem_with(cost=lambda x, u: x**2),
    "start(key) must be a vector": lambda: problem_with(start=jax.random.normal),
    "plant(state, action) failed on arrays of shape (1,) and (2,)": lambda: problem_with(actions=2),
    "write it with jax.numpy": lambda: problem_with(cost=lambda x, u: float(x[0])),
    "noise must be zero or a positive": lambda: problem_with(noise=[0.1, 0.2]),
    "low under high": lambda: problem_with(bounds=(1, -1)),
    "discount must be a number above 0 and at most 1": lambda: problem_with(discount=1.5),
    "gradient must be one of": lambda: control.train(problem_with(), gradient="free"),
    "gain must be": lambda: control.train(problem_with(), control.Policy(gain=[1, 2])),
    "policy must be a Policy": lambda: control.train(problem_with(), "linear"),
    "action of shape (1,)": lambda: control.simulate(problem_with(), lambda x: x[0]),
    "components [0] have none": lambda: control.train(problem_with(noise=0), gradient="model"),
    "A rollout blew up": lambda: control.train(problem_with(plant=lambda x, u: 9 * x**3 + u)),
    "no controller that stops them": lambda: control.train(
        problem_with(plant=lambda x, u: 12 * x + u, bounds=(-1, 1)), iterations=4
    ),
    "gradient is not finite": lambda: control.train(
        problem_with(cost=lambda x, u: jnp.sqrt(u @ u)), gradient="pathwise"
    ),
    "same (sequences, time)": lambda: control.train_recurrent(np.ones((2, 5)), np.ones((2, 4))),
    "Only targets may have gaps": lambda: control.train_recurrent([[np.nan]], [[1]]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(message):
    with pytest.raises(tsm.InputError, match=re.escape(message)):
        REFUSALS[message]()
