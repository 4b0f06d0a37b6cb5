"""Bounds, counts, transforms and other noises against quadrature: a smoother on a fine grid."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from exact import assert_mean, assert_moments
from scipy import stats

import tsmissing as tsm

X, START, NAN = np.linspace(-6, 7, 1301)[:-1] + 0.005, (0.5, 1.5), np.nan
METHOD = tsm.Bayes(warmup=60, draws=1500)


def f(x):
    return 0.3 + 0.8 * x - 0.6 * x / (1 + x * x)


DIRECT = tsm.Known(lambda past, *_: f(past[0]))
LOGGED = tsm.Known(lambda past, *_: jnp.exp(f(jnp.log(past[0]))))
STEP = stats.norm.pdf(X, f(X)[:, None], 0.5)


def marginals(likelihoods, step=STEP):
    """Of each state, and of one more."""
    likelihoods = [*likelihoods, np.ones(len(X))]
    forward, backward = [stats.norm.pdf(X, *START) * likelihoods[0]], [np.ones(len(X))]
    for later, earlier in zip(likelihoods[1:], likelihoods[:0:-1], strict=True):
        forward.append(forward[-1] / forward[-1].sum() @ step * later)
        backward.append(step @ (earlier * backward[-1] / backward[-1].sum()))
    density = np.array(forward) * backward[::-1]
    return density / density.sum(1, keepdims=True)


def assert_states(fit, density, drawn=np.s_[:], scale=lambda draws: draws):
    draws = scale(np.hstack([fit.smooth().draws, fit.forecast(1, signal=True).draws]))
    mean = density @ X
    assert_moments(draws[:, drawn], mean[drawn], (density @ X**2 - mean**2)[drawn])


def spike(value):
    return np.maximum(0.01 - np.abs(X - value), 0)


@pytest.mark.parametrize("error", [0.0, 0.4])
def test_readings_beyond_a_limit(error):
    y = np.array([NAN, 0.5, 1.5, NAN, NAN, NAN, 1.0, NAN, NAN, -0.5, NAN])
    lower, upper = np.full((2, len(y)), [[-np.inf], [np.inf]])
    lower[3:6], upper[[0, 8, 10]], lower[8] = 2.0, -0.6, -1.0
    measurement = tsm.Noisy(error) if error else tsm.Exact()
    model = tsm.Model(1, DIRECT, tsm.Gaussian(0.5), measurement, start=START)
    fit = tsm.fit(tsm.Readings(y, None, lower, upper), model, method=METHOD)

    reading = stats.norm(X, error or 1e-9)
    likelihoods = [
        reading.cdf(b) - reading.cdf(a) if np.isnan(v) else reading.pdf(v) if error else spike(v)
        for v, a, b in zip(y, lower, upper, strict=True)
    ]
    assert_states(fit, marginals(likelihoods), np.append(np.isnan(y) | bool(error), True))
    filled = fit.impute()
    for values in (filled.draws, filled.mean):
        assert (values >= lower).all() and (values <= upper).all()
    assert (filled.std[np.isnan(y)] > 0.05).all()


def test_counts():
    y = np.array([0, 0, 3, NAN, 12, 30, NAN, NAN, 1, 0])
    model = tsm.Model(1, LOGGED, tsm.Gaussian(0.5), tsm.Counts(0.4), start=START)
    fit = tsm.fit(y, model, method=METHOD)
    count = stats.nbinom(0.4**-2, 1 / (1 + 0.4**2 * np.exp(X)))
    density = marginals([np.ones(len(X)) if np.isnan(v) else count.pmf(v) for v in y])
    assert_states(fit, density, scale=np.log)
    draws = fit.forecast(1).draws.reshape(4, -1, 1)
    assert (draws == np.round(draws)).all()
    assert_mean(1.0 * (draws == [0, 1, 2]), [density[-1] @ count.pmf(k) for k in range(3)])


def test_a_zero_under_a_log_is_censored_and_comes_back():
    y = np.array([1.0, 0.0, 0.0, NAN, np.e, NAN, 1.0])
    model = tsm.Model(1, LOGGED, tsm.Gaussian(0.5), transform="log", start=START)
    fit = tsm.fit(y, model, method=METHOD)
    dry, unread = 1.0 * (np.log(0.5) > X), np.ones(len(X))
    density = marginals([spike(0), dry, dry, unread, spike(1), unread, spike(0)])
    draws = np.hstack([fit.impute().draws, fit.forecast(1).draws]).reshape(4, -1, 8)
    assert (draws[..., 1:3] == 0).all()
    assert_mean(1.0 * (draws[..., [3, 7]] == 0), density[[3, 7]] @ dry)
    assert_mean(draws[..., [3, 5, 7]], density[[3, 5, 7]] @ (np.exp(X) * (1 - dry)))


@pytest.mark.parametrize(
    ("noise", "shock"),
    [
        (dist.Gumbel(0.2, 0.4), stats.gumbel_r(0.2, 0.4)),
        (dist.Uniform(-1.0, 1.0), stats.uniform(-1, 2)),
        (
            tsm.Gaussian(0.5, lambda past, *_: 0.4 + jnp.abs(past[0]) / 2),
            stats.norm(0, 0.2 + np.abs(X[:, None]) / 4),
        ),
    ],
    ids=["skewed", "bounded", "state-dependent"],
)
def test_other_noises(noise, shock):
    y = np.array([NAN, 0.5, NAN, NAN, NAN, 2.0, NAN, 1.0])
    fit = tsm.fit(y, tsm.Model(1, DIRECT, noise, start=START), method=METHOD)
    likelihoods = [np.ones(len(X)) if np.isnan(v) else spike(v) for v in y]
    density = marginals(likelihoods, shock.pdf(X - f(X)[:, None]))
    assert_states(fit, density, np.append(np.isnan(y), True))


def test_a_long_nonlinear_gap():
    """The guide is poor here, so particles are resampled often."""
    y = np.array([1.0, *[NAN] * 9, -1.0, *[NAN] * 12, 1.5])
    folded = tsm.Known(lambda past, *_: 1.6 * jnp.tanh(2 * past[0]))
    fit = tsm.fit(y, tsm.Model(1, folded, tsm.Gaussian(0.7)), method=tsm.Bayes(draws=8000))
    likelihoods = [np.ones(len(X)) if np.isnan(v) else spike(v) for v in y]
    density = marginals(likelihoods, stats.norm.pdf(X, 1.6 * np.tanh(2 * X)[:, None], 0.7))
    assert_states(fit, density, np.append(np.isnan(y), True))
