"""The step-by-step learner in a user's loop, and in a Gymnasium environment."""

import gymnasium
import numpy as np
import pytest

import tsmissing as tsm
from benchmarks.control_tasks import LinearQuadratic
from tsmissing import control


def test_the_learner_comes_within_ten_percent_on_an_unstable_plant():
    rng = np.random.default_rng(2)
    plant, learner = LinearQuadratic.random(rng, 3, 1, 1.08), control.Learner(3, 1)
    plant.run(learner, 10_000, rng)
    assert plant.excess(learner.policy) < 0.1


class Tank(gymnasium.Env):
    """A level near 300 that leaks, and is held at 302 by an inflow of 0.4."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(0, 2, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.level = self.np_random.normal(302, 1, 1)
        return self.level, {}

    def step(self, action):
        assert action in self.action_space
        self.level = 300 + 0.8 * (self.level - 300) + action + self.np_random.normal(0, 0.1)
        return self.level, -((self.level[0] - 302) ** 2), False, False, {}


def test_a_network_learns_in_a_gymnasium_environment():
    env = gymnasium.wrappers.TimeLimit(Tank(), 50)
    policy, costs = control.learn_in(env, 5000, control.Policy(hidden=(4,)))
    assert len(costs) == 100 and costs[-10:].mean() < costs[0] / 10
    assert policy([302.0])[0] == pytest.approx(0.4, abs=0.15)
    with pytest.raises(tsm.InputError, match="action_space must be a Box"):
        control.learn_in(gymnasium.make("CartPole-v1"), 10)


def test_a_bad_step_is_refused_and_leaves_the_learner_usable():
    learner = control.Learner(2)
    with pytest.raises(tsm.InputError, match="Call act before"):
        learner.update(1.0, [0, 0])
    with pytest.raises(tsm.InputError, match=r"shape \(2,\), not \(3,\)"):
        learner.act([0, 0, 0])
    learner.act([1, 0])
    for cost, state, message in (
        (np.nan, [0, 0], "one finite number"),
        (1.0, [np.inf, 0], "blew up"),
        (1.0, [1e200, 0], "was not learned"),
    ):
        with pytest.raises(tsm.InputError, match=message):
            learner.update(cost, state)
    learner.update(1.0, [0, 1], terminal=True)
    assert learner.steps == 1 and np.isfinite(learner.gradient).all() and not learner.trace.any()


def test_a_process_that_runs_away_is_reported():
    learner, state = control.Learner(1), np.ones(1)
    with pytest.raises(tsm.InputError, match="blowing up"):
        for _ in range(400):
            learner.act(state)
            learner.update(state @ state, state := 1.2 * state)


def test_a_trained_controller_keeps_its_bounds():
    trained = control.Learner(1, policy=control.Policy(gain=[[5.0]]), bounds=(-2, 2)).policy
    assert control.Learner(1, policy=trained).act([10.0]) == [2]
    assert control.Learner(1, policy=trained, bounds=(-3, 3)).act([10.0]) == [3]
