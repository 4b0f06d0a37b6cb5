"""The transition function f.

Every kind is a sum of three parts, any of which may be empty: a given function, a linear path
and a tanh layer. The last two are linear in their output weights, which inference integrates out.
The given function may have unknowns of its `own`, held as one unconstrained vector.
Arrays keep their batch axis last, where a CPU vectorises best.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import jax.numpy as jnp
from jax import Array

from tsmissing.errors import require_whole
from tsmissing.model.frame import Frame
from tsmissing.model.own import NamedParams, Own


class Dynamics(Protocol):
    @property
    def hidden(self) -> int:
        """The number of tanh units."""

    @property
    def linear(self) -> bool:
        """Whether the lags reach the output directly."""

    @property
    def own(self) -> Own: ...

    def given(self, past: Array, inputs: Array, own: Any, frame: Frame) -> Array:
        """Standardised, from (lags, states, batch) and (covariates, batch) to (states, batch)."""


def _nothing_given(past: Array, inputs: Array, own: Any, frame: Frame) -> Array:
    return jnp.zeros_like(past[0])


@dataclass(frozen=True)
class Net:
    """f(past) = v tanh(W past + b) + u past + c, with a learned relevance for each lag.

    `linear=False` drops the term u past.
    """

    hidden: int = 8
    linear: bool = True

    own: ClassVar[Own] = NamedParams()
    given = staticmethod(_nothing_given)

    def __post_init__(self) -> None:
        require_whole("Net's hidden", self.hidden, 1, 256)


@dataclass(frozen=True)
class Linear:
    """f(past) = u past + c, with a learned relevance for each lag."""

    hidden: ClassVar[int] = 0
    linear: ClassVar[bool] = True
    own: ClassVar[Own] = NamedParams()
    given = staticmethod(_nothing_given)
