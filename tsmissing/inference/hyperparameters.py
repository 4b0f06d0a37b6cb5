"""Gibbs draws of the group precisions and the noise parameters."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, random

from tsmissing.model.joint import Joint
from tsmissing.model.prior import log_scale_prior
from tsmissing.model.structure import Params, Structure, is_learned
from tsmissing.numerics.draws import gamma, lattice_gibbs

Density = Callable[[Array], Array]


def update_precisions(key: Array, structure: Structure, params: Params) -> Params:
    """The conjugate draw: each group's precision given its weights."""
    parts = (
        (params.hidden, structure.hidden_groups),
        (params.output, structure.group("output")),
        (params.linear, structure.linear_groups),
    )
    weights = jnp.concatenate([w.ravel() for w, _ in parts])
    groups = np.concatenate([np.broadcast_to(g, w.shape).ravel() for w, g in parts])
    shape, rate = np.array([(p.shape, p.rate) for p in structure.group_priors]).T
    count = np.bincount(groups, minlength=len(shape))
    squares = jnp.zeros(len(shape)).at[groups].add(weights**2)
    drawn = gamma(key, jnp.asarray(np.maximum(shape + count / 2, 1))) / (rate + squares / 2)
    return params._replace(precision=jnp.where(count > 0, drawn, params.precision))


def update_noise(key: Array, joint: Joint, path: Array) -> Params:
    """Scales and tail given the path, with the steps' own variances integrated out."""
    noise, measurement = joint.structure.noise, joint.structure.measurement
    data, params = joint.data, joint.params
    scale_key, tail_key, measurement_key = random.split(key, 3)
    residuals = joint.residuals(path).T
    counted = joint.modelled & jnp.isfinite(residuals)
    spacing = 0.5 / jnp.sqrt(data.length), 3 / jnp.sqrt(data.length)

    def log_process(scale: Array, tail: Array) -> Array:
        density = noise.log_prob(residuals / scale[..., None], tail[..., None])
        return jnp.where(counted, density, 0).sum(-1) - counted.sum(-1) * jnp.log(scale)

    def log_readings(scale: Array) -> Array:
        density = measurement.log_prob(data.readings.T, path.T, scale[..., None])
        return jnp.where(data.observed.T, density, 0).sum(-1)

    def draw_scale(key: Array, scale: Array, prior: object, log_likelihood: Density) -> Array:
        def log_density(log_scale: Array) -> Array:
            return log_likelihood(jnp.exp(log_scale)) + log_scale_prior(prior, log_scale, data.unit)

        if not is_learned(prior):
            return scale
        return jnp.exp(lattice_gibbs(key, log_density, jnp.log(scale), spacing))

    tail = params.tail
    scale = draw_scale(scale_key, params.noise_scale, noise.scale, lambda s: log_process(s, tail))
    if noise.learns_tail:
        tail = lattice_gibbs(
            tail_key, lambda t: log_process(scale, t) + noise.log_tail_prior(t), tail, (0.1, 0.6)
        )
    measured = draw_scale(
        measurement_key, params.measurement_scale, measurement.scale, log_readings
    )
    return params._replace(noise_scale=scale, tail=tail, measurement_scale=measured)
