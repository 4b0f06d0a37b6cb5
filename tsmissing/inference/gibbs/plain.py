"""Nakada, Kurihara and Matsumoto's move: leapfrog HMC on all weights, of a fixed length."""

import jax.numpy as jnp
from jax import Array

from tsmissing.inference.gibbs.hmc import Moved, Tuning, glide
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Params
from tsmissing.model.weights import log_weight_prior, prior_precision, weight_vector, with_weights


def move_plainly(
    key: Array, joint: Joint, path: Array, tuning: Tuning, steps: int
) -> tuple[Params, Moved]:
    """As in Neal's networks, each weight's step follows the current precisions."""
    structure, params = joint.structure, joint.params
    start, noise = weight_vector(structure, params), params.noise_scale.min()
    scale = (prior_precision(structure, params) + joint.data.length / noise**2) ** -0.5

    def moved(shift: Array) -> Params:
        return with_weights(structure, params, start + scale * shift)

    def potential(shift: Array) -> Array:
        new = moved(shift)
        return -joint.under(new).log_density(path) - log_weight_prior(structure, new)

    state = glide(key, potential, jnp.zeros_like(start), tuning.step_size, steps, fixed=True)
    return moved(state.z), Moved(state.accept_prob, jnp.zeros((0, 0)))
