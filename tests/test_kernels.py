"""The pieces of the sampler, each against an independent answer."""

from functools import partial

import arviz
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray
from exact import assert_moments, autoregression_smoother
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from worlds import structure_of

import tsmissing as tsm
from benchmarks.generative import World
from tsmissing.api.training import Training
from tsmissing.inference.diagnostics import check, rhat_and_ess
from tsmissing.inference.gibbs.regression import misfit, prepare
from tsmissing.inference.starts import starting_params
from tsmissing.latent.blocks import update_blocks
from tsmissing.latent.schedule import LAYOUTS, plan
from tsmissing.latent.single_site import update_sites
from tsmissing.model.joint import Joint
from tsmissing.numerics.banded import Ties
from tsmissing.numerics.draws import as_key, gamma
from tsmissing.numerics.normal import log_between, truncated
from tsmissing.numerics.runtime import bucket, computing, on_cpu, on_device, select


def test_the_joint_density_is_the_product_of_its_factors():
    structure = structure_of([2, 3], tsm.Net(3), tsm.StudentT(varying=True), states=2, coupled=2)
    world, rng = World(structure), np.random.default_rng(0)
    params, blank = (
        world.draw_params(rng),
        world.blank_data(np.ones((12, 2), bool), 9, np.ones((1, 12))),
    )
    x, data = world.draw_series(rng, blank, params)
    mean, scale = np.transpose([world.law(params, data, x, t) for t in range(3, 9)], (1, 0, 2))
    start = stats.multivariate_normal(
        np.full(3, 0.2), 0.5 ** np.abs(np.arange(3)[:, None] - range(3))
    )
    later = stats.t.logpdf(x[3:9], 4 + np.exp(params.tail), mean, scale)
    with computing("float64"):
        joint = Joint.of(structure, *on_device((data, params), "float64"))
        density = float(jax.jit(joint.log_density)(x))
    assert density == pytest.approx(start.logpdf(x[:3].T).sum() + later.sum())


def test_single_sites_alone_reach_the_kalman_smoother():
    structure, rng = structure_of([1, 3]), np.random.default_rng(1)
    y = np.array([np.nan, 1, np.nan, 0.5, np.nan, np.nan, -1, 0, np.nan, 0.4, np.nan])
    data = World(structure).blank_data(~np.isnan(y)[:, None], len(y), np.ones((1, len(y))))
    data = data._replace(components=data.components._replace(start_correlation=np.zeros(1)))
    params = World(structure).draw_params(rng)
    params = params._replace(linear=np.array([[0.6, -0.3, 0]]), noise_scale=np.array([0.5]))
    sites = plan(structure, data.unknown, len(y)).sites
    data, params, sites, start = on_device((data, params, sites, np.nan_to_num(y)), "float32")

    def step(path, key):
        return (update_sites(key, Joint.of(structure, data, params), sites, path),) * 2

    paths = jax.lax.scan(step, start[:, None], jax.random.split(jax.random.key(0), 40_000))[1]
    mean, variance = autoregression_smoother({1: 0.6, 3: -0.3}, 0.5, (0.2, 1), y)
    gaps = np.isnan(y)
    assert_moments(np.asarray(paths)[400:, gaps, 0], mean[gaps], variance[gaps])


def test_blocks_keep_exact_draws_exact_under_a_misleading_guide():
    """Particles are then resampled toward wrong places, which only their weights can undo."""
    y, chains = np.array([1.0, *[np.nan] * 4, -1.0]), 20_000
    model = tsm.Model(1, tsm.Known(lambda past, *_: 1.6 * jnp.tanh(2 * past[0])), tsm.Gaussian(0.7))
    training, rng = Training.of(y, model, None), np.random.default_rng(0)
    structure, data = training.problem.structure, training.data()  # y is already standardised
    grid = np.linspace(-5, 5, 401)
    step = stats.norm.pdf(grid, 1.6 * np.tanh(2 * grid)[:, None], 0.7)
    paths, at = np.tile(data.guess, (chains, 1, 1)), np.full(chains, 240)
    for t in range(1, 5):
        levels = (step * np.linalg.matrix_power(step, 5 - t)[:, 160]).cumsum(1)
        at = (levels[at] < rng.random((chains, 1)) * levels[at, -1:]).sum(1)
        paths[:, t, 0] = grid[at]

    layout = select(plan(structure, data.unknown, data.length).layouts, 1)
    given = data, starting_params(rng, structure, data), layout
    with computing("float64"):
        data, params, layout = on_device(given, "float64")
        joint, anchor = Joint.of(structure, data, params), jnp.full(data.guess.shape, 0.7)
        move = jax.vmap(lambda key, path: update_blocks(key, layout, path, 8, joint, anchor, True))
        moved = np.asarray(jax.jit(move)(jax.random.split(jax.random.key(0), chains), paths))
    change = (moved - paths)[:, 1:5, 0]
    assert np.abs(change.mean(0) / change.std(0)).max() * chains**0.5 < 4
    assert (change != 0).any(1).mean() > 0.2


def test_ties_match_dense_gaussian_conditioning():
    rng, n, reach = np.random.default_rng(4), 61, 3
    slopes, variance, errors = (
        rng.normal(0, 0.7, (n, reach)),
        rng.uniform(0.01, 1, n),
        rng.normal(size=n),
    )
    spread = rng.uniform(0.2, 2, n) * (free := rng.random(n) < 0.8)
    rows = (np.eye(n) - sum(slopes[:, [k]] * np.eye(n, k=-1 - k) for k in range(reach)))[:, free]
    covariance = np.linalg.inv(rows.T / variance @ rows + np.diag(spread[free] ** -2))
    exact = stats.multivariate_normal(covariance @ rows.T @ (errors / variance), covariance)
    with computing("float64"):
        ties = Ties.of(*on_device((slopes, spread, variance), "float64"))
        draw = partial(ties.perturb, errors=jnp.asarray(errors))
        mean, root = draw(np.zeros((2, n))), jax.jacfwd(draw)(np.zeros((2, n))).reshape(n, -1)
        density = float(ties.log_prob(value := draw(rng.normal(size=(2, n))), jnp.asarray(errors)))
        mean, found, value = jax.device_get((mean, root @ root.T, value))
    np.testing.assert_allclose(mean[free], exact.mean, atol=1e-9)
    np.testing.assert_allclose(found[np.ix_(free, free)], covariance, atol=1e-9)
    assert not value[~free].any()
    assert density - free.sum() * np.log(2 * np.pi) / 2 == pytest.approx(exact.logpdf(value[free]))


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize(
    "ends", [(-np.inf, np.inf), (-1, 0.5), (3, np.inf), (-np.inf, -30), (20, 20.1)]
)
def test_truncated_normals_hold_far_into_the_tails(ends, precision):
    levels = np.array([1e-4, 0.1, 0.5, 0.9, 0.999])
    with computing(precision):
        uniform, *shape = on_device((levels, *map(float, ends), 0.0, 1.0), precision)
        drawn, mass = jax.device_get((truncated(uniform, *shape), log_between(*shape)))
    exact = stats.truncnorm(*ends)
    mirrored = 1 - levels if drawn[0] > drawn[-1] else levels
    np.testing.assert_allclose(drawn, exact.ppf(mirrored), atol=2e-3)
    middle = exact.median()
    assert mass == pytest.approx(stats.norm.logpdf(middle) - exact.logpdf(middle), abs=1e-3)


@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-5), ("float32", 0.03)])
def test_the_collapsed_misfit_is_the_marginal_likelihood(precision, tolerance):
    """With nearly collinear units and little noise, the hard case for single precision."""
    rng, n, noise = np.random.default_rng(2), 300, 3e-3
    x = rng.normal(size=n)
    features, y = np.stack([x, np.ones(n)]), np.tanh(x) + noise * rng.normal(size=n)
    hidden = rng.normal(1, 0.2, (2, 6, 1))

    def exact(w):
        rows = np.vstack([features, np.tanh(w * x)])
        return -stats.multivariate_normal(cov=rows.T @ rows + noise**2 * np.eye(n)).logpdf(y)

    with computing(precision):
        arguments = features, np.ones(2), np.ones(6), y, np.full(n, 1 / noise)
        regression = prepare(*on_device(arguments, precision))
        ours = jax.value_and_grad(lambda w: misfit(regression, jnp.tanh(w * np.pad(x, (0, 8)))))
        (first, gradient), (second, _) = jax.device_get([ours(jnp.array(w)) for w in hidden])
    assert first - second == pytest.approx(exact(hidden[0]) - exact(hidden[1]), abs=tolerance)
    slope = (exact(hidden[0] + 1e-3) - exact(hidden[0] - 1e-3)) / 2e-3
    # HMC is exact if the energy is. Rounding in the gradient costs only acceptance.
    assert gradient.sum() == pytest.approx(slope, rel=0.002 if precision == "float64" else 0.3)


def test_keys_give_the_numbers_of_plain_philox():
    def drawn(key):
        return jax.random.normal(jax.random.fold_in(jax.random.split(key)[1], 3), (50,))

    words = jnp.array([1, 2], jnp.uint32)
    plain = jax.random.wrap_key_data(words, impl="philox4x32" if on_cpu() else "threefry2x32")
    np.testing.assert_array_equal(drawn(as_key(words)), drawn(plain))


@pytest.mark.parametrize("shape", [1.0, 2.5, 400.0])
def test_gamma_draws(shape):
    draws = np.asarray(gamma(jax.random.key(0), jnp.full(50_000, shape)))
    assert stats.kstest(draws, stats.gamma(shape).cdf).pvalue > 1e-4


def test_diagnostics_agree_with_arviz_and_catch_a_stuck_chain():
    draws = np.random.default_rng(3).normal(size=(4, 600, 5))
    draws = np.round(draws[:, 1:] + 0.9 * draws[:, :-1], 1)  # autocorrelated, with ties
    dataset = xarray.Dataset({"x": (("chain", "draw", "value"), draws)})
    rhat, ess = rhat_and_ess(draws)
    np.testing.assert_allclose(rhat, arviz.rhat(dataset)["x"], atol=1e-3)
    np.testing.assert_allclose(ess, arviz.ess(dataset)["x"], rtol=0.1)
    shifted = draws + np.array([0, 0, 0, 2])[:, None, None]
    checks = check({"good": draws, "shifted": shifted, "frozen": shifted[:, :1].repeat(99, 1)})
    assert [c.passed for c in checks.values()] == [True, False, False]


@given(
    lags=st.sets(st.integers(1, 30), min_size=1, max_size=4),
    states=st.integers(1, 3),
    length=st.integers(1, 400),
    share=st.floats(0, 1),
    seed=st.integers(0, 99),
)
def test_a_schedule_covers_every_unknown_and_never_shares_a_factor(
    lags, states, length, share, seed
):
    structure = structure_of(lags, states=states)
    unknown = np.random.default_rng(seed).random((bucket(length), states)) < share
    unknown[length:] = False
    sites, layouts = plan(structure, unknown, length)

    batches = [batch[batch < unknown.size] for batch in sites.cells[: sites.count]]
    assert sorted(c for batch in batches for c in batch) == list(np.flatnonzero(unknown))
    for batch in batches:
        factors = (batch[:, None] // states + [0, *structure.taps]).ravel()
        assert len(set(factors)) == len(factors)

    assert np.array_equal(layouts.free.any(0), unknown)
    for layout in (select(layouts, i) for i in range(LAYOUTS)):
        visited = layout.steps[: layout.lane_length.sum()]
        assert layout.opens[visited[layout.lane_start[layout.lane_length > 0]]].all()
        block = np.full(len(unknown), -1)
        block[visited] = np.cumsum(layout.opens[visited])
        for t in np.flatnonzero(layout.free.any(1)):
            assert (block[t : min(t + structure.order + 1, length)] == block[t]).all()
            assert block[t] > 0
