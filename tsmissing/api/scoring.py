"""How well draws predict what happened."""

import numpy as np


def pointwise(
    draws: np.ndarray, means: np.ndarray, truth: np.ndarray, level: float = 0.9
) -> dict[str, np.ndarray]:
    """For `draws` along the first axis. The CRPS is that of their empirical distribution."""
    errors = np.sort(draws - truth, axis=0)
    levels = (np.arange(len(errors)).reshape(-1, *[1] * truth.ndim) + 0.5) / len(errors)
    lower, upper = np.quantile(errors, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return {
        "crps": 2 * np.mean(errors * ((errors > 0) - levels), 0),
        "squared": (means - truth) ** 2,
        "coverage": (lower <= 0) & (upper >= 0),
    }


def scores(
    draws: np.ndarray, means: np.ndarray, truth: np.ndarray, level: float = 0.9
) -> dict[str, float]:
    crps, squared, coverage = (
        float(v.mean()) for v in pointwise(draws, means, truth, level).values()
    )
    return {"crps": crps, "rmse": squared**0.5, "coverage": coverage}
