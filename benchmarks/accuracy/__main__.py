"""Scores are kept in --out, so methods can be run apart, even in environments of their own."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.methods import LEVELS, METHODS, quietly
from benchmarks.accuracy.tasks import SETS, Task, from_folder


def scored(method: str, task: Task) -> Iterator[dict]:
    began, values = time.perf_counter(), task.values.to_numpy()
    answers = quietly(method, task)
    truths = {
        "gaps": np.where(task.hidden, values, np.nan)[: task.train_end],
        "forecast": np.stack([values[origin : origin + task.horizon] for origin in task.origins]),
    }
    for (job, truth), quantiles in zip(truths.items(), answers[:2], strict=True):
        if quantiles is not None:
            errors = (truth[..., None] - np.sort(quantiles))[~np.isnan(truth)]
            yield {
                "series": task.name,
                "task": job,
                "method": method,
                "crps": 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(),
                "coverage": np.mean((errors[:, 0] >= 0) & (errors[:, -1] <= 0)),
                "converged": answers.converged,
                "seconds": time.perf_counter() - began,
                "model": answers.model,
            }


def report(rows: pd.DataFrame) -> str:
    """Every CRPS is over that of the best of the other methods on its series."""
    keys = ["task", "series"]
    best = rows[rows["method"] != "tsmissing"].groupby(keys)["crps"].min()
    rows = rows.assign(
        ratio=rows["crps"] / best.reindex(pd.MultiIndex.from_frame(rows[keys])).array
    )
    overall = rows.groupby(["task", "method"]).agg(
        ratio=("ratio", lambda ratios: np.exp(np.log(ratios).mean())),
        coverage=("coverage", "mean"),
        converged=("converged", "mean"),
    )
    parts = (
        rows.pivot_table("ratio", "series", ["task", "method"], sort=False).sort_index(axis=1),
        overall,
    )
    return "\n\n".join(part.to_string(float_format="{:.2f}".format) for part in parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(SETS), help=f"folders, or of {[*SETS]}")
    parser.add_argument("--methods", nargs="*", default=list(METHODS)[:-1], choices=list(METHODS))
    parser.add_argument("--series", nargs="+", help="only these")
    parser.add_argument("--out", type=Path, default=Path("results/accuracy"))
    args = parser.parse_args()
    for source in args.tasks:
        folder = args.out / Path(source).name
        folder.mkdir(parents=True, exist_ok=True)
        for task in SETS[source]() if source in SETS else from_folder(Path(source)):
            for method in args.methods if task.name in (args.series or [task.name]) else ():
                pd.DataFrame(scored(method, task)).to_csv(
                    folder / f"{task.name} {method}.csv", index=False
                )
        print(
            f"\n{folder.name}\n{report(pd.concat(map(pd.read_csv, sorted(folder.glob('*.csv')))))}"
        )


if __name__ == "__main__":
    main()
