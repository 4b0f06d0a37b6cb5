"""Where states that are seen only through a measurement function roughly lie."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.api.trial import run_checked
from tsmissing.data.table import Table
from tsmissing.errors import InputError
from tsmissing.numerics.runtime import computing, default_precision

INVERTED = 48  # rows; the others borrow the nearest one's answer


def states_behind(function: Callable[[Array], Any], start: np.ndarray, table: Table) -> np.ndarray:
    """Rough states, (time, states), that a measurement function would read as `table`."""
    from scipy.optimize import least_squares  # slow to import
    from scipy.spatial import KDTree

    readings, call = table.interpolated(), f"(state), with a state of {len(start)} components"
    spread = np.where(np.ptp(readings, 0) > 0, readings.std(0), 1)

    def measure(state: Array) -> Array:
        return jnp.asarray(function(state[0] if len(start) == 1 else state), float).reshape(-1)

    with computing(default_precision()):
        start = start + 0.1  # off any point of symmetry
        first = run_checked("Noisy's function", call, measure, (start[None],), {len(table.names)})
        if not np.isfinite(first).all():
            raise InputError(
                f"Noisy's function returned NaN or infinity at the state {start}. Say where the "
                "states lie with Model(start=(mean, sd))."
            )
        value, slope = jax.jit(measure), jax.jit(jax.jacfwd(measure))

        def invert(reading: np.ndarray) -> np.ndarray:
            return least_squares(
                lambda state: (np.asarray(value(state), float) - reading) / spread,
                start,
                lambda state: np.nan_to_num(np.asarray(slope(state), float)) / spread[:, None],
                max_nfev=40,
            ).x

        chosen = readings[np.linspace(0, len(readings) - 1, INVERTED).astype(int)]
        states = np.stack([invert(reading) for reading in chosen])
    return states[KDTree(chosen / spread).query(readings / spread)[1]]
