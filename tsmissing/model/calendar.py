"""Season and trend: functions of time whose weighted sum is added to f. Built on the host."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

MOST_HARMONICS, MOST_NESTED, MOST_DRIFTING = 12, 84, 6
BANDS = (2, 6)  # the last harmonic of each band but the fastest; a band shares one prior width
SPANS = 6  # that a trend cuts its training series into
LEVEL_KNOTS, SLOPE_KNOTS = 6, 2  # in a span; a season's shape has one


def harmonics(period: float, shorter: tuple[float, ...] = ()) -> np.ndarray:
    """Which multiples of its frequency a season has, apart from those of `shorter` seasons.

    A week needs more of them than most, since it must tell each of its days from the others.
    """
    inner = [round(period / p) for p in shorter if abs(period / p - round(period / p)) < 1e-3]
    most = min(
        max([MOST_HARMONICS, *(MOST_HARMONICS * count for count in inner if count <= 10)]),
        MOST_NESTED,
    )
    orders = np.arange(1, min(most, int(period // 2)) + 1)
    return orders[np.all([orders % count > 0 for count in (*inner, most + 1)], 0)]


def waves(times: np.ndarray, period: float, orders: np.ndarray) -> np.ndarray:
    """A row for each of `wave_orders`, the faster ones smaller a priori."""
    rows = wave_orders(period, orders)[:, None]
    sines = np.arange(len(rows))[:, None] >= len(orders)
    return np.cos(2 * np.pi * (rows * times % period / period - sines / 4)) / np.sqrt(rows)


def wave_orders(period: float, orders: np.ndarray) -> np.ndarray:
    """Cosines, then the sines that are not zero at every step."""
    return np.append(orders, orders[2 * orders != period])


@dataclass(frozen=True)
class Trend:
    """A level, a slope and perhaps a season's shape, each a random walk between even knots."""

    first: float  # the time of the first knot
    span: float
    spans: int = SPANS
    period: float | None = None  # of the season that drifts

    def covering(self, start: int, stop: int) -> "Trend":
        """The same lattice of knots over other times, in counts that share compilations."""
        first = math.floor(start / self.span) * self.span
        spans = 4 * math.ceil((stop - first) / self.span / 4 - 1e-9)
        return replace(self, first=first, spans=max(spans, SPANS + 2))

    def beyond(self, time: float) -> "Trend":
        """This trend with the further knots that it takes to reach `time`."""
        return replace(
            self, spans=max(self.spans, math.ceil((time - self.first) / self.span - 1e-9))
        )

    @property
    def groups(self) -> tuple[str, ...]:
        shapes = ("season_drift",) * len(self._waves(np.zeros(1)))
        span = ("level_drift",) * LEVEL_KNOTS + ("slope_drift",) * SLOPE_KNOTS + shapes
        return ("baseline", "slope") + span * self.spans

    def begun(self, time: float) -> np.ndarray:
        """Which rows have left zero by `time`."""
        ramps = (
            replace(self, period=None).features(np.array([time]))[2:].reshape(self.spans, -1) > 0
        )
        shapes = np.repeat(ramps[:, :1], len(self._waves(np.zeros(1))), 1)
        return np.append([True, True], np.hstack([ramps, shapes]))

    def rows_before(self, span: int) -> int:
        return len(replace(self, spans=span).groups)

    def features(self, times: np.ndarray) -> np.ndarray:
        """Rows: a constant and a line, then each span's ramps, hinges and ramped waves."""
        elapsed = (times - self.first) / self.span

        def hinges(knots: int) -> np.ndarray:
            passed = elapsed * knots - np.arange(knots * self.spans).reshape(-1, knots, 1)
            return np.maximum(passed, 0)

        ramps = np.minimum(hinges(LEVEL_KNOTS), 1), np.minimum(hinges(1), 1) * self._waves(times)
        spans = np.concatenate([ramps[0], hinges(SLOPE_KNOTS), ramps[1]], 1)
        return np.vstack([np.ones(len(times)), elapsed / SPANS, *spans])

    def _waves(self, times: np.ndarray) -> np.ndarray:
        if self.period is None:
            return np.zeros((0, len(times)))
        return waves(times, self.period, harmonics(self.period)[:MOST_DRIFTING])


@dataclass(frozen=True)
class Calendar:
    """The seasons' waves, then the trend's rows or a lone constant."""

    periods: tuple[float, ...] = ()  # shortest first
    trend: Trend | None = None
    constant: bool = True

    @classmethod
    def over(
        cls,
        length: int,
        periods: tuple[float, ...],
        trend: bool,
        drift: bool,
        constant: bool = True,
    ) -> "Calendar":
        """With `drift`, the shortest season's shape changes along with the trend."""
        drifting = periods[0] if drift and periods else None
        return cls(
            periods, Trend(0.0, length / SPANS, period=drifting) if trend else None, constant
        )

    @cached_property
    def groups(self) -> tuple[str, ...]:
        """The prior group of each row."""
        bands = (
            f"season {i}.{band}"
            for i, (period, orders) in enumerate(self._seasons)
            for band in np.searchsorted(BANDS, wave_orders(period, orders))
        )
        return (*bands, *(self.trend.groups if self.trend else ("baseline",) * self.constant))

    def features(self, times: np.ndarray) -> np.ndarray:
        constant = np.ones((int(self.constant), len(times)))
        return np.vstack(
            [self.waves(times), self.trend.features(times) if self.trend else constant]
        )

    def outline(self, times: np.ndarray) -> np.ndarray:
        """The rows that do not drift: the waves, and a trend's line, too large for a ridge."""
        line = [times**0, times / (self.trend.span * SPANS)] if self.trend else []
        return np.vstack([self.waves(times), *(100.0 * row for row in line)])

    def waves(self, times: np.ndarray) -> np.ndarray:
        return np.vstack([np.zeros((0, len(times))), *(waves(times, *s) for s in self._seasons)])

    @property
    def _seasons(self) -> list[tuple[float, np.ndarray]]:
        return [(p, harmonics(p, self.periods[:i])) for i, p in enumerate(self.periods)]
