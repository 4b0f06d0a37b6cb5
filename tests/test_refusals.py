"""Bad input gets a specific error before any sampling."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import tsmissing as tsm

Y = np.sin(np.arange(30.0))
DAYS = pd.date_range("2024-01-01", periods=30)
TABLE = pd.DataFrame({"a": Y, "b": 2 + Y}, DAYS)
SECOND = np.where(np.arange(30) == 1, 1.0, np.nan)


class NeverRun:
    def infer(self, *args):
        raise AssertionError("sampling began")


def known(f, lags=2):
    return tsm.Model(lags, tsm.Known(f))


@pytest.mark.parametrize(
    ("y", "model", "message"),
    [
        ([], None, "empty"),
        ([np.nan] * 5, None, "no readings"),
        (pd.DataFrame({"a": Y * np.nan, "b": np.nan}), None, "no readings in variable 'a'"),
        ([1.0, "high", 2.0], None, "text 'high' at 1"),
        ("data.csv", None, "must be a pandas Series"),
        ([1.0, np.inf], None, "inf at 1"),
        (np.zeros((3, 3, 3)), None, "shape"),
        (np.zeros((3, 300)), None, "down the rows"),
        (pd.DataFrame({"t": DAYS, "y": Y}), None, "belong in the index"),
        (pd.Series([1, 2], ["a", "b"]), None, "date or a number"),
        (pd.Series([1, 2, 3], DAYS[[0, 1, 1]]), None, "several rows at 2024-01-02"),
        (pd.Series([1, 2, 3, 4], [0, 1, 2.37, 3.9]), None, "not evenly spaced"),
        (pd.Series([1, 2, 3], [0, 1, 10**9]), None, "mistyped"),
        (Y, tsm.Model(lags=[1, 30]), "longest lag, 30"),
        (Y, tsm.Net(), "must be a Model"),
        (Y, known(lambda p, *_: p[0], "auto"), "explicit lags"),
        (Y, known(lambda p, *_: p), r"returned shape \(2,\)"),
        (Y, known(lambda p, *_: jnp.log(p[0])), "NaN or infinity at 5"),
        (Y, known(lambda p, *_: p[2]), "past the end"),
        (Y, known(lambda p: p[0]), r"\(past, params, inputs\)"),
        (Y, known(lambda p, *_: np.tanh(p[0])), "jax.numpy"),
        (tsm.Readings(TABLE, {"b": -1}), None, "'b' has the negative error -1 at 2024-01-01"),
        (tsm.Readings(TABLE, np.ones((29, 2))), None, r"shape \(29, 2\).*'a'"),
        (tsm.Readings(TABLE, {"c": 1}), None, "names 'c'"),
        (tsm.Readings(TABLE.b, TABLE.b.shift(1, "D")), None, "no row at 2024-01-01.*'b'"),
        (tsm.Readings(TABLE.b, upper=SECOND), None, "'b' has the reading 2.8.* at 2024-01-02"),
        (tsm.Readings(TABLE, lower=2, upper=1), None, "exceeds the upper"),
        (tsm.Readings(TABLE, 0.1), tsm.Model(measurement=tsm.Exact()), "fit Noisy"),
        (TABLE, tsm.Model(transform="log"), "'a' has the reading -0.7.* at 2024-01-05"),
        (TABLE, tsm.Model(transform={"b": (0, 2.5)}), "'b' has the reading .* at 2024-01-02"),
        (TABLE.b, tsm.Model(measurement=tsm.Counts()), "'b' .* at 2024-01-02.*whole numbers"),
        (TABLE, tsm.Model(noise=tsm.Gaussian([1, 2, 3])), "3 entries"),
        (Y, tsm.Model(measurement=tsm.Noisy(function=lambda x: jnp.ones(3))), "returned shape"),
        (Y, tsm.Model(2, noise=tsm.Gaussian(varying=lambda p, *_: p[0])), "not a positive"),
        (Y, known(lambda p, _, inputs: inputs[0]), "0 inputs"),
    ],
)
def test_fit_refuses(y, model, message):
    with pytest.raises(tsm.InputError, match=message):
        tsm.fit(y, model, method=NeverRun())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tsm.Model(lags=0), "lags must be"),
        (lambda: tsm.Model(lags=[1, 2.5]), "A lag must be"),
        (lambda: tsm.Model(lags=[]), "number of lags"),
        (lambda: tsm.Model(season=1), "at least 2 steps"),
        (lambda: tsm.Model(dynamics=tsm.Net), "dynamics must be"),
        (lambda: tsm.Model(noise="t"), "noise must be"),
        (lambda: tsm.Model(start=(0, -1)), "positive sd"),
        (lambda: tsm.Gaussian(scale=-1), "positive number"),
        (lambda: tsm.Noisy({"a": -1}), "scale for 'a'"),
        (lambda: tsm.Model(transform=(1, 0)), "transform must be"),
        (lambda: tsm.Model(noise=dist.Poisson(1.0)), "continuous"),
        (lambda: tsm.Known(abs, {"k": dist.Poisson(1.0)}), "prior of 'k'"),
        (lambda: tsm.Net(hidden=0), "hidden must be"),
        (lambda: tsm.Bayes(chains=0), "chains must be"),
    ],
)
def test_settings_refuse(make, message):
    with pytest.raises(tsm.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit, y: fit.forecast(0), "horizon must be"),
        (lambda fit, y: fit.forecast(2.5), "horizon must be"),
        (lambda fit, y: fit.forecast(10**6), "past the limit"),
        (lambda fit, y: fit.forecast(1, start="2024-01-05"), "after the last row"),
        (lambda fit, y: fit.forecast(1, y[::7]), "every 7 steps"),
        (lambda fit, y: fit.forecast(1, y.shift(1, "h")), "time grid"),
        (lambda fit, y: fit.forecast(1, y.reset_index(drop=True)), "time grid"),
        (lambda fit, y: fit.impute(y * np.nan), "no readings"),
        (lambda fit, y: fit.forecast(1, covariates=y), "fitted without covariates"),
        (lambda fit, y: fit.transition(np.zeros((3, 5))), r"shape \(points, 4\)"),
        (lambda fit, y: fit.forecast(2).interval(90), "between 0 and 1"),
        (lambda fit, y: fit.forecast(2).score(y), "no value at any predicted time"),
    ],
)
def test_questions_refuse(fitted, daily, ask, message):
    with pytest.raises(tsm.InputError, match=message):
        ask(fitted, daily)
