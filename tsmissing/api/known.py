"""Trying the user's own function on their data, so that its faults show before any long work."""

import jax
import numpy as np
import pandas as pd
from jax.experimental import checkify

from tsmissing.data.table import Table
from tsmissing.errors import InputError
from tsmissing.model.dynamics import Known
from tsmissing.numerics.runtime import computing, default_precision

TRIALS = 1024


def inspect_known(known: Known, lags: tuple[int, ...], table: Table) -> int:
    """Refuse a faulty function, or return a fingerprint of what it computes.

    A function may read a variable that has changed since JAX last compiled it. Keyed on the
    fingerprint, stale code is not reused.
    """
    table = table.rows(table.start, max(table.stop, table.start + lags[-1] + 1))
    filled = pd.DataFrame(table.values).interpolate(limit_direction="both").to_numpy()
    times = np.linspace(lags[-1], len(filled) - 1, TRIALS).astype(int)
    pasts, states = filled[times[:, None] - lags], len(table.names)
    shape = (len(lags),) if states == 1 else (len(lags), states)
    with computing(default_precision()):
        try:
            traced = jax.make_jaxpr(lambda past: known.call(past))(pasts[0])
            checked = checkify.checkify(lambda past: known.call(past), checkify.index_checks)
            error, values = jax.jit(jax.vmap(checked))(pasts)
        except Exception as cause:
            raise InputError(
                f"Known's function failed on a past of shape {shape}. It must take (past, params, "
                f"inputs), use jax.numpy and read no more than the model's lags: {cause}"
            ) from cause
        if error.get():
            raise InputError(
                f"Known's function reads past the end of past, whose shape is {shape}. past[0] "
                "is the newest lag; add lags, or correct the index."
            )
    if values.shape[1:] not in ((states,), shape[1:]):
        raise InputError(
            f"Known's function returned shape {values.shape[1:]}. It must return the next state, "
            f"of shape {shape[1:]}."
        )
    if not (finite := np.isfinite(np.asarray(values)).reshape(TRIALS, -1).all(1)).all():
        raise InputError(
            f"Known's function returned NaN or infinity at {table.index[times[~finite][0]]}, for "
            f"past = {pasts[~finite][0].reshape(shape)}. Make it finite wherever the series may go."
        )
    return hash((str(traced), *(np.asarray(constant).tobytes() for constant in traced.consts)))
