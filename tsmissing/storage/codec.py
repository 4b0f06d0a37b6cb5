"""Objects to JSON and plain arrays, and back. Only listed classes are ever built.

Anything but a plain number or string is a list: a tag, then what it takes to rebuild it.
"""

import dataclasses
import datetime
import inspect
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import jax
import numpy as np
import pandas as pd

import tsmissing as tsm
from tsmissing.errors import InputError
from tsmissing.storage import priors

# Beside the public ones, the dataclasses and named tuples of these modules may be stored.
MODULES = (
    *("data.grid", "data.table", "data.readings"),
    *("model.structure", "inference.posterior", "inference.diagnostics"),
)


@cache
def _own_classes() -> dict[str, type]:
    """By bare name, so that a class may move to another module."""
    found = [getattr(tsm, name) for name in tsm.__all__ if name[0].isupper()]
    for name in MODULES:
        module = import_module(f"tsmissing.{name}")
        found += [v for v in vars(module).values() if inspect.getmodule(v) is module]
    records = (k for k in found if dataclasses.is_dataclass(k) or hasattr(k, "_fields"))
    return {kind.__name__: kind for kind in records if isinstance(kind, type)}


class Encoder:
    """Gathers the `arrays`, and by name what is `left_out` to be passed again."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self.left_out: dict[str, Any] = {}

    def encode(self, value: Any, name: str) -> Any:
        """`name` is that of the field or key that holds `value`."""

        def each(items: Any) -> list[Any]:
            return [self.encode(item, name) for item in items]

        def by_name(items: Mapping[str, Any]) -> dict[str, Any]:
            return {key: self.encode(item, key) for key, item in items.items()}

        kind = type(value).__name__
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray | jax.Array):
            self.arrays.append(np.asarray(value))
            return ["array", len(self.arrays) - 1]
        if _own_classes().get(kind) is type(value):
            return ["own", kind, by_name({f: getattr(value, f) for f in _fields(type(value))})]
        if isinstance(value, tuple | list):
            return ["tuple" if isinstance(value, tuple) else "list", *each(value)]
        if isinstance(value, Mapping):
            pairs = ([self.encode(k, name), self.encode(v, str(k))] for k, v in value.items())
            return ["dict", *pairs]
        if parts := _pandas_parts(value):
            return [parts[0], *each(parts[1:])]
        if (arguments := priors.arguments_of(value)) is not None:
            return ["prior", kind, by_name(arguments)]
        if type(value).__module__.startswith("tsmissing."):
            raise TypeError(f"{kind} cannot be stored until its module is listed in MODULES.")
        if not (callable(value) or dataclasses.is_dataclass(value)):
            raise InputError(f"Cannot save {value!r}, in {name}. Use a plain name or number there.")
        while name in self.left_out:
            name += "_"
        self.left_out[name] = value
        return ["passed", name]


@dataclasses.dataclass(frozen=True)
class Decoder:
    array: Callable[[int], np.ndarray]
    passed: Mapping[str, Any]

    def decode(self, stored: Any) -> Any:
        if not isinstance(stored, list):
            return stored
        tag, *rest = stored
        if tag == "array":
            return self.array(*rest)
        if tag == "passed":
            return self.passed[rest[0]]
        if tag == "dict":
            return {self.decode(key): self.decode(value) for key, value in rest}
        if tag in ("own", "prior"):  # a field that is absent takes its default
            kind = _own_classes()[rest[0]] if tag == "own" else priors.CLASSES[rest[0]]
            return kind(**{name: self.decode(value) for name, value in rest[1].items()})
        return _BUILDERS[tag](*map(self.decode, rest))


def _fields(kind: type) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind) if field.init)
    return kind._fields  # type: ignore[attr-defined]


def _pandas_parts(value: Any) -> tuple[Any, ...] | None:
    """A tag, and the arguments of its builder."""
    if isinstance(value, pd.Timestamp):
        return "time", value.to_datetime64().astype(int), value.unit, _zone(value)
    if isinstance(value, pd.Timedelta):
        return "duration", value.to_timedelta64().astype(int), value.unit
    if isinstance(value, pd.Period):
        return "period", value.ordinal, value.freq
    if isinstance(value, pd.offsets.BaseOffset):
        settings = {name: item for name, item in value.kwds.items() if name != "calendar"}
        return "offset", type(value).__name__, value.n, value.normalize, settings
    if isinstance(value, pd.Index):
        return "index", value.tolist(), list(value.names)
    for kind in (datetime.time, datetime.date):
        if isinstance(value, kind):
            return f"iso {kind.__name__}", value.isoformat()
    return ("seconds", value.total_seconds()) if isinstance(value, datetime.timedelta) else None


def _zone(time: pd.Timestamp) -> str | float | None:
    """A zone's name, or a fixed offset in seconds."""
    zone = time.tz
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    if (offset := zone.utcoffset(None)) is None:
        raise InputError(f'Cannot save the zone {zone}. Convert to a named one, as "Europe/Paris".')
    return offset.total_seconds()


def _time(ticks: int, unit: Any, zone: str | float | None) -> pd.Timestamp:
    time = pd.Timestamp(np.datetime64(ticks, unit))
    if zone is None:
        return time
    fixed = None if isinstance(zone, str) else datetime.timezone(datetime.timedelta(seconds=zone))
    return time.tz_localize("UTC").tz_convert(fixed or zone)


def _offset(kind: str, n: int, normalize: bool, settings: dict[str, Any]) -> Any:
    built = getattr(pd.offsets, kind)
    if not issubclass(built, pd.offsets.BaseOffset):
        raise ValueError(kind)
    return built(n=n, normalize=normalize, **settings)


def _index(names: list[Any], levels: list[Any]) -> pd.Index:
    if len(levels) > 1:
        return pd.MultiIndex.from_tuples(names, names=levels)
    return pd.Index(names, name=levels[0], tupleize_cols=False)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "time": _time,
    "duration": lambda ticks, unit: pd.Timedelta(np.timedelta64(ticks, unit)),
    "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    "offset": _offset,
    "index": _index,
    "iso time": datetime.time.fromisoformat,
    "iso date": datetime.date.fromisoformat,
    "seconds": lambda seconds: datetime.timedelta(seconds=seconds),
}
