"""What a reading says about the signal: the measured states, or the user's function of all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import betaln

from tsmissing.errors import InputError, require_whole
from tsmissing.model.scales import checked_scale
from tsmissing.numerics.normal import log_between, log_normal

MOST_STATES = 20
POISSON_SCALE = 1e-6  # overdispersion so slight that no count can show it


class Evidence(NamedTuple):
    """All that was read, as arrays of shape (time, variables). Standardised, except counts."""

    value: Any  # zero where there is none
    observed: Any
    error: Any  # the reading's own standard error, or negative to use the model's scale
    lower: Any  # bounds on a value that was not observed, infinite where there are none
    upper: Any
    centre: Any  # transform(reading) = centre + unit * its standardised value
    unit: Any


class Measurement(Protocol):
    @property
    def scale(self) -> Any: ...

    @property
    def exact(self) -> bool:
        """Whether every reading fixes its state."""

    @property
    def counts(self) -> bool:
        """Whether readings are counts, whose log mean is the signal."""

    @property
    def function(self) -> Callable[[Array], Any] | None: ...

    def log_prob(self, evidence: Evidence, signal: Array, scale: Array) -> Array:
        """Of the observed values, elementwise. Concave in `signal`."""


@dataclass(frozen=True)
class Exact:
    """A reading is the state itself."""

    scale: ClassVar[float] = 0.0
    exact: ClassVar[bool] = True
    counts: ClassVar[bool] = False
    function: ClassVar[None] = None

    def log_prob(self, evidence: Evidence, signal: Array, scale: Array) -> Array:
        return jnp.zeros_like(signal)


@dataclass(frozen=True)
class Noisy:
    """A reading is the state plus Gaussian noise, with `scale` as for `Gaussian`; zero is exact.

    With a JAX `function`, the readings of a step are function(state) plus that noise. The state
    then has one component for each variable and hidden state, or as many as `states` says.
    """

    scale: Any = None
    function: Callable[[Array], Any] | None = None
    states: int | None = None

    exact: ClassVar[bool] = False
    counts: ClassVar[bool] = False

    def __post_init__(self) -> None:
        scale = checked_scale("Noisy", self.scale, zero=self.function is None)
        object.__setattr__(self, "scale", scale)
        if not (callable(self.function) or (self.function is None and self.states is None)):
            raise InputError(
                f"Noisy's function must map the state to the readings, not be {self.function!r}."
            )
        if self.states is not None:
            require_whole("Noisy's states", self.states, 1, MOST_STATES)

    def log_prob(self, evidence: Evidence, signal: Array, scale: Array) -> Array:
        error = reading_error(evidence, scale)
        density = log_normal(evidence.value, signal, jnp.where(error > 0, error, 1) ** 2)
        return jnp.where(error > 0, density, 0)


@dataclass(frozen=True)
class Counts:
    """Negative binomial counts with mean m = exp(state) and variance m + (scale m)².

    `scale` is as for `Gaussian`; zero gives Poisson counts.
    """

    scale: Any = None

    exact: ClassVar[bool] = False
    counts: ClassVar[bool] = True
    function: ClassVar[None] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", checked_scale("Counts", self.scale, zero=True))

    def log_prob(self, evidence: Evidence, signal: Array, scale: Array) -> Array:
        count, log_mean = evidence.value, evidence.centre + evidence.unit * signal
        shape = jnp.maximum(scale * evidence.unit, POISSON_SCALE) ** -2
        # log Gamma(shape + count) / (Gamma(shape) count!), in a form that survives a huge shape
        some = jnp.maximum(count, 1)
        ways = jnp.where(count > 0, -betaln(shape, some) - jnp.log(some), 0)
        odds = log_mean - jnp.log(shape)
        return ways - count * jnp.logaddexp(0, -odds) - shape * jnp.logaddexp(0, odds)


def reading_error(evidence: Evidence, scale: Any) -> Any:
    return evidence.error + (evidence.error < 0) * (scale - evidence.error)


def log_bounds(evidence: Evidence, signal: Array, scale: Array) -> Array:
    """The log probability that each reading lies within its bounds."""
    error = reading_error(evidence, scale)
    inside = (signal >= evidence.lower) & (signal <= evidence.upper)
    noisy = log_between(evidence.lower, evidence.upper, signal, jnp.where(error > 0, error, 1))
    return jnp.where(error > 0, noisy, jnp.where(inside, 0, -jnp.inf))


def draw_counts(rng: np.random.Generator, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    shape = np.maximum(scale, POISSON_SCALE) ** -2
    rate = mean * rng.gamma(shape, 1 / shape, mean.shape)
    return np.where(rate < 1e15, rng.poisson(np.minimum(rate, 1e15)), np.round(rate))
