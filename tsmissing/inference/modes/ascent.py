"""One step uphill for each kind of unknown. The methods differ in what they climb."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from jax.flatten_util import ravel_pytree

from tsmissing.inference.modes.curvature import StateCurvature, WeightCurvature
from tsmissing.model.joint import Joint
from tsmissing.model.prior import (
    is_learned,
)
from tsmissing.model.structure import Params
from tsmissing.model.weights import (
    group_sums,
    log_noise_prior,
    prior_precision,
    weight_vector,
    with_weights,
)
from tsmissing.numerics.draws import as_key
from tsmissing.numerics.linalg import absolute_solve

MOST_HALVINGS = 10
LONGEST_SCALE_STEP = 0.5  # in a logarithm


class Climber(NamedTuple):
    """One start of a search."""

    key: Any
    sweeps: Any
    params: Params
    path: Any
    guide: Any  # an earlier path, along which particles are guided
    damping: Any  # Levenberg's, on the weights in which f is not linear
    score: Any  # how good this start is, in nats
    own: Any  # whatever else a method keeps

    def keyed(self) -> tuple[Array, "Climber"]:
        key, next_key = random.split(as_key(self.key))
        return key, self._replace(key=random.key_data(next_key))


def backtrack(objective: Callable[[Array], Array], least: Array) -> Array:
    """The first of 1, 1/2, 1/4, ... at which `objective` reaches `least`, or else zero."""

    def fails(length: Array) -> Array:
        return (length > 2.0**-MOST_HALVINGS) & ~(objective(length) >= least)

    length = lax.while_loop(fails, lambda length: length / 2, jnp.ones_like(least))
    return jnp.where(length > 2.0**-MOST_HALVINGS, length, 0)


def step_states(joint: Joint, path: Array, curvature: StateCurvature) -> Array:
    step = jnp.nan_to_num(curvature.newton_step())

    def moved(length: Array) -> Array:
        return curvature.moved(path, length * step)

    return moved(backtrack(lambda s: joint.log_density(moved(s)), joint.log_density(path)))


def shifted(joint: Joint, shift: Array) -> Joint:
    structure, params = joint.structure, joint.params
    return joint.under(with_weights(structure, params, weight_vector(structure, params) + shift))


def weight_direction(
    joint: Joint, objective: Callable[[Array], Array], curvature: WeightCurvature, damping: Array
) -> tuple[Array, Array]:
    """The `objective` of a shift in the weights at zero, and the Levenberg-Marquardt step."""
    params, precision = joint.params, prior_precision(joint.structure, joint.params)
    index = np.arange(len(precision)) - params.hidden.size
    bends = jnp.where(index < 0, 1, precision * (index < params.own.size))
    value, gradient = jax.value_and_grad(objective)(jnp.zeros_like(precision))
    return value, jnp.nan_to_num(curvature.divide(gradient, damping * bends), posinf=0, neginf=0)


def adapted_damping(damping: Array, length: Array) -> Array:
    return jnp.clip(
        damping * jnp.where(length == 1, 0.6, 1.3 / jnp.maximum(length, 0.25)), 1e-2, 1e9
    )


def stretched(joint: Joint, shift: dict[str, Array]) -> Joint:
    """Move the noise parameters that are learned, scales by their logarithms."""
    structure, params = joint.structure, joint.params
    learned: dict[str, Any] = {
        "noise_scale": np.array([is_learned(s) for s in structure.noise.scale]),
        "measurement_scale": np.array([is_learned(s) for s in structure.measurement_scales]),
        "covariate_scale": True,
    }
    changes = {
        name: old * jnp.exp(step * learned[name]) if name in learned else old + step
        for name, step in shift.items()
        for old in [getattr(params, name)]
    }
    return Joint(structure, joint.data, params._replace(**changes), joint.offset)


def step_scales(
    joint: Joint,
    log_fit: Callable[[Joint], Array],
    log_spread: Callable[[Joint], Array],
    rate: Array | float = 1,
) -> Params:
    """Newton's step on fit plus spread. With the fit's curvature alone it is MacKay's update."""
    names = "noise_scale", "tail", "varying", "measurement_scale", "covariate_scale"
    zero, unravel = ravel_pytree({n: jnp.zeros_like(getattr(joint.params, n)) for n in names})

    def at(shift: Array) -> Joint:
        return stretched(joint, unravel(shift))

    def log_prior(shift: Array) -> Array:
        return log_noise_prior(joint.structure, joint.data, at(shift).params)

    slope = jax.grad(lambda shift: log_fit(at(shift)) + log_prior(shift))
    hessian, gradient = jax.jacfwd(lambda shift: (slope(shift),) * 2, has_aux=True)(zero)
    gradient += jax.grad(lambda shift: log_spread(at(shift)))(zero)
    step = jnp.nan_to_num(absolute_solve(jnp.nan_to_num(hessian), gradient, ridge=1.0))
    step = rate * jnp.clip(step, -LONGEST_SCALE_STEP, LONGEST_SCALE_STEP)
    lowest = jnp.finfo(step.dtype).min  # only a prior's support can refuse the step
    return at(step * backtrack(lambda s: log_prior(s * step), jnp.asarray(lowest))).params


def best_precisions(joint: Joint, curvature: WeightCurvature) -> Array:
    """MacKay's update, under each group's Gamma prior."""
    structure, params = joint.structure, joint.params
    determined = 1 - prior_precision(structure, params) * jnp.sum(curvature.whitener**2, 0)
    counts = group_sums(structure, params, jnp.maximum(determined, 0))
    squares = group_sums(structure, params, weight_vector(structure, params) ** 2)
    shape, rate = np.array([(p.shape, p.rate) for p in structure.group_priors]).T
    best = (counts + 2 * shape) / (squares + 2 * rate)
    return jnp.where(jnp.isfinite(best), best, params.precision)
