"""Seeded test systems, and a way to knock values out of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

BURN_IN = 50


def noisy_map(
    f: Callable[[Any], Any], n: int, noise: float, start: list[float], seed: int = 0
) -> np.ndarray:
    """x[t] = f(past) + Gaussian noise, where past[0] is the newest of len(start) values."""
    past, path = list(start), []
    for shock in np.random.default_rng(seed).normal(0, noise, BURN_IN + n):
        past = [float(f(past)) + shock, *past[:-1]]
        path.append(past[0])
    return np.array(path[BURN_IN:])


def logistic(n: int, noise: float = 0.1, seed: int = 0) -> np.ndarray:
    """Tresp and Hofmann's map, 4 q (1 - q) with q the last value modulo 1."""
    return noisy_map(lambda past: 4 * (past[0] % 1) * (1 - past[0] % 1), n, noise, [0.3], seed)


def ricker(n: int, noise: float = 0.09, growth: float = 2.8, seed: int = 0) -> np.ndarray:
    """The logarithm x of a Ricker population: x + growth (1 - exp x)."""
    return noisy_map(lambda past: past[0] + growth * (1 - np.exp(past[0])), n, noise, [0.1], seed)


def roessler(n: int, noise: float = 0.02, seed: int = 0) -> np.ndarray:
    """Nakada, Kurihara and Matsumoto's system: every 70th x of noisy Runge-Kutta steps of 0.01."""

    def rate(s: np.ndarray) -> np.ndarray:
        x, y, z = s
        return np.array([-y - z, x + 0.36 * y, 0.4 * x - 4.5 * z + x * z])

    rng, state, path, h = np.random.default_rng(seed), np.array([1.0, 1.0, 0.0]), [], 0.01
    for _ in range(BURN_IN + n):
        for shock in rng.normal(0, noise, (70, 3)):
            a = rate(state)
            b = rate(state + h / 2 * a)
            c = rate(state + h / 2 * b)
            state = state + h / 6 * (a + 2 * b + 2 * c + rate(state + h * c)) + shock
        path.append(state[0])
    return np.array(path[BURN_IN:])


def knock_out(y: Any, share: float, seed: int = 0) -> Any:
    """A copy of an array or pandas object with `share` of its values, at random, made NaN."""
    order = np.random.default_rng([seed, 1]).permutation(np.size(y)).reshape(np.shape(y))
    return y * np.where(order < round(share * order.size), np.nan, 1.0)
