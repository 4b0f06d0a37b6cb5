"""Standardisation, in float64 on the host, so that the level of a series never matters."""

from dataclasses import dataclass

import numpy as np

from tsmissing.data.table import Table


@dataclass(frozen=True)
class Units:
    """reading = centre + slope * step + unit * standardised, for each variable."""

    centre: np.ndarray
    slope: np.ndarray
    unit: np.ndarray

    @classmethod
    def of(cls, table: Table, detrend: bool) -> "Units":
        """With `detrend`, a straight line comes out too, which keeps f's inputs in its range."""
        columns = zip(table.values.T, table.observed.T, strict=True)
        fitted = [_fit(table.times[seen], y[seen], detrend) for y, seen in columns]
        return cls(*np.array(fitted).T)

    def standardise(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        return (values - self.centre - self.slope * times[..., None]) / self.unit

    def restore(self, values: np.ndarray, times: np.ndarray, variables: np.ndarray) -> np.ndarray:
        """Values of any shape, with the step and the variable of each."""
        moved = self.unit[variables] * values.astype(float) + self.slope[variables] * times
        return self.centre[variables] + moved


def _fit(times: np.ndarray, values: np.ndarray, detrend: bool) -> tuple[float, float, float]:
    spread = np.ptp(values)
    if spread == 0:
        return values[0], 0.0, abs(values[0]) or 1.0
    shape = (values - values[0]) / spread  # squares of the readings themselves could overflow
    slope, level = np.polyfit(times, shape, 1) if detrend else (0.0, shape.mean())
    unit = max(np.std(shape - slope * times), 1e-3 * shape.std())
    return values[0] + spread * level, spread * slope, spread * unit
