"""The user's series as float64 on a grid, and results labelled the way it was."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tsmissing.data.frames import as_frame, is_pandas, numeric_frame
from tsmissing.data.grid import Grid
from tsmissing.data.placing import offset_named, place
from tsmissing.errors import InputError, require_whole


@dataclass(frozen=True)
class Table:
    """`values` is (time, variables), NaN at gaps. Its first row is at step `start` of `grid`."""

    values: np.ndarray
    grid: Grid
    start: int
    names: pd.Index
    is_labelled: bool  # it came as pandas, not as a bare array
    is_flat: bool  # it came with one axis
    notices: tuple[str, ...] = ()  # of what was done to the rows
    blank: tuple[tuple[int, Any], ...] = ()  # the place and name of each column left out as empty

    @classmethod
    def of(cls, y: Any) -> "Table":
        frame = numeric_frame(y, "The series")
        values, grid, start, notices = place(frame, "The series")
        return cls(values, grid, start, frame.columns, is_pandas(y), np.ndim(y) == 1, notices)

    def beside(self, y: Any, what: str) -> "Table":
        """A series of other variables, on this grid."""
        names = as_frame(y, what).columns
        like = Table(self.values, self.grid, self.start, names, is_pandas(y), np.ndim(y) == 1)
        return like.align(y, what)

    def align(self, y: Any, what: str, start: int = 0, spaced: bool = True) -> "Table":
        """Another series of these variables, on this grid. A bare array begins at `start`.

        Unless `spaced` is false, one with a coarser spacing is refused.
        """
        frame = numeric_frame(y, what)
        if isinstance(y, pd.DataFrame) and self.is_labelled and not self.is_flat:
            if absent := [name for name in self.names if name not in frame]:
                raise InputError(f"{what} lacks the columns {absent}. Add them, empty if unknown.")
            frame = frame[self.names]
        elif self.blank and frame.shape[1] == len(self.columns):
            frame = frame.drop(columns=frame.columns[[at for at, _ in self.blank]])
        if frame.shape[1] != len(self.names):
            raise InputError(
                f"{what} has {frame.shape[1]} variables, where {len(self.names)} were fitted "
                f"({self.describe_all()}). Pass the same variables."
            )
        if not is_pandas(y):
            return replace(self, values=frame.to_numpy(copy=True), start=start, notices=())
        values, _, start, notices = place(frame, what, self.grid)
        if spaced and len(values) > len(frame) > 5:
            positions = self.grid.positions(frame.index.sort_values(), what)
            if (stride := np.gcd.reduce(np.diff(positions))) > 1:
                raise InputError(
                    f"{what} has one row for every {stride} steps of the fitted series. Use the "
                    "same spacing; if the steps between really are gaps, add them as rows of NaN."
                )
        return replace(self, values=values, start=start, notices=notices)

    def without(self, blank: np.ndarray) -> "Table":
        """Set aside the variables marked in `blank`. Results show them as NaN."""
        left_out = tuple(zip(np.flatnonzero(blank).tolist(), self.names[blank], strict=True))
        kept = ~blank
        return replace(self, values=self.values[:, kept], names=self.names[kept], blank=left_out)

    def holding(self, values: np.ndarray, start: int) -> "Table":
        return replace(self, values=values, start=start)

    def rows(self, start: int, stop: int) -> "Table":
        """Steps `start` to `stop` of the grid, with gaps wherever this table does not reach."""
        values = np.full((stop - start, len(self.names)), np.nan)
        inside = (self.times >= start) & (self.times < stop)
        values[self.times[inside] - start] = self.values[inside]
        return self.holding(values, start)

    @property
    def stop(self) -> int:
        return self.start + len(self.values)

    @property
    def times(self) -> np.ndarray:
        return np.arange(self.start, self.stop)

    @property
    def index(self) -> pd.Index:
        return self.grid.labels(self.start, self.stop)

    @property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def columns(self) -> pd.Index:
        """The names as they came, blank ones included."""
        columns = self.names
        for at, name in self.blank:
            columns = columns.insert(at, name)
        return columns

    def widened(self, values: np.ndarray) -> np.ndarray:
        """(..., variables) to (..., columns)."""
        places = [at - before for before, (at, _) in enumerate(self.blank)]
        return np.insert(values, places, np.nan, axis=-1) if places else values

    def label(self, values: np.ndarray, index: pd.Index) -> Any:
        """(time, variables) in the form that the series came in."""
        if not self.is_labelled:
            return values[:, 0] if self.is_flat else self.widened(values)
        if self.is_flat:
            return pd.Series(values[:, 0], index, name=self.names[0])
        return pd.DataFrame(self.widened(values), index, self.columns)

    def gap_lengths(self) -> np.ndarray:
        """(time, variables): the length of the gap that each cell lies in, or zero."""
        runs = np.cumsum(self.observed, 0).T
        pairs = zip(runs, ~self.observed.T, strict=True)
        return np.stack([np.bincount(run, gap).astype(int)[run] * gap for run, gap in pairs], 1)

    def periods(self, freq: str | int) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Group the rows: each period's label, the rows' edges, and which periods are cut short."""
        index = self.grid.labels(self.start - 1, self.stop + 1)  # a step more on each side
        if isinstance(freq, Integral):
            which = np.arange(-1, len(index) - 1) // require_whole("freq", freq, 1) + 1
            labels = index[1:-1:freq].insert(0, index[0])
        else:
            dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
            if not isinstance(dates, pd.DatetimeIndex | pd.TimedeltaIndex):
                raise InputError(f"Cannot group by {freq!r} without dates. Give a number of steps.")
            offset = offset_named(freq)
            if dates[0] + 3 * offset < dates[1]:
                raise InputError(f"{freq!r} is shorter than a step. Give a longer period.")
            sizes = pd.Series(0, dates).resample(offset).size()
            which, labels = np.repeat(np.arange(len(sizes)), sizes), sizes.index
        present, first = np.unique(which[1:-1], return_index=True)
        return labels[present], np.append(first, len(self.values)), np.isin(present, which[[0, -1]])

    def describe(self, variable: int) -> str:
        name = self.names[variable]
        return "the series" if self.is_flat and name is None else f"variable {name!r}"

    def describe_all(self) -> str:
        return ", ".join(map(self.describe, range(len(self.names))))

    def refuse(self, bad: np.ndarray, shown: np.ndarray, verb: str, remedy: str) -> None:
        """Raise an error that names the first `bad` cell's variable, time and `shown` value."""
        if bad.any():
            row, variable = np.argwhere(bad)[0].tolist()
            who = self.describe(variable)
            raise InputError(
                f"{who[0].upper()}{who[1:]} {verb} {shown[row, variable]:g} at {self.index[row]}. "
                f"{remedy}"
            )

    def interpolated(self) -> np.ndarray:
        """Gaps filled by straight lines; zeros where a variable has no value at all."""
        filled = np.zeros(self.values.shape)
        for column, y, seen in zip(filled.T, self.values.T, self.observed.T, strict=True):
            if seen.any():
                column[:] = np.where(seen, y, np.interp(self.times, self.times[seen], y[seen]))
        return filled
