"""The user's equations and networks, learned through the public interface."""

import equinox
import flax.linen
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import tsmissing as tsm
from tsmissing import simulate

POINTS = np.linspace(-0.7, 0.7, 5)[:, None]


def bend(x):
    return -0.9 * np.tanh(2 * x)


def series(f):
    return simulate.knock_out(simulate.noisy_map(lambda p: f(p[0]), 130, 0.2, [0.1]), 0.1)


def test_a_ricker_model_from_45_surveys():
    truth = 800 * np.exp(simulate.ricker(45, 0.15, growth=1.8, seed=7))
    counts = pd.Series(
        np.round(truth * np.exp(simulate.add_noise(0 * truth, 0.1, 7))), range(1980, 2025)
    )
    known = tsm.Known(
        lambda past, p, _: past[0] * jnp.exp(p["r"] * (1 - past[0] / p["K"])),
        {"r": dist.HalfNormal(2.0), "K": dist.LogNormal(6.0, 1.5)},
    )
    fit = tsm.fit(
        tsm.Readings(counts.drop([1990, 1991]), 0.1 * counts), tsm.Model(1, known, transform="log")
    )
    for name, value in {"r": 1.8, "K": 800, "noise_scale": 0.15}.items():
        low, high = fit.posterior[name].quantile([0.002, 0.998])
        assert value / 2.5 < low < value < high < 2 * value
    assert fit.smooth().score(truth)["coverage"] > 0.75
    assert fit.forecast(30).draws.min() > 0


def test_a_correction_learns_what_the_equations_miss():
    known = tsm.Known(lambda past, params, _: params["a"] * past[0], {"a": 0.4}, tsm.Net())
    fit = tsm.fit(series(lambda x: 0.4 * x + bend(x)), tsm.Model(1, known))
    np.testing.assert_allclose(
        fit.transition(POINTS[1:4]).mean(0), (0.4 * POINTS + bend(POINTS))[1:4, 0], atol=0.12
    )


def from_flax():
    net = flax.linen.Sequential([flax.linen.Dense(3), jnp.tanh, flax.linen.Dense(1)])
    return tsm.Custom(
        lambda past, weights, _: net.apply(weights, past), lambda k: net.init(k, jnp.zeros(1))
    )


def from_equinox():
    return tsm.Custom(
        lambda past, net, _: net(past), lambda k: equinox.nn.MLP(1, "scalar", 3, 1, jnp.tanh, key=k)
    )


@pytest.mark.parametrize("network", [from_flax, from_equinox])
def test_a_custom_network(network):
    fit = tsm.fit(100 + series(bend), tsm.Model(1, network(), tsm.Gaussian()))
    np.testing.assert_allclose(
        fit.transition(100 + POINTS).mean(0), 100 + bend(POINTS[:, 0]), atol=0.15
    )


@pytest.mark.slow
def test_a_learned_hidden_state_supplies_the_memory_that_one_lag_lacks():
    y = simulate.noisy_map(lambda p: 1.5 * p[0] - 0.8 * p[1], 280, 1.0, [0, 0], seed=2)
    fit = tsm.fit(y, tsm.Model(1, tsm.Linear(), tsm.Gaussian(), hidden_states=1))
    assert fit.forecast(1).std[0] < 1.25  # one lag alone leaves 1.67
    assert fit.states().draws.shape[1:] == (280, 2)


def test_a_scale_that_grows_with_the_level_is_learned_within_bounds():
    rng, x = np.random.default_rng(3), [0.0]
    for shock in rng.normal(size=400):
        x.append(0.8 * x[-1] + 0.4 * np.exp(0.6 * np.tanh(x[-1])) * shock)
    y = 100 / (1 + np.exp(-np.array(x)))
    fit = tsm.fit(y, tsm.Model(1, tsm.Linear(), tsm.Gaussian(varying=True), transform=(0, 100)))
    for level in (-1, 1):
        draws = fit.forecast(1, [100 / (1 + np.exp(-level))]).draws
        spread = np.log(draws / (100 - draws)).std()
        assert spread == pytest.approx(0.4 * np.exp(0.6 * np.tanh(level)), rel=0.2)
    draws = fit.forecast(200).draws
    assert draws.min() >= 0 and draws.max() <= 100
