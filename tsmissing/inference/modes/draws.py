"""Drawing the states once the weights have been found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, random

from tsmissing.inference.gibbs.sweep import annealed
from tsmissing.inference.modes.ascent import Climber
from tsmissing.inference.posterior import Job, Posterior
from tsmissing.inference.runs import Run, Runner
from tsmissing.inference.sampling import draw_until_mixed
from tsmissing.latent.schedule import Schedule
from tsmissing.latent.update import needs_crowd, update_states
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Data, Params, Structure, Tangent
from tsmissing.model.weights import with_weights
from tsmissing.numerics.runtime import seeded

CHAINS = 2
WARMUP, LATENT_WARMUP = 20, 60
BUDGET = 8


def has_gaps(job: Job) -> bool:
    """Complete series spare the compiler everything that deals with unknown values."""
    return any(data.unknown.any() for data in job.series)


def warmup_of(job: Job) -> int:
    return LATENT_WARMUP if job.structure.latent else WARMUP


def with_drawn_states(joint: Joint, schedule: Schedule, state: Climber, follow: Any) -> Climber:
    """One sweep. It is exact unless the guide is made to `follow` the path."""
    key, state = state.keyed()
    guide = jnp.where(follow, state.path, state.guide)
    steering = schedule, guide, state.sweeps, needs_crowd(joint, guide)
    path = update_states(key, joint, *steering, state.path)[1]
    return state._replace(path=path, guide=guide)


@dataclass(frozen=True)
class Redraw:
    """Weights from a Gaussian, if the state's `own` is its mean and root; then the states."""

    gaps: bool

    def __call__(
        self, structure: Structure, data: Data, schedule: Schedule, warmup: Array, state: Climber
    ) -> Climber:
        if state.own is not None:
            (mode, root), (key, state) = state.own, state.keyed()
            params = with_weights(
                structure, state.params, mode + random.normal(key, mode.shape) @ root
            )
            about = with_weights(structure, params, mode)
            if params.tangent is not None:  # a user's equations are kept as they are
                own = about.own if len(structure.own_groups) else params.own
                params = params._replace(tangent=Tangent(about.hidden, about.output, own))
            state = state._replace(params=params)
        if self.gaps:
            tuning = state.sweeps < warmup
            progress = jnp.where(tuning, state.sweeps / jnp.maximum(warmup, 1), 1.0)
            joint = Joint.of(structure, data, annealed(state.params, progress))
            state = with_drawn_states(joint, schedule, state, tuning)
        return state._replace(sweeps=state.sweeps + 1)


def draw_around(runner: Runner, runs: Sequence[Run], draws: int) -> list[Posterior]:
    """Draw for the one chain that is left in each run."""
    job = runner.job
    for run in runs:
        best = run.chains[0]._replace(sweeps=np.int32(0))
        if best.own is not None and (best.params.hidden.size or len(job.structure.own_groups)):
            best = best._replace(params=_linearised(best.params))
        run.chains = [best._replace(key=seeded(job.seed, i, 1)) for i in range(CHAINS)]
    step = Redraw(has_gaps(job))
    return draw_until_mixed(runner, step, runs, warmup_of(job), -(-draws // CHAINS), BUDGET)


def _linearised(params: Params) -> Params:
    return params._replace(tangent=Tangent(params.hidden, params.output, params.own))
