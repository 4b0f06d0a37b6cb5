"""Time to a given cost on the noisy pendulum, beside Stable-Baselines3's PPO.

Both are scored without exploration on the same episodes, with the clock stopped. Building and
compiling are counted, and imports are not.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium
import jax
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

from benchmarks import control_tasks as tasks
from benchmarks.machine import describe
from tsmissing import control

TARGETS = (300, 200, 175)
TEST_EPISODES = 256
# RL Baselines3 Zoo's tuned settings for Pendulum-v1, which run four environments.
TUNED: dict[str, Any] = {
    "n_steps": 1024,
    "gamma": 0.9,
    "learning_rate": 1e-3,
    "use_sde": True,
    "sde_sample_freq": 4,
}

_swing, _cost, _features = (
    jax.jit(jax.vmap(f)) for f in (tasks.swing, tasks.swing_cost, tasks.swing_features)
)


class Finished(Exception):
    pass


class Stopwatch:
    """Notes when each target is first met, and ends the run at the last or at the time limit."""

    def __init__(self, limit: float) -> None:
        self.limit, self.began = limit, time.perf_counter()
        self.reached: dict[int, str] = {}

    def score(self, act: Callable[[Any], Any], steps: int) -> None:
        seconds, self.cost = time.perf_counter() - self.began, _mean_cost(act)
        for target in TARGETS:
            if self.cost <= target:
                self.reached.setdefault(target, f"{seconds:.2f} s, {steps:,} steps")
        if len(self.reached) == len(TARGETS) or seconds > self.limit:
            raise Finished
        self.began = time.perf_counter() - seconds


def _mean_cost(act: Callable[[Any], Any]) -> float:
    rng, total = np.random.default_rng(0), 0.0
    states = rng.uniform(-1, 1, (TEST_EPISODES, 2)) * [np.pi, 1]
    for noise in rng.normal(0, tasks.PENDULUM_NOISE, (200, *states.shape)):
        torques = act(states)
        total += np.asarray(_cost(states, torques)).mean()
        states = np.asarray(_swing(states, torques)) + noise
    return float(total)


def ours(watch: Stopwatch, seed: int) -> None:
    def score(iteration: int, controller: control.Controller) -> None:
        if iteration == 1:
            print(f"first step after {time.perf_counter() - watch.began:.2f} s")
        if iteration % 2 == 0:
            watch.score(controller, iteration * 256 * 200)

    policy = control.Policy((16,), tasks.swing_features)
    control.train(tasks.pendulum(), policy, "model_free", seed, callback=score)


class Noisy(gymnasium.Wrapper):
    def step(self, action: Any) -> Any:
        _, *rest = self.env.step(action)
        pendulum: Any = self.unwrapped
        pendulum.state = pendulum.state + self.np_random.normal(0, tasks.PENDULUM_NOISE)
        return pendulum._get_obs(), *rest


def ppo(watch: Stopwatch, seed: int) -> None:
    def act(states: np.ndarray) -> np.ndarray:
        return model.predict(np.array(_features(states)), deterministic=True)[0]

    class Score(BaseCallback):
        def _on_rollout_start(self) -> None:
            watch.score(act, self.num_timesteps)

        def _on_step(self) -> bool:
            return True

    env = make_vec_env(lambda: Noisy(gymnasium.make("Pendulum-v1")), 4, seed)
    model = stable_baselines3.PPO("MlpPolicy", env, seed=seed, device="cpu", **TUNED)
    model.learn(10**9, Score())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--limit", type=float, default=60, help="seconds for each run")
    parser.add_argument("--threads", type=int, default=1, help="of PyTorch")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports for seconds
    print(describe(), f"Stable-Baselines3 {stable_baselines3.__version__}, {torch.__version__}")
    for seed in arguments.seeds:
        for method in (ours, ppo):
            watch = Stopwatch(arguments.limit)
            with suppress(Finished):
                method(watch, seed)
            print(
                f"{method.__name__}, seed {seed}: {watch.reached}, last {watch.cost:.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
