"""A rough path through the readings, and the prior that it suggests for the first steps."""

from typing import NamedTuple

import numpy as np

START_WIDTH = 1.5  # times the spread that the series shows later


class Sketch(NamedTuple):
    """Of each standardised component."""

    profile: np.ndarray  # (components, rows): the weights of an outline, were there no dynamics
    step: np.ndarray  # (components,): the typical size of a step
    start: np.ndarray  # (3, components): mean, scale and correlation, about the profile

    @classmethod
    def of(cls, points: np.ndarray, outline: np.ndarray) -> "Sketch":
        """`points` is (time, components), NaN where nothing was read."""
        profile = np.zeros((points.shape[1], len(outline)))
        for weights, x in zip(profile, points.T, strict=True):
            rows = outline[:, ~np.isnan(x)]
            weights[:] = np.linalg.solve(rows @ rows.T + np.eye(len(rows)), rows @ x[~np.isnan(x)])
        left = points - (profile @ outline).T
        # With an imagined departure, which fades once the readings outnumber the outline's rows.
        spare = np.maximum(np.isfinite(points).sum(0) - len(outline), 0)
        variance = _mean_square(left, (1.0 + spare) ** -2)
        scale = START_WIDTH * np.sqrt(variance)
        # With one imagined pair of unrelated readings, so that few pairs claim little.
        change = _mean_square(np.diff(left, axis=0), 2 * variance)
        correlation = (1 - change / (2 * variance)).clip(0, 0.999)
        step = np.sqrt(_mean_square(np.diff(points, axis=0), 2.0))
        return cls(profile, step, np.stack([0 * scale, scale, correlation]))


def _mean_square(values: np.ndarray, imagined: np.ndarray | float) -> np.ndarray:
    return (np.nansum(values**2, 0) + imagined) / (np.isfinite(values).sum(0) + 1)
