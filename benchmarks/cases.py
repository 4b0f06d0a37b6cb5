"""The posteriors that every sampler is given, and the one way in which all are judged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import arviz
import numpy as np
import xarray
from scipy import special, stats

import tsmissing as tsm
from tsmissing import simulate
from tsmissing.api.auto import settle
from tsmissing.api.histories import training_record
from tsmissing.api.problem import Problem
from tsmissing.latent.simulate import evaluate
from tsmissing.model.structure import Params
from tsmissing.numerics.runtime import call, pooled

EVALUATION_POINTS = 100


class Run(NamedTuple):
    params: Params  # over (chains, draws)
    gaps: np.ndarray  # (chains, draws, gaps), standardised
    seconds: float  # warm-up counted, compilation not


class Mixing(NamedTuple):
    ess: np.ndarray
    rhat: np.ndarray
    mean: np.ndarray
    error: np.ndarray  # Monte Carlo standard error of the mean

    @classmethod
    def of(cls, draws: np.ndarray) -> "Mixing":
        """By ArviZ, which shares no code with the library's own diagnostics."""
        dataset = xarray.Dataset({"x": (("chain", "draw", "point"), draws)})
        ess, rhat, error = (f(dataset)["x"].to_numpy() for f in (arviz.ess, arviz.rhat, arviz.mcse))
        return cls(ess, np.nan_to_num(rhat, nan=np.inf), draws.mean((0, 1)), error)

    def agrees(self, other: "Mixing") -> bool:
        z = (self.mean - other.mean) / np.hypot(self.error, other.error)
        return bool(np.mean(np.abs(z) < 4) >= 0.95)


@dataclass
class Case:
    """Trains on the first `length` values of `series`, less a `missing` share of them."""

    series: np.ndarray
    length: int
    missing: float
    model: tsm.Model
    seed: int
    error: float = 0  # of the readings, as a share of the series' spread

    def __post_init__(self) -> None:
        y = simulate.add_noise(
            self.series[: self.length], self.error * np.nanstd(self.series), self.seed
        )
        y = simulate.knock_out(y, self.missing, self.seed)
        record = training_record(y, None)
        self.problem = Problem.of(settle(self.model, record), record)
        self.structure = self.problem.structure
        self.data = self.problem.data(self.problem.informative(record))
        times = np.arange(len(self.series))
        self._x = self.problem.units.standardise(self.series[:, None], times)
        times = times[self.structure.order :]
        self._complete = times[np.isfinite(self._window(times).sum((1, 2)))]

    def mixing(self, run: Run) -> dict[str, Mixing]:
        times = self._complete[self._complete < self.length]
        points = times[np.linspace(0, len(times) - 1, EVALUATION_POINTS).astype(int)]
        draws = {"f": self._f(run, points).reshape(*run.gaps.shape[:2], -1), "gaps": run.gaps}
        return {name: Mixing.of(values) for name, values in draws.items() if values.size}

    def held_out(self, run: Run) -> float:
        """Mean one-step log predictive density of the values after the training part."""
        times, params = self._complete[self._complete >= self.length], pooled(run.params)
        df = self.structure.noise.named(params.tail).get("noise_df", np.inf)
        density = stats.t.logpdf(self._x[times, 0], df, self._f(run, times), params.noise_scale)
        return float(np.mean(special.logsumexp(density, 0) - np.log(len(density))))

    def _window(self, times: np.ndarray) -> np.ndarray:
        return self._x[times[:, None] - np.array([0, *self.structure.taps])]

    def _f(self, run: Run, times: np.ndarray) -> np.ndarray:
        points = pooled(run.params), self._window(times), self.problem.calendar.features(times)
        return call(evaluate, self.structure, self.data, *points, precision="float64")[..., 0]


def _net(lags: int) -> tsm.Model:
    return tsm.Model(lags, tsm.Net(hidden=8), tsm.Gaussian(), tsm.Exact(), None, None, None)


CO2 = replace(_net(8), noise=tsm.StudentT(), season=52.18, trend=True, drift=False)

CASES: dict[str, Callable[[int], Case]] = {
    "roessler-0": lambda seed: Case(simulate.roessler(1000, seed=seed), 500, 0, _net(4), seed),
    "roessler-30": lambda seed: Case(simulate.roessler(1000, seed=seed), 500, 0.3, _net(4), seed),
    "ricker-30": lambda seed: Case(simulate.ricker(1000, seed=seed), 500, 0.3, _net(1), seed),
    "henon-noisy": lambda seed: Case(
        simulate.henon(1000, seed=seed),
        500,
        0.2,
        replace(_net(2), measurement=tsm.Noisy()),
        seed,
        0.1,
    ),
    "co2": lambda seed: Case(tsm.co2().to_numpy(), 2180, 0, CO2, seed),
}
