"""Evenly spaced numbers behind sorted ones, of which many may be absent or slightly off."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tsmissing.data.grid import MOST_JITTER

FEWEST_NEIGHBOURS = 0.1  # the share of rows one step apart that shows a step to be real
LEAST_OCCUPANCY = 0.02
LEAST_TYPED_OCCUPANCY = 0.1  # any times at all lie on whole minutes, if written to the minute


class Lattice(NamedTuple):
    origin: Any
    step: Any


def searches(
    rounds: Sequence[Any], typed: Collection[int], nominal: float = np.inf
) -> list[Callable[[np.ndarray], Lattice | None]]:
    """Ways to find a lattice, the most convincing first.

    A jittered step is a multiple of one of `rounds`, longest first. Since clocks drift, one that
    is round to `nominal` wins even if another fits better. `typed` are the precisions of writing.
    """
    jittered = partial(_jittered, rounds=rounds, nominal=nominal)
    sparse = partial(_sparse, typed=typed)
    return [_dense, partial(jittered, luck=1e-4), sparse, partial(jittered, luck=1e-2)]


def _dense(ticks: np.ndarray) -> Lattice | None:
    """The coarsest that holds all of some integers, if they often lie on neighbouring points."""
    if ticks.dtype.kind == "f":
        return None
    gaps = np.diff(ticks)
    step = int(np.gcd.reduce(gaps))
    real = step and np.mean(gaps == step) >= FEWEST_NEIGHBOURS
    return Lattice(int(ticks[0]), step) if real else None


def _sparse(ticks: np.ndarray, typed: Collection[int]) -> Lattice | None:
    """The same if they fill a fair part of it, and it is not just there for a few strays."""
    if ticks.dtype.kind == "f":
        return None
    gaps = np.diff(ticks)
    step, usual = int(np.gcd.reduce(gaps)), int(np.median(gaps))
    least = LEAST_TYPED_OCCUPANCY if step in typed else LEAST_OCCUPANCY
    if not step or len(gaps) * step < least * gaps.sum():
        return None
    strays = len(gaps) > 10 and usual > step and np.mean(gaps % usual == 0) > 0.8
    return None if strays else Lattice(int(ticks[0]), step)


def _jittered(
    ticks: np.ndarray, rounds: Sequence[Any], nominal: float, luck: float
) -> Lattice | None:
    """The roundest that passes nearer to all `ticks` than unrelated ones would with such `luck`."""
    elapsed = (ticks - ticks[0]).astype(float)
    for rough in np.unique(np.quantile(np.diff(elapsed), [0.1, 0.25, 0.5], method="lower"))[::-1]:
        if rough <= 0:
            continue
        fitted = _mean_step(elapsed, rough)
        steps: dict[Any, Any] = {}
        for unit in rounds:
            if abs((step := round(fitted / unit) * unit) / fitted - 1) < 0.05:
                steps.setdefault(step, unit)
        if ticks.dtype.kind == "f":
            steps.setdefault(fitted, 0)
        fits = {step: _phase(elapsed, step) for step in steps}
        least = min((spread for _, spread in fits.values()), default=1)
        for step, (phase, spread) in fits.items():
            near = spread <= MOST_JITTER and (2 * spread) ** (len(ticks) - 2) < luck
            if (near or spread < 0.01) and (steps[step] >= nominal or spread <= 1.5 * least + 1e-9):
                return Lattice(_origin(ticks, phase, spread, step, rounds), step)
    return None


def _mean_step(elapsed: np.ndarray, rough: float) -> float:
    """From neighbouring rows at first, since a long outage is easily miscounted."""
    gaps = np.diff(elapsed)
    for _ in range(2):
        rough = gaps[np.rint(gaps / rough) == 1].mean()
    counts = np.append(0, np.cumsum(np.rint(gaps / rough)))
    counts -= counts.mean()
    return float(np.sum(counts * elapsed) / np.sum(counts**2))


def _phase(elapsed: np.ndarray, step: float) -> tuple[float, float]:
    """How far the lattice lies from the first time, and the worst time from it, in steps."""
    misfit = elapsed / step
    misfit -= np.rint(misfit)
    phase = float(np.median(misfit))
    return phase, float(np.abs(misfit - phase).max())


def _origin(ticks: np.ndarray, phase: float, spread: float, step: Any, rounds: Sequence) -> Any:
    """The roundest time that the jitter allows: midnight, for a logger that wakes around it."""
    first = ticks[0].item()
    if ticks.dtype.kind == "f":
        return first if spread < 1e-6 else first + phase * step
    centre = first + round(phase * step)
    punctual = np.mean((ticks - centre) % step == 0) > 0.5
    reach = 1e-4 if punctual else max(spread, 0.02)
    misfit = (ticks - centre + step // 2) % step - step // 2
    for unit in rounds:
        shift = (unit // 2 - centre) % unit - unit // 2
        worst = np.abs(misfit - shift).max() / step
        if unit <= step and abs(shift) <= reach * step and worst <= MOST_JITTER:
            return centre + shift
    return centre
