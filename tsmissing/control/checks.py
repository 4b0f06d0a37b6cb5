"""Refusing settings and functions that cannot be used, before anything is compiled."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from tsmissing.errors import InputError


def require_within(
    name: str, value: Any, low: float, high: float = math.inf, above: bool = False
) -> float:
    """Return a finite `value` from `low` (or, with `above`, beyond it) to `high`, or refuse it."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (low <= number <= high and math.isfinite(number)) or (above and number == low):
        limits = f"{'above' if above else 'of at least'} {low}"
        if math.isfinite(high):
            limits += f" and at most {high}"
        raise InputError(f"{name} must be a number {limits}, not {value!r}.")
    return number


def require_optimizer(optimizer: Any) -> Any:
    if not isinstance(optimizer, optax.GradientTransformation | None):
        raise InputError(f"optimizer must be like optax.adam(0.01), not {optimizer!r}.")
    return optimizer


def per_component(name: str, scale: Any, count: int, zero: bool = False) -> np.ndarray:
    """A standard deviation for each of `count` components, from one or from one for each."""
    try:
        scales = np.full(count, scale, float)
    except (TypeError, ValueError):
        scales = np.array(np.nan)
    if not (np.isfinite(scales) & (scales >= 0 if zero else scales > 0)).all():
        kind = "zero or a positive number" if zero else "a positive number"
        raise InputError(
            f"{name} must be {kind}, or one for each of the {count} components; got {scale!r}."
        )
    return scales


def checked_bounds(bounds: Any, actions: int) -> np.ndarray:
    """(2, actions), infinite where there is no bound."""
    try:
        given = zip((None, None) if bounds is None else bounds, (-np.inf, np.inf), strict=True)
        ends = np.array(
            [np.full(actions, far if end is None else end, float) for end, far in given]
        )
    except (TypeError, ValueError):
        ends = np.zeros((2, 1))
    if not (ends[0] < ends[1]).all():
        raise InputError(
            f"bounds must be (low, high) with low under high, each None, a number, or one for "
            f"each of the {actions} actions; got {bounds!r}."
        )
    return ends


def shape_of(name: str, function: Callable[..., Any], *arguments: Any, pair: bool = False) -> Any:
    """The shape of a user's function's result, or of each of a `pair` of results."""

    def arrays(*arguments: Any) -> Any:
        result = function(*arguments)
        if not pair:
            return jnp.asarray(result, float)
        first, second = result
        return jnp.asarray(first, float), jnp.asarray(second, float)

    try:
        found = jax.eval_shape(arrays, *arguments)
    except Exception as cause:
        shapes = " and ".join(str(a.shape) for a in arguments if a.shape)
        where = f" on arrays of shape {shapes}" if shapes else ""
        raise InputError(
            f"{name} failed{where}. Check its shapes and the number of actions, and write it with "
            "jax.numpy, without Python branches on values. It raised "
            f"{type(cause).__name__}: {cause}"
        ) from cause
    return [part.shape for part in found] if pair else found.shape


def check_result(
    call: str, function: Callable[..., Any], *arguments: Any, shape: tuple[int, ...] | None = None
) -> tuple[int, ...]:
    """The shape of a user's function's result: `shape`, or by default that of any vector."""
    found = shape_of(call, function, *arguments)
    require_shape(f"The result of {call}", found, shape)
    return found


def require_shape(what: str, found: tuple[int, ...], wanted: tuple[int, ...] | None) -> None:
    """None stands for any vector."""
    if wanted is None and (len(found) != 1 or not found[0]):
        raise InputError(f"{what} must be a vector, even of one number; it has shape {found}.")
    if wanted == () and found:
        raise InputError(f"{what} must be a scalar; it has shape {found}. Use jnp.sum on it.")
    if wanted and found != wanted:
        raise InputError(f"{what} must have the state's shape, {wanted}; it has shape {found}.")
