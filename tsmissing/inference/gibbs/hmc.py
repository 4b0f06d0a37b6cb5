"""NumPyro's HMC, and a metric for the hidden layer that all its units share.

Units trade roles as a chain runs, so a metric for each weight would soon be stale. What stays true
is how sharply the data constrain each input's weights. That is learned during warm-up; the prior's
part follows the current precisions, which is allowed because a move holds them fixed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, random
from jax.scipy.linalg import solve_triangular
from numpyro.infer.hmc import HMCState, hmc

from tsmissing.numerics.linalg import orthonormalise, with_ridge

TARGET_ACCEPTANCE = 0.8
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


class HiddenMetric(NamedTuple):
    """A unit's weights move by `shift @ whitener`, with `shift` of order one."""

    whitener: Array
    precision: Array
    signal_to_noise: Array

    @classmethod
    def of(cls, tuning: Tuning, precision: Array, signal_to_noise: Array) -> "HiddenMetric":
        rows = with_ridge(signal_to_noise * tuning.curvature, precision)
        return cls(orthonormalise(rows)[1], precision, signal_to_noise)

    def moved(self, acceptance: Array, hidden: Array, shift_gradient: Array) -> Moved:
        gradient = solve_triangular(self.whitener, shift_gradient.T, lower=True).T
        gradient = (gradient - hidden * self.precision) / self.signal_to_noise
        return Moved(acceptance, jnp.nan_to_num(gradient, posinf=0, neginf=0))


def glide(
    key: Array,
    potential: Callable[[Any], Array],
    start: Any,
    step_size: Array | float,
    most_steps: Any,
    fixed: bool = False,
) -> HMCState:
    """One transition. Its state is built anew each time, so no cached energy can be stale.

    The number of steps is random, unless it is `fixed`.
    """
    jitter_key, key = random.split(key)
    size, length = random.uniform(jitter_key, (2,))
    steps = jnp.minimum(most_steps, LONGEST_TRAJECTORY / step_size) * (1 + length) / 2
    steps = most_steps - 0.5 if fixed else steps  # NumPyro rounds up
    step_size *= 1.25 * size**0.35  # now and then a much smaller step frees a stuck chain
    init, sample = hmc(potential, algo="HMC")
    state = init(
        start,
        num_warmup=0,
        step_size=step_size,
        adapt_step_size=False,
        adapt_mass_matrix=False,
        trajectory_length=step_size * steps,
        rng_key=key,
    )
    return sample(state)


def learning_rate(progress: Array) -> Array:
    return 0.03 + 0.5 * (1 - progress) ** 2


def adapt(tuning: Tuning, moved: Moved, progress: Array) -> Tuning:
    """One warm-up step, `progress` running from 0 to 1.

    In equilibrium the gradient's outer product averages to the curvature, so that comes free.
    """
    error = moved.acceptance - TARGET_ACCEPTANCE
    step_size = jnp.minimum(tuning.step_size * jnp.exp(learning_rate(progress) * error), 10)
    if not len(moved.gradient):
        return tuning._replace(step_size=step_size)
    old = (1 - 1 / CURVATURE_MEMORY) ** 0.5 * tuning.curvature
    new = (CURVATURE_SHARE / CURVATURE_MEMORY / len(moved.gradient)) ** 0.5 * moved.gradient.T
    return Tuning(step_size, jnp.linalg.qr(jnp.hstack([old, new]).T, mode="r").T)
