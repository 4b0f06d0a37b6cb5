"""The backtest: its baselines by hand, and that no scored reading leaks into a prediction."""

import numpy as np
import pandas as pd
import pytest

import tsmissing as tsm
from tsmissing import simulate

MODEL = tsm.Model(2, tsm.Linear(), tsm.Gaussian(), tsm.Exact(), 4, None, None)
X = simulate.noisy_map(lambda p: 0.7 * p[0], 72, 1.0, [0], seed=1) + 4 * (np.arange(72) % 4)
Y = pd.Series(X, pd.date_range("2000", periods=72, freq="QS"), name="sales")
Y.iloc[[10, 11, 30, 31]] = np.nan


@pytest.fixture(scope="module")
def result():
    return tsm.backtest(Y, 3, MODEL, origins=6)


def test_scores_and_baselines(result):
    scores = result.to_frame().set_index(["task", "method", "horizon"]).sort_index()
    origins = np.linspace(54, 69, 6).astype(int)
    for method, back in (("naive", 2), ("seasonal naive", 4)):
        expected = np.sqrt(np.mean((X[origins + 1] - X[origins + 1 - back]) ** 2))
        assert scores.loc[("forecast", method, 2), "rmse"] == pytest.approx(expected)
    crps = result.overall().set_index(["task", "method"])["crps"]
    assert crps["forecast", "tsmissing"] < min(crps["forecast", m] for m in ("naive", "iterated"))
    assert crps["gaps", "tsmissing"] < crps["gaps", "interpolating"] / 2
    assert result.converged and result.plot().size == 4


def test_no_fit_sees_a_scored_reading(result):
    for task, fit in result.fits.items():
        table = fit._record.table
        scored = result.rows[result.rows["task"] == task]["time"]
        assert not table.index[table.observed[:, 0]].isin(scored).any()
    changed = Y.copy()
    changed.iloc[57:] += 50  # after the first origin's horizon
    first, second = (
        r.rows[r.rows["task"] == "forecast"]
        for r in (result, tsm.backtest(changed, 3, MODEL, origins=6))
    )
    early = first["time"] < Y.index[57]
    pd.testing.assert_frame_equal(first[early], second[early])


def test_too_long_a_horizon_is_refused():
    with pytest.raises(tsm.InputError, match="shorter horizon"):
        tsm.backtest(Y, 68)
