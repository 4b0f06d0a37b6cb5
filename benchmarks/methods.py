"""`StochasticEM` and `Laplace` beside `Bayes`, once compiled: 2,000 points with 20% missing."""

import argparse
import time
import warnings
from collections.abc import Callable

import numpy as np

import tsmissing as tsm
from benchmarks.machine import describe
from benchmarks.papers.common import PLAIN, from_pasts, windows
from tsmissing import simulate
from tsmissing.api.scoring import scores

LENGTH, TESTED, HORIZON = 2000, 500, 5
SYSTEMS: dict[str, tuple[Callable[..., np.ndarray], int]] = {
    "ricker": (simulate.ricker, 1),
    "roessler": (simulate.roessler, 4),
}
METHODS = tsm.Bayes(), tsm.StochasticEM(), tsm.Laplace()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101])
    seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore", tsm.ConvergenceWarning)  # reported below
    print(describe(), f"\nForecast CRPS is over {HORIZON} steps, from {TESTED} later pasts.")
    print("| system | method | s | converged | forecast CRPS | gap CRPS |")
    for name, (system, lags) in SYSTEMS.items():
        model = tsm.Model(lags, tsm.Net(), tsm.Gaussian(), tsm.Exact(), **PLAIN)
        truths = [system(LENGTH + TESTED + lags + HORIZON, seed=seed) for seed in seeds]
        series = [
            simulate.knock_out(x[:LENGTH], 0.2, s) for x, s in zip(truths, seeds, strict=True)
        ]
        for method in METHODS:
            brief = tsm.Bayes(warmup=1, budget=1) if isinstance(method, tsm.Bayes) else method
            tsm.fit(series[0], model, method=brief, progress=False)
            rows = []
            for y, truth in zip(series, truths, strict=True):
                began = time.perf_counter()
                fit = tsm.fit(y, model, method=method, progress=False)
                seconds, (pasts, future) = (
                    time.perf_counter() - began,
                    windows(truth[LENGTH:], lags, HORIZON),
                )
                draws = from_pasts(fit, pasts, HORIZON, 300).draws.swapaxes(0, 1)
                crps = scores(draws, draws.mean(0), future), fit.impute().score(truth[:LENGTH])
                rows.append([seconds, fit.converged, *(each["crps"] for each in crps)])
            figures = "{:.1f} | {:.0%} | {:.4f} | {:.4f}".format(*np.mean(rows, 0))
            print(f"| {name} | {type(method).__name__} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
