"""NumPyro's HMC on the hidden layer, under a metric that all units share.

Units trade roles as a chain runs, so a metric for each weight would soon be stale. What stays true
is how sharply the data constrain each input's weights. That is learned during warm-up; the prior's
part follows the current precisions, which is allowed because this move holds them fixed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, random
from jax.scipy.linalg import solve_triangular
from numpyro.infer.hmc import hmc

from tsmissing.numerics.linalg import orthonormalise, with_ridge

TARGET_ACCEPTANCE = 0.8
MOST_STEPS = 32
LONGEST_TRAJECTORY = 3.0  # about half an orbit of the prior; more would turn back
CURVATURE_MEMORY = 30  # sweeps
CURVATURE_SHARE = 0.1


class Tuning(NamedTuple):
    step_size: Any
    curvature: Any  # (inputs, inputs): a root of the misfit's, per unit signal-to-noise ratio


class Moved(NamedTuple):
    """What tuning needs to know about a move."""

    acceptance: Array
    gradient: Array  # (units, inputs): of the misfit, per unit signal-to-noise ratio


def move_hidden(
    key: Array,
    misfit: Callable[[Array], Array],
    hidden: Array,
    precision: Array,
    signal_to_noise: Array,
    tuning: Tuning,
) -> tuple[Array, Moved]:
    """One transition. Its state is built anew each time, so no cached energy can be stale."""
    _, whitener = orthonormalise(with_ridge(signal_to_noise * tuning.curvature, precision))

    def potential(shift: Array) -> Array:
        moved = hidden + shift @ whitener
        return misfit(moved) + (moved**2 @ precision).sum() / 2

    jitter_key, key = random.split(key)
    size, length = random.uniform(jitter_key, (2,))
    # Now and then a much smaller step frees a chain from a narrow region.
    step_size = tuning.step_size * 1.25 * size**0.35
    steps = jnp.minimum(MOST_STEPS, LONGEST_TRAJECTORY / tuning.step_size) * (1 + length) / 2
    init, sample = hmc(potential, algo="HMC")
    state = init(
        jnp.zeros_like(hidden),
        num_warmup=0,
        step_size=step_size,
        adapt_step_size=False,
        adapt_mass_matrix=False,
        trajectory_length=step_size * steps,
        rng_key=key,
    )
    state = sample(state)
    hidden = hidden + state.z @ whitener
    gradient = solve_triangular(whitener, state.z_grad.T, lower=True).T - hidden * precision
    return hidden, Moved(
        state.accept_prob, jnp.nan_to_num(gradient / signal_to_noise, posinf=0, neginf=0)
    )


def adapt(tuning: Tuning, moved: Moved, progress: Array) -> Tuning:
    """One warm-up step, `progress` running from 0 to 1.

    In equilibrium the gradient's outer product averages to the curvature, so that comes free.
    """
    gain = 0.03 + 0.5 * (1 - progress) ** 2
    step_size = tuning.step_size * jnp.exp(gain * (moved.acceptance - TARGET_ACCEPTANCE))
    old = (1 - 1 / CURVATURE_MEMORY) ** 0.5 * tuning.curvature
    new = (CURVATURE_SHARE / CURVATURE_MEMORY / len(moved.gradient)) ** 0.5 * moved.gradient.T
    curvature = jnp.linalg.qr(jnp.hstack([old, new]).T, mode="r").T
    return Tuning(jnp.minimum(step_size, 10), curvature)
