"""The usual ways round gaps and noise, so that you can see what they cost on your own data.

`Fit.iterate` is one more. Each function returns a new series, labelled like the one it was given.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tsmissing.api.fit import Fit
from tsmissing.api.histories import training_record
from tsmissing.api.model import Model
from tsmissing.data.table import Table
from tsmissing.errors import InputError
from tsmissing.inference.bayes import Bayes
from tsmissing.inference.posterior import Job, Method, Posterior
from tsmissing.model.measurement import Exact
from tsmissing.model.structure import Data, Structure


def interpolate(y: Any) -> Any:
    """Straight lines across the gaps. Fit the result for "interpolating and then fitting"."""
    table = training_record(y, None).table
    return _filled(table, table.interpolated())


def mean_fill(y: Any) -> Any:
    """Each variable's mean in its gaps."""
    table = training_record(y, None).table
    return _filled(table, np.nanmean(table.values, 0))


def forecast_fill(fit: Fit, history: Any = None) -> Any:
    """Each gap filled with its own one-step forecast, in order, ignoring all later readings."""
    problem, record = fit._problem, fit._scenarios(history, None)[0]
    structure, table = problem.structure, record.table
    if structure.measurement.function:
        raise InputError("forecast_fill needs readings of the states, not of a function of them.")
    order, guess = structure.order, problem.guess(record)
    paths = fit._training_paths(np.arange(0, fit._posterior.size, 8))
    start = record.rows(table.start, table.start + order)
    first = np.resize(guess, (order, structure.width))[problem.unknown(start)]
    paths = replace(paths, record=start, states=np.tile(first, (len(paths.states), 1)))
    measured = np.s_[:, structure.covariates : structure.covariates + structure.variables]
    if len(guess) > order:
        read = np.full((len(guess), structure.states), np.nan)
        read[:, : structure.variables] = np.where(table.observed, guess[measured], np.nan)
        guess[order:] = paths.iterated(len(guess) - order, read[order:])
    cells = table.times[:, None], np.arange(structure.variables)
    return _filled(table, problem.encoding.restore(guess[measured], *cells))


def ignore_noise(model: Model | None = None) -> Model:
    """The model that takes noisy readings for the states themselves."""
    return replace(model or Model(), measurement=Exact())


@dataclass(frozen=True)
class CompleteWindows:
    """A `method` that learns only from the steps that are known along with all their lags.

    It never looks at a gap, so in what it predicts gaps are interpolated.
    """

    method: Method = field(default_factory=Bayes)

    def infer(self, job: Job) -> list[Posterior]:
        series = [_complete_windows(job.structure, data) for data in job.series]
        posteriors = self.method.infer(job._replace(series=series))
        return [
            each._replace(states=np.tile(data.guess[data.unknown], (*each.states.shape[:2], 1)))
            for each, data in zip(posteriors, job.series, strict=True)
        ]


def _complete_windows(structure: Structure, data: Data) -> Data:
    gaps = data.unknown.any(1)
    skipped = np.any([np.roll(gaps, lag) for lag in (0, *structure.taps)], 0)
    if skipped[structure.order : data.length].all():
        raise InputError(
            "No step is known exactly along with all its lags, so CompleteWindows has nothing to "
            "learn from. Use fewer lags, Exact() readings, or another method."
        )
    return data._replace(unknown=np.zeros_like(data.unknown), skipped=skipped)


def _filled(table: Table, values: np.ndarray) -> Any:
    return table.label(np.where(table.observed, table.values, values), table.index)
