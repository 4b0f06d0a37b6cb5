"""A Gymnasium environment as the process of a `Learner`. Nothing here imports Gymnasium."""

from typing import Any

import numpy as np

from tsmissing.control.online import Learner
from tsmissing.control.policy import Controller, Policy
from tsmissing.errors import InputError, require_whole


def learn_in(
    env: Any,
    steps: int,
    policy: Policy | Controller | None = None,
    seed: int = 0,
    **settings: Any,
) -> tuple[Controller, np.ndarray]:
    """Run a `Learner` with these `settings` in `env`, whose spaces are flat boxes.

    Returns the learned controller, and the cost (minus the reward) of each finished episode.
    """
    for name in ("observation_space", "action_space"):
        space: Any = getattr(env, name, None)
        if not hasattr(space, "low") or len(space.shape) != 1 or space.dtype.kind != "f":
            raise InputError(
                f"The environment's {name} must be a Box of floats with one axis, not {space!r}. "
                "FlattenObservation mends observations; discrete actions are not supported."
            )
    box = env.action_space
    settings = {"bounds": (box.low, box.high)} | settings
    learner = Learner(env.observation_space.shape[0], box.shape[0], policy, seed=seed, **settings)

    state, _ = env.reset(seed=seed)
    totals = [0.0]
    for _ in range(require_whole("steps", steps, 1)):
        state, reward, terminal, cut_off, _ = env.step(learner.act(state).astype(box.dtype))
        learner.update(-float(reward), state, terminal)
        totals[-1] -= float(reward)
        if terminal or cut_off:
            learner.reset()
            state, _ = env.reset()
            totals.append(0.0)
    return learner.policy, np.array(totals[:-1])
