"""Weights given the states: HMC on the hidden layer, then an exact draw of everything after it."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, random
from numpyro.infer.hmc import hmc

from tsmissing.inference.regression import draw_weights, misfit, prepare
from tsmissing.model.joint import Joint, lagged, network_inputs
from tsmissing.model.structure import Params
from tsmissing.numerics.linalg import orthonormalise, with_ridge

# The share of a unit's effect that the other weights cannot absorb, which is what stiffens it.
UNABSORBED = 3e-4
LONGEST_TRAJECTORY = 3.0  # about half an orbit of the prior; more would turn back


class Leapfrog(NamedTuple):
    step_size: Array
    most_steps: Array


def update_weights(
    key: Array, joint: Joint, path: Array, variance: Array, leapfrog: Leapfrog
) -> tuple[Params, Array]:
    """Return new parameters and HMC's acceptance probability."""
    structure, data, params = joint.structure, joint.data, joint.params
    hmc_key, normal_key = random.split(key)
    past = lagged(path, structure.lags)
    inputs = network_inputs(past)
    features = jnp.concatenate([inputs[: structure.path_weights], data.calendar])
    target = path.T - structure.dynamics.given(past, data.centre, data.unit)
    weight = jnp.where(joint.modelled & jnp.isfinite(target), variance.T**-0.5, 0)
    output_precision = params.precision[structure.group("output")]
    precisions = (
        params.precision[structure.linear_groups],
        jnp.full(structure.dynamics.hidden, output_precision),
    )
    regressions = [
        prepare(features, *precisions, *output)
        for output in zip(jnp.nan_to_num(target), weight, strict=True)
    ]
    columns = jnp.pad(inputs, ((0, 0), (0, len(regressions[0].weight) - len(path))))

    hidden, acceptance = params.hidden, jnp.ones(())
    if structure.dynamics.hidden:
        precision = params.precision[structure.hidden_groups]

        def potential(hidden: Array) -> Array:
            units = jnp.tanh(hidden @ columns)
            return sum(misfit(r, units) for r in regressions) + (hidden**2 @ precision).sum() / 2

        # The metric follows the relevances, the noise and the correlation between lags. It may
        # depend on anything but the weights being moved, so it needs no adaptation.
        stiffness = jnp.sqrt(UNABSORBED * (weight**2).sum(0) / output_precision)
        _, whitener = orthonormalise(with_ridge(inputs * stiffness, precision))
        hidden, acceptance = _hmc(hmc_key, potential, hidden, whitener, leapfrog)

    units = jnp.tanh(hidden @ columns)
    normals = random.normal(normal_key, (structure.states, len(features) + len(units)))
    drawn = [draw_weights(r, units, z) for r, z in zip(regressions, normals, strict=True)]
    linear, output = jax.tree.map(lambda *rows: jnp.stack(rows), *drawn)
    return params._replace(hidden=hidden, output=output, linear=linear), acceptance


def update_trend(key: Array, joint: Joint, path: Array, variance: Array) -> Params:
    """Redraw the trend alone. It drifts, so unlike the other weights a new history informs it."""
    structure, params = joint.structure, joint.params
    rows = structure.trend_weights
    if not rows:
        return params
    features = joint.data.calendar[-rows:]
    precision = params.precision[structure.linear_groups[-rows:]]
    target = joint.residuals(path).T + params.linear[:, -rows:] @ features

    def draw(target: Array, variance: Array, normal: Array) -> Array:
        weight = jnp.where(joint.modelled, variance**-0.5, 0)
        regression = prepare(features, precision, jnp.zeros(0), target, weight)
        return draw_weights(regression, jnp.zeros((0, 0)), normal)[0]

    drawn = jax.vmap(draw)(target, variance.T, random.normal(key, (structure.states, rows)))
    return params._replace(linear=params.linear.at[:, -rows:].set(drawn))


def _hmc(
    key: Array, potential: Callable[[Array], Array], start: Array, whitener: Array, tuned: Leapfrog
) -> tuple[Array, Array]:
    """One NumPyro transition. Its state is built anew, so no cached energy can be stale."""
    jitter_key, key = random.split(key)
    size, length = random.uniform(jitter_key, (2,))
    # Now and then a much smaller step frees a chain from a narrow region.
    step_size = tuned.step_size * 1.25 * size**0.35
    steps = jnp.minimum(tuned.most_steps, LONGEST_TRAJECTORY / tuned.step_size) * (1 + length) / 2
    init, sample = hmc(lambda shift: potential(start + shift @ whitener), algo="HMC")
    state = init(
        jnp.zeros_like(start),
        num_warmup=0,
        step_size=step_size,
        adapt_step_size=False,
        adapt_mass_matrix=False,
        trajectory_length=step_size * steps,
        rng_key=key,
    )
    state = sample(state)
    return start + state.z @ whitener, state.accept_prob
