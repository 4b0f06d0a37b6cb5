"""How fast the command line reads, refuses and starts, each from a cold process."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 1_000_000
MEMORY_CAP = 2 * 2**30  # of address space, for the refusals


def run(*arguments: object, cap: int | None = None, cache: str = "") -> str:
    """The seconds, CPU seconds, peak MiB and exit status, as cells of a table."""
    command = [sys.executable, "-m", "tsmissing", *map(str, arguments)]
    began = time.perf_counter()
    process = subprocess.Popen(
        command,
        env=os.environ | {"TSMISSING_CACHE": cache},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)) if cap else None,
    )
    _, status, usage = os.wait4(process.pid, 0)
    taken, peak = time.perf_counter() - began, usage.ru_maxrss / 1024  # Linux reports KiB
    cpu = usage.ru_utime + usage.ru_stime
    return f"{taken:.2f} | {cpu:.2f} | {peak:.0f} | {os.waitstatus_to_exitcode(status)}"


def large_files() -> Iterator[tuple[str, str, Iterator[str]]]:
    """What each is, its header and its lines. A twentieth of the rows is absent."""
    rng = np.random.default_rng(0)

    def chunks(jitter: int = 0) -> Iterator[tuple[np.ndarray, list[float]]]:
        for start in range(0, ROWS, 50_000):  # so this process stays small beside those it times
            steps = start * 20 // 19 + np.sort(rng.choice(52_631, 50_000, replace=False))
            seconds = 60 * steps + rng.integers(-jitter, jitter + 1, len(steps))
            times = np.datetime_as_string(np.datetime64("2021-01-01T00:00:00") + seconds)
            yield times, rng.normal(20, 5, len(steps)).tolist()

    def rows(jitter: int = 0) -> Iterator[tuple[str, float]]:
        return (row for times, values in chunks(jitter) for row in zip(times, values, strict=True))

    yield "ISO times, 17 digits", "time,y", (f"{t},{v}" for t, v in rows())
    yield "Times with jitter", "time,y", (f"{t},{v:.2f}" for t, v in rows(jitter=4))
    yield "Times with UTC offsets", "time,y", (f"{t}+01:00,{v:.2f}" for t, v in rows())
    german = (
        f"{t[8:10]}.{t[5:7]}.{t[:4]} {t[11:16]};{f'{v:.2f}'.replace('.', ',')}" for t, v in rows()
    )
    yield "Day first, decimal commas", "time;y", german
    several = (f"{t},{v:.2f},{v * 2:.1f},{v / 7:.3f},{-v:.2f},ok" for t, v in rows())
    yield "Four variables and a flag", "time,a,b,c,d,flag", several


def main() -> None:
    print("| run | seconds | CPU seconds | MiB | exit status |")
    with tempfile.TemporaryDirectory() as folder:
        file, small = Path(folder, "large.csv"), Path(folder, "small.csv")

        def write_small(length: int) -> None:
            rng = np.random.default_rng(0)
            y = (
                pd.Series(rng.normal(size=length), pd.date_range("2024", periods=length))
                .ewm(4)
                .mean()
            )
            y.mask(np.random.default_rng(1).random(length) < 0.1).to_csv(small)

        write_small(300)
        print(f"| `--help` | {run('--help')} |")
        print(f"| `inspect`, 300 rows | {run('inspect', small)} |")
        for kind, header, lines in large_files():
            with file.open("w") as out:
                out.write(header + "\n")
                out.writelines(line + "\n" for line in lines)
            print(f"| `inspect`, a million rows: {kind} | {run('inspect', file)} |", flush=True)

        file.write_text("y\n" + "1.5\n" * 5 * ROWS)
        print(f"| Refusing 5 million rows | {run('inspect', file, cap=MEMORY_CAP)} |")
        file.write_text("y," * 5000 + "y\n" + ("1.5," * 5000 + "2\n") * 1000)
        print(f"| Refusing 5,000 columns | {run('inspect', file, cap=MEMORY_CAP)} |")
        os.truncate(file, 10 * 2**30)
        print(f"| Refusing 10 GB | {run('inspect', file, cap=MEMORY_CAP)} |")
        refusal = run("forecast", small, f"--horizon={ROWS}", cap=MEMORY_CAP)
        print(f"| Refusing a horizon of a million | {refusal} |", flush=True)

        for label, length in (("empty cache", 300), ("ten rows later", 310)):
            write_small(length)
            taken = run("forecast", small, "--horizon=24", cache=folder)
            print(f"| `forecast`, {length} rows, {label} | {taken} |", flush=True)
    from benchmarks.machine import describe  # starts JAX, which would swell the others' memory

    print(describe())


if __name__ == "__main__":
    main()
