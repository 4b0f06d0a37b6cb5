"""Simulation-based calibration: the truth must rank uniformly among the posterior's draws."""

import argparse

import numpy as np
import numpyro.distributions as dist
from scipy import stats

import tsmissing as tsm
from benchmarks.generative import NOISE_PRIOR, TAME, World
from benchmarks.machine import describe
from tsmissing.inference.posterior import Job
from tsmissing.model.structure import Params, Structure
from tsmissing.model.transform import IDENTITY
from tsmissing.numerics.runtime import pooled, select

LENGTH, KEPT, BINS = 72, 49, 10
NOISE = tsm.StudentT([dist.LogNormal(*NOISE_PRIOR)])
STRUCTURE = Structure((1, 2), tsm.Net(4), NOISE, tsm.Exact(), (IDENTITY,), 1, ("baseline",), TAME)
WORLD, PAST = World(STRUCTURE), np.array([0.5, -0.5, 1])
METHOD = tsm.Bayes(chains=2, warmup=150, draws=490, budget=1)


def quantities(params: Params, gaps: np.ndarray) -> dict[str, float]:
    return {
        "noise scale": params.noise_scale[0],
        "degrees of freedom": params.tail[0],
        "relevance of lag 1": params.precision[0],
        "f(0.5, -0.5)": params.output[0] @ np.tanh(params.hidden @ PAST) + params.linear[0] @ PAST,
        "first gap": gaps[0],
        "middle gap": gaps[len(gaps) // 2],
        "last gap": gaps[-1],
    }


def ranks(seed: int) -> dict[str, int]:
    rng = np.random.default_rng(seed)
    blank = WORLD.blank_data(rng.random((LENGTH, 1)) > 0.3, LENGTH, np.ones((1, LENGTH)))
    while True:  # A rule that reads only the readings leaves the ranks uniform.
        truth = WORLD.draw_params(rng)
        path, data = WORLD.draw_series(rng, blank, truth)
        if np.abs(data.evidence.value).max() < 10:
            break
    posterior = METHOD.infer(Job(STRUCTURE, [data], seed))[0]
    draws, total = pooled((posterior.params, posterior.states)), METHOD.chains * METHOD.draws
    drawn = [quantities(*select(draws, i)) for i in range(0, total, total // KEPT)]
    true = quantities(truth, path[data.unknown])
    return {name: sum(d[name] < value for d in drawn) for name, value in true.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    found = [ranks(seed) for seed in range(parser.parse_args().runs)]
    print(describe(), "\n| quantity | ranks in ten bins | chi-squared p |")
    for name in found[0]:
        counts = np.bincount([run[name] * BINS // (KEPT + 1) for run in found], minlength=BINS)
        print(f"| {name} | {' '.join(map(str, counts))} | {stats.chisquare(counts).pvalue:.2f} |")


if __name__ == "__main__":
    main()
