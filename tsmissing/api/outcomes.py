"""From draws of the path to draws of what was asked for, in the user's units."""

from typing import Literal, NamedTuple

import numpy as np

from tsmissing.api.paths import Paths
from tsmissing.data.readings import Record
from tsmissing.model.measurement import draw_counts, reading_error
from tsmissing.model.transform import IDENTITY, NONNEGATIVE
from tsmissing.numerics.runtime import select

Quantity = Literal["readings", "signal", "states"]

VALUES_AT_ONCE = 2**20  # so that a long series' draws are not copied over and over


class Outcome(NamedTuple):
    drawn: np.ndarray  # (time, columns): the rest is as it was read
    samples: np.ndarray  # (draws, drawn cells)
    means: np.ndarray
    ran_away: bool


class _Cells(NamedTuple):
    """Standardised draws, with the cells in order of time along each field's last axis."""

    times: np.ndarray
    columns: np.ndarray
    samples: np.ndarray
    means: np.ndarray

    def where(self, keep: np.ndarray) -> "_Cells":
        return self if keep.all() else select(self, np.s_[..., keep])


def draw_outcome(paths: Paths, wanted: Record, quantity: Quantity, seed: int) -> Outcome:
    """Gather the draws at the times of `wanted`, simulating past the end of `paths`."""
    problem, structure, table = paths.problem, paths.problem.structure, wanted.table
    cells, ran_away = _state_cells(paths, table.stop, seed)
    cells = cells.where((cells.times >= table.start) & (cells.times < table.stop))
    through_function = bool(structure.measurement.function)
    columns = structure.states if quantity == "states" else structure.variables
    if through_function and quantity != "states":
        cells = _measured(paths, cells)

    known = table.observed
    if quantity != "readings":
        known = known & (problem.evidence(wanted).error == 0)
    drawn = np.ones((len(known), columns), bool)
    if not (through_function and quantity == "states"):
        drawn[:, : structure.variables] = ~known
    cells = cells.where(cells.columns < columns)
    cells = cells.where(drawn[cells.times - table.start, cells.columns])

    restore = problem.restore if quantity == "states" else problem.encoding.restore
    samples = np.empty(cells.samples.shape)
    for rows in np.array_split(range(len(samples)), 1 + samples.size // VALUES_AT_ONCE):
        samples[rows] = restore(cells.samples[rows], cells.times, cells.columns)
    # A mean passes unchanged only through what is linear.
    transforms = set(problem.encoding.link.transforms)
    unclipped = transforms <= {IDENTITY, NONNEGATIVE} and (samples > 0).all()
    linear = structure.noise.mixture and (transforms == {IDENTITY} or unclipped)
    means = restore(cells.means, cells.times, cells.columns) if linear else samples.mean(0)
    if quantity == "readings" and not paths.substitutes:
        samples = _read(paths, wanted, cells, samples, np.random.default_rng([seed, 2]))
        bounded = (wanted.informed & ~table.observed).any()
        plain = (linear or structure.measurement.counts) and not bounded
        means = means if plain else samples.mean(0)
    return Outcome(drawn, samples, means, ran_away)


def _state_cells(paths: Paths, stop: int, seed: int) -> tuple[_Cells, bool]:
    rows, columns = np.nonzero(paths.unknown)
    parts = [(rows + paths.record.table.start, columns, paths.states, paths.states.mean(0, float))]
    ran_away = False
    if stop > paths.stop:
        steps, quiet, ran_away = paths.continued(stop - paths.stop, seed)
        rows, columns = np.indices(steps.shape[1:]).reshape(2, -1)
        samples = steps.reshape(len(steps), -1)
        parts.append((rows + paths.stop, columns, samples, quiet.mean(0, float).ravel()))
    fields = (np.concatenate(f, -1) if len(f) > 1 else f[0] for f in zip(*parts, strict=True))
    cells = _Cells(*fields)
    cells = cells._replace(columns=cells.columns - paths.problem.structure.covariates)
    return cells.where(cells.columns >= 0), ran_away


def _measured(paths: Paths, cells: _Cells) -> _Cells:
    """Through a measurement function, under which every state of every step is drawn."""
    structure = paths.problem.structure
    states = cells.samples.reshape(len(cells.samples), -1, structure.states)
    signal = paths.signal(np.pad(states, ((0, 0), (0, 0), (structure.covariates, 0))))
    rows, columns = np.indices(signal.shape[1:]).reshape(2, -1)
    samples = signal.reshape(len(signal), -1)
    return _Cells(rows + cells.times[0], columns, samples, samples.mean(0, float))


def _read(
    paths: Paths, wanted: Record, cells: _Cells, signal: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Add measurement noise to `cells`, which `signal` holds in the user's units."""
    problem, at = paths.problem, (cells.times - wanted.table.start, cells.columns)
    evidence = select(problem.evidence(wanted), at)
    scale = paths.params.measurement_scale.astype(float)
    scale = scale[:, cells.columns] if scale.any() else np.zeros((1, len(cells.columns)))
    if problem.structure.measurement.counts:
        return draw_counts(rng, signal, scale * evidence.unit).astype(float)
    if (error := reading_error(evidence, scale)).any():
        normal = rng.normal(size=signal.shape)
        if (bounded := np.isfinite([evidence.lower, evidence.upper]).any(0) & error.all(0)).any():
            from scipy.stats import truncnorm  # slow to import

            centre, width = cells.samples[:, bounded], error[:, bounded]
            ends = ((end[bounded] - centre) / width for end in (evidence.lower, evidence.upper))
            normal[:, bounded] = truncnorm.rvs(*ends, random_state=rng)
        noisy = cells.samples + error * normal
        signal = problem.encoding.restore(noisy, cells.times, cells.columns)
    np.fmax(signal, wanted.lower.values[at], out=signal)
    return np.fmin(signal, wanted.upper.values[at], out=signal)
