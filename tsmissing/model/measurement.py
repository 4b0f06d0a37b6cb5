"""What a reading says about the state."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import jax.numpy as jnp
from jax import Array

from tsmissing.model.noise import check_scale, log_normal


class Measurement(Protocol):
    @property
    def scale(self) -> Any: ...

    @property
    def exact(self) -> bool:
        """Whether a reading fixes the state, which is then never drawn."""

    def log_prob(self, reading: Array, state: Array, scale: Array) -> Array: ...

    def as_gaussian(self, reading: Array, scale: Array) -> tuple[Array, Array]:
        """A location and precision for the state. It only guides proposals, so may be rough."""


@dataclass(frozen=True)
class Exact:
    """A reading is the state itself."""

    scale: ClassVar[float] = 0.0
    exact: ClassVar[bool] = True

    def log_prob(self, reading: Array, state: Array, scale: Array) -> Array:
        return jnp.zeros_like(state)

    def as_gaussian(self, reading: Array, scale: Array) -> tuple[Array, Array]:
        return reading, jnp.zeros_like(reading)


@dataclass(frozen=True)
class Noisy:
    """A reading is the state plus Gaussian noise, with `scale` as for `Gaussian`."""

    scale: Any = None

    exact: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_scale("Noisy", self.scale)

    def log_prob(self, reading: Array, state: Array, scale: Array) -> Array:
        return log_normal(reading, state, scale**2)

    def as_gaussian(self, reading: Array, scale: Array) -> tuple[Array, Array]:
        return reading, jnp.broadcast_to(scale**-2, reading.shape)
