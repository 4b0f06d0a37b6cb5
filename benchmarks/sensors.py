"""Several variables and covariates at full size: an outage, and a river basin."""

import argparse
import time

import numpy as np
import pandas as pd

import tsmissing as tsm
from benchmarks.machine import describe
from tsmissing import simulate


def outage(seed: int) -> None:
    """Five sensors of two shared signals, 2,000 rows, one of them out for 100 steps."""
    rng = np.random.default_rng(seed)

    def wander(memory: float, noise: float, i: int) -> np.ndarray:
        return simulate.noisy_map(lambda past: memory * past[0], 2000, noise, [0], 10 * seed + i)

    shared = np.stack([wander(0.95, 0.3, 0), wander(0.8, 0.5, 1)], 1) @ rng.normal(1, 0.5, (2, 5))
    truth = (shared + np.stack([wander(0.5, 0.2, 2 + i) for i in range(5)], 1)) * 10.0 ** np.arange(
        5
    )
    y = truth.copy()
    y[900:1000, 0] = np.nan
    for name, columns in (("together", np.s_[:]), ("alone", np.s_[:, 0])):
        began = time.perf_counter()
        fit = tsm.fit(y[columns], seed=seed, progress=False)
        score, seconds = fit.impute().score(truth[columns]), time.perf_counter() - began
        print(
            f"outage, {name}: {seconds:.0f} s, converged {fit.converged}, {_rounded(score)}",
            flush=True,
        )


def basin(seed: int) -> None:
    """Three gauges and rain for three years, with month-long outages and a gauge that overtops."""
    rng, days = np.random.default_rng(seed), pd.date_range("2020-01-01", "2023-12-31")
    wet = rng.random(len(days)) < 0.35 + 0.15 * np.cos(2 * np.pi * days.day_of_year / 365)
    rain, level = pd.Series(wet * rng.gamma(0.9, 8, len(days)), days, name="rain"), [np.zeros(3)]
    for now, before in zip(rain[1:], rain, strict=False):
        push = np.tanh(np.array([now, (now + before) / 2, before]) / 25)
        shock = rng.normal(0, 0.04) + rng.normal(0, 0.03, 3)
        level.append(level[-1] * [0.8, 0.85, 0.9] + push + shock)
    truth = pd.DataFrame(np.exp(level) * [2, 10, 40], days, ["upper", "middle", "lower"])
    flow, gauged, top = truth[:"2022"].copy(), rain[:"2022"].copy(), truth["lower"].quantile(0.99)
    flow.iloc[200:230, 0] = flow.iloc[600:630, 2] = gauged.iloc[400:430] = np.nan
    overtopped = flow[["lower"]] > top
    readings = tsm.Readings(
        flow.clip(upper=[np.inf, np.inf, top], axis=1), lower=overtopped.where(overtopped) * top
    )

    began = time.perf_counter()
    fit = tsm.fit(readings, tsm.Model(2, transform="log"), gauged, seed=seed, progress=False)
    print(f"basin: {time.perf_counter() - began:.0f} s, converged {fit.converged}")
    print("  filling:", _rounded(fit.impute().score(truth)))
    for name, future in (("given", rain["2023":]), ("drawn", None)):
        year = fit.forecast(365, covariates=future)
        low, high = (end["lower"].iloc[0] for end in year.aggregate("YS").interval())
        flood = year.aggregate("YS", "max").exceedance(top)["lower"].iloc[0]
        print(
            f"  rain {name}: {_rounded(year.score(truth))}, total {low:.0f} to {high:.0f} (true "
            f"{truth['lower']['2023':].sum():.0f}), chance of overtopping {flood:.2f}"
        )


def _rounded(score: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 3) for name, value in score.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    seed = parser.parse_args().seed
    print(describe())
    outage(seed)
    basin(seed)


if __name__ == "__main__":
    main()
