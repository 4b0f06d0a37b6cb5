"""Denoising with learned dynamics, beside a linear smoother and the true dynamics.

500 points, measurement noise of 10% of the series' spread, 20% missing.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import tsmissing as tsm
from benchmarks.cases import Mixing
from benchmarks.machine import describe
from tsmissing import simulate

N, ERROR, MISSING = 500, 0.1, 0.2


class System(NamedTuple):
    simulate: Callable[[int], np.ndarray]
    lags: int
    true: tsm.Model
    substeps: int = 1  # that the true dynamics take between readings


def _lorenz(past: Array, *_: Any) -> Array:
    return lax.fori_loop(
        0, 2, lambda _, s: simulate.runge_kutta(simulate.lorenz_rate, s, 0.05), past[0]
    )


def _mackey_glass(past: Array, *_: Any) -> Array:
    """One unit of time, from lags 1, 17 and 18, by the trapezoid rule."""
    return np.exp(-0.1) * past[0] + 2 * (1 - np.exp(-0.1)) * jnp.mean(
        past[1:] / (1 + past[1:] ** 10)
    )


SYSTEMS = {
    "henon": System(
        lambda seed: simulate.henon(N, seed=seed),
        2,
        tsm.Model(2, tsm.Known(lambda past, *_: 1 - 1.4 * past[0] ** 2 + 0.3 * past[1])),
    ),
    "lorenz": System(
        lambda seed: simulate.lorenz(N, seed),
        4,
        tsm.Model(
            1, tsm.Known(_lorenz), tsm.Gaussian(0.05), hidden_states=2, start=([0, 0, 25], 9)
        ),
    ),
    "mackey-glass": System(
        lambda seed: simulate.mackey_glass(N, seed),
        4,
        tsm.Model([1, 17, 18], tsm.Known(_mackey_glass), tsm.Gaussian(0.001)),
        6,
    ),
    "ricker": System(
        lambda seed: simulate.ricker(N, 0.1, seed=seed),
        1,
        tsm.Model(1, tsm.Known(lambda past, *_: past[0] + 2.8 * (1 - jnp.exp(past[0])))),
    ),
}


def row(
    model: tsm.Model, truth: np.ndarray, method: tsm.Bayes, seed: int, substeps: int
) -> list[str]:
    error = ERROR * truth.std()
    y = simulate.knock_out(simulate.add_noise(truth, error, seed), MISSING, seed)
    if substeps > 1:  # a far longer series, so a shorter run
        y, truth = (np.kron(v, [1, *[np.nan] * (substeps - 1)]) for v in (y, truth))
        method = replace(method, warmup=120, draws=80, budget=1)
    began = time.perf_counter()
    fit = tsm.fit(
        y, replace(model, measurement=tsm.Noisy()), method=method, seed=seed, progress=False
    )
    seconds, smooth, read = time.perf_counter() - began, fit.smooth(), ~np.isnan(y)
    groups = [smooth.draws]
    if not isinstance(model.dynamics, tsm.Known):
        pasts = np.lib.stride_tricks.sliding_window_view(truth, fit.posterior.sizes["lag"])
        groups.append(fit.transition(pasts[::5, ::-1]))
    rhats = (Mixing.of(g.reshape(method.chains, method.draws, -1)).rhat for g in groups)
    return [
        f"{np.sqrt(np.mean((smooth.mean - truth)[read] ** 2)) / error:.2f}",
        f"{float(fit.posterior['measurement_scale'].mean()) / error:.2f}",
        f"{np.ravel(fit.posterior['noise_scale'].mean(('chain', 'draw')))[0]:.3f}",
        f"{smooth.score(truth)['coverage']:.0%}",
        ", ".join(f"{np.quantile(rhat, 0.99):.2f}" for rhat in rhats),
        f"{seconds:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", default=list(SYSTEMS), choices=list(SYSTEMS))
    parser.add_argument("--dynamics", nargs="+", default=["learned", "linear", "true"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[100])
    parser.add_argument("--budget", type=int, default=tsm.Bayes().budget)
    args = parser.parse_args()
    warnings.simplefilter("ignore", tsm.ConvergenceWarning)  # R-hat is reported
    print(describe(), "\nRMSE and measurement scale are shares of the true measurement noise.")
    print("| system | seed | dynamics | RMSE | scale | process | coverage | R-hat x, f | s |")
    for name in args.systems:
        system = SYSTEMS[name]
        models = {
            "learned": tsm.Model(system.lags, tsm.Net()),
            "linear": tsm.Model(8, tsm.Linear()),
            "true": system.true,
        }
        for kind in args.dynamics:
            for seed in args.seeds:
                method, substeps = (
                    tsm.Bayes(budget=args.budget),
                    system.substeps if kind == "true" else 1,
                )
                figures = row(models[kind], system.simulate(seed), method, seed, substeps)
                print(f"| {' | '.join([name, str(seed), kind, *figures])} |", flush=True)


if __name__ == "__main__":
    main()
