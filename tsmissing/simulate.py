"""Seeded test systems, and ways to knock values out of them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tsmissing.errors import InputError, require_whole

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


def henon(n: int, noise: float = 0.0, seed: int = 0) -> np.ndarray:
    """1 - 1.4 x[t-1]² + 0.3 x[t-2]. Noise of more than about 0.005 throws it off its attractor."""
    start = np.random.default_rng([seed, 2]).uniform(-0.2, 0.2, 2).tolist()
    return noisy_map(lambda past: 1 - 1.4 * past[0] ** 2 + 0.3 * past[1], n, noise, start, seed)


def roessler(n: int, noise: float = 0.02, seed: int = 0) -> np.ndarray:
    """Nakada, Kurihara and Matsumoto's system: every 70th x of noisy Runge-Kutta steps of 0.01."""

    def rate(s: np.ndarray) -> np.ndarray:
        x, y, z = s
        return np.array([-y - z, x + 0.36 * y, 0.4 * x - 4.5 * z + x * z])

    rng, state, path = np.random.default_rng(seed), np.array([1.0, 1.0, 0.0]), []
    for _ in range(BURN_IN + n):
        for shock in rng.normal(0, noise, (70, 3)):
            state = runge_kutta(rate, state, 0.01) + shock
        path.append(state[0])
    return np.array(path[BURN_IN:])


def lorenz(n: int, seed: int = 0) -> np.ndarray:
    """The x of Lorenz's 1963 system, every 0.1 units of time."""
    state, path = np.random.default_rng(seed).normal([0, 0, 25], 5), []
    for _ in range(BURN_IN + n):
        for _ in range(10):
            state = runge_kutta(lorenz_rate, state, 0.01)
        path.append(state[0])
    return np.array(path[BURN_IN:])


def lorenz_rate(state: Any) -> Any:
    x, y, z = state
    return state.__array_namespace__().stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


def mackey_glass(n: int, seed: int = 0) -> np.ndarray:
    """The delay equation with a delay of 17, every 6 units of time, by Euler steps of 0.1."""
    path = [np.random.default_rng(seed).uniform(0.5, 1.3)] * 171
    for _ in range(60 * (BURN_IN + n)):
        path.append(path[-1] + 0.1 * (0.2 * path[-171] / (1 + path[-171] ** 10) - 0.1 * path[-1]))
    return np.array(path[::60][-n:])


def runge_kutta(rate: Callable[[Any], Any], state: Any, step: float) -> Any:
    """One classical fourth-order step, on NumPy or JAX arrays."""
    a = rate(state)
    b = rate(state + step / 2 * a)
    c = rate(state + step / 2 * b)
    return state + step / 6 * (a + 2 * b + 2 * c + rate(state + step * c))


def add_noise(y: Any, scale: float, seed: int = 0) -> Any:
    """A copy of an array or pandas object with Gaussian measurement noise."""
    return y + np.random.default_rng([seed, 3]).normal(0, scale, np.shape(y))


def knock_out(y: Any, share: float, seed: int = 0, block: int = 1) -> Any:
    """A copy of an array or pandas object with `share` of its values made NaN.

    They go at random: singly, or in runs of `block` steps, which may adjoin.
    """
    if not 0 <= share <= 1:
        raise InputError(f"share must lie between 0 and 1, as 0.3 does, not {share!r}.")
    rng, (steps, *columns) = np.random.default_rng([seed, 1]), np.shape(y)
    runs = -(-steps // require_whole("block", block, 1))
    order = rng.permutation(runs * math.prod(columns)).reshape(runs, *columns)
    order = np.roll(order.repeat(block, 0), rng.integers(block), 0)[:steps]
    rank = order.ravel().argsort(kind="stable").argsort().reshape(order.shape)
    return y * np.where(rank < round(share * rank.size), np.nan, 1.0)
