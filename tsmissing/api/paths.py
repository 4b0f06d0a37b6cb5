"""Draws of a stretch of states with their parameters, and their continuation in time."""

from dataclasses import dataclass, replace

import numpy as np

from tsmissing.api.problem import Problem
from tsmissing.data.table import Table
from tsmissing.errors import InputError
from tsmissing.inference.conditioning import condition
from tsmissing.inference.posterior import Posterior, unknown_cells
from tsmissing.latent.simulate import iterate_mean, roll_out
from tsmissing.model.calendar import Trend
from tsmissing.model.dynamics import Known
from tsmissing.model.structure import Params
from tsmissing.numerics.runtime import Precision, bucket, call, pad, pooled, seeded, select

RUNAWAY = 100.0  # in standard deviations of the data: learned dynamics mean nothing out there


@dataclass(frozen=True)
class Paths:
    problem: Problem
    table: Table
    params: Params  # over draws
    states: np.ndarray  # (draws, unknown cells), standardised
    precision: Precision
    converged: bool = True

    @classmethod
    def of_training(
        cls, problem: Problem, table: Table, posterior: Posterior, draws: int
    ) -> "Paths":
        available = np.prod(posterior.states.shape[:2])
        chosen = np.arange(draws) * available // draws
        params, states = select(pooled((posterior.params, posterior.states)), chosen)
        return cls(problem, problem.informative(table), params, states, posterior.precision)

    def given(self, history: Table, typical: np.ndarray, seed: int) -> "Paths":
        """These parameters, with states that fit `history` instead."""
        paths = replace(self, table=history)
        if trend := self.problem.calendar.trend:
            paths = paths._with_trend(trend.covering(history.start, history.stop), seed)
        elif not paths.unknown.any():
            return replace(paths, states=self.states[:, :0])
        problem, draws = paths.problem, len(self.states)
        arguments = problem.structure, problem.data(history), paths.params, typical
        return replace(paths, **condition(*arguments, draws, seed, self.precision)._asdict())

    @property
    def unknown(self) -> np.ndarray:
        unknown = unknown_cells(self.problem.structure, self.problem.data(self.table))
        return unknown[: len(self.table.values)]

    def continued(self, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray, bool]:
        """States and their conditional means, (draws, steps, states), and whether any ran away."""
        *shared, limit = self._ahead(steps, seed)
        drawn = call(roll_out, *shared, limit, seeded(seed), precision=self.precision)
        states, means = (self._finite(values[:, :steps]) for values in drawn)
        return states, means, bool((np.abs(states) > limit).any())

    def iterated(self, steps: int) -> np.ndarray:
        """The mean one-step predictor, fed its own output: (steps, states)."""
        arguments = self._ahead(steps, seed=0)
        return self._finite(call(iterate_mean, *arguments, precision=self.precision)[:steps])

    def _ahead(self, steps: int, seed: int) -> tuple:
        problem, structure, stop = self.problem, self.problem.structure, self.table.stop
        trend = problem.calendar.trend
        paths = self._with_trend(trend.beyond(stop + steps), seed) if trend else self
        features = paths.problem.calendar.features(np.arange(stop, stop + steps))
        offset = paths.params.linear[..., structure.path_weights :] @ features

        last = self.table.rows(stop - structure.order, stop)
        unknown = self.unknown[-structure.order :]
        recent = np.tile(problem.units.standardise(last.values, last.times), (len(offset), 1, 1))
        recent[:, unknown] = self.states[:, self.states.shape[1] - unknown.sum() :]
        learned = not isinstance(structure.dynamics, Known)
        limit = RUNAWAY + 10 * np.abs(np.median(recent, 0)).max() if learned else np.inf
        offset = pad(offset.swapaxes(1, 2), bucket(steps), axis=1)
        return structure, problem.data(last), self.params, recent, offset, limit

    def _with_trend(self, trend: Trend, seed: int) -> "Paths":
        """Resize the trend's weights, drawing those of any further knots from their prior."""
        problem = self.problem.with_trend(trend)
        groups, linear = problem.structure.linear_groups, self.params.linear
        scale = self.params.precision[:, None, groups[linear.shape[-1] :]] ** -0.5
        normal = np.random.default_rng([seed, 1]).normal(size=(*linear.shape[:2], scale.shape[-1]))
        linear = np.concatenate([linear[..., : len(groups)], scale * normal], -1)
        return replace(self, problem=problem, params=self.params._replace(linear=linear))

    @staticmethod
    def _finite(values: np.ndarray) -> np.ndarray:
        if not np.isfinite(values).all():
            raise InputError(
                "The dynamics gave NaN or infinity on a simulated path. Noise can carry a state "
                "beyond the data: make Known's function finite there, for example with jnp.clip."
            )
        return values
