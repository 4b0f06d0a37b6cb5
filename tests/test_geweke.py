"""Geweke's joint-distribution test of the whole sweep.

A draw from the prior is a draw from the posterior given its own data. Sweeping, and redrawing the
data, must therefore leave the prior's moments unchanged. Many short chains make the standard
errors exact, and put the vmap over padded series to work.
"""

from functools import partial

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from exact import Z_LIMIT

import tsmissing as tsm
from benchmarks.generative import NOISE_PRIOR, TAME, blank_data, draw_params, draw_series, mean_of
from tsmissing.inference.hmc import Tuning
from tsmissing.inference.posterior import unknown_cells
from tsmissing.inference.sweep import Chain, sweep
from tsmissing.latent.schedule import plan
from tsmissing.latent.stand_in import TYPICAL_PASTS, Anchors
from tsmissing.model.calendar import Calendar, Trend
from tsmissing.model.structure import Structure
from tsmissing.numerics.runtime import computing, on_device, seeded, select, stack

CHAINS, ROUNDS, SWEEPS, PADDED = 1500, 3, 4, 18
PRIOR = dist.LogNormal(*NOISE_PRIOR)
CALENDAR = Calendar((3.0,), Trend(0.0, 8.0, 2))
CASES = {
    "heavy tails": ((1, 3), 1, tsm.Net(2), tsm.StudentT(PRIOR), tsm.Exact(), "float64"),
    "noisy vector": ((2,), 2, tsm.Net(2), tsm.Gaussian(PRIOR), tsm.Noisy(PRIOR), "float32"),
}


def statistics(structure, data, params, path):
    """Bounded or light-tailed functions of everything, several tying the parameters to the path."""
    lags, times = np.array(structure.lags), range(structure.order, data.length)
    means = [mean_of(params, path[t - lags], data.calendar[:, t]) for t in times]
    z = (path[times] - means) / params.noise_scale
    weights = np.concatenate([params.hidden.ravel(), params.output.ravel(), params.linear.ravel()])
    scales = np.concatenate([params.precision, params.noise_scale, params.measurement_scale])
    values = np.concatenate([weights, path[:13].ravel(), np.log(scales), params.tail])
    errors = data.observed * (data.readings - path) / params.measurement_scale
    tied = [
        np.log1p(z**2).mean(),
        np.log1p(errors**2).mean(),
        np.log1p(params.hidden**2 * params.precision[structure.hidden_groups]).mean(),
        np.log1p(params.linear**2 * params.precision[structure.linear_groups]).mean(),
    ]
    return np.concatenate(
        [np.tanh(values), np.log1p(values**2), np.tanh(z[:10]).ravel() ** 2, tied]
    )


@partial(jax.jit, static_argnums=0)
def sweeps(structure, data, schedule, chains):
    def run(data, schedule, chain):
        return jax.lax.fori_loop(
            0, SWEEPS, lambda _, c: sweep(structure, data, schedule, 0, c), chain
        )

    return jax.vmap(run)(data, schedule, chains)


@pytest.mark.parametrize("case", CASES)
def test_sweeps_preserve_the_joint_distribution(case):
    *parts, precision = CASES[case]
    structure, rng = Structure(*parts, CALENDAR.groups, TAME), np.random.default_rng(0)
    shape, patterns = (PADDED, structure.states), []
    for length in (13, 16, 18):
        observed = (rng.random(shape) < 0.55) & (np.arange(PADDED) < length)[:, None]
        data = blank_data(observed, length, CALENDAR.features(np.arange(PADDED)))
        patterns.append((data, plan(structure, unknown_cells(structure, data), length)))
    blanks, schedules = zip(*(patterns[i % 3] for i in range(CHAINS)), strict=True)
    tuning = Tuning(np.float64(0.4), np.eye(structure.inputs + 1))
    typical = rng.normal(size=(len(structure.lags), structure.states, TYPICAL_PASTS))
    anchors = Anchors(typical, rng.normal(size=shape))

    params, changes = [draw_params(rng, structure) for _ in blanks], []
    first = stack(params)
    for turn in range(ROUNDS):
        drawn = [draw_series(rng, structure, d, p) for d, p in zip(blanks, params, strict=True)]
        paths, data = zip(*drawn, strict=True)
        chains = [
            Chain(
                seeded(turn, i), np.int32(turn * SWEEPS + i), params[i], paths[i], tuning, anchors
            )
            for i in range(CHAINS)
        ]
        with computing(precision):
            arguments = on_device((stack(data), stack(schedules), stack(chains)), precision)
            after = jax.device_get(sweeps(structure, *arguments))
        measure = partial(statistics, structure)
        before = list(map(measure, data, params, paths))
        params = [select(after.params, i) for i in range(CHAINS)]
        changes.append(np.array(list(map(measure, data, params, after.path))) - before)

    assert np.mean(after.params.hidden != first.hidden) > 0.95, "the chains must really move"
    change = np.sum(changes, 0)
    change = change[:, change.std(0) > 1e-5]
    z = change.mean(0) / change.std(0) * np.sqrt(CHAINS)
    assert np.abs(z).max() < Z_LIMIT, f"{np.abs(z).max():.1f} standard errors out"
