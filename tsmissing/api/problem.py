"""A settled model tied to its training series: the bridge from the user's units to the kernels."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsmissing.api.encoding import Encoding, Link
from tsmissing.api.inversion import states_behind
from tsmissing.api.model import Model, periods_of, transforms_of
from tsmissing.api.spikes import Spikes
from tsmissing.api.start import Sketch
from tsmissing.api.structuring import state_names, structure_of
from tsmissing.api.trial import try_functions
from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.data.units import CovariateUnits, Units
from tsmissing.errors import InputError
from tsmissing.model.calendar import Calendar, Trend
from tsmissing.model.measurement import Evidence
from tsmissing.model.structure import Components, Data, Structure
from tsmissing.model.transform import IDENTITY, Transform
from tsmissing.model.user_dynamics import Custom, Known
from tsmissing.numerics.runtime import bucket, pad

SHORTEST_PADDING = 72  # so that the short stretches that forecasts need share one compilation
SCREENING = 5  # known steps for each lag


@dataclass(frozen=True)
class Problem:
    structure: Structure
    calendar: Calendar
    encoding: Encoding
    covariates: CovariateUnits
    units: Units  # of the states
    names: list[Hashable]  # of the states
    sketch: Sketch
    spikes: Spikes | None
    extent: float  # of the standardised readings, from their centre

    @classmethod
    def of(cls, model: Model, record: Record) -> "Problem":
        settled: Any = model
        table, dynamics, trend = record.table, settled.dynamics, bool(model.trend)
        known = isinstance(dynamics, Known)
        constant = bool(dynamics.correction) if known else not isinstance(dynamics, Custom)
        periods = periods_of(model)
        calendar = Calendar.over(len(table.values), periods, trend, settled.drift, constant)

        link = Link.of(transforms_of(model, list(table.names)), settled.measurement.counts, record)
        spikes = Spikes.of(link.points(record)) if model.spikes else None
        record = without_spikes(spikes, link, record)
        encoding = Encoding.of(model, link, record)
        structure = structure_of(model, record, link, calendar)
        covariates = CovariateUnits.of(record.covariates.rows(table.start, table.stop))
        names = state_names(model, table)
        units = _state_units(model, structure, encoding, record)
        blank = Sketch.of(np.zeros((1, structure.width)), calendar.outline(np.zeros(1)))
        extent = float(np.nanmax(np.abs(encoding.points(record).values)))
        problem = cls(
            structure, calendar, encoding, covariates, units, names, blank, spikes, extent
        )
        problem = replace(problem, sketch=problem._sketch(model, record)).adapted_to(record)
        fingerprint = try_functions(problem.structure, problem.data(record), table)
        return replace(problem, structure=replace(problem.structure, fingerprint=fingerprint))

    def check(self, record: Record) -> None:
        """Refuse readings, errors and bounds that this model cannot take."""
        self.encoding.link.check(record)
        table, errors, measurement = record.table, record.errors.values, self.structure.measurement
        if measurement.exact:
            table.refuse(errors > 0, errors, "has the error", "Exact() takes none: fit Noisy().")
        if measurement.function:
            table.refuse(errors == 0, errors, "has the error", "With a function, none can be zero.")

    def adapted_to(self, record: Record) -> "Problem":
        """This problem, compiled for what `record` holds."""
        self.check(record)
        censored = bool(np.isfinite(self.encoding.link.intervals(record)[1:]).any())
        structure = replace(self.structure, censored=censored)
        return replace(self, structure=structure, encoding=self.encoding.widened_to(record))

    def with_trend(self, trend: Trend, frozen: int = 0) -> "Problem":
        calendar = replace(self.calendar, trend=trend)
        structure = replace(self.structure, calendar_groups=calendar.groups, frozen=frozen)
        return replace(self, calendar=calendar, structure=structure)

    @property
    def transforms(self) -> tuple[Transform, ...]:
        """For each state."""
        direct = () if self.structure.measurement.function else self.encoding.link.transforms
        return direct + (IDENTITY,) * (len(self.names) - len(direct))

    def despiked(self, record: Record) -> Record:
        return without_spikes(self.spikes, self.encoding.link, record)

    def informative(self, record: Record) -> Record:
        """At least one past long, without spikes or trailing steps that can just be simulated."""
        record = self.despiked(record)
        table, order = record.table, self.structure.order
        stop = table.times[record.informed.any(1)][-1] + 1
        # A covariate that resumes says something about its gap.
        known = record.covariates.rows(stop - 1, max(record.covariates.stop, stop)).observed
        resumes = np.flatnonzero((known[1:] & ~known[:-1]).any(1))
        return record.rows(min(table.start, stop - order), stop + np.max(resumes + 1, initial=0))

    def recent(self, record: Record) -> Record:
        """What the future depends on: back to the last max(lags) known steps in a row.

        Many known steps that are not in a row screen off the past as well.
        """
        known, order = ~self.unknown(record).any(1), self.structure.order
        in_a_row = np.flatnonzero(sliding_window_view(known, order).all(1))
        many = np.flatnonzero(known)[: -SCREENING * max(order, 8)]
        first = record.table.start + np.append(in_a_row, many).max(initial=0)
        return record.rows(first, record.table.stop)

    def evidence(self, record: Record) -> Evidence:
        exact = np.array([scale == 0 for scale in self.structure.measurement_scales])
        return self.encoding.evidence(record, exact)

    def unknown(self, record: Record) -> np.ndarray:
        """Which components the record leaves open, (time, components)."""
        evidence = self.evidence(record)
        states = np.ones((len(record.inputs), len(self.names)), bool)
        if not self.structure.measurement.function:
            states[:, : self.structure.variables] = ~(evidence.observed & (evidence.error == 0))
        return np.hstack([np.isnan(record.inputs), states])

    def guess(self, record: Record, inverting: bool = True) -> np.ndarray:
        """A rough standardised path, which is exact wherever it is not `unknown`."""
        table = record.table
        inputs = self.covariates.encode(record.inputs)
        covariates = table.holding(inputs, table.start).interpolated()
        if function := self.structure.measurement.function:
            states, points = self.units.centre, self.encoding.link.points(record)
            states = states_behind(function, states, points) if inverting else states
            return np.hstack([covariates, self.units.standardise(states, table.times)])
        points = self.encoding.points(record)
        profile = self._profile(table.times)[:, self.structure.covariates :][:, : len(table.names)]
        between = points.holding(points.values - profile, table.start).interpolated() + profile
        measured = np.where(points.observed, points.values, between)
        return pad(np.hstack([covariates, measured]), self.structure.width, axis=1)

    def _components(self, covariates: Table) -> Components:
        """The covariates' range widens to hold whatever values are given."""
        given, (low, high), states = covariates.values, self.covariates.ends, len(self.names)
        ends = np.nanmin(np.vstack([given, low]), 0), np.nanmax(np.vstack([given, high]), 0)
        low, high = self.covariates.encode(np.stack(ends))
        start_mean, start_scale, start_correlation = self.sketch.start
        return Components(
            np.append(self.covariates.centre, self.units.centre),
            np.append(self.covariates.unit, self.units.unit),
            start_mean,
            start_scale,
            start_correlation,
            step=self.sketch.step,
            power=np.append(self.covariates.power, np.ones(states)),
            low=np.append(low, np.full(states, -np.inf)),
            high=np.append(high, np.full(states, np.inf)),
        )

    def data(self, record: Record, inverting: bool = True, room: int = 0) -> Data:
        """Padded to at least `room` steps. `inverting` a measurement function takes time."""
        table = record.table
        length = padded_length(max(len(table.values), room))
        profile = self._profile(np.arange(table.start, table.start + length))
        profile[1:] -= self.sketch.start[2] * profile[:-1]
        components, guess = self._components(record.covariates), self.guess(record, inverting)
        return Data(
            self.evidence(record.rows(table.start, table.start + length)),
            pad(np.clip(guess, components.low, components.high), length),
            pad(self.unknown(record), length),
            np.int32(len(table.values)),
            pad(self.calendar.features(table.times), length, axis=1),
            components,
            start_offset=profile if self.sketch.profile.size else None,
        )

    def restore(self, values: np.ndarray, times: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Standardised states of any shape in the user's units, with the step and state of each."""
        measured = 0 if self.structure.measurement.function else self.structure.variables
        read = self.encoding.restore(values, times, np.where(states < measured, states, 0))
        return np.where(states < measured, read, self.units.restore(values, times, states))

    def _sketch(self, model: Model, record: Record) -> Sketch:
        structure, count = self.structure, self.structure.covariates
        read = record.informed[:, : 0 if structure.measurement.function else None]
        seen = pad(np.hstack([~np.isnan(record.inputs), read]), structure.width, axis=1)
        points = np.where(seen, self.guess(record, inverting=False), np.nan)
        sketch = Sketch.of(points, self.calendar.outline(record.table.times))
        if model.start is not None:
            mean, sd = _given_start(model, structure.states)
            centre, unit = self.units.centre, self.units.unit
            sketch.start[:, count:] = (mean - centre) / unit, sd / unit, 0 * sd
        elif isinstance(model.dynamics, Known) and not structure.measurement.function:
            level = np.hypot(self.units.centre[0], self.units.unit[0]) / self.units.unit[0]
            sketch.start[1, count + structure.variables :] *= level
        return sketch._replace(profile=sketch.profile * (model.start is None))

    def _profile(self, times: np.ndarray) -> np.ndarray:
        """What seasons and trend roughly add, (time, components)."""
        return (self.sketch.profile @ self.calendar.outline(times)).T


def padded_length(steps: int) -> int:
    return bucket(max(steps, SHORTEST_PADDING))


def without_spikes(spikes: Spikes | None, link: Link, record: Record) -> Record:
    table = record.table
    if spikes is None or not (found := spikes.found(link.points(record)) & table.observed).any():
        return record
    return replace(record, table=table.holding(np.where(found, np.nan, table.values), table.start))


def _state_units(model: Model, structure: Structure, encoding: Encoding, record: Record) -> Units:
    """States that are not read directly borrow a unit, since nothing shows their own."""
    read, states = encoding.units, structure.states
    centre = np.zeros(states) if model.start is None else _given_start(model, states)[0]
    if function := structure.measurement.function:
        rough = states_behind(function, centre, encoding.link.points(record))
        spread = rough.std(0)
        return Units(rough.mean(0), 0 * centre, np.maximum(spread, spread.max() / 10 or 1))
    unit = np.full(states, read.unit[0] if isinstance(model.dynamics, Known) else 1.0)
    hidden = Units(centre, 0 * centre, unit)
    parts = zip(vars(read).values(), vars(hidden).values(), strict=True)
    return Units(*(np.append(own, rest[len(own) :]) for own, rest in parts))


def _given_start(model: Any, states: int) -> np.ndarray:
    try:
        return np.stack([np.broadcast_to(np.asarray(part, float), states) for part in model.start])
    except ValueError as error:
        raise InputError(
            f"start's mean and sd must each be one number, or one for each of the {states} states."
        ) from error
