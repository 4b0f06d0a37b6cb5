"""The transition function f.

Every kind is a sum of three parts, any of which may be empty: a given function, a linear path
and a tanh layer. The last two are linear in their output weights, which inference integrates out.
Arrays keep their batch axis last, where a CPU vectorises best.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from tsmissing.errors import InputError, require_whole


class Dynamics(Protocol):
    @property
    def hidden(self) -> int:
        """The number of tanh units."""

    @property
    def linear(self) -> bool:
        """Whether the lags reach the output directly."""

    def given(self, past: Array, centre: Array, unit: Array) -> Array:
        """The fixed part, standardised: (lags, states, batch) to (states, batch)."""


def _nothing_given(past: Array, centre: Array, unit: Array) -> Array:
    return jnp.zeros_like(past[0])


@dataclass(frozen=True)
class Net:
    """f(past) = v tanh(W past + b) + u past + c, with a learned relevance for each lag.

    `linear=False` drops the term u past.
    """

    hidden: int = 8
    linear: bool = True

    given = staticmethod(_nothing_given)

    def __post_init__(self) -> None:
        require_whole("Net's hidden", self.hidden, 1, 256)


@dataclass(frozen=True)
class Linear:
    """f(past) = u past + c, with a learned relevance for each lag."""

    hidden: ClassVar[int] = 0
    linear: ClassVar[bool] = True

    given = staticmethod(_nothing_given)


@dataclass(frozen=True)
class Known:
    """Your own JAX function `f(past, params, inputs)`, from and to the units of the data.

    `past[0]` is the newest lag. `past` has shape (lags,), or (lags, variables) for several.
    """

    f: Callable[[Array, Any, Array], Any]
    params: Mapping[str, Any] | None = None

    hidden: ClassVar[int] = 0
    linear: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise InputError(f"Known needs a function f(past, params, inputs), not {self.f!r}.")
        if self.params:
            raise InputError(
                "Known cannot learn params in this version. Write their values into the "
                "function, or let Net() learn the dynamics."
            )
        object.__setattr__(self, "params", None)

    def call(self, past: Array) -> Array:
        """f at one window of shape (lags, states), in the user's units and shapes."""
        return jnp.asarray(self.f(past[:, 0] if past.shape[1] == 1 else past, {}, jnp.zeros(0)))

    def given(self, past: Array, centre: Array, unit: Array) -> Array:
        def standardised(window: Array) -> Array:
            return (self.call(centre + unit * window).reshape(-1) - centre) / unit

        return jax.vmap(standardised, -1, -1)(past)
