"""How close each way of training a controller comes to the best, and how long it takes."""

import argparse
import time
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import tsmissing as tsm
from benchmarks import control_tasks as tasks
from benchmarks.machine import describe
from tsmissing import control

GRADIENTS = ("model", "model_free", "pathwise")


def plants(count: int, seed: int) -> Iterator[tasks.LinearQuadratic]:
    """2 to 4 states and 1 or 2 actions. Every other one is unstable."""
    rng = np.random.default_rng(seed)
    for i in range(count):
        radius = rng.uniform(1, 1.15) if i % 2 else rng.uniform(0.6, 1)
        yield tasks.LinearQuadratic.random(rng, 2 + i % 3, int(rng.integers(1, 3)), radius)


def linear(count: int, seed: int) -> None:
    found: dict[str, list] = {gradient: [] for gradient in GRADIENTS}
    for i, plant in enumerate(plants(count, seed)):
        best = plant.best_gain()
        for gradient, rows in found.items():
            began = time.perf_counter()
            result = control.train(plant.problem(), control.Policy(), gradient, seed + i)
            rows.append((time.perf_counter() - began, 100 * plant.excess(result.policy, best)))
    for gradient, rows in found.items():
        seconds, excess = np.transpose(rows)
        print(f"{gradient}: excess {_spread(excess)} %; {_spread(seconds)} s")


def online(count: int, seed: int) -> None:
    rows = []
    for i, plant in enumerate(plants(count, seed)):
        learner, row = control.Learner(*plant.b.shape, seed=seed + i), []
        best, rng = plant.best_gain(), np.random.default_rng(seed + i)
        for steps in (5000, 5000, 10_000):
            began = time.perf_counter()
            plant.run(learner, steps, rng)
            pace = 1e6 * (time.perf_counter() - began) / steps
            row.append(100 * plant.excess(learner.policy, best))
        rows.append([*row, pace])
    *excesses, pace = np.transpose(rows)
    for steps, excess in zip((5000, 10_000, 20_000), excesses, strict=True):
        print(f"{steps} steps: excess {_spread(excess)} %; {np.sum(excess < 10)} within 10%")
    print(f"a step takes {_spread(pace)} microseconds")


def variance(count: int, seed: int) -> None:
    """Of one episode's estimate, summed over the weights."""
    plant = next(plants(1, seed))
    half = control.Policy(gain=plant.best_gain() / 2)
    network = control.Policy((16,), tasks.swing_features)
    for name, problem, policy, exploration in (
        ("linear", plant.problem(), half, 0.2),
        ("pendulum", tasks.pendulum(), network, 1.0),
    ):
        for gradient in ("pathwise", "model", "model_free"):
            variants = [(True, True), (True, False), (False, True), (False, False)]
            for baseline, paired in variants[: 1 if gradient == "pathwise" else None]:
                settings = {"exploration": exploration, "baseline": baseline, "paired": paired}
                draws = control.sample_gradients(problem, policy, gradient, seed, **settings)  # type: ignore[arg-type]
                print(
                    f"{name}, {gradient}, baseline {baseline}, paired {paired}: variance "
                    f"{256 * draws.var(0, ddof=1).sum():.3g}, "
                    f"squared mean {np.sum(draws.mean(0) ** 2):.3g}",
                    flush=True,
                )


def pendulum(count: int, seed: int) -> None:
    """Held means within 0.3 rad of upright for all of the last 50 steps."""
    policy = control.Policy((16,), tasks.swing_features)
    runs = [("model_free", hanging, i) for hanging in (False, True) for i in range(count)]
    for gradient, hanging, i in [*runs, ("model", False, 0), ("pathwise", False, 0)]:
        problem, began = tasks.pendulum(hanging), time.perf_counter()
        result = control.train(problem, policy, gradient, seed + i)
        seconds, angles = (
            time.perf_counter() - began,
            control.simulate(problem, result.policy).states,
        )
        held = (np.abs(tasks.tilt(angles[:, -50:, 0])) < 0.3).all(1).mean()
        print(
            f"{gradient}, hanging {hanging}: {result}, {seconds:.1f} s, held {held:.1%}", flush=True
        )


def log(count: int, seed: int) -> None:
    """Logs of 500 rows. A linear plant's comes from a poor controller with noise added."""

    def well(state: Array, action: Array) -> Array:
        return 0.6 * state + jnp.tanh(1.5 * state) + 0.8 * jnp.tanh(action)

    linear_model = tsm.Model(1, tsm.Linear(), trend=None, delays=[1])
    cases = [
        (p.problem(), 0.6 * p.best_gain(), linear_model, control.Policy())
        for p in plants(count, seed)
    ]
    curved = control.Problem(well, lambda x, u: x @ x + 0.1 * u @ u, _one_normal)
    cases.append((curved, -np.eye(1), tsm.Model(1, trend=None, delays=[1]), control.Policy((8,))))
    for i, (problem, gain, model, policy) in enumerate(cases):
        readings, actions = tasks.logged(problem, gain.shape[1], 500, seed + i, gain)
        began = time.perf_counter()
        fit = tsm.fit(readings, model, actions, seed=seed, progress=False)
        fitted = time.perf_counter()
        learned = control.train(control.from_fit(fit, problem.cost, problem.start), policy)
        trained, ideal = time.perf_counter(), control.train(problem, policy)
        costs = [control.simulate(problem, r.policy, 4096).cost for r in (learned, ideal)]
        print(
            f"{type(fit.model.dynamics).__name__}, {gain.shape[1]} states: excess "
            f"{costs[0] / costs[1] - 1:.2%}; fit {fitted - began:.1f} s (converged "
            f"{fit.converged}), training {trained - fitted:.1f} s",
            flush=True,
        )


def _one_normal(key: Array) -> Array:
    return jax.random.normal(key, (1,))


def _spread(values: np.ndarray) -> str:
    return f"median {np.median(values):.2f}, worst {values.max():.2f}"


def main() -> None:
    parts = {part.__name__: part for part in (linear, online, variance, pendulum, log)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--count", type=int, default=3, help="plants, or seeds of the pendulum")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(describe())
    for name in arguments.parts:
        parts[name](arguments.count, arguments.seed)


if __name__ == "__main__":
    main()
