"""Covariates through the public interface: rain that drives a river at once and a step later."""

import numpy as np
import pandas as pd
import pytest

import tsmissing as tsm

DAYS, N = pd.date_range("2020-01-01", periods=410), 400


@pytest.fixture(scope="module")
def river():
    rng = np.random.default_rng(0)
    rain = pd.Series(
        rng.exponential(5, len(DAYS)) * (rng.random(len(DAYS)) < 0.4), DAYS, name="rain"
    )
    flow = [0.0]
    for now, before in zip(rain[1:], rain, strict=False):
        flow.append(0.6 * flow[-1] + 0.5 * now + 0.3 * before + rng.normal(0, 0.3))
    flow = pd.Series(flow, DAYS)
    gauged = tsm.simulate.knock_out(rain[:N], 0.1)
    model = tsm.Model(1, tsm.Linear(), tsm.Gaussian())
    return tsm.fit(tsm.simulate.knock_out(flow[:N], 0.1, 1), model, gauged), flow, rain, gauged


def test_effects_are_learned_and_gaps_in_rain_are_inferred_from_flow(river):
    fit, _, rain, gauged = river
    f = fit.transition([[0], [1], [0], [0]], [[0, 0], [0, 0], [1, 0], [0, 1]]).mean(0)
    np.testing.assert_allclose(f[1:] - f[0], [0.6, 0.5, 0.3], atol=0.03)
    assert float(fit.posterior["noise_scale"].mean()) == pytest.approx(0.3, rel=0.15)
    drawn = fit.posterior["unknown_value"].to_numpy()[
        ..., fit.posterior["unknown_variable"] == "rain"
    ]
    assert (
        drawn.min() == 0
        and np.corrcoef(drawn.mean((0, 1)), rain[:N][gauged.isna()][: drawn.shape[-1]])[0, 1] > 0.85
    )
    assert "'rain' has no value at 39 of the steps" in fit.notices[0]


def test_future_rain_is_given_or_an_ensemble_or_drawn(river):
    fit, flow, rain, _ = river
    given, drawn = fit.forecast(10, covariates=rain[N:]), fit.forecast(10)
    assert given.score(flow)["rmse"] < 0.8 and given.std.iloc[-1] < 0.5
    assert drawn.std.iloc[-1] == pytest.approx(flow.std(), rel=0.35)
    assert drawn.mean.iloc[-1] == pytest.approx(flow.mean(), rel=0.25)
    assert "no value at 11 of the steps" in drawn.notices[-1]

    dry, wet = 0 * rain[N:], 0 * rain[N:] + 100  # wetter than any day seen
    ends = [fit.forecast(10, covariates=each).mean.iloc[-1] for each in (dry, wet)]
    np.testing.assert_allclose(ends, [0, 200], atol=8)
    both = fit.forecast(10, covariates=[dry, wet], draws=501)
    assert both.draws.shape == (501, 10)
    assert both.exceedance(100).iloc[-1] == pytest.approx(0.5, abs=0.01)
    np.testing.assert_allclose(fit.iterate(10, covariates=rain[N:]).mean, given.mean, atol=0.1)


def test_a_history_takes_its_own_covariates(river):
    fit, flow, rain, _ = river
    expected = 0.6 * flow.iloc[404] + 0.5 * rain.iloc[405] + 0.3 * rain.iloc[404]
    assert fit.forecast(1, flow[:405], rain).mean.iloc[0] == pytest.approx(expected, abs=0.3)
    with pytest.raises(tsm.InputError, match="a row for every step"):
        fit.forecast(10, covariates=rain[N:].to_numpy())
