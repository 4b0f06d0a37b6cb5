"""Gibbs updates of single unknown values, each given its Markov blanket."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.latent.schedule import Sites
from tsmissing.model.joint import Joint
from tsmissing.numerics.draws import lattice_gibbs


def update_sites(key: Array, joint: Joint, sites: Sites, path: Array) -> Array:
    """Redraw every unknown value once, a batch of mutually independent ones at a time."""
    states = joint.structure.states
    taps = np.array(joint.structure.taps)
    ahead = np.append(0, taps)  # a value appears in its own transition and in these later ones

    def update_batch(index: Array, path: Array) -> Array:
        cells = sites.cells[index]
        t = cells // states + ahead[:, None]
        # Each factor's state and past: (1 + taps, states, candidates, factors, sites).
        read = (t - ahead[:, None, None])[:, None] * states + np.arange(states)[:, None, None]
        read = read[:, :, None]
        values = path.ravel().at[read].get(mode="clip")

        def log_blanket(candidates: Array) -> Array:
            trial = jnp.where(read == cells, candidates[:, None], values)
            transitions = joint.log_transition(trial[0], trial[1:], t[None]).sum(1)
            return transitions + joint.log_measurement(candidates, cells[None])

        scale = joint.scale(t[0])[cells % states, jnp.arange(len(cells))]
        spacing = (scale / 8, scale)
        drawn = lattice_gibbs(random.fold_in(key, index), log_blanket, path.ravel()[cells], spacing)
        return path.ravel().at[cells].set(drawn, mode="drop").reshape(path.shape)

    return lax.fori_loop(0, sites.count, update_batch, path)
