"""Gibbs updates of single unknown states, each given its Markov blanket."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.latent.schedule import Sites
from tsmissing.model.joint import Joint
from tsmissing.numerics.draws import lattice_gibbs


def update_sites(key: Array, joint: Joint, sites: Sites, path: Array) -> Array:
    """Redraw every unknown state once, a batch of mutually independent ones at a time."""
    structure, width = joint.structure, joint.structure.width
    ahead = np.array([0, *structure.taps])  # a value appears in the transitions this far ahead

    def update_batch(index: Array, path: Array) -> Array:
        cells = sites.cells[index]
        t = cells // width + ahead[:, None]
        # Each factor's window: (1 + taps, components, candidates, factors, sites).
        read = (t - ahead[:, None, None])[:, None] * width + np.arange(width)[:, None, None]
        read = read[:, :, None]
        values = path.ravel().at[read].get(mode="clip")

        def log_blanket(candidates: Array) -> Array:
            trial = jnp.where(read == cells, candidates[:, None], values)
            transitions = joint.log_transition(trial, t[None]).sum(1)
            return transitions + joint.log_measurement(trial[0, :, :, 0], t[:1])

        scales = joint.state_law(values[:, :, 0, 0], t[0]).scale
        scale = scales[cells % width - structure.covariates, jnp.arange(len(cells))]
        spacing = (scale / 8, scale)
        drawn = lattice_gibbs(random.fold_in(key, index), log_blanket, path.ravel()[cells], spacing)
        return path.ravel().at[cells].set(drawn, mode="drop").reshape(path.shape)

    return lax.fori_loop(0, sites.count, update_batch, path)
