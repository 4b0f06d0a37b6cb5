"""The three things that every kernel takes: a static `Structure`, traced `Data` and `Params`."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tsmissing.model.dynamics import Dynamics
from tsmissing.model.measurement import Measurement
from tsmissing.model.noise import Noise
from tsmissing.model.prior import GroupPrior, Priors


class Data(NamedTuple):
    """One standardised series, padded to its length bucket."""

    readings: Any  # (time, states), zero where there is none
    observed: Any  # (time, states)
    length: Any  # steps before the padding
    calendar: Any  # (rows, time)
    centre: Any  # (states,): a reading is centre + unit * its standardised value
    unit: Any  # (states,)
    start_mean: Any  # (states,): the first max(lags) states are a stationary Gaussian AR(1)
    start_scale: Any  # (states,)
    start_correlation: Any  # (states,)


class Params(NamedTuple):
    """Everything unknown that is not indexed by time."""

    hidden: Any  # (units, lags * states + 1), the biases last
    output: Any  # (states, units)
    linear: Any  # (states, linear path + calendar rows)
    precision: Any  # (groups,)
    noise_scale: Any  # (states,)
    tail: Any  # (states,)
    measurement_scale: Any  # (states,)


@dataclass(frozen=True)
class Structure:
    """What is compiled in. Fits with equal structures and length buckets share their code."""

    lags: tuple[int, ...]
    states: int
    dynamics: Dynamics
    noise: Noise
    measurement: Measurement
    calendar_groups: tuple[str, ...]
    priors: Priors
    fingerprint: int = 0  # of a user's function, whose identity may outlast its meaning

    @property
    def order(self) -> int:
        return self.lags[-1]

    @property
    def taps(self) -> tuple[int, ...]:
        """The lags that a step's density reads: f's, and lag 1 for the start."""
        return tuple(sorted({1, *self.lags}))

    @property
    def inputs(self) -> int:
        return len(self.lags) * self.states

    @property
    def path_weights(self) -> int:
        """How many of `Params.linear` come before the calendar's."""
        return self.inputs if self.dynamics.linear else 0

    @property
    def trend_weights(self) -> int:
        """How many of `Params.linear`, at its end, belong to a drifting trend."""
        groups = self.calendar_groups
        return len(groups) - groups.count("season") if "level_drift" in groups else 0

    @property
    def group_priors(self) -> tuple[GroupPrior, ...]:
        """One group for each input, then one for each other field of `Priors`."""
        return (self.priors.lag,) * self.inputs + self.priors[1:]

    def group(self, name: str) -> int:
        return self.inputs + Priors._fields.index(name) - 1

    @property
    def hidden_groups(self) -> np.ndarray:
        return np.append(np.arange(self.inputs), self.group("bias"))

    @property
    def linear_groups(self) -> np.ndarray:
        return np.array([*range(self.path_weights), *map(self.group, self.calendar_groups)], int)


def is_learned(scale: Any) -> bool:
    return not isinstance(scale, Real)
