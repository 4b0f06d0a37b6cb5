"""Pooling the draws of scenarios, or of models, into one `Prediction`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsmissing.api import report
from tsmissing.api.outcomes import Quantity, draw_outcome
from tsmissing.api.paths import Paths
from tsmissing.api.prediction import Prediction
from tsmissing.api.warning import warn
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
        + _warn_if_unsettled(paths)
        + (report.RAN_AWAY,) * any(outcome.ran_away for outcome in outcomes)
        + report.drawn_covariates(past, past.table.start, past.table.stop)
        + report.drawn_covariates(past, past.table.stop, max(table.stop, past.table.stop))
    )
    if quantity == "states":
        names = pd.Index(paths[0].problem.names)
        values = pad(table.values[:, : len(names)], len(names), axis=1, fill=np.nan)
        is_flat = table.is_flat and len(names) == 1
        table = replace(table, values=values, names=names, is_flat=is_flat)
    context, notices = history.table if history else None, tuple(dict.fromkeys(notices))
    return Prediction(table, outcomes[0].drawn, samples, means, notices, context)


def predict_iterated(
    paths: list[Paths], future: Record, notices: tuple[str, ...], history: Record
) -> Prediction:
    """The mean one-step predictor fed its own output: one path for each of `paths`."""
    table, signals = future.table, []
    notices += _warn_if_unsettled(paths)
    for each in paths:
        each = each.until(history.table.stop)
        steps = each.iterated(table.stop - each.stop)[None, -len(table.values) :]
        signals.append(each.signal(steps)[0])
    cells = table.times[:, None], np.arange(len(table.names))
    samples = paths[0].problem.encoding.restore(np.stack(signals), *cells).reshape(len(paths), -1)
    return Prediction(table, ~table.observed, samples, None, notices, history.table)


def _warn_if_unsettled(paths: list[Paths]) -> tuple[str, ...]:
    """Returns the warning as a notice."""
    if all(each.converged for each in paths):
        return ()
    warn(report.UNSETTLED_HISTORY, ConvergenceWarning)
    return (report.UNSETTLED_HISTORY,)
