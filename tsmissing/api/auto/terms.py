"""What f needs: which lags, a trend, a season that drifts, a network."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tsmissing.api.auto.screen import Screen
from tsmissing.api.model import Model, lags_of
from tsmissing.data.units import follows_a_line
from tsmissing.latent.stand_in import LONGEST_GUIDED_LAG
from tsmissing.model.calendar import SPANS, Calendar

FEWEST_ROWS, FEWEST_FOR_A_NET, FEWEST_WINDOWS = 8, 60, 30
FEWEST_TO_LOOK_STEADY = 50
DRIFT_GAIN, SHORT_DRIFT_GAIN, SLOW_GAIN = 3.0, -1.5, 1.0  # nats
LAG_GAIN, NOISY_GAIN = 4.0, 8.0
FEWER_GAIN = 0.4  # for each lag dropped
LEAST_BEND, LEAST_SIGNIFICANCE = 0.15, 2.5
LAG_HANDICAP = 0.2  # of the error
HORIZONS = (1, 3)


class Terms(NamedTuple):
    usual: int  # lags, for a series of this length
    lags: tuple[int, ...]
    trend: bool
    plain_trend: bool  # asked for, or a line: nonlinear dynamics can feign any other
    drift: bool
    noisy: bool


def terms(screen: Screen, periods: tuple[float, ...], most_lags: int, model: Model) -> Terms:
    """Of a linear model, each kept if it raises the evidence."""
    usual, length = min(screen.usual_lags, most_lags), len(screen.x)
    lags = tuple(range(1, usual + 1)) if model.lags == "auto" else lags_of(model)
    trend = model.trend is True or (model.trend == "auto" and follows_a_line(screen.x))
    if len(screen.rows) < FEWEST_ROWS:
        return Terms(usual, lags, trend, trend, False, False)

    def evidence(lags: tuple[int, ...], trend: bool, drift: bool, **more: np.ndarray) -> float:
        return screen.regressed(lags, Calendar.over(length, periods, trend, drift), **more)[0]

    without, with_trend = evidence(lags, False, False), evidence(lags, True, False)
    # In a short series, lags and a drift explain slow movement about equally well.
    moves_slowly = evidence((), True, False) > evidence((), False, False) + SLOW_GAIN
    may_drift = screen.readings < FEWEST_TO_LOOK_STEADY or (screen.is_short and moves_slowly)
    plain, needed = trend, SHORT_DRIFT_GAIN if may_drift else DRIFT_GAIN
    trend |= model.trend == "auto" and with_trend > without + needed
    best, drift = with_trend if trend else without, False
    if periods and screen.readings < SPANS * periods[0]:  # a drifting shape could then absorb noise
        needed = DRIFT_GAIN
    if periods and model.trend and (drifting := evidence(lags, True, True)) > best + needed:
        best, trend, drift = drifting, True, True

    # Surplus lags cost little, but they lengthen the start and every block of gaps.
    for count in [n for n in (4, 2) if n < usual] * (
        model.lags == "auto" and not (periods or trend)
    ):
        if (kept := evidence(lags[:count], trend, drift)) > best + FEWER_GAIN * (len(lags) - count):
            best, lags = kept, lags[:count]
    longer = [(s, s + 1) for s in map(round, periods) if usual <= s < LONGEST_GUIDED_LAG]
    for more in [*longer, range(1, 2 * usual + 1)] * (model.lags == "auto"):
        trial = tuple(sorted({*lags, *more}))
        room = len(trial) <= most_lags + 2 and 6 * trial[-1] < length
        if room and (gained := evidence(trial, trend, drift)) > best + LAG_GAIN:
            best, lags = gained, trial

    # Under noisy readings, a fading average of the past predicts as well as any set of lags.
    noisy = False
    if not periods and screen.readings >= FEWEST_FOR_A_NET:
        averages = (pd.Series(screen.x).ewm(alpha=a).mean().shift() for a in (0.08, 0.15, 0.3, 0.5))
        faded = max(evidence((), False, False, more=a.fillna(0).to_numpy()) for a in averages)
        noisy = faded > max(best, evidence((1, 2), False, False) + NOISY_GAIN)
    return Terms(usual, lags, trend, plain, drift, noisy)


def network_lags(screen: Screen, periods: tuple[float, ...], trend: bool, most_lags: int) -> int:
    """How many lags a network needs, or zero if it would forecast no better than a line."""
    if screen.readings < FEWEST_FOR_A_NET * (1 + trend):  # a curved trend looks like a bent f
        return 0
    counts = [n for n in (1, 2, 4, 8) if n <= min(screen.usual_lags, most_lags)]
    counts = [n for n in counts if len(screen.complete(n, HORIZONS[-1])) >= FEWEST_WINDOWS]
    if not counts:  # too many gaps to tell, and a network contains the line
        return 2

    def errors(count: int, bends: bool) -> np.ndarray:
        return np.abs([screen.held_out(count, periods, trend, bends, ahead) for ahead in HORIZONS])

    bent = np.stack([errors(count, True) for count in counts])
    common = np.nanmean(np.where(np.isnan(bent[-1]), np.nan, bent), -1)
    relative = np.mean(common / (common.min(0) + 1e-12), 1)
    best = int(np.argmin(relative))
    straight = errors(counts[best], False)
    gains = (straight - bent[best]) / (np.nanmean(straight, 1, keepdims=True) + 1e-3)
    gain, spread = np.nanmean(gains, 1), np.nanstd(gains, 1) / np.isfinite(gains).sum(1) ** 0.5
    earns = gain.mean() > max(LEAST_BEND, LEAST_SIGNIFICANCE * spread.mean())
    # A kernel pays for each further lag, while a network prunes them and needs some for far steps.
    most = np.flatnonzero(relative < relative[best] + LAG_HANDICAP)[-1] if best else 0
    return counts[most] * bool(earns)
