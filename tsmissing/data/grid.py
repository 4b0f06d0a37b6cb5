"""The regular time grid under a series. Times that are absent from it are gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from tsmissing.errors import InputError

MOST_STEPS = 2_000_000


@dataclass(frozen=True)
class Grid:
    """Step 0 is at `origin`. `step` is a number, a count of periods or a pandas offset."""

    origin: Any
    step: Any
    name: Any = None

    @classmethod
    def under(cls, index: pd.Index) -> "Grid":
        """The coarsest grid that holds every time of a sorted index."""
        if isinstance(index, pd.DatetimeIndex):
            steps = _date_steps(index)
        elif isinstance(index, pd.TimedeltaIndex):
            steps = [(index[1:] - index[:-1]).min() if len(index) > 1 else pd.Timedelta("1s")]
        else:
            gaps = np.diff(index.asi8 if isinstance(index, pd.PeriodIndex) else index.to_numpy())
            steps = [_number_step(gaps)]
        for step in steps:
            grid = cls(index[0], step, index.name)
            if grid._find(index) is not None:
                return grid
        raise InputError(
            f"The times from {index[0]} to {index[-1]} are not evenly spaced, even allowing for "
            "absent rows. Put them on a regular grid first, for example with pandas' resample."
        )

    def labels(self, start: int, stop: int) -> pd.Index:
        if not isinstance(self.origin, pd.Timestamp):
            return pd.Index(self.origin + self.step * np.arange(start, stop), name=self.name)
        shared = {"freq": self.step, "unit": self.origin.unit, "name": self.name}
        first = pd.date_range(end=self.origin, periods=1 - min(start, 0), **shared)[0]
        return pd.date_range(first, periods=stop - min(start, 0), **shared)[max(start, 0) :]

    def positions(self, index: pd.Index, what: str) -> np.ndarray:
        """The step numbers of sorted times, which must lie on the grid."""
        try:
            found = self._find(index)
        except (TypeError, AttributeError, pd.errors.IncompatibleFrequency):
            found = None
        if found is None:
            raise InputError(
                f"{what} (from {index[0]}) does not lie on the series' time grid, which runs "
                f"{', '.join(map(str, self.labels(0, 3)))}, ... Use the same kind and spacing."
            )
        return found

    def position(self, time: Any, what: str) -> int:
        """The step number of one time, which may be a string where times are dates."""
        try:
            if isinstance(self.origin, pd.Period):
                time = pd.Period(time, self.origin.freq)
            elif isinstance(self.origin, pd.Timestamp):
                time = pd.Timestamp(time)
                time = time if time.tz else time.tz_localize(self.origin.tz)
        except ValueError as error:
            raise InputError(f"{what} must be a time like {self.origin}, not {time!r}.") from error
        return int(self.positions(pd.Index([time]), what)[0])

    @property
    def duration(self) -> pd.Timedelta | None:
        """The average length of a step, where times are dates."""
        if not isinstance(self.origin, pd.Timestamp | pd.Period):
            return None
        span = self.labels(0, 61)
        span = span.to_timestamp() if isinstance(span, pd.PeriodIndex) else span
        return (span[-1] - span[0]) / 60

    def _find(self, index: pd.Index) -> np.ndarray | None:
        if isinstance(self.origin, pd.Timestamp):
            estimate = np.asarray((index[[0, -1]] - self.origin) / self.duration)
            slack = 3 + 0.02 * np.abs(estimate)
            _refuse_if_long(np.ptp([0, *estimate]), index)
            start, stop = int(min(estimate[0] - slack[0], 0)), int(estimate[1] + slack[1])
            found = self.labels(start, max(stop, 1)).get_indexer(index)
            return found + start if (found >= 0).all() else None
        if isinstance(self.origin, pd.Period):
            if index.freq != self.origin.freq:
                return None
            exact = (index.asi8 - self.origin.ordinal) / self.step
        else:
            exact = np.asarray((index - self.origin) / self.step, float)
        _refuse_if_long(exact[-1] - exact[0], index)
        found = np.rint(exact).astype(int)
        return found if np.abs(exact - found).max() < 0.01 else None


def _refuse_if_long(steps: float, index: pd.Index) -> None:
    if steps > MOST_STEPS:
        raise InputError(
            f"The times from {index[0]} to {index[-1]} make a grid of {steps:,.0f} steps, past "
            f"the limit of {MOST_STEPS:,}. Look for a mistyped time, or resample."
        )


def _number_step(gaps: np.ndarray) -> Any:
    if not len(gaps):
        return 1
    if gaps.dtype.kind != "f":
        return int(np.gcd.reduce(gaps))
    return float(gaps.sum() / np.rint(gaps / gaps.min()).sum())  # averages rounding errors away


def _date_steps(index: pd.DatetimeIndex) -> list[Any]:
    """Candidate steps, coarsest first."""
    if index.freq is not None:
        return [index.freq]
    if len(index) == 1:
        return [offsets.Day()]
    clock = index.tz_localize(None)
    if (clock - clock.normalize()).nunique() > 1:
        return [to_offset((index[1:] - index[:-1]).min())]
    days = _number_step(np.diff(clock.to_numpy("datetime64[D]").astype(int)))
    months = _number_step(np.diff(clock.year * 12 + clock.month))
    steps: list[Any] = [offsets.Day(days)]
    if days == 1 and len(index) > 15 and clock.day_of_week.max() < 5:
        steps.insert(0, offsets.BusinessDay())
    if clock.is_month_end.all():
        steps.insert(0, offsets.MonthEnd(months))
    elif clock.is_month_start.all():
        steps.insert(0, offsets.MonthBegin(months))
    elif clock.day.nunique() == 1:
        steps.insert(0, pd.DateOffset(months=months))
    return steps
