"""Gaussian linear regression, with its weights integrated out or drawn exactly.

Priors enter as pseudo-observations and everything is a projection, so no large sums cancel.
Fixed features are factored once; the hidden units, which HMC moves, cost little each time.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from tsmissing.numerics.linalg import orthonormalise, with_ridge


class Regression(NamedTuple):
    """One output. Columns are the steps, then one for each fixed feature and each hidden unit."""

    weight: Array  # (columns,): one over each step's noise scale, zero elsewhere
    basis: Array  # (features, columns)
    whitener: Array  # (features, features)
    explained: Array  # (features,): the target's coordinates in `basis`
    residual: Array  # (columns,)
    unit_prior: Array  # (units, columns)

    def aimed_at(self, target: Array) -> "Regression":
        target = jnp.pad(target, (0, len(self.weight) - len(target))) * self.weight
        explained = self.basis @ target
        return self._replace(explained=explained, residual=target - explained @ self.basis)


def prepare(
    features: Array, precision: Array, unit_precision: Array, target: Array, weight: Array
) -> Regression:
    units, extra = len(unit_precision), len(precision) + len(unit_precision)
    basis, whitener = orthonormalise(with_ridge(features * weight, precision))
    basis, weight = jnp.pad(basis, ((0, 0), (0, units))), jnp.pad(weight, (0, extra))
    unit_prior = with_ridge(jnp.zeros((units, len(weight) - units)), unit_precision)
    return Regression(weight, basis, whitener, precision, weight, unit_prior).aimed_at(target)


def _add_units(regression: Regression, units: Array) -> tuple[Array, Array, Array]:
    """The units' overlap with the fixed features, and a factoring of the rest of them."""
    units = units * regression.weight
    overlap = units @ regression.basis.T
    return overlap, *orthonormalise(units + regression.unit_prior - overlap @ regression.basis)


@jax.custom_vjp
def misfit(regression: Regression, units: Array) -> Array:
    """-log p(target | units) up to a constant, for activations of shape (units, columns)."""
    return _misfit_and_gradient(regression, units)[0]


def _misfit_and_gradient(regression: Regression, units: Array) -> tuple[Array, Array]:
    _, basis, whitener = _add_units(regression, units)
    explained = basis @ regression.residual
    residual = regression.residual - explained @ basis
    value = residual @ residual / 2 - jnp.log(jnp.diag(whitener)).sum()
    return value, whitener.T @ (basis - explained[:, None] * residual) * regression.weight


# The closed form is several times cheaper than differentiating through the factorisation.
misfit.defvjp(_misfit_and_gradient, lambda gradient, cotangent: (None, cotangent * gradient))


def draw_weights(regression: Regression, units: Array, normal: Array) -> tuple[Array, Array]:
    """The weights, the units' first, from a standard normal for each.

    Also the log volume by which the units' weights stretch their normals.
    """
    explained, output, log_volume = regression.explained, normal[: len(units)], jnp.zeros(())
    if len(units):
        overlap, basis, whitener = _add_units(regression, units)
        output = (basis @ regression.residual + output) @ whitener
        explained -= output @ overlap
        log_volume = jnp.log(jnp.diag(whitener)).sum()
    return jnp.append(output, (explained + normal[len(units) :]) @ regression.whitener), log_volume


def normal_behind(regression: Regression, units: Array, weights: Array) -> Array:
    """The normals from which `draw_weights` would give these weights."""
    explained, output, fixed = regression.explained, weights[: len(units)], weights[len(units) :]
    normal = output
    if len(units):
        overlap, basis, whitener = _add_units(regression, units)
        normal = solve_triangular(whitener.T, output) - basis @ regression.residual
        explained -= output @ overlap
    return jnp.concatenate([normal, solve_triangular(regression.whitener.T, fixed) - explained])


def unexplained(regression: Regression, units: Array, rows: Array) -> Array:
    """What is left of weighted `rows`, (count, columns), once the weights have made up for them."""
    rows -= rows @ regression.basis.T @ regression.basis
    if len(units):
        basis = _add_units(regression, units)[1]
        rows -= rows @ basis.T @ basis
    return rows
