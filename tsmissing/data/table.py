"""The user's series as float64 on a grid, and results labelled the way it was."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tsmissing.data.grid import Grid
from tsmissing.errors import InputError, require_whole

MOST_VARIABLES = 20


@dataclass(frozen=True)
class Table:
    """`values` is (time, variables), NaN at gaps. Its first row is at step `start` of `grid`."""

    values: np.ndarray
    grid: Grid
    start: int
    names: pd.Index
    is_labelled: bool  # it came as pandas, not as a bare array
    is_flat: bool  # it came with one axis

    @classmethod
    def of(cls, y: Any) -> "Table":
        frame = _numeric_frame(y, "The series")
        grid = Grid.under(frame.index)
        values, start = _spread(frame, grid.positions(frame.index, "The series"))
        return cls(values, grid, start, frame.columns, is_pandas(y), np.ndim(y) == 1)

    def beside(self, y: Any, what: str) -> "Table":
        """A series of other variables, on this grid."""
        names = as_frame(y, what).columns
        return replace(self, names=names, is_labelled=is_pandas(y), is_flat=np.ndim(y) == 1).align(
            y, what
        )

    def align(self, y: Any, what: str, start: int = 0, spaced: bool = True) -> "Table":
        """Another series of these variables, on this grid. A bare array begins at `start`.

        Unless `spaced` is false, one with a coarser spacing is refused.
        """
        frame = _numeric_frame(y, what)
        if isinstance(y, pd.DataFrame) and self.is_labelled and not self.is_flat:
            if absent := [name for name in self.names if name not in frame]:
                raise InputError(f"{what} lacks the columns {absent}. Add them, empty if unknown.")
            frame = frame[self.names]
        if frame.shape[1] != len(self.names):
            raise InputError(
                f"{what} has {frame.shape[1]} variables, where {len(self.names)} were fitted "
                f"({self.describe_all()}). Pass the same variables."
            )
        if is_pandas(y):
            positions = self.grid.positions(frame.index, what)
        else:
            positions = start + np.arange(len(frame))
        if spaced and len(positions) > 5 and (stride := np.gcd.reduce(np.diff(positions))) > 1:
            raise InputError(
                f"{what} has one row for every {stride} steps of the fitted series. Use the same "
                "spacing; if the steps between really are gaps, add them as rows of NaN."
            )
        return self.holding(*_spread(frame, positions))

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

    def label(self, values: np.ndarray, index: pd.Index) -> Any:
        """(time, variables) in the form that the series came in."""
        if not self.is_labelled:
            return values[:, 0] if self.is_flat else values
        if self.is_flat:
            return pd.Series(values[:, 0], index, name=self.names[0])
        return pd.DataFrame(values, index, self.names)

    def periods(self, freq: str | int) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Group the rows: each period's label, the rows' edges, and which periods are cut short."""
        index = self.grid.labels(self.start - 1, self.stop + 1)  # a step more on each side
        if isinstance(freq, Integral):
            which = np.arange(-1, len(index) - 1) // require_whole("freq", freq, 1) + 1
            labels = index[1:-1:freq].insert(0, index[0])
        else:
            dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
            try:
                sizes = pd.Series(0, dates).resample(freq).size()
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"Cannot group by {freq!r}. Give a number of steps or, for dated series, a "
                    f'pandas frequency such as "YS": {error}'
                ) from error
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
        for row, variable in np.argwhere(bad)[:1].tolist():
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


def is_pandas(y: Any) -> bool:
    return isinstance(y, pd.Series | pd.DataFrame)


def _spread(frame: pd.DataFrame, positions: np.ndarray) -> tuple[np.ndarray, int]:
    values = np.full((positions[-1] - positions[0] + 1, frame.shape[1]), np.nan)
    values[positions - positions[0]] = frame.to_numpy()
    return values, int(positions[0])


def _numeric_frame(y: Any, what: str) -> pd.DataFrame:
    """A sorted float64 copy, or an error that says what is in the way."""
    frame = as_frame(y, what)
    if frame.empty:
        raise InputError(f"{what} is empty. Pass at least one reading.")
    if frame.shape[1] > MOST_VARIABLES:
        raise InputError(
            f"{what} has {frame.shape[1]} variables, past the limit of {MOST_VARIABLES}. "
            "Time must run down the rows."
        )
    index = frame.index
    if index.inferred_type in ("date", "datetime"):
        frame = frame.set_axis(index := pd.DatetimeIndex(index))
    if not (index.dtype.kind in "iufmM" or isinstance(index, pd.PeriodIndex)) or index.hasnans:
        raise InputError(
            f"{what} needs a date or a number in every row of its index, which begins with "
            f"{index[0]!r}. Convert it with pandas.to_datetime, and drop rows without a time."
        )
    if index.has_duplicates:
        raise InputError(
            f"{what} has several rows at {index[index.duplicated()][0]}. Keep one, or average them."
        )
    if frame.columns.has_duplicates:
        raise InputError(f"{what} has columns of the same name. Rename them.")
    columns = [_numbers(column, what) for _, column in frame.items()]
    return pd.DataFrame(np.stack(columns, 1), index, frame.columns).sort_index()


def as_frame(y: Any, what: str) -> pd.DataFrame:
    if is_pandas(y):
        return y.to_frame(y.name) if isinstance(y, pd.Series) else y
    try:
        array = np.asanyarray(y)
    except ValueError as error:
        raise InputError(f"{what} has rows of different lengths. Mark gaps with NaN.") from error
    if array.ndim not in (1, 2):
        raise InputError(
            f"{what} must be a pandas Series or DataFrame, or an array of shape (time,) or "
            f"(time, variables); got {type(y).__name__} of shape {array.shape}."
        )
    return pd.DataFrame(array, columns=[None] if array.ndim == 1 else None)


def _numbers(column: pd.Series, what: str) -> np.ndarray:
    where = what if column.name is None else f"{what}, in column {column.name!r},"
    if column.dtype.kind in "mMc":
        raise InputError(
            f"{where} holds {column.dtype} values, not real numbers. Times belong in the index."
        )
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~np.isfinite(numbers) & column.notna().to_numpy()).any():
        value = column[bad].iloc[0]
        kind = f"the text {value!r}" if isinstance(value, str) else f"{value}"
        raise InputError(
            f"{where} holds {kind} at {column.index[bad][0]}, which is not a finite number. "
            "Correct it, or mark it as a gap (NaN, or an empty cell)."
        )
    if column.dtype.kind == "O":  # pandas' own parser may round the last digit of text
        return column.astype(object).where(column.notna(), np.nan).to_numpy().astype(float)
    return numbers
