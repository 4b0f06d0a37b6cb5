"""One Gibbs sweep over everything unknown. Pure, so it jits and vmaps over chains and series."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, random

from tsmissing.inference.hyperparameters import update_noise, update_precisions
from tsmissing.inference.weights import Leapfrog, update_weights
from tsmissing.latent.schedule import Schedule
from tsmissing.latent.stand_in import Anchors
from tsmissing.latent.update import update_states
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.draws import as_key

TARGET_ACCEPTANCE = 0.8
ANNEAL_FROM, ANNEAL_SHARE = 0.6, 0.6  # a noise scale, and the share of the warm-up it lasts


class Chain(NamedTuple):
    key: Any
    sweeps: Any
    params: Params
    path: Any  # (time, states)
    leapfrog: Leapfrog  # this and the anchors change only during warm-up
    anchors: Anchors


def sweep(
    structure: Structure, data: Data, schedule: Schedule, warmup: Array, chain: Chain
) -> tuple[Chain, Array]:
    """Return the next state of the chain, and HMC's acceptance probability."""
    key, states_key, weights_key, precision_key, noise_key = random.split(as_key(chain.key), 5)
    params, acceptance = chain.params, jnp.ones(())
    warming = chain.sweeps < warmup
    latest = Anchors.along(structure, chain.path, data.length)
    anchors = Anchors(*(jnp.where(warming, *pair) for pair in zip(latest, chain.anchors, strict=True)))

    progress = chain.sweeps / jnp.maximum(warmup, 1)
    # Noise that falls slowly lets every gap find its place before f can bend to a wrong one.
    least_noise = jnp.where(warming, ANNEAL_FROM * jnp.maximum(1 - progress / ANNEAL_SHARE, 0) ** 2, 0)
    annealed = params._replace(noise_scale=jnp.maximum(params.noise_scale, least_noise))
    joint = Joint.of(structure, data, annealed)
    path, variance = update_states(states_key, joint, schedule, anchors, chain.sweeps, chain.path)
    if params.linear.size:
        params, acceptance = update_weights(weights_key, joint, path, variance, chain.leapfrog)
        params = update_precisions(precision_key, structure, params)
        params = params._replace(noise_scale=chain.params.noise_scale)
    params = update_noise(noise_key, Joint.of(structure, data, params), path)

    # Robbins-Monro, with a gain that fades to nothing as the warm-up ends.
    gain = jnp.where(warming, 0.02 + 0.5 * (1 - progress) ** 3, 0)
    step_size = chain.leapfrog.step_size * jnp.exp(gain * (acceptance - TARGET_ACCEPTANCE))
    leapfrog = chain.leapfrog._replace(step_size=jnp.minimum(step_size, 10))
    return Chain(random.key_data(key), chain.sweeps + 1, params, path, leapfrog, anchors), acceptance
