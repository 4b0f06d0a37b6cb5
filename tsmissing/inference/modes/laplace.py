"""The Laplace approximation, over the unknown states and then the weights."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.errors import require_whole
from tsmissing.inference.modes import ascent
from tsmissing.inference.modes.ascent import Climber
from tsmissing.inference.modes.curvature import (
    StateCurvature,
    WeightCurvature,
    error_slopes,
    stiffness,
)
from tsmissing.inference.modes.draws import draw_around, has_gaps
from tsmissing.inference.modes.em import best_of, started
from tsmissing.inference.posterior import Job, Posterior
from tsmissing.inference.runs import Run, Runner, Step
from tsmissing.inference.sampling import require_room
from tsmissing.latent.schedule import Schedule
from tsmissing.latent.stand_in import pull_of_readings
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Data, Structure
from tsmissing.model.weights import log_weight_prior, weight_vector
from tsmissing.numerics.runtime import Precision, require_precision

FIRST_STEPS = 80  # of stochastic EM, which finds the right side of each fold
ROUND, MOST_ROUNDS = 10, 40
SETTLED_GAIN = 1e-3  # nats a round, for each step of the series
MOST_CURVATURE = 400_000_000


@dataclass(frozen=True)
class Laplace:
    """A Gaussian about the most probable weights, with scales and priors set by the evidence.

    This is Nakada, Kurihara and Matsumoto's QAP. Unknown values are integrated out by a Gaussian
    about their own mode. Of `starts` Gauss-Newton searches the one with the most evidence is kept.
    Each of the `draws` takes a network linearised in its weights, and draws the unknown values
    under it.
    """

    starts: int = 4
    draws: int = 600
    precision: Precision | None = None

    def __post_init__(self) -> None:
        require_whole("starts", self.starts, 1)
        require_whole("draws", self.draws, 8)
        require_precision(self.precision)

    def infer(self, job: Job) -> list[Posterior]:
        require_room(job, self.draws)
        with Runner(job, self.precision) as runner:
            runs, settled = most_evident(runner, self.starts)
            evidence = [float(run.chains[0].score) for run in runs]
            posteriors = draw_around(runner, runs, self.draws)
        training = f"the Laplace approximation, the best of {self.starts} starts"
        return [
            posterior._replace(training=training, settled=rests, log_evidence=value)
            for posterior, rests, value in zip(posteriors, settled, evidence, strict=True)
        ]


def most_evident(runner: Runner, starts: int) -> tuple[list[Run], list[bool]]:
    """Each series' best start, and whether it came to rest."""
    job, structure = runner.job, runner.job.structure
    side = len(structure.linear_groups) + (structure.inputs + 1) * (structure.dynamics.hidden + 1)
    side += structure.dynamics.own.size + 4 * structure.order * structure.width * has_gaps(job)
    size = side * job.series[0].guess.size
    require_whole("The curvature's size (StochasticEM has no such limit)", size, 0, MOST_CURVATURE)
    runs = started(runner, starts, FIRST_STEPS, penalty=True)
    for run in runs:
        count = len(run.chains[0].own.momentum.trace)
        gaussian = np.zeros(count), np.zeros((count, count))
        run.chains = [chain._replace(own=gaussian, score=-np.inf) for chain in run.chains]
    return runs, climb(runner, Ascend(has_gaps(job), integrates=True), runs)


def climb(runner: Runner, step: Step, runs: list[Run]) -> list[bool]:
    """Go on until each run's best chain gains no more, dropping the worse half every round."""
    settled = [False] * len(runs)
    for _ in range(MOST_ROUNDS):
        if not (moving := [i for i, rests in enumerate(settled) if not rests]):
            break
        before = [best_of(runs[i]).score for i in moving]
        runner.expect(ROUND, "Climbing")
        runner.advance(step, [runs[i] for i in moving], ROUND)
        for i, old in zip(moving, before, strict=True):
            run = runs[i]
            ranked = sorted(run.chains, key=lambda chain: np.nan_to_num(-chain.score, nan=np.inf))
            run.chains = ranked[: max(len(ranked) // 2, 2)]
            score = ranked[0].score
            settled[i] = bool(np.isfinite(score) and score - old < SETTLED_GAIN * run.data.length)
    for run in runs:
        run.chains = [best_of(run)]
    return settled


@dataclass(frozen=True)
class Ascend:
    """A Gauss-Newton step in the states, and one in the weights that carries the states along.

    If it `integrates`, weights and scales also answer for the volume that they leave the states,
    and scales and precisions for the weights'. Otherwise it climbs the joint density, scales held.
    """

    gaps: bool
    integrates: bool

    def __call__(
        self, structure: Structure, data: Data, schedule: Schedule, warmup: Array, state: Climber
    ) -> Climber:
        joint, line = Joint.of(structure, data, state.params), state.path
        states = StateCurvature.at(joint, line) if self.gaps else None
        weights = WeightCurvature.at(joint, line, states)
        score = joint.log_density(line) + log_weight_prior(structure, state.params)
        path = ascent.step_states(joint, line, states) if states else line
        covariance = states.window_covariance() if states and self.integrates else None

        def variance_from_states(joint: Joint) -> Array:
            """Of each transition's error."""
            if covariance is None:
                return jnp.zeros(())
            slopes = error_slopes(joint, line)
            return ((slopes[:, :, None] * covariance).sum(1) * slopes).sum(1)

        def moved(shift: Array) -> tuple[Joint, Array]:
            carried = states.moved(path, weights.response @ shift) if states else path  # type: ignore[operator]
            return ascent.shifted(joint, shift), carried

        def objective(shift: Array) -> Array:
            new, carried = moved(shift)
            spread = jnp.sum(stiffness(new, line) * variance_from_states(new)) / 2
            return new.log_density(carried) + log_weight_prior(structure, new.params) - spread

        value, direction = ascent.weight_direction(joint, objective, weights, state.damping)
        length = ascent.backtrack(lambda length: objective(length * direction), value)
        new, carried = moved(length * direction)
        params = new.params
        if self.integrates:
            score += weights.log_volume + (states.log_volume if states else 0)
            errors = variance_from_states(joint) + weights.error_variance()

            def log_spread(joint: Joint) -> Array:
                spread = jnp.sum(stiffness(joint, line) * errors)
                if covariance is not None and not structure.measurement.exact:
                    carried = weights.response @ weights.whitener.T  # type: ignore[operator]
                    own = jnp.moveaxis(covariance[: structure.width, : structure.width], -1, 0)
                    own += carried @ carried.mT
                    spread += jnp.sum(pull_of_readings(joint, line).stiffness * own)
                return -spread / 2

            params = ascent.step_scales(new, lambda joint: joint.log_density(carried), log_spread)
            params = params._replace(precision=ascent.best_precisions(new, weights))
        return state._replace(
            sweeps=state.sweeps + 1,
            params=params,
            path=carried,
            damping=ascent.adapted_damping(state.damping, length),
            score=score,
            own=(weight_vector(structure, state.params), weights.whitener),  # at the same point
        )
