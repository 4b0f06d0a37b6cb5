"""The default device beside the CPU: do their answers agree, and how long does each take?"""

import argparse
import json
import os
import subprocess
import sys
import time

import numpy as np

import tsmissing as tsm
from benchmarks.cases import Mixing
from benchmarks.machine import describe
from tsmissing import simulate


def measure(count: int) -> dict:
    series = {i: simulate.knock_out(simulate.ricker(500, seed=i), 0.3, i) for i in range(count)}
    model, seconds = tsm.Model(1, tsm.Net(), tsm.Gaussian()), []
    for _ in range(2):
        began = time.perf_counter()
        fits = tsm.fit_many(series, model, progress=False)
        seconds.append(time.perf_counter() - began)
    chains = fits[0].posterior.sizes["chain"]
    values = [fit.transition(np.linspace(-3, 0.7, 20)[:, None]) for fit in fits.values()]
    mixing = Mixing.of(np.hstack(values).reshape(chains, -1, 20 * count))
    figures = "{:.1f} | {:.1f} | {:.0f}".format(
        *seconds, count * np.median(mixing.ess) / seconds[1]
    )
    return {"row": f"| {describe()} | {chains} | {figures} |", "mixing": np.array(mixing).tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=16)
    parser.add_argument("--inner", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inner:
        return print(json.dumps(measure(args.series)))
    print("| device | chains | cold s | warm s | ESS/s of f, over all series |")
    command, found = (
        [sys.executable, "-m", "benchmarks.devices", "--inner", f"--series={args.series}"],
        [],
    )
    for settings in ({}, {"JAX_PLATFORMS": "cpu"}):
        result = json.loads(subprocess.check_output(command, env=os.environ | settings))
        print(result["row"], flush=True)
        found.append(Mixing(*np.array(result["mixing"])))
    if not found[0].agrees(found[1]):
        sys.exit("The answers differ by more than Monte Carlo error.")
    print("The answers agree within Monte Carlo error.")


if __name__ == "__main__":
    main()
