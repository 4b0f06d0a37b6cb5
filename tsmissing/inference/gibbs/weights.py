"""Weights given the states: HMC on the hidden layer, then an exact draw of everything after it."""

import jax
import jax.numpy as jnp
from jax import Array, random

from tsmissing.inference.gibbs.design import Design, packed, unpacked
from tsmissing.inference.gibbs.hmc import HiddenMetric, Moved, Tuning, glide
from tsmissing.inference.gibbs.regression import (
    Regression,
    draw_weights,
    misfit,
    normal_behind,
    prepare,
)
from tsmissing.inference.gibbs.widths import collapsed_groups, redraw_widths
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Params
from tsmissing.numerics.linalg import solve_lower
from tsmissing.numerics.runtime import each

MOST_STEPS = 32
# Linear weights swing partly to the far side of their conditional mean, which keeps it invariant.
OVERRELAXATION = 0.5


def update_weights(
    key: Array, joint: Joint, path: Array, tuning: Tuning
) -> tuple[Params, Moved | None]:
    """Return new parameters and, if there is a hidden layer, how its move went."""
    structure, params, design = joint.structure, joint.params, Design.along(joint, path)
    hmc_key, normal_key, widths_key = random.split(key, 3)

    def regress(used: Array, target: Array, weight: Array) -> Regression:
        features = design.features * used[:, None]
        return prepare(features, design.precision, design.unit_precision, target, weight)

    regressions = each(regress, design.used, design.target, design.weight)
    columns = jnp.pad(design.inputs, ((0, 0), (0, regressions.weight.shape[1] - len(path))))
    hidden, moved, units = params.hidden, None, jnp.tanh(params.hidden @ columns)
    fresh = random.normal(normal_key, (structure.states, len(units) + len(design.features)))
    before = each(lambda r, w: normal_behind(r, units, w), regressions, packed(structure, params))

    if structure.dynamics.hidden:
        signal_to_noise = jnp.sqrt(jnp.sum(params.noise_scale**-2) / design.unit_precision[0])
        metric = HiddenMetric.of(tuning, params.precision[structure.hidden_groups], signal_to_noise)

        def potential(shift: Array) -> Array:
            hidden = params.hidden + shift @ metric.whitener
            units = jnp.tanh(hidden @ columns)
            prior = (hidden**2 @ metric.precision).sum() / 2
            return prior + each(lambda r: misfit(r, units), regressions).sum()

        state = glide(hmc_key, potential, jnp.zeros_like(hidden), tuning.step_size, MOST_STEPS)
        hidden += state.z @ metric.whitener
        moved = metric.moved(state.accept_prob, hidden, state.z_grad)

    units = jnp.tanh(hidden @ columns)
    normals = (1 - OVERRELAXATION**2) ** 0.5 * fresh - OVERRELAXATION * before
    weights = each(lambda r, z: draw_weights(r, units, z)[0], regressions, normals)
    if len(collapsed_groups(structure)):
        output, count = weights[:, : len(units)], len(units)
        explained = each(
            lambda r, v: r.explained - r.basis @ (v @ units * r.weight), regressions, output
        )
        arguments = structure, params.precision, regressions.whitener, explained
        precision, roots = redraw_widths(widths_key, *arguments)

        def redraw(root: Array, whitener: Array, explained: Array, normal: Array) -> Array:
            return solve_lower(root, solve_lower(root, explained) + normal, True) @ whitener

        fixed = each(redraw, roots, regressions.whitener, explained, normals[:, count:])
        params, weights = params._replace(precision=precision), jnp.hstack([output, fixed])
    # Noise that all but vanishes can leave the regression too ill-conditioned to factor.
    new, sound = (
        unpacked(structure, params._replace(hidden=hidden), weights),
        jnp.isfinite(weights).all(),
    )
    return jax.tree.map(lambda a, b: jnp.where(sound, a, b), new, joint.params), moved


def update_trend(key: Array, joint: Joint, path: Array) -> Params:
    """Redraw the trend alone. It drifts, so unlike the other weights a new history informs it."""
    structure, params = joint.structure, joint.params
    rows = structure.trend_weights
    if not rows:
        return params
    features = joint.data.calendar[-rows:]
    precision = params.precision[structure.linear_groups[-rows:]]
    target = joint.shocks(path)[0] + params.linear[:, -rows:] @ features

    def draw(target: Array, weight: Array, normal: Array) -> Array:
        regression = prepare(features, precision, jnp.zeros(0), target, weight)
        return draw_weights(regression, jnp.zeros((0, 0)), normal)[0]

    normals = random.normal(key, (structure.states, rows))
    drawn = each(draw, jnp.nan_to_num(target), Design.along(joint, path).weight, normals)
    return params._replace(linear=params.linear.at[:, -rows:].set(drawn))
