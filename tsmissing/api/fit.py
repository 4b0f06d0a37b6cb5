"""`fit`, and the `Fit` that answers questions about the series."""

import sys
import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tsmissing.api import report
from tsmissing.api.auto import settle
from tsmissing.api.model import Model
from tsmissing.api.paths import RUNAWAY, Paths
from tsmissing.api.prediction import Prediction
from tsmissing.api.problem import Problem
from tsmissing.data.grid import MOST_STEPS
from tsmissing.data.table import Table
from tsmissing.errors import ConvergenceWarning, InputError, require_whole
from tsmissing.inference.bayes import Bayes
from tsmissing.inference.posterior import Method, Posterior
from tsmissing.latent.simulate import evaluate
from tsmissing.numerics.runtime import call, pooled

if TYPE_CHECKING:
    import xarray

MOST_SIMULATED_VALUES = 50_000_000
HISTORY_DRAWS = 1024


def fit(
    y: Any,
    model: Model | None = None,
    covariates: None = None,
    method: Method | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> "Fit":
    """Learn the dynamics of `y`, integrating over its gaps.

    `y` is a Series, DataFrame or array, in which NaN or an absent row is a gap. `model` and
    `method` default to `Model()` and `Bayes()`. Progress shows on a terminal or in a notebook.
    """
    _refuse(covariates)
    if not isinstance(model, Model | None):
        raise InputError(f"model must be a Model, as in Model(dynamics=Net()), not {model!r}.")
    if isinstance(method, type) or not hasattr(method or Bayes(), "infer"):
        raise InputError(f"method must be Bayes(), not {method!r}.")
    require_whole("seed", seed, 0)
    table = Table.of(y)
    for variable in np.flatnonzero(~table.observed.any(0)).tolist():
        raise InputError(
            f"There are no readings in {table.describe(variable)}: every value is missing. "
            "Pass a series with at least one observed value."
        )
    model = settle(model or Model(), table)
    problem = Problem.of(model, table)
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    data = problem.data(problem.informative(table))
    posterior = (method or Bayes()).infer(problem.structure, data, seed, progress)
    result = Fit(model, table, problem, posterior)
    if not result.converged:
        warnings.warn(report.unconverged(posterior), ConvergenceWarning, stacklevel=2)
    return result


class Fit:
    """A posterior over the dynamics and the gaps of one series. Made by `fit`.

    `model` has every "auto" settled, `converged` says whether the diagnostics passed, and
    `notices` lists what to keep in mind.

    A `history` is the series as it stands now, or another run of the same system. It is
    conditioned on without changing the weights.
    """

    def __init__(self, model: Model, table: Table, problem: Problem, posterior: Posterior) -> None:
        self.model = model
        self.converged = all(c.passed for c in posterior.checks.values()) or bool(
            problem.constant.all()
        )
        self.notices = report.notices(table, problem, posterior, self.converged)
        self._table, self._problem, self._posterior = table, problem, posterior

    def forecast(
        self,
        horizon: int,
        history: Any = None,
        covariates: None = None,
        start: Any = None,
        signal: bool = False,
        draws: int | None = None,
        seed: int = 0,
    ) -> Prediction:
        """The next `horizon` readings, by simulation over weights, gaps and noise.

        Times between the last row and `start` are gaps. `signal` leaves out measurement noise.
        """
        _refuse(covariates)
        table, future = self._future(horizon, history, start)
        paths = self._paths(table, draws, seed, future.stop, whole=False)
        return self._predict(paths, future, not signal, seed, table)

    def iterate(
        self, horizon: int, history: Any = None, covariates: None = None, start: Any = None
    ) -> Prediction:
        """The usual shortcut, for comparison: the one-step predictor fed its own output.

        It is a single path, so it has no error bars.
        """
        _refuse(covariates)
        table, future = self._future(horizon, history, start)
        paths = self._paths(table, None, 0, future.stop, whole=False)
        path = paths.iterated(future.stop - paths.table.stop)[-horizon:]
        path = self._problem.restore(path, future.times[:, None], np.arange(path.shape[1]))
        drawn = np.ones(path.shape, bool)
        return Prediction(future, drawn, path.reshape(1, -1), None, self.notices, table)

    def impute(
        self, history: Any = None, covariates: None = None, draws: int | None = None, seed: int = 0
    ) -> Prediction:
        """The whole series: readings come back bit for bit, and gaps are drawn."""
        _refuse(covariates)
        table = self._history(history)
        return self._predict(self._paths(table, draws, seed, table.stop), table, True, seed)

    def smooth(
        self, history: Any = None, covariates: None = None, draws: int | None = None, seed: int = 0
    ) -> Prediction:
        """The whole signal, without its measurement noise."""
        _refuse(covariates)
        table = self._history(history)
        return self._predict(self._paths(table, draws, seed, table.stop), table, False, seed)

    def transition(self, past: Any, inputs: None = None) -> np.ndarray:
        """Draws of f at `past`, (points, lags[, variables]), as (draws, points[, variables]).

        Season and trend are left out, and with a trend values are departures from its line.
        """
        _refuse(inputs)
        problem, structure = self._problem, self._problem.structure
        past, shape = np.asarray(past, float), (len(structure.lags), structure.states)
        flat = structure.states == 1 and past.ndim == 2
        if (past.shape[1:] + (1,) * flat) != shape or not past.size or not np.isfinite(past).all():
            wanted = shape[0] if structure.states == 1 else f"{shape[0]}, {shape[1]}"
            raise InputError(
                f"past must be finite numbers of shape (points, {wanted}), newest lag first; "
                f"got shape {past.shape}."
            )
        zero, trend = np.zeros(1), bool(problem.calendar.trend)
        centre = problem.units.centre * (trend and bool(problem.units.slope.any()))
        past = problem.units.standardise(past.reshape(-1, *shape) + centre, zero)
        params, precision = pooled(self._posterior.params), self._posterior.precision
        data = problem.data(self._table.rows(0, 1))
        values = call(evaluate, structure, data, params, past, precision=precision)
        if problem.calendar.constant and not trend:
            values = values + params.linear[:, None, :, -1]
        values = problem.restore(values, zero, np.arange(structure.states)) - centre
        return values[..., 0] if flat else values

    @cached_property
    def posterior(self) -> "xarray.Dataset":
        """Draws over `chain` and `draw`, ready for ArviZ. Scales are in the data's units."""
        return report.dataset(self._table, self._problem, self._posterior)

    def summary(self) -> str:
        """The data, the model, what was learned and how well it was sampled, in plain words."""
        return report.summary(self._table, self._problem, self._posterior, self.notices)

    def __repr__(self) -> str:
        return f"Fit({self.model}, converged={self.converged})"

    def _history(self, history: Any) -> Table:
        if history is None:
            return self._table
        table = self._table.align(history, "history")
        if not table.observed.any():
            raise InputError("There are no readings in history. Pass at least one observed value.")
        moved = table.observed & (table.values != self._problem.units.centre)
        for variable in np.flatnonzero(moved.any(0) & self._problem.constant).tolist():
            raise InputError(
                f"In training {table.describe(variable)} was constant, so nothing is known about "
                "the other values in history. Fit the history instead."
            )
        return table

    def _future(self, horizon: int, history: Any, start: Any) -> tuple[Table, Table]:
        require_whole("horizon", horizon, 1, MOST_STEPS)
        table = self._history(history)
        first = table.stop if start is None else table.grid.position(start, "start")
        if first < table.stop:
            raise InputError(
                f"start ({start}) must come after the last row ({table.index[-1]}). To forecast "
                "from earlier, pass a shorter history."
            )
        return table, table.rows(first, first + horizon)

    def _paths(
        self, table: Table, draws: int | None, seed: int, stop: int, whole: bool = True
    ) -> Paths:
        """Draws of the states of `table`: all of them, or those that its future depends on."""
        problem, posterior, training = self._problem, self._posterior, table is self._table
        if draws is None:
            draws = int(np.prod(posterior.states.shape[:2])) if training else HISTORY_DRAWS
        require_whole("seed", seed, 0)
        stretch = problem.informative(table)
        values = require_whole("draws", draws, 1) * max(stop - stretch.stop, 1) * len(table.names)
        require_whole("Draws times steps ahead", values, 1, MOST_SIMULATED_VALUES)
        paths = Paths.of_training(problem, self._table, posterior, draws)
        if training or (np.array_equal(table.values, self._table.values, True) and not table.start):
            return paths
        paths = paths.given(stretch if whole else problem.recent(stretch), posterior.typical, seed)
        if not paths.converged:
            warnings.warn(report.UNSETTLED_HISTORY, ConvergenceWarning, stacklevel=3)
        return paths

    def _predict(
        self, paths: Paths, wanted: Table, noisy: bool, seed: int, context: Table | None = None
    ) -> Prediction:
        """Gather the draws at the times of `wanted`, simulating past the end of `paths`."""
        notices = self.notices + (() if paths.converged else (report.UNSETTLED_HISTORY,))
        times, variables = np.nonzero(paths.unknown)
        times, samples, means = times + paths.table.start, paths.states, paths.states.mean(0)
        if (steps := wanted.stop - paths.table.stop) > 0:
            states, expected, ran_away = paths.continued(steps, seed)
            ahead, which = np.indices(states.shape[1:]).reshape(2, -1)
            times, variables = (
                np.append(times, ahead + paths.table.stop),
                np.append(variables, which),
            )
            samples = np.hstack([samples, states.reshape(len(states), -1)])
            means = np.append(means, expected.mean(0, float))
            notices += (report.RAN_AWAY.format(RUNAWAY),) * ran_away

        exact = self._problem.structure.measurement.exact
        drawn = ~wanted.observed if noisy or exact else np.ones_like(wanted.observed)
        keep = (times >= wanted.start) & (times < wanted.stop)
        keep[keep] = drawn[times[keep] - wanted.start, variables[keep]]
        times, variables, samples = times[keep], variables[keep], samples[:, keep]
        if noisy and not exact:
            normal = np.random.default_rng([seed, 2]).normal(size=samples.shape)
            samples = samples + paths.params.measurement_scale[:, variables] * normal
        samples, means = (
            self._problem.restore(v, times, variables) for v in (samples, means[keep])
        )
        return Prediction(wanted, drawn, samples, means, notices, context)


def _refuse(covariates: Any) -> None:
    if covariates is not None:
        raise InputError(
            "This version takes no covariates. Fit them as further columns of a DataFrame."
        )
