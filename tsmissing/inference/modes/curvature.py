"""Gauss-Newton curvature: of the states, and of the weights once the states have given way."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.latent.stand_in import pull_of_readings
from tsmissing.model import transition
from tsmissing.model.joint import Joint
from tsmissing.model.weights import prior_precision, weight_vector, with_weights
from tsmissing.numerics.linalg import orthonormalise, with_ridge
from tsmissing.numerics.tridiagonal import SMALLEST_BLOCK, Root, blocks, place


def stiffness(joint: Joint, path: Array) -> Array:
    """Of each transition, (components, time): that of the Gaussian with the same peak.

    An unseen step then integrates to one, whatever the shape of its noise.
    """
    structure, noise = joint.structure, joint.structure.noise
    variance = joint.moments(transition.windows(path, structure.taps), joint.times)[1]
    peak = noise.log_prob(jnp.full(structure.states, noise.centre), joint.params.tail)
    shape = jnp.append(jnp.ones(structure.covariates), 2 * jnp.pi * jnp.exp(2 * peak))
    return (
        (joint.times < joint.data.length) * jnp.where(joint.modelled, shape[:, None], 1) / variance
    )


def error_slopes(joint: Joint, path: Array) -> Array:
    """Of each transition's error in the cells of its window: (components, cells, time)."""
    window = transition.windows(path, joint.structure.taps)
    errors, pull_back = jax.vjp(lambda w: w[0] - joint.moments(w, joint.times)[0], window)
    each_component = jnp.eye(len(errors))[..., None] * jnp.ones_like(errors)
    return _finite(jax.vmap(pull_back)(each_component)[0].reshape(len(errors), -1, len(path)))


class StateCurvature(NamedTuple):
    """Of the log density in the unknown cells. Known ones have a row of the identity."""

    free: Array  # (time, components)
    gradient: Array  # (time, components), zero where a bound blocks it
    bounds: tuple[Array, Array]
    slopes: Array  # (components, cells of a window, time), zero at known cells
    cells: Array  # (cells of a window, time)
    root: Root

    @classmethod
    def at(cls, joint: Joint, path: Array) -> "StateCurvature":
        structure, free, width = joint.structure, joint.data.unknown, joint.structure.width
        window = transition.windows(path, structure.taps)
        laws = [group.law(window, joint.times) for group in joint.groups]
        low, high = (
            jnp.vstack([jnp.broadcast_to(getattr(law, end), law.intercept.shape) for law in laws]).T
            for end in ("low", "high")
        )
        gradient = free * _finite(jax.grad(joint.log_density)(path))
        blocked = jnp.where(gradient > 0, path >= high, path <= low)

        lags = np.array([0, *structure.taps])[:, None, None]
        cells = ((joint.times - lags) * width + np.arange(width)[:, None]).reshape(-1, len(path))
        moves, cells = transition.windows(free, structure.taps), jnp.maximum(cells, 0)
        slopes = error_slopes(joint, path) * moves.reshape(cells.shape)
        entries = jnp.einsum("iat,ibt,it->abt", slopes, slopes, stiffness(joint, path))
        if not structure.measurement.exact:
            read = pull_of_readings(joint, path).stiffness * free[:, None] * free[..., None]
            entries = entries.at[:width, :width].add(jnp.moveaxis(read, 0, -1))
        # Against a bound the density falls exponentially; a Gaussian of the same mass stands in.
        diagonal = jnp.where(free, blocked * 2 * jnp.pi * gradient**2, 1).ravel()

        size = max(SMALLEST_BLOCK, (structure.order + 1) * width - 1)
        within = blocks(diagonal, size, fill=1)[:, None] * np.eye(size)
        a, b = np.tril_indices(len(cells))
        band = jnp.zeros(2 * within.size).at[_places(cells, size)[a, b]].add(entries[a, b])
        band = band.reshape(-1, size, 2 * size)
        root = Root.of(band[..., :size], band[..., size:] + within)
        return cls(free, gradient * ~blocked, (low, high), slopes, cells, root)

    def moved(self, path: Array, change: Array) -> Array:
        moved = path + change
        inside = (moved >= self.bounds[0]) & (moved <= self.bounds[1])
        return jnp.where(inside, moved, jnp.clip(moved, *self.bounds))

    def newton_step(self) -> Array:
        return self.root.solve(self.gradient.reshape(-1, 1)).reshape(self.free.shape)

    def window_covariance(self) -> Array:
        """(cells of a window, the same, time)."""
        covariance = self.root.inverse_band().ravel()[_places(self.cells, self.root.carry.shape[1])]
        free = self.free.ravel()[self.cells]
        return covariance * free * free[:, None]

    @property
    def log_volume(self) -> Array:
        return self.free.sum() * np.log(2 * np.pi) / 2 - self.root.log_det


class WeightCurvature(NamedTuple):
    """Of the log posterior in the weights. The last axis of each field runs over them."""

    errors: Array  # (components, time, weights): how each transition's error changes
    response: Array | None  # (time, components, weights): how the states' mode does
    whitener: Array  # covariance = whitener.T @ whitener

    @classmethod
    def at(
        cls, joint: Joint, path: Array, states: StateCurvature | None, share: Array | float = 1
    ) -> "WeightCurvature":
        """The series counts as a `share` of the whole."""
        errors, weight = -_mean_jacobian(joint, path), stiffness(joint, path)[..., None]
        count, response, rows = errors.shape[-1], None, []
        if states is not None:
            slopes = states.slopes[..., None]
            force = jnp.zeros((path.size, count))
            force = force.at[states.cells].add((slopes * (weight * errors)[:, None]).sum(0))
            response = -states.root.solve(force)
            errors += (slopes * response[states.cells]).sum(1)
            response = response.reshape(*path.shape, count)
            if not joint.structure.measurement.exact:
                rows.append(
                    jnp.einsum("vct,tcw->vtw", pull_of_readings(joint, path).root, response)
                )
        stacked = jnp.vstack([errors * jnp.sqrt(weight), *rows]) / jnp.sqrt(share)
        precision = prior_precision(joint.structure, joint.params)
        stacked = with_ridge(jax.lax.collapse(stacked, 0, 2).T, precision)
        return cls(errors, response, orthonormalise(stacked)[1] if count else jnp.zeros((0, 0)))

    def divide(self, gradient: Array, damping: Array) -> Array:
        """By the curvature plus a diagonal `damping`."""
        if not len(gradient):
            return gradient
        rows = with_ridge(self.whitener * jnp.sqrt(damping), jnp.ones_like(gradient))
        whitener = orthonormalise(rows)[1] @ self.whitener
        return whitener @ gradient @ whitener

    def error_variance(self) -> Array:
        return jnp.sum((self.errors @ self.whitener.T) ** 2, -1)

    @property
    def log_volume(self) -> Array:
        return jnp.sum(np.log(2 * np.pi) / 2 + jnp.log(jnp.diag(self.whitener)))


def _mean_jacobian(joint: Joint, path: Array) -> Array:
    structure, data, params = joint.structure, joint.data, joint.params

    def mean(vector: Array, window: Array, calendar: Array) -> Array:
        new, window = with_weights(structure, params, vector), window[..., None]
        parts = [transition.of_covariates] * bool(structure.covariates) + [transition.of_states]
        groups = zip(
            (part(structure, data, new, window) for part in parts), joint.groups, strict=True
        )
        means = [law.intercept + law.coupling @ window[0, g.columns] for law, g in groups]
        return (
            jnp.vstack(means)[:, 0]
            + transition.calendar_terms(structure, new, calendar[:, None])[0]
        )

    arguments = weight_vector(structure, params), transition.windows(path, structure.taps)
    jacobian = jax.vmap(jax.jacrev(mean), (None, -1, -1), 1)(*arguments, data.calendar)
    return jnp.where(joint.modelled[:, None], _finite(jacobian), 0)


def _places(cells: Array, size: int) -> Array:
    return place(jnp.maximum(cells, cells[:, None]), jnp.minimum(cells, cells[:, None]), size)


def _finite(values: Array) -> Array:
    return jnp.where(jnp.isfinite(values), values, 0)
