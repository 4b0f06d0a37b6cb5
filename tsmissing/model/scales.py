"""How a noise scale is stated: a number, a NumPyro prior, None to learn it, or one for each."""

import math
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from tsmissing.errors import InputError


def checked_scale(owner: str, scale: Any, zero: bool = False) -> Any:
    """A private copy of `scale`, in which a list is a tuple and an array holds plain numbers."""

    def one(value: Any, where: str) -> Any:
        if np.ndim(value) == 0 and hasattr(value, "item"):
            value = value.item()
        if isinstance(value, Real) and (value > 0 or (zero and value == 0)) and value < math.inf:  # type: ignore[operator]
            return float(value)
        if value is None or (hasattr(value, "log_prob") and value.shape() == ()):
            return value
        raise InputError(
            f"{owner}'s scale{where} must be {'zero or ' * zero}a positive number, a NumPyro "
            f"distribution over one number, or None to learn it; got {value!r}."
        )

    if hasattr(scale, "items"):
        return {name: one(value, f" for {name!r}") for name, value in scale.items()}
    if isinstance(scale, Iterable) and np.ndim(scale):  # type: ignore[arg-type]
        return tuple(one(value, f" at position {i}") for i, value in enumerate(scale))
    return one(scale, "")


def for_each(what: str, value: Any, names: list[Hashable]) -> tuple[Any, ...]:
    """One entry for each name, from a single value, a tuple, or a dict that may omit some."""
    if isinstance(value, Mapping):
        if strange := [name for name in value if name not in names]:
            raise InputError(f"{what} names {strange[0]!r}, which is not among {names}.")
        return tuple(value.get(name) for name in names)
    if not isinstance(value, tuple):
        return (value,) * len(names)
    if len(value) != len(names):
        raise InputError(
            f"{what} has {len(value)} entries for the {len(names)} of {names}. Give one, or one "
            "for each; whatever changes with time belongs in Readings."
        )
    return value
