"""Settling each "auto" of a model from the training data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from tsmissing.api.encoding import Link
from tsmissing.api.model import Model, lags_of, periods_of, transforms_of
from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.data.units import Units
from tsmissing.errors import InputError
from tsmissing.model.calendar import harmonics
from tsmissing.model.dynamics import Linear, Net
from tsmissing.model.measurement import Exact, Noisy
from tsmissing.model.noise import Gaussian, StudentT
from tsmissing.model.transform import IDENTITY
from tsmissing.model.user_dynamics import Custom, Known

FEWEST_FOR_A_NET = 60
MOST_INPUTS = 16
CYCLES = (pd.Timedelta(days=1), pd.Timedelta(days=7), pd.Timedelta(days=365.25))


def settle(model: Model, record: Record) -> Model:
    written = isinstance(model.dynamics, Known | Custom)
    if written and model.lags == "auto":
        raise InputError(
            f"{type(model.dynamics).__name__} dynamics need explicit lags, as in "
            "Model(lags=1, dynamics=...)."
        )
    measurement = Noisy() if (record.errors.values > 0).any() else Exact()
    model = _choose(model, measurement=measurement, transform=None, hidden_states=0)
    settled: Any = model
    transforms = transforms_of(model, list(record.table.names))
    table = Link.of(transforms, settled.measurement.counts, record).points(record)

    readings = int(table.observed.sum(0).min())
    varies = bool((np.nanmax(table.values, 0) > np.nanmin(table.values, 0)).any())
    free = varies and not isinstance(model.dynamics, Known)
    rich = free and readings >= FEWEST_FOR_A_NET
    # Relevance switches off surplus lags, so few distinct counts (and compilations) suffice.
    lags = 1 if readings < 20 or not varies else 2 if not rich else 4 if readings < 200 else 8
    width = len(table.names) + settled.hidden_states + len(record.covariates.names)
    # The exponential of a Student-t has no mean, and noisy readings hide the shape of the noise.
    heavy = rich and settled.measurement.exact and set(transforms) == {IDENTITY}
    model = _choose(
        model,
        lags=min(lags, max(MOST_INPUTS // width, 2)),
        dynamics=Net() if rich else Linear(),
        noise=StudentT() if heavy else Gaussian(),
        season=_seasons(table) if free and model.season == "auto" else None,
    )
    return _choose(
        model,
        trend=(free and _trends(table, periods_of(model))) or None,
        delays=(0, *lags_of(model)) if len(record.covariates.names) else (),
    )


def _choose(model: Model, **choices: Any) -> Model:
    return replace(model, **{k: v for k, v in choices.items() if getattr(model, k) == "auto"})


def _seasons(table: Table) -> float | tuple[float, ...] | None:
    """The calendar's cycles that the data span twice and that explain the changes."""
    duration = table.grid.duration
    if duration is None:
        return None
    periods = [cycle / duration for cycle in CYCLES]
    periods = [round(p) if abs(p - round(p)) < 0.02 else round(p, 2) for p in periods]
    found = [p for p in periods if 2 <= p <= len(table.values) / 2]
    kept: list[float] = []
    for period in found:
        if any(_is_seasonal(table.times, y, period, kept) for y in _standardised(table)):
            kept.append(period)
    return tuple(kept) if len(kept) > 1 else kept[0] if kept else None


def _is_seasonal(times: np.ndarray, y: np.ndarray, period: float, others: list[float]) -> bool:
    """An F test for the waves, beside the previous reading, a line and the other seasons."""
    seen = ~np.isnan(y)
    times, y = times[seen], y[seen]
    plain = np.vstack([_line_and_waves(times[1:], others), y[:-1]])
    waves = harmonics(times[1:], period)
    spare = len(y) - 1 - len(plain) - len(waves)
    if spare < 3:
        return False
    without, with_waves = _unexplained(plain, y[1:]), _unexplained(np.vstack([plain, waves]), y[1:])
    return fdtrc(len(waves), spare, (without / with_waves - 1) * spare / len(waves)) < 1e-3


def _trends(table: Table, periods: tuple[float, ...]) -> bool:
    """Whether a straight line explains much of what the seasons leave."""
    for y in _standardised(table):
        seen = ~np.isnan(y)
        rows = _line_and_waves(table.times[seen], list(periods))
        enough = seen.sum() >= len(rows) + 6
        if enough and _unexplained(rows, y[seen]) < 0.6 * _unexplained(rows[1:], y[seen]):
            return True
    return False


def _standardised(table: Table) -> np.ndarray:
    return Units.of(table, detrend=False).standardise(table.values, table.times).T


def _line_and_waves(times: np.ndarray, periods: list[float]) -> np.ndarray:
    line = times / max(times.max(initial=0), 1)
    return np.vstack([line, np.ones(len(times)), *(harmonics(times, p) for p in periods)])


def _unexplained(rows: np.ndarray, y: np.ndarray) -> float:
    return float(np.sum((y - np.linalg.lstsq(rows.T, y)[0] @ rows) ** 2)) + 1e-12
