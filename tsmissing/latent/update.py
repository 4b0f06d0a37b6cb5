"""One pass over all unknown states, for given parameters."""

import jax.numpy as jnp
from jax import Array, random

from tsmissing.latent.blocks import update_blocks
from tsmissing.latent.schedule import LAYOUTS, Schedule
from tsmissing.latent.single_site import update_sites
from tsmissing.latent.stand_in import Anchors, linearise
from tsmissing.model.joint import Joint
from tsmissing.numerics.runtime import select

SITES_EVERY = 6  # blocks do most of the work, and single sites cost as much


def update_states(
    key: Array, joint: Joint, schedule: Schedule, anchors: Anchors, turn: Array, path: Array
) -> tuple[Array, Array]:
    """Return a new path, and each step's noise variance, given which the model is Gaussian.

    Single sites see heavy tails whole, so they can move an outlier to another step. The variances
    are drawn next, and everything that conditions on them follows.
    """
    sites_key, variance_key, blocks_key = random.split(key, 3)
    sites = schedule.sites._replace(count=schedule.sites.count * (turn % SITES_EVERY == 0))
    path = update_sites(sites_key, joint, sites, path)
    scale = joint.scale(joint.times).T
    z = jnp.nan_to_num(joint.residuals(path) / scale)
    relative = joint.structure.noise.variance_given(variance_key, z, joint.params.tail[None])
    variance = scale**2 * jnp.where(joint.modelled[:, None], relative, 1)
    layout = select(schedule.layouts, turn % LAYOUTS)
    stand_in = linearise(joint, anchors, locally=turn % 2 == 0)
    return update_blocks(blocks_key, joint, stand_in, layout, variance, path), variance
