"""Calling a user's function, written for one step in their units, on a standardised batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from tsmissing.model.transform import Transform


@dataclass(frozen=True)
class Frame:
    """transform(value) = centre + unit * standardised, for the covariates and then the states."""

    transforms: tuple[Transform, ...]  # of the states
    centre: Array
    unit: Array

    def states(self, standardised: Array) -> Array:
        """(..., states) in the user's units."""
        count = len(self.transforms)
        values = self.centre[-count:] + self.unit[-count:] * standardised
        return jnp.stack([t.inverse(values[..., i]) for i, t in enumerate(self.transforms)], -1)

    def standardise(self, state: Array) -> Array:
        count = len(self.transforms)
        values = jnp.stack([t.forward(state[i]) for i, t in enumerate(self.transforms)])
        return (values - self.centre[-count:]) / self.unit[-count:]

    def call(self, function: Callable[..., Any], past: Array, params: Any, inputs: Array) -> Array:
        """`function` in the user's units, at one standardised past and its step's covariates."""
        inputs = self.centre[: len(inputs)] + self.unit[: len(inputs)] * inputs
        return as_written(function, self.states(past), params, inputs)


def as_written(function: Callable[..., Any], past: Array, params: Any, inputs: Array) -> Array:
    """A lone state has no axis of its own in a user's function."""
    value = function(past[:, 0] if past.shape[1] == 1 else past, params, inputs)
    return jnp.asarray(value, past.dtype)


def batched(function: Callable[..., Array], *arguments: Array) -> Array:
    return jax.vmap(function, -1, -1)(*arguments)
