"""The unknowns of a user's function, packed into one unconstrained vector."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution, biject_to

from tsmissing.errors import InputError, require_whole
from tsmissing.model.prior import typical_draws

MOST_OWN = 2000


class Own(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def groups(self) -> np.ndarray:
        """Each value's group, if the prior is the hierarchical one. Otherwise empty."""

    def unpack(self, vector: Array) -> Any:
        """What the user's function is handed."""

    def log_prior(self, vector: Array) -> Array:
        """Apart from the hierarchical one."""

    def prior_precision(self, precision: Array) -> Array:
        """Of each value. It only scales HMC's steps, so may be rough."""

    def start(self, rng: np.random.Generator) -> np.ndarray: ...


@dataclass(frozen=True)
class NamedParams:
    """Parameters by name, each under a NumPyro prior or else fixed."""

    priors: tuple[tuple[str, Distribution], ...] = ()
    fixed: tuple[tuple[str, Any], ...] = ()

    def __post_init__(self) -> None:
        for name, prior in self.priors:
            try:
                biject_to(prior.support)
                typical_draws(prior)
            except NotImplementedError as cause:
                raise InputError(
                    f"The prior of {name!r} must be a proper, continuous distribution, which "
                    f"{type(prior).__name__} is not."
                ) from cause
        require_whole("The number of params", self.size, 0, MOST_OWN)

    @property
    def size(self) -> int:
        return sum(map(math.prod, self._shapes))

    @property
    def groups(self) -> np.ndarray:
        return np.zeros(0, int)

    def unpack(self, vector: Array) -> dict[str, Any]:
        free = zip(self.priors, _split(vector, self._shapes), strict=True)
        fixed = {name: jnp.asarray(value) for name, value in self.fixed}
        return fixed | {name: biject_to(prior.support)(u) for (name, prior), u in free}

    def log_prior(self, vector: Array) -> Array:
        total = jnp.zeros(())
        for (_, prior), u in zip(self.priors, _split(vector, self._shapes), strict=True):
            bijection = biject_to(prior.support)
            value = bijection(u)
            total += prior.log_prob(value).sum() + bijection.log_abs_det_jacobian(u, value).sum()
        return total

    def prior_precision(self, precision: Array) -> Array:
        return jnp.asarray(self._centre_and_width[1] ** -2)

    def start(self, rng: np.random.Generator) -> np.ndarray:
        """Well inside the prior, whose tails may hold values at which f overflows."""
        centre, width = self._centre_and_width
        return centre + np.minimum(width, 1 + np.abs(centre)) * rng.uniform(-0.5, 0.5, self.size)

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        return [biject_to(p.support).inverse_shape(p.shape()) for _, p in self.priors]

    @cached_property
    def _centre_and_width(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.priors:
            return np.zeros(0), np.zeros(0)
        with jax.ensure_compile_time_eval():
            free = [biject_to(p.support).inv(typical_draws(p)) for _, p in self.priors]
        draws = np.hstack([np.asarray(u, float).reshape(len(u), -1) for u in free])
        low, centre, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0, method="nearest")
        return centre, (high - low) / 2


@dataclass(frozen=True)
class WeightTree:
    """The float arrays in the pytree that `init` makes. Each is one group of the prior."""

    init: Callable[[Array], Any]

    @property
    def size(self) -> int:
        return len(self.groups)

    @cached_property
    def groups(self) -> np.ndarray:
        sizes = [leaf.size for leaf in _weights(self._template)]
        return np.repeat(np.arange(len(sizes)), sizes)

    def unpack(self, vector: Array) -> Any:
        parts = iter(_split(vector, [leaf.shape for leaf in _weights(self._template)]))
        return jax.tree.map(lambda leaf: next(parts) if _is_weight(leaf) else leaf, self._template)

    def log_prior(self, vector: Array) -> Array:
        return jnp.zeros(())

    def prior_precision(self, precision: Array) -> Array:
        return precision

    def start(self, rng: np.random.Generator) -> np.ndarray:
        tree = self.init(jax.random.key(rng.integers(2**31)))
        return np.concatenate([np.asarray(leaf, float).ravel() for leaf in _weights(tree)])

    @cached_property
    def _template(self) -> Any:
        return self.init(jax.random.key(0))


def _is_weight(leaf: Any) -> bool:
    return isinstance(leaf, Array | np.ndarray) and jnp.issubdtype(leaf.dtype, jnp.floating)


def _weights(tree: Any) -> list[Array]:
    return [leaf for leaf in jax.tree.leaves(tree) if _is_weight(leaf)]


def _split(vector: Array, shapes: list[tuple[int, ...]]) -> list[Array]:
    ends = np.cumsum([math.prod(shape) for shape in shapes], dtype=int)
    return [vector[e - math.prod(s) : e].reshape(s) for e, s in zip(ends, shapes, strict=True)]
