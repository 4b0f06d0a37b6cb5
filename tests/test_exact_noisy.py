"""Noisy, multivariate and hidden linear states against the Kalman smoother."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from exact import assert_moments, kalman_smoother

import tsmissing as tsm

A = np.array([[0.7, 0.2, 0.3], [-0.3, 0.6, 0.0], [0.1, -0.2, 0.8]])
SCALES, START, N, HORIZON = np.array([0.5, 0.3, 0.4]), (0.5, 2.0), 50, 6
LINEAR = tsm.Known(lambda past, params, inputs: jnp.asarray(A) @ past[0])
METHOD = tsm.Bayes(warmup=60, draws=700)


def readings(design, errors, seed):
    rng, x = np.random.default_rng(seed), [np.zeros(3)]
    for _ in range(N - 1):
        x.append(A @ x[-1] + rng.normal(0, SCALES))
    y = tsm.simulate.knock_out(rng.normal(np.array(x) @ design.T, errors), 0.3, seed)
    y[20:35, 0] = np.nan
    return y


def smoother(design, errors, y):
    first = np.full(3, START[0]), START[1] ** 2 * np.eye(3)
    extra = ((0, HORIZON), (0, 0))
    errors = np.pad(np.broadcast_to(errors, y.shape), extra)
    y = np.pad(y, extra, constant_values=np.nan)
    return kalman_smoother(A, np.diag(SCALES**2), design, errors, *first, y)


def assert_signal(fit, design, mean, covariance, error, history=None):
    mean, variance = mean @ design.T, np.einsum("vi,tij,vj->tv", design, covariance, design)
    variance[N:] += np.square(error)
    parts = fit.smooth(history, draws=2800), fit.forecast(HORIZON, history, draws=2800)
    draws, drawn = np.hstack([part.draws for part in parts]), variance > 1e-9
    assert_moments(draws[:, drawn], mean[drawn], variance[drawn])


def test_a_hidden_state_and_an_error_for_each_reading():
    design, scale = np.eye(3)[:2], [0.6, 0.2]
    own = np.random.default_rng(0).choice([np.nan, 0, 0.1, 1.0], (N, 2))
    errors = np.where(np.isnan(own), scale, own)
    y = readings(design, errors, 1)
    model = tsm.Model(
        1, LINEAR, tsm.Gaussian(SCALES), tsm.Noisy(scale), hidden_states=1, start=START
    )
    fit = tsm.fit(tsm.Readings(y, own), model, method=METHOD)
    mean, covariance = smoother(design, errors, y)
    assert_signal(fit, design, mean, covariance, scale)
    assert_moments(fit.states().draws[..., 2], mean[:N, 2], covariance[:N, 2, 2])
    exact = (errors == 0) & ~np.isnan(y)
    assert (fit.smooth().draws[:, exact] == y[exact]).all()

    other = readings(design, scale, 2)
    assert_signal(fit, design, *smoother(design, scale, other), scale, other)


def test_a_measurement_function():
    design = np.array([[1.0, -2.0, 0.0], [0.5, 0.0, 3.0]])
    y, noisy = readings(design, 0.4, 3), tsm.Noisy(0.4, lambda state: design @ state, states=3)
    fit = tsm.fit(y, tsm.Model(1, LINEAR, tsm.Gaussian(SCALES), noisy, start=START), method=METHOD)
    assert_signal(fit, design, *smoother(design, 0.4, y), 0.4)


def test_a_param_and_both_scales_match_the_kalman_likelihood_on_a_grid():
    y = tsm.simulate.noisy_map(lambda past: 0.8 * past[0], 60, 0.5, [0.0], seed=4)
    y = tsm.simulate.knock_out(tsm.simulate.add_noise(y, 0.5, 4), 0.2, 4)
    known = tsm.Known(lambda past, params, _: params["a"] * past[0], {"a": dist.Uniform(-1, 1)})
    prior = dist.LogNormal(-1.0, 0.8)
    model = tsm.Model(1, known, tsm.Gaussian(prior), tsm.Noisy(prior), start=START)
    fit = tsm.fit(y, model, method=tsm.Bayes(draws=1500))

    logs = np.linspace(-5, 1, 90)
    grid = a, log_q, log_r = np.meshgrid(np.linspace(-0.995, 0.995, 200), logs, logs)
    log_weight, (mean, variance) = -((log_q + 1) ** 2 + (log_r + 1) ** 2) / 1.28, (0.5, 4.0)
    for reading in y:
        if not np.isnan(reading):
            total = variance + np.exp(2 * log_r)
            log_weight -= ((reading - mean) ** 2 / total + np.log(total)) / 2
            mean, variance = (
                mean + variance / total * (reading - mean),
                variance * (1 - variance / total),
            )
        mean, variance = a * mean, a**2 * variance + np.exp(2 * log_q)
    weight = np.exp(log_weight - log_weight.max()).ravel()
    values = np.reshape(grid, (3, -1))
    first, second = (np.average(values**k, 1, weight) for k in (1, 2))
    found = fit.posterior
    draws = np.stack(
        [found["a"], np.log(found["noise_scale"]), np.log(found["measurement_scale"])], -1
    )
    assert_moments(draws.reshape(-1, 3), first, second - first**2)
    assert "cannot tell" in fit.summary()


def test_correlated_noise_lets_one_sensor_fill_another():
    rng, x = np.random.default_rng(5), [np.zeros(2)]
    for shock in rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], 399):
        x.append(0.5 * x[-1] + shock)
    truth = np.array(x) * [1e3, 1e-3]
    y = truth.copy()
    y[200:260, 0] = np.nan
    fit = tsm.fit(y, tsm.Model(1, tsm.Linear(), tsm.Gaussian()))
    assert float(fit.posterior["noise_correlation"][..., 0, 1].mean()) == pytest.approx(
        0.95, abs=0.02
    )
    np.testing.assert_allclose(
        fit.posterior["noise_scale"].mean(axis=(0, 1)), [1e3, 1e-3], rtol=0.12
    )
    assert fit.impute().score(truth)["rmse"] < 500  # alone it would be 1,150
    assert np.corrcoef(fit.forecast(1).draws[:, 0].T)[0, 1] == pytest.approx(0.95, abs=0.02)
