"""Readings from the user's units to the kernels' and back: transforms, bounds and errors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.data.units import Units
from tsmissing.model.dynamics import Linear
from tsmissing.model.measurement import Evidence
from tsmissing.model.transform import IDENTITY, NONNEGATIVE, Bounded, SquareRoot, Transform
from tsmissing.model.user_dynamics import Known

KNEE = np.log(3)  # above the largest reading
FEWEST_FOR_A_CONSTANT = 3


@dataclass(frozen=True)
class Link:
    """Each variable's transform. A reading on one of its bounds is censored at `limits`."""

    transforms: tuple[Transform, ...]
    counts: bool
    limits: np.ndarray  # (2, variables), transformed
    piles: np.ndarray  # (2, variables): training had such readings, so draws give them too

    @classmethod
    def of(cls, transforms: tuple[Transform, ...], counts: bool, record: Record) -> "Link":
        """A bound that transforms to infinity is censored halfway to the nearest other reading."""
        link = cls(transforms, counts, np.zeros(0), np.zeros(0))
        link.check(record)
        ends, values = link.ends, record.table.values
        distance = np.abs(values - ends[:, None])
        nearest = np.min(np.where(distance > 0, distance, np.inf), 1)
        nearest = np.where(np.isfinite(nearest), nearest, np.minimum(np.ptp(ends, 0), 1))
        rooted = np.array([isinstance(t, SquareRoot) for t in transforms])
        limits = link.forward(ends + nearest * ~rooted * [[0.5], [-0.5]])
        return cls(transforms, counts, limits, (distance == 0).any(1) & (not counts))

    @property
    def ends(self) -> np.ndarray:
        return np.array([(t.low, t.high) for t in self.transforms]).T

    def check(self, record: Record) -> None:
        table, values, (low, high) = record.table, record.table.values, self.ends
        if self.counts:
            bad = table.observed & ((values < 0) | (values != np.round(values)))
            table.refuse(bad, values, "has the reading", "Counts are whole numbers, zero or more.")
            for extra in (record.errors, record.lower, record.upper):
                remedy = 'Counts takes neither. Use Noisy() with transform="log" instead.'
                table.refuse(extra.observed, extra.values, "has the error or bound", remedy)
        remedy = "Its transform cannot take that. Correct it, make it NaN, or change the transform."
        table.refuse((values < low) | (values > high), values, "has the reading", remedy)
        table.refuse(record.upper.values < low, record.upper.values, "has the upper bound", remedy)
        table.refuse(record.lower.values > high, record.lower.values, "has the lower bound", remedy)

    def forward(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.stack([t.forward(values[..., i]) for i, t in enumerate(self.transforms)], -1)

    def inverse(self, values: np.ndarray, variables: np.ndarray) -> np.ndarray:
        if set(self.transforms) == {IDENTITY}:
            return values
        result = np.empty(values.shape)
        for i, transform in enumerate(self.transforms):
            chosen = np.broadcast_to(variables == i, values.shape)
            own = values[chosen]
            bounded = transform.low > -np.inf or transform.high < np.inf
            inverse = transform.inverse(np.clip(own, -700, 700) if bounded else own)
            inverse[self.piles[0, i] & (own <= self.limits[0, i])] = transform.low
            inverse[self.piles[1, i] & (own >= self.limits[1, i])] = transform.high
            result[chosen] = inverse
        return result

    def intervals(self, record: Record) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Transformed values, NaN unless plainly read, and the bounds on the others."""
        values, lower, upper = record.table.values, record.lower.values, record.upper.values
        if self.counts:
            infinite = np.full(values.shape, np.inf)
            return np.log(values + 0.5), -infinite, infinite
        low, high = self.ends
        at_low, at_high = (values == low) | (upper == low), (values == high) | (lower == high)
        lower = np.where(lower > low, self.forward(lower), -np.inf)
        upper = np.where(upper < high, self.forward(upper), np.inf)
        lower = np.where(at_high, self.limits[1], lower)
        upper = np.where(at_low, self.limits[0], upper)
        return np.where(at_low | at_high, np.nan, self.forward(values)), lower, upper

    def points(self, record: Record) -> Table:
        """A transformed value wherever anything is known: for a bound, a value on it."""
        values, *bounds = self.intervals(record)
        lower, upper = np.where(np.isinf(bounds), np.nan, bounds)
        middle = (np.fmin(lower, upper) + np.fmax(lower, upper)) / 2
        return record.table.holding(np.where(np.isnan(values), middle, values), record.table.start)

    def errors(self, record: Record) -> np.ndarray:
        """The readings' own errors, carried through the transform's slope. NaN where none."""
        errors = record.errors.values
        if set(self.transforms) <= {IDENTITY, NONNEGATIVE}:
            return errors
        values, (low, high) = record.table.values, self.ends
        step = 1e-5 * np.minimum(np.minimum(values - low, high - values), np.abs(values) + errors)
        with np.errstate(all="ignore"):
            slope = (self.forward(values + step) - self.forward(values - step)) / (2 * step)
        return np.where(errors == 0, 0, errors * slope)


@dataclass(frozen=True)
class Encoding:
    link: Link
    units: Units  # of the transformed readings
    constant: np.ndarray  # each variable's value if it is taken to be constant, else NaN
    knee: np.ndarray  # standardised: above it an exponential goes on as a straight line

    @classmethod
    def of(cls, model: Any, link: Link, record: Record) -> "Encoding":
        points, known = link.points(record), isinstance(model.dynamics, Known)
        # A line taken out first keeps a network's inputs in range. It would mislead a linear model,
        # whose series would then always seem to return to it.
        bends = not (known or model.measurement.function or isinstance(model.dynamics, Linear))
        units = Units.of(points, bool(model.trend) and bends)
        highest = np.nanmax(units.standardise(points.values, points.times), 0)
        exponential = [_is_a_log(t) and not known for t in link.transforms]
        knee = np.where(exponential, highest + KNEE / units.unit, np.inf)
        return cls(link, units, _constants(model, record), knee)

    def widened_to(self, record: Record) -> "Encoding":
        """So that draws can be whatever `record` holds: far higher, or below zero after all."""
        points, lowest = self.points(record).values, np.fmin.reduce(record.table.values, 0)
        knee = np.fmax(self.knee, np.fmax.reduce(points, 0) + KNEE / 2 / self.units.unit)
        pairs = zip(self.link.transforms, lowest < 0, strict=True)
        transforms = tuple(IDENTITY if t == NONNEGATIVE and below else t for t, below in pairs)
        return replace(self, link=replace(self.link, transforms=transforms), knee=knee)

    def evidence(self, record: Record, exact: np.ndarray) -> Evidence:
        """`exact` marks the variables whose readings are exact unless they say otherwise."""
        units, times, counts = self.units, record.table.times, self.link.counts
        values, lower, upper = (units.standardise(v, times) for v in self.link.intervals(record))
        errors = self.link.errors(record) / units.unit
        return Evidence(
            value=np.nan_to_num(record.table.values if counts else values),
            observed=~np.isnan(values),
            error=np.where(np.isnan(errors), np.where(exact & (not counts), 0.0, -1.0), errors),
            lower=lower,
            upper=upper,
            centre=units.centre + units.slope * times[:, None],
            unit=np.tile(units.unit, (len(times), 1)),
        )

    def points(self, record: Record) -> Table:
        table = self.link.points(record)
        return table.holding(self.units.standardise(table.values, table.times), table.start)

    def restore(self, values: np.ndarray, times: np.ndarray, variables: np.ndarray) -> np.ndarray:
        """Standardised signal of any shape, with the step and the variable of each."""
        if np.isfinite(self.knee).any():  # under heavy tails an exponential would have no mean
            knee, unit = self.knee[variables], self.units.unit[variables]
            values = np.minimum(values, knee) + np.log1p(unit * np.maximum(values - knee, 0)) / unit
        restored = self.link.inverse(self.units.restore(values, times, variables), variables)
        constant = self.constant[variables]
        return np.where(np.isnan(constant), restored, constant)


def _is_a_log(transform: Transform) -> bool:
    return isinstance(transform, Bounded) and transform.low > -np.inf and transform.high == np.inf


def _constants(model: Any, record: Record) -> np.ndarray:
    values = record.table.values
    learned = not isinstance(model.dynamics, Known) and model.noise.scale is None
    constant = (
        (np.nanmax(values, 0) == np.nanmin(values, 0))
        & (record.table.observed.sum(0) >= FEWEST_FOR_A_CONSTANT)
        & (record.informed == record.table.observed).all(0)
        & (learned and model.measurement.exact)
    )
    return np.where(constant, np.nanmax(values, 0), np.nan)
