"""Scoring a model on the user's own series, beside baselines. Nothing sees a scored reading."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tsmissing.api.fit import Fit, trained
from tsmissing.api.histories import future_of, training_record
from tsmissing.api.model import Model, periods_of
from tsmissing.api.predicting import predict, predict_iterated
from tsmissing.api.prediction import Prediction
from tsmissing.api.report import UNSETTLED_HISTORY
from tsmissing.api.scoring import central, pointwise
from tsmissing.api.training import Training, settings
from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.errors import InputError, require_whole
from tsmissing.inference.posterior import Method

OURS = "tsmissing"
TESTED_SHARE, HIDDEN_SHARE = 0.25, 0.15
FEWEST_TRAINING_READINGS, MOST_ORIGINS = 8, 1000
ERROR_LEVELS = (np.arange(200) + 0.5) / 200
REALISED = (
    "Forecasts were given the covariates' realised future values, so these scores are better than "
    "you can expect unless you will know those in advance."
)

Guess = tuple[np.ndarray, np.ndarray]  # draws (draws, time, variables), and their mean


@dataclass(frozen=True)
class Backtest:
    """`rows` has a row for each scored reading and method. `fits` are by task."""

    rows: pd.DataFrame
    fits: dict[str, Fit]
    notices: tuple[str, ...]
    level: float

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.fits.values())

    def to_frame(self) -> pd.DataFrame:
        """CRPS, RMSE and coverage by horizon. In a gap that is the distance to a reading."""
        return self._scores(["task", "variable", "method", "horizon"])

    def overall(self) -> pd.DataFrame:
        """The same over all horizons."""
        return self._scores(["task", "variable", "method"])

    def summary(self) -> str:
        table = self.overall().to_string(index=False, float_format="{:.4g}".format)
        return "\n".join([table, *(f"Notice: {notice}" for notice in self.notices)])

    def plot(self, ax: Any = None) -> Any:
        """CRPS and coverage against the horizon. Returns the axes."""
        from tsmissing.plots.backtests import draw_backtest  # Matplotlib is slow to import

        return draw_backtest(self.to_frame(), self.level, ax)

    def __repr__(self) -> str:
        return f"Backtest\n{self.summary()}"

    def _scores(self, keys: list[str]) -> pd.DataFrame:
        groups = self.rows.groupby(keys, sort=False)
        table = groups[["crps", "squared", "coverage"]].mean().assign(count=groups.size())
        table = table.assign(squared=table["squared"] ** 0.5).rename(columns={"squared": "rmse"})
        return table.reset_index()


def backtest(
    y: Any,
    horizon: int,
    model: Model | None = None,
    covariates: Any = None,
    method: Method | None = None,
    origins: int = 10,
    level: float = 0.9,
    future_covariates: bool = False,
    seed: int = 0,
    progress: bool | None = None,
) -> Backtest:
    """Score forecasts and gap filling on readings that the fit never saw.

    One fit is made on the first three quarters, and forecasts from `origins` times in the rest.
    Another is made on all of it, with readings hidden in runs as long as the series' own gaps.
    Covariates after an origin are drawn, unless `future_covariates` hands over the realised ones.
    """
    model, method, progress = settings(model, method, seed, progress)
    require_whole("origins", origins, 1, MOST_ORIGINS)
    central(level)  # refused now, not after the fits
    record = training_record(y, covariates)
    table = record.table
    last = table.times[table.observed.any(1)][-1] + 1 - require_whole("horizon", horizon, 1)
    first = min(table.stop - int(TESTED_SHARE * len(table.values)), last)
    if table.observed[: max(first - table.start, 0)].sum(0).min() < FEWEST_TRAINING_READINGS:
        raise InputError(
            f"A horizon of {horizon:,} leaves under {FEWEST_TRAINING_READINGS} readings to learn "
            "from. Use a shorter horizon, or a longer series."
        )

    def until(stop: int, known: int) -> Record:
        given = record.covariates.rows(table.start, known)
        return replace(record.rows(table.start, stop), covariates=given)

    def fitted(part: Record) -> Fit:
        return trained(Training.on(part, model), method, seed, progress)

    hidden = _hidden(table, np.random.default_rng([seed, 4]))
    left = table.holding(np.where(hidden, np.nan, table.values), table.start)
    thinned = replace(record, table=left)
    fits = {"forecast": fitted(until(first, first)), "gaps": fitted(thinned)}
    notices = [notice for fit in fits.values() for notice in fit.notices]
    notices += [REALISED] * (future_covariates and covariates is not None)
    rows: list[pd.DataFrame] = []
    for origin in np.unique(np.linspace(first, last, origins).astype(int)).tolist():
        history = until(origin, origin + horizon * future_covariates)
        ours, iterated = _forecasts(fits["forecast"], history, horizon, seed)
        guesses = {OURS: _guess(ours), "iterated": _guess(iterated)}
        guesses |= _naive(history.table, horizon, periods_of(fits["forecast"].model))
        steps = np.arange(1, horizon + 1)[:, None]
        rows += _scored("forecast", table.rows(origin, origin + horizon), steps, guesses, level)
        notices += [UNSETTLED_HISTORY] * (UNSETTLED_HISTORY in ours.notices)

    between = left.interpolated()
    filled = fits["gaps"].impute(seed=seed)
    guesses = {OURS: _guess(filled), "interpolating": (between[None], between)}
    truth = table.holding(np.where(hidden, table.values, np.nan), table.start)
    rows += _scored("gaps", truth, _depth(left), guesses, level)
    scored = pd.concat(rows, ignore_index=True).sort_values(["task", "horizon"], kind="stable")
    return Backtest(scored, fits, tuple(dict.fromkeys(notices)), level)


def _forecasts(fit: Fit, history: Record, horizon: int, seed: int) -> tuple[Prediction, Prediction]:
    """What `fit.forecast` and `fit.iterate` give. The latter always conditions with seed 0."""
    future = future_of(history, horizon, None)
    paths = {s: fit._paths([history], future.table.stop, None, s, whole=False) for s in {seed, 0}}
    ours = predict(paths[seed], future, "readings", seed, (), history)
    return ours, predict_iterated(paths[0], future, (), history)


def _guess(prediction: Prediction) -> Guess:
    return prediction._spread(prediction._samples), prediction._spread(prediction._means)


def _hidden(table: Table, rng: np.random.Generator) -> np.ndarray:
    """Runs with the lengths of the series' own gaps, or single steps if it has none."""
    hidden, length = np.zeros(table.values.shape, bool), len(table.values)
    for own, seen, gaps in zip(hidden.T, table.observed.T, table.gap_lengths().T, strict=True):
        runs = gaps[np.diff(gaps, prepend=0) > 0]
        runs = np.minimum(runs if len(runs) else [1], max(length // 20, 1))
        count = max(round(HIDDEN_SHARE * length / runs.mean()), 1)
        starts = rng.choice(np.flatnonzero(seen), count)
        for start, run in zip(starts, rng.choice(runs, count), strict=True):
            own[start : start + run] = True
        own[np.flatnonzero(seen)[[0, -1]]] = False
    return hidden & table.observed


def _depth(table: Table) -> np.ndarray:
    """How far each cell is from its variable's nearest reading."""
    times = np.where(table.observed, table.times[:, None], np.nan)
    before, after = np.fmax.accumulate(times), np.fmin.accumulate(times[::-1])[::-1]
    return np.fmin(table.times[:, None] - before, after - table.times[:, None]).astype(int)


def _naive(history: Table, horizon: int, periods: tuple[float, ...]) -> dict[str, Guess]:
    """The last reading, or the last at that phase, with the errors that this rule has made."""
    values, found = history.values, {}
    rules = {"naive": 1} | ({"seasonal naive": round(periods[0])} if periods else {})
    for name, period in rules.items():
        phases = pd.DataFrame(values).groupby(np.arange(len(values)) % period)
        latest = phases.ffill().fillna(pd.DataFrame(history.interpolated())).to_numpy()
        backs = period * (np.arange(horizon) // period + 1)
        mean = latest[np.maximum(len(values) + np.arange(horizon) - backs, 0)]
        errors = {b: _quantiles(values[b:] - latest[:-b]) for b in np.unique(backs).tolist()}
        found[name] = mean + np.stack([errors[back] for back in backs], 1), mean
    return found


def _quantiles(errors: np.ndarray) -> np.ndarray:
    """Made symmetric, so that the rule stays the centre of its own forecast."""
    both = pd.DataFrame(np.vstack([errors, -errors]))
    return both.quantile(ERROR_LEVELS).fillna(0).to_numpy()


def _scored(
    task: str, truth: Table, horizons: np.ndarray, guesses: dict[str, Guess], level: float
) -> Iterator[pd.DataFrame]:
    seen = truth.observed
    times, columns = np.nonzero(seen)
    names = np.array(["value" if name is None else name for name in truth.names], object)
    labels = {"task": task, "time": truth.index[times], "variable": names[columns]}
    labels["horizon"] = np.broadcast_to(horizons, seen.shape)[seen]
    for name, (draws, mean) in guesses.items():
        each = pointwise(draws[:, seen], mean[seen], truth.values[seen], level)
        each["coverage"] = np.where(len(draws) > 1, each["coverage"], np.nan)
        yield pd.DataFrame(labels | {"method": name} | each)
