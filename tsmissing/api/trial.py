"""Trying the user's own functions on their data, so that faults show before any long work."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import checkify

from tsmissing.data.table import Table
from tsmissing.errors import InputError
from tsmissing.model.frame import Frame, as_written
from tsmissing.model.structure import Data, Structure
from tsmissing.model.user_dynamics import Custom, Known
from tsmissing.numerics.runtime import computing, default_precision

TRIALS = 1024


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
        frame = Frame(structure.transforms, *map(jnp.asarray, data.components[:2]))
        own = dynamics.own.start(np.random.default_rng(0))
        own, prints = dynamics.own.unpack(jnp.asarray(own)), []

        def attempt(
            name: str, function: Any, caller: Any, sound: Any, fault: str, shared: bool = False
        ) -> None:
            """`sound` judges the values. A `shared` one may serve for all the states."""
            sizes = {1, states} if shared else {states}
            values = run_checked(
                name, call, lambda p, u: caller(function, p, own, u), arguments, sizes
            )
            if not (good := np.asarray(sound(values)).all(1)).all():
                past = np.asarray(frame.states(arguments[0][~good][0])).reshape(shape)
                raise InputError(
                    f"{name} returned {fault} at {labels[~good][0]}, for past = {past}. Correct "
                    "it for every state and params that may occur. Model(start=(means, sds)) says "
                    "where hidden states lie."
                )
            prints.append(_fingerprint(function, structure, own))

        def finite_when_transformed(values: Array) -> Array:
            return jnp.isfinite(jax.vmap(frame.standardise)(values))

        def positive(values: Array) -> Array:
            return jnp.isfinite(jnp.log(values))

        fault = "NaN or infinity"
        if isinstance(dynamics, Known):
            if any(t.low > -np.inf or t.high < np.inf for t in structure.transforms):
                fault += ", or a value that the transform cannot take,"
            attempt("Known's function", dynamics.f, frame.call, finite_when_transformed, fault)
        if isinstance(dynamics, Custom):
            attempt("Custom's apply", dynamics.apply, as_written, jnp.isfinite, fault)
        if callable(varying):
            fault = "a factor that is not a positive number"
            attempt("The noise's varying", varying, frame.call, positive, fault, shared=True)
        if measure:
            prints.append(_fingerprint(lambda past, *_: measure(past[0]), structure, own))
    return hash(tuple(prints))


def run_checked(name: str, call: str, function: Any, arguments: tuple, sizes: set[int]) -> Array:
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
