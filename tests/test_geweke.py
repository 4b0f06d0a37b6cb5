"""Geweke's joint-distribution test of the whole sweep.

A draw from the prior is a draw from the posterior given its own data. Sweeping, and redrawing the
data, must therefore leave the prior's moments unchanged. Many short chains make the standard
errors exact, and put the vmap over padded series to work.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from exact import Z_LIMIT
from worlds import structure_of

import tsmissing as tsm
from benchmarks.generative import World
from tsmissing.inference.gibbs.sweep import sweep
from tsmissing.inference.starts import starting_chain
from tsmissing.latent.schedule import plan
from tsmissing.model.calendar import Calendar, Trend
from tsmissing.numerics.runtime import computing, lean_jit, on_device, seeded, select, stack

CHAINS, ROUNDS, SWEEPS, PADDED = 900, 2, 4, 18
CALENDAR = Calendar((3.0,), Trend(0.0, 8.0, 2))
GUMBEL = tsm.Noise(dist.Gumbel(0.0, 1.0))
build = partial(structure_of, calendar_groups=CALENDAR.groups)


def growth(past, params, inputs):
    return params["size"] * jnp.exp(jnp.tanh(jnp.log(past[0])))


def bent(state):
    return state[..., :1] + 0.5 * state[..., 1:] ** 2


def heavy_tails():
    noise = tsm.StudentT(varying=True)
    return World(build([1, 2, 4], tsm.Net(2), noise, censored=True, covariates=1, delays=(0, 1)))


def noisy_vector():
    return World(build([2], tsm.Net(2), None, tsm.Noisy(), states=2, coupled=2, censored=True))


def counts():
    known = tsm.Known(growth, {"size": dist.LogNormal(0.5, 0.5)}, tsm.Net(2, linear=False))
    return World(
        build([1], known, None, tsm.Counts()),
        given=lambda past, own: own[0] + np.tanh(past[0]),
        draw_own=lambda rng: rng.normal(0.5, 0.5),
    )


def measurement_function():
    custom = tsm.Custom(lambda past, w, _: w @ jnp.tanh(past[0]), lambda key: jnp.zeros((2, 2)))
    return World(
        build([1], custom, GUMBEL, tsm.Noisy(function=bent), states=2, variables=1),
        given=lambda past, own: own.reshape(2, 2) @ np.tanh(past[0]),
        draw_noise=lambda rng: rng.gumbel() / GUMBEL.width,
        measure=bent,
    )


def statistics(world, data, params, path):
    """Bounded or light-tailed functions of everything, several tying the parameters to the path."""
    structure, times = world.structure, range(world.structure.order, data.length)
    mean, scale = np.transpose([world.law(params, data, path, t) for t in times], (1, 0, 2))
    z = (path[times] - mean) / scale
    scales = ("precision", "noise_scale", "measurement_scale", "covariate_scale")
    fields = [
        np.log(v) if name in scales else v for name, v in params._asdict().items() if v is not None
    ]
    values = np.concatenate([field.ravel() for field in (*fields, path[:13])])
    states = path[:, structure.covariates :]
    signal = world.measure(states) if world.measure else states
    signal = np.exp(signal) if structure.measurement.counts else signal
    errors = data.evidence.observed * (data.evidence.value - signal) / params.measurement_scale
    tied = [
        np.log1p(z**2).mean(0),
        np.log1p(errors**2).mean(),
        np.log1p(params.hidden**2 * params.precision[structure.hidden_groups]).sum(),
        np.log1p(params.output**2 * params.precision[structure.group("output")]).sum(),
        np.log1p(params.linear**2 * params.precision[structure.linear_groups]).mean(),
    ]
    return np.hstack([np.tanh(values), np.log1p(values**2), np.tanh(z[:9]).ravel() ** 2, *tied])


@lean_jit
def sweeps(structure, data, schedule, chains):
    def run(data, schedule, chain):
        return jax.lax.fori_loop(
            0, SWEEPS, lambda _, c: sweep(structure, data, schedule, 0, c), chain
        )

    return jax.vmap(run)(data, schedule, chains)


def blank_start(world, rng, length):
    """Data without readings, their schedule, and a chain with arbitrary tuning."""
    structure = world.structure
    known = rng.random((PADDED, structure.covariates + structure.variables)) < 0.55
    data = world.blank_data(known, length, CALENDAR.features(np.arange(PADDED)))
    chain = starting_chain(structure, data, 0, 0)
    tuning = chain.tuned.hidden._replace(step_size=np.float64(0.3))
    slopes = rng.normal(0, 0.2, chain.tuned.anchor.slopes.shape)
    anchor = chain.tuned.anchor._replace(slopes=slopes, variance=np.full(structure.width, 0.06))
    tuned = chain.tuned._replace(
        hidden=tuning, together=tuning, anchor=anchor, blur=np.float64(0.4)
    )
    return data, plan(structure, data.unknown, length), chain._replace(tuned=tuned)


@pytest.mark.parametrize(
    ("case", "precision"),
    [
        (heavy_tails, "float64"),
        (noisy_vector, "float32"),
        (counts, "float64"),
        (measurement_function, "float64"),
    ],
)
def test_sweeps_preserve_the_joint_distribution(case, precision):
    world, rng = case(), np.random.default_rng(0)
    patterns = [blank_start(world, rng, length) for length in (13, 16, 18)]
    blanks, schedules, starts = zip(*(patterns[i % 3] for i in range(CHAINS)), strict=True)
    params, changes = [world.draw_params(rng) for _ in blanks], []
    first, measure = stack(params), partial(statistics, world)
    for turn in range(ROUNDS):
        drawn = [world.draw_series(rng, d, p) for d, p in zip(blanks, params, strict=True)]
        paths, data = zip(*drawn, strict=True)
        chains = stack(starts)._replace(
            key=np.stack([seeded(turn, i) for i in range(CHAINS)]),
            sweeps=np.arange(CHAINS, dtype=np.int32) + turn * SWEEPS,
            params=stack(params),
            path=np.stack(paths),
        )
        with computing(precision):
            arguments = on_device((stack(data), stack(schedules), chains), precision)
            after = jax.device_get(sweeps(world.structure, *arguments))
        before = list(map(measure, data, params, paths))
        params = [select(after.params, i) for i in range(CHAINS)]
        changes.append(np.array(list(map(measure, data, params, after.path))) - before)

    for name in ("hidden", "own"):
        moved = np.abs(getattr(after.params, name) - getattr(first, name)) > 1e-5
        assert moved.sum() >= 0.95 * moved.size, "the chains must really move"
    change = np.sum(changes, 0)
    change = change[:, change.std(0) > 1e-5]
    z = change.mean(0) / change.std(0) * np.sqrt(CHAINS)
    assert np.abs(z).max() < Z_LIMIT, f"{np.abs(z).max():.1f} standard errors out"
