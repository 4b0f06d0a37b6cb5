"""Refusals, notices and warnings at the edges of the public interface."""

import numpy as np
import pandas as pd
import pytest

import tsmissing as tsm
from tsmissing.studies.selection import Selection


@pytest.mark.parametrize("level", [90, 0, -0.5])
def test_score_refuses_a_level_that_is_no_probability(fitted, level):
    with pytest.raises(tsm.InputError, match="level must lie"):
        fitted.forecast(3).score(np.ones(3), level)


def test_periods_are_not_taken_for_steps(fitted):
    weekly = fitted.impute().aggregate("W")
    with pytest.raises(tsm.InputError, match="already aggregated"):
        weekly.aggregate("MS")
    with pytest.raises(tsm.InputError, match="before aggregate"):
        weekly.without_long_gaps(1)


def test_an_aggregate_is_scored_against_readings(fitted):
    totals = fitted.forecast(6).aggregate(3)
    truth = pd.Series([30.0, 31.0], totals.index)
    assert totals.score(tsm.Readings(truth)) == totals.score(truth)


def test_a_filter_refuses_what_a_fit_does(fitted, daily):
    live = fitted.filter(daily.iloc[:50])
    with pytest.raises(tsm.InputError, match="seed"):
        live.forecast(1, seed=-1)
    with pytest.raises(tsm.InputError, match="Draws times steps ahead"):
        live.forecast(25_000)


def test_a_selection_notices_a_history_far_outside_the_training_range(fitted, daily):
    weighed = fitted._posterior._replace(log_evidence=0.0)
    only = tsm.Fit(fitted.model, fitted._record, fitted._problem, weighed)
    forecast = Selection(pd.DataFrame({"lags": [2]}), [only]).forecast(1, daily.iloc[:50] + 100)
    assert any("far outside" in notice for notice in forecast.notices)


def test_a_warning_points_at_the_line_of_the_call(daily):
    with pytest.warns(UserWarning, match="no observed values") as caught:
        tsm.shortcuts.interpolate(daily.to_frame().assign(blank=np.nan))
    assert [warning.filename for warning in caught] == [__file__]
