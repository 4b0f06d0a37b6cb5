"""Every public feature through Python and the command line: first call, then again."""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import tsmissing as tsm
from benchmarks.machine import describe
from benchmarks.wait import seconds
from tsmissing import shortcuts, simulate

HORIZON = 24


def series(length: int, seed: int) -> pd.Series:
    """Hourly, with a daily cycle."""
    x = simulate.noisy_map(lambda p: 1.1 * p[0] - 0.4 * p[1], length, 1, [0, 0], seed)
    y = simulate.knock_out(x + 3 * np.sin(np.arange(length) * np.pi / 12), 0.15, seed)
    return pd.Series(y, pd.date_range("2024", periods=length, freq="h", name="time"), name="y")


def in_python(y: pd.Series, folder: Path) -> dict[str, Callable[[], object]]:
    fits: list[tsm.Fit] = []
    file, train, filters = folder / "fit.tsm", y[:-10], []
    methods = tsm.StochasticEM(), tsm.Laplace(), tsm.Substitution()
    return {
        "read": lambda: tsm.read(folder / "y.csv"),
        "fit": lambda: fits.append(tsm.fit(train)),
        "forecast": lambda: fits[0].forecast(HORIZON).to_frame(),
        "forecast, new history": lambda: fits[0].forecast(HORIZON, y),
        "iterate": lambda: fits[0].iterate(HORIZON),
        "impute": lambda: fits[0].impute().to_frame(),
        "impute, new history": lambda: fits[0].impute(y),
        "aggregate": lambda: fits[0].impute().aggregate("D"),
        "posterior, summary": lambda: (fits[-1].posterior, fits[0].summary()),
        "plot": lambda: fits[0].plot(),
        "save, load": lambda: (fits[0].save(file), tsm.load(file)),  # type: ignore[func-returns-value]
        "filter": lambda: filters.append(fits[0].filter()),
        "filter update": lambda: filters[0].update(1.0),
        "forecast_fill": lambda: shortcuts.forecast_fill(fits[0]),
        **{type(method).__name__: partial(tsm.fit, train, method=method) for method in methods},
        "select, 2 models": lambda: tsm.select(train, lags=(1, 2), hidden=0),
        "fit_many, 2 series": lambda: tsm.fit_many({"a": train, "b": -train}),
        "backtest": lambda: tsm.backtest(y, HORIZON),
    }


def on_the_command_line(folder: Path) -> dict[str, Callable[[], object]]:
    def run(line: str) -> None:
        command, settings = (
            [sys.executable, "-m", "tsmissing", *line.split()],
            {"TSMISSING_CACHE": str(folder)},
        )
        ran = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True)
        if ran.returncode not in (0, 3):
            sys.exit(ran.stderr.decode())

    ahead = f"y.csv --horizon {HORIZON}"
    lines = (
        "inspect y.csv",
        "fit y.csv --out m.tsm",
        f"forecast {ahead} --model m.tsm",
        "impute y.csv",
    )
    return {f"`{line.split()[0]}`": partial(run, line) for line in (*lines, f"backtest {ahead}")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", nargs="+", type=int, default=[200, 3000])
    warnings.simplefilter("ignore", tsm.ConvergenceWarning)
    print(describe(), "\n| points | feature | first, s | again, s |")
    for length in parser.parse_args().lengths:
        with tempfile.TemporaryDirectory() as name:
            y, folder = series(length, seed=400), Path(name)
            y.to_csv(folder / "y.csv")
            for feature, work in (in_python(y, folder) | on_the_command_line(folder)).items():
                print(
                    f"| {length} | {feature} | {seconds(work):.2f} | {seconds(work):.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
