"""Process noise. Each kind is a Gaussian whose variance may be drawn afresh at every step."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Protocol

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from tsmissing.errors import InputError
from tsmissing.numerics.draws import gamma


class Noise(Protocol):
    """`tail` is a kind's own unconstrained parameter, one for each state. Larger is lighter."""

    @property
    def scale(self) -> Any: ...

    @property
    def learns_tail(self) -> bool: ...

    def log_prob(self, z: Array, tail: Array) -> Array:
        """Log density of the noise divided by its scale."""

    def log_tail_prior(self, tail: Array) -> Array: ...

    def variance_given(self, key: Array, z: Array, tail: Array) -> Array:
        """Draw each step's variance, relative to scale squared, given its scaled noise `z`."""

    def variance(self, key: Array, tail: Array) -> Array:
        """Draw that variance for a step of which nothing is known."""

    def named(self, tail: Any) -> dict[str, Any]:
        """The tail parameter as it appears in the posterior."""


def check_scale(owner: str, scale: Any) -> None:
    """A scale is a positive number, a NumPyro prior for one, or None to learn it."""
    number = isinstance(scale, Real) and 0 < float(scale) < math.inf
    if not (scale is None or number or getattr(scale, "batch_shape", None) == ()):
        raise InputError(
            f"{owner}'s scale must be a positive number, a NumPyro distribution over one "
            f"number, or None to learn it; got {scale!r}."
        )


def log_normal(value: Array, mean: Array | float, variance: Array | float) -> Array:
    return -((value - mean) ** 2 / variance + jnp.log(2 * jnp.pi * variance)) / 2


@dataclass(frozen=True)
class Gaussian:
    """Gaussian noise. `scale` is its standard deviation, a NumPyro prior for it, or learned."""

    scale: Any = None

    learns_tail: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_scale("Gaussian", self.scale)

    def log_prob(self, z: Array, tail: Array) -> Array:
        return log_normal(z, 0.0, 1.0)

    def log_tail_prior(self, tail: Array) -> Array:
        return jnp.zeros_like(tail)

    def variance_given(self, key: Array, z: Array, tail: Array) -> Array:
        return jnp.ones_like(z)

    def variance(self, key: Array, tail: Array) -> Array:
        return jnp.ones_like(tail)

    def named(self, tail: Any) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class StudentT:
    """Heavy-tailed noise, with `scale` as for `Gaussian` and learned degrees of freedom.

    They are 2 + Gamma(2, rate 0.1) a priori, so the variance is always finite.
    """

    scale: Any = None

    learns_tail: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_scale("StudentT", self.scale)

    def log_prob(self, z: Array, tail: Array) -> Array:
        df = _degrees(tail)
        constant = gammaln((df + 1) / 2) - gammaln(df / 2) - jnp.log(jnp.pi * df) / 2
        return constant - (df + 1) / 2 * jnp.log(1 + z * z / df)

    def log_tail_prior(self, tail: Array) -> Array:
        return 2 * tail - 0.1 * jnp.exp(tail)

    def variance_given(self, key: Array, z: Array, tail: Array) -> Array:
        df = jnp.broadcast_to(_degrees(tail), z.shape)
        return (df + z * z) / (2 * gamma(key, (df + 1) / 2))

    def variance(self, key: Array, tail: Array) -> Array:
        return _degrees(tail) / (2 * gamma(key, _degrees(tail) / 2))

    def named(self, tail: Any) -> dict[str, Any]:
        return {"noise_df": _degrees(tail)}


def _degrees(tail: Any) -> Any:
    return 2 + math.e**tail
