"""The regular time grid under a series. Times that are absent from it are gaps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.offsets import BaseOffset

from tsmissing.errors import InputError

MOST_STEPS = 2_000_000
MOST_JITTER = 0.25  # of a step
DAY, WEEK, YEAR = (pd.Timedelta(days=days) for days in (1, 7, 365.25))
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_WEEK = WEEK // pd.Timedelta(microseconds=1)
_MONDAY = 4 * _WEEK // 7  # the first after 1970 began
_PLACES_IN_A_MONTH = {
    "MS": "first day",
    "ME": "last day",
    "BMS": "first weekday",
    "BME": "last weekday",
}


@dataclass(frozen=True)
class Grid(ABC):
    """Step 0 is at `origin`. `name` is that of the index."""

    origin: Any
    step: Any
    name: Any = None

    @abstractmethod
    def _labels(self, start: int, stop: int) -> pd.Index: ...

    @abstractmethod
    def locate(self, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """The nearest step to each of some sorted times, and how far off it is, in steps."""

    @abstractmethod
    def describe(self) -> str:
        """The spacing in words."""

    def labels(self, start: int, stop: int) -> pd.Index:
        try:
            return self._labels(start, stop).rename(self.name)
        except (OverflowError, ValueError) as error:
            raise InputError(
                f"{stop:,} steps from {self.origin} reach past the dates that can be written. "
                "Look for a mistyped time, or use a shorter horizon."
            ) from error

    def positions(self, index: pd.Index, what: str) -> np.ndarray:
        """The step numbers of sorted times, which may scatter about the grid but not be shifted."""
        try:
            found, misfit = self.locate(index)
            scattered = abs(np.median(misfit)) <= 0.01 + np.ptp(misfit)
            if scattered and np.abs(misfit).max() <= MOST_JITTER:
                return found
        except (TypeError, AttributeError, OverflowError, pd.errors.IncompatibleFrequency):
            pass  # another kind of time
        raise InputError(
            f"{what} (from {index[0]}) does not lie on the series' time grid, which runs "
            f"{', '.join(map(str, self.labels(0, 3)))}, ... Use the same kind and spacing."
        )

    def position(self, time: Any, what: str) -> int:
        """The step number of one time, which may be a string."""
        try:
            if isinstance(self.origin, pd.Period):
                time = pd.Period(time, self.origin.freq)
            elif isinstance(self.origin, pd.Timestamp):
                time = pd.Timestamp(time)
                time = time if time.tz else time.tz_localize(self.origin.tz)
            elif isinstance(time, str):
                time = pd.Timedelta(time) if isinstance(self.origin, pd.Timedelta) else float(time)
        except ValueError as error:
            raise InputError(f"{what} must be a time like {self.origin}, not {time!r}.") from error
        return int(self.positions(pd.Index([time]), what)[0])

    @property
    def duration(self) -> pd.Timedelta | None:
        """The average length of a step, where times are dates."""
        if not isinstance(self.origin, pd.Timestamp | pd.Period):
            return None
        span = self.labels(0, 61)
        span = span.to_timestamp() if isinstance(span, pd.PeriodIndex) else wall_clock(span)
        return (span[-1] - span[0]) / 60

    @property
    def cycles(self) -> tuple[float, ...]:
        """The steps in a day, a week and a year, where times are dates."""
        duration = self.duration
        return () if duration is None else (DAY / duration, WEEK / duration, YEAR / duration)

    def _wall_clock(self, index: pd.Index) -> pd.DatetimeIndex:
        if (index.tz is None) != (self.origin.tz is None):
            raise TypeError("Only one side has a time zone.")
        return wall_clock(index.tz_convert(self.origin.tz) if index.tz else index)

    def _zoned(self, clock: pd.DatetimeIndex) -> pd.DatetimeIndex:
        clock = clock.as_unit(self.origin.unit)
        if self.origin.tz is None:
            return clock
        summer = np.ones(len(clock), bool)
        return clock.tz_localize(self.origin.tz, ambiguous=summer, nonexistent="shift_forward")


@dataclass(frozen=True)
class EvenGrid(Grid):
    """Equal steps: a number, a count of periods or a Timedelta."""

    decimals: int | None = None  # to which fractional times were written

    def _labels(self, start: int, stop: int) -> pd.Index:
        first, count = self.origin + self.step * start, stop - start
        if isinstance(first, pd.Timestamp):
            return pd.date_range(first, periods=count, freq=self._tick, unit=self.origin.unit)
        if isinstance(first, pd.Period):
            return pd.PeriodIndex.from_ordinals(
                first.ordinal + self.step * first.freq.n * np.arange(count), freq=first.freq
            )
        times = self.origin + self.step * np.arange(start, stop)
        return pd.Index(times if self.decimals is None else times.round(self.decimals))

    def locate(self, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(self.origin, pd.Period):
            if index.freq != self.origin.freq:
                raise TypeError("The periods differ.")
            exact = (index.asi8 - self.origin.ordinal) / (self.step * index.freq.n)
        else:
            index = index.astype(np.int64) if index.dtype.kind == "u" else index
            exact = np.asarray((index - self.origin) / self.step, float)
        refuse_if_long(np.ptp([0, exact[0], exact[-1]]), index)
        return np.rint(exact).astype(int), exact - np.rint(exact)

    def describe(self) -> str:
        if isinstance(self.step, pd.Timedelta):
            return _every(length_in_words(self.step))
        return f"in steps of {self.step:g}"

    @property
    def duration(self) -> pd.Timedelta | None:
        return self.step if isinstance(self.origin, pd.Timestamp) else super().duration

    @property
    def _tick(self) -> BaseOffset:
        """Whole days are given in hours, since pandas' own follow the clock changes."""
        hours, rest = divmod(self.step, pd.Timedelta(hours=1))
        return self.step if rest else pd.offsets.Hour(hours)


@dataclass(frozen=True)
class OffsetGrid(Grid):
    """Steps of a pandas offset on the local calendar: days, month ends, the 15th."""

    def _labels(self, start: int, stop: int) -> pd.Index:
        return self._zoned(self._clock(start, stop))

    def locate(self, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        clock = self._wall_clock(index)
        ends = np.asarray((clock[[0, -1]] - self._clock(0, 1)[0]) / self.duration)
        refuse_if_long(np.ptp([0, *ends]), index)
        slack = 40 + 0.02 * np.abs(ends) if self._is_uneven else 2 + 0.002 * np.abs(ends)
        start, stop = int(ends[0] - slack[0]), int(ends[1] + slack[1]) + 1
        try:
            slots = self._clock(start, stop).asi8
        except (OverflowError, ValueError) as error:
            raise InputError(
                f"The times from {index[0]} to {index[-1]} reach past the dates that can be "
                "written. Look for a mistyped time."
            ) from error
        found, off = _nearest(slots, clock.asi8)
        return start + found, off / np.diff(slots).min()

    def describe(self) -> str:
        step = self.step
        if isinstance(step, pd.offsets.Day):
            return _every(length_in_words(step.n * DAY))
        if months := getattr(step, "months", 0):
            day = step.kwds.get("day", self.origin.day)
            return f"{_every(_count(months * step.n, 'month'))}, on day {day}"
        if where := _PLACES_IN_A_MONTH.get(step.rule_code):
            return f"{_every(_count(step.n, 'month'))}, on the {where}"
        return f"at pandas' frequency {step.freqstr}"

    @property
    def _is_uneven(self) -> bool:
        """Holidays and closing hours make the average step a poor guide."""
        return isinstance(self.step, pd.offsets.BusinessDay | pd.offsets.BusinessHour)

    def _clock(self, start: int, stop: int) -> pd.DatetimeIndex:
        origin = self.origin.tz_localize(None).as_unit("us")
        first = origin + start * self.step if start else origin
        return pd.date_range(first, periods=stop - start, freq=self.step, unit="us")


@dataclass(frozen=True)
class WeekGrid(Grid):
    """Steps of the local clock on some `weekdays`, at some `hours`: when a shop is open."""

    weekdays: tuple[int, ...] = tuple(range(7))
    hours: tuple[int, ...] = (0,)  # microseconds after midnight

    def _labels(self, start: int, stop: int) -> pd.Index:
        weeks, slot = np.divmod(self._first + np.arange(start, stop), len(self._slots))
        ticks = _MONDAY + weeks * _WEEK + self._slots[slot]
        return self._zoned(pd.DatetimeIndex(ticks.astype("datetime64[us]")))

    def locate(self, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        found, misfit = self._since_monday(index)
        refuse_if_long(np.ptp([self._first, found[0], found[-1]]), index)
        return found - self._first, misfit

    def describe(self) -> str:
        words = _every(length_in_words(self.step))
        if len(self.hours) * self.step < DAY:
            ends = (pd.Timestamp(self.hours[i], unit="us") for i in (0, -1))
            words += " from {:%H:%M} to {:%H:%M}".format(*ends)
        if len(self.weekdays) < 7:
            words += f" on {', '.join(WEEKDAYS[day] for day in self.weekdays)}"
        return words

    @property
    def duration(self) -> pd.Timedelta:
        return WEEK / len(self._slots)

    @property
    def cycles(self) -> tuple[float, ...]:
        return len(self.hours), *super().cycles[1:]

    @property
    def _slots(self) -> np.ndarray:
        return np.add.outer(np.array(self.weekdays) * (_WEEK // 7), self.hours).ravel()

    @property
    def _first(self) -> int:
        return int(self._since_monday(pd.Index([self.origin]))[0][0])

    def _since_monday(self, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        weeks, within = np.divmod(self._wall_clock(index).asi8 - _MONDAY, _WEEK)
        slots = self._slots
        found, off = _nearest(np.r_[slots[-1] - _WEEK, slots, slots[0] + _WEEK], within)
        return weeks * len(slots) + found - 1, off / (self.step / pd.Timedelta(microseconds=1))


def wall_clock(index: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """What the local clock showed, in microseconds."""
    return index.tz_localize(None).as_unit("us")


def refuse_if_long(steps: float, index: pd.Index) -> None:
    if not steps <= MOST_STEPS:
        raise InputError(
            f"The times from {index[0]} to {index[-1]} make a grid of {steps:,.0f} steps, past "
            f"the limit of {MOST_STEPS:,}. Look for a mistyped time, or use a coarser spacing "
            "(--freq, or pandas' resample)."
        )


def length_in_words(length: pd.Timedelta) -> str:
    for unit in ("day", "hour", "minute"):
        count, rest = divmod(length, pd.Timedelta(1, unit))
        if count and not rest:
            return _count(count, unit)
    return _count(length.total_seconds(), "second")


def _every(length: str) -> str:
    return f"every {length.removeprefix('1 ')}"


def _count(count: float, unit: str) -> str:
    return f"{count:g} {unit}{'' if count == 1 else 's'}"


def _nearest(slots: np.ndarray, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    found = np.searchsorted(slots[:-1] + np.diff(slots) // 2, ticks)
    return found, ticks - slots[found]
