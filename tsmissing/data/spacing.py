"""Finding the grid under some times, whatever rows are absent."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.tseries import offsets

from tsmissing.data.grid import DAY, MOST_JITTER, EvenGrid, Grid, OffsetGrid, WeekGrid, wall_clock
from tsmissing.data.lattice import Lattice, searches
from tsmissing.errors import InputError

SECOND = pd.Timedelta(seconds=1)
ROUND_SECONDS = (86400, 3600, 1800, 900, 300, 60, 10, 1, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
SHORTEST_NIGHT = pd.Timedelta(hours=4)
COINCIDENCE = 1e-3  # the chance below which rows that are always absent count as a pattern


def grid_under(index: pd.Index) -> Grid:
    """The coarsest grid that explains sorted, distinct times."""
    refuse_outliers(index)
    if grid := find_grid(index):
        return grid
    gaps = index[1:] - index[:-1]
    usual = gaps.sort_values()[len(gaps) // 2]
    misfit = np.asarray(gaps / usual, float)
    misfit = np.abs(misfit - np.maximum(np.rint(misfit), 1))
    odd = int(np.argmax(misfit >= min(misfit.max(), MOST_JITTER)))
    raise InputError(
        f"The times are irregular: not evenly spaced, even allowing for absent rows. Rows are "
        f"typically {usual} apart, but {index[odd + 1]} follows {index[odd]}. Correct that, or "
        "choose a spacing with --freq (freq= in read; resample in pandas), which averages the "
        "readings in each step."
    )


def find_grid(index: pd.Index) -> Grid | None:
    if isinstance(index, pd.PeriodIndex):
        step = int(np.gcd.reduce(np.diff(index.asi8))) // index.freq.n
        return EvenGrid(index[0], step or 1, index.name)
    if isinstance(index, pd.DatetimeIndex) and (len(index) == 1 or index.freq is not None):
        freq = index.freq if index.freq is not None and index.freq.n > 0 else offsets.Day()
        declared = grid_of(index[0], freq, index.name)
        # pandas 2 calls days of UTC "daily" even in a zone whose clocks change.
        if index.tz is None or len(index) == 1 or not declared.locate(index)[1].any():
            return declared
    if len(index) == 1:
        return EvenGrid(index[0], SECOND if index.dtype.kind == "m" else 1, index.name)
    found = _date_grids(index) if index.dtype.kind == "M" else _number_grids(index)
    grid = next(found, None)
    return grid and replace(grid, name=index.name)


def grid_of(origin: pd.Timestamp, freq: offsets.BaseOffset, name: object = None) -> Grid:
    if isinstance(freq, offsets.Tick) and not isinstance(freq, offsets.Day):
        return EvenGrid(origin, pd.Timedelta(freq), name)
    return OffsetGrid(origin, freq, name)


def refuse_outliers(index: pd.Index) -> None:
    """A mistyped year leaves a few rows far from the rest, or a grid that is nearly empty."""
    if len(index) < 5:
        return
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    dated = index.dtype.kind == "M"
    ticks = (index.asi8 if index.dtype.kind in "mM" else index.to_numpy()).astype(float)
    gaps = np.diff(ticks)
    at = int(gaps.argmax())
    steps, rest = gaps[at] / (np.median(gaps) or 1), ticks[-1] - ticks[0] - gaps[at]
    few = min(at + 1, len(gaps) - at)
    longest_outage = max(2 * rest, _ticks(300 * DAY, index)) if dated else 10 * rest
    far = steps > 100 and gaps[at] > longest_outage
    if (far and few <= 1 + len(index) // 100) or steps > max(100_000, 100 * len(index)):
        lone, other = (at, at + 1) if few == at + 1 else (at + 1, at)
        raise InputError(
            f"The time {index[lone]} lies about {steps:,.0f} steps from its neighbour, "
            f"{index[other]}, and looks mistyped. Correct it or delete the row. If it is right, "
            "add the empty rows between."
        )


def _number_grids(index: pd.Index) -> Iterator[Grid]:
    if index.dtype.kind == "m":
        unit = pd.Timedelta(1, index.unit).as_unit(index.unit)
        for search in _clock_searches(index, _round_ticks(index)):
            if found := search(index.asi8):
                yield EvenGrid(found.origin * unit, found.step * unit)
        return
    whole = index.dtype.kind != "f"
    times = index.to_numpy(np.int64 if whole else float)
    # Fractions that were written to a few decimals are exact as whole numbers of the last one.
    places = (d for d in range(10) if np.abs(times).max() < 1e15 / 10**d)
    decimals = None if whole else next((d for d in places if (times.round(d) == times).all()), None)
    ticks = times if decimals is None else np.rint(times * 10**decimals).astype(np.int64)
    exact = searches([10**power for power in range(12, -1, -1)], typed=[1])
    loose = searches([10.0**power for power in range(12, -13, -1)], typed=[])
    for on_ticks, on_floats in zip(exact, loose, strict=True):
        if not whole and (found := on_floats(times)):
            yield EvenGrid(*found, decimals=decimals)
        if ticks.dtype.kind != "f" and (found := on_ticks(ticks)):
            origin, step = found if whole else (part / 10 ** (decimals or 0) for part in found)
            yield EvenGrid(origin, step, decimals=decimals)


def _date_grids(index: pd.DatetimeIndex) -> Iterator[Grid]:
    """Candidates, the most convincing first."""
    clock = index.tz_localize(None)
    usual = np.median(np.diff(index.asi8)) / _ticks(DAY, index)
    months = _month_grid(index) if usual > 12 else None
    if months and not months.locate(index)[1].any():
        yield months
    # Where clocks change, days follow them and hours do not, unless the times show otherwise.
    views = [index] if index.tz is None else [clock, index] if usual > 0.9 else [index, clock]
    rounds = _round_ticks(index)
    if np.ptp(clock.asi8 % rounds[0]) == 0:  # dates step by whole days
        rounds = rounds[:1]
    for search in _clock_searches(index, rounds):
        for view in views:
            found = search(np.sort(view.asi8))
            if found and (grid := _clock_grid(index, found, local=view.tz is None)):
                yield _with_closures(grid, index)
        if months:
            yield months


def _clock_grid(index: pd.DatetimeIndex, lattice: Lattice, local: bool) -> Grid | None:
    """`local` says that the lattice is on the local clock, and not in UTC."""
    origin = pd.Timestamp(np.datetime64(lattice.origin, index.unit))
    step = pd.Timedelta(np.timedelta64(lattice.step, index.unit))
    if not local:
        return EvenGrid(origin.tz_localize("UTC").tz_convert(index.tz), step)
    zoned = origin.tz_localize(index.tz, ambiguous=True, nonexistent="shift_forward")
    if not step % DAY:
        return OffsetGrid(zoned, offsets.Day(step.days))
    if index.tz is None:
        return EvenGrid(origin, step)
    return _whole_week(zoned, step)


def _whole_week(origin: pd.Timestamp, step: pd.Timedelta) -> WeekGrid | None:
    if DAY % step or step < SECOND:
        return None
    day, micros = (length // pd.Timedelta(microseconds=1) for length in (DAY, step))
    first = wall_clock(pd.Index([origin])).asi8[0] % micros
    return WeekGrid(origin, step, hours=tuple(range(first, day, micros)))


def _with_closures(grid: Grid, index: pd.DatetimeIndex) -> Grid:
    """Leave out weekdays and hours that never have a row, where chance cannot explain that."""
    week = _whole_week(grid.origin, grid.step if isinstance(grid, EvenGrid) else grid.duration)
    if week is None or index[-1] - index[0] < 3 * DAY:
        return grid
    found, misfit = week.locate(index)
    if np.abs(misfit).max() > MOST_JITTER or found[-1] - found[0] < len(index):
        return grid
    clock = wall_clock(week.labels(found[0], found[-1] + 1))
    days, ticks = np.divmod(clock.asi8, _ticks(DAY, clock))
    present = np.zeros(len(clock), bool)
    present[found - found[0]] = True
    weekdays = _open_weekdays(np.unique(days[present]))
    in_use = np.isin(days, days[present])
    hours = _open_hours(week, ticks[in_use], present[in_use])
    result = replace(week, weekdays=weekdays or week.weekdays, hours=hours or week.hours)
    return grid if result == week else result


def _open_weekdays(days: np.ndarray) -> tuple[int, ...] | None:
    """`days` count from 1970. An outage takes whole days, so those are the evidence, not rows."""
    passes = np.bincount((np.arange(days[0], days[-1] + 1) + 3) % 7, minlength=7)
    weekdays = np.unique((days + 3) % 7)
    closed, due = np.delete(passes, weekdays), passes[weekdays].sum()
    if not len(closed) or closed.min() < 2:
        return None
    absence = (due - len(days) + 1) / (due + 2)
    weekend = {0, 1, 2, 3, 4} <= set(weekdays)  # which is far likelier to be closed
    chance = absence ** closed.sum() if weekend else 7 * absence ** closed.min()
    return tuple(weekdays.tolist()) if chance < COINCIDENCE else None


def _open_hours(week: WeekGrid, ticks: np.ndarray, present: np.ndarray) -> tuple[int, ...] | None:
    """A night and perhaps a lunch break may close. A row that a logger drops daily is a gap."""
    slot = np.searchsorted(week.hours, ticks).clip(max=len(week.hours) - 1)
    passes, rows = (np.bincount(slot, w, len(week.hours)) for w in (None, present))
    closed = rows == 0
    if closed.sum() * week.step < SHORTEST_NIGHT or np.sum(closed & ~np.roll(closed, 1)) > 2:
        return None
    absence = (passes[~closed].sum() - rows.sum() + 1) / (passes[~closed].sum() + 2)
    real = passes[closed].min() >= 3 and absence ** passes[closed].min() < COINCIDENCE
    return tuple(np.compress(~closed, week.hours).tolist()) if real else None


def _month_grid(index: pd.DatetimeIndex) -> Grid | None:
    """The place in the month that most of the times keep, if all are near it."""
    clock = wall_clock(index)
    hour = pd.Series(clock - clock.normalize()).mode()[0]
    day = int(pd.Series(clock.day).mode().iloc[-1])
    month = clock[0].normalize().replace(day=1)
    steps = [offsets.MonthEnd(), offsets.MonthBegin(), pd.DateOffset(months=1, day=day)]
    steps += [offsets.BusinessMonthEnd(), offsets.BusinessMonthBegin()]
    steps += [offsets.SemiMonthBegin(), offsets.SemiMonthEnd()]
    best, most = None, -1.0
    for step in steps:
        origin = (month + step + hour).as_unit(index.unit)
        origin = origin.tz_localize(index.tz, ambiguous=True, nonexistent="shift_forward")
        grid = OffsetGrid(origin, step)
        found, misfit = grid.locate(index)
        hits, worst = np.mean(misfit == 0), np.abs(misfit).max()
        near = worst <= MOST_JITTER and (2 * worst) ** (len(index) - 2) < 0.01
        if hits > most and (hits == 1 or (near and "Semi" not in type(step).__name__)):
            stride = max(int(np.gcd.reduce(np.diff(found))), 1)
            first = grid.labels(found[0], found[0] + 1)[0]
            best, most = OffsetGrid(first, step * stride), hits
        if most == 1:
            break
    return best


def _clock_searches(index: pd.Index, rounds: list[int]) -> list[Callable[..., Lattice | None]]:
    second = _ticks(SECOND, index)
    return searches(rounds, [1, second // 1000, second, 60 * second, 86400 * second], second)


def _round_ticks(index: pd.Index) -> list[int]:
    """Lengths that people set a logger to, longest first."""
    ticks = (round(seconds * _ticks(SECOND, index)) for seconds in ROUND_SECONDS)
    return [tick for tick in ticks if tick]


def _ticks(length: pd.Timedelta, index: pd.Index) -> int:
    return int(length.as_unit("s").to_numpy().astype(f"m8[{index.unit}]").astype(np.int64))
