"""The logistic map against quadrature and against its published forecast errors."""

import numpy as np
import pytest
from exact import assert_mean, assert_moments
from scipy.stats import norm

import tsmissing as tsm

SCALE = 0.05


def logistic(x):
    return 4 * (x % 1) * (1 - x % 1)


MODEL = tsm.Model(1, tsm.Known(lambda past, params, inputs: logistic(past[0])), tsm.Gaussian(SCALE))


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_two_gaps_in_a_row_have_every_mode(precision):
    y = np.array([0.3, 0.146, np.nan, 0.9, 0.36, 0.038, np.nan, np.nan, 0.88, 0.4])
    fit = tsm.fit(y, MODEL, method=tsm.Bayes(draws=4000, precision=precision))
    draws = fit.impute().draws[:, [2, 6, 7]]

    x = np.linspace(-0.5, 1.5, 1601)
    single = norm.pdf(x, logistic(y[1]), SCALE) * norm.pdf(y[3], logistic(x), SCALE)
    pair = (
        norm.pdf(x, logistic(y[5]), SCALE)[:, None]
        * norm.pdf(x, logistic(x)[:, None], SCALE)
        * norm.pdf(y[8], logistic(x), SCALE)
    )
    marginals = np.stack([single, pair.sum(1), pair.sum(0)])
    marginals /= marginals.sum(1, keepdims=True)
    assert marginals[2, 800] < 0.3 * min(marginals[2, :800].max(), marginals[2, 800:].max())

    mean = marginals @ x
    assert_moments(draws, mean, marginals @ x**2 - mean**2)
    below = (marginals.cumsum(1) - marginals / 2)[:, 800]
    assert_mean((draws[:, 2] < 0.5).reshape(4, -1, 1) * 1.0, below[2])


def test_a_forecast_integrates_where_iterating_does_not():
    y = np.array([0.3, 0.84, 0.5, 0.97, 0.1, 0.38, 0.92, 0.3, 0.85, 0.45])
    fit = tsm.fit(y, MODEL)
    x = np.linspace(-0.5, 1.5, 1601)
    step = norm.pdf(x, logistic(x)[:, None], SCALE) * (x[1] - x[0])
    densities = [norm.pdf(x, logistic(y[-1]), SCALE) * (x[1] - x[0])]
    for _ in range(3):
        densities.append(densities[-1] @ step)
    mean = densities @ x
    forecast = fit.forecast(4, draws=20_000)
    assert_moments(forecast.draws, mean, densities @ x**2 - mean**2)
    assert forecast.mean[0] == pytest.approx(logistic(0.45), abs=1e-9)  # f, not the noisy draws

    iterated = fit.iterate(4).mean
    np.testing.assert_allclose(iterated, logistic(np.append(0.45, iterated[:-1])), atol=1e-9)
    assert abs(iterated[1] - mean[1]) > 0.1
