"""What the experiments share: their flags, their output, and forecasts from many exact pasts."""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import tsmissing as tsm
from benchmarks.machine import describe
from tsmissing.latent.simulate import Ahead, iterate_mean, roll_out
from tsmissing.model.transition import calendar_terms
from tsmissing.numerics.runtime import call, pooled, seeded, select

PLAIN: dict[str, Any] = {"season": None, "trend": None, "transform": None}
LIMIT = 100.0


def arguments(description: str | None, seeds: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--quick", action="store_true", help="a small run, to show that it works")
    parser.add_argument("--out", type=Path, default=Path("results"))
    args = parser.parse_args()
    args.seeds = range(100, 100 + (2 if args.quick else args.seeds))
    warnings.simplefilter("ignore", tsm.ConvergenceWarning)  # the tables count them
    return args


def publish(
    out: Path, name: str, rows: pd.DataFrame, summary: pd.DataFrame, figure: Figure
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows.to_csv(out / f"{name}.csv", index=False)
    figure.savefig(out / f"{name}.png", dpi=110)
    print(describe(), summary.to_string(float_format="{:.3f}".format), sep="\n")


def curves(ax: Axes, rows: pd.DataFrame, x: str, y: str, by: str) -> None:
    """A line for each value of `by`, with a standard error over seeds."""
    for label, own in rows.groupby(by, sort=False):
        values = own.groupby([x, "seed"])[y].mean().groupby(x)
        ax.errorbar(values.mean().index, values.mean(), values.sem(), label=label, capsize=2)
    ax.set(xlabel=x, ylabel=y)


class Forecasts(NamedTuple):
    draws: np.ndarray  # (origins, draws, horizon)
    means: np.ndarray  # the same without each step's own noise
    iterated: np.ndarray  # (origins, horizon)


def windows(series: np.ndarray, lags: int, horizon: int) -> list[np.ndarray]:
    """Every past, oldest value first, and what followed it."""
    return np.split(np.lib.stride_tricks.sliding_window_view(series, lags + horizon), [lags], 1)


def from_pasts(fit: tsm.Fit, pasts: np.ndarray, horizon: int, draws: int) -> Forecasts:
    """`Fit.forecast` and `Fit.iterate` for thousands of histories at once."""
    problem, posterior = fit._problem, fit._posterior
    structure, units, params = problem.structure, problem.units, pooled(posterior.params)
    params = select(params, np.random.default_rng(0).integers(len(params.tail), size=draws))
    offset = calendar_terms(structure, params, problem.calendar.features(np.arange(horizon)))
    ahead = Ahead((pasts - units.centre) / units.unit, offset, np.full((horizon, 1), np.nan), LIMIT)  # type: ignore[arg-type]
    keys = np.stack([seeded(origin) for origin in range(len(pasts))])
    arguments = problem.data(fit._record), params, ahead, keys
    found = call(_from_pasts, structure, *arguments, precision=posterior.precision)
    paths, means, iterated = (units.centre + units.unit * part[..., 0] for part in found)
    return Forecasts(
        *[iterated[:, None]] * 2 if posterior.substitutes else (paths, means), iterated
    )  # type: ignore[call-arg]


@partial(jax.jit, static_argnums=0)
def _from_pasts(structure: Any, data: Any, params: Any, ahead: Ahead, keys: Any) -> Any:
    def one(origin: tuple) -> Any:
        own = ahead._replace(recent=jax.numpy.tile(origin[0][:, None], (len(ahead.offset), 1, 1)))
        paths = roll_out(structure, data, params, own, origin[1])
        return *paths, iterate_mean(structure, data, params, own)

    return jax.lax.map(one, (ahead.recent, keys))
