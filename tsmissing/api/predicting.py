"""Pooling the draws of scenarios, or of models, into one `Prediction`."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from tsmissing.api import report
from tsmissing.api.outcomes import Quantity, draw_outcome
from tsmissing.api.paths import Paths
from tsmissing.api.prediction import Prediction
from tsmissing.data.readings import Record
from tsmissing.errors import ConvergenceWarning
from tsmissing.numerics.runtime import pad


def predict(
    paths: list[Paths],
    wanted: Record,
    quantity: Quantity,
    seed: int,
    notices: tuple[str, ...],
    history: Record | None = None,
) -> Prediction:
    """Over the times of `wanted`. A forecast has a `history`, which its plot shows."""
    table, count, past = wanted.table, len(paths), paths[0].record
    outcomes = [draw_outcome(p, wanted, quantity, seed * count + i) for i, p in enumerate(paths)]
    samples, means = outcomes[0].samples, outcomes[0].means
    if count > 1:
        samples = np.concatenate([outcome.samples for outcome in outcomes])
        shares = [len(outcome.samples) for outcome in outcomes]
        means = np.average([outcome.means for outcome in outcomes], 0, shares)
    notices += (
        table.notices
        + warned_if_unsettled(paths)
        + (report.RAN_AWAY,) * any(outcome.ran_away for outcome in outcomes)
        + report.drawn_covariates(past, past.table.start, past.table.stop)
        + report.drawn_covariates(past, past.table.stop, max(table.stop, past.table.stop))
    )
    if quantity == "states":
        names = pd.Index(paths[0].problem.names)
        values = pad(table.values[:, : len(names)], len(names), axis=1, fill=np.nan)
        table = replace(
            table, values=values, names=names, is_flat=table.is_flat and len(names) == 1
        )
    context = history.table if history else None
    return Prediction(
        table, outcomes[0].drawn, samples, means, tuple(dict.fromkeys(notices)), context
    )


def warned_if_unsettled(paths: list[Paths]) -> tuple[str, ...]:
    if all(each.converged for each in paths):
        return ()
    warnings.warn(report.UNSETTLED_HISTORY, ConvergenceWarning, stacklevel=5)
    return (report.UNSETTLED_HISTORY,)
