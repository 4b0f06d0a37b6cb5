"""A settled model tied to its training series: the bridge from the user's units to the kernels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsmissing.api.known import inspect_known
from tsmissing.api.model import Model, lags_of, periods_of
from tsmissing.data.table import Table
from tsmissing.data.units import Units
from tsmissing.errors import InputError
from tsmissing.model.calendar import Calendar, Trend
from tsmissing.model.dynamics import Known
from tsmissing.model.prior import LINEAR_PRIORS, Priors
from tsmissing.model.structure import Data, Structure
from tsmissing.numerics.runtime import bucket, pad

SHORTEST_PADDING = 72  # so that the short stretches that forecasts need share one compilation
START_WIDTH = 2.0
FEWEST_FOR_A_CONSTANT = 3


@dataclass(frozen=True)
class Problem:
    structure: Structure
    calendar: Calendar
    units: Units
    start: tuple[np.ndarray, np.ndarray, np.ndarray]  # the last three fields of `Data`
    constant: np.ndarray  # variables that are taken to be constant

    @classmethod
    def of(cls, model: Model, table: Table) -> "Problem":
        settled: Any = model
        lags, periods, known = lags_of(model), periods_of(model), isinstance(model.dynamics, Known)
        if lags[-1] >= len(table.values) and lags[-1] > 1:
            raise InputError(
                f"The longest lag, {lags[-1]}, needs more than the series' {len(table.values)} "
                "steps. Use shorter lags or a longer series."
            )
        trend = Trend.spanning(len(table.values), periods) if model.trend else None
        calendar = Calendar(periods, trend, constant=not known)
        parts = settled.dynamics, settled.noise, settled.measurement
        priors = Priors() if settled.dynamics.hidden else LINEAR_PRIORS
        structure = Structure(lags, len(table.names), *parts, calendar.groups, priors)
        units = Units.of(table, detrend=bool(trend) and not known)
        constant = (
            (np.nanmax(table.values, 0) == np.nanmin(table.values, 0))
            & (table.observed.sum(0) >= FEWEST_FOR_A_CONSTANT)
            & (not known and settled.noise.scale is None and settled.measurement.exact)
        )
        if isinstance(model.dynamics, Known):
            structure = replace(structure, fingerprint=inspect_known(model.dynamics, lags, table))
        return cls(structure, calendar, units, _start(model, table, units), constant)

    def with_trend(self, trend: Trend) -> "Problem":
        calendar = replace(self.calendar, trend=trend)
        structure = replace(self.structure, calendar_groups=calendar.groups)
        return replace(self, calendar=calendar, structure=structure)

    def informative(self, table: Table) -> Table:
        """At least one past long, and without trailing gaps, which are simulated instead."""
        last = table.times[table.observed.any(1)][-1]
        return table.rows(min(table.start, last + 1 - self.structure.order), last + 1)

    def recent(self, table: Table) -> Table:
        """What the future depends on: back to the last max(lags) exact readings in a row."""
        if self.calendar.trend or not self.structure.measurement.exact:
            return table
        windows = sliding_window_view(table.observed.all(1), self.structure.order)
        return table.rows(table.start + np.flatnonzero(windows.all(1)).max(initial=0), table.stop)

    def data(self, table: Table) -> Data:
        length = bucket(max(len(table.values), SHORTEST_PADDING))
        readings = np.nan_to_num(self.units.standardise(table.values, table.times))
        return Data(
            pad(readings, length),
            pad(table.observed, length),
            np.int32(len(readings)),
            pad(self.calendar.features(table.times), length, axis=1),
            self.units.centre,
            self.units.unit,
            *self.start,
        )

    def restore(self, values: np.ndarray, times: np.ndarray, variables: np.ndarray) -> np.ndarray:
        return self.units.restore(np.where(self.constant[variables], 0, values), times, variables)


def _start(model: Model, table: Table, units: Units) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    zeros = np.zeros(len(table.names))
    if model.start is not None:
        return (model.start[0] - units.centre) / units.unit, model.start[1] / units.unit, zeros
    # With one imagined pair of unrelated readings, so that few pairs claim little.
    steps = np.diff(units.standardise(table.values, table.times), axis=0)
    correlation = 1 - (np.nansum(steps**2, 0) / 2 + 1) / (np.isfinite(steps).sum(0) + 1)
    return zeros, zeros + START_WIDTH, np.clip(correlation, 0, 0.999)
