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
        space = getattr(env, name, None)
        if not hasattr(space, "low") or len(space.shape) != 1 or space.dtype.kind != "f":  # type: ignore[union-attr]
            raise InputError(
                f"The environment's {name} must be a Box of floats with one axis, not {space!r}. "
                "FlattenObservation mends observations; discrete actions are not supported."
            )
    box, sizes = env.action_space, env.observation_space.shape + env.action_space.shape
    settings = {"bounds": (box.low, box.high)} | settings
    learner = Learner(sizes[0], sizes[1], policy, seed=seed, **settings)

    (state, _), totals = env.reset(seed=seed), [0.0]
    for _ in range(require_whole("steps", steps, 1)):
        state, reward, terminal, cut_off, _ = env.step(learner.act(state).astype(box.dtype))
        learner.update(-float(reward), state, terminal)
        totals[-1] -= float(reward)
        if terminal or cut_off:
            learner.reset()
            state, _ = env.reset()
            totals.append(0.0)
    return learner.policy, np.array(totals[:-1])
