"""Quick stand-ins for the model: regressions of one variable on its past, fitted on the host."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsmissing.data.table import Table
from tsmissing.data.units import Units
from tsmissing.model.calendar import Calendar
from tsmissing.model.prior import LINEAR_PRIORS, GroupPrior, lag_prior

MOST_ROWS = 3000
SHORT = 200  # readings
UPDATES = 10
FOLDS = 5
LOCAL_ROWS = 41
CENTRES = 64
WIDTHS, RIDGES = (0.6, 1.5), (0.01, 0.3, 10.0)


class Regressed(NamedTuple):
    log_evidence: float
    errors: np.ndarray  # at the screen's rows, each as if it had been left out


@dataclass(frozen=True, eq=False)
class Screen:
    x: np.ndarray  # standardised, NaN at gaps
    filled: np.ndarray  # the same, interpolated
    others: np.ndarray  # (time, columns): the covariates, and the other variables a step earlier

    @classmethod
    def of(cls, table: Table, variable: int, covariates: np.ndarray) -> "Screen":
        both = table.holding(np.hstack([table.values, covariates]), 0)
        x = Units.of(both, detrend=False).standardise(both.values, both.times)
        filled, count = both.holding(x, 0).interpolated(), table.values.shape[1]
        earlier = np.roll(np.delete(filled, variable, 1), 1, 0)
        return cls(x[:, variable], filled[:, variable], np.hstack([filled[:, count:], earlier]))

    @property
    def readings(self) -> int:
        return int(np.isfinite(self.x).sum())

    @property
    def usual_lags(self) -> int:
        return (1, 2, 4, 8)[np.searchsorted([20, 40, 100], self.readings, "right")]

    @property
    def is_short(self) -> bool:
        """What few readings cannot rule out belongs in the error bars, so it needs less proof."""
        return self.readings < SHORT

    @cached_property
    def rows(self) -> np.ndarray:
        """Readings that follow a reading, so that no interpolated input has seen its target."""
        return self.complete(1, first=self.usual_lags)

    def complete(self, lags: int, ahead: int = 1, first: int = 0) -> np.ndarray:
        """The readings that lie `ahead` steps after `lags` readings in a row."""
        seen, times = np.isfinite(self.x), np.arange(max(lags + ahead - 1, first), len(self.x))
        times = times[np.all([seen[times - lag] for lag in (0, *range(ahead, ahead + lags))], 0)]
        if len(times) > MOST_ROWS:  # at random: a fixed stride would alias a season
            times = np.sort(np.random.default_rng(0).choice(times, MOST_ROWS, replace=False))
        return times

    def past(self, lags: Sequence[int], times: np.ndarray) -> np.ndarray:
        return self.filled[np.maximum(times - np.array(lags, int)[:, None], 0)]

    def regressed(
        self, lags: Sequence[int], calendar: Calendar, more: np.ndarray | None = None
    ) -> Regressed:
        """The linear model under its own priors, whose widths MacKay's updates set."""
        times, target = self.rows, self.x[self.rows]
        others = self.others if more is None else np.column_stack([self.others, more])
        inputs = np.vstack([self.past(lags, times), others[times].T])
        names, groups = np.unique(calendar.groups, return_inverse=True)
        priors = [lag_prior(LINEAR_PRIORS, i) for i in range(len(lags))]
        priors += [LINEAR_PRIORS.lag] * (len(inputs) - len(lags))
        priors += [getattr(LINEAR_PRIORS, name.split()[0]) for name in names]
        groups = np.append(np.arange(len(inputs)), len(inputs) + groups)
        rows, weights = np.vstack([inputs, calendar.features(times)]), self._weights
        evidence, errors = _by_evidence(rows * weights, target * weights, groups, priors)
        return Regressed(evidence, errors / weights)

    @cached_property
    def _weights(self) -> np.ndarray:
        """One over the local size of the errors, or a wild stretch would pass for drift."""
        rows = np.vstack([self.past(range(1, self.usual_lags + 1), self.rows), self.rows**0])
        target = self.x[self.rows]
        squares = (target - np.linalg.lstsq(rows.T, target)[0] @ rows) ** 2 + 1e-16
        local = pd.Series(squares).rolling(LOCAL_ROWS, 1, center=True).mean().to_numpy()
        return (0.8 * local / local.mean() + 0.2) ** -0.5

    def held_out(
        self, lags: int, periods: tuple[float, ...], trend: bool, bends: bool, ahead: int = 1
    ) -> np.ndarray:
        """Errors over time, NaN where unknown, of forecasts by a fit to the rest of the series.

        The fit is linear in these lags and perhaps more or, if it `bends`, a kernel regression.
        """
        times, errors = self.complete(lags, ahead), np.full(len(self.x), np.nan)
        past, line = self.past(range(ahead, ahead + lags), times), 2 * times / len(self.x) - 1
        further = self.past(range(ahead + lags, ahead + self.usual_lags), times)
        inputs = np.vstack([past, self.others[times].T])
        plain = np.vstack([inputs, Calendar(periods).features(times), line * trend])
        if trend:
            inputs = inputs - np.outer(inputs @ line / (line @ line), line)
        bases = [_bumps(inputs, width) for width in WIDTHS] if bends else [plain[:0], further]
        tried = (e for basis in bases for e in _cross_validated(plain, basis, self.x[times]))
        errors[times] = min(tried, key=lambda e: np.abs(e).mean())
        return errors


def _by_evidence(
    rows: np.ndarray, target: np.ndarray, groups: np.ndarray, priors: list[GroupPrior]
) -> Regressed:
    gram, pull, (shape, rate) = (
        rows @ rows.T,
        rows @ target,
        np.transpose([(p.shape, p.rate) for p in priors]),
    )
    precision, variance = np.full(len(priors), 30.0), 0.05
    for update in range(UPDATES + 1):
        curvature = gram / variance + np.diag(precision[groups])
        covariance = np.linalg.inv(curvature)
        weights = covariance @ pull / variance
        errors = target - weights @ rows
        if update < UPDATES:
            determined = 1 - precision[groups] * np.diag(covariance)
            squares = np.bincount(groups, weights**2)
            precision = (np.bincount(groups, determined) + 2 * shape) / (squares + 2 * rate)
            variance = errors @ errors / max(len(target) - determined.sum(), 1) + 1e-8
    misfit = errors @ errors / variance + weights**2 @ precision[groups]
    volume = np.linalg.slogdet(curvature)[1] - np.log(precision[groups]).sum()
    leverage = np.sum(covariance @ rows * rows, 0) / variance
    relative = rate * precision / shape  # to the mode of its prior, which each width pays to leave
    widths = shape @ (np.log(relative) + 1 - relative)
    evidence = widths - (misfit + volume + len(target) * np.log(variance)) / 2
    return Regressed(float(evidence), errors / np.maximum(1 - leverage, 0.05))


def _bumps(inputs: np.ndarray, width: float) -> np.ndarray:
    """Gaussian bumps about some of the inputs, half whitened so that small differences count."""
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(inputs)))
    inputs = (vectors / np.maximum(values, 1e-3 * values.max() + 1e-12) ** 0.25).T @ inputs
    inputs = inputs / np.sqrt(inputs.var(1).sum() + 1e-12) / width
    centres = inputs[:, np.random.default_rng(0).permutation(inputs.shape[1])[:CENTRES]]
    squares = (centres**2).sum(0)[:, None] - 2 * centres.T @ inputs + (inputs**2).sum(0)
    return np.exp(-squares / 2)


def _cross_validated(plain: np.ndarray, basis: np.ndarray, target: np.ndarray) -> list[np.ndarray]:
    """For each ridge on `basis`. Folds are stretches of time, so that no neighbour gives a hint."""
    rows, folds = np.vstack([plain, basis]), np.array_split(np.arange(len(target)), FOLDS)
    grams = np.stack([rows[:, fold] @ rows[:, fold].T for fold in folds])
    pulls = np.stack([rows[:, fold] @ target[fold] for fold in folds])[..., None]
    found = []
    for ridge in RIDGES if len(basis) else RIDGES[:1]:
        penalty = np.diag(np.repeat([RIDGES[0], ridge], [len(plain), len(basis)]))
        weights = np.linalg.solve(grams.sum(0) - grams + penalty, pulls.sum(0) - pulls)[..., 0]
        fitted = [own @ rows[:, fold] for own, fold in zip(weights, folds, strict=True)]
        found.append(target - np.concatenate(fitted))
    return found
