"""Stochastic EM, Laplace, substitution and the plain sampler, against Gaussian algebra."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from exact import Z_LIMIT, assert_mean, assert_moments, autoregression_smoother, standard_errors
from scipy import optimize, stats

import tsmissing as tsm
from tsmissing import simulate
from tsmissing.inference.modes import ascent, laplace
from tsmissing.inference.modes.minibatch import minibatch
from tsmissing.model.joint import Joint
from tsmissing.numerics.runtime import computing, on_device, pooled, select
from tsmissing.numerics.tridiagonal import Root

START, N = (1.0, 3.0), 130
PRIORS = {"a": dist.Normal(0, 30).expand([2])}
NOISY = tsm.Model(
    2, tsm.Known(lambda past, p, _: p["a"] @ past, PRIORS), measurement=tsm.Noisy(), start=START
)


@pytest.fixture(scope="module")
def y():
    x = simulate.noisy_map(lambda p: 1.4 * p[0] - 0.7 * p[1], N, 0.5, [0, 0], seed=5)
    y = simulate.knock_out(simulate.add_noise(x, 0.4), 0.25)
    y[[0, *range(50, 80)]], y[-1] = np.nan, x[-1]
    return y


def log_likelihood(y, a1, a2, log_scale, log_error):
    """From the series' dense covariance, with the first two states drawn from START."""
    whiten = np.eye(N) - (np.arange(N)[:, None] > 1) * (a1 * np.eye(N, k=-1) + a2 * np.eye(N, k=-2))
    colour, first, seen = np.linalg.inv(whiten), np.arange(N) < 2, ~np.isnan(y)
    root = (colour * np.where(first, START[1], np.exp(log_scale)))[seen]
    covariance = root @ root.T + np.exp(2 * log_error) * np.eye(seen.sum())
    return stats.multivariate_normal.logpdf(y[seen], (colour @ first * START[0])[seen], covariance)


def point(fit):
    own = fit.posterior.mean(("chain", "draw"))
    return np.array(
        [*own["a"].values, np.log(own["noise_scale"]), np.log(own["measurement_scale"])]
    )


@pytest.fixture(scope="module")
def em(y):
    return tsm.fit(y, NOISY, method=tsm.StochasticEM(steps=300, penalty=False, draws=4000))


def test_the_monte_carlo_gradient_is_the_likelihoods(y, em):
    problem, posterior = em._problem, em._posterior
    data, params = problem.data(em._record), select(posterior.params, (0, 0))
    paths = np.tile(data.guess, (*posterior.states.shape[:2], 1, 1))
    paths[:, :, data.unknown] = posterior.states

    def complete_data(shift, path):
        joint = ascent.shifted(
            Joint.of(problem.structure, *on_device((data, params), "float64")), shift[:2]
        )
        scales = {"noise_scale": shift[2:3], "measurement_scale": shift[3:]}
        return ascent.stretched(joint, scales).log_density(path)

    with computing("float64"):
        draws = jax.vmap(jax.grad(complete_data), (None, 0))(jnp.zeros(4), pooled(paths))
    exact = optimize.approx_fprime(point(em), lambda p: log_likelihood(y, *p), 1e-6)
    assert_mean(np.asarray(draws).reshape(2, -1, 4), exact)


def test_stochastic_em_reaches_the_maximum_likelihood(y, em):
    best = optimize.minimize(lambda p: -log_likelihood(y, *p), [1, 0, 0, 0])
    assert em.converged and log_likelihood(y, *point(em)) > -best.fun - 0.7


def test_laplace_integrates_the_states_out_exactly_in_a_linear_model(y, monkeypatch):
    monkeypatch.setattr(laplace, "SETTLED_GAIN", 1e-7)
    known = tsm.Known(lambda past, *_: 1.4 * past[0] - 0.7 * past[1])
    fit = tsm.fit(
        y, tsm.Model(2, known, measurement=tsm.Noisy(), start=START), method=tsm.Laplace()
    )
    found = np.log([fit.posterior[name].mean() for name in ("noise_scale", "measurement_scale")])
    assert fit.log_evidence == pytest.approx(log_likelihood(y, 1.4, -0.7, *found), abs=1e-3)
    best = optimize.minimize(lambda p: -log_likelihood(y, 1.4, -0.7, *p) - p.sum(), found)
    np.testing.assert_allclose(found, best.x, atol=0.02)  # the prior is about flat in each scale


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_the_laplace_evidence_and_posterior_of_a_regression_are_the_closed_forms(precision):
    y = simulate.noisy_map(lambda p: 2 + 0.9 * p[0] - 0.4 * p[1], 60, 0.5, [0, 0])
    model = tsm.Model(
        2, tsm.Linear(), tsm.Gaussian(), season=None, trend=None, transform=None, start=START
    )
    fit = tsm.fit(y, model, method=tsm.Laplace(draws=4000, precision=precision))
    params, x = select(fit._posterior.params, (0, 0)), (y - y.mean()) / y.std()
    rows, noise = np.stack([x[1:-1], x[:-2], np.ones(58)], 1), params.noise_scale[0] ** 2
    prior = np.diag(1 / params.precision[fit._problem.structure.linear_groups].astype(float))
    covariance = rows @ prior @ rows.T + noise * np.eye(58)
    evidence = stats.multivariate_normal.logpdf(x[2:], cov=covariance) - 58 * np.log(y.std())
    assert fit.log_evidence == pytest.approx(
        evidence + stats.norm.logpdf(y[:2], *START).sum(), abs=5e-3
    )
    gain = prior @ rows.T @ np.linalg.inv(covariance)
    moments = gain @ x[2:], np.diag(prior - gain @ rows @ prior)
    assert_moments(fit._posterior.params.linear.reshape(-1, 3), *moments, chains=2)


def test_substitution_is_the_kalman_mean(y):
    known = tsm.Known(lambda past, *_: 1.4 * past[0] - 0.7 * past[1])
    model = tsm.Model(2, known, tsm.Gaussian(0.5), tsm.Noisy(0.4), start=START)
    fit = tsm.fit(y, model, method=tsm.Substitution())
    for history in (None, y[:-1] + 1):
        ahead = np.append(y if history is None else history, [np.nan] * 5)
        mean = autoregression_smoother({1: 1.4, 2: -0.7}, 0.5, START, ahead, 0.4)[0]
        np.testing.assert_allclose(fit.smooth(history).mean, mean[:-5], atol=1e-6)
        np.testing.assert_allclose(fit.forecast(5, history).draws, mean[None, -5:], atol=1e-6)
    assert "no error bars" in fit.notices[0]


@pytest.mark.parametrize("method", [tsm.StochasticEM(), tsm.Laplace(), tsm.Substitution()])
@pytest.mark.slow
def test_each_method_learns_a_folding_map_with_gaps(method):
    truth = simulate.ricker(500, seed=21)
    model = tsm.Model(1, tsm.Net(), tsm.Gaussian(), season=None, trend=None, transform=None)
    fit = tsm.fit(simulate.knock_out(truth, 0.3, 21), model, method=method)
    x = np.quantile(truth, np.linspace(0.1, 0.9, 9))
    f = fit.transition(x[:, None])
    np.testing.assert_allclose(f.mean(0), x + 2.8 * (1 - np.exp(x)), atol=0.06)
    assert (0.003 < f.std(0).mean() < 0.03) == isinstance(method, tsm.Laplace)
    assert float(fit.posterior["noise_scale"].mean()) == pytest.approx(0.09, rel=0.15)
    assert fit.impute().score(truth)["rmse"] < 0.35 * truth.std()
    assert "Trained by" in fit.summary()


def test_the_plain_scheme_and_the_default_sampler_agree():
    y = simulate.knock_out(
        simulate.noisy_map(lambda p: -2 * np.tanh(p[0]) + p[0] / 2, 60, 0.7, [0]), 0.15
    )
    model = tsm.Model(1, tsm.Net(2), tsm.Gaussian(), season=None, trend=None, transform=None)
    found = []
    for leapfrog in (None, 40):
        fit = tsm.fit(y, model, method=tsm.Bayes(draws=3000, leapfrog=leapfrog))
        values = fit.transition([[-1.5], [0.3], [2.0]]).reshape(4, -1, 3)
        values = np.dstack([values, fit.posterior["noise_scale"], fit.posterior["unknown_value"]])
        found.append(np.dstack([values, values**2]))
    z = (found[0] - found[1]).mean((0, 1)) / np.hypot(*map(standard_errors, found))
    assert np.abs(z).max() < Z_LIMIT


@pytest.mark.slow
def test_the_evidence_finds_the_lags_and_their_spacing():
    y = simulate.noisy_map(lambda p: 0.8 * p[1] - 0.5 * p[3], 120, 1.0, [0] * 4)
    selection = tsm.select(y, lags=(1, 2), spacings=(1, 2), hidden=0)
    assert selection.best.model.lags == (2, 4)
    assert selection.table["weight"].sum() == pytest.approx(1)
    selection.table["weight"] = [0.5, 0.5, 0, 0]
    means = [fit.forecast(3).mean for fit in selection.fits[:2]]
    np.testing.assert_allclose(selection.forecast(3).mean, np.mean(means, 0), atol=0.1)
    # The shortest model would otherwise answer for more readings than the others.
    shortest = selection.fits[selection.table.query("lags == 1 and spacing == 1").index[0]]
    alone = tsm.select(y, lags=1, hidden=0, model=shortest.model).best
    assert abs(alone.log_evidence - shortest.log_evidence) > 0.1


def test_a_minibatch_keeps_each_window_whole(em):
    structure, data = em._problem.structure, em._problem.data(em._record)
    long = data._replace(calendar=np.arange(len(data.guess))[None])
    batch = minibatch(np.random.default_rng(0), structure, long)
    times, modelled = batch.calendar[0], np.flatnonzero(~batch.skipped)
    assert (times[modelled] - times[modelled - 2] == 2).all() and times.max() < N
    np.testing.assert_array_equal(batch.guess, data.guess[times])


@pytest.mark.slow
def test_minibatches_leave_no_gap_beyond_a_fold():
    truth = simulate.ricker(9000, seed=4)
    fit = tsm.fit(simulate.knock_out(truth, 0.2), method=tsm.StochasticEM())
    assert fit.converged and fit.impute().score(truth)["rmse"] < 0.25
    assert float(fit.posterior["noise_df"].mean()) > 8  # stuck gaps would pass for outliers


def test_the_band_of_an_inverse():
    rng = np.random.default_rng(0)
    lower = np.triu(np.tril(rng.normal(size=(12, 12))), -3) + 3 * np.eye(12)
    matrix, inverse = (
        np.pad(m, ((0, 0), (4, 0))) for m in (lower @ lower.T, np.linalg.inv(lower @ lower.T))
    )
    band, expected = (
        np.stack([m[i : i + 4, i : i + 8] for i in (0, 4, 8)]) for m in (matrix, inverse)
    )
    with computing("float64"):
        root = Root.of(*jnp.split(jnp.asarray(band), 2, -1))
        np.testing.assert_allclose(root.inverse_band(), expected, atol=1e-10)
        np.testing.assert_allclose(root.solve(jnp.eye(12)), inverse[:, 4:], atol=1e-10)


@pytest.mark.slow
def test_minibatches_learn_a_long_series_and_its_trend(monkeypatch):
    monkeypatch.setattr("tsmissing.inference.modes.em.BATCH_STEPS", 1000)
    x = simulate.noisy_map(lambda p: 0.6 * p[0], 6000, 1.0, [0]) + 4 * np.sin(
        np.arange(6000) / 1500
    )
    model = tsm.Model(1, tsm.Linear(), tsm.Gaussian(), tsm.Exact(), None, True, None)
    fit = tsm.fit(simulate.knock_out(x, 0.2), model, method=tsm.StochasticEM(steps=60))
    assert np.diff(fit.transition([[0.0], [1.0]])[0]) == pytest.approx(0.6, abs=0.05)
    assert float(fit.posterior["noise_scale"].mean()) == pytest.approx(1.0, abs=0.05)
    assert fit.forecast(30).mean[-1] == pytest.approx(4 * np.sin(4), abs=0.8)
