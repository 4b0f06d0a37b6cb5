"""Rank-normalised R-hat and effective sample size.

Weights are not identifiable, so these are only ever applied to values of f, gaps and scales.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpyro.diagnostics import effective_sample_size, gelman_rubin
from scipy.special import ndtri

RHAT_LIMIT = 1.05
LEAST_ESS = 100
MOST_CHECKED = 1000


class Check(NamedTuple):
    """How well one kind of quantity mixed. A stray few of hundreds do not fail it."""

    rhat: float  # 99th percentile
    ess: float  # 5th percentile

    @property
    def passed(self) -> bool:
        return self.rhat < RHAT_LIMIT and self.ess >= LEAST_ESS


def check(quantities: Mapping[str, np.ndarray]) -> dict[str, Check]:
    """Check each array of shape (chains, draws, values), leaving out values that never vary."""
    checks = {}
    for name, draws in quantities.items():
        draws = draws[..., :: 1 + draws.shape[-1] // MOST_CHECKED]
        if not np.isfinite(draws).all():
            checks[name] = Check(np.inf, 0.0)
        elif (varies := np.ptp(draws, axis=(0, 1)) > 0).any():
            rhat, ess = rhat_and_ess(draws[..., varies])
            checks[name] = Check(float(np.quantile(rhat, 0.99)), float(np.quantile(ess, 0.05)))
    return checks


def rhat_and_ess(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]]).astype(float)
    bulk, folded = _normal_scores(split), _normal_scores(np.abs(split - np.median(split, (0, 1))))
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.fmax(gelman_rubin(bulk), gelman_rubin(folded))
        ess = effective_sample_size(bulk)
    # The estimate turns negative when draws are so antithetic that the time constant is about 0.
    return np.minimum(rhat, 1e6), np.where(ess > 0, ess, 2 * half * len(draws))


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    count = draws.shape[0] * draws.shape[1]
    ranks = np.empty((draws.shape[2], count))
    for rank, values in zip(ranks, draws.reshape(count, -1).T, strict=True):
        _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
        rank[:] = (np.cumsum(ties) - (ties - 1) / 2)[which]  # scipy.stats takes a second to import
    return ndtri((ranks.T - 3 / 8) / (count + 1 / 4)).reshape(draws.shape)
