"""The prior widths of season and drift, drawn with all the linear weights integrated out.

Such groups hold many weights that the data hardly touch. Given those, a width can barely move.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.model.structure import Structure
from tsmissing.numerics.linalg import cholesky
from tsmissing.numerics.runtime import each

SMALLEST_STRIDE, LARGEST_STRIDE = 0.5, 3.0  # in a log precision


def collapsed_groups(structure: Structure) -> np.ndarray:
    names = set(structure.calendar_groups) - {"baseline"}
    return np.array(sorted(map(structure.group, names)), int)


def redraw_widths(
    key: Array, structure: Structure, precision: Array, whitener: Array, explained: Array
) -> tuple[Array, Array]:
    """Return new precisions, and for each state the root of its regression's curvature under them.

    That root, like `explained`, is in the coordinates that `whitener` gave under the old
    precisions. Both have a first axis over the states.
    """
    groups, size = collapsed_groups(structure), explained.shape[1]
    members = [np.flatnonzero(structure.linear_groups == group) for group in groups]
    shape, rate = np.array([(p.shape, p.rate) for p in structure.group_priors])[groups].T
    shape = shape + structure.states * np.array([len(own) for own in members]) / 2
    shares = jnp.stack([whitener[..., own] @ whitener[..., own].mT for own in members])

    def factor(curvature: Array, explained: Array) -> tuple[Array, Array]:
        # Bordering the matrix makes its factor hold the solved vector too.
        corner = jnp.full((1, 1), jnp.finfo(explained.dtype).max / 4)
        root = cholesky(jnp.block([[curvature, explained[:, None]], [explained[None], corner]]))
        fit = root[-1, :-1] @ root[-1, :-1] / 2 - jnp.log(jnp.diag(root)[:-1]).sum()
        return root[:-1, :-1], fit

    def propose(state: tuple, inputs: tuple) -> tuple[tuple, Array]:
        curvature, _, fit = state
        share, old, shape, rate, stride, threshold = inputs
        new = old * jnp.exp(stride)
        trial = curvature + (new - old) * share
        roots, fits = each(factor, trial, explained)
        accepted = fits.sum() - fit + shape * stride - rate * (new - old) > threshold
        state = lax.cond(accepted, lambda: (trial, roots, fits.sum()), lambda: state)
        return state, jnp.where(accepted, new, old)

    size_key, normal_key, accept_key = random.split(key, 3)
    strides = random.uniform(size_key, groups.shape, minval=SMALLEST_STRIDE, maxval=LARGEST_STRIDE)
    strides *= jnp.sign(random.normal(normal_key, groups.shape))
    thresholds = -random.exponential(accept_key, groups.shape)
    eye = jnp.broadcast_to(jnp.eye(size), whitener.shape)
    inputs = shares, precision[groups], jnp.asarray(shape), jnp.asarray(rate), strides, thresholds
    (_, roots, _), drawn = lax.scan(propose, (eye, eye, jnp.sum(explained**2) / 2), inputs)
    return precision.at[groups].set(drawn), roots
