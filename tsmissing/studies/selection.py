"""Choosing among lags and networks by the evidence, and forecasting with all of them."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from tsmissing.api.fit import Fit, warn_if_unconverged
from tsmissing.api.histories import future_of, training_record
from tsmissing.api.model import Model
from tsmissing.api.outcomes import Quantity
from tsmissing.api.predicting import predict
from tsmissing.api.prediction import Prediction
from tsmissing.api.training import Training, settings
from tsmissing.errors import InputError, require_whole
from tsmissing.inference.modes.laplace import Laplace
from tsmissing.inference.posterior import Job
from tsmissing.model.dynamics import Linear, Net
from tsmissing.model.user_dynamics import Custom, Known

MOST_CANDIDATES = 200


def select(
    y: Any,
    lags: int | Sequence[int] = (1, 2, 4),
    spacings: int | Sequence[int] = (1,),
    hidden: int | Sequence[int] = (0, 4),
    model: Model | None = None,
    covariates: Any = None,
    method: Laplace | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> "Selection":
    """Fit every combination with `Laplace`, and weigh them by their evidence.

    Three `lags` at a spacing of 2 are the lags 2, 4 and 6; `hidden` of 0 is `Linear()`. The rest
    comes from `model`. All candidates answer for the same readings: those after the longest lag.
    """
    model, chosen, progress = settings(model, method or Laplace(), seed, progress)
    if not isinstance(chosen, Laplace) or isinstance(model.dynamics, Known | Custom):
        raise InputError("select needs method=Laplace(), and neither Known nor Custom dynamics.")
    counts, spacings = _choices("lags", lags, 1), _choices("spacings", spacings, 1)
    grid = list(itertools.product(counts, spacings, _choices("hidden", hidden, 0)))
    require_whole("The number of candidates", len(grid), 1, MOST_CANDIDATES)
    record = training_record(y, covariates)
    net: Any = model.dynamics if isinstance(model.dynamics, Net) else Net()

    def candidate(base: Model, count: int, spacing: int, units: int) -> Training:
        dynamics = replace(net, hidden=units) if units else Linear()
        spaced = range(spacing, spacing * count + 1, spacing)
        varied = replace(base, lags=spaced, dynamics=dynamics, delays=model.delays)
        return Training.on(record, varied)

    shared = candidate(model, *grid[-1]).model  # evidence compares only on one transform
    trainings = [candidate(shared, *row) for row in grid]
    longest, fits = max(training.problem.structure.order for training in trainings), []
    for training in trainings:
        data = training.data()
        data = data._replace(skipped=np.arange(len(data.guess)) < longest)
        job = Job(training.problem.structure, [data], seed, progress)
        fits.append(Fit(*training, chosen.infer(job)[0]))
    selection = Selection(pd.DataFrame(grid, columns=["lags", "spacing", "hidden"]), fits)
    warn_if_unconverged(selection.best)
    return selection


class Selection:
    """`table` has a row for each of `fits`, the most probable first; `best` is that one."""

    def __init__(self, candidates: pd.DataFrame, fits: list[Fit]) -> None:
        evidence = np.nan_to_num(np.array([fit.log_evidence for fit in fits], float), nan=-np.inf)
        order, converged = np.argsort(-evidence), [fit.converged for fit in fits]
        weight = softmax(evidence)
        table = candidates.assign(log_evidence=evidence, weight=weight, converged=converged)
        self.table, self.fits = table.iloc[order].reset_index(drop=True), [fits[i] for i in order]
        self.best = self.fits[0]

    def forecast(
        self,
        horizon: int,
        history: Any = None,
        covariates: Any = None,
        start: Any = None,
        signal: bool = False,
        draws: int = 2000,
        seed: int = 0,
    ) -> Prediction:
        """As `Fit.forecast`, with each model's share of the draws set by its weight."""
        records = self.best._scenarios(history, covariates)
        future, notices, paths = future_of(records[0], horizon, start), [], []
        rounds = require_whole("draws", draws, len(records)) // len(records)
        shares = np.diff(np.round(self.table["weight"].cumsum() * rounds), prepend=0).astype(int)
        for fit, share in zip(self.fits, shares, strict=True):
            if share:
                paths += fit._paths(records, future.table.stop, share * len(records), seed, False)
                notices += fit._notices(records[0])
        quantity: Quantity = "signal" if signal else "readings"
        return predict(paths, future, quantity, seed, tuple(notices), records[0])

    def __repr__(self) -> str:
        return f"Selection\n{self.table}"


def _choices(name: str, given: Any, least: int) -> list[int]:
    return sorted({require_whole(f"Each of {name}", v, least) for v in np.ravel(given).tolist()})
