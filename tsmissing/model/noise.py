"""Process noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import jax.numpy as jnp
import numpy as np
from jax import Array, random
from jax.scipy.special import gammaln
from numpyro.distributions import Distribution

from tsmissing.errors import InputError
from tsmissing.model.prior import typical_draws
from tsmissing.model.scales import checked_scale
from tsmissing.numerics.draws import gamma
from tsmissing.numerics.normal import log_normal

Varying = bool | Callable[[Array, Any, Array], Any]

FEWEST_DEGREES = 4
OUTSIDE_SUPPORT = -1e4  # a density of zero that still slopes, so that a chain finds its way in


class ProcessNoise(Protocol):
    """`z` is the noise over its scale. `tail` is a kind's own unconstrained parameter."""

    @property
    def scale(self) -> Any: ...

    @property
    def varying(self) -> Varying: ...

    @property
    def mixture(self) -> bool:
        """Whether it is Gaussian given a variance for each step."""

    @property
    def centre(self) -> float:
        """About where z lies."""

    @property
    def learns_tail(self) -> bool: ...

    def log_prob(self, z: Array, tail: Array) -> Array: ...

    def log_tail_prior(self, tail: Array) -> Array: ...

    def variance_given(self, key: Array, z: Array, tail: Array) -> Array:
        """Draw each step's variance, relative to scale squared."""

    def draw(self, key: Array, tail: Array) -> Array: ...

    def named(self, tail: Any) -> dict[str, Any]:
        """The tail parameter as it appears in the posterior."""


class _FixedShape:
    """What the kinds without a tail parameter share."""

    learns_tail: ClassVar[bool] = False

    def log_tail_prior(self, tail: Array) -> Array:
        return jnp.zeros_like(tail)

    def variance_given(self, key: Array, z: Array, tail: Array) -> Array:
        return jnp.ones_like(z)

    def named(self, tail: Any) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class Gaussian(_FixedShape):
    """Gaussian noise.

    `scale` is its standard deviation, a NumPyro prior for that, or None to learn it; a list or a
    dict gives one for each state. `varying=True` learns how the scale changes with the last state
    and the covariates. A function `varying(past, params, inputs)` gives that factor instead.
    """

    scale: Any = None
    varying: Varying = False

    mixture: ClassVar[bool] = True
    centre: ClassVar[float] = 0.0

    def __post_init__(self) -> None:
        _check(self)

    def log_prob(self, z: Array, tail: Array) -> Array:
        return log_normal(z, 0.0, 1.0)

    def draw(self, key: Array, tail: Array) -> Array:
        return random.normal(key, tail.shape)


@dataclass(frozen=True)
class StudentT:
    """Heavy-tailed noise, with settings as for `Gaussian` and learned degrees of freedom.

    They are 4 + Gamma(2, rate 0.1) a priori. With fewer, f would fit the calm steps alone, and
    miss what the large ones do over a longer horizon.
    """

    scale: Any = None
    varying: Varying = False

    mixture: ClassVar[bool] = True
    centre: ClassVar[float] = 0.0
    learns_tail: ClassVar[bool] = True

    def __post_init__(self) -> None:
        _check(self)

    def log_prob(self, z: Array, tail: Array) -> Array:
        df = _degrees(tail)
        constant = gammaln((df + 1) / 2) - gammaln(df / 2) - jnp.log(jnp.pi * df) / 2
        return constant - (df + 1) / 2 * jnp.log(1 + z * z / df)

    def log_tail_prior(self, tail: Array) -> Array:
        return 2 * tail - 0.1 * jnp.exp(tail)

    def variance_given(self, key: Array, z: Array, tail: Array) -> Array:
        df = jnp.broadcast_to(_degrees(tail), z.shape)
        return (df + z * z) / (2 * gamma(key, (df + 1) / 2))

    def draw(self, key: Array, tail: Array) -> Array:
        (variance_key, normal_key), half = random.split(key), _degrees(tail) / 2
        return jnp.sqrt(half / gamma(variance_key, half)) * random.normal(normal_key, tail.shape)

    def named(self, tail: Any) -> dict[str, Any]:
        return {"noise_df": _degrees(tail)}


@dataclass(frozen=True)
class Noise(_FixedShape):
    """Noise with the shape of any continuous NumPyro distribution, stretched about zero.

    `scale` is half the width of its central 68%; settings are as for `Gaussian`. To keep the
    distribution's own width, pass it to `Model` as it is.
    """

    distribution: Distribution
    scale: Any = None
    varying: Varying = False

    mixture: ClassVar[bool] = False

    def __post_init__(self) -> None:
        given = self.distribution
        if not isinstance(given, Distribution) or given.shape() or given.support.is_discrete:
            raise InputError(
                f"Noise needs a continuous NumPyro distribution over one number, not {given!r}."
            )
        _check(self)

    @cached_property
    def width(self) -> float:
        return float(np.diff(np.quantile(typical_draws(self.distribution), [0.16, 0.84]))[0] / 2)

    @cached_property
    def centre(self) -> float:
        return float(np.median(typical_draws(self.distribution)) / self.width)

    def log_prob(self, z: Array, tail: Array) -> Array:
        inside = self.distribution.support(z * self.width)
        density = self.distribution.log_prob(jnp.where(inside, z, self.centre) * self.width)
        outside = OUTSIDE_SUPPORT * (1 + (z - self.centre) ** 2)
        return jnp.where(inside, density + math.log(self.width), outside)

    def draw(self, key: Array, tail: Array) -> Array:
        # Some samplers insist on JAX's default kind of key.
        key = random.key(random.bits(key, dtype=jnp.uint32))
        return self.distribution.sample(key, tail.shape) / self.width


def _check(noise: Any) -> None:
    name = type(noise).__name__
    object.__setattr__(noise, "scale", checked_scale(name, noise.scale))
    if not (isinstance(noise.varying, bool) or callable(noise.varying)):
        raise InputError(
            f"{name}'s varying must be True, False or a function of (past, params, inputs), not "
            f"{noise.varying!r}."
        )


def _degrees(tail: Any) -> Any:
    return FEWEST_DEGREES + math.e**tail
