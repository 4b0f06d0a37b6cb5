"""Weights given the states: HMC on the hidden layer, then an exact draw of everything after it."""

import jax
import jax.numpy as jnp
from jax import Array, random

from tsmissing.inference.hmc import Moved, Tuning, move_hidden
from tsmissing.inference.regression import draw_weights, misfit, normal_behind, prepare
from tsmissing.model.joint import Joint, lagged, network_inputs
from tsmissing.model.structure import Params

# Linear weights swing partly to the far side of their conditional mean, which keeps it invariant.
OVERRELAXATION = 0.5


def update_weights(
    key: Array, joint: Joint, path: Array, variance: Array, tuning: Tuning
) -> tuple[Params, Moved | None]:
    """Return new parameters and, if there is a hidden layer, how its move went."""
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

    def total_misfit(hidden: Array) -> Array:
        units = jnp.tanh(hidden @ columns)
        return jnp.stack([misfit(regression, units) for regression in regressions]).sum()

    hidden, moved = params.hidden, None
    units = jnp.tanh(hidden @ columns)
    current = zip(regressions, params.linear, params.output, strict=True)
    before = jnp.stack([normal_behind(r, units, u, v) for r, u, v in current])
    if structure.dynamics.hidden:
        precision = params.precision[structure.hidden_groups]
        signal_to_noise = jnp.sqrt(jnp.sum(params.noise_scale**-2) / output_precision)
        hidden, moved = move_hidden(
            hmc_key, total_misfit, hidden, precision, signal_to_noise, tuning
        )

    units = jnp.tanh(hidden @ columns)
    fresh = random.normal(normal_key, before.shape)
    normals = (1 - OVERRELAXATION**2) ** 0.5 * fresh - OVERRELAXATION * before
    drawn = [draw_weights(r, units, z) for r, z in zip(regressions, normals, strict=True)]
    linear, output = jax.tree.map(lambda *rows: jnp.stack(rows), *drawn)
    return params._replace(hidden=hidden, output=output, linear=linear), moved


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
