"""Writes the model file that pins format 1, and what it must go on predicting.

Once the format is released the two files are never written again: they stand for users' files.
Run from the repository's root with `python tests/format_1.py`.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd

import tsmissing as tsm

MODEL = Path(__file__).with_suffix(".tsm")
EXPECTED = Path(__file__).with_suffix(".json")


def answers(fit):
    """Only what takes no fresh random numbers, since those differ between versions of JAX."""
    past = np.linspace(1, 3, 8).reshape(2, 2, 2)
    filled = fit.impute()
    return {
        "times": [time.isoformat() for time in filled.index],
        "names": list(filled.mean),
        "filled": filled.median.to_numpy().tolist(),
        "f": fit.transition(past, np.array([0.0, 1.0])).mean(0).tolist(),
        "noise": fit.posterior["noise_scale"].mean(("chain", "draw")).values.tolist(),
    }


def write():
    rng = np.random.default_rng(0)
    days = pd.bdate_range("2024-03-11", periods=30, tz="Europe/Paris")
    values = pd.DataFrame(np.exp(rng.normal(0.5, 0.3, (30, 2))), days, ["north", "south"])
    values.iloc[[4, 11, 12], 0] = values.iloc[20, 1] = np.nan
    readings = tsm.Readings(values.drop(days[7]), upper={"south": 1.5})
    noise = tsm.Gaussian(scale=dist.HalfNormal(0.5))
    model = tsm.Model(2, tsm.Net(hidden=2), noise, season=5, trend=True, transform="log")
    rain = pd.Series(rng.normal(size=30), days, name="rain")
    with warnings.catch_warnings(action="ignore", category=tsm.ConvergenceWarning):
        fit = tsm.fit(readings, model, rain, tsm.Bayes(chains=2, warmup=50, draws=8, budget=1))
    fit.save(MODEL)
    EXPECTED.write_text(json.dumps(answers(fit)) + "\n")


if __name__ == "__main__":
    write()
