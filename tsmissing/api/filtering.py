"""Taking in readings one at a time, and resampling a single gap by the same steps."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tsmissing.api.histories import future_of, with_covariates
from tsmissing.api.paths import Paths, require_room
from tsmissing.api.predicting import predict
from tsmissing.api.prediction import Prediction
from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.errors import InputError, require_whole
from tsmissing.inference.conditioning import PAIRS
from tsmissing.latent.filter import filter_step
from tsmissing.numerics.runtime import call, seeded, select

if TYPE_CHECKING:
    from tsmissing.api.fit import Fit

PARTICLES = 256  # for each of `PAIRS` draws of the parameters
KEPT = 32  # of them go into a prediction
FEWEST_EFFECTIVE = 2


class Filter:
    """A fitted model that follows a live series. Made by `Fit.filter`.

    Each update costs the same however many came before, and the weights stay as they were. A trend
    is too slow for particles to follow, so with one the filter keeps as many of the latest steps
    as were fitted, and conditions on those when it is asked for a prediction.
    """

    def __init__(self, fit: "Fit", record: Record, seed: int) -> None:
        self._fit, self._seed = fit, require_whole("seed", seed, 0)
        self._swarm: _Swarm | None = None
        self._record, problem = record, fit._problem
        self._span = max(len(record.table.values), len(fit._record.table.values))
        if not problem.calendar.trend:
            stretch, self._span = problem.informative(record), problem.structure.order + 1
            self._swarm = _Swarm(_spread_out(fit).given(stretch, seed, whole=False))
            for stop in range(stretch.table.stop + 1, record.table.stop + 1):
                self._swarm.advance(record.rows(stop - self._span, stop), seed)

    def update(self, reading: Any = None, covariates: Any = None, errors: Any = None) -> None:
        """Take in the next step. Each argument is a number, a list or a dict by name.

        None or NaN is a gap. `errors` are the reading's standard errors.
        """
        stop = self._record.table.stop + 1
        record = self._record.rows(stop - self._span, stop)
        table, known = record.table, record.covariates
        known = known.rows(table.start, max(stop, known.stop))
        record = replace(
            record,
            table=_with_row(table, stop - 1, reading, "reading"),
            errors=_with_row(record.errors, stop - 1, errors, "errors"),
            covariates=_with_row(known, stop - 1, covariates, "covariates"),
        )
        errors = record.errors.values
        table.refuse(errors < 0, errors, "has the negative error", "Errors are zero or more.")
        self._fit._problem.check(record)
        if self._swarm:
            self._swarm.advance(self._fit._problem.despiked(record), self._seed)
        self._record = record

    def forecast(
        self, horizon: int, covariates: Any = None, signal: bool = False, seed: int = 0
    ) -> Prediction:
        """The next `horizon` readings, as `Fit.forecast` gives them."""
        records, notices = with_covariates(self._record, covariates), self._fit.notices
        future = future_of(self._record, horizon, None)
        paths = self._paths(records, future.table.stop, seed)
        return predict(paths, future, "signal" if signal else "readings", seed, notices, records[0])

    def signal(self, seed: int = 0) -> Prediction:
        """The newest step, without its measurement noise."""
        stop = self._record.table.stop
        paths = self._paths([self._record], stop, seed)
        return predict(paths, self._record.rows(stop - 1, stop), "signal", seed, self._fit.notices)

    def _paths(self, records: list[Record], stop: int, seed: int) -> list[Paths]:
        if not self._swarm:
            return self._fit._paths(records, stop, None, seed, whole=False)
        paths = self._swarm.paths()
        require_whole("seed", seed, 0)
        require_room(paths.problem, len(paths.states) * len(records), stop - paths.stop)
        return [paths.with_covariates(record.covariates) for record in records]


def resample_gap(fit: "Fit", time: Any, seed: int) -> Prediction:
    problem, record, order = fit._problem, fit._record, fit._problem.structure.order
    gap = record.table.grid.position(time, "time")
    unknown = problem.unknown(record.rows(gap - order, gap + order + 1))
    if np.flatnonzero(unknown.any(1)).tolist() != [order]:
        raise InputError(
            f"{time} must be a gap with {order} exact readings on either side. Use impute."
        )
    before = record.rows(gap - order, gap)
    swarm = _Swarm(replace(_spread_out(fit), record=before, states=np.zeros((PAIRS * KEPT, 0))))
    for stop in range(gap + 1, gap + order + 2):
        swarm.advance(record.rows(stop - order - 1, stop), require_whole("seed", seed, 0))
    return predict([swarm.paths()], record.rows(gap, gap + 1), "readings", seed, fit.notices)


class _Swarm:
    """Particles over the latest steps, for each of a few draws of the parameters."""

    def __init__(self, paths: Paths) -> None:
        self._start, self._record, order = paths, paths.record, paths.problem.structure.order
        self._params = select(paths.params, np.s_[::KEPT])
        past = np.pad(paths.last_past(), ((0, 0), (1, 0), (0, 0)))
        past = past.reshape(PAIRS, KEPT, order + 1, -1)
        self._particles = np.tile(past, (PARTICLES // KEPT, 1, 1))
        self._held = order  # steps that the particles hold
        self._trusted_from = paths.stop + order * (not paths.converged)

    def advance(self, record: Record, seed: int) -> None:
        """`record` holds one past and then the new step."""
        problem, stop = self._start.problem.adapted_to(record), record.table.stop
        arguments = problem.data(record, inverting=False), self._params, self._particles
        key, precision = seeded(seed, stop % 2**32, 3), self._start.precision
        particles, effective = call(
            filter_step, problem.structure, *arguments, key, precision=precision
        )
        self._particles, self._record, self._held = particles, record, len(record.table.values)
        if not np.median(effective) >= FEWEST_EFFECTIVE:
            self._trusted_from = stop + self._held

    def paths(self) -> Paths:
        problem, stop = self._start.problem, self._record.table.stop
        record = self._record.rows(stop - self._held, stop)
        kept = self._particles[:, :: PARTICLES // KEPT, -self._held :]
        states = kept[:, :, problem.unknown(record)].reshape(PAIRS * KEPT, -1)
        converged = stop >= self._trusted_from or not states.size
        return replace(self._start, record=record, states=states, converged=converged)


def _spread_out(fit: "Fit") -> Paths:
    """Draws from all over the posterior, each repeated."""
    if fit._posterior.substitutes:
        raise InputError("Substitution keeps no uncertainty to filter. Fit with another method.")
    chosen = np.linspace(0, fit._posterior.size - 1, PAIRS).astype(int)
    return fit._training_paths(chosen.repeat(KEPT))


def _with_row(table: Table, step: int, given: Any, what: str) -> Table:
    if given is None:
        return table
    names = list(table.names)
    try:
        if hasattr(given, "items"):
            given = dict(given.items())
            given = [*(given.pop(name, None) for name in names), *given]
        row = np.asarray(given, float).reshape(len(names))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold one number, or NaN, for each of {names}.") from error
    if np.isinf(row).any():
        raise InputError(f"{what} must be finite. Pass NaN for a gap.")
    values = table.values.copy()
    values[step - table.start] = row
    return table.holding(values, table.start)
