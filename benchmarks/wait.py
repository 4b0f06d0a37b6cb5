"""How long a user waits with default settings, from a cold process, and the memory it takes."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tsmissing as tsm
from tsmissing import simulate

SYSTEMS: dict[str, Callable[..., np.ndarray]] = {
    "linear": lambda n, seed: simulate.noisy_map(lambda p: p[0] - 0.4 * p[1], n, 1, [0, 0], seed),
    "ricker": simulate.ricker,
    "roessler": simulate.roessler,
}


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(system: str, length: int, repeats: int) -> None:
    """Runs in a process of its own, so the first fit pays for imports and compilation."""
    series = [
        simulate.knock_out(SYSTEMS[system](length + 7 * i, seed=200 + i), 0.2, i)
        for i in range(1 + repeats)
    ]
    fits: list[tsm.Fit] = []

    def fit_and_forecast() -> None:
        fits[:] = [tsm.fit(series.pop(), progress=False)]
        fits[0].forecast(24)

    history = series[0][:-50]
    cold, *warm = (seconds(fit_and_forecast) for _ in range(1 + repeats))
    forecast = seconds(lambda: fits[0].forecast(24))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux reports KiB
    first, again = (seconds(lambda: fits[0].forecast(24, history)) for _ in range(2))
    print(
        f"| {system} | {length:,} | {cold:.1f} | {', '.join(f'{s:.1f}' for s in warm)} "
        f"| {forecast:.3f} | {first:.1f}, then {again:.2f} | {peak:.0f} |"
    )


def command_line(*arguments: str) -> None:
    command = [sys.executable, "-m", "tsmissing", *arguments]
    taken = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    print(f"tsmissing {arguments[0]}: {taken:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs=3, metavar=("SYSTEM", "LENGTH", "REPEATS"))
    if only := parser.parse_args().only:
        return measure(only[0], int(only[1]), int(only[2]))
    from benchmarks.machine import describe  # imports JAX, which a cold run must not have

    print(describe())
    print("| series | points | cold s | other series s | forecast s | with history s | MiB |")
    runs = [(name, "1000", "3") for name in SYSTEMS] + [
        ("ricker", "100", "1"),
        ("linear", "10000", "0"),
    ]
    for run in runs:
        sys.stdout.flush()
        subprocess.run([sys.executable, "-m", "benchmarks.wait", "--only", *run], check=True)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "series.csv")
        y = simulate.knock_out(simulate.ricker(1000, seed=210), 0.2)
        file.write_text("y\n" + "\n".join(map(str, y)))
        command_line("--help")
        command_line("impute", str(file))
        command_line("demo", folder)


if __name__ == "__main__":
    main()
