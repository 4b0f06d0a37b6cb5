"""Draws of a stretch of the path with their parameters, and their continuation in time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tsmissing.api.prediction import MOST_SIMULATED_VALUES
from tsmissing.api.problem import SHORTEST_PADDING, Problem
from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.errors import InputError, require_whole
from tsmissing.inference.conditioning import condition, with_trend_redrawn
from tsmissing.inference.modes.substitution import substitute
from tsmissing.latent.simulate import Ahead, iterate_mean, measure, roll_out
from tsmissing.model.calendar import SPANS, Trend
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.model.transition import calendar_terms
from tsmissing.model.user_dynamics import Known
from tsmissing.numerics.runtime import Precision, bucket, call, pad, seeded

RUNAWAY = 10.0  # standard deviations past the readings: learned dynamics mean nothing out there
EXPONENTIAL_RUNAWAY = 2.5
NOTED_RUNAWAYS = 0.02  # of the paths
FEWEST_REDRAWN = 48  # steps of the training series
OFFSET_STEPS = 2000  # at a time, since a trend's rows also grow with the horizon


@dataclass(frozen=True)
class Paths:
    problem: Problem
    record: Record
    params: Params  # over draws
    states: np.ndarray  # (draws, unknown cells), standardised
    precision: Precision
    substitutes: bool  # each unknown value takes its most likely one
    converged: bool = True

    def given(self, history: Record, seed: int, whole: bool) -> "Paths":
        """These parameters, with states that fit `history`: all, or those that its future needs."""
        problem, room = self.problem.adapted_to(history), 0
        paths = replace(self, problem=problem, record=history)
        if trend := problem.calendar.trend:
            settled = 0 if whole else self._settled_spans(trend, history)
            trend = trend.covering(history.table.start, history.table.stop)
            paths = paths._with_trend(trend, seed, trend.rows_before(settled) if settled else 0)
            if settled:
                paths = replace(paths, record=history.rows(int(settled * trend.span), paths.stop))
                room = int((trend.spans - settled) * trend.span) + 1
            if not (whole or problem.structure.latent or self.substitutes):
                params = with_trend_redrawn(*paths._arguments(room), seed, self.precision)
                problem = problem.with_trend(trend, frozen=len(trend.groups))
                paths, room = replace(paths, problem=problem, params=params), 0
        if not paths.problem.structure.trend_weights:
            paths = paths if whole else replace(paths, record=problem.recent(history))
            if not whole and (steps := len(paths.unknown)) > SHORTEST_PADDING:
                room = 2 ** (steps - 1).bit_length()  # few sizes, as it changes with every history
            if not paths.unknown.any():
                return replace(paths, states=self.states[:, :0])
        conditioned = substitute if self.substitutes else condition
        found = conditioned(*paths._arguments(room), len(self.states), seed, self.precision, whole)
        return replace(paths, **found._asdict())

    def with_covariates(self, covariates: Table) -> "Paths":
        return replace(self, record=replace(self.record, covariates=covariates))

    def until(self, stop: int) -> "Paths":
        record = self.record.rows(self.record.table.start, min(stop, self.stop))
        kept = self.unknown[: len(record.table.values)].sum()
        return replace(self, record=record, states=self.states[:, :kept])

    @property
    def stop(self) -> int:
        return self.record.table.stop

    @cached_property
    def unknown(self) -> np.ndarray:
        return self.problem.unknown(self.record)

    def continued(self, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray, bool]:
        """The next steps, those without their own noise, and whether any ran away."""
        ahead = self._ahead(steps, seed)
        if self.substitutes:
            paths = quiet = np.tile(self.iterated(steps), (len(self.states), 1, 1))
        else:
            both = self._call(roll_out, ahead, seeded(seed))
            paths, quiet = (_finite(each[:, :steps]) for each in both)
        states = paths[..., self.problem.structure.covariates :]
        runaways = (np.abs(states) > ahead.limit).any((1, 2))
        return paths, quiet, bool(runaways.mean() > NOTED_RUNAWAYS)

    def iterated(self, steps: int, read: np.ndarray | None = None) -> np.ndarray:
        """The mean one-step predictor, (steps, components), fed its output or the states `read`."""
        ahead = self._ahead(steps, seed=0)
        if read is not None:
            ahead.given[:steps, self.problem.structure.covariates :] = read  # type: ignore[index]
        return _finite(self._call(iterate_mean, ahead)[:steps])

    def last_past(self) -> np.ndarray:
        """The newest steps that f reads, (draws, order, components)."""
        order = self.problem.structure.order
        unknown = self.unknown[-order:]
        recent = np.tile(self._last_past_data.guess[:order], (len(self.states), 1, 1))
        recent[:, unknown] = self.states[:, self.states.shape[1] - unknown.sum() :]
        return recent

    def signal(self, steps: np.ndarray) -> np.ndarray:
        """(draws, time, components) through the measurement, to (draws, time, variables)."""
        return _finite(self._call(measure, steps))

    def _settled_spans(self, trend: Trend, history: Record) -> int:
        """A history that goes on from the training series says nothing new of its early trend."""
        start, end = self.record.table.start, min(self.stop, history.table.stop)
        continues = history.table.start == start and end > self.stop - trend.span / 2
        if not (continues and history.rows(start, end).same_as(self.record.rows(start, end))):
            return 0
        needed = max(FEWEST_REDRAWN, 8 * self.problem.structure.order) / trend.span
        return max(trend.spans - int(np.ceil(needed)), 0)

    def _arguments(self, room: int) -> tuple[Structure, Data, Params]:
        return self.problem.structure, self.problem.data(self.record, room=room), self.params

    def _call(self, function: Any, *arguments: Any) -> Any:
        shared = self.problem.structure, self._last_past_data, self.params
        return call(function, *shared, *arguments, precision=self.precision)

    @cached_property
    def _last_past_data(self) -> Data:
        last = self.record.rows(self.stop - self.problem.structure.order, self.stop)
        return self.problem.data(last, inverting=False)

    def _ahead(self, steps: int, seed: int) -> Ahead:
        problem, structure, stop = self.problem, self.problem.structure, self.stop
        trend = problem.calendar.trend
        paths = self._with_trend(trend.beyond(stop + steps), seed) if trend else self
        pieces = np.array_split(np.arange(stop, stop + steps), -(-steps // OFFSET_STEPS))
        features = map(paths.problem.calendar.features, pieces)
        offset = np.hstack([calendar_terms(structure, paths.params, rows) for rows in features])
        offset = pad(offset, bucket(steps), axis=1)

        recent = self.last_past()
        covariates = self.record.covariates.rows(stop, stop + bucket(steps))
        given = pad(problem.covariates.encode(covariates.values), structure.width, 1, np.nan)
        return Ahead(recent, offset, given, self._limit(recent, given, steps))  # type: ignore[arg-type]

    def _limit(self, recent: np.ndarray, given: np.ndarray, steps: int) -> float:
        """How far from the centre learned dynamics may see a state."""
        problem, count = self.problem, self.problem.structure.covariates
        if isinstance(problem.structure.dynamics, Known):
            return np.inf
        limit = max(np.abs(np.median(recent[..., count:], 0)).max(), problem.extent)
        exponential = np.isfinite(problem.encoding.knee).all()
        limit += EXPONENTIAL_RUNAWAY if exponential else RUNAWAY + limit
        if trend := problem.calendar.trend:  # which may go on at the pace that it has shown
            limit += 3 * problem.extent * steps / (SPANS * trend.span)
        driven = np.abs(np.nan_to_num(given[:, :count])) ** problem.covariates.power
        return limit + RUNAWAY * driven.max(initial=0)

    def _with_trend(self, trend: Trend, seed: int, frozen: int = 0) -> "Paths":
        """Resize the trend's weights. Knots that the record has not reached come from the prior."""
        problem, old = self.problem.with_trend(trend, frozen), self.params.linear
        groups = problem.structure.linear_groups
        scale = self.params.precision[:, None, groups] ** -0.5 * (not self.substitutes)
        rng = np.random.default_rng([seed, 1, frozen, trend.spans])
        linear = scale * rng.normal(size=(*old.shape[:2], len(groups)))
        kept = np.arange(len(groups)) < old.shape[-1]
        kept[len(groups) - len(trend.groups) :] &= trend.begun(self.stop - 1)
        linear[..., kept] = old[..., np.flatnonzero(kept)]
        return replace(self, problem=problem, params=self.params._replace(linear=linear))


def require_room(problem: Problem, draws: int, steps: int) -> None:
    values = draws * max(steps, 1) * problem.structure.width
    require_whole("Draws times steps ahead", values, 1, MOST_SIMULATED_VALUES)


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError(
            "Your function gave NaN or infinity on a simulated path. Noise can carry a state "
            "beyond the data: make the function finite there, for example with jnp.clip."
        )
    return values
