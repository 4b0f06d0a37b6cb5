"""Redrawing the noise scales together with all latent states.

Given the states, a small scale is pinned by the residuals that it made. Given only a blurred copy
of them it is nearly free, and the model is nearly linear within the blur. So scales take a random
step, states are drawn afresh from the linearised model, and Metropolis corrects for both.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.inference.gibbs.anchor import movable
from tsmissing.inference.gibbs.hmc import learning_rate
from tsmissing.latent.stand_in import linearise, pull_of_readings
from tsmissing.model.joint import Joint
from tsmissing.model.prior import is_learned, log_floor, log_scale_prior
from tsmissing.model.structure import Params
from tsmissing.numerics.banded import Ties

SHARPENINGS = 2
STEPS = 4
LARGEST_STEP = 0.7  # in a log scale
TARGET_ACCEPTANCE = 0.6
WIDEST_BLUR = 10.0


class _State(NamedTuple):
    scales: Array  # the noise's, then the measurement's
    path: Array
    log_weight: Array
    line: Array  # where the model is linearised


def rescale(
    key: Array, joint: Joint, path: Array, blur: Array, typical: Params
) -> tuple[Params, Array, Array]:
    """Return new scales and states, and the acceptance of a move of the states alone.

    The scales of `typical` must not follow the chain.
    """
    structure, data, params = joint.structure, joint.data, joint.params
    blur_key, stride_key, key = random.split(key, 3)
    moves = movable(joint)
    blurred = path + moves * blur * random.normal(blur_key, path.shape)
    priors = structure.noise.scale + structure.measurement_scales
    units = jnp.append(data.components.unit[structure.covariates :], data.evidence.unit[0])

    def scaled(scales: Array) -> Params:
        noise, measurement = jnp.split(scales, [structure.states])
        return params._replace(noise_scale=noise, measurement_scale=measurement)

    def step(state: _State, inputs: tuple) -> tuple[_State, Array]:
        """Negative turns sharpen the line by Gauss-Newton; turn 0 moves no scale."""
        key, turn, stride = inputs
        normal_key, accept_key = random.split(key)
        scales = jnp.where(turn < 0, _scales(typical), state.scales * jnp.exp(stride * (turn > 0)))
        trial, line = joint.under(scaled(scales)), state.line
        stand_in, pull = linearise(trial, line), pull_of_readings(trial, line)
        variance = moves / (jnp.diagonal(pull.stiffness, 0, 1, 2) + blur**-2)
        location = (line + variance * (pull.gradient + (blurred - line) / blur**2)).ravel()
        ties = Ties.of(stand_in.slopes, jnp.sqrt(variance).ravel(), stand_in.variance)
        errors = stand_in.intercept - ties.apply(location)
        prior = log_scale_prior(priors, jnp.log(scales), units).sum()
        prior += log_floor(structure.floored, *jnp.split(scales, [structure.states])).sum()

        def weigh(path: Array) -> Array:
            exact = trial.log_density(path) + prior - jnp.sum((path - blurred) ** 2) / (2 * blur**2)
            return exact - ties.log_prob(path.ravel() - location, errors)

        normal = random.normal(normal_key, (2, path.size)) * (turn >= 0)
        drawn = (location + ties.perturb(normal, errors)).reshape(path.shape)
        weights = jax.vmap(weigh)(jnp.stack([state.path, drawn]))
        old = state._replace(
            log_weight=jnp.where(turn == 0, weights[0], state.log_weight),
            line=jnp.where((turn < 0) & jnp.isfinite(drawn), drawn, line),
        )
        acceptance = jnp.nan_to_num(jnp.exp(jnp.minimum(weights[1] - old.log_weight, 0)))
        accepted = (turn >= 0) & (random.uniform(accept_key) < acceptance)
        new = _State(scales, drawn, weights[1], line)
        return jax.tree.map(lambda a, b: jnp.where(accepted, a, b), new, old), acceptance

    learned = np.array([is_learned(prior) for prior in priors])
    turns = np.arange(-SHARPENINGS * (not structure.is_linear), 1 + STEPS * learned.any())
    inputs = (
        random.split(key, len(turns)),
        turns,
        _strides(stride_key, learned, len(turns), data.length),
    )
    state, acceptance = lax.scan(
        step, _State(_scales(params), path, jnp.zeros(()), blurred), inputs
    )
    return scaled(state.scales), state.path, acceptance[-turns[0]]


def adapt_blur(blur: Array, acceptance: Array, progress: Array) -> Array:
    error = acceptance - TARGET_ACCEPTANCE
    return jnp.clip(blur * jnp.exp(learning_rate(progress) * error), 1e-4, WIDEST_BLUR)


def _scales(params: Params) -> Array:
    return jnp.append(params.noise_scale, params.measurement_scale)


def _strides(key: Array, learned: np.ndarray, count: int, length: Array) -> Array:
    """Each step moves a few of the scales, by an amount of any order."""
    size_key, chosen_key, normal_key = random.split(key, 3)
    shape, smallest = (count, len(learned)), 2 / jnp.sqrt(length)
    size = smallest * (LARGEST_STEP / smallest) ** random.uniform(size_key, shape)
    chosen = learned & (random.uniform(chosen_key, shape) * learned.sum() < 1.2)
    return chosen * size * random.normal(normal_key, shape)
