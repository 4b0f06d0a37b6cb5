"""The hierarchical prior: zero-mean Gaussian weights in groups, each with a Gamma precision."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

SMALLEST_SCALE = 1e-4  # noise-free data would otherwise drive a scale to zero
SCALE_PRIOR_WIDTH = 2.0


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
    season: GroupPrior = GroupPrior(1.0, 0.05)
    level_drift: GroupPrior = GroupPrior(0.5, 0.01)
    slope_drift: GroupPrior = GroupPrior(0.5, 0.002)


# A lag with a single weight has too little evidence to escape so narrow a prior.
LINEAR_PRIORS = Priors(lag=GroupPrior(1.0, 0.3))


def log_scale_prior(prior: Any, log_scale: Array, unit: Array) -> Array:
    """Density of a standardised log scale: half-normal, or the user's prior in their units."""
    scale = jnp.exp(log_scale)
    if prior is None:
        inside, density = scale >= SMALLEST_SCALE, -((scale / SCALE_PRIOR_WIDTH) ** 2) / 2
    else:
        inside, density = prior.support(scale * unit), prior.log_prob(scale * unit)
    return jnp.where(inside, density + log_scale, -jnp.inf)
