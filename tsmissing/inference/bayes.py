"""Full Bayesian inference: warm up, draw, and keep drawing until the chains agree."""

from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from tsmissing.errors import InputError, require_whole
from tsmissing.inference.chains import Chains, Kept
from tsmissing.inference.diagnostics import Check
from tsmissing.inference.identified import check_identified
from tsmissing.inference.posterior import Posterior
from tsmissing.model.structure import Data, Structure
from tsmissing.numerics.runtime import (
    Precision,
    concatenate,
    default_precision,
    select,
)

MOST_KEPT_VALUES = 500_000_000
UNSETTLED_RHAT = 1.2


@dataclass(frozen=True)
class Bayes:
    """Markov chain Monte Carlo over weights, scales and unknown values together.

    Each of `chains` tunes itself for `warmup` sweeps and keeps `draws`. While the diagnostics
    fail, the run doubles in length (thinned, to keep the same number of draws), up to `budget`
    times `draws`; `budget=1` never extends. `precision` is "float32" or "float64", by default
    the latter wherever the hardware has it.
    """

    chains: int = 4
    warmup: int = 250
    draws: int = 500
    budget: int = 8
    precision: Precision | None = None

    def __post_init__(self) -> None:
        for name, least in (("chains", 1), ("warmup", 1), ("draws", 4), ("budget", 1)):
            require_whole(name, getattr(self, name), least)
        if self.precision not in (None, "float32", "float64"):
            raise InputError(f'precision must be "float32" or "float64", not {self.precision!r}.')

    def infer(self, structure: Structure, data: Data, seed: int, progress: bool) -> Posterior:
        unknown = int(data.unknown.sum())
        if self.chains * self.draws * unknown > MOST_KEPT_VALUES:
            raise InputError(
                f"{self.chains * self.draws:,} draws of {unknown:,} unknown values pass the limit "
                f"of {MOST_KEPT_VALUES:,} numbers. Use fewer draws, or part of the series."
            )
        precision = self.precision or default_precision()
        chains = Chains(structure, data, self.chains, seed, precision)
        total = self.warmup + self.draws
        with tqdm(total=total, desc="Sampling", unit="sweep", disable=not progress) as bar:
            chains.run(self.warmup, None, bar.update)
            kept, thin = chains.run(self.draws, 1, bar.update), 1
            checks = check_identified(structure, data, *kept, precision)
            while not all(c.passed for c in checks.values()) and 2 * thin <= self.budget:
                thin *= 2
                bar.set_description("Extending")
                kept = self._extend(chains, kept, thin, checks, bar)
                checks = check_identified(structure, data, *kept, precision)
        return Posterior(*kept, checks, chains.sweeps, precision)

    def _extend(
        self, chains: Chains, kept: Kept, thin: int, checks: dict[str, Check], bar: tqdm
    ) -> Kept:
        """Double the run. Draws that disagree badly may predate equilibrium, and are dropped."""
        if max(c.rhat for c in checks.values()) > UNSETTLED_RHAT:
            bar.total += self.warmup + self.draws * thin // 2
            chains.run(self.warmup, None, bar.update)
            return chains.run(self.draws * thin // 2, thin // 2, bar.update)
        bar.total += self.draws // 2 * thin
        later = chains.run(self.draws // 2 * thin, thin, bar.update)
        return concatenate([select(kept, np.s_[:, ::2]), later], axis=1)
