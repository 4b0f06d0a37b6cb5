"""Linear models against the Kalman smoother and other closed forms."""

import jax.numpy as jnp
import numpy as np
import pytest
from exact import assert_mean, assert_moments, autoregression_smoother

import tsmissing as tsm

START, SCALE, HORIZON = (1.0, 3.0), 0.5, 15
AR2, SEASONAL, WALK = {1: 1.5, 2: -0.7}, {1: 0.5, 12: 0.4}, {1: 1.0}
LONG = tsm.Bayes(warmup=50, draws=1500)


def known(coefficients, **settings):
    a = np.array(list(coefficients.values()))
    dynamics = tsm.Known(lambda past, params, inputs: a @ past)
    return tsm.Model(list(coefficients), dynamics, tsm.Gaussian(SCALE), start=START, **settings)


def series(coefficients, n, seed, *gaps):
    def f(past):
        return sum(a * past[lag - 1] for lag, a in coefficients.items())

    y = tsm.simulate.noisy_map(f, n, SCALE, [0.0] * max(coefficients), seed)
    y = tsm.simulate.knock_out(y, 0.25, seed)
    for gap in gaps:
        y[gap] = np.nan
    return y


def assert_kalman(fit, coefficients, y, history=None, error=0.0, chains=4):
    extended = np.append(y, np.full(HORIZON, np.nan))
    mean, variance = autoregression_smoother(coefficients, SCALE, START, extended, error)
    gaps, variance = np.isnan(extended), variance + error**2
    parts = fit.impute(history, draws=6000), fit.forecast(HORIZON, history, draws=6000)
    draws = np.hstack([part.draws for part in parts])
    assert_moments(draws[:, gaps], mean[gaps], variance[gaps], chains)


@pytest.mark.parametrize(
    ("coefficients", "precision"), [(AR2, "float32"), (SEASONAL, "float64")], ids=["ar2", "sparse"]
)
def test_gaps_at_both_ends_and_a_long_one(coefficients, precision):
    y = series(coefficients, 280, 1, np.s_[:3], np.s_[100:160], np.s_[-4:])
    method = tsm.Bayes(warmup=50, draws=1500, precision=precision)
    assert_kalman(tsm.fit(y, known(coefficients), method=method), coefficients, y)


def test_a_new_history_is_conditioned_on_whole():
    fit = tsm.fit(series(AR2, 280, 2), known(AR2), method=LONG)
    history = series(AR2, 33, 3, np.s_[:2], np.s_[8:-1:2], np.s_[-4:-1])
    history[-1] = 2.0  # a reading after a gap, which must inform that gap and so the forecast
    assert_kalman(fit, AR2, history, history)


def test_a_drifting_level_under_noisy_readings():
    y = series(WALK, 420, 4, np.s_[:5], np.s_[80:380], np.s_[-3:])
    y += np.random.default_rng(4).normal(0, 0.8, len(y))
    fit = tsm.fit(y, known(WALK, measurement=tsm.Noisy(0.8)), method=LONG)
    assert_kalman(fit, WALK, y, error=0.8)
    assert_moments(fit.smooth().draws, *autoregression_smoother(WALK, SCALE, START, y, 0.8))
    spread = fit.forecast(1).std ** 2 - fit.forecast(1, signal=True).std ** 2
    assert spread == pytest.approx(0.8**2, abs=0.15)


def test_a_vector_state_matches_dense_conditioning():
    a, n = np.array([[0.6, 0.35], [-0.4, 0.7]]), 30
    y = tsm.simulate.knock_out(np.random.default_rng(5).normal(0, [0.7, 2], (n, 2)), 0.4, 5)
    dynamics = tsm.Known(lambda past, params, inputs: jnp.asarray(a) @ past[0])
    fit = tsm.fit(y, tsm.Model(1, dynamics, tsm.Gaussian(SCALE), start=START), method=LONG)

    scales = np.repeat([START[1], *[SCALE] * (n - 1)], 2)
    whiten = (np.eye(2 * n) - np.kron(np.eye(n, k=-1), a)) / scales[:, None]
    gaps, flat = np.isnan(y.ravel()), np.nan_to_num(y.ravel())
    target = np.repeat([START[0], *[0] * (n - 1)], 2) / scales - whiten @ flat
    covariance = np.linalg.inv(whiten[:, gaps].T @ whiten[:, gaps])
    draws = fit.impute().draws.reshape(-1, 2 * n)[:, gaps]
    assert_moments(draws, covariance @ whiten[:, gaps].T @ target, np.diag(covariance))


def test_a_trend_in_a_new_history_matches_its_gaussian_posterior():
    """Given each draw's precisions the trend is a Gaussian process, here under white noise."""
    rng = np.random.default_rng(6)
    y = tsm.simulate.knock_out(np.cumsum(rng.normal(0.1, 0.2, 70)) + rng.normal(0, SCALE, 70), 0.2)
    y[[0, 47, 69]] = 0.0, 4.0, 7.0
    nothing = tsm.Known(lambda past, params, inputs: 0.0)
    fit = tsm.fit(y[:48], tsm.Model(1, nothing, tsm.Gaussian(SCALE), trend=True))
    forecast = fit.forecast(HORIZON, history=y, draws=4096)

    trend = fit._problem.calendar.trend.covering(0, 70).beyond(70 + HORIZON)
    groups = fit._problem.with_trend(trend).structure.linear_groups
    features = trend.features(np.arange(70 + HORIZON)) * fit._problem.units.unit
    seen, moments = np.flatnonzero(~np.isnan(y))[1:], []
    precisions = fit._paths([fit._record], 0, 4096, 0, True)[0].params.precision
    for precision in precisions[np.linspace(0, 4095, 64).astype(int)]:
        k = features.T / precision[groups] @ features + SCALE**2 * np.eye(70 + HORIZON)
        gain = np.linalg.solve(k[np.ix_(seen, seen)], k[seen, 70:]).T
        mean = gain @ y[seen]
        moments.append([mean, mean**2 + np.diag(k[70:, 70:] - gain @ k[seen, 70:])])
    first, second = np.mean(moments, 0)
    assert_moments(forecast.draws, first, second - first**2)
    assert_mean(forecast.draws[None], forecast.mean)
