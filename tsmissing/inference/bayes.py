"""Full Bayesian inference."""

from dataclasses import dataclass, field

from tsmissing.errors import require_whole
from tsmissing.inference.gibbs.sweep import Sweep
from tsmissing.inference.posterior import Job, Posterior
from tsmissing.inference.runs import Run, Runner
from tsmissing.inference.sampling import draw_until_mixed, require_room
from tsmissing.inference.starts import starting_chain
from tsmissing.numerics.runtime import Precision, on_cpu, require_precision


@dataclass(frozen=True)
class Bayes:
    """Markov chain Monte Carlo over weights, scales and unknown values together.

    Each of `chains` (4, or 16 on an accelerator) tunes itself for `warmup` sweeps and keeps
    `draws`. While the diagnostics fail, the run doubles in length (thinned, to keep the same number
    of draws), up to `budget` times `draws`; `budget=1` never extends. `precision` is "float32" or
    "float64", by default the latter wherever the hardware has it.

    `leapfrog` selects Nakada, Kurihara and Matsumoto's scheme: plain HMC on all weights with that
    many steps, between Gibbs draws of the precisions. It mixes far more slowly.
    """

    chains: int = field(default_factory=lambda: 4 if on_cpu() else 16)
    warmup: int = 250
    draws: int = 500
    budget: int = 8
    precision: Precision | None = None
    leapfrog: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("chains", 1), ("warmup", 1), ("draws", 4), ("budget", 1)):
            require_whole(name, getattr(self, name), least)
        if self.leapfrog is not None:
            require_whole("leapfrog", self.leapfrog, 1)
        require_precision(self.precision)

    def infer(self, job: Job) -> list[Posterior]:
        require_room(job, self.chains * self.draws)
        structure, indices = job.structure, range(self.chains)
        runs = [
            Run.of(structure, data, [starting_chain(structure, data, job.seed, i) for i in indices])
            for data in job.series
        ]
        with Runner(job, self.precision) as runner:
            lengths = self.warmup, self.draws, self.budget
            return draw_until_mixed(runner, Sweep(self.leapfrog), runs, *lengths)
