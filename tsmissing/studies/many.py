"""Fitting a collection: series that compile alike run together."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from tsmissing.api.fit import Fit
from tsmissing.api.histories import training_record
from tsmissing.api.model import Model
from tsmissing.api.prediction import Prediction
from tsmissing.api.training import Training, settings
from tsmissing.api.warning import warn
from tsmissing.errors import ConvergenceWarning, InputError, require_whole
from tsmissing.inference.posterior import Job, Method, Posterior
from tsmissing.numerics.runtime import on_cpu
from tsmissing.storage.folder import Folder

CPU_CHUNK = 8  # series: what an interrupted batch can lose
CHUNK_CELLS = 2**18  # bounds the memory of a chunk's draws


def fit_many(
    series: Mapping[Any, Any],
    model: Model | None = None,
    executor: Executor | None = None,
    covariates: Any = None,
    method: Method | None = None,
    seed: int = 0,
    progress: bool | None = None,
    batch: int | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> "Fits":
    """Fit each series on its own, as `fit` would. One that fails goes to `.errors`.

    `covariates` is one table for all, or a mapping by name. `batch` is how many chains one vmap
    takes: by default what fits an accelerator, and one on a CPU, where threads are faster.
    An `executor` from `concurrent.futures` or Dask is handed chunks of series. Each fit is saved
    in `folder` as it finishes, and a second call takes from there what is already done.
    """
    model, method, progress = settings(model, method, seed, progress)
    if not hasattr(series, "items") or isinstance(series, pd.Series):
        raise InputError("fit_many takes a mapping of names to series, as in {'a': y1, 'b': y2}.")
    if batch is not None:
        require_whole("batch", batch, 1)
    series, saved = dict(series.items()), folder and Folder(folder, model, method, seed)
    fits: dict[Hashable, Fit] = {}
    errors: dict[Hashable, Exception] = {}
    trainings, alike = {}, defaultdict(list)
    for name, y in series.items():
        try:
            own = covariates.get(name) if isinstance(covariates, Mapping) else covariates
            record = training_record(y, own)
            if saved and (found := saved.find(record)):
                fits[name] = found
                continue
            trainings[name] = training = Training.on(record, model)
            alike[training.problem.structure, training.shape].append(name)
        except Exception as error:  # whatever the cause, the other series must finish
            errors[name] = error

    def job(names: list[Hashable]) -> Job:
        first, data = trainings[names[0]], [trainings[name].data() for name in names]
        structure = first.problem.structure
        return Job(structure, data, seed, False, batch, len(alike[structure, first.shape]))

    chunks = [c for (_, shape), names in alike.items() for c in _chunks(names, shape, batch)]
    with tqdm(total=len(trainings), desc="Fitting", unit="series", disable=not progress) as bar:
        for name, result in _outcomes(executor, method, job, chunks):
            if isinstance(result, Exception):
                errors[name] = result
            else:
                fits[name] = Fit(*trainings[name], result)
                if saved:
                    saved.keep(fits[name])
            bar.update()
    collection = Fits({name: fits[name] for name in series if name in fits}, errors)
    _warn_of_failures(collection)
    return collection


class Fits(Mapping[Hashable, Fit]):
    """A `Fit` by name, and in `errors` the exception of each series that has none.

    Its tables have a first index level `name`, or one for each part of names that are tuples.
    """

    def __init__(self, fits: dict[Hashable, Fit], errors: dict[Hashable, Exception]) -> None:
        self._fits, self.errors = fits, errors

    def __getitem__(self, name: Hashable) -> Fit:
        return self._fits[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        converged = sum(fit.converged for fit in self.values())
        return f"Fits of {len(self)} series: {converged} converged; {len(self.errors)} more failed"

    def forecast(self, horizon: int, level: float = 0.9, **options: Any) -> pd.DataFrame:
        """Every series' `forecast(horizon, **options).to_frame(level)`, as one table."""
        return self._table(lambda _, fit: fit.forecast(horizon, **options).to_frame(level))

    def impute(self, level: float = 0.9, **options: Any) -> pd.DataFrame:
        """Every series' `impute(**options).to_frame(level)`, as one table."""
        return self._table(lambda _, fit: fit.impute(**options).to_frame(level))

    def score(self, truth: Mapping[Any, Any], horizon: int) -> pd.DataFrame:
        """CRPS, RMSE and coverage of "forecast", "iterate" and, where there are gaps, "impute".

        `truth` holds each series whole, from its first step to the end of the horizon.
        """

        def scores(name: Hashable, fit: Fit) -> pd.DataFrame:
            if name not in truth:
                raise InputError(f"truth has no series named {name!r}.")
            made = {"forecast": fit.forecast(horizon), "iterate": fit.iterate(horizon)}
            if not fit._record.table.observed.all():
                made["impute"] = fit.impute()
            rows = {task: p.score(_at_times_of(p, truth[name])) for task, p in made.items()}
            return pd.DataFrame(rows).T.rename_axis("task")

        return self._table(scores)

    def _table(self, frame: Callable[[Hashable, Fit], pd.DataFrame]) -> pd.DataFrame:
        if not self:
            raise InputError("No series was fitted. See .errors for the causes.")
        table = pd.concat({name: frame(name, fit) for name, fit in self.items()})
        if table.index.nlevels > 2:  # the names are tuples
            return table
        return table.rename_axis(["name", table.index.names[1]])


def _chunks(names: list[Hashable], shape: tuple[int, int], batch: int | None) -> list[list[Any]]:
    size = max(CHUNK_CELLS // int(np.prod(shape)), 1)
    size = min(size, max(CPU_CHUNK, batch or 0)) if on_cpu() else size
    return [names[i : i + size] for i in range(0, len(names), size)]


def _outcomes(
    executor: Executor | None,
    method: Method,
    job: Callable[[list[Hashable]], Job],
    chunks: list[list[Hashable]],
) -> Iterator[tuple[Hashable, Posterior | Exception]]:
    """The series of a chunk that fails run again alone, so that only the culprit is lost."""
    again = []
    for names, result in _results(executor, method, job, chunks):
        try:
            outcomes: list[Any] = result()
        except Exception as error:
            if len(names) > 1:
                again += [[name] for name in names]
                continue
            outcomes = [error]
        yield from zip(names, outcomes, strict=True)
    if again:
        yield from _outcomes(executor, method, job, again)


def _results(
    executor: Executor | None,
    method: Method,
    job: Callable[[list[Hashable]], Job],
    chunks: list[list[Hashable]],
) -> Iterator[tuple[list[Hashable], Callable[[], list[Posterior]]]]:
    if executor is None:
        yield from ((names, partial(method.infer, job(names))) for names in chunks)
        return
    futures = {executor.submit(method.infer, job(names)): names for names in chunks}
    try:
        yield from ((futures[future], future.result) for future in as_completed(futures))
    finally:
        for future in futures:
            future.cancel()


def _warn_of_failures(fits: Fits) -> None:
    if fits.errors:
        name, error = next(iter(fits.errors.items()))
        warn(f"{len(fits.errors)} series failed; see .errors. The first is {name!r}: {error}")
    if names := [name for name, fit in fits.items() if not fit.converged]:
        message = f"{len(names)} of {len(fits)} fits did not converge, such as {names[0]!r}."
        warn(f"{message} See each one's notices.", ConvergenceWarning)


def _at_times_of(prediction: Prediction, truth: Any) -> Any:
    table = prediction._table
    return truth if hasattr(truth, "iloc") else np.asarray(truth)[table.start : table.stop]
