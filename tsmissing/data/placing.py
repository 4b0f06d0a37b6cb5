"""Rows onto a grid: in any order, a little off their times, or repeated."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from pandas.tseries.offsets import BaseOffset

from tsmissing.data.grid import (
    DAY,
    MOST_JITTER,
    EvenGrid,
    Grid,
    OffsetGrid,
    WeekGrid,
    length_in_words,
    refuse_if_long,
)
from tsmissing.data.spacing import find_grid, grid_of, grid_under, refuse_outliers
from tsmissing.errors import InputError

FREQUENCIES = {
    "min": "minutes?|t",
    "h": "h|hours?|hourly",
    "D": "d|days?|daily",
    "W": "w|weeks?|weekly",
    "MS": "(?-i:M)|months?|monthly",  # "15m" is more likely meant as minutes
    "QS": "q|quarters?|quarterly",
    "YS": "[ya]|years?|yearly|annual",
}


class Placed(NamedTuple):
    values: np.ndarray  # (time, columns), with NaN where there was no row
    grid: Grid
    start: int
    notices: tuple[str, ...]


def place(frame: pd.DataFrame, what: str, grid: Grid | None = None, freq: Any = None) -> Placed:
    """Put a float frame on `grid`, on a grid of `freq`, or else on the one under its times."""
    notices = []
    if not (frame.index.is_monotonic_increasing or frame.index.is_monotonic_decreasing):
        at = int(np.argmax(frame.index[1:] < frame.index[:-1]))
        notices.append(
            f"The rows were out of order ({frame.index[at + 1]} follows {frame.index[at]}), and "
            "were sorted by time."
        )
    frame = frame.sort_index(kind="stable")
    if grid is not None:
        frame = _without_empty_strays(frame, grid)
    index, values = frame.index, frame.to_numpy(float)
    if freq is not None:
        grid, positions = _binned(index, freq)
    elif grid is not None:
        positions = grid.positions(index, what)
    else:
        grid = grid_under(_distinct(index))
        positions = grid.locate(index)[0]
        if isinstance(grid, WeekGrid) and grid.duration > grid.step:
            notices.append(
                f"Rows come only {grid.describe()}, so other times are neither gaps nor forecast. "
                "To include them, give the spacing (--freq, or pandas' asfreq)."
            )
    start = int(positions[0])
    labels = grid.labels(start, int(positions[-1]) + 1)
    notices += _moves(index, labels[positions - start])
    if not np.diff(positions).all():
        values, positions, merged = _merged(values, positions, labels, what, freq is not None)
        notices += merged
    spread = np.full((len(labels), values.shape[1]), np.nan)
    spread[positions - start] = values
    return Placed(spread, grid, start, tuple(notices))


def offset_named(freq: Any) -> BaseOffset:
    """A pandas frequency, or a plain word for one."""
    name = freq
    if isinstance(freq, str):
        for alias, words in FREQUENCIES.items():
            if match := re.fullmatch(rf"(\d*) ?(?:{words})", freq.strip(), re.IGNORECASE):
                name = match[1] + alias
    try:
        offset = to_offset(name)
    except (TypeError, ValueError, OverflowError):
        offset = None
    if offset is None or offset.n < 1:
        raise InputError(
            f"{freq!r} is not a spacing. Give one such as 10min, hour, day, week, month or year, "
            "or any pandas frequency."
        )
    return offset


def _without_empty_strays(frame: pd.DataFrame, grid: Grid) -> pd.DataFrame:
    """Empty rows need no place, such as the weekends of a history too short to show its week."""
    empty = frame.isna().all(axis=1).to_numpy()
    if isinstance(grid, WeekGrid | OffsetGrid) and empty.any() and frame.index.dtype.kind == "M":
        with suppress(TypeError):  # another kind of time, which is refused later
            strays = empty & (np.abs(grid.locate(frame.index)[1]) > MOST_JITTER)
            return frame if strays.all() else frame[~strays]
    return frame


def _distinct(index: pd.Index) -> pd.Index:
    repeated = index[1:] == index[:-1]
    return index[np.append(True, ~repeated)] if repeated.any() else index


def _binned(index: pd.Index, freq: Any) -> tuple[Grid, np.ndarray]:
    """The times' own grid if it has this spacing; else each time's period, or nearest step."""
    distinct = _distinct(index)
    refuse_outliers(distinct)
    if not isinstance(index, pd.DatetimeIndex):
        even = EvenGrid(index[0], _plain_step(freq, index), index.name)
        found, misfit = even.locate(index)
        exact = (found + misfit).round(9)
        nearest = len(gaps := np.diff(np.unique(exact))) > 0 and np.median(gaps) > 0.5
        return even, np.floor(exact + 0.5 * nearest).astype(int)
    offset = offset_named(freq)
    step: Any = grid_of(index[0], offset).duration
    refuse_if_long((index[-1] - index[0]) / step, index)
    own: Any = find_grid(distinct)
    if own and abs(own.duration / step - 1) < 0.02 and len(distinct) > 1:
        return own, own.locate(index)[0]
    if step < DAY and (distinct[1:] - distinct[:-1]).to_series().median() > step / 2:
        index = index + step / 2
    sizes = pd.Series(0, index).resample(offset).size()
    return grid_of(sizes.index[0], offset, index.name), np.repeat(np.arange(len(sizes)), sizes)


def _plain_step(freq: Any, index: pd.Index) -> Any:
    try:
        step = pd.Timedelta(offset_named(freq)) if index.dtype.kind == "m" else float(freq)
        if not step > 0 * step:
            raise ValueError(freq)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The times are not dates (the first is {index[0]}), so --freq must be the step "
            f"between them, not {freq!r}."
        ) from error
    return int(step) if isinstance(step, float) and step.is_integer() else step


def _moves(index: pd.Index, slots: pd.Index) -> list[str]:
    if isinstance(index, pd.PeriodIndex):
        return []
    moves = abs(index - slots)
    if index.dtype.kind == "f":
        moves = moves.where(moves > 1e-9 * np.abs(index).max(), 0)
    if not (count := np.count_nonzero(moves)):
        return []
    most = length_in_words(moves.max()) if moves.dtype.kind == "m" else f"{moves.max():g}"
    return [f"{count:,} of the times lay off the grid, by up to {most}, and were moved onto it."]


def _merged(
    values: np.ndarray, positions: np.ndarray, labels: pd.Index, what: str, average: bool
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """One row for each step. Different readings are averaged if asked, or if clocks changed."""
    firsts = np.flatnonzero(np.append(True, np.diff(positions)))
    rows, steps = np.diff(firsts, append=len(values)), positions[firsts]
    low, high = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
    differ = low < high
    if not (clashing := differ.any(1)).any():
        first = labels[steps[rows > 1][0] - steps[0]]
        said = f"Times that had several rows ({np.sum(rows > 1):,}, from {first}) now have one."
        return low, steps, [said]

    times = labels[steps[clashing] - steps[0]]
    if average:
        said = f"Readings that share a step were averaged, at {len(times):,} of the steps."
    elif rows[clashing].max() == 2 and _clocks_went_back(times, labels):
        said = (
            f"The hour at {times[0]} comes twice, most likely because daylight saving time ended, "
            "and its readings were averaged. To keep both, name the time zone (--tz, or pandas' "
            "tz_localize)."
        )
    else:
        row, column = np.argwhere(differ)[0]
        more = f", and at {len(times) - 1:,} more times" if len(times) > 1 else ""
        raise InputError(
            f"{what} has duplicate timestamps: several rows at {times[0]}, with different readings "
            f"({low[row, column]:g} and {high[row, column]:g}){more}. Keep one row for each time, "
            "or average them (--freq, or pandas' resample)."
        )
    seen = np.add.reduceat(~np.isnan(values), firsts, dtype=int)
    means = np.add.reduceat(np.nan_to_num(values), firsts) / np.maximum(seen, 1)
    return np.where(differ, means, low), steps, [said]


def _clocks_went_back(times: pd.Index, labels: pd.Index) -> bool:
    """Whether the times fill no more than one hour a year, on an autumn weekend's night."""
    if not isinstance(times, pd.DatetimeIndex) or times.tz or len(labels) < 2:
        return False
    hour, night = pd.Timedelta(hours=1), times + pd.Timedelta(hours=1)
    years = times.to_series().groupby(times.year)
    return bool(
        labels[1] - labels[0] <= hour
        and (years.max() - years.min() <= hour).all()
        and (night.month.isin([2, 3, 4, 9, 10, 11]) & (night.day_of_week > 3)).all()
        and (night.hour <= 4).all()
    )
