"""`fit`, and the `Fit` that answers questions about the series."""

import sys
import warnings
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsmissing.api import report
from tsmissing.api.auto import settle
from tsmissing.api.dataset import dataset
from tsmissing.api.function_values import transition_draws
from tsmissing.api.histories import scenarios, training_record
from tsmissing.api.model import Model
from tsmissing.api.outcomes import Quantity, draw_outcome
from tsmissing.api.paths import Paths
from tsmissing.api.prediction import Prediction
from tsmissing.api.problem import Problem
from tsmissing.data.grid import MOST_STEPS
from tsmissing.data.readings import Record
from tsmissing.errors import ConvergenceWarning, InputError, require_whole
from tsmissing.inference.bayes import Bayes
from tsmissing.inference.posterior import Method, Posterior
from tsmissing.numerics.runtime import pad

if TYPE_CHECKING:
    import xarray

MOST_SIMULATED_VALUES = 50_000_000
HISTORY_DRAWS = 1024


def fit(
    y: Any,
    model: Model | None = None,
    covariates: Any = None,
    method: Method | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> "Fit":
    """Learn the dynamics of `y`, integrating over its gaps.

    `y` is a Series, DataFrame, array or `Readings`, in which NaN or an absent row is a gap.
    `covariates` drive it, and may have gaps and reach into the future. `model` and `method`
    default to `Model()` and `Bayes()`. Progress shows on a terminal or in a notebook.
    """
    if not isinstance(model, Model | None):
        raise InputError(f"model must be a Model, as in Model(dynamics=Net()), not {model!r}.")
    if isinstance(method, type) or not hasattr(method or Bayes(), "infer"):
        raise InputError(f"method must be Bayes(), not {method!r}.")
    require_whole("seed", seed, 0)
    record = training_record(y, covariates)
    model = settle(model or Model(), record)
    problem = Problem.of(model, record)
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    data = problem.data(problem.informative(record))
    posterior = (method or Bayes()).infer(problem.structure, data, seed, progress)
    result = Fit(model, record, problem, posterior)
    if not result.converged:
        warnings.warn(report.unconverged(posterior), ConvergenceWarning, stacklevel=2)
    return result


class Fit:
    """A posterior over the dynamics and the gaps of one series. Made by `fit`.

    `model` has every "auto" settled, `converged` says whether the diagnostics passed, and
    `notices` lists what to keep in mind.

    A `history` is the series as it stands now, or another run of the same system. It is
    conditioned on without changing the weights. `covariates` add to those of the fit, and a list
    of tables is an ensemble of scenarios. Values that they lack are drawn.
    """

    def __init__(
        self, model: Model, record: Record, problem: Problem, posterior: Posterior
    ) -> None:
        self.model = model
        constant = not np.isnan(problem.encoding.constant).any()
        self.converged = constant or all(c.passed for c in posterior.checks.values())
        self.notices = report.notices(record, problem, posterior, self.converged)
        self._record, self._problem, self._posterior = record, problem, posterior

    def forecast(
        self,
        horizon: int,
        history: Any = None,
        covariates: Any = None,
        start: Any = None,
        signal: bool = False,
        draws: int | None = None,
        seed: int = 0,
    ) -> Prediction:
        """The next `horizon` readings, by simulation over weights, gaps and noise.

        Times between the last row and `start` are gaps. `signal` leaves out measurement noise.
        """
        records = self._scenarios(history, covariates)
        future = _future(records[0], horizon, start)
        return self._predict(records, future, "signal" if signal else "readings", draws, seed)

    def iterate(
        self, horizon: int, history: Any = None, covariates: Any = None, start: Any = None
    ) -> Prediction:
        """The usual shortcut, for comparison: the one-step predictor fed its own output.

        It is a single path for each scenario, so it has no error bars.
        """
        records = self._scenarios(history, covariates)
        future = _future(records[0], horizon, start).table
        signals = []
        for paths in self._paths(records, future.stop, None, 0, whole=False):
            paths = paths.until(records[0].table.stop)
            path = paths.iterated(future.stop - paths.stop)[None, -horizon:]
            signals.append(paths.signal(path)[0])
        cells = future.times[:, None], np.arange(len(future.names))
        samples = self._problem.encoding.restore(np.stack(signals), *cells).reshape(
            len(records), -1
        )
        return Prediction(future, ~future.observed, samples, None, self.notices, records[0].table)

    def impute(
        self, history: Any = None, covariates: Any = None, draws: int | None = None, seed: int = 0
    ) -> Prediction:
        """The whole series: readings come back bit for bit, and gaps are drawn."""
        return self._predict(self._scenarios(history, covariates), None, "readings", draws, seed)

    def smooth(
        self, history: Any = None, covariates: Any = None, draws: int | None = None, seed: int = 0
    ) -> Prediction:
        """The whole signal, without its measurement noise."""
        return self._predict(self._scenarios(history, covariates), None, "signal", draws, seed)

    def states(
        self, history: Any = None, covariates: Any = None, draws: int | None = None, seed: int = 0
    ) -> Prediction:
        """Every component of the state, hidden ones included."""
        return self._predict(self._scenarios(history, covariates), None, "states", draws, seed)

    def transition(self, past: Any, inputs: Any = None) -> np.ndarray:
        """Draws of f at `past`, (points, lags[, states]), as (draws, points[, states]).

        `inputs` is (points, covariates), or (points, delays, covariates). Season and trend are
        left out, and with a trend values are departures from its line.
        """
        return transition_draws(self._problem, self._record, self._posterior, past, inputs)

    @cached_property
    def posterior(self) -> "xarray.Dataset":
        """Draws over `chain` and `draw`, ready for ArviZ. Scales are not standardised."""
        return dataset(self._record, self._problem, self._posterior)

    def summary(self) -> str:
        """The data, the model, what was learned and how well it was sampled, in plain words."""
        return report.summary(self._record, self._problem, self._posterior, self.notices)

    def __repr__(self) -> str:
        return f"Fit({self.model}, converged={self.converged})"

    def _scenarios(self, history: Any, covariates: Any) -> list[Record]:
        records = scenarios(self._record, history, covariates)
        table, constant = records[0].table, self._problem.encoding.constant
        remedy = "In training it was constant, so nothing is known of others. Fit the history."
        table.refuse(np.abs(table.values - constant) > 0, table.values, "has the value", remedy)
        self._problem.reading(records[0])
        return records

    def _paths(
        self, records: list[Record], stop: int, draws: int | None, seed: int, whole: bool
    ) -> list[Paths]:
        """Each scenario's share of the draws: of all its states, or those that its future needs."""
        problem, posterior = self._problem, self._posterior
        stretches = [problem.informative(record) for record in records]
        fitted = [stretch.same_as(problem.informative(self._record)) for stretch in stretches]
        available = int(np.prod(posterior.states.shape[:2]))
        if draws is None:
            draws = max(available if all(fitted) else HISTORY_DRAWS, len(records))
        require_whole("seed", seed, 0)
        require_whole("draws", draws, len(records))
        values = draws * max(stop - stretches[0].table.stop, 1) * problem.structure.width
        require_whole("Draws times steps ahead", values, 1, MOST_SIMULATED_VALUES)

        found = []
        for i, stretch in enumerate(stretches):
            chosen = np.arange(i, draws, len(records)) * available // draws
            paths = Paths.of_training(problem, self._record, posterior, chosen)
            if not fitted[i]:
                needed = stretch if whole else problem.recent(stretch)
                paths = paths.given(needed, seed + i)
            found.append(
                replace(paths, record=replace(paths.record, covariates=stretch.covariates))
            )
        if not all(paths.converged for paths in found):
            warnings.warn(report.UNSETTLED_HISTORY, ConvergenceWarning, stacklevel=4)
        return found

    def _predict(
        self,
        records: list[Record],
        future: Record | None,
        quantity: Quantity,
        draws: int | None,
        seed: int,
    ) -> Prediction:
        """Over `future`, or else over the history."""
        wanted = future or records[0]
        table, count = wanted.table, len(records)
        paths = self._paths(records, table.stop, draws, seed, whole=future is None)
        outcomes = [
            draw_outcome(p, wanted, quantity, seed * count + i) for i, p in enumerate(paths)
        ]
        shares = [len(outcome.samples) for outcome in outcomes]
        samples = np.concatenate([outcome.samples for outcome in outcomes])
        means = (
            np.average([outcome.means for outcome in outcomes], 0, shares)
            if count > 1
            else outcomes[0].means
        )
        past = paths[0].record
        notices = (
            self.notices
            + (report.UNSETTLED_HISTORY,) * (not all(p.converged for p in paths))
            + (report.RAN_AWAY,) * any(outcome.ran_away for outcome in outcomes)
            + report.drawn_covariates(past, past.table.start, past.table.stop)
            + report.drawn_covariates(past, past.table.stop, max(table.stop, past.table.stop))
        )
        if quantity == "states":
            names = pd.Index(self._problem.names)
            values = pad(table.values[:, : len(names)], len(names), axis=1, fill=np.nan)
            table = replace(
                table, values=values, names=names, is_flat=table.is_flat and len(names) == 1
            )
        context = records[0].table if future else None
        return Prediction(
            table, outcomes[0].drawn, samples, means, tuple(dict.fromkeys(notices)), context
        )


def _future(record: Record, horizon: int, start: Any) -> Record:
    require_whole("horizon", horizon, 1, MOST_STEPS)
    table = record.table
    first = table.stop if start is None else table.grid.position(start, "start")
    if first < table.stop:
        raise InputError(
            f"start ({start}) must come after the last row ({table.index[-1]}). To forecast "
            "from earlier, pass a shorter history."
        )
    return record.rows(first, first + horizon)
