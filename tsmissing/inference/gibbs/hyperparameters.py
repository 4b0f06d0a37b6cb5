"""Gibbs draws of the group precisions and the noise parameters."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, random

from tsmissing.inference.gibbs.hmc import glide
from tsmissing.model.joint import Joint
from tsmissing.model.prior import VARYING_PRIOR_WIDTH, is_learned, log_floor, log_scale_prior
from tsmissing.model.structure import Params, Structure
from tsmissing.model.transition import varying_features, windows
from tsmissing.model.weights import group_sums, log_noise_prior, weight_groups, weight_vector
from tsmissing.numerics.draws import gamma, lattice_gibbs
from tsmissing.numerics.linalg import orthonormalise, with_ridge

Density = Callable[[Array], Array]

SCALE_PULL = 1.25  # about the root of what one step tells of a log scale
VARYING_STEP = 0.6


def update_precisions(key: Array, structure: Structure, params: Params) -> Params:
    """The conjugate draw: each group's precision given its weights."""
    groups = weight_groups(structure, params)
    if not (groups >= 0).any():
        return params
    shape, rate = np.array([(p.shape, p.rate) for p in structure.group_priors]).T
    count = np.bincount(groups[groups >= 0], minlength=len(shape))
    squares = group_sums(structure, params, weight_vector(structure, params) ** 2)
    drawn = gamma(key, jnp.asarray(np.maximum(shape + count / 2, 1))) / (rate + squares / 2)
    return params._replace(precision=jnp.where(count > 0, drawn, params.precision))


def update_noise(key: Array, joint: Joint, path: Array) -> Params:
    """Scales and tail given the path, with the steps' own variances integrated out."""
    structure, data, params = joint.structure, joint.data, joint.params
    noise, floored = structure.noise, structure.floored
    scale_key, tail_key, varying_key, measurement_key = random.split(key, 4)
    z = jnp.divide(*joint.shocks(path))
    counted = joint.modelled & jnp.isfinite(z)
    z = jnp.where(counted, z, noise.centre)
    spacing = 0.5 / jnp.sqrt(data.length), 3 / jnp.sqrt(data.length)

    def log_process(z: Array, stretch: Array, tail: Array) -> Array:
        """If each step's log scale grew by `stretch`, (..., states, time or 1)."""
        density = noise.log_prob(z * jnp.exp(-stretch), tail[..., None]) - stretch
        return jnp.where(counted, density, 0).sum(-1)

    def draw_scale(key: Array, scale: Array, priors: tuple, unit: Array, log_fit: Density) -> Array:
        def log_density(log_scale: Array) -> Array:
            return log_fit(jnp.exp(log_scale)) + log_scale_prior(priors, log_scale, unit)

        if not (learned := np.array([is_learned(prior) for prior in priors])).any():
            return scale
        drawn = jnp.exp(lattice_gibbs(key, log_density, jnp.log(scale), spacing))
        return jnp.where(learned, drawn, scale)

    def log_scale_fit(scale: Array) -> Array:
        fit = log_process(z, jnp.log(scale / params.noise_scale)[..., None], params.tail)
        floor = log_floor(floored, scale, params.measurement_scale)
        return fit.at[..., : len(floored)].add(floor)

    unit = data.components.unit[structure.covariates :]
    scale = draw_scale(scale_key, params.noise_scale, noise.scale, unit, log_scale_fit)
    z *= (params.noise_scale / scale)[:, None]
    params = params._replace(noise_scale=scale)

    if structure.varying_features:
        # The weights and the log scale are correlated, so they move together, in whitened terms.
        rows = varying_features(structure, data, windows(path, structure.taps))
        rows = jnp.vstack([jnp.full(len(path), float(all(map(is_learned, noise.scale)))), rows])
        precision = jnp.full(len(rows), VARYING_PRIOR_WIDTH**-2)
        whitener = orthonormalise(with_ridge(SCALE_PULL * rows * joint.modelled, precision))[1]

        def moved(shift: Array) -> tuple[Array, Params]:
            change = shift @ whitener
            scale = params.noise_scale * jnp.exp(change[:, 0] * rows[0, 0])
            return change @ rows, params._replace(
                noise_scale=scale, varying=params.varying + change[:, 1:]
            )

        def potential(shift: Array) -> Array:
            stretch, new = moved(shift)
            return -log_process(z, stretch, new.tail).sum() - log_noise_prior(structure, data, new)

        still = jnp.zeros((structure.states, len(rows)))
        stretch, params = moved(glide(varying_key, potential, still, VARYING_STEP, 3).z)
        z *= jnp.exp(-stretch)

    if noise.learns_tail:

        def log_tail(tail: Array) -> Array:
            return log_process(z, jnp.zeros(()), tail) + noise.log_tail_prior(tail)

        params = params._replace(tail=lattice_gibbs(tail_key, log_tail, params.tail, (0.1, 0.6)))

    def log_readings(scale: Array) -> Array:
        fit = joint.log_readings(joint.signal(path.T), None, scale[..., None]).sum(-1)
        return fit.at[..., : len(floored)].add(log_floor(floored, params.noise_scale, scale))

    scale, priors = params.measurement_scale, structure.measurement_scales
    scale = draw_scale(measurement_key, scale, priors, data.evidence.unit[0], log_readings)
    return params._replace(measurement_scale=scale)
