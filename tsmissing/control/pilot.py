"""Finding the size of the states and of the actions from a few trial runs."""

from typing import Any

import numpy as np

from tsmissing.control.checks import per_component
from tsmissing.control.experiment import Experiment
from tsmissing.control.policy import Controller
from tsmissing.control.rollout import require_finite

NOTICEABLE = 0.02  # a change in an episode's cost, relative to its size
MOST_DOUBLINGS = 30


def standardised(experiment: Experiment, controller: Controller, exploration: Any) -> Controller:
    """An untrained controller, in units that suit the system."""
    if exploration is None:
        unit = _action_unit(experiment, controller)
    else:
        unit = per_component("exploration", exploration, len(controller.unit))
    # Held for a while, the noise stirs slow plants too.
    draws, times = experiment.draw(unit[:, None]), np.arange(experiment.system.horizon)
    held = draws._replace(exploration=draws.exploration[times // int(len(times) ** 0.5)])
    batch = experiment.run(controller, held)
    if not np.isfinite(batch.inputs).all():
        batch = require_finite(experiment.run(controller, draws))
    inputs = np.asarray(batch.inputs, float)
    centre = np.median(inputs[0], -1)
    power = np.mean((inputs - centre[:, None]) ** 2, -1)
    typical = np.where(np.median(power, 0) > 0, np.median(power, 0), power.mean(0))
    return controller.measured_in(centre, np.sqrt(np.where(typical > 0, typical, 1)), unit)


def _action_unit(experiment: Experiment, controller: Controller) -> np.ndarray:
    """Half the bounds' width, or 1, moved until noise of that size shows but does not dominate."""
    half = np.ptp(controller.bounds, axis=0) / 2
    first, draws = np.where(np.isfinite(half), half, 1), experiment.draw(1.0)
    quiet = draws._replace(exploration=0 * draws.exploration)
    costs = np.asarray(require_finite(experiment.run(controller, quiet)).costs).sum(0, float)
    size = np.abs(costs).mean()

    def change(unit: np.ndarray) -> np.ndarray:
        noisy = draws._replace(exploration=unit[:, None] * draws.exploration)
        return experiment.totals(controller, noisy) - costs

    powers = 2.0 ** np.arange(MOST_DOUBLINGS)[:, None]
    larger = np.minimum(first * powers, half) if np.isinf(half).any() else []
    unit = next((u for u in larger if not np.abs(change(u)).mean() < NOTICEABLE * size), first)
    return next((u for u in unit / powers if change(u).mean() <= size), first)
