"""Season and trend: functions of time whose weighted sum is added to f. Built on the host."""

import math
from dataclasses import dataclass

import numpy as np

MOST_HARMONICS = 6
MOST_KNOTS = 16


def harmonics(times: np.ndarray, period: float) -> np.ndarray:
    """Waves (rows) at the first multiples of the frequency, the faster ones smaller a priori."""
    order = np.arange(1, min(MOST_HARMONICS, int(period // 2)) + 1)[:, None]
    angle = 2 * np.pi * order * times / period
    sines = (np.sin(angle) / order)[2 * order[:, 0] != period]  # that one is zero at every step
    return np.concatenate([np.cos(angle) / order, sines])


@dataclass(frozen=True)
class Trend:
    """A level and a slope that each take a Gaussian step between evenly spaced knots."""

    first: float  # the time of the first knot
    spacing: float
    knots: int

    @classmethod
    def spanning(cls, length: int, periods: tuple[float, ...]) -> "Trend":
        """Knots no closer than the shortest season, which the trend must not imitate."""
        spacing = max(length / MOST_KNOTS, min(periods, default=2.0))
        return cls(0.0, spacing, math.ceil(length / spacing - 1e-9))

    def covering(self, start: int, stop: int) -> "Trend":
        """The same lattice of knots over other times, in counts that share compilations."""
        first = math.floor(start / self.spacing) * self.spacing
        return Trend(first, self.spacing, 8 * math.ceil((stop - first) / self.spacing / 8))

    @property
    def groups(self) -> tuple[str, ...]:
        return ("baseline",) * 2 + ("level_drift", "slope_drift") * self.knots

    def features(self, times: np.ndarray) -> np.ndarray:
        """Rows: a constant, a line, then a ramp and a hinge for each knot in turn."""
        elapsed = (times - self.first) / self.spacing
        hinges = np.maximum(elapsed - np.arange(self.knots)[:, None], 0)
        steps = np.stack([np.minimum(hinges, 1), hinges], 1).reshape(-1, len(times))
        return np.vstack([np.ones(len(times)), elapsed / MOST_KNOTS, steps])

    def beyond(self, time: float) -> "Trend":
        """This trend with the further knots that it takes to reach `time`."""
        needed = math.ceil((time - self.first) / self.spacing)
        return Trend(self.first, self.spacing, max(self.knots, needed))


@dataclass(frozen=True)
class Calendar:
    """The seasons' waves, then the trend's rows or a lone constant."""

    periods: tuple[float, ...] = ()
    trend: Trend | None = None
    constant: bool = True

    @property
    def groups(self) -> tuple[str, ...]:
        """The prior group of each row."""
        rest = self.trend.groups if self.trend else ("baseline",) * self.constant
        return ("season",) * len(self._waves(np.zeros(1))) + rest

    def features(self, times: np.ndarray) -> np.ndarray:
        constant = np.ones((int(self.constant), len(times)))
        rest = self.trend.features(times) if self.trend else constant
        return np.vstack([self._waves(times), rest])

    def _waves(self, times: np.ndarray) -> np.ndarray:
        return np.vstack([np.zeros((0, len(times))), *(harmonics(times, p) for p in self.periods)])
