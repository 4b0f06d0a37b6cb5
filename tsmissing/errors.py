"""What the library raises and warns with. Importing this starts no JAX."""

from numbers import Integral


class InputError(ValueError):
    """The data or the settings cannot be used. The message names the cause and the remedy."""


class ConvergenceWarning(UserWarning):
    """The chains still disagreed when their budget ran out."""


def require_whole(name: str, value: object, least: int, most: int | None = None) -> int:
    """Return `value` as an int, or refuse it by name."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {value:,}, past the limit of {most:,}. Use a smaller one.")
    return int(value)
