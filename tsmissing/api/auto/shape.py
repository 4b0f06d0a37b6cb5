"""On what scale a series is simplest, and what its noise is like there."""

from typing import Any

import numpy as np

from tsmissing.api.auto.screen import Screen
from tsmissing.api.auto.terms import FEWEST_ROWS, FEWEST_WINDOWS
from tsmissing.api.model import Model, lags_of, periods_of
from tsmissing.api.spikes import Spikes
from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.model.calendar import Calendar
from tsmissing.model.noise import Gaussian, StudentT
from tsmissing.model.transform import transform_named

PILED_SHARE = 0.02
NEAR_ZERO = 2.0  # standard deviations from the smallest reading
TRANSFORM_GAIN = 1.5  # nats. A log must gain it again on a root, as it extrapolates faster
VARYING_GAIN = 6.0
FEWEST_FOR_TAILS = 20
LEAST_READ = 0.6  # or a varying scale would rest on drawn values, which it widens in turn
NO_NOISE = 0.003  # of the series' spread
DEGREES = 6  # of the Student-t that compares scales, so that no few readings decide


def transform_of(record: Record, model: Model) -> Any:
    found = [_transform(record, model, i) for i in range(len(record.table.names))]
    return found[0] if len(set(found)) == 1 else dict(zip(record.table.names, found, strict=True))


def _transform(record: Record, model: Model, variable: int) -> str | None:
    table = record.table
    y, bounds = table.values[:, variable], (record.lower, record.upper)
    if (
        np.nanmin(y) < 0
        or np.nanmin(y) == np.nanmax(y)
        or any((b.values <= 0).any() for b in bounds)
    ):
        return None
    if np.sum(y == 0) > max(PILED_SHARE * table.observed[:, variable].sum(), 2):
        return "sqrt"
    if model.spikes:
        both = (table.holding(v[:, None], 0) for v in (y, np.sqrt(y)))
        y = np.where(np.all([Spikes.of(each).found(each)[:, 0] for each in both], 0), np.nan, y)
    unit, length = np.nanmax(y), len(y)
    plain = "nonnegative" if np.nanmin(y) < NEAR_ZERO * unit * np.nanstd(y / unit) else None
    dated = tuple(p for p in table.grid.cycles if 2 <= round(p, 1) <= length / 2)
    periods = periods_of(model) if model.season != "auto" else tuple(round(p, 2) for p in dated)
    names = [plain, "sqrt", "log"][: 2 + bool(np.nanmin(table.values[:, variable]) > 0)]
    fits = [_log_fit(table, y / unit, name, periods) for name in names]
    return names[int(np.argmax(np.array(fits) - TRANSFORM_GAIN * np.arange(len(names))))]


def _log_fit(table: Table, y: np.ndarray, name: str | None, periods: tuple[float, ...]) -> float:
    """The density of the readings under the better of a line and a bent fit on this scale."""
    x = transform_named(name).forward(y)
    screen = Screen.of(table.holding(x[:, None], 0), 0, np.zeros((len(x), 0)))
    if len(screen.rows) < FEWEST_ROWS:
        return 0.0
    errors, lags = np.full((2, len(x)), np.nan), min(screen.usual_lags, 4)
    calendar = Calendar.over(len(x), periods, trend=True, drift=False)
    errors[:, screen.rows] = screen.regressed(range(1, screen.usual_lags + 1), calendar).errors
    if len(screen.complete(lags)) >= FEWEST_WINDOWS:
        bent = screen.held_out(lags, periods, False, True)
        errors[1] = np.where(np.isnan(bent), errors[0], bent)
    rows = screen.rows[y[screen.rows] > 0]
    slope = {"sqrt": 0.5 / np.sqrt(y[rows]), "log": 1 / y[rows]}.get(name or "", np.ones(1))
    return max(_log_density(e[rows] * np.nanstd(x)) for e in errors) + np.log(slope).sum()


def _log_density(errors: np.ndarray) -> float:
    variance = np.mean(errors**2) + 1e-16
    for _ in range(20):
        variance = np.mean(errors**2 * (DEGREES + 1) / (DEGREES + errors**2 / variance)) + 1e-16
    return -np.sum((DEGREES + 1) * np.log1p(errors**2 / variance / DEGREES) + np.log(variance)) / 2


def noise_of(screens: list[Screen], model: Model) -> Gaussian | StudentT:
    """Tails cost little where they are not needed. A varying scale must show itself."""
    if min(screen.readings for screen in screens) < FEWEST_FOR_TAILS:
        return Gaussian()
    return StudentT(varying=any(_varies(screen, model) for screen in screens))


def _varies(screen: Screen, model: Model) -> bool:
    """Whether the last level, the last steps' size or a covariate foretells the errors' size."""
    if screen.readings < LEAST_READ * len(screen.x):
        return False
    lags, rows, periods, trend = lags_of(model), screen.rows, periods_of(model), bool(model.trend)
    if getattr(model.dynamics, "hidden", 0) and len(screen.complete(len(lags))) >= FEWEST_WINDOWS:
        rows = screen.complete(len(lags))
        errors = screen.held_out(len(lags), periods, trend, True)[rows]
    elif len(rows) >= FEWEST_WINDOWS:
        calendar = Calendar.over(len(screen.x), periods, trend, model.drift is True)
        errors = screen.regressed(lags, calendar).errors
    else:
        return False
    if np.median(np.abs(errors)) < NO_NOISE:
        return False
    past = screen.past(range(1, min(len(lags), 8) + 1), rows)
    steps = np.abs(np.diff(past, axis=0)).mean(0, keepdims=True) if len(past) > 1 else past[:0]
    level = np.arcsinh(np.vstack([past[:1], screen.others[rows].T]))
    features = np.vstack([np.ones(len(rows)), level, level**2, np.sqrt(steps)])
    size = np.sqrt(np.abs(errors))
    left = np.var(size - np.linalg.lstsq(features.T, size)[0] @ features) + 1e-12
    return bool(
        len(rows) * np.log((size.var() + 1e-12) / left) / 2 > VARYING_GAIN + len(features) / 2
    )
