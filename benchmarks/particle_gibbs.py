"""Particle Gibbs from the `particles` package, on a case with one state and noisy readings.

It has no sampler for weights, so it is handed those of one of our draws and moves the states
alone, which favours it. The package pins an old NumPy that it does not need, so install it with
`pip install --no-deps particles numba joblib scikit-learn llvmlite threadpoolctl cloudpickle`.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

CHAINS, PARTICLES, WARMUP = 4, 200, 50


def particle_gibbs(case: Any, draws: int, params: Any) -> tuple[np.ndarray, float]:
    """States over (chains, draws, time), and the seconds taken on all cores."""
    n, evidence = int(case.data.length), case.data.evidence
    y = np.where(evidence.observed, evidence.value, np.nan)[:n, 0]
    chain = partial(_chain, y, params._asdict(), case.structure.order, draws)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        states, seconds = zip(*pool.map(chain, range(CHAINS)), strict=True)
    return np.stack(states), sum(seconds) / 2


def _chain(y: np.ndarray, params: dict, order: int, draws: int, seed: int) -> tuple[Any, float]:
    import particles
    from particles.mcmc import CSMC

    np.random.seed(seed)  # noqa: NPY002  (the package draws from the global state)

    class Bootstrap(particles.FeynmanKac):
        """A particle is a window, newest first."""

        def M0(self, count: int) -> np.ndarray:
            return np.random.normal(0, 1, (count, order))  # noqa: NPY002

        def M(self, t: int, past: np.ndarray) -> np.ndarray:
            inputs = np.column_stack([past, np.ones(len(past))])
            mean = np.tanh(inputs @ params["hidden"].T) @ params["output"][0]
            new = np.random.normal(mean + inputs @ params["linear"][0], params["noise_scale"])  # noqa: NPY002
            return np.column_stack([np.clip(new, -10, 10), past[:, :-1]])

        def logG(self, t: int, past: np.ndarray, window: np.ndarray) -> np.ndarray:
            return -(np.nan_to_num((window[:, 0] - y[t]) / params["measurement_scale"]) ** 2) / 2

    model, path, kept = Bootstrap(len(y)), None, []
    for sweep in range(WARMUP + draws):
        if sweep == 2:
            began = time.perf_counter()  # Numba has compiled by now
        first = partial(particles.SMC, store_history=True)
        run = (partial(CSMC, xstar=path) if sweep else first)(fk=model, N=PARTICLES)
        run.run()
        path = run.hist.extract_one_trajectory()
        kept.append(np.array(path)[:, 0])
    return kept[WARMUP:], time.perf_counter() - began
