"""What any way of training hands to the layers above."""

from typing import NamedTuple, Protocol

import numpy as np

from tsmissing.inference.diagnostics import Check
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.runtime import Precision


class Posterior(NamedTuple):
    params: Params  # each with leading axes (chains, draws)
    states: np.ndarray  # (chains, draws, unknown cells)
    checks: dict[str, Check]
    sweeps: int  # for each chain, warm-up included
    precision: Precision


class Method(Protocol):
    def infer(self, structure: Structure, data: Data, seed: int, progress: bool) -> Posterior: ...
