"""Do chains get stuck where the map folds? 500 points, 30% missing, the default run length."""

import argparse
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import tsmissing as tsm
from benchmarks.cases import Mixing
from benchmarks.machine import describe
from tsmissing import simulate

N = 500
# name: simulator, lags, and the true noise scale where the map is smooth
MAPS: dict[str, tuple[Callable[[int], np.ndarray], int, float]] = {
    "logistic": (lambda s: simulate.logistic(N, seed=s), 1, np.nan),
    "ricker": (lambda s: simulate.ricker(N, seed=s), 1, 0.09),
    "sine": (lambda s: simulate.noisy_map(lambda p: np.sin(3 * p[0]), N, 0.05, [0.3], s), 1, 0.05),
    "two-lag": (
        lambda s: simulate.noisy_map(
            lambda p: 2 * np.exp(-(p[0] ** 2)) - 1 + 0.3 * p[1] + 0.5 * np.cos(2 * p[0]),
            N,
            0.05,
            [0.1, 0.1],
            s,
        ),
        2,
        0.05,
    ),
}


def trial(name: str, seed: int, method: tsm.Bayes, auto: bool) -> dict[str, float]:
    system, lags, true_scale = MAPS[name]
    truth = system(seed)
    y = simulate.knock_out(truth, 0.3, seed)
    began = time.perf_counter()
    model = tsm.Model() if auto else tsm.Model(lags, tsm.Net(), tsm.Gaussian())
    fit = tsm.fit(y, model, method=method, seed=seed, progress=False)
    seconds = time.perf_counter() - began

    order = fit.posterior.sizes["lag"]
    pasts = np.lib.stride_tricks.sliding_window_view(truth, order)[::5, ::-1]
    filled = fit.impute()
    draws = np.hstack([fit.transition(pasts), filled.draws[:, np.isnan(y)]])
    rhat = Mixing.of(draws.reshape(method.chains, method.draws, -1)).rhat
    return {
        "mixed": bool(np.mean(rhat < 1.05) >= 0.99),
        "converged": fit.converged,
        "scale_error": abs(float(fit.posterior["noise_scale"].mean()) / true_scale - 1),
        "coverage": filled.score(truth)["coverage"],
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", nargs="+", default=list(MAPS), choices=list(MAPS))
    parser.add_argument("--precisions", nargs="+", default=["float64", "float32"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--auto", action="store_true", help="fit Model(), not the true lags")
    args = parser.parse_args()
    warnings.simplefilter("ignore", tsm.ConvergenceWarning)  # counted below
    print(describe())
    print("| map | precision | mixed | converged | worst scale error | coverage | median s |")
    for precision in args.precisions:
        for name in args.maps:
            seeds = range(args.first_seed, args.first_seed + args.seeds)
            method = tsm.Bayes(precision=precision)
            t = pd.DataFrame([trial(name, seed, method, args.auto) for seed in seeds])
            print(
                f"| {name} | {precision} | {t.mixed.sum()}/{len(t)} | {t.converged.sum()}/{len(t)} "
                f"| {t.scale_error.max():.1%} | {t.coverage.mean():.1%} "
                f"| {t.seconds.median():.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
