"""Warm up, draw, and keep drawing until the chains agree."""

from collections.abc import Sequence

import numpy as np

from tsmissing.errors import InputError
from tsmissing.inference.diagnostics import RHAT_LIMIT, Check
from tsmissing.inference.identified import check_identified
from tsmissing.inference.posterior import Job, Posterior
from tsmissing.inference.runs import Kept, Run, Runner, Step
from tsmissing.numerics.runtime import concatenate, in_threads, select

MOST_KEPT_VALUES = 500_000_000
UNSETTLED_RHAT = 1.2
HOPE = 5 * (RHAT_LIMIT - 1)


def require_room(job: Job, draws: int) -> None:
    unknown = max(int(data.unknown.sum()) for data in job.series)
    if draws * unknown > MOST_KEPT_VALUES:
        raise InputError(
            f"{draws:,} draws of {unknown:,} unknown values pass the limit of "
            f"{MOST_KEPT_VALUES:,} numbers. Use fewer draws, or part of the series."
        )


def draw_until_mixed(
    runner: Runner, step: Step, runs: Sequence[Run], warmup: int, draws: int, budget: int
) -> list[Posterior]:
    """A run that fails its checks doubles, thinned, up to `budget` times `draws`."""
    structure, precision = runner.job.structure, runner.precision

    def check(index: int) -> dict[str, Check]:
        params, states = kept[index]
        return check_identified(structure, runs[index].data, params, states, precision)

    def afresh(chosen: list[int], thin: int) -> None:
        if chosen:
            runner.expect(warmup + draws * thin, "Extending" if kept else "Sampling")
            runner.advance(step, [runs[i] for i in chosen], warmup)
            drawn = runner.advance(step, [runs[i] for i in chosen], draws * thin, thin)
            kept.update(zip(chosen, drawn, strict=True))

    def double(chosen: list[int], thin: int) -> None:
        if chosen:
            runner.expect(draws // 2 * thin, "Extending")
            drawn = runner.advance(step, [runs[i] for i in chosen], draws // 2 * thin, thin)
            for i, later in zip(chosen, drawn, strict=True):
                kept[i] = concatenate([select(kept[i], np.s_[:, ::2]), later], axis=1)

    kept: dict[int, Kept] = {}
    pending, thin = list(range(len(runs))), 1
    afresh(pending, thin)
    checks = {0: check(0)}  # alone, so that it compiles once
    checks.update(zip(pending[1:], in_threads(check, pending[1:], precision), strict=True))
    while 2 * thin <= budget:
        failed = [i for i in pending if not all(c.passed for c in checks[i].values())]
        worst = {i: max(c.rhat for c in checks[i].values()) for i in failed}
        # R-hat's excess falls about as one over the length, so some runs are past helping.
        pending = [i for i in failed if thin == 1 or worst[i] < 1 + HOPE * budget / thin]
        # Draws that disagree badly may predate equilibrium, and are dropped.
        lost = [i for i in pending if worst[i] > UNSETTLED_RHAT]
        afresh(lost, thin)
        thin *= 2
        double([i for i in pending if i not in lost], thin)
        checks.update(zip(pending, in_threads(check, pending, precision), strict=True))
    sweeps = [int(run.chains[0].sweeps) for run in runs]
    return [Posterior(*kept[i], checks[i], n, precision) for i, n in enumerate(sweeps)]
