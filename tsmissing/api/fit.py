"""`fit`, and the `Fit` that answers questions about the series."""

import os
import warnings
from dataclasses import replace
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
from tsmissing.api.paths import Paths
from tsmissing.api.predicting import predict, warned_if_unsettled
from tsmissing.api.prediction import MOST_SIMULATED_VALUES, Prediction
from tsmissing.api.problem import Problem
from tsmissing.api.training import Training, settings
from tsmissing.data.readings import Record
from tsmissing.errors import ConvergenceWarning, require_whole
from tsmissing.inference.posterior import Job, Method, Posterior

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
        warnings.warn(report.unconverged(result._posterior), ConvergenceWarning, stacklevel=4)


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
        return self._predict(records, future, "signal" if signal else "readings", draws, seed)

    def iterate(
        self, horizon: int, history: Any = None, covariates: Any = None, start: Any = None
    ) -> Prediction:
        """The usual shortcut, for comparison: the one-step predictor fed its own output.

        It is a single path for each scenario, so it has no error bars.
        """
        records = self._scenarios(history, covariates)
        return self._iterate(records, future_of(records[0], horizon, start))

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

    def filter(self, history: Any = None, covariates: Any = None, seed: int = 0) -> Filter:
        """A particle filter that stands at the end of the series, ready for new readings."""
        return Filter(self, self._scenarios(history, covariates)[0], seed)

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
        evidence = self._problem.evidence(self._record)
        stretch = np.log(evidence.unit[evidence.observed]).sum()
        return float(
            self._posterior.log_evidence - stretch * (not self._problem.encoding.link.counts)
        )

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
        self._problem.reading(records[0])
        return records

    def _paths(
        self, records: list[Record], stop: int, draws: int | None, seed: int, whole: bool
    ) -> list[Paths]:
        """Each scenario's share of the draws: of all its states, or those that its future needs."""
        problem, posterior = self._problem, self._posterior
        stretches = [problem.informative(record) for record in records]
        fitted = [stretch.same_as(problem.informative(self._record)) for stretch in stretches]
        if draws is None:
            own = all(fitted) or posterior.substitutes
            draws = max(posterior.size if own else HISTORY_DRAWS, len(records))
        require_whole("seed", seed, 0)
        require_whole("draws", draws, len(records))
        values = draws * max(stop - stretches[0].table.stop, 1) * problem.structure.width
        require_whole("Draws times steps ahead", values, 1, MOST_SIMULATED_VALUES)

        found = []
        for i, stretch in enumerate(stretches):
            chosen = np.arange(i, draws, len(records)) * posterior.size // draws
            paths = Paths.of_training(problem, self._record, posterior, chosen)
            if not fitted[i]:
                paths = paths.given(stretch, seed + i, whole)
            found.append(
                replace(paths, record=replace(paths.record, covariates=stretch.covariates))
            )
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
        wanted, history = (future, records[0]) if future else (records[0], None)
        paths = self._paths(records, wanted.table.stop, draws, seed, whole=future is None)
        return predict(paths, wanted, quantity, seed, self._notices(records[0]), history)

    def _iterate(self, records: list[Record], wanted: Record) -> Prediction:
        future = wanted.table
        signals, found = [], self._paths(records, future.stop, None, 0, whole=False)
        notices = self._notices(records[0]) + warned_if_unsettled(found)
        for paths in found:
            paths = paths.until(records[0].table.stop)
            path = paths.iterated(future.stop - paths.stop)[None, -len(future.values) :]
            signals.append(paths.signal(path)[0])
        cells = future.times[:, None], np.arange(len(future.names))
        samples = (
            found[0].problem.encoding.restore(np.stack(signals), *cells).reshape(len(records), -1)
        )
        return Prediction(future, ~future.observed, samples, None, notices, records[0].table)

    def _notices(self, history: Record) -> tuple[str, ...]:
        if history.table is self._record.table:
            return self.notices
        outside = cautions.far_outside(self._record, history, self._problem)
        return tuple(
            dict.fromkeys((*self.notices, *outside, *cautions.spikes(history, self._problem)))
        )
