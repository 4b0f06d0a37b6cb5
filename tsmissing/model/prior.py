"""The hierarchical prior: zero-mean Gaussian weights in groups, each with a Gamma precision."""

from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

SMALLEST_SCALE = 1e-4  # noise-free data would otherwise drive a scale to zero
SCALE_PRIOR_WIDTH = 2.0
SMALLEST_NOISE_RATIO = 0.1
VARYING_PRIOR_WIDTH = 0.7  # of each weight in the log of a state-dependent scale


class GroupPrior(NamedTuple):
    """precision ~ Gamma(shape, rate), with a mean of 1 / typical²."""

    shape: float
    typical: float

    @property
    def rate(self) -> float:
        return self.shape * self.typical**2


class Priors(NamedTuple):
    """Small typical sizes with heavy upper tails: a group vanishes unless the data want it."""

    lag: GroupPrior = GroupPrior(0.5, 0.03)
    bias: GroupPrior = GroupPrior(5.0, 1.5)
    output: GroupPrior = GroupPrior(1.0, 0.1)
    baseline: GroupPrior = GroupPrior(2.0, 0.7)
    season: GroupPrior = GroupPrior(0.5, 0.01)
    slope: GroupPrior = GroupPrior(0.5, 0.02)
    level_drift: GroupPrior = GroupPrior(0.3, 0.003)
    slope_drift: GroupPrior = GroupPrior(0.5, 0.0005)
    season_drift: GroupPrior = GroupPrior(0.3, 0.003)
    coupling: GroupPrior = GroupPrior(2.0, 0.5)
    custom: GroupPrior = GroupPrior(1.0, 0.5)


COVARIATE_WEIGHT_PRECISION = 1.0
COVARIATE_NOISE_PRIOR = GroupPrior(1.0, 0.01)

# A lag with a single weight has too little evidence to escape so narrow a prior.
# Nor can a line feign a drift as a network can, so its trend is given more room.
LINEAR_PRIORS = Priors(
    lag=GroupPrior(1.0, 0.3),
    slope=GroupPrior(0.5, 0.1),
    level_drift=GroupPrior(0.5, 0.02),
    slope_drift=GroupPrior(0.5, 0.002),
    season_drift=GroupPrior(0.5, 0.008),
)


def lag_prior(priors: Priors, position: int) -> GroupPrior:
    """Of a linear model's lags in turn: the later, the less they are likely to add."""
    return GroupPrior(priors.lag.shape, priors.lag.typical * max(2 / (position + 1), 0.25))


def is_learned(scale: Any) -> bool:
    return not isinstance(scale, Real)


def log_scale_prior(priors: tuple[Any, ...], log_scale: Array, unit: Array) -> Array:
    """Density of standardised log scales: half-normal, or the user's prior in their units."""

    def one(prior: Any, scale: Array, unit: Array) -> Array:
        if not is_learned(prior):
            return jnp.zeros_like(scale)
        if prior is None:
            inside, density = scale >= SMALLEST_SCALE, -((scale / SCALE_PRIOR_WIDTH) ** 2) / 2
        else:
            inside, density = prior.support(scale * unit), prior.log_prob(scale * unit)
        return jnp.where(inside, density + jnp.log(scale), -jnp.inf)

    scale = jnp.exp(log_scale)
    return jnp.stack([one(p, scale[..., i], unit[i]) for i, p in enumerate(priors)], -1)


def log_floor(floored: np.ndarray, noise: Array, measurement: Array) -> Array:
    """A factor of the prior, for each variable, against process noise far below the measurement's.

    No series of practical length tells such noise from none, yet chains would spend most of their
    time in that funnel.
    """
    ratio = measurement[..., : len(floored)] / noise[..., : len(floored)]
    return jnp.where(floored, -((SMALLEST_NOISE_RATIO * ratio) ** 2), 0)


def typical_draws(distribution: Any) -> np.ndarray:
    """To stand in for quantiles and moments, which a distribution need not offer."""
    with jax.ensure_compile_time_eval():
        return np.asarray(distribution.sample(jax.random.key(0), (2001,)))
