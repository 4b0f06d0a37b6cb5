"""Each method and shortcut against the share missing and the measurement noise.

A network is trained on 300 steps of the Ricker map. It then forecasts the true states three steps
on from 500 exact pasts, and recovers the true states at the training series' gaps.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import tsmissing as tsm
from benchmarks.papers.common import PLAIN, arguments, curves, from_pasts, publish, windows
from tsmissing import shortcuts, simulate
from tsmissing.api.scoring import scores

LENGTH, HORIZON, NOISY_MISSING = 300, 3, 0.2
MODEL = tsm.Model(1, tsm.Net(), tsm.Gaussian(), tsm.Exact(), **PLAIN)
BAYES, BRIEF = tsm.Bayes(budget=1), tsm.Bayes(warmup=1, budget=1, chains=1, draws=4)
FILLS: dict[str, Callable[[Any], Any]] = {
    "interpolate, fit": shortcuts.interpolate,
    "mean, fit": shortcuts.mean_fill,
}


def setting(truths: dict, missing: float, noise: float, quick: bool) -> Iterator[dict]:
    """`noise` is a share of the series' spread."""
    series = {
        seed: simulate.knock_out(
            simulate.add_noise(x[:LENGTH], noise * x.std(), seed), missing, seed
        )
        for seed, x in truths.items()
    }
    own = replace(MODEL, measurement=tsm.Noisy()) if noise else MODEL
    plans: dict[str, tuple[tsm.Model, Any]] = {
        "Bayes": (own, BAYES),
        "StochasticEM": (own, tsm.StochasticEM()),
        "Laplace": (own, tsm.Laplace()),
        "Substitution": (own, tsm.Substitution()),
        "complete windows": (MODEL, shortcuts.CompleteWindows(BAYES)),
        "ignore noise": (shortcuts.ignore_noise(own), BAYES),
    } | dict.fromkeys(FILLS, (MODEL, BAYES))
    if not noise:
        del plans["ignore noise"]
    for name, (model, method) in plans.items():
        filled = {seed: FILLS.get(name, np.asarray)(y) for seed, y in series.items()}
        if not quick:  # compiles
            tsm.fit(filled[min(filled)], model, method=BRIEF if method is BAYES else method)
        began = time.perf_counter()
        fits = tsm.fit_many(filled, model, method=method)
        seconds = (time.perf_counter() - began) / len(fits)
        for seed, fit in fits.items():
            gaps, (pasts, future) = (
                np.isnan(series[seed]),
                windows(truths[seed][LENGTH:], 1, HORIZON),
            )
            made = from_pasts(fit, pasts, HORIZON, 200)
            results = {name: (made.draws, fit.smooth().draws)}
            if name == "Bayes":
                results["iterate, own forecast"] = (
                    made.iterated[:, None],
                    shortcuts.forecast_fill(fit)[None],
                )
            for label, (ahead, inside) in results.items():
                row = {"method": label, "missing": missing, "noise": noise, "seed": seed}
                row |= _scored("forecast", ahead.swapaxes(0, 1), future)
                row |= (
                    _scored("gap", inside[:, gaps], truths[seed][:LENGTH][gaps]) if missing else {}
                )
                yield row | {"seconds": seconds, "converged": fit.converged}


def _scored(task: str, draws: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    each = scores(draws, draws.mean(0), truth)
    return {f"{task} {name}": value for name, value in each.items()}


def main() -> None:
    args = arguments(__doc__, seeds=3)
    truths = {seed: simulate.ricker(LENGTH + 500 + HORIZON, seed=seed) for seed in args.seeds}
    grid = [(missing, 0.0) for missing in (0.0, 0.2, 0.4, 0.6)]
    grid = grid[1:3] if args.quick else grid + [(NOISY_MISSING, noise) for noise in (0.1, 0.3)]
    rows = pd.DataFrame([row for pair in grid for row in setting(truths, *pair, args.quick)])

    figure = Figure((13, 6.5), layout="constrained")
    shown = ["forecast crps", "forecast coverage", "gap crps", "gap coverage"]
    parts = {"missing": rows[rows["noise"] == 0], "noise": rows[rows["missing"] == NOISY_MISSING]}
    for axes, (x, part) in zip(figure.subplots(2, len(shown)), parts.items(), strict=True):
        for ax, y in zip(axes, shown, strict=True):
            curves(ax, part, x, y, "method")
    figure.legend(*figure.axes[-1].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    summary = rows.drop(columns="seed").groupby(["missing", "noise", "method"], sort=False).mean()
    publish(args.out, "shortcuts", rows, summary, figure)


if __name__ == "__main__":
    main()
