"""Fitting through the public interface."""

import signal
import subprocess
import sys
import threading
from dataclasses import replace

import arviz
import numpy as np
import pandas as pd
import pytest

import tsmissing as tsm
from tsmissing import simulate
from tsmissing.inference import runs, sampling
from tsmissing.inference.diagnostics import Check
from tsmissing.inference.gibbs import sweep

NET = tsm.Model(1, tsm.Net(), tsm.Gaussian())


def test_a_folding_map_is_learned_and_another_series_compiles_nothing(monkeypatch):
    truth = simulate.ricker(500, seed=11)
    fit = tsm.fit(simulate.knock_out(truth, 0.3, 11), NET)
    assert fit.converged and not fit.notices
    assert float(fit.posterior["noise_scale"].mean()) == pytest.approx(0.09, rel=0.15)
    assert 0.82 < fit.impute().score(truth)["coverage"] < 0.97
    x = np.quantile(truth, np.linspace(0.1, 0.9, 9))
    f = fit.transition(x[:, None])
    assert f.shape == (2000, 9)
    np.testing.assert_allclose(f.mean(0), x + 2.8 * (1 - np.exp(x)), atol=0.06)

    traces, traced = [], sweep.sweep
    monkeypatch.setattr(sweep, "sweep", lambda *a, **k: traces.append(1) or traced(*a, **k))
    other = simulate.knock_out(1e3 * simulate.ricker(470, seed=12), 0.1, 12)
    tsm.fit(other, replace(NET), method=tsm.Bayes(chains=2, warmup=200, draws=700), seed=5)
    assert not traces


def test_no_complete_window_and_most_of_the_series_missing():
    truth = simulate.noisy_map(lambda p: 1.6 * p[0] - 0.8 * p[1], 600, 1.0, [0, 0], seed=1)
    y = simulate.knock_out(truth, 0.72, 1)
    y[::3] = np.nan
    fit = tsm.fit(y, tsm.Model(2, tsm.Linear(), tsm.Gaussian()))
    assert np.isnan(y).mean() > 0.8
    assert 0.8 < fit.impute().score(truth)["coverage"] < 0.97
    np.testing.assert_allclose(
        np.diff(fit.transition(np.tri(3, 2, -1)).mean(0)), [1.6, -0.8], atol=0.15
    )


def test_auto_choices_are_settled_and_repeatable(daily, fitted):
    assert "auto" not in vars(fitted.model).values()
    again = tsm.fit(daily, fitted.model)
    assert np.array_equal(again.forecast(5).draws, fitted.forecast(5).draws)
    assert not np.array_equal(tsm.fit(daily, seed=1).forecast(5).draws, again.forecast(5).draws)
    assert not np.array_equal(again.forecast(5, seed=1).draws, again.forecast(5).draws)


@pytest.mark.parametrize(("level", "unit"), [(1e9, 1.0), (0.0, 1e-11), (0.0, 1e30)])
def test_units_make_no_difference(daily, fitted, level, unit):
    moved = tsm.fit(level + unit * daily).forecast(5)
    np.testing.assert_allclose((moved.mean - level) / unit, fitted.forecast(5).mean, atol=0.2)
    np.testing.assert_allclose(moved.std / unit, fitted.forecast(5).std, rtol=0.15)


def test_readings_return_exactly_and_the_input_is_untouched(daily, fitted):
    y = daily.dropna()
    filled = tsm.fit(y).impute()
    assert y.equals(daily.dropna())
    assert filled.index.equals(daily.index[:-1])
    for summary in (filled.mean, filled.median, *filled.interval()):
        assert summary[y.index].equals(y)
    assert (filled.draws[:, daily.notna()[:-1]] == y.to_numpy()).all()
    assert ((fitted.impute().std > 0) == daily.isna()).all()


def test_start_skips_ahead(daily, fitted):
    later = fitted.forecast(3, start="2024-03-01")
    assert later.index.equals(pd.date_range("2024-03-01", periods=3))
    np.testing.assert_array_equal(later.draws, fitted.forecast(7).draws[:, 4:])


def test_a_history_aligns_by_time_and_only_its_end_matters(daily, fitted):
    history = daily[:42]
    forecast = fitted.forecast(3, history)
    assert forecast.index.equals(daily.index[42:45])
    assert np.array_equal(forecast.draws, fitted.forecast(3, history[30:].dropna()).draws)
    assert np.array_equal(forecast.draws, fitted.forecast(3, history.to_numpy()).draws)
    assert np.isfinite(fitted.forecast(3, daily[:1]).draws).all()
    assert fitted.impute(daily[:1]).mean.equals(daily[:1])


def test_a_known_function_is_recompiled_when_a_variable_that_it_reads_changes():
    slope = [0.5]
    model = tsm.Model(1, tsm.Known(lambda past, *_: slope[0] * past[0]), tsm.Gaussian(0.1))
    for slope[0] in (0.5, -0.25):
        assert tsm.fit([1.0, 2.0], model).iterate(1).mean == pytest.approx(2 * slope[0])


def test_posterior_and_summary(fitted):
    assert fitted.posterior["noise_scale"].dims == ("chain", "draw")
    assert float(arviz.rhat(fitted.posterior)["noise_scale"]) < 1.05
    assert "6 of 56 values missing" in fitted.summary()


def test_a_run_extends_itself_and_warns_when_it_may_not(daily, monkeypatch):
    verdicts, check = [{"f": Check(1.1, 50)}, {"f": Check(2.0, 5)}], sampling.check_identified
    monkeypatch.setattr(
        sampling, "check_identified", lambda *a: verdicts.pop() if verdicts else check(*a)
    )
    extended = tsm.fit(daily, method=tsm.Bayes(warmup=20, draws=401))
    assert extended.converged and extended._posterior.sweeps == 2 * (20 + 401) + 4 * 200
    assert extended.posterior.sizes["draw"] == 401
    with pytest.warns(tsm.ConvergenceWarning, match="Try a longer run"):
        short = tsm.fit(daily, method=tsm.Bayes(warmup=1, draws=5, budget=1))
    assert not short.converged
    assert "did not converge" in short.forecast(1).notices[0]


def test_chains_vmapped_as_on_an_accelerator_agree(daily, fitted, monkeypatch):
    monkeypatch.setattr(runs, "on_cpu", lambda: False)
    np.testing.assert_allclose(tsm.fit(daily).impute().mean, fitted.impute().mean, atol=0.2)


def test_progress_is_shown_only_when_asked_for(daily, fitted, capsys):
    tsm.fit(daily)
    assert not capsys.readouterr().err
    tsm.fit(daily, progress=True)
    assert "750/750" in capsys.readouterr().err


def test_ctrl_c_stops_a_long_run(daily, fitted):
    main = threading.main_thread().ident
    if threading.get_ident() != main:
        pytest.skip("signals reach only the main thread")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(1, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        tsm.fit(daily, method=tsm.Bayes(warmup=200_000))


@pytest.mark.parametrize("constant", [0.0, 0.1])
def test_a_constant_series_gives_that_constant(constant):
    fit = tsm.fit([constant] * 4 + [np.nan] + [constant] * 3)
    for prediction in (fit.forecast(4), fit.impute()):
        assert (prediction.draws == constant).all() and (prediction.mean == constant).all()
        assert (prediction.std == 0).all()
    assert "constant" in fit.notices[0]


@pytest.mark.parametrize("y", [[3.0], [3.0, 4.0], [3.0, np.nan, 5.0, 4.0]])
def test_a_very_short_series_gives_a_wide_answer_and_a_notice(y):
    forecast = tsm.fit(y).forecast(3)
    lower, upper = forecast.interval()
    assert np.isfinite(forecast.draws).all()
    assert (lower < np.nanmin(y)).all() and (upper > np.nanmax(y)).all()
    assert "very short" in forecast.notices[0]


def test_importing_starts_no_jax_and_changes_no_setting():
    code = (
        "import sys, tsmissing as tsm; tsm.co2(); assert 'jax' not in sys.modules;"
        "import jax; before = dict(jax.config.values); [getattr(tsm, n) for n in tsm.__all__];"
        "assert before.items() <= jax.config.values.items()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
