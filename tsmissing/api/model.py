"""The model as a user states it."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpyro.distributions import Distribution

from tsmissing.errors import InputError, require_whole
from tsmissing.model.dynamics import Dynamics
from tsmissing.model.measurement import MOST_STATES, Measurement
from tsmissing.model.noise import Noise, ProcessNoise
from tsmissing.model.scales import for_each
from tsmissing.model.transform import LOG, Transform, transform_named

Auto = Literal["auto"]
LONGEST_LAG = 2000
MOST_LAGS = 100


@dataclass(frozen=True)
class Model:
    """x[t] = f(x[t - lags], covariates) + season + trend + noise, read through `measurement`.

    Each "auto" is chosen from the data, and `Fit.model` shows the choice.

    lags: how many of the latest steps f reads, or a list of lags such as [1, 12].
    dynamics: `Net()`, `Linear()`, `Known(f)` or `Custom(apply, init)`.
    noise: `Gaussian()`, `StudentT()`, `Noise(distribution)`, or a NumPyro distribution as it is.
    measurement: `Exact()`, `Noisy()` or `Counts()`.
    season: None, a period in steps (52.18 is fine), or a list of periods.
    trend: True for a level and slope that may drift.
    transform: None, "log", "sqrt", bounds (low, high), or a dict of these by variable. Both
        noises, their scales and `start` are on the transformed scale. "nonnegative" only raises
        negative draws to zero.
    hidden_states: how many components of the state are never measured.
    delays: the steps back at which a network reads the covariates. By default 0 and the lags.
    start: (mean, sd) of an independent Gaussian prior on the first max(lags) states, each a number
        or one for each state. By default they have the data's mean and lag-1 correlation, and
        1.5 times its spread.
    drift: True lets the shortest season's shape drift too. It needs a trend.
    spikes: True treats a lone reading that leaps far from its neighbours as a gap, though results
        still return it.
    """

    lags: int | Sequence[int] | Auto = "auto"
    dynamics: Dynamics | Auto = "auto"
    noise: ProcessNoise | Distribution | Auto = "auto"
    measurement: Measurement | Auto = "auto"
    season: float | Sequence[float] | Auto | None = "auto"
    trend: bool | Auto | None = "auto"
    transform: str | Sequence[float | None] | Mapping[Hashable, Any] | None = "auto"
    hidden_states: int | Auto = "auto"
    delays: Sequence[int] | Auto = "auto"
    start: tuple[Any, Any] | None = None
    drift: bool | Auto = "auto"
    spikes: bool | Auto = "auto"

    def __post_init__(self) -> None:
        for name in ("lags", "season", "delays"):  # a private, hashable copy
            value = getattr(self, name)
            if isinstance(value, Iterable) and not isinstance(value, str):
                object.__setattr__(self, name, tuple(value))
        if self.lags != "auto":
            lags_of(self)
        if self.season != "auto":
            periods_of(self)
        if self.delays != "auto":
            delays_of(self)
        if isinstance(self.noise, Distribution):
            object.__setattr__(self, "noise", Noise(self.noise, Noise(self.noise).width))
        self._require("dynamics", "given", "Net(), Linear(), Known(f) or Custom(apply, init)")
        self._require("noise", "variance_given", "Gaussian(), StudentT() or a NumPyro distribution")
        self._require("measurement", "counts", "Exact(), Noisy() or Counts()")
        for name in ("trend", "drift", "spikes"):
            if (value := getattr(self, name)) not in ("auto", None, True, False):
                raise InputError(f'{name} must be True, False or "auto", not {value!r}.')
        if self.drift is True and not self.trend:
            raise InputError("A season drifts only along with a trend. Leave trend or drift out.")
        if self.transform not in ("auto", None):
            names: Any = list(self.transform) if isinstance(self.transform, Mapping) else [0]
            transforms_of(self, names)
        if self.hidden_states != "auto":
            require_whole("hidden_states", self.hidden_states, 0, MOST_STATES)
        if self.start is not None and not _is_gaussian(self.start):
            raise InputError(f"start must be (mean, sd) with a positive sd, not {self.start!r}.")

    def _require(self, name: str, method: str, choices: str) -> None:
        value = getattr(self, name)
        if value != "auto" and (isinstance(value, type) or not hasattr(value, method)):
            raise InputError(f"{name} must be {choices}, not {value!r}.")


def lags_of(model: Model) -> tuple[int, ...]:
    if not isinstance(model.lags, tuple):
        return tuple(range(1, require_whole("lags", model.lags, 1, MOST_LAGS) + 1))
    lags = {require_whole("A lag", lag, 1, LONGEST_LAG) for lag in model.lags}
    require_whole("The number of lags", len(lags), 1, MOST_LAGS)
    return tuple(sorted(lags))


def delays_of(model: Model) -> tuple[int, ...]:
    if not isinstance(model.delays, tuple):
        raise InputError(f"delays must be a list of steps such as [0, 1, 2], not {model.delays!r}.")
    delays = {require_whole("A delay", delay, 0, LONGEST_LAG) for delay in model.delays}
    require_whole("The number of delays", len(delays), 0, MOST_LAGS)
    return tuple(sorted(delays))


def transforms_of(model: Model, names: list[Hashable]) -> tuple[Transform, ...]:
    """For each variable."""
    if getattr(model.measurement, "counts", False):
        if model.transform not in ("auto", None, "log"):
            raise InputError("Counts has its own log link. Leave transform out.")
        return (LOG,) * len(names)
    if isinstance(model.transform, Mapping):
        return tuple(map(transform_named, for_each("transform", model.transform, names)))
    return (transform_named(None if model.transform == "auto" else model.transform),) * len(names)


def periods_of(model: Model) -> tuple[float, ...]:
    if model.season is None or model.season is False:
        return ()
    periods: tuple[Any, ...] = model.season if isinstance(model.season, tuple) else (model.season,)
    if not all(isinstance(p, Real) and 2 <= float(p) < math.inf for p in periods):
        raise InputError(
            f"season must be a period of at least 2 steps, a list of them or None, not "
            f"{model.season!r}."
        )
    return tuple(sorted(set(map(float, periods))))


def _is_gaussian(start: Any) -> bool:
    try:
        mean, sd = (np.asarray(part, float) for part in start)
    except (TypeError, ValueError):
        return False
    return max(mean.ndim, sd.ndim) < 2 and np.isfinite(np.append(mean, sd)).all() and sd.min() > 0
