"""Readings with their standard errors and bounds, and the covariates beside them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tsmissing.data.frames import as_frame, is_pandas
from tsmissing.data.table import Table
from tsmissing.errors import InputError


@dataclass(frozen=True, eq=False)
class Readings:
    """A series with each reading's standard error and bounds, all in the readings' own units.

    `errors`, `lower` and `upper` are each one number, a dict by variable, or shaped like `values`,
    with NaN for none. An error of zero marks an exact reading.

    Bounds say where a missing value lies: `lower` for a gauge that overtopped, `upper` for a
    detection limit. Where they are shaped like `values`, a value that equals its bound counts as
    missing too.

    `notices` says what `read` made of a file, and passes into the fit's.
    """

    values: Any
    errors: Any = None
    lower: Any = None
    upper: Any = None
    notices: tuple[str, ...] = ()

    def plot(self, ax: Any = None) -> Any:
        """Draw the readings above a map of their gaps. Returns the axes."""
        from tsmissing.plots.gaps import draw_gaps  # Matplotlib is slow to import

        return draw_gaps(Record.of(self), ax)


@dataclass(frozen=True)
class Record:
    """All that is indexed by time, on one grid. NaN stands for none."""

    table: Table
    errors: Table
    lower: Table  # only at gaps
    upper: Table
    covariates: Table  # may reach beyond the others

    @classmethod
    def of(cls, y: Any, like: Table | None = None, what: str = "The series") -> "Record":
        """Without covariates. `like` gives the grid and the variables."""
        readings = y if isinstance(y, Readings) else Readings(y)
        table = like.align(readings.values, what) if like else Table.of(readings.values)
        table = replace(table, notices=tuple(dict.fromkeys((*readings.notices, *table.notices))))
        errors, lower, upper = (_beside(readings, n, table) for n in ("errors", "lower", "upper"))
        table.refuse(errors < 0, errors, "has the negative error", "Errors are zero or more.")
        table.refuse(lower > upper, lower, "has the lower bound", "It exceeds the upper one.")

        values = table.values
        # Only a bound that was given for its own time says anything about a reading.
        floor = lower if _is_timed(readings.lower, table) else np.nan
        ceiling = upper if _is_timed(readings.upper, table) else np.nan
        remedy = "It lies outside its bounds. Correct it, or make it NaN."
        table.refuse((values < floor) | (values > ceiling), values, "has the reading", remedy)
        values = np.where((values == floor) | (values == ceiling), np.nan, values)
        values = np.where(np.isnan(values) & (lower == upper), lower, values)
        return cls(
            table=replace(table, values=values),
            errors=replace(table, values=errors),
            lower=replace(table, values=np.where(np.isnan(values), lower, np.nan)),
            upper=replace(table, values=np.where(np.isnan(values), upper, np.nan)),
            covariates=replace(
                table, values=values[:, :0], names=pd.Index([]), notices=(), blank=()
            ),
        )

    def without(self, blank: np.ndarray, notice: str) -> "Record":
        noted = replace(self, table=replace(self.table, notices=(*self.table.notices, notice)))
        return noted._changed(lambda part: part.without(blank))

    def rows(self, start: int, stop: int) -> "Record":
        return self._changed(lambda part: part.rows(start, stop))

    @property
    def inputs(self) -> np.ndarray:
        """The covariates at this record's steps."""
        return self.covariates.rows(self.table.start, self.table.stop).values

    @property
    def informed(self) -> np.ndarray:
        """Where there is a reading or a bound."""
        return self.table.observed | self.lower.observed | self.upper.observed

    def same_as(self, other: "Record") -> bool:
        mine, theirs = ([*(p.values for p in r._parts), r.inputs] for r in (self, other))
        equal = (np.array_equal(a, b, equal_nan=True) for a, b in zip(mine, theirs, strict=True))
        return self.table.start == other.table.start and all(equal)

    @property
    def _parts(self) -> tuple[Table, ...]:
        return self.table, self.errors, self.lower, self.upper

    def _changed(self, change: Callable[[Table], Table]) -> "Record":
        table, errors, lower, upper = map(change, self._parts)
        return Record(table, errors, lower, upper, self.covariates)


def _is_timed(given: Any, table: Table) -> bool:
    """Whether `given` has a row for each time, and not one entry for all times."""
    if isinstance(given, Mapping):
        return False
    if isinstance(given, pd.Series):
        return not given.index.isin(table.names).all() or table.is_flat
    return np.ndim(given) == 2 or (np.ndim(given) == 1 and len(table.names) == 1 < len(given))


def _beside(readings: Readings, name: str, table: Table) -> np.ndarray:
    """One of the other fields of `readings`, shaped like `table`."""
    given, values = getattr(readings, name), as_frame(readings.values, "values")
    if not _is_timed(given, table):
        return np.broadcast_to(_by_variable(given, name, table), table.values.shape)
    frame = as_frame(given, name)
    if name != "errors":
        frame = frame.replace([-np.inf, np.inf], np.nan)
    if isinstance(given, pd.DataFrame) and isinstance(readings.values, pd.DataFrame):
        _refuse_strangers(name, frame.columns, values.columns)
        frame = frame.reindex(columns=values.columns)
    if frame.shape[1] != values.shape[1] or not (is_pandas(given) or len(frame) == len(values)):
        raise InputError(
            f"{name} has shape {frame.shape}, but the values of {table.describe_all()} have shape "
            f"{values.shape}. Give a number, a dict by variable, or the values' shape."
        )
    frame = frame.set_axis(values.columns, axis=1)
    if not is_pandas(given):
        frame = frame.set_axis(values.index)
    elif name == "errors":
        read = values.index[values.notna().any(axis=1)]
        if len(absent := read.difference(frame.index)):
            raise InputError(
                f"errors has no row at {absent[0]}, where {table.describe_all()} has a reading. "
                "Give it the values' index, with NaN where an error is unknown."
            )
    own = table.align(frame if is_pandas(readings.values) else frame.to_numpy(), name, spaced=False)
    beyond = own.observed & ((own.times < table.start) | (own.times >= table.stop))[:, None]
    own.refuse(beyond, own.values, f"has, in {name},", "That time is outside the series.")
    return own.rows(table.start, table.stop).values


def _by_variable(given: Any, name: str, table: Table) -> np.ndarray:
    if hasattr(given, "items"):
        _refuse_strangers(name, given.keys(), table.names)
        given = [given.get(variable) for variable in table.names]
    try:
        numbers = np.broadcast_to(np.asarray(given, float), len(table.names))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a number, one for each of {table.describe_all()}, or shaped like "
            f"the values, {table.values.shape}; got shape {np.shape(given)}."
        ) from error
    return np.where(np.isinf(numbers), np.nan, numbers)


def _refuse_strangers(name: str, given: Any, known: pd.Index) -> None:
    if strangers := [variable for variable in given if variable not in known]:
        raise InputError(f"{name} names {strangers[0]!r}, which is not among {list(known)}.")
