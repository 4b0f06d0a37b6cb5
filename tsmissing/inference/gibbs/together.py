"""One HMC move of all weights at once, which carries latent states along.

Where the process noise is small, states and weights pin each other and Gibbs steps crawl. Here the
coordinates are chosen so that each follows the other: the linear weights track their best fit to
the hidden layer, and the states track what a Kalman smoother would make of the change in f. Both
maps come from a linear stand-in frozen in warm-up. The density is the exact one, so this move also
serves what cannot be integrated out: a user's parameters, and noise that is not a scale mixture.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random

from tsmissing.inference.gibbs.anchor import Anchor, Line
from tsmissing.inference.gibbs.design import Design, packed, unpacked
from tsmissing.inference.gibbs.hmc import HiddenMetric, Moved, Tuning, glide
from tsmissing.inference.gibbs.regression import (
    Regression,
    draw_weights,
    normal_behind,
    prepare,
    unexplained,
)
from tsmissing.model import transition
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Params, Structure
from tsmissing.model.weights import log_weight_prior
from tsmissing.numerics.banded import Ties
from tsmissing.numerics.linalg import orthonormalise, with_ridge
from tsmissing.numerics.runtime import each

MOST_STEPS = 64
MOST_CUSTOM_STEPS = 256
BENDING = 0.2


class _Shift(NamedTuple):
    hidden: Array
    own: Array
    weights: Array
    states: Array


def is_needed(structure: Structure) -> bool:
    weights = structure.regresses and (structure.latent or not structure.noise.mixture)
    return bool(weights or structure.dynamics.own.size)


def move_together(
    key: Array, joint: Joint, path: Array, anchor: Anchor, tuning: Tuning
) -> tuple[Params, Array, Moved]:
    structure, data, params = joint.structure, joint.data, joint.params
    held = joint.under(params._replace(own=anchor.params.own))
    line_key, key = random.split(key)
    line = Line.near(line_key, joint, anchor, path)
    window, design = transition.windows(line.path, structure.taps), Design.along(held, line.path)
    ties = line.ties(joint) if structure.latent else None
    whiten = _whitener(structure, design, ties)

    def regress(state: Array, used: Array) -> Regression:
        features = whiten(state, design.features * used[:, None])
        ones = jnp.ones(features.shape[1])
        return prepare(features, design.precision, design.unit_precision, 0 * ones, ones)

    states = jnp.arange(structure.states)
    regressions = each(regress, states, design.used)

    def for_each_state(function: Callable[..., Any], params: Params, *more: Array) -> Any:
        """Call `function` with a state's regression and whitened units under these `params`."""
        given = transition.given(structure, data, params.own, window)
        target = jnp.where(design.weight > 0, window[0, structure.covariates :] - given, 0)
        units = jnp.tanh(params.hidden @ design.inputs)

        def one(state: Array, regression: Regression, target: Array, *more: Array) -> Any:
            rows = whiten(state, jnp.vstack([target, units]))
            rows = jnp.pad(rows, ((0, 0), (0, len(regression.weight) - rows.shape[1])))
            return function(regression.aimed_at(rows[0]), rows[1:], *more)

        return each(one, states, regressions, target, *more)

    def mean_on_line(params: Params) -> Array:
        return jnp.where(joint.modelled, joint.under(params).moments(window, joint.times)[0], 0)

    def own_rows() -> Array:
        """How much of a change in each of the user's unknowns the data would notice."""
        jacobian = jax.jacfwd(lambda own: mean_on_line(anchor.params._replace(own=own)))
        slopes = jnp.nan_to_num(
            jacobian(anchor.params.own)[structure.covariates :].mT, posinf=0, neginf=0
        )

        def noticed(regression: Regression, units: Array, state: Array, rows: Array) -> Array:
            rows = whiten(state, rows)
            rows = jnp.pad(rows, ((0, 0), (0, len(regression.weight) - rows.shape[1])))
            return unexplained(regression, units, rows)

        return jnp.hstack(for_each_state(noticed, anchor.params, states, slopes))

    own_whitener = _own_whitener(structure, params, own_rows)
    noise = jnp.sum(params.noise_scale**2) + jnp.sum(params.measurement_scale**2)
    signal_to_noise = (noise * params.precision[structure.group("output")]) ** -0.5
    metric = HiddenMetric.of(tuning, params.precision[structure.hidden_groups], signal_to_noise)
    normals = for_each_state(normal_behind, params, packed(structure, params))
    first_mean = mean_on_line(params)

    def moved_by(shift: _Shift) -> tuple[Params, Array, Array]:
        hidden, own = shift.hidden @ metric.whitener, own_whitener(shift.own)
        new = params._replace(hidden=params.hidden + hidden, own=params.own + own)
        weights, log_volume = for_each_state(draw_weights, new, normals + shift.weights)
        new = unpacked(structure, new, weights)
        if ties is None:
            return new, path, log_volume.sum()
        change = jnp.nan_to_num(mean_on_line(new) - first_mean).T.ravel()
        return new, path + ties.perturb(shift.states, change).reshape(path.shape), log_volume.sum()

    def potential(shift: _Shift) -> Array:
        new, path, log_volume = moved_by(shift)
        exact = joint.under(new).log_density(path) + log_weight_prior(structure, new)
        return -(exact + log_volume + line.log_prob(path))

    sizes = params.hidden.shape, params.own.shape, normals.shape, (2, path.size * structure.latent)
    steps = MOST_CUSTOM_STEPS if len(structure.own_groups) else MOST_STEPS
    state = glide(
        key,
        potential,
        _Shift(*map(jnp.zeros, sizes)),
        tuning.step_size * _suppleness(structure, params),
        steps,
    )
    accepted = (state.z.own != 0).any() | (state.z.weights != 0).any()
    params, path = jax.tree.map(
        lambda a, b: jnp.where(accepted, a, b), moved_by(state.z)[:2], (params, path)
    )
    return params, path, metric.moved(state.accept_prob, params.hidden, state.z_grad.hidden)


def _suppleness(structure: Structure, params: Params) -> Array:
    """Steps must shrink with the process noise, against which f's bending is measured."""
    if structure.is_linear:
        return jnp.ones(())
    return (1 + (BENDING * params.measurement_scale.max() / params.noise_scale.min()) ** 2) ** -0.5


def _whitener(structure: Structure, design: Design, ties: Ties | None) -> Callable[..., Array]:
    """Turns errors in one state's transitions, (rows, time), into independent ones."""

    def whiten(state: Array, rows: Array) -> Array:
        if ties is None:
            return rows * design.weight[state]
        column = np.arange(structure.width)[:, None] == structure.covariates + state
        errors = (rows * (design.weight[state] > 0)).T[:, None] * column
        return ties.whiten(errors.reshape(len(ties.spread), len(rows))).T

    return whiten


def _own_whitener(
    structure: Structure, params: Params, rows: Callable[[], Array]
) -> Callable[[Array], Array]:
    if not params.own.size:
        return lambda shift: shift
    precision = structure.dynamics.own.prior_precision(params.precision[structure.own_groups])
    if len(structure.own_groups):  # a network's weights trade roles, so only their sizes last
        groups = structure.dynamics.own.groups
        curvature = jnp.zeros(groups.max() + 1).at[groups].add((rows() ** 2).sum(1))
        scale = (precision + (curvature / np.bincount(groups))[groups]) ** -0.5
        return lambda shift: shift * scale
    whitener = orthonormalise(with_ridge(rows(), precision))[1]
    return lambda shift: shift @ whitener
