"""The model as a user states it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from tsmissing.errors import InputError, require_whole
from tsmissing.model.dynamics import Dynamics
from tsmissing.model.measurement import Measurement
from tsmissing.model.noise import Noise

Auto = Literal["auto"]
LONGEST_LAG = 2000
MOST_LAGS = 100


@dataclass(frozen=True)
class Model:
    """x[t] = f(x[t - lags]) + season + trend + noise, read through `measurement`.

    Each "auto" is chosen from the data, and `Fit.model` shows the choice.

    lags: how many of the latest steps f reads, or a list of lags such as [1, 12].
    dynamics: `Net()`, `Linear()` or `Known(f)`.
    noise: `Gaussian()` or `StudentT()`.
    measurement: `Exact()` or `Noisy()`.
    season: None, a period in steps (52.18 is fine), or a list of periods.
    trend: True for a level and slope that may drift.
    start: (mean, sd) of an independent Gaussian prior on the first max(lags) states. By default
        they have the data's mean and lag-1 correlation, and twice its spread.
    """

    lags: int | Sequence[int] | Auto = "auto"
    dynamics: Dynamics | Auto = "auto"
    noise: Noise | Auto = "auto"
    measurement: Measurement | Auto = "auto"
    season: float | Sequence[float] | Auto | None = "auto"
    trend: bool | Auto | None = "auto"
    transform: Auto | None = "auto"
    hidden_states: int | Auto = "auto"
    start: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for name in ("lags", "season"):  # a private, hashable copy
            value = getattr(self, name)
            if isinstance(value, Iterable) and not isinstance(value, str):
                object.__setattr__(self, name, tuple(value))
        if self.lags != "auto":
            lags_of(self)
        if self.season != "auto":
            periods_of(self)
        self._require("dynamics", "given", "Net(), Linear() or Known(f)")
        self._require("noise", "variance_given", "Gaussian() or StudentT()")
        self._require("measurement", "as_gaussian", "Exact() or Noisy()")
        if self.trend not in ("auto", None, True, False):
            raise InputError(f'trend must be True, None or "auto", not {self.trend!r}.')
        if self.transform not in ("auto", None):
            raise InputError("This version has no transforms. Transform the series before fitting.")
        if self.hidden_states not in ("auto", 0):
            raise InputError("This version has no hidden states. Use more lags instead.")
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
    pair = isinstance(start, Sequence) and len(start) == 2
    return pair and all(isinstance(v, Real) and math.isfinite(v) for v in start) and start[1] > 0
