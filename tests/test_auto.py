"""The automatic choices on series whose answer is known, and what keeps forecasts sane."""

import numpy as np
import pandas as pd
import pytest

import tsmissing as tsm
from tsmissing import simulate
from tsmissing.api import cautions
from tsmissing.api.histories import training_record
from tsmissing.api.training import Training

T = np.arange(600)


def ar(seed, a=0.6, n=600):
    return simulate.noisy_map(lambda past: a * past[0], n, 1.0, [0], seed)


def chosen(y, **given):
    return Training.of(simulate.knock_out(y, 0.15), tsm.Model(**given), None).model


@pytest.mark.parametrize("seed", range(3))
def test_a_plain_autoregression_gets_nothing_more(seed):
    model = chosen(ar(seed))
    assert model.dynamics == tsm.Linear() and model.noise == tsm.StudentT()
    assert (model.season, model.transform, model.measurement) == (None, None, tsm.Exact())


@pytest.mark.parametrize("system", [simulate.ricker, simulate.logistic, simulate.roessler])
def test_a_network_earns_its_place(system):
    model = chosen(system(400, seed=7))
    assert model.dynamics == tsm.Net() and model.season is None


def test_a_network_gets_the_lags_of_a_delayed_system():
    smooth = simulate.mackey_glass(800, seed=3)
    assert chosen(simulate.add_noise(smooth, smooth.std() / 10)).lags == 8
    assert chosen(simulate.ricker(400, seed=3)).lags == 1


def test_a_short_series_may_drift_only_if_it_moves_slowly():
    assert sum(bool(chosen(ar(seed, 0.97, 90)).trend) for seed in range(8)) >= 6
    assert not any(chosen(ar(seed, 0.0, 90)).trend for seed in range(8))


def test_an_early_gap_follows_the_line_of_a_trend():
    truth = np.arange(60) + 0.05 * ar(0, n=60)
    y = np.where(np.isin(np.arange(60), (0, 2)), np.nan, truth)
    filled = tsm.fit(y, tsm.Model(4, tsm.Linear(), trend=True, transform=None)).impute()
    np.testing.assert_allclose(filled.mean, truth, atol=0.3)
    assert filled.std.max() < 0.3


def test_seasons_come_from_dates_and_from_the_data():
    y = ar(0) + 2 * np.sin(2 * np.pi * T / 24) + 3 * (T % 168 > 120)
    assert chosen(pd.Series(y, pd.date_range("2024", periods=600, freq="h"))).season == (24, 168)
    assert chosen(ar(1) + 2 * (T % 12 == 0) + np.cos(np.pi * T / 6)).season == 12
    assert chosen(ar(2) + 3 * np.sin(2 * np.pi * T / 17.3)).season == pytest.approx(17.3, abs=0.03)
    first, last = np.random.default_rng(0).normal(0, 2, (2, 12))[:, T % 12]
    turning = chosen(ar(3) + first + (last - first) * T / 600, season=12)
    assert turning.drift and turning.trend


def test_trend_transform_and_noise():
    assert chosen(ar(0) + T / 50).trend
    assert chosen(np.exp(ar(1))).transform == "log"
    assert chosen(np.maximum(ar(2), 0) ** 2).transform == "sqrt"
    assert chosen(np.exp(ar(1)), noise=tsm.Gaussian(0.5)).transform is None
    rng, x = np.random.default_rng(0), [0.0]
    for shock in rng.normal(size=599):
        x.append(0.5 * x[-1] + np.exp(0.6 * np.tanh(x[-1])) * shock)
    assert chosen(np.array(x)).noise.varying
    assert chosen(simulate.add_noise(ar(4, 0.95), 3.0)).measurement == tsm.Noisy()


@pytest.mark.parametrize("y", [[1, 2.5], [0, 0, 0, 1], [1, np.nan] * 40 + [2], T[:70], T[:70] % 2])
def test_degenerate_series_are_settled(y):
    assert "auto" not in vars(Training.of(np.array(y, float), tsm.Model(), None).model).values()


@pytest.fixture(scope="module")
def lognormal():
    y = np.exp(0.8 * ar(5, 0.8, 70))
    return y, tsm.fit(y, tsm.Model(4, trend=None, transform="log"))


def test_totals_under_a_log_are_stable_and_no_path_explodes(lognormal):
    y, fit = lognormal
    forecasts = [fit.forecast(1000, seed=seed) for seed in range(3)]
    totals = [forecast.draws.sum(1).mean() for forecast in forecasts]
    np.testing.assert_allclose(totals, forecasts[0].mean.sum(), rtol=0.05)
    assert forecasts[0].draws.min() > 0 and forecasts[0].draws.max() < 300 * y.max()


def test_a_spike_wrecks_neither_the_fit_nor_the_next_forecast(lognormal):
    y, clean = lognormal
    spiked = y.copy()
    spiked[[30, -1]] *= 1e6
    fit = tsm.fit(spiked, clean.model)
    assert np.array_equal(fit.impute().mean, spiked) and "spike" in fit.notices[0]
    expected = clean.forecast(2, y[:-1]).median[1]
    assert fit.forecast(1).median == pytest.approx(expected, rel=0.3)
    assert clean.forecast(1, spiked).median == pytest.approx(expected, rel=0.3)


def test_a_far_history_gets_a_notice(lognormal):
    y, fit = lognormal
    assert not any("far outside" in notice for notice in fit.forecast(1, y[:50]).notices)
    assert any("far outside" in notice for notice in fit.forecast(1, 30 * y).notices)


def test_draws_stay_above_zero_unless_the_history_does_not():
    y = np.abs(3 + 1.5 * ar(6, n=70))
    fit = tsm.fit(y, tsm.Model(4, trend=None, transform="nonnegative"))
    assert fit.forecast(50).draws.min() == 0
    assert fit.forecast(1, y - 9).draws.min() < 0


def test_gaps_at_extremes_are_noticed():
    x = ar(7, 0.9)
    assert "highest" in next(
        cautions.gaps_at_extremes(training_record(np.where(x > 2.5, np.nan, x), None))
    )
    assert not list(cautions.gaps_at_extremes(training_record(simulate.knock_out(x, 0.2), None)))
