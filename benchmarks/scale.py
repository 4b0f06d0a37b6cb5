"""Long series, each in a cold process, and many short ones. All with defaults and 20% missing."""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np

import tsmissing as tsm
from tsmissing import simulate

LONG = {"Bayes": (10_000, 100_000), "StochasticEM": (10_000, 100_000, 1_000_000)}
KINDS: list[Callable[[int, int], np.ndarray]] = [
    lambda n, seed: simulate.ricker(n, seed=seed),
    lambda n, seed: simulate.logistic(n, seed=seed),
    lambda n, seed: simulate.noisy_map(lambda p: p[0] - 0.4 * p[1], n, 1, [0, 0], seed),
    lambda n, seed: simulate.noisy_map(
        lambda p: 2 * np.tanh(-p[0]) + p[1] / 3, n, 0.5, [0, 0], seed
    ),
]


def long(method: str, length: int) -> None:
    truth = simulate.ricker(length, seed=300)
    y, began = simulate.knock_out(truth, 0.2), time.perf_counter()
    fit = tsm.fit(y, method=getattr(tsm, method)(), progress=False)
    filled = fit.impute()
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures = f"{seconds:.0f} | {peak / 1024:.0f} | {filled.score(truth)['coverage']:.1%}"
    print(f"| {method} | {length:,} | {figures} | {fit.converged} |", flush=True)


def many(count: int, sampled: int) -> None:
    from benchmarks.cases import Case
    from benchmarks.peers import PEERS

    lengths = np.random.default_rng(0).integers(300, 501, count).tolist()
    truths = [KINDS[i % len(KINDS)](n, 300 + i) for i, n in enumerate(lengths)]
    series = {i: simulate.knock_out(truth, 0.2, i) for i, truth in enumerate(truths)}
    began = time.perf_counter()
    fits = tsm.fit_many(series, progress=False)
    ours = time.perf_counter() - began
    sweeps = np.mean([fit._posterior.sweeps for fit in fits.values()])
    print(f"{fits}, in {ours:.0f} s, with {sweeps:.0f} sweeps on average", flush=True)
    taken = []
    for i in range(sampled):  # each new length compiles anew, as it would in a user's loop
        began = time.perf_counter()
        model = tsm.Model(4, tsm.Net(), tsm.Gaussian(), tsm.Exact(), None, None, None)
        PEERS["numpyro"](Case(truths[i], lengths[i], 0.2, model, i), 500)
        taken.append(time.perf_counter() - began)
    ratio = np.mean(taken) * count / ours
    print(f"NumPyro NUTS: {np.round(taken)} s for {sampled} of them, so {ratio:.1f}x as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", nargs=2, metavar=("METHOD", "LENGTH"), help="only this run")
    parser.add_argument("--many", type=int, metavar="COUNT", help="only the collection")
    args = parser.parse_args()
    warnings.simplefilter("ignore", tsm.ConvergenceWarning)  # reported
    if args.long:
        return long(args.long[0], int(args.long[1]))
    from benchmarks.machine import describe

    print(describe(), flush=True)
    if not args.many:
        print("| method | points | s | peak MiB | coverage | converged |", flush=True)
        for method, lengths in LONG.items():
            for length in lengths:
                command = ["-m", "benchmarks.scale", "--long", method, str(length)]
                subprocess.run([sys.executable, *command], check=True)
    many(args.many or 200, 2 * len(KINDS))


if __name__ == "__main__":
    main()
