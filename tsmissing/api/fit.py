"""`fit`, and the `Fit` that answers questions about the series."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tsmissing.api import cautions, report
from tsmissing.api.dataset import dataset
from tsmissing.api.filtering import Filter, resample_gap
from tsmissing.api.function_values import transition_draws
from tsmissing.api.histories import future_of, scenarios
from tsmissing.api.model import Model
from tsmissing.api.notebook import card
from tsmissing.api.outcomes import Quantity
from tsmissing.api.paths import Paths, require_room
from tsmissing.api.predicting import predict, predict_iterated
from tsmissing.api.prediction import Prediction
from tsmissing.api.problem import Problem
from tsmissing.api.training import Training, settings
from tsmissing.api.warning import warn
from tsmissing.data.readings import Record
from tsmissing.errors import ConvergenceWarning, InputError, require_whole
from tsmissing.inference.posterior import Job, Method, Posterior
from tsmissing.numerics.runtime import pooled, select

if TYPE_CHECKING:
    import xarray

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
    model, method, progress = settings(model, method, seed, progress)
    return trained(Training.of(y, model, covariates), method, seed, progress)


def trained(training: Training, method: Method, seed: int, progress: bool) -> "Fit":
    job = Job(training.problem.structure, [training.data()], seed, progress)
    result = Fit(*training, method.infer(job)[0])
    warn_if_unconverged(result)
    return result


def warn_if_unconverged(result: "Fit") -> None:
    if not result.converged:
        warn(report.unconverged(result._posterior), ConvergenceWarning)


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
        mixed = all(c.passed for c in posterior.checks.values())
        self.converged = constant or (mixed and posterior.settled)
        self.notices = report.notices(record, problem, posterior, self.converged)
        self._record: Record = record
        self._problem: Problem = problem
        self._posterior: Posterior = posterior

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
        future = future_of(records[0], horizon, start)
        paths = self._paths(records, future.table.stop, draws, seed, whole=False)
        quantity: Quantity = "signal" if signal else "readings"
        return predict(paths, future, quantity, seed, self._notices(records[0]), records[0])

    def iterate(
        self, horizon: int, history: Any = None, covariates: Any = None, start: Any = None
    ) -> Prediction:
        """The usual shortcut, for comparison: the one-step predictor fed its own output.

        It is a single path for each scenario, so it has no error bars.
        """
        records = self._scenarios(history, covariates)
        future = future_of(records[0], horizon, start)
        paths = self._paths(records, future.table.stop, None, 0, whole=False)
        return predict_iterated(paths, future, self._notices(records[0]), records[0])

    def impute(
        self, history: Any = None, covariates: Any = None, draws: int | None = None, seed: int = 0
    ) -> Prediction:
        """The whole series: readings come back bit for bit, and gaps are drawn."""
        return self._over_history("readings", history, covariates, draws, seed)

    def smooth(
        self, history: Any = None, covariates: Any = None, draws: int | None = None, seed: int = 0
    ) -> Prediction:
        """The whole signal, without its measurement noise."""
        return self._over_history("signal", history, covariates, draws, seed)

    def states(
        self, history: Any = None, covariates: Any = None, draws: int | None = None, seed: int = 0
    ) -> Prediction:
        """Every component of the state, hidden ones included."""
        return self._over_history("states", history, covariates, draws, seed)

    def filter(self, history: Any = None, covariates: Any = None, seed: int = 0) -> Filter:
        """A particle filter that stands at the end of the series, ready for new readings."""
        record, *others = self._scenarios(history, covariates)
        if others:
            raise InputError("filter takes one table of covariates. Make a filter for each.")
        return Filter(self, record, seed)

    def resample_gap(self, time: Any, seed: int = 0) -> Prediction:
        """One lone gap by sampling-importance-resampling, for comparison with `impute`.

        Values are drawn from f, and weighed by how well they explain the readings that follow.
        """
        return resample_gap(self, time, seed)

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

    @property
    def log_evidence(self) -> float | None:
        """With `Laplace`, the log density of the transformed readings under this model."""
        if self._posterior.log_evidence is None:
            return None
        if self._problem.encoding.link.counts:  # which are not standardised
            return float(self._posterior.log_evidence)
        evidence = self._problem.evidence(self._record)
        return float(self._posterior.log_evidence - np.log(evidence.unit[evidence.observed]).sum())

    def summary(self) -> str:
        """The data, the model, what was learned and how well it was sampled, in plain words."""
        return report.summary(self._record, self._problem, self._posterior, self.notices)

    def plot(self, kind: str = "filled", ax: Any = None) -> Any:
        """Draw "filled", "gaps", "function", "relevance", "calibration" or "traces"."""
        from tsmissing.plots.fits import draw_fit  # Matplotlib is slow to import

        return draw_fit(self, kind, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `load`. It holds the readings and the draws, and no code."""
        from tsmissing.storage.archive import save

        save(self, path)

    def _repr_html_(self) -> str:
        lines = report.summary(self._record, self._problem, self._posterior, ()).split("\n")
        return card("Fit" if self.converged else "Fit, NOT converged", self.notices, lines)

    def __repr__(self) -> str:
        return f"Fit({self.model}, converged={self.converged})"

    def _scenarios(self, history: Any, covariates: Any) -> list[Record]:
        records = scenarios(self._record, history, covariates)
        table, constant = records[0].table, self._problem.encoding.constant
        remedy = "In training it was constant, so nothing is known of others. Fit the history."
        table.refuse(np.abs(table.values - constant) > 0, table.values, "has the value", remedy)
        self._problem.check(records[0])
        return records

    def _paths(
        self, records: list[Record], stop: int, draws: int | None, seed: int, whole: bool
    ) -> list[Paths]:
        """Each scenario's share of the draws: of all its states, or those that its future needs."""
        problem, posterior = self._problem, self._posterior
        stretches = [problem.informative(record) for record in records]
        training = problem.informative(self._record)
        fitted = [stretch.same_as(training) for stretch in stretches]
        if draws is None:
            own = all(fitted) or posterior.substitutes
            draws = max(posterior.size if own else HISTORY_DRAWS, len(records))
        require_whole("seed", seed, 0)
        require_whole("draws", draws, len(records))
        require_room(problem, draws, stop - stretches[0].table.stop)

        found = []
        for i, stretch in enumerate(stretches):
            chosen = np.arange(i, draws, len(records)) * posterior.size // draws
            paths = self._training_paths(chosen)
            if not fitted[i]:
                paths = paths.given(stretch, seed + i, whole)
            found.append(paths.with_covariates(stretch.covariates))
        return found

    def _training_paths(self, chosen: np.ndarray) -> Paths:
        """The `chosen` draws of the posterior, counted over all chains."""
        problem, posterior = self._problem, self._posterior
        params, states = select(pooled((posterior.params, posterior.states)), chosen)
        stretch = problem.informative(self._record)
        return Paths(problem, stretch, params, states, posterior.precision, posterior.substitutes)

    def _over_history(
        self, quantity: Quantity, history: Any, covariates: Any, draws: int | None, seed: int
    ) -> Prediction:
        records = self._scenarios(history, covariates)
        paths = self._paths(records, records[0].table.stop, draws, seed, whole=True)
        return predict(paths, records[0], quantity, seed, self._notices(records[0]))

    def _notices(self, history: Record) -> tuple[str, ...]:
        if history.table is self._record.table:
            return self.notices
        outside = cautions.far_outside(self._record, history, self._problem)
        spikes = cautions.spikes(history, self._problem)
        return tuple(dict.fromkeys((*self.notices, *outside, *spikes)))
