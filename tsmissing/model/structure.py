"""The three things that every kernel takes: a static `Structure`, traced `Data` and `Params`.

A path has a row for each step and a column for each component: the covariates, then the states.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tsmissing.model.dynamics import Dynamics, Linear
from tsmissing.model.measurement import Evidence, Measurement
from tsmissing.model.noise import ProcessNoise
from tsmissing.model.prior import GroupPrior, Priors, lag_prior
from tsmissing.model.transform import Transform


class Components(NamedTuple):
    """Arrays of shape (components,)."""

    centre: Any  # transform(value) = centre + unit * its standardised value
    unit: Any
    start_mean: Any  # the first `order` steps are a stationary Gaussian AR(1)
    start_scale: Any
    start_correlation: Any
    step: Any  # the typical size of a step
    power: Any  # a covariate's standardised value is the path's to this power, which undoes skew
    low: Any  # a covariate's range, at whose ends its values may pile up
    high: Any


class Data(NamedTuple):
    """One standardised series, padded to its length bucket."""

    evidence: Evidence
    guess: Any  # (time, components): a path that is right wherever it is not `unknown`
    unknown: Any  # (time, components)
    length: Any  # steps before the padding
    calendar: Any  # (rows, time)
    components: Components
    skipped: Any = None  # (time,): steps that f does not answer for, treated like the start
    start_offset: Any = None  # (time, components): what season and trend add to the start's mean


class Tangent(NamedTuple):
    """The weights about which f is linearised."""

    hidden: Any
    output: Any
    own: Any


class Params(NamedTuple):
    """Everything unknown that is not indexed by time."""

    hidden: Any  # (units, inputs + 1), the biases last
    output: Any  # (states, units)
    linear: Any  # (states, linear path + calendar rows)
    coupling: Any  # (states, states), strictly lower: it correlates the noises
    own: Any  # the unknowns of a user's function
    precision: Any  # (groups,)
    noise_scale: Any  # (states,): of what the earlier states of the step leave
    tail: Any  # (states,)
    varying: Any  # (states, features): the weights of a state-dependent scale
    measurement_scale: Any  # (variables,)
    covariate_weights: Any  # (covariates, this step's + earlier steps' + seasons + 1)
    covariate_scale: Any  # (covariates,)
    tangent: Tangent | None = None  # a Gaussian over weights holds only for the linearised network


@dataclass(frozen=True)
class Structure:
    """What is compiled in. Fits with equal structures and length buckets share their code."""

    lags: tuple[int, ...]
    dynamics: Dynamics
    noise: ProcessNoise  # its scale is a tuple, with an entry for each state
    measurement: Measurement  # likewise for each variable, unless exact
    transforms: tuple[Transform, ...]  # for each state
    variables: int
    calendar_groups: tuple[str, ...]
    priors: Priors
    coupled: int = 0  # how many of the first states have correlated noises; never 1
    censored: bool = False
    covariates: int = 0
    delays: tuple[int, ...] = ()  # at which the network reads the covariates
    frozen: int = 0  # rows at the trend's beginning that a new history leaves as they are
    fingerprint: int = 0  # of the user's functions, whose identity may outlast their meaning

    @property
    def states(self) -> int:
        return len(self.transforms)

    @property
    def width(self) -> int:
        return self.covariates + self.states

    @property
    def taps(self) -> tuple[int, ...]:
        """The earlier steps that a step's density reads: f's, and lag 1 for the start."""
        return tuple(sorted({1, *self.lags, *self.delays} - {0}))

    @property
    def order(self) -> int:
        return self.taps[-1]

    @property
    def latent(self) -> bool:
        """Whether some state is unknown even where readings are complete."""
        return not self.measurement.exact or self.states > self.variables

    @property
    def is_linear(self) -> bool:
        return isinstance(self.dynamics, Linear)

    @property
    def measurement_scales(self) -> tuple[Any, ...]:
        return (0.0,) * self.variables if self.measurement.exact else self.measurement.scale

    @property
    def floored(self) -> np.ndarray:
        """The variables whose process noise is kept from vanishing beside their measurement's."""
        applies = not (self.is_linear or self.measurement.exact or self.measurement.counts)
        return np.array([applies and s is None for s in self.noise.scale[: self.variables]])

    @property
    def inputs(self) -> int:
        return len(self.lags) * self.states + len(self.delays) * self.covariates

    @property
    def path_weights(self) -> int:
        """How many of `Params.linear` come before the calendar's."""
        return self.inputs if self.dynamics.linear else 0

    @property
    def regresses(self) -> bool:
        """Whether there are weights in which the transition is linear."""
        return bool(len(self.linear_groups) or self.dynamics.hidden or self.coupled)

    @property
    def season_rows(self) -> int:
        return sum(name.split()[0] == "season" for name in self.calendar_groups)

    @property
    def trend_weights(self) -> int:
        """How many of `Params.linear`, at its end, a new history may move."""
        groups = self.calendar_groups
        return len(groups) - self.season_rows - self.frozen if "level_drift" in groups else 0

    @property
    def covariate_taps(self) -> int:
        """How many of the first taps the covariates' own autoregression reads."""
        return min(len(self.taps), 2)

    @property
    def varying_features(self) -> int:
        steps = self.states if self.newest_lags > 1 else 0
        return 2 * self.width + steps if self.noise.varying is True else 0

    @property
    def newest_lags(self) -> int:
        """How many of the lags run 1, 2, 3, ..., up to 8."""
        return sum(lag == i + 1 for i, lag in enumerate(self.lags[:8]))

    @property
    def group_priors(self) -> tuple[GroupPrior, ...]:
        """A group for each input, each of `_group_names`, and each array of a `Custom`."""
        priors, arrays = self.priors, len(set(self.dynamics.own.groups))
        inputs = [priors.lag] * self.inputs
        for i in range(len(self.lags) * self.states * self.is_linear):
            inputs[i] = lag_prior(priors, i // self.states)
        named = [getattr(priors, name.split()[0]) for name in self._group_names[:-1]]
        return (*inputs, *named, *[priors.custom] * arrays)

    def group(self, name: str) -> int:
        return self.inputs + self._group_names.index(name)

    @cached_property
    def _group_names(self) -> tuple[str, ...]:
        """The fields of `Priors` after the first, and each band of a season."""
        return tuple(dict.fromkeys((*Priors._fields[1:-1], *self.calendar_groups, "custom")))

    @property
    def hidden_groups(self) -> np.ndarray:
        return np.append(np.arange(self.inputs), self.group("bias"))

    @property
    def linear_groups(self) -> np.ndarray:
        return np.array([*range(self.path_weights), *map(self.group, self.calendar_groups)], int)

    @property
    def own_groups(self) -> np.ndarray:
        return self.group("custom") + self.dynamics.own.groups
