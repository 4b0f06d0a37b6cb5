"""Nakada, Kurihara and Matsumoto's figures 2 to 5: 80 steps of the noisy Rössler system.

Their network, trained on 500 points, forecasts five test sets by MCMC, by the Laplace
approximation (QAP), and by iterating the most probable network.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import tsmissing as tsm
from benchmarks.papers.common import PLAIN, arguments, curves, from_pasts, publish

LAGS, HORIZON, TESTS, DRAWS = 4, 80, 5, 1000


def main() -> None:
    args = arguments(__doc__, seeds=4)
    sizes = [3] if args.quick else range(2, 11)
    series = {seed: tsm.simulate.roessler(500, seed=seed) for seed in args.seeds}
    tests = {
        seed: np.stack(
            [tsm.simulate.roessler(LAGS + HORIZON, seed=1000 * seed + i) for i in range(TESTS)]
        )
        for seed in args.seeds
    }
    figure = Figure((10, 6.5), layout="constrained")
    (by_size, by_step), examples = figure.subplots(2, 2)
    methods: dict[str, Any] = {
        "MCMC": tsm.Bayes(budget=1 if args.quick else 4),
        "QAP": tsm.Laplace(),
    }
    shown, steps, found = sizes[len(sizes) // 2], np.arange(1, HORIZON + 1), []
    for hidden in sizes:
        model = tsm.Model(LAGS, tsm.Net(hidden, linear=False), tsm.Gaussian(), tsm.Exact(), **PLAIN)
        for (name, method), ax in zip(methods.items(), examples, strict=True):
            for seed, fit in tsm.fit_many(series, model, method=method).items():
                pasts, truth = np.split(tests[seed], [LAGS], 1)
                made = from_pasts(fit, pasts, HORIZON, DRAWS)
                mean, sd = made.means.mean(1), made.draws.std(1)
                predictors = {name: (mean, np.abs(truth - mean) < sd)}
                if name == "QAP":
                    predictors["iterated"] = made.iterated, np.nan * truth
                for predictor, (point, inside) in predictors.items():
                    columns = {
                        "step": steps,
                        "cumulative squared error": np.mean((point - truth) ** 2, 0).cumsum(),
                        "within one sd": inside.mean(0),
                    }
                    labels = {"hidden": hidden, "predictor": predictor, "seed": seed}
                    found.append(pd.DataFrame(labels | columns | {"converged": fit.converged}))
                if hidden == shown and seed == args.seeds[0]:
                    ax.errorbar(steps, mean[0], sd[0], label="mean and sd", elinewidth=0.7)
                    ax.plot(steps, truth[0], "k.", label="truth")
                    ax.set(title=f"{name}, {hidden} hidden units", xlabel="step", ylabel="x")
    rows, error = pd.concat(found), "cumulative squared error"
    last = rows[rows["step"] == HORIZON]
    curves(by_size, last, "hidden", error, "predictor")
    curves(
        by_step,
        rows[(rows["hidden"] == shown) & (rows["step"] % 4 == 0)],
        "step",
        error,
        "predictor",
    )
    by_size.set(title=f"After {HORIZON} steps", yscale="log")
    by_step.set_title(f"{shown} hidden units")
    by_step.legend()
    examples[0].legend(ncols=2)
    summary = rows.pivot_table(["within one sd", "converged"], "hidden", "predictor")
    publish(
        args.out,
        "roessler",
        rows,
        last.pivot_table([error], "hidden", "predictor").join(summary),
        figure,
    )


if __name__ == "__main__":
    main()
