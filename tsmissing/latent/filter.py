"""One step of a particle filter, run apart for each draw of the weights so that none dies out."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random

from tsmissing.latent.simulate import draw_noise, take_step
from tsmissing.latent.stand_in import pull_of_readings
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.draws import as_key, possible
from tsmissing.numerics.normal import log_normal

WIDENING = 2.0  # of a reading's error, so that particles also land between it and their forecast


@partial(jax.jit, static_argnums=0)
def filter_step(
    structure: Structure, data: Data, params: Params, particles: Array, key: Array
) -> tuple[Array, Array]:
    """Sample, weigh and resample. Also returns each draw's effective number of particles.

    `data` holds one past and then the new step. `particles` is (draws, particles, order + 1,
    components). Half of the proposals come from f, and half from near a reading.
    """
    now = structure.order
    t, free, guess = jnp.array([now]), data.unknown[now, :, None], data.guess[now, :, None]

    def one_draw(key: Array, params: Params, particles: Array) -> tuple[Array, Array]:
        noise_key, near_key, coin_key, resample_key = random.split(key, 4)
        joint, shape = Joint.of(structure, data, params), (structure.width, len(particles))
        steered, width = _near_readings(joint, now)
        near = guess + width * random.normal(near_key, shape)
        given = jnp.where(steered & random.bernoulli(coin_key, 0.5, shape), near, jnp.nan)
        tail = jnp.broadcast_to(params.tail, (len(particles), structure.states))

        past = jnp.pad(particles[:, -np.array(structure.taps)], ((0, 0), (1, 0), (0, 0)))
        step = jax.vmap(partial(take_step, structure, data, params), (0, None, 1, 0))
        arguments = jnp.where(free, given, guess), draw_noise(noise_key, structure, tail)
        values = step(past[..., None], joint.offset[now], *arguments)[0]

        window = jnp.moveaxis(past.at[:, 0].set(values), 0, -1)
        laws = [(g, g.law(window, t), window[0, g.columns]) for g in joint.groups]
        prior = jnp.vstack([g.log_prob(law, x, law.mean(x)) for g, law, x in laws])
        mixed = jnp.logaddexp(prior, log_normal(values.T, guess, width**2)) - np.log(2)
        gain = jnp.where(free, jnp.where(steered, prior - mixed, 0), prior).sum(0)
        weight = jax.nn.softmax(possible(gain + joint.log_measurement(values.T, t)))

        levels = (jnp.arange(len(weight)) + random.uniform(resample_key)) / len(weight)
        parents = jnp.searchsorted(jnp.cumsum(weight)[:-1], levels, side="right")
        moved = jnp.concatenate([particles[:, 1:], values[:, None]], 1)
        return moved[parents], 1 / jnp.sum(weight**2)

    return jax.vmap(one_draw)(random.split(as_key(key), len(particles)), params, particles)


def _near_readings(joint: Joint, now: int) -> tuple[Array, Array]:
    """Which components a reading or a bound places, and how loosely. Both are (components, 1)."""
    structure, evidence = joint.structure, joint.data.evidence
    read = evidence.observed | jnp.isfinite(evidence.lower) | jnp.isfinite(evidence.upper)
    direct = read[now, : 0 if structure.measurement.function else None]
    steered = jnp.pad(direct, (structure.covariates, structure.states - len(direct)))
    stiffness = jnp.diagonal(pull_of_readings(joint, joint.data.guess).stiffness[now])
    scale = jnp.append(joint.params.covariate_scale, joint.params.noise_scale)
    return steered[:, None], WIDENING * jnp.where(stiffness > 0, stiffness**-0.5, scale)[:, None]
