"""Lone spikes: readings that leap far from their neighbours, and that nothing follows.

Fed to f, one would bend the fit and start a forecast from nowhere. So the dynamics see a gap there,
while every result still returns the reading.
"""

from dataclasses import dataclass

import numpy as np

from tsmissing.data.table import Table

FEWEST_STEPS = 15
LEAP = 2.5  # times the step that one in fifty exceeds
LAST_LEAP = 1.5  # times the largest step: at an end, nothing shows that the series came back
MOST_SPIKES = 0.005  # any more are the series' own habit


@dataclass(frozen=True)
class Spikes:
    """How far a reading must leap, for each variable. Infinite where none counts as a spike."""

    inside: np.ndarray
    at_an_end: np.ndarray

    @classmethod
    def of(cls, table: Table) -> "Spikes":
        return cls(*np.transpose([_limits(column) for column in table.values.T]))

    def found(self, table: Table) -> np.ndarray:
        """(time, variables)."""
        found = np.zeros(table.values.shape, bool)
        for i, limits in enumerate(zip(self.inside, self.at_an_end, strict=True)):
            found[table.observed[:, i], i] = _are_spikes(_steps(table.values[:, i]), *limits)
        return found


def _steps(column: np.ndarray) -> np.ndarray:
    """Between readings, allowing that a series wanders further across a gap."""
    times = np.flatnonzero(~np.isnan(column))
    elapsed = np.diff(times, prepend=-1, append=len(column))
    return np.diff(column[times], prepend=np.nan, append=np.nan) / np.sqrt(elapsed)


def _are_spikes(steps: np.ndarray, inside: float, at_an_end: float) -> np.ndarray:
    there, back = steps[:-1], steps[1:]
    spikes = (np.sign(there) == -np.sign(back)) & (np.minimum(abs(there), abs(back)) > inside)
    if len(spikes) > 2:  # an end is judged only against a neighbour that is itself steady
        spikes[0] = abs(back[0]) > at_an_end > abs(back[1])
        spikes[-1] = abs(there[-1]) > at_an_end > abs(there[-2])
    return spikes


def _limits(column: np.ndarray) -> tuple[float, float]:
    steps = _steps(column)
    sizes = np.sort(np.abs(steps[1:-1]))
    if len(sizes) < FEWEST_STEPS or np.median(sizes) == 0:
        return np.inf, np.inf
    inside = LEAP * sizes[-3 - len(sizes) // 50]
    spikes = _are_spikes(steps, inside, np.inf)
    if spikes.sum() > max(2, MOST_SPIKES * len(sizes)):
        return np.inf, np.inf
    ordinary = np.abs(steps[1:-1][~(spikes[:-1] | spikes[1:])])[1:-1]
    return inside, max(inside, LAST_LEAP * ordinary.max())
