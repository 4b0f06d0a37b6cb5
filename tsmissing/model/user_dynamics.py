"""Dynamics that the user writes: their own equations, or their own network."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from jax import Array
from numpyro.distributions import Distribution

from tsmissing.errors import InputError, require_whole
from tsmissing.model.dynamics import Linear, Net
from tsmissing.model.frame import Frame, as_written, batched
from tsmissing.model.own import MOST_OWN, NamedParams, WeightTree


@dataclass(frozen=True)
class Known:
    """Your own JAX function `f(past, params, inputs)`, from and to the units of the data.

    `past[0]` is the newest lag. `past` has shape (lags,), or (lags, states) with hidden states
    last. `inputs` holds that step's covariates. `params` maps each name to a NumPyro prior, or
    to a fixed value. A `correction`, `Net()` or `Linear()`, is learned and added to f.
    """

    f: Callable[[Array, Any, Array], Any]
    params: Mapping[str, Any] | None = field(default=None, compare=False)
    correction: Net | Linear | None = None
    own: NamedParams = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise InputError(f"Known needs a function f(past, params, inputs), not {self.f!r}.")
        if not isinstance(self.params, Mapping | None):
            raise InputError(f"params must be a dict of NumPyro priors, not {self.params!r}.")
        if not isinstance(self.correction, Net | Linear | None):
            raise InputError(f"correction must be Net() or Linear(), not {self.correction!r}.")
        items = dict(self.params or {}).items()
        priors = tuple((k, v) for k, v in items if isinstance(v, Distribution))
        fixed = tuple((k, _constant(k, v)) for k, v in items if not isinstance(v, Distribution))
        object.__setattr__(self, "own", NamedParams(priors, fixed))

    @property
    def hidden(self) -> int:
        return self.correction.hidden if self.correction else 0

    @property
    def linear(self) -> bool:
        return bool(self.correction and self.correction.linear)

    def given(self, past: Array, inputs: Array, own: Any, frame: Frame) -> Array:
        def step(past: Array, inputs: Array) -> Array:
            return frame.standardise(frame.call(self.f, past, own, inputs).reshape(-1))

        return batched(step, past, inputs)


@dataclass(frozen=True)
class Custom:
    """Your own network, in Flax, Equinox or plain JAX.

    `init(key)` gives a pytree of weights. `apply(past, weights, inputs)` gives the next state,
    shaped as for `Known` but in standardised units. Each array of weights has a zero-mean
    Gaussian prior whose width is learned.
    """

    apply: Callable[[Array, Any, Array], Any]
    init: Callable[[Array], Any]
    own: WeightTree = field(init=False, repr=False)

    hidden: ClassVar[int] = 0
    linear: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not (callable(self.apply) and callable(self.init)):
            raise InputError("Custom needs two functions: apply(past, weights, inputs), init(key).")
        object.__setattr__(self, "own", WeightTree(self.init))
        try:
            size = self.own.size
        except Exception as cause:
            raise InputError(f"Custom's init must take a key and give weights: {cause}") from cause
        require_whole("The number of weights in the float arrays of init", size, 1, MOST_OWN)

    def given(self, past: Array, inputs: Array, own: Any, frame: Frame) -> Array:
        return batched(lambda p, u: as_written(self.apply, p, own, u).reshape(-1), past, inputs)


def _constant(name: str, value: Any) -> Any:
    """A hashable copy of a number or an array."""
    array = np.asarray(value)
    if array.dtype.kind not in "iufb" or not np.isfinite(array).all():
        raise InputError(f"params[{name!r}] must be a NumPyro prior or a number, not {value!r}.")
    return tuple(_constant(name, row) for row in array) if array.ndim else array.item()
