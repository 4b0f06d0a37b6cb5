"""The command line."""

import io

import numpy as np
import pandas as pd
import pytest

import tsmissing as tsm
from tsmissing.cli import main

COLUMNS = ["time", "variable", "mean", "median", "std", "lower", "upper"]


@pytest.fixture
def file(daily, tmp_path):
    daily.to_csv(tmp_path / "in.csv")
    return str(tmp_path / "in.csv")


def read(source):
    return pd.read_csv(source, converters={"mean": float})


def test_forecast_prints_what_python_gives(file, fitted, capsys):
    assert main(["forecast", file, "--horizon", "3"]) == 0
    table = read(io.StringIO(capsys.readouterr().out))
    assert list(table) == COLUMNS
    assert list(table["time"]) == ["2024-02-26", "2024-02-27", "2024-02-28"]
    np.testing.assert_array_equal(table["mean"], fitted.forecast(3).mean)


def test_impute_writes_a_table_and_a_plot(daily, tmp_path):
    source, out, plot = (tmp_path / name for name in ("in.csv", "out.csv", "out.png"))
    source.write_text("=A1\n" + "".join(f"{v!r}\n".replace("nan", "") for v in daily))
    assert main(["impute", str(source), "--out", str(out), "--plot", str(plot)]) == 0
    table = read(out)
    assert list(table) == [*COLUMNS, "filled"]
    assert list(table["filled"]) == list(daily.isna())
    assert list(table["mean"][table["filled"] == 0]) == list(daily.dropna())
    assert set(table["variable"]) == {"'=A1"}
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_an_unconverged_fit_writes_its_result_and_exits_with_3(file, monkeypatch, capsys):
    fit, method = tsm.fit, tsm.Bayes(warmup=1, draws=5, budget=1)
    monkeypatch.setattr(tsm, "fit", lambda y, seed: fit(y, method=method), raising=False)
    assert main(["forecast", file, "--horizon", "1"]) == 3
    printed = capsys.readouterr()
    assert printed.out.startswith("time,") and "did not converge" in printed.err


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("t,y\n1,2\n2,3\n", ["--horizon=0"], "--horizon must be"),
        ("t,y\n1,2\n2,broken\n", [], "'broken' at 2"),
        ("t,y\n1,\n2,\n", [], "no readings"),
        ("t,y\n01/02/2024,1\n", [], "not an ISO time"),
        ("1,2\n2,3\n", [], "not a header"),
        ("t;y\n1;2,5\n", [], "commas"),
        ("", [], "not comma-separated"),
        ("t,y\n1,2\n", ["--value=z"], "no column 'z'"),
        ("t,y\n1,2\n", ["--out=in.csv"], "is the input"),
        ("t,y\n1,2\n", ["--plot=absent/a.png"], "folder that exists"),
    ],
)
def test_refusals(content, flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(content)
    assert main(["forecast", "in.csv", "--horizon=2", *flags]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out
    assert (tmp_path / "in.csv").read_text() == content
