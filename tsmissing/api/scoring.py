"""How well draws predict what happened."""

import numpy as np

from tsmissing.errors import InputError


def central(level: float) -> tuple[float, float]:
    """The quantiles that end the central interval of probability `level`."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.9 does, not {level!r}.")
    return (1 - level) / 2, (1 + level) / 2


def pointwise(
    draws: np.ndarray, means: np.ndarray, truth: np.ndarray, level: float = 0.9
) -> dict[str, np.ndarray]:
    """For `draws` along the first axis. The CRPS is that of their empirical distribution."""
    errors = np.sort(draws - truth, axis=0)
    levels = (np.arange(len(errors)).reshape(-1, *[1] * truth.ndim) + 0.5) / len(errors)
    lower, upper = np.quantile(errors, central(level), axis=0)
    return {
        "crps": 2 * np.mean(errors * ((errors > 0) - levels), 0),
        "squared": (means - truth) ** 2,
        "coverage": (lower <= 0) & (upper >= 0),
    }


def scores(
    draws: np.ndarray, means: np.ndarray, truth: np.ndarray, level: float = 0.9
) -> dict[str, float]:
    mean = {name: float(v.mean()) for name, v in pointwise(draws, means, truth, level).items()}
    return {"crps": mean["crps"], "rmse": mean["squared"] ** 0.5, "coverage": mean["coverage"]}
