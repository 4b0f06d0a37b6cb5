"""Tresp and Hofmann's figure 2: squared error against the horizon, on the noisy logistic map."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import tsmissing as tsm
from benchmarks.papers.common import PLAIN, arguments, curves, from_pasts, publish, windows

HORIZON, SAMPLES, LENGTH = 8, (3, 20, 500), 1000


def logistic(past: Any, *_: Any) -> Any:
    return 4 * (past[0] % 1) * (1 - past[0] % 1)


def main() -> None:
    args = arguments(__doc__, seeds=10)
    models = {
        "true f": tsm.Model(1, tsm.Known(logistic), tsm.Gaussian(0.1), **PLAIN),
        "learned f": tsm.Model(1, tsm.Net(), tsm.Gaussian(), tsm.Exact(), **PLAIN),
    }
    series = {s: tsm.simulate.logistic(1500 if args.quick else 3000, seed=s) for s in args.seeds}
    found = []
    for name, model in models.items():
        for seed, fit in tsm.fit_many({s: y[:LENGTH] for s, y in series.items()}, model).items():
            pasts, truth = windows(series[seed][LENGTH:], 1, HORIZON)
            made = from_pasts(fit, pasts, HORIZON, SAMPLES[-1])
            means = {f"{count} samples": made.means[:, :count].mean(1) for count in SAMPLES}
            for predictor, mean in ({"iterated": made.iterated} | means).items():
                errors = enumerate(np.mean((mean - truth) ** 2, 0), 1)
                found += [(name, predictor, seed, k, error, fit.converged) for k, error in errors]
    rows = pd.DataFrame(
        found, columns=["f", "predictor", "seed", "K", "squared error", "converged"]
    )

    figure = Figure((9, 3.4), layout="constrained")
    for ax, name in zip(figure.subplots(1, 2, sharey=True), models, strict=True):
        curves(ax, rows[rows["f"] == name], "K", "squared error", "predictor")
        ax.set_title(name)
    figure.axes[0].legend()
    summary = rows.pivot_table("squared error", ["f", "predictor"], "K", sort=False)
    summary["converged"] = rows.groupby(["f", "predictor"])["converged"].mean()
    publish(args.out, "horizon", rows, summary, figure)


if __name__ == "__main__":
    main()
