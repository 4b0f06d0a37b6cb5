"""The command line."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tsmissing as tsm
from tsmissing.cli import cache, inputs, main, outputs
from tsmissing.cli.flags import parser

COLUMNS = ["time", "variable", "mean", "median", "std", "lower", "upper"]
ENV = os.environ | {"PYTHONPATH": os.path.dirname(tsm.__path__[0])}


@pytest.fixture(autouse=True)
def folder(daily, fitted, tmp_path, monkeypatch):
    """The current one. It holds a series, and a model of it to spare a fit."""
    monkeypatch.chdir(tmp_path)
    daily.to_csv("in.csv")
    fitted.save("in.tsm")
    return tmp_path


@pytest.fixture
def run(capsys):
    def printed(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return printed


def table(printed):
    return read(io.StringIO(printed.out))


def read(source):
    exact = dict.fromkeys([*COLUMNS[2:], "exceedance"], lambda cell: float(cell or "nan"))
    return pd.read_csv(source, converters=exact)


def test_forecast_prints_what_python_gives(run, fitted):
    found = table(run("forecast in.csv --horizon 3 --start 2024-03-01 --level 0.5 --exceed 10"))
    expected = fitted.forecast(3, start="2024-03-01")
    assert list(found) == [*COLUMNS, "exceedance"]
    assert list(found["time"]) == ["2024-03-01", "2024-03-02", "2024-03-03"]
    np.testing.assert_array_equal(found["mean"], expected.mean)
    np.testing.assert_array_equal(found["upper"], expected.quantile(0.75))
    np.testing.assert_array_equal(found["exceedance"], expected.exceedance(10))


def test_fit_then_forecast_with_the_model(run, fitted, folder):
    run("fit in.csv --out new.tsm --plot f.svg")
    for source in ("", "in.csv"):
        found = table(run(f"forecast {source} --model new.tsm --horizon 2 --seed 3"))
        np.testing.assert_array_equal(found["std"], fitted.forecast(2, seed=3).std)
    assert "<svg" in (folder / "f.svg").read_text()


def test_impute_from_standard_input(run, daily, folder, monkeypatch):
    text = "=A1\n" + "".join(f"{v!r}\n".replace("nan", "") for v in daily)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    run("impute - --out out.csv --plot out.png --draws draws.xlsx --draw-count 3")
    found = read("out.csv")
    assert list(found) == [*COLUMNS, "filled"]
    assert list(found["filled"]) == list(daily.isna())
    assert list(found["mean"][found["filled"] == 0]) == list(daily.dropna())
    assert set(found["variable"]) == {"'=A1"}
    assert (folder / "out.png").read_bytes().startswith(b"\x89PNG")

    page = openpyxl.load_workbook("draws.xlsx").active
    assert (page["B2"].value, page["B2"].data_type) == ("=A1", "s")
    draws = np.array([row[2:] for row in page.values][1:])
    assert draws.shape == (len(daily), 3)
    assert list(np.ptp(draws, axis=1) > 0) == list(daily.isna())
    assert list(draws[daily.notna(), 0]) == list(daily.dropna())


def test_long_gaps_stay_empty(run, daily):
    run("impute --model in.tsm --max-gap 2 --exceed 0 --out out.parquet")
    found = pd.read_parquet("out.parquet").set_index("time")
    assert list(found.index) == list(daily.index)
    assert found.iloc[20:23].drop(columns=["variable", "filled"]).isna().all(axis=None)
    assert list(np.flatnonzero(found["filled"])) == [7, 40, 55]
    totals = table(run("impute --model in.tsm --max-gap 2 --total month"))
    assert list(totals["mean"].isna()) == [True, False]


def test_totals(run, fitted):
    forecast = fitted.forecast(35)
    monthly = table(run("forecast --model in.tsm --horizon 35 --total month"))
    assert list(monthly["incomplete"]) == [1, 0]
    assert monthly["mean"][1] == pytest.approx(forecast.mean["2024-03"].sum())
    whole = table(run("forecast --model in.tsm --horizon 35 --total all"))
    assert list(whole["std"]) == pytest.approx([forecast.draws.sum(1).std(ddof=1)])


def test_last_rows_with_only_covariates_are_the_future(daily):
    frame = daily.to_frame().assign(rain=np.sin(np.arange(len(daily))))
    frame.iloc[-3:, 0] = np.nan
    frame.to_csv("in.csv")
    line = "forecast in.csv --horizon=3 --covariate=RAIN --errors=0.5"
    history, covariates = inputs.read_file(parser().parse_args(line.split()))
    assert list(history.values) == ["level"] and history.errors == 0.5
    assert list(history.values.index) == list(daily.index[:-3])
    assert list(covariates["rain"]) == list(frame["rain"])


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        ("", {}),
        ("--lags 1,12 --hidden 4", {"lags": [1, 12], "dynamics": tsm.Net(4)}),
        ("--dynamics linear --season none", {"dynamics": tsm.Linear(), "season": None}),
        ("--noise student-t --varying-noise", {"noise": tsm.StudentT(varying=True)}),
        ("--measurement-scale 0.2 --trend", {"measurement": tsm.Noisy(0.2), "trend": True}),
        ("--measurement counts --season 7,365", {"measurement": tsm.Counts(), "season": [7, 365]}),
        ("--transform 0, --hidden-states 1", {"transform": (0, None), "hidden_states": 1}),
    ],
)
def test_model_flags(flags, fields):
    assert inputs.model_of(parser().parse_args(["impute", *flags.split()])) == tsm.Model(**fields)


def test_inspect_starts_no_jax(daily):
    script = (
        "import sys; from tsmissing.cli import main; main(['inspect', 'in.csv', '--json']); "
        "sys.exit(bool({'jax', 'scipy', 'matplotlib'} & set(sys.modules)))"
    )
    found = json.loads(subprocess.check_output([sys.executable, "-c", script], env=ENV))
    assert (found["rows"], found["next"]) == (56, "2024-02-26T00:00:00")
    level = found["variables"]["level"]
    assert (level["missing"], level["gaps"], level["longest_gap"]) == (6, 4, 3)
    assert level["mean"] == pytest.approx(daily.mean())


def test_an_unconverged_fit_writes_its_result_and_exits_with_3(run, monkeypatch):
    monkeypatch.setattr(inputs, "method_of", lambda _: tsm.Bayes(warmup=1, draws=5, budget=1))
    printed = run("forecast in.csv --horizon 1", status=3)
    assert printed.out.startswith("time,") and "did not converge" in printed.err


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (OSError("full"), 2)])
def test_a_broken_run_leaves_the_old_outputs(run, folder, monkeypatch, error, status):
    def break_off(file):
        file.write(b"half")
        raise error

    for name in ("out.csv", "out.png"):
        (folder / name).write_text("old")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(outputs, "picture", lambda path, _: {path: break_off})
    run("impute --model in.tsm --out out.csv --plot out.png", status)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_interrupted_program_skips_the_shutdown_that_a_compilation_would_crash():
    script = """
import _thread, atexit, os, signal, sys
from tsmissing.cli import inputs, main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
inputs.read_file = lambda args: _thread.interrupt_main()
atexit.register(os._exit, 139)
sys.exit(main())
"""
    command = [sys.executable, "-c", script, "inspect", "in.csv"]
    ended = subprocess.run(command, env=ENV, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (130, "tsmissing: Interrupted.\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("in.csv --horizon=0", "--horizon must be"),
        ("in.csv --horizon=1000000", "shorter --horizon"),
        ("in.csv --start=2200-01-01", "shorter --horizon"),
        ("in.csv --start=2024-01-05", "after the last row"),
        ("in.csv --total=often", "not a spacing"),
        ("in.csv --total=hour", "shorter than a step"),
        ("in.csv --total=0", "--total must be"),
        ("in.csv --level=90", "between 0 and 1"),
        ("in.csv --value=z", "no column 'z'"),
        ("in.csv --dynamics=linear --hidden=3", "no hidden units"),
        ("in.csv --out=in.csv", "is the input"),
        ("in.csv --out=hard.csv", "is the input"),
        ("in.csv --draws=soft.csv", "is the input"),
        ("in.csv --out=a.csv --draws=a.csv", "another output"),
        ("in.csv --plot=absent/a.png", "folder that exists"),
        ("absent.csv", "Cannot read"),
        ("", "Name a FILE"),
        ("--model=in.tsm --out=in.tsm", "is the input"),
        ("--model=in.tsm --lags=3", "Drop --lags"),
        ("--model=in.csv", "not a tsmissing model"),
    ],
)
def test_refusals_come_before_any_fit(run, folder, monkeypatch, flags, message):
    monkeypatch.setattr(tsm.Bayes, "infer", lambda *_: pytest.fail("sampling began"))
    os.link("in.csv", "hard.csv")
    os.symlink("in.csv", "soft.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    printed = run(f"forecast --horizon=2 {flags}", status=2)
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_cache_is_used_only_if_private(folder, monkeypatch):
    monkeypatch.setattr(os, "environ", {"TSMISSING_CACHE": "cache"})
    cache.keep_compilations()
    used = folder / "cache" / "compiled"
    assert os.environ["JAX_COMPILATION_CACHE_DIR"] == str(used)
    assert int(os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"]) == cache.MOST_BYTES
    assert used.stat().st_mode & 0o777 == 0o700
    used.chmod(0o777)
    assert cache.private_folder() is None


def test_a_long_table_is_fitted_by_id_and_a_bad_series_is_named(run, daily, fitted):
    parts = {"=north": daily, "south": 2 * daily[:50], "broken": daily * np.nan}
    pd.concat(parts, names=["site"]).to_csv("long.csv")
    printed = run("forecast long.csv --id Site --horizon 2 --resume kept", status=3)
    found = table(printed)
    assert list(found["id"]) == ["'=north"] * 2 + ["south"] * 2 and "for broken" in printed.err
    np.testing.assert_allclose(found["mean"][:2], fitted.forecast(2).mean)
    assert len(os.listdir("kept")) == 2


def test_backtest_writes_scores_by_horizon(run):
    found = pd.read_csv(
        io.StringIO(run("backtest in.csv --horizon 2 --origins 3 --plot b.png").out)
    )
    ours = found[(found["task"] == "forecast") & (found["method"] == "tsmissing")]
    assert list(ours["horizon"]) == [1, 2] and (ours["crps"] > 0).all() and os.path.exists("b.png")
