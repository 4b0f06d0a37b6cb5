"""Standardisation, in float64 on the host, so that the level of a series never matters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tsmissing.data.table import Table

PILED_SHARE = 0.05
FEWEST_FOR_A_LINE = 8


@dataclass(frozen=True)
class Units:
    """value = centre + slope * step + unit * standardised, for each column."""

    centre: np.ndarray
    slope: np.ndarray
    unit: np.ndarray

    @classmethod
    def of(cls, table: Table, detrend: bool) -> "Units":
        """With `detrend`, a line that a column follows comes out too."""
        columns = zip(table.values.T, table.observed.T, strict=True)
        fitted = [_fit(table.times[s], y[s], detrend and follows_a_line(y)) for y, s in columns]
        return cls(*np.reshape(fitted, (-1, 3)).T)

    def standardise(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        return (values - self.centre - self.slope * times[..., None]) / self.unit

    def restore(self, values: np.ndarray, times: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Values of any shape, with the step and the column of each."""
        moved = self.unit[columns] * values.astype(float) + self.slope[columns] * times
        return self.centre[columns] + moved


@dataclass(frozen=True)
class CovariateUnits:
    """A scale on which each covariate is roughly a clipped Gaussian.

    One that is skewed and never negative, as rain is, has a root taken. One whose values pile up
    at an end of their range, as a switch's do, is clipped there.
    """

    centre: np.ndarray
    unit: np.ndarray
    power: np.ndarray
    ends: np.ndarray  # (2, covariates), in the user's units

    @classmethod
    def of(cls, table: Table) -> "CovariateUnits":
        units, values, seen = Units.of(table, detrend=False), table.values, table.observed
        z = np.nan_to_num(units.standardise(values, table.times))
        ends = np.stack([np.nanmin(values, 0), np.nanmax(values, 0)])
        at_ends = (values == ends[:, None]).sum(1)
        piled = (at_ends > np.maximum(PILED_SHARE * seen.sum(0), 2)) & (ends[0] < ends[1])
        rooted = (ends[0] >= 0) & (ends[0] < units.unit) & ((z**3).sum(0) > seen.sum(0))
        rooted &= at_ends.sum(0) < seen.sum(0)
        ends = np.where(piled, ends, [[-np.inf], [np.inf]])
        ends[0, rooted & ~piled[0]] = 0
        power = [
            _power(u[s]) if r else 1.0 for u, s, r in zip(values.T, seen.T, rooted, strict=True)
        ]
        return cls(np.where(rooted, 0, units.centre), units.unit, np.array(power), ends)

    def encode(self, values: np.ndarray) -> np.ndarray:
        z = (values - self.centre) / self.unit
        return np.sign(z) * np.abs(z) ** (1 / self.power)

    def decode(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        z = np.sign(values) * np.abs(values) ** self.power[columns]
        return self.centre[columns] + self.unit[columns] * z


def follows_a_line(values: np.ndarray) -> bool:
    """Whether a straight line explains half of the variance of a series with gaps."""
    times = np.flatnonzero(~np.isnan(values))
    if len(times) < FEWEST_FOR_A_LINE or not np.ptp(values[times]):
        return False
    shape = (values[times] - values[times[0]]) / np.ptp(values[times])
    return bool(np.corrcoef(times, shape)[0, 1] ** 2 > 0.5)


def _power(values: np.ndarray) -> float:
    """The power of a Gaussian clipped at zero whose positive part varies as much as theirs."""
    wet = values[values > 0] / values.max()
    levels = np.linspace(max(1 - len(wet) / len(values), 0.02), 1, 401)
    powers = np.linspace(1, 3, 41)
    shapes = (ndtri((levels[1:] + levels[:-1]) / 2) - ndtri(levels[0])) ** powers[:, None]
    return float(powers[np.abs(shapes.std(1) / shapes.mean(1) - wet.std() / wet.mean()).argmin()])


def _fit(times: np.ndarray, values: np.ndarray, detrend: bool) -> tuple[float, float, float]:
    spread = np.ptp(values)
    if spread == 0:
        return values[0], 0.0, abs(values[0]) or 1.0
    shape = (values - values[0]) / spread  # squares of the readings themselves could overflow
    slope, level = np.polyfit(times, shape, 1) if detrend else (0.0, shape.mean())
    unit = max(np.std(shape - slope * times), 1e-3 * shape.std())
    return values[0] + spread * level, spread * slope, spread * unit
