"""One pass over all unknown values, for given parameters."""

from dataclasses import replace
from functools import partial

import jax.numpy as jnp
from jax import Array, lax, random

from tsmissing.latent.blocks import update_blocks
from tsmissing.latent.schedule import LAYOUTS, Schedule
from tsmissing.latent.single_site import update_sites
from tsmissing.latent.stand_in import linearise
from tsmissing.model.joint import Joint
from tsmissing.numerics.runtime import select

PARTICLES = 8
CROWD = 128  # under little process noise, few particles find a second explanation of a fold
FOLDING = 4.0  # the crowd runs when what a line leaves of f is this many times the noise variance
SITES_EVERY = 6  # blocks do most of the work, and single sites cost as much


def update_states(
    key: Array,
    joint: Joint,
    schedule: Schedule,
    anchor: Array,
    turn: Array,
    crowded: Array,
    path: Array,
) -> tuple[Joint, Array]:
    """Return the joint density given a fresh variance for each step, and a new path.

    Single sites see heavy tails whole, so they can move an outlier to another step. The variances
    are drawn next, and everything that conditions on them follows.
    """
    sites_key, variance_key, blocks_key, crowd_key = random.split(key, 4)
    sites = schedule.sites._replace(count=schedule.sites.count * (turn % SITES_EVERY == 0))
    path = update_sites(sites_key, joint, sites, path)
    if joint.structure.noise.learns_tail:
        z = jnp.nan_to_num(jnp.divide(*joint.shocks(path)))
        relative = joint.structure.noise.variance_given(variance_key, z, joint.params.tail[:, None])
        joint = replace(joint, relative=jnp.where(joint.modelled, relative, 1).T)
    layout = select(schedule.layouts, turn % LAYOUTS)
    blocks = partial(update_blocks, joint=joint, anchor=anchor)
    if joint.structure.is_linear or not joint.structure.latent:
        return joint, blocks(blocks_key, layout, path, PARTICLES, locally=turn % 2 == 0)

    path = blocks(blocks_key, layout, path, PARTICLES, locally=crowded | (turn % 2 == 0))
    short = select(schedule.layouts, 2 * turn % LAYOUTS)
    crowd = partial(blocks, crowd_key, short, particles=CROWD, locally=False)
    return joint, lax.cond(crowded, crowd, lambda path: path, path)


def needs_crowd(joint: Joint, anchor: Array) -> Array:
    """Whether f bends far more than the noise can bridge."""
    blunt, sharp = (linearise(joint, anchor, locally).variance for locally in (False, True))
    return jnp.log(blunt / sharp).mean() > jnp.log(FOLDING)
