"""Summaries of a prediction, against the same thing done by hand on its draws."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(params=["forecast", "impute"])
def prediction(request, fitted):
    return (
        fitted.forecast(40, draws=400) if request.param == "forecast" else fitted.impute(draws=400)
    )


def test_summaries(prediction):
    draws = prediction.draws
    assert draws.shape == (400, len(prediction.index))
    assert prediction.mean.name == "level" and prediction.mean.index.equals(prediction.index)
    np.testing.assert_allclose(prediction.std, draws.std(0, ddof=1), atol=1e-9)
    np.testing.assert_allclose(prediction.cov(), np.cov(draws.T), atol=1e-9)
    np.testing.assert_allclose(prediction.interval(0.8), np.quantile(draws, [0.1, 0.9], axis=0))
    np.testing.assert_allclose(prediction.quantile([0.1, 0.5])[0.5], np.median(draws, 0))
    np.testing.assert_allclose(prediction.exceedance(10), (draws > 10).mean(0))
    assert (abs(prediction.mean - draws.mean(0)) <= 5 * prediction.std / 20 + 1e-9).all()


@pytest.mark.parametrize("how", ["sum", "max"])
def test_aggregate(prediction, how):
    monthly = prediction.aggregate("MS", how)
    grouped = pd.DataFrame(prediction.draws.T, prediction.index).resample("MS")
    np.testing.assert_allclose(monthly.draws.T, grouped.agg(how))
    short = grouped.size() < grouped.size().index.days_in_month
    assert monthly.to_frame()["incomplete"].equals(short)
    assert len(monthly.notices) == short.sum() > 0


def test_aggregate_by_steps(fitted):
    forecast = fitted.forecast(7)
    totals = forecast.aggregate(3)
    assert totals.index.equals(forecast.index[::3])
    assert list(totals.incomplete) == [False, False, True]
    assert totals.mean.iloc[0] == pytest.approx(forecast.mean[:3].sum())


def test_score_covers_only_what_was_drawn(fitted, daily):
    filled, gaps = fitted.impute(draws=300), daily.isna().to_numpy()
    draws = filled.draws[:, gaps]
    crps = np.abs(draws - 10).mean() - np.abs(draws[:, None] - draws).mean() / 2
    score = filled.score(daily.fillna(10))
    assert score["crps"] == pytest.approx(crps)
    assert score["rmse"] == pytest.approx(np.sqrt(np.mean((filled.mean[gaps] - 10) ** 2)))
    assert score == filled.score(daily.fillna(10).to_numpy())


def test_a_sample_is_spread_over_the_draws(prediction):
    np.testing.assert_array_equal(prediction.sample(8), prediction.draws[::50])
