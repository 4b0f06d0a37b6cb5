"""Which seasons a series has: the calendar's cycles, and lines in its spectrum."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsmissing.api.auto.screen import Screen
from tsmissing.model.calendar import Calendar

MOST_SEASONS = 3
FEWEST_CYCLES, FEWEST_FOUND_CYCLES = 1.9, 4
FEWEST_ROWS = 8
DATED_GAIN, SHORT_DATED_GAIN, ODD_COST = 3.0, 0.3, 8.0  # nats
PEAKS, PADDING, BACKGROUND_BINS = 3, 16, 41
MULTIPLES = (1, 2, 3, 4, 7)  # a peak may be a harmonic
FAMILIAR = (4, 7, 12, 24, 48, 52.18, 96, 144, 168, 288, 365.25)


def seasons(screens: list[Screen], cycles: tuple[float, ...]) -> float | tuple[float, ...] | None:
    dated = [round(p) if abs(p - round(p)) < 0.02 else round(p, 2) for p in cycles]
    kept: tuple[float, ...] = ()
    for screen in screens:
        if len(screen.rows) >= FEWEST_ROWS:
            kept = _added(
                screen, kept, [p for p in dated if 2 <= p <= len(screen.x) / FEWEST_CYCLES]
            )
    return kept if len(kept) > 1 else kept[0] if kept else None


def _added(screen: Screen, kept: tuple[float, ...], dated: list[float]) -> tuple[float, ...]:
    def evidence(periods: tuple[float, ...]) -> float:
        # Few lags, since many can imitate a season, at the price of forecasts that fade.
        calendar = Calendar.over(len(screen.x), periods, trend=True, drift=False)
        return screen.regressed(range(1, min(screen.usual_lags, lags) + 1), calendar).log_evidence

    lags, needed = 2, SHORT_DATED_GAIN if screen.is_short else DATED_GAIN
    for period in dated:
        more = _with(kept, period)
        kept = more if more != kept and evidence(more) > evidence(kept) + needed else kept
    lags = screen.usual_lags
    while len(kept) < MOST_SEASONS:
        candidates = dict.fromkeys(
            _with(kept, period)
            for period in _lines(screen, kept)
            if not _is_harmonic(period, kept, len(screen.x))
        )
        gains = {more: evidence(more) - _oddity(more, kept) for more in candidates if more != kept}
        search = np.log(len(screen.x)) + 2  # what so many candidates could gain by chance
        if not gains or max(gains.values()) < evidence(kept) + search:
            break
        best = next(more for more, gain in gains.items() if gain > max(gains.values()) - 2)
        if not _outlasts_a_network(screen, kept, best):
            break
        kept = best
    return kept


def _oddity(periods: tuple[float, ...], kept: tuple[float, ...]) -> float:
    """Most seasons come from a calendar, while an oscillator's period is anything."""
    return ODD_COST * any(p not in (*kept, *FAMILIAR) for p in periods)


def _is_harmonic(period: float, kept: tuple[float, ...], length: int) -> bool:
    """A line beside a season's own shows that its shape drifts, and is no season itself."""
    return any(abs(p / period - round(p / period)) * length / p < 2 and p > period for p in kept)


def _with(periods: tuple[float, ...], period: float) -> tuple[float, ...]:
    known = any(abs(period / other - 1) < 0.02 for other in periods)
    return periods if known or len(periods) == MOST_SEASONS else tuple(sorted((*periods, period)))


def _lines(screen: Screen, kept: tuple[float, ...]) -> Iterator[float]:
    """Periods at which the spectrum of what the `kept` seasons leave stands out."""
    length, times = len(screen.x), np.flatnonzero(np.isfinite(screen.x))
    rows = np.vstack([Calendar(kept).features(times), times / length, (times / length) ** 2])
    left = np.zeros(length)
    left[times] = screen.x[times] - np.linalg.lstsq(rows @ rows.T, rows @ screen.x[times])[0] @ rows
    power = np.abs(np.fft.rfft(left)) ** 2 + 1e-300
    bins = min(BACKGROUND_BINS, 2 * (len(power) // 4) + 1)
    around = sliding_window_view(np.pad(power, bins // 2, "reflect"), bins)
    strong = power * np.log(2) > np.median(around, 1) * np.log(length)
    strong &= (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
    strong[:FEWEST_FOUND_CYCLES] = False
    for peak in sorted(np.flatnonzero(strong), key=lambda k: -power[k])[:PEAKS]:
        near = (peak + np.linspace(-0.6, 0.6, PADDING + 1)) / length
        fine = [abs(left[times] @ np.exp(2j * np.pi * f * times)) for f in near]
        best = int(np.clip(np.argmax(fine), 1, PADDING - 1))
        curve = np.polyfit(near[best - 1 : best + 2] - near[best], fine[best - 1 : best + 2], 2)
        frequency = np.clip(near[best] - curve[1] / (2 * curve[0] - 1e-300), near[0], near[-1])
        for period in np.array(MULTIPLES) / frequency:
            plain = [p for p in (*FAMILIAR, round(period)) if abs(period / p - 1) * peak < 0.15]
            if (
                2
                <= (chosen := (*plain, round(float(period), 3))[0])
                <= length / FEWEST_FOUND_CYCLES
            ):
                yield chosen


def _outlasts_a_network(screen: Screen, kept: tuple[float, ...], more: tuple[float, ...]) -> bool:
    """An oscillator can keep its phase for a while. A season also helps on unseen stretches."""
    lags = screen.usual_lags if len(screen.complete(screen.usual_lags, 3)) > 150 else 2
    if len(screen.complete(lags, 3)) < 5 * FEWEST_ROWS:
        return True
    before, after = (
        np.nanmean(np.abs(screen.held_out(lags, p, True, True, 3))) for p in (kept, more)
    )
    return bool(after < 0.97 * before)
