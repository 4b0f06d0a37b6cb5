"""The particle filter and single-gap resampling against Kalman's answers, and the shortcuts."""

import numpy as np
import pandas as pd
import pytest
from exact import assert_moments, autoregression_smoother

import tsmissing as tsm
from tsmissing import shortcuts, simulate

AR2, START, SCALE = {1: 1.4, 2: -0.7}, (1.0, 3.0), 0.5
KNOWN = tsm.Known(lambda past, *_: 1.4 * past[0] - 0.7 * past[1])
X = simulate.noisy_map(lambda p: 1.4 * p[0] - 0.7 * p[1], 70, SCALE, [0, 0], seed=2)
GAPS = np.where(np.isin(np.arange(70), [10, 11, 20, 39, 50, 51, 52, 60, 62, 68]), np.nan, 1)


@pytest.fixture(scope="module")
def exact():
    return tsm.fit((X * GAPS)[:40], tsm.Model(2, KNOWN, tsm.Gaussian(SCALE), start=START))


@pytest.mark.parametrize("error", [0.0, 0.1])
def test_the_filter_is_the_kalman_filter(error, exact):
    y = simulate.add_noise(X, error) * GAPS
    model = tsm.Model(2, KNOWN, tsm.Gaussian(SCALE), tsm.Noisy(error), start=START)
    live = (tsm.fit(y[:40], model) if error else exact).filter()
    for stop in range(41, 71):
        live.update(y[stop - 1])
        if stop in (53, 54, 70):
            ahead = np.append(y[:stop], [np.nan] * 3)
            mean, variance = autoregression_smoother(AR2, SCALE, START, ahead, error)
            assert_moments(live.forecast(3, signal=True).draws, mean[-3:], variance[-3:])
            if variance[-4] > 1e-9:
                assert_moments(live.signal().draws, mean[-4], variance[-4])
    assert live.forecast(1).index[0] == 70 and len(live._record.table.values) == 3


def test_a_refused_reading_changes_nothing(exact):
    live = exact.filter()
    for bad in ("text", [1, 2], np.inf, {"other": 1.0}):
        with pytest.raises(tsm.InputError, match="reading"):
            live.update(bad)
    assert live.forecast(1).index[0] == 40


def test_a_filter_follows_a_trend():
    y = pd.Series(simulate.add_noise(np.arange(80.0), 0.5), pd.date_range("2020", periods=80))
    y[60:] += 5
    model = tsm.Model(1, tsm.Linear(), tsm.Gaussian(), season=None, trend=True, transform=None)
    live = tsm.fit(y[:70], model).filter()
    for reading in y[70:79]:
        live.update(reading)
    assert live.forecast(1).mean[y.index[79]] == pytest.approx(84, abs=1.5)


def test_resampling_a_lone_gap(exact):
    mean, variance = autoregression_smoother(AR2, SCALE, START, (X * GAPS)[:40])
    assert_moments(exact.resample_gap(20).draws, mean[20], variance[20])
    for time in (10, 15):
        with pytest.raises(tsm.InputError, match="must be a gap with 2 exact readings"):
            exact.resample_gap(time)


def test_filling_shortcuts(exact):
    y = pd.Series([1.0, np.nan, 4.0, 7.0], [0, 1, 2, 4])
    assert shortcuts.interpolate(y).tolist() == [1, 2.5, 4, 5.5, 7]
    assert shortcuts.mean_fill(y).tolist() == [1, 4, 4, 4, 7]
    expected = (X * GAPS)[:40]
    for t in np.flatnonzero(np.isnan(expected)):
        expected[t] = 1.4 * expected[t - 1] - 0.7 * expected[t - 2]
    np.testing.assert_allclose(shortcuts.forecast_fill(exact), expected)
    assert shortcuts.ignore_noise(tsm.Model(measurement=tsm.Noisy())).measurement.exact


def test_dropping_incomplete_windows_is_least_squares_on_the_rest():
    y = X * GAPS
    model = tsm.Model(2, tsm.Linear(), tsm.Gaussian(), season=None, trend=None, transform=None)
    method = shortcuts.CompleteWindows(tsm.StochasticEM(penalty=False))
    rows = np.stack([y[2:], y[1:-1], y[:-2], np.ones(68)], 1)
    rows = rows[np.isfinite(rows).all(1)]
    expected = rows[:, 1:] @ np.linalg.lstsq(rows[:, 1:], rows[:, 0])[0]
    found = tsm.fit(y, model, method=method).transition(rows[:, 1:3])[0]
    np.testing.assert_allclose(found, expected, atol=1e-3)
    with pytest.raises(tsm.InputError, match="nothing to learn from"):
        tsm.fit(np.where(np.arange(70) % 2, X, np.nan), model, method=method)


def test_knocking_out_in_blocks():
    gaps = np.isnan(simulate.knock_out(np.ones((200, 2)), 0.3, block=10))
    assert gaps.sum() == 120 and (np.diff(gaps.astype(int), axis=0) == 1).sum() <= 13
