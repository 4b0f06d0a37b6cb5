"""Each method gives quantiles: of the training series' gaps, and of every forecast.

All are fitted once. The others get the season's length, and a log where it steadies the steps.
Those that take no gaps get them interpolated.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.accuracy.tasks import Task

LEVELS = np.arange(1, 20) / 20
LONGEST_SEASON = 24  # longer ones are taken out as a mean profile


class Answers(NamedTuple):
    filled: np.ndarray | None  # (training steps, levels)
    forecasts: np.ndarray | None  # (origins, horizon, levels)
    converged: bool = True
    model: str = ""


def tsmissing(task: Task) -> Answers:
    import tsmissing as tsm

    fit = tsm.fit(task.history(task.train_end), progress=False)
    forecasts = [fit.forecast(task.horizon, task.history(origin)) for origin in task.origins]
    quantiles = np.stack([forecast.quantile(LEVELS) for forecast in forecasts])  # type: ignore[arg-type]
    settled = all("history did not" not in str(each.notices) for each in forecasts)
    model = fit.summary().split("\n")[1]
    return Answers(
        fit.impute().quantile(LEVELS).to_numpy(), quantiles, fit.converged and settled, model
    )  # type: ignore[arg-type]


class _Prepared:
    def __init__(self, task: Task) -> None:
        train, self.task = task.history(task.train_end).to_numpy(), task
        self.logs = bool(np.nanmin(task.values) > 0) and _spread(np.log(train)) + np.nanmean(
            np.log(train)
        ) < _spread(train)
        self.season, self.profile = task.season or 1, np.zeros(len(task.values))
        period = 168 if task.season == 24 and task.train_end > 500 else self.season
        if period > LONGEST_SEASON:
            y, phase = self.history(task.train_end), np.arange(len(task.values)) % period
            rest = y - pd.Series(y).rolling(period, 1, center=True).mean()
            self.profile = rest.groupby(phase[: len(y)]).mean().fillna(0).to_numpy()[phase]
            self.season = self.season if self.season < period else 1

    def history(self, stop: int, filled: bool = False) -> np.ndarray:
        y = self.task.history(stop).to_numpy()
        y = pd.Series((np.log(y) if self.logs else y) - self.profile[:stop])
        if filled:  # about the seasonal means, which a straight line would cut through
            rest = y - y.rolling(2 * self.season + 1, 1, center=True).mean()
            shape = rest.groupby(y.index % self.season).transform("mean").fillna(0)
            y = (y - shape).interpolate(limit_direction="both") + shape
        return y.to_numpy()

    def restored(self, quantiles: np.ndarray, start: int) -> np.ndarray:
        quantiles = quantiles + self.profile[start : start + len(quantiles), None]
        return np.exp(quantiles) if self.logs else quantiles

    def forecasts(self, forecast: Callable[[np.ndarray], np.ndarray], filled: bool) -> np.ndarray:
        made = (self.restored(forecast(self.history(o, filled)), o) for o in self.task.origins)
        return np.stack(list(made))


def sarimax(task: Task) -> Answers:
    """The best by AIC of a few orders, with the Kalman smoother for the gaps."""
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    prepared = _Prepared(task)
    y, season = prepared.history(task.train_end), prepared.season
    centre, unit = np.nanmean(y), np.nanstd(y)
    seasonal = (0, 1, 1, season) if season > 1 and len(y) < 1000 else (0, 0, 0, 0)
    orders = [(2, 0, 1), (1, 1, 1), (0, 1, 1)] + [(8, 0, 0)] * (season == 1)
    models = [SARIMAX((y - centre) / unit, order=o, seasonal_order=seasonal) for o in orders]
    fits = [model.fit(disp=False) for model in models]
    best = min(fits, key=lambda fit: len(fit.params) - fit.llf_obs[season + 1 :].sum())
    smoothed = best.smoother_results
    moments = smoothed.smoothed_forecasts[0], smoothed.smoothed_forecasts_error_cov[0, 0]

    def forecast(history: np.ndarray) -> np.ndarray:
        ahead = best.apply((history - centre) / unit).get_forecast(task.horizon)
        return centre + unit * _gaussian(ahead.predicted_mean, ahead.var_pred_mean)

    filled = prepared.restored(centre + unit * _gaussian(*moments), 0)
    return Answers(filled, prepared.forecasts(forecast, False))


def _statsforecast(name: str) -> Callable[[Task], Answers]:
    def method(task: Task) -> Answers:
        from statsforecast import models

        prepared, widths = _Prepared(task), list(range(10, 100, 10))
        model = getattr(models, name)(season_length=prepared.season)
        model.fit(prepared.history(task.train_end, True))
        keys = [*(f"lo-{w}" for w in widths[::-1]), "mean", *(f"hi-{w}" for w in widths)]

        def forecast(history: np.ndarray) -> np.ndarray:
            made = model.forward(history, task.horizon, level=widths)
            return np.stack([made[key] for key in keys], -1)

        return Answers(None, prepared.forecasts(forecast, True))

    return method


def chronos(task: Task) -> Answers:
    """Needs the package chronos-forecasting, and downloads the model."""
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2")

    def forecast(history: np.ndarray) -> np.ndarray:
        made = pipeline.predict_quantiles([history], task.horizon, LEVELS.round(2).tolist())
        return made[0][0][0].numpy()

    return Answers(None, _Prepared(task).forecasts(forecast, True))


def interpolation(task: Task) -> Answers:
    filled = task.history(task.train_end).interpolate(limit_direction="both").to_numpy()
    return Answers(filled[:, None] + 0 * LEVELS, None)


METHODS: dict[str, Callable[[Task], Answers]] = {
    "tsmissing": tsmissing,
    "SARIMAX": sarimax,
    "AutoARIMA": _statsforecast("AutoARIMA"),
    "AutoETS": _statsforecast("AutoETS"),
    "interpolation": interpolation,
    "Chronos-2": chronos,
}


def quietly(method: str, task: Task) -> Answers:
    with warnings.catch_warnings(action="ignore"):
        return METHODS[method](task)


def _gaussian(mean: Any, variance: Any) -> np.ndarray:
    from scipy.special import ndtri

    return mean[:, None] + np.sqrt(np.maximum(variance, 0))[:, None] * ndtri(LEVELS)


def _spread(y: np.ndarray) -> float:
    return float(np.log(np.nanstd(np.diff(y))))
