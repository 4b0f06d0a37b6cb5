"""All weights as one vector, and the prior of all parameters."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.model.prior import (
    COVARIATE_NOISE_PRIOR,
    COVARIATE_WEIGHT_PRECISION,
    VARYING_PRIOR_WIDTH,
    log_floor,
    log_scale_prior,
)
from tsmissing.model.structure import Data, Params, Structure


def weight_vector(structure: Structure, params: Params) -> Array:
    """The hidden layer's come first."""
    fields = _fields(structure, params).items()
    return jnp.concatenate([getattr(params, name)[free].ravel() for name, (free, _) in fields])


def with_weights(structure: Structure, params: Params, vector: Array) -> Params:
    for name, (free, _) in _fields(structure, params).items():
        old = jnp.asarray(getattr(params, name))
        part, vector = jnp.split(vector, [old[free].size])
        part = part.reshape(old[free].shape)
        new: Any = part if free is ... else old.at[free].set(part)
        params = params._replace(**{name: new})
    return params


def weight_groups(structure: Structure, params: Params) -> np.ndarray:
    """Each weight's group in the hierarchical prior, or -1 if it has a prior of its own."""
    shapes = (
        (groups, getattr(params, name).shape if free is ... else free[0].shape)
        for name, (free, groups) in _fields(structure, params).items()
    )
    return np.concatenate([np.broadcast_to(*pair).ravel() for pair in shapes]).astype(int)


def prior_precision(structure: Structure, params: Params) -> Array:
    """Of each weight. It is rough for the params of `Known`, whose priors need not be Gaussian."""
    groups, own = weight_groups(structure, params), structure.dynamics.own
    precision = jnp.where(groups < 0, COVARIATE_WEIGHT_PRECISION, params.precision[groups])
    first = params.hidden.size
    given = own.prior_precision(params.precision[structure.own_groups])
    return precision.at[first : first + own.size].set(given)


def log_weight_prior(structure: Structure, params: Params) -> Array:
    """Given the precisions."""
    gaussian = weight_groups(structure, params) >= 0
    gaussian[params.hidden.size + params.own.size :] = True
    weights, precision = (f(structure, params)[gaussian] for f in (weight_vector, prior_precision))
    density = jnp.sum(jnp.log(precision / (2 * jnp.pi)) - precision * weights**2) / 2
    return density + structure.dynamics.own.log_prior(params.own)


def log_noise_prior(structure: Structure, data: Data, params: Params) -> Array:
    """Of every noise parameter, with scales taken by their logarithms."""
    scales = jnp.append(params.noise_scale, params.measurement_scale)
    units = jnp.append(data.components.unit[structure.covariates :], data.evidence.unit[0])
    priors = structure.noise.scale + structure.measurement_scales
    (shape, _), rate = COVARIATE_NOISE_PRIOR, COVARIATE_NOISE_PRIOR.rate
    parts = (
        log_scale_prior(priors, jnp.log(jnp.where(scales > 0, scales, 1)), units),
        log_floor(structure.floored, params.noise_scale, params.measurement_scale),
        structure.noise.log_tail_prior(params.tail),
        -((params.varying / VARYING_PRIOR_WIDTH) ** 2) / 2,
        -2 * shape * jnp.log(params.covariate_scale) - rate / params.covariate_scale**2,
    )
    return jnp.stack([part.sum() for part in parts]).sum()


def group_sums(structure: Structure, params: Params, values: Array) -> Array:
    """Add up a value for each weight within the groups of the hierarchical prior."""
    members = weight_groups(structure, params) == np.arange(len(structure.group_priors))[:, None]
    return members.astype(values.dtype) @ values


def _fields(structure: Structure, params: Params) -> dict[str, tuple]:
    """For each field of `Params` that holds weights, which entries are free, and their groups."""
    count, columns = params.covariate_weights.shape
    earlier = (np.arange(columns) < np.arange(count)[:, None]) | (np.arange(columns) >= count)
    return {
        "hidden": (..., structure.hidden_groups),
        "own": (..., structure.own_groups if len(structure.own_groups) else -1),
        "output": (..., structure.group("output")),
        "linear": (..., structure.linear_groups),
        "coupling": (np.tril_indices(structure.coupled, -1), structure.group("coupling")),
        "covariate_weights": (np.nonzero(earlier), -1),
    }
