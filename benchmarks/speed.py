"""Effective samples per second, side by side with other samplers on the same posterior."""

import argparse
import time

import numpy as np

import tsmissing as tsm
from benchmarks.cases import CASES, Case, Mixing, Run
from benchmarks.machine import describe
from benchmarks.particle_gibbs import particle_gibbs
from benchmarks.peers import PEERS
from tsmissing.inference.posterior import Job
from tsmissing.numerics.runtime import select

TARGET_ESS = 400


def ours(case: Case, budget: int) -> Run:
    """The default run, with its diagnostics and any extension counted."""
    job = Job(case.structure, [case.data], case.seed)
    tsm.Bayes(warmup=1, budget=1).infer(job)  # compiles
    began = time.perf_counter()
    posterior = tsm.Bayes(budget=budget).infer(job)[0]
    return Run(posterior.params, posterior.states, time.perf_counter() - began)


def rates(run: Run, mixing: Mixing) -> np.ndarray:
    return np.quantile(mixing.ess, [0.5, 0.05]) / run.seconds


def rhat(mixing: dict[str, Mixing]) -> float:
    return max(float(np.quantile(m.rhat, 0.99)) for m in mixing.values())


def row(name: str, sampler: str, case: Case, run: Run, reference: Run) -> str:
    mixing, own = case.mixing(run), case.mixing(reference)
    if rhat(mixing) >= 1.05:
        verdict = "failed: R-hat"
    elif run is reference:
        slowest = min(rates(run, m)[1] for m in mixing.values())
        verdict = f"{max(TARGET_ESS / slowest, run.seconds):.1f} s to an ESS of {TARGET_ESS}"
    elif rhat(own) >= 1.05 or not all(m.agrees(own[k]) for k, m in mixing.items()):
        verdict = "no ratio: the samplers disagree"
    else:
        ratios = {k: rates(reference, own[k]) / rates(run, m) for k, m in mixing.items()}
        verdict = "; ".join(f"{k} {a:.1f}x ({b:.1f}x)" for k, (a, b) in ratios.items())
    speeds = [
        "{:.1f} ({:.1f})".format(*rates(run, mixing[k])) if k in mixing else "-"
        for k in ("f", "gaps")
    ]
    figures = f"{run.seconds:.1f}", *speeds, f"{rhat(mixing):.3f}", f"{case.held_out(run):.3f}"
    return f"| {' | '.join([name, sampler, *figures, verdict])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--draws", type=int, default=1000, help="for each chain of a peer")
    parser.add_argument("--budget", type=int, default=tsm.Bayes().budget, help="for tsmissing")
    parser.add_argument("--particle-gibbs", action="store_true", help="where readings are noisy")
    args = parser.parse_args()
    print(describe(), "\nESS per second and ratios: median (5th percentile)")
    print("| case | sampler | s | f | gaps | R-hat | held-out | tsmissing's lead |")
    for name in args.cases:
        case = CASES[name](args.seed)
        reference = ours(case, args.budget)
        print(row(name, "tsmissing", case, reference, reference), flush=True)
        for peer in args.peers:
            print(row(name, peer, case, PEERS[peer](case, args.draws), reference), flush=True)
        if args.particle_gibbs and case.structure.latent:
            run = Run(
                reference.params,
                *particle_gibbs(case, args.draws, select(reference.params, (0, -1))),
            )
            gaps = Mixing.of(run.gaps)
            figures = f"{run.seconds:.1f} | - | {{:.1f}} ({{:.1f}}) | {rhat({'gaps': gaps}):.3f}"
            print(f"| {name} | particles | {figures.format(*rates(run, gaps))} | - | states only |")


if __name__ == "__main__":
    main()
