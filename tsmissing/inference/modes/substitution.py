"""The most likely values in place of the unknown ones."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.errors import require_whole
from tsmissing.inference.conditioning import Conditioned, condition
from tsmissing.inference.modes.ascent import Climber, step_states
from tsmissing.inference.modes.curvature import StateCurvature
from tsmissing.inference.modes.draws import has_gaps, with_drawn_states
from tsmissing.inference.modes.laplace import Ascend, climb, most_evident
from tsmissing.inference.posterior import Job, Posterior
from tsmissing.inference.runs import Run, Runner
from tsmissing.latent.schedule import Schedule
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.runtime import Precision, require_precision, seeded, select

TREND_DRAWS = 1024
COOLING_SWEEPS = 40
COLDEST = 0.15  # times the noise scales


@dataclass(frozen=True)
class Substitution:
    """Weights and unknown values at their joint mode, and forecasts that are one path.

    Maximised too, the process noise would vanish. So scales that the model does not give are held
    at those of `Laplace`, from the best of `starts`.
    """

    starts: int = 4
    precision: Precision | None = None

    def __post_init__(self) -> None:
        require_whole("starts", self.starts, 1)
        require_precision(self.precision)

    def infer(self, job: Job) -> list[Posterior]:
        with Runner(job, self.precision) as runner:
            runs, scaled = most_evident(runner, self.starts)
            if has_gaps(job):
                _cool(runner, runs)
            for run in runs:
                run.chains = [run.chains[0]._replace(score=-np.inf)]
            settled = climb(runner, Ascend(has_gaps(job), integrates=False), runs)
        return [
            Posterior(
                select(best.params, np.s_[None, None]),
                best.path[run.data.unknown][None, None],
                checks={},
                sweeps=int(best.sweeps),
                precision=runner.precision,
                training="substitution of the most likely values",
                settled=all(rests),
                substitutes=True,
            )
            for run, *rests in zip(runs, scaled, settled, strict=True)
            for best in run.chains
        ]


def substitute(
    structure: Structure,
    data: Data,
    params: Params,
    draws: int,
    seed: int,
    precision: Precision,
    whole: bool,
) -> Conditioned:
    """As `condition`, but every draw holds the most likely states, and a trend's mean."""
    drawn = condition(structure, data, params, TREND_DRAWS, seed, precision, whole)
    own = select(drawn.params, 0)._replace(linear=drawn.params.linear.mean(0))
    path = data.guess.copy()
    path[data.unknown] = drawn.states[0]
    runs = [
        Run.of(
            structure,
            data,
            [Climber(seeded(seed), np.int32(0), own, path, path, 0.0, -np.inf, None)],
        )
    ]
    with Runner(Job(structure, [data]), precision) as runner:
        _cool(runner, runs)
        settled = climb(runner, _step_states, runs)
    found = select((own, runs[0].chains[0].path[data.unknown]), None)
    return Conditioned(*select(found, np.zeros(draws, int)), settled[0])  # type: ignore[call-arg]


def _cool(runner: Runner, runs: list[Run]) -> None:
    """Sweep under ever smaller noise, so that each gap ends near its highest mode."""
    runner.expect(COOLING_SWEEPS, "Cooling")
    runner.advance(_cooled_sweep, runs, COOLING_SWEEPS)


def _cooled_sweep(
    structure: Structure, data: Data, schedule: Schedule, warmup: Array, state: Climber
) -> Climber:
    params, factor = state.params, COLDEST ** (1 - (warmup - state.sweeps) / COOLING_SWEEPS)
    factor = jnp.where(structure.measurement.counts, 1, factor)  # counts cannot be made sharper
    params = params._replace(
        noise_scale=factor * params.noise_scale, measurement_scale=factor * params.measurement_scale
    )
    state = with_drawn_states(Joint.of(structure, data, params), schedule, state, follow=True)
    return state._replace(sweeps=state.sweeps + 1)


def _step_states(
    structure: Structure, data: Data, schedule: Schedule, warmup: Array, state: Climber
) -> Climber:
    joint = Joint.of(structure, data, state.params)
    path = step_states(joint, state.path, StateCurvature.at(joint, state.path))
    return state._replace(sweeps=state.sweeps + 1, path=path, score=joint.log_density(path))
