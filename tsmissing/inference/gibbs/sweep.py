"""One Gibbs sweep over everything unknown. Pure, so it jits and vmaps over chains and series."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random

from tsmissing.inference.gibbs import together
from tsmissing.inference.gibbs.anchor import Anchor
from tsmissing.inference.gibbs.covariates import update_covariate_model
from tsmissing.inference.gibbs.hmc import Tuning, adapt
from tsmissing.inference.gibbs.hyperparameters import update_noise, update_precisions
from tsmissing.inference.gibbs.plain import move_plainly
from tsmissing.inference.gibbs.rescale import adapt_blur, rescale
from tsmissing.inference.gibbs.weights import update_weights
from tsmissing.latent.schedule import Schedule
from tsmissing.latent.update import needs_crowd, update_states
from tsmissing.model.joint import Joint
from tsmissing.model.prior import is_learned
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.draws import as_key

ANNEALED_FROM = 0.6  # a standardised noise scale
ANNEALED_SHARE = 0.6  # of the warm-up
ANCHORED_SHARE = 0.8  # step sizes then adapt to an anchor that no longer follows
LIGHT_TAIL = 5.0


class Tuned(NamedTuple):
    """All that changes only during warm-up."""

    guide: Any  # a path, along which particles are guided
    hidden: Tuning
    together: Tuning
    anchor: Anchor
    blur: Any


class Chain(NamedTuple):
    key: Any
    sweeps: Any
    params: Params
    path: Any  # (time, components)
    tuned: Tuned


@dataclass(frozen=True)
class Sweep:
    """`sweep` with its setting, in a form that can key a compilation."""

    leapfrog: int | None

    def __call__(self, *arguments: Any) -> Chain:
        return sweep(*arguments, leapfrog=self.leapfrog)  # type: ignore[misc]


def sweep(
    structure: Structure,
    data: Data,
    schedule: Schedule,
    warmup: Array,
    chain: Chain,
    leapfrog: int | None = None,
) -> Chain:
    """Exact once `chain.sweeps` reaches `warmup`; until then it also anneals and tunes."""
    keys = iter(random.split(as_key(chain.key), 8))
    progress = jnp.where(chain.sweeps < warmup, chain.sweeps / jnp.maximum(warmup, 1), 1.0)
    tuned, joint = chain.tuned, Joint.of(structure, data, annealed(chain.params, progress))

    def tune(until: float = 1, **changes: Any) -> Tuned:
        new = tuned._replace(**changes)
        return jax.tree.map(lambda a, b: jnp.where(progress < until, a, b), new, tuned)

    tuned = tune(guide=chain.path)
    steering = schedule, tuned.guide, chain.sweeps, needs_crowd(joint, tuned.guide)
    joint, path = update_states(next(keys), joint, *steering, chain.path)

    if leapfrog and (structure.regresses or structure.dynamics.own.size):
        params, plain = move_plainly(next(keys), joint, path, tuned.hidden, leapfrog)
        joint, tuned = joint.under(params), tune(hidden=adapt(tuned.hidden, plain, progress))
    elif structure.regresses and structure.noise.mixture:
        params, moved = update_weights(next(keys), joint, path, tuned.hidden)
        joint = joint.under(params)
        tuned = tune(hidden=adapt(tuned.hidden, moved, progress)) if moved else tuned
    tuned = tune(ANCHORED_SHARE, anchor=tuned.anchor.following(joint, path, chain.sweeps))
    if together.is_needed(structure) and not leapfrog:
        arguments = joint, path, tuned.anchor, tuned.together
        params, path, moved = together.move_together(next(keys), *arguments)
        joint, tuned = joint.under(params), tune(together=adapt(tuned.together, moved, progress))
    if structure.latent and structure.noise.mixture:
        params, path, acceptance = rescale(next(keys), joint, path, tuned.blur, tuned.anchor.params)
        joint, tuned = joint.under(params), tune(blur=adapt_blur(tuned.blur, acceptance, progress))
    if structure.covariates:
        joint = joint.under(update_covariate_model(next(keys), joint, path))

    learned = np.array([is_learned(scale) for scale in structure.noise.scale])
    scale = jnp.where(learned, joint.params.noise_scale, chain.params.noise_scale)
    params = joint.params._replace(noise_scale=scale, tail=chain.params.tail)
    params = update_precisions(next(keys), structure, params)
    params = update_noise(next(keys), Joint.of(structure, data, params), path)
    return Chain(random.key_data(next(keys)), chain.sweeps + 1, params, path, tuned)


def annealed(params: Params, progress: Array) -> Params:
    """Wide, light-tailed noise that narrows slowly.

    Every gap then finds its place before f can bend to a wrong one or call it an outlier.
    """
    left = jnp.maximum(1 - progress / ANNEALED_SHARE, 0)
    return params._replace(
        noise_scale=jnp.maximum(params.noise_scale, ANNEALED_FROM * left**2),
        tail=jnp.where(left > 0, LIGHT_TAIL, params.tail),
    )
