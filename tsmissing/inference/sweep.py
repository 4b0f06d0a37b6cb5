"""One Gibbs sweep over everything unknown. Pure, so it jits and vmaps over chains and series."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, random

from tsmissing.inference.hmc import Tuning, adapt
from tsmissing.inference.hyperparameters import update_noise, update_precisions
from tsmissing.inference.weights import update_weights
from tsmissing.latent.schedule import Schedule
from tsmissing.latent.stand_in import Anchors
from tsmissing.latent.update import update_states
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.draws import as_key

ANNEALED_FROM = 0.6  # a standardised noise scale
ANNEALED_SHARE = 0.6  # of the warm-up
LIGHT_TAIL = 5.0


class Chain(NamedTuple):
    key: Any
    sweeps: Any
    params: Params
    path: Any  # (time, states)
    tuning: Tuning  # this and the anchors change only during warm-up
    anchors: Anchors


def sweep(
    structure: Structure, data: Data, schedule: Schedule, warmup: Array, chain: Chain
) -> Chain:
    """Exact once `chain.sweeps` reaches `warmup`; until then it also anneals and tunes."""
    key, states_key, weights_key, precision_key, noise_key = random.split(as_key(chain.key), 5)
    progress = jnp.where(chain.sweeps < warmup, chain.sweeps / jnp.maximum(warmup, 1), 1.0)

    def while_warming(new: Any, old: Any) -> Any:
        return jax.tree.map(lambda a, b: jnp.where(progress < 1, a, b), new, old)

    anchors = while_warming(Anchors.along(structure, chain.path, data.length), chain.anchors)
    joint = Joint.of(structure, data, _annealed(chain.params, progress))
    path, variance = update_states(states_key, joint, schedule, anchors, chain.sweeps, chain.path)

    params, tuning = chain.params, chain.tuning
    if params.linear.size:
        params, moved = update_weights(weights_key, joint, path, variance, tuning)
        params = update_precisions(precision_key, structure, params)
        params = params._replace(noise_scale=chain.params.noise_scale, tail=chain.params.tail)
        tuning = while_warming(adapt(tuning, moved, progress), tuning) if moved else tuning
    params = update_noise(noise_key, Joint.of(structure, data, params), path)
    return Chain(random.key_data(key), chain.sweeps + 1, params, path, tuning, anchors)


def _annealed(params: Params, progress: Array) -> Params:
    """Wide, light-tailed noise that narrows slowly.

    Every gap then finds its place before f can bend to a wrong one or call it an outlier.
    """
    left = jnp.maximum(1 - progress / ANNEALED_SHARE, 0)
    return params._replace(
        noise_scale=jnp.maximum(params.noise_scale, ANNEALED_FROM * left**2),
        tail=jnp.where(left > 0, LIGHT_TAIL, params.tail),
    )
