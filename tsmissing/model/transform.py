"""Maps from a bounded quantity to the whole line. They work on NumPy and JAX arrays alike."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

from tsmissing.errors import InputError


class Transform(Protocol):
    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...

    def forward(self, value: Any) -> Any: ...

    def inverse(self, state: Any) -> Any: ...


@dataclass(frozen=True)
class Bounded:
    """The logit between two bounds, the log of the distance from one, or else the identity."""

    low: float = -math.inf
    high: float = math.inf

    def forward(self, value: Any) -> Any:
        if self == IDENTITY:
            return value
        log = value.__array_namespace__().log
        above = log(value - self.low) if self.low > -math.inf else 0
        return above - log(self.high - value) if self.high < math.inf else above

    def inverse(self, state: Any) -> Any:
        xp = state.__array_namespace__()
        if self.high == math.inf:
            return state if self == IDENTITY else self.low + xp.exp(state)
        if self.low == -math.inf:
            return self.high - xp.exp(-state)
        return self.low + (self.high - self.low) * xp.exp(-xp.logaddexp(0, -state))


@dataclass(frozen=True)
class SquareRoot:
    """Every negative state reads as zero."""

    low: float = 0.0
    high: float = math.inf

    def forward(self, value: Any) -> Any:
        xp = value.__array_namespace__()
        return xp.sign(value) * xp.sqrt(xp.where(value == 0, 1, xp.abs(value)))

    def inverse(self, state: Any) -> Any:
        return state.__array_namespace__().maximum(state, 0) ** 2


@dataclass(frozen=True)
class Nonnegative(Bounded):
    """No transform and no bound on the model: only its draws are raised to zero."""

    def forward(self, value: Any) -> Any:
        return value

    def inverse(self, state: Any) -> Any:
        return state.__array_namespace__().maximum(state, 0)


IDENTITY, LOG, NONNEGATIVE = Bounded(), Bounded(0.0), Nonnegative()
_NAMED: dict[str | None, Transform] = {
    None: IDENTITY,
    "log": LOG,
    "sqrt": SquareRoot(),
    "nonnegative": NONNEGATIVE,
}


def transform_named(name: Any) -> Transform:
    """What `Model.transform` means for one variable."""
    if name is None or (isinstance(name, str) and name in _NAMED):
        return _NAMED[name]
    if isinstance(name, tuple | list) and len(name) == 2:
        low = -math.inf if name[0] is None else name[0]
        high = math.inf if name[1] is None else name[1]
        if isinstance(low, Real) and isinstance(high, Real) and float(low) < float(high):
            return Bounded(float(low), float(high))
    raise InputError(
        f'transform must be None, "log", "sqrt", "nonnegative" or bounds (low, high) with low '
        f"under high, or a dict of these by variable; got {name!r}."
    )
