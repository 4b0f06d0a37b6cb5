"""NumPyro's distributions as the arguments that build them, which outlast their internals."""

import inspect
from typing import Any

import jax
import numpy as np
from numpyro.distributions import Distribution, continuous, distribution, truncated

CLASSES: dict[str, type] = {
    name: kind
    for module in (continuous, truncated, distribution)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, Distribution)
}


def arguments_of(prior: Any) -> dict[str, Any] | None:
    """None unless `prior` is a distribution that they build again exactly."""
    kind = type(prior)
    if CLASSES.get(kind.__name__) is not kind:
        return None
    parameters = inspect.signature(kind.__init__).parameters  # type: ignore[misc]
    names = [name for name in parameters if name not in ("self", "validate_args")]
    if not all(hasattr(prior, name) for name in names):
        return None
    arguments = {name: getattr(prior, name) for name in names}
    try:
        pairs = zip(*map(jax.tree.leaves, (prior, kind(**arguments))), strict=True)
        return arguments if all(np.array_equal(a, b) for a, b in pairs) else None
    except (TypeError, ValueError):
        return None
