"""Trying the user's own functions on their data, so that faults show before any long work."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import checkify
from scipy.spatial import KDTree

from tsmissing.data.table import Table
from tsmissing.errors import InputError
from tsmissing.model.frame import as_written
from tsmissing.model.structure import Data, Structure
from tsmissing.model.transition import frame_of
from tsmissing.model.user_dynamics import Custom, Known
from tsmissing.numerics.runtime import computing, default_precision

TRIALS = 1024
INVERTED = 48


def try_functions(structure: Structure, data: Data, table: Table) -> int:
    """Refuse a faulty function, or return a fingerprint of what they all compute.

    A function may read a variable that has changed since JAX last compiled it. Keyed on the
    fingerprint, stale code is not reused.
    """
    dynamics, count, states = structure.dynamics, structure.covariates, structure.states
    varying, measure = structure.noise.varying, structure.measurement.function
    if not (isinstance(dynamics, Known | Custom) or callable(varying) or measure):
        return 0
    times = np.linspace(structure.order, max(data.length - 1, structure.order), TRIALS).astype(int)
    steps = np.minimum(times[:, None] - structure.lags, data.length - 1)
    inputs = data.guess[np.minimum(times, data.length - 1), :count]
    inputs = np.sign(inputs) * np.abs(inputs) ** data.components.power[:count]
    arguments = data.guess[steps][..., count:], inputs
    labels = table.grid.labels(table.start, table.start + times[-1] + 1)[times]
    shape = (len(structure.lags), states)[: 1 + (states > 1)]
    call = f"(past, params, inputs), with a past of shape {shape} and {count} inputs"

    with computing(default_precision()):
        frame, own = frame_of(structure, data), dynamics.own.start(np.random.default_rng(0))
        frame = type(frame)(frame.transforms, jnp.asarray(frame.centre), jnp.asarray(frame.unit))
        own, prints = dynamics.own.unpack(jnp.asarray(own)), []

        def attempt(name: str, function: Any, sizes: set[int], sound: Any, needs: str) -> None:
            values = _run(name, call, function, arguments, sizes)
            if not (good := np.asarray(sound(values)).all(1)).all():
                past = np.asarray(frame.states(arguments[0][~good][0])).reshape(shape)
                raise InputError(
                    f"{name} returned {needs} at {labels[~good][0]}, for past = {past}. Correct "
                    "it, for every state and params that may occur."
                )

        def finite_when_transformed(values: Array) -> Array:
            return jnp.isfinite(jax.vmap(frame.standardise)(values))

        if isinstance(dynamics, Known):
            needs = "NaN or infinity" + ", or a value that the transform cannot take," * any(
                t.low > -np.inf or t.high < np.inf for t in structure.transforms
            )
            f = dynamics.f
            attempt(
                "Known's function",
                lambda p, u: frame.call(f, p, own, u),
                {states},
                finite_when_transformed,
                needs,
            )
            prints.append(_fingerprint(f, structure, own))
        if isinstance(dynamics, Custom):
            apply = dynamics.apply
            attempt(
                "Custom's apply",
                lambda p, u: as_written(apply, p, own, u),
                {states},
                jnp.isfinite,
                "NaN or infinity",
            )
            prints.append(_fingerprint(apply, structure, own))
        if callable(varying):
            attempt(
                "The noise's varying",
                lambda p, u: frame.call(varying, p, own, u),
                {1, states},
                lambda v: jnp.isfinite(jnp.log(v)),
                "a factor that is not a positive number",
            )
            prints.append(_fingerprint(varying, structure, own))
        if measure:
            prints.append(_fingerprint(lambda past, *_: measure(past[0]), structure, own))
    return hash(tuple(prints))


def states_behind(function: Callable[[Array], Any], start: np.ndarray, table: Table) -> np.ndarray:
    """Rough states, (time, states), that a measurement function would read as `table`."""
    from scipy.optimize import least_squares  # slow to import

    readings, call = table.interpolated(), f"(state), with a state of {len(start)} components"
    spread = np.where(np.ptp(readings, 0) > 0, readings.std(0), 1)

    def measure(state: Array) -> Array:
        return jnp.asarray(function(state[0] if len(start) == 1 else state), float).reshape(-1)

    with computing(default_precision()):
        start = start + 0.1  # off any point of symmetry
        first = _run("Noisy's function", call, measure, (start[None],), {len(table.names)})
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


def _run(name: str, call: str, function: Any, arguments: tuple, sizes: set[int]) -> Array:
    try:
        checked = checkify.checkify(function, checkify.index_checks)
        error, values = jax.jit(jax.vmap(checked))(*arguments)
    except Exception as cause:
        raise InputError(
            f"{name} failed. It must use jax.numpy and take {call}: {cause!r}"
        ) from cause
    if error.get():
        raise InputError(
            f"{name} reads past the end of an array. It takes {call}. past[0] is the newest lag; "
            "add lags, or correct the index."
        )
    if values.ndim > 2 or values[0].size not in sizes:
        raise InputError(
            f"{name} returned shape {values.shape[1:]}. It must return shape ({max(sizes)},)."
        )
    return values.reshape(len(values), -1)


def _fingerprint(function: Any, structure: Structure, own: Any) -> tuple:
    blank = np.zeros((len(structure.lags), structure.states)), np.zeros(structure.covariates)
    traced = jax.make_jaxpr(lambda past, inputs: as_written(function, past, own, inputs))(*blank)
    return str(traced), *(np.asarray(constant).tobytes() for constant in traced.consts)
