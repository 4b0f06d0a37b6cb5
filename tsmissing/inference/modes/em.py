"""Stochastic EM: the complete-data gradient, at states drawn from their posterior."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from tsmissing.errors import require_whole
from tsmissing.inference.gibbs.sweep import ANNEALED_SHARE, annealed
from tsmissing.inference.modes import ascent
from tsmissing.inference.modes.ascent import Climber
from tsmissing.inference.modes.curvature import WeightCurvature, stiffness
from tsmissing.inference.modes.draws import (
    Redraw,
    draw_around,
    has_gaps,
    warmup_of,
    with_drawn_states,
)
from tsmissing.inference.modes.minibatch import BATCH_STEPS, minibatch
from tsmissing.inference.posterior import Job, Posterior
from tsmissing.inference.runs import Run, Runner
from tsmissing.inference.sampling import require_room
from tsmissing.inference.starts import starting_params, starting_path
from tsmissing.latent.schedule import Schedule
from tsmissing.latent.stand_in import pull_of_readings
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Data, Structure
from tsmissing.model.weights import log_weight_prior, weight_groups
from tsmissing.numerics.runtime import Precision, require_precision, seeded

MOMENTUM = optax.trace(0.5)
SLOWING_STEPS = 30  # at the end of a round, over which the learning rate falls to nothing
GUIDE_EVERY = 8
LOOSE_PRECISION, NO_PENALTY = 0.5, 1e-3
STEPS_A_BATCH = 10
MOST_ROUNDS = 12
SETTLED_DRIFT = 0.02  # of a scale over a round, beside its standard error
FEWEST_DRAWS, KEPT_VALUES = 300, 20_000_000


class Course(NamedTuple):
    momentum: Any
    annealing: Any  # steps in the first round
    last: Any  # the step at which this round ends
    share: Any  # of the series that the data hold


@dataclass(frozen=True)
class StochasticEM:
    """One set of weights, trained with the Monte Carlo gradient of the likelihood.

    Each step draws the unknown values and follows the complete-data gradient, divided by its
    Gauss-Newton curvature, with momentum. Long series are taken in minibatches of windows. The best
    of `starts` is kept. After `steps`, training goes on while the noise scales still drift.

    With `penalty` the weights keep their prior, whose widths the evidence sets; without it this is
    plain maximum likelihood. Error bars leave out the weights' uncertainty. `draws` of the unknown
    values are kept: 600, or 300 for a very long series.
    """

    steps: int = 150
    starts: int = 2
    penalty: bool = True
    draws: int | None = None
    precision: Precision | None = None

    def __post_init__(self) -> None:
        require_whole("steps", self.steps, 10)
        require_whole("starts", self.starts, 1)
        require_whole("draws", 8 if self.draws is None else self.draws, 8)
        require_precision(self.precision)

    def infer(self, job: Job) -> list[Posterior]:
        unknown = max(int(data.unknown.sum()) for data in job.series)
        draws = self.draws or FEWEST_DRAWS * (1 + (unknown * FEWEST_DRAWS < KEPT_VALUES))
        require_room(job, draws)
        with Runner(job, self.precision) as runner:
            runs = started(runner, self.starts, self.steps, self.penalty)
            moving = list(runs)
            for _ in range(MOST_ROUNDS):
                before = [_log_scales(run) for run in moving]
                train(runner, moving, max(self.steps // 3, SLOWING_STEPS), self.penalty)
                pairs = zip(moving, before, strict=True)
                if not (moving := [run for run, old in pairs if _drifts(run, old)]):
                    break
            steps = [int(run.chains[0].sweeps) for run in runs]
            for run in runs:
                run.chains = [best_of(run)._replace(own=None)]
            posteriors = draw_around(runner, runs, draws)
        return [
            posterior._replace(
                training=f"stochastic EM, {count:,} steps from each of {self.starts} starts",
                settled=not any(run is other for other in moving),
            )
            for posterior, run, count in zip(posteriors, runs, steps, strict=True)
        ]


def started(runner: Runner, starts: int, steps: int, penalty: bool) -> list[Run]:
    """Dispersed starts on each series, after a first, annealed round of training."""
    job, structure = runner.job, runner.job.structure

    def start(data: Data, index: int) -> Climber:
        rng = np.random.default_rng([job.seed, index])
        path, params = starting_path(rng, structure, data), starting_params(rng, structure, data)
        precision = np.full_like(params.precision, LOOSE_PRECISION if penalty else NO_PENALTY)
        momentum = optax.TraceState(np.zeros(len(weight_groups(structure, params))))
        course = Course(momentum, np.int32(steps), np.int32(0), 1.0)
        params = params._replace(precision=precision)
        return Climber(seeded(job.seed, index), np.int32(0), params, path, path, 100.0, 0.0, course)

    runs = [Run.of(structure, d, [start(d, i) for i in range(starts)]) for d in job.series]
    train(runner, runs, steps, penalty)
    return runs


def train(runner: Runner, runs: list[Run], steps: int, penalty: bool) -> None:
    """One round, at whose end the learning rate has fallen to nothing."""
    job, step = runner.job, Learn(has_gaps(runner.job), penalty)
    for run in runs:
        last = np.int32(run.chains[0].sweeps + steps)
        run.chains = [c._replace(own=c.own._replace(last=last)) for c in run.chains]
    if len(job.series[0].guess) <= 2 * BATCH_STEPS:
        runner.expect(steps, "Training")
        runner.advance(step, runs, steps)
        return
    batches = [len(b) for b in np.array_split(range(steps), -(-steps // STEPS_A_BATCH))]
    runner.expect(steps + len(batches) * warmup_of(job), "Training")
    for count in batches:
        parts = _on_minibatches(runner, runs)
        runner.advance(step, parts, count)
        for run, part in zip(runs, parts, strict=True):
            pairs = zip(part.chains, run.chains, strict=True)
            run.chains = [new._replace(path=old.path, guide=old.guide) for new, old in pairs]


def best_of(run: Run) -> Climber:
    return max(run.chains, key=lambda chain: np.nan_to_num(chain.score, nan=-np.inf))


@dataclass(frozen=True)
class Learn:
    gaps: bool
    penalty: bool

    def __call__(
        self, structure: Structure, data: Data, schedule: Schedule, warmup: Array, state: Climber
    ) -> Climber:
        progress = state.sweeps / state.own.annealing
        if self.gaps:
            joint = Joint.of(structure, data, annealed(state.params, progress))
            state = with_drawn_states(joint, schedule, state, state.sweeps % GUIDE_EVERY == 0)
        joint = Joint.of(structure, data, state.params)
        state = self._learn(joint, state, progress > ANNEALED_SHARE)
        return state._replace(sweeps=state.sweeps + 1)

    def _learn(self, joint: Joint, state: Climber, cooled: Array) -> Climber:
        structure, path, course = joint.structure, state.path, state.own
        rate = optax.linear_schedule(0.0, 1.0, SLOWING_STEPS)(course.last - state.sweeps)

        def log_fit(joint: Joint) -> Array:
            return joint.log_density(path) / course.share

        def objective(shift: Array) -> Array:
            new = ascent.shifted(joint, shift)
            return log_fit(new) + log_weight_prior(structure, new.params)

        curvature = WeightCurvature.at(joint, path, None, course.share)
        value, direction = ascent.weight_direction(joint, objective, curvature, state.damping)
        direction, momentum = MOMENTUM.update(rate * direction, course.momentum)
        length = ascent.backtrack(lambda length: objective(length * direction), value)
        momentum = jax.tree.map(lambda trace: length * trace, momentum)
        moved = ascent.shifted(joint, length * direction)

        def log_spread(joint: Joint) -> Array:
            spread = stiffness(joint, path) * curvature.error_variance() / course.share
            return -spread.sum() / 2 * self.penalty

        params = ascent.step_scales(moved, log_fit, log_spread, rate)
        if self.penalty:  # any earlier, and units that have yet to find a use would be pruned
            best = ascent.best_precisions(moved, curvature)
            precision = params.precision * (best / params.precision) ** (rate * cooled)
            params = params._replace(precision=precision)
        score = _rough_log_likelihood(joint, path)
        return state._replace(
            params=params,
            damping=ascent.adapted_damping(state.damping, length),
            score=jnp.where(
                cooled & jnp.isfinite(state.score), 0.8 * state.score + 0.2 * score, score
            ),
            own=course._replace(momentum=momentum),
        )


def _rough_log_likelihood(joint: Joint, path: Array) -> Array:
    """Up to a constant, with each unknown value as free as its own step and reading leave it."""
    precision = stiffness(joint, path).T
    precision += jnp.diagonal(pull_of_readings(joint, path).stiffness, 0, 1, 2)
    return joint.log_density(path) - jnp.log(jnp.where(joint.data.unknown, precision, 1)).sum() / 2


def _on_minibatches(runner: Runner, runs: list[Run]) -> list[Run]:
    """Their gaps settle first, or those on the wrong side of a fold would pass for outliers."""
    job, parts = runner.job, []
    for run in runs:
        rng = np.random.default_rng([job.seed, int(run.chains[0].sweeps)])
        data = minibatch(rng, job.structure, run.data)
        fresh = {"path": data.guess, "guide": data.guess, "sweeps": np.int32(0), "own": None}
        parts.append(Run.of(job.structure, data, [c._replace(**fresh) for c in run.chains]))
    runner.advance(Redraw(has_gaps(job)), parts, warmup_of(job))
    for run, part in zip(runs, parts, strict=True):
        share = np.sum(~part.data.skipped) / run.data.length
        part.chains = [
            new._replace(sweeps=old.sweeps, own=old.own._replace(share=share))
            for new, old in zip(part.chains, run.chains, strict=True)
        ]
    return parts


def _log_scales(run: Run) -> np.ndarray:
    params = best_of(run).params
    scales = np.append(params.noise_scale, params.measurement_scale)
    return np.log(scales + scales.max() / 4)  # the smaller of two noises may wander


def _drifts(run: Run, before: np.ndarray) -> bool:
    readings = min(run.data.evidence.observed.sum(0).min(), BATCH_STEPS)
    tolerance = SETTLED_DRIFT + readings**-0.5
    return not np.abs(_log_scales(run) - before).max() < tolerance
