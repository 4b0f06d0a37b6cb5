"""What any way of training is given, and what it hands to the layers above."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tsmissing.inference.diagnostics import Check
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.runtime import Precision


class Job(NamedTuple):
    """Series of one structure and one length bucket, each to be fitted on its own."""

    structure: Structure
    series: Sequence[Data]
    seed: int = 0
    progress: bool = False
    batch: int | None = None  # chains in one vmap, on each device
    alike: int = 1  # series that share its compilation, in this job and others


class Posterior(NamedTuple):
    params: Params  # each with leading axes (chains, draws)
    states: np.ndarray  # (chains, draws, unknown cells)
    checks: dict[str, Check]
    sweeps: int  # for each chain, warm-up included
    precision: Precision
    training: str | None = None  # how the weights were found, unless they were sampled
    settled: bool = True  # whether that search came to rest
    log_evidence: float | None = None  # of the standardised readings
    substitutes: bool = False  # unknown values, future ones too, take their most likely values

    @property
    def size(self) -> int:
        """The number of draws, over all chains."""
        return self.states.shape[0] * self.states.shape[1]


class Method(Protocol):
    def infer(self, job: Job) -> list[Posterior]: ...
