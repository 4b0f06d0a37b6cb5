"""Pictures show the numbers that the fit gives, and users' names stay text."""

import io

import format_1
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import tsmissing as tsm
from tsmissing.plots.calibration import LEVELS, draw_calibration


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def line(axes, label):
    return next(line for line in axes.lines if line.get_label() == label)


def test_a_forecast_is_a_fan(fitted):
    forecast = fitted.forecast(12)
    axes = forecast.plot(0.8)
    np.testing.assert_array_equal(line(axes, "mean").get_ydata(), forecast.mean)
    for band, level in zip(axes.collections, (0.8, 0.5), strict=True):
        assert band.get_paths()[0].vertices[:, 1].max() == forecast.interval(level)[1].max()


def test_filled_values_are_marked_apart(fitted, daily):
    axes = fitted.plot()
    np.testing.assert_array_equal(line(axes, "readings").get_ydata(), daily)
    assert list(line(axes, "filled").get_xdata()) == list(daily.index[daily.isna()])


def test_the_map_marks_the_share_that_is_missing(fitted):
    assert fitted.plot("gaps")[-1].get_yticklabels()[0].get_text() == "level\n10.7% missing"


def test_the_function_is_drawn_along_the_strongest_lag(fitted):
    axes = np.ravel(fitted.plot("function"))[0]
    pasts = np.full((2, fitted.posterior.sizes["lag"]), 10.0)
    pasts[1, 0] += 1
    slope = np.diff(np.median(fitted.transition(pasts), 0))[0]
    assert axes.get_xlabel() == "level, lag 1"
    assert np.polyfit(*line(axes, "f").get_data(), 1)[0] == pytest.approx(slope, abs=0.02)


def test_relevance_and_traces_show_the_posterior(fitted):
    heights = [bar.get_height() for bar in fitted.plot("relevance").patches]
    np.testing.assert_allclose(heights, fitted.posterior["relevance"].median(("chain", "draw")))
    chains = [chain.get_ydata() for chain in fitted.plot("traces")[0].lines]
    np.testing.assert_array_equal(chains, fitted.posterior["noise_scale"])


def test_calibration_tells_narrow_intervals_from_right_ones():
    rng = np.random.default_rng(0)

    def held(samples, truth):
        return draw_calibration(samples, truth, None).lines[-1].get_ydata()

    counts = rng.poisson(0.7, (401, 2000))
    assert held(counts[1:], counts[0]) == pytest.approx(LEVELS, abs=0.04)
    normal = rng.normal(size=(401, 2000))
    assert held(normal[1:], normal[0]) == pytest.approx(LEVELS, abs=0.04)
    assert held(normal[1:] / 2, normal[0])[-1] == pytest.approx(0.67, abs=0.04)


def test_a_fit_is_calibrated_on_hidden_readings(fitted):
    assert fitted.plot("calibration").lines[-1].get_label() == "7 values"


def test_several_variables_and_a_covariate():
    fit = tsm.load(format_1.MODEL)
    assert [axes.get_ylabel() for axes in fit.plot()] == ["north", "south"]
    assert [axes.get_xlabel() for axes in fit.plot("relevance")] == ["lag (steps)", "delay (steps)"]
    assert fit.plot("function").shape[0] == 2
    with pytest.raises(tsm.InputError, match="2 axes"):
        fit.plot(ax=plt.gca())


def test_names_stay_text(daily):
    name = r"<script>$\oops$"
    fit = tsm.fit(tsm.Readings(pd.DataFrame({name: daily}), notices=(name,)))
    for html in (fit._repr_html_(), fit.forecast(2)._repr_html_()):
        assert "<script>" not in html and "&lt;script&gt;" in html
    for kind in ("filled", "gaps", "function", "relevance", "traces"):
        with plt.rc_context({"svg.fonttype": "none"}):
            np.ravel(fit.plot(kind))[0].figure.savefig(svg := io.StringIO(), format="svg")
        assert r"&lt;script&gt;$\oops$" in svg.getvalue()
