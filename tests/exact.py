"""Exact answers reached without sampling, and tolerances from Monte Carlo error."""

import arviz
import numpy as np
import xarray

Z_LIMIT = 4.8  # one comparison in 600,000 passes this by chance


def kalman_smoother(transition, process, design, errors, mean, covariance, readings):
    """The states' means and covariances, by the Kalman filter and Rauch's backward pass.

    The first state is N(mean, covariance). NaN readings, (time, variables), are skipped.
    """
    predicted, filtered = [], []
    for step in zip(readings, np.broadcast_to(errors, readings.shape), strict=True):
        predicted.append((mean, covariance))
        for row, reading, error in zip(design, *step, strict=True):
            if not np.isnan(reading):
                gain = covariance @ row / (row @ covariance @ row + error**2)
                mean = mean + gain * (reading - row @ mean)
                covariance = covariance - np.outer(gain, row @ covariance)
        filtered.append((mean, covariance))
        mean, covariance = transition @ mean, transition @ covariance @ transition.T + process
    smoothed = [filtered[-1]]
    for (m, p), (m_next, p_next) in zip(filtered[-2::-1], predicted[:0:-1], strict=True):
        gain = p @ transition.T @ np.linalg.pinv(p_next, rcond=1e-11, hermitian=True)
        m_later, p_later = smoothed[-1]
        smoothed.append((m + gain @ (m_later - m_next), p + gain @ (p_later - p_next) @ gain.T))
    return tuple(map(np.array, zip(*smoothed[::-1], strict=True)))


def autoregression_smoother(coefficients, scale, start, y, error=0.0):
    """The smoother for x[t] = sum(a * x[t - lag]) + noise, with independent N(*start) first states.

    The state looks ahead, (x[t], ..., x[t + order - 1]), so that its first value is the start.
    """
    order = max(coefficients)
    transition, process = np.eye(order, k=1), np.zeros((order, order))
    for lag, a in coefficients.items():
        transition[-1, order - lag] = a
    process[-1, -1] = scale**2
    first = np.full(order, float(start[0])), start[1] ** 2 * np.eye(order)
    mean, covariance = kalman_smoother(
        transition, process, np.eye(1, order), error, *first, y[:, None]
    )
    return mean[:, 0], covariance[:, 0, 0]


def standard_errors(draws):
    """Of the means of (chains, draws, values), allowing for autocorrelation."""
    dataset = xarray.Dataset({"x": (("chain", "draw", "value"), draws)})
    return arviz.mcse(dataset)["x"].to_numpy()


def assert_mean(draws, expected):
    z = (draws.mean((0, 1)) - expected) / standard_errors(draws)
    assert np.abs(z).max() < Z_LIMIT, f"{np.abs(z).max():.1f} standard errors out"


def assert_moments(draws, mean, variance, chains=4):
    """`draws` is (draws, values), chain after chain."""
    z = (draws.reshape(chains, -1, draws.shape[-1]) - mean) / np.sqrt(variance)
    assert standard_errors(z).max() < 0.1, "too few effective draws to show anything"
    assert_mean(z, 0)
    assert_mean(z**2, 1)
    assert_mean((z**2).mean(-1, keepdims=True), 1)  # pooled, this sees a small common bias
