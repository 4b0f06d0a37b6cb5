"""How compiled code is run: precision, threads and padded shapes. No setting outlives a call."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal, TypeVar

import jax
import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS that JAX calls, so that it can be limited)
from threadpoolctl import ThreadpoolController

from tsmissing.errors import InputError

Precision = Literal["float32", "float64"]
Item = TypeVar("Item")
Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def default_precision() -> Precision:
    return "float32" if jax.default_backend() == "tpu" else "float64"


def require_precision(precision: object) -> None:
    if precision not in (None, "float32", "float64"):
        raise InputError(f'precision must be "float32" or "float64", not {precision!r}.')


@contextmanager
def computing(precision: Precision) -> Iterator[None]:
    """Set this thread's precision. Accelerators would otherwise shorten matrix products."""
    with jax.enable_x64(precision == "float64"), jax.default_matmul_precision("highest"):
        yield


def lean_jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` with a static first argument, for programs large enough to strain the compiler."""
    compiled = cache(lambda: jitted(function, lean=True))
    return lambda *args: compiled()(*args)  # asking for the backend at import would start it


def jitted(function: Callable[..., Any], lean: bool) -> Callable[..., Any]:
    """A `lean` program compiles in half the memory and less time, but may run a third slower."""
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512} if on_cpu() else {}
    if lean and on_cpu() and jax.__version_info__ < (0, 11):
        options["xla_cpu_use_fusion_emitters"] = False
    return jax.jit(function, static_argnums=0, compiler_options=options)


def one_blas_thread() -> Any:
    """On such small matrices, its own threads only compete."""
    return _libraries().limit(limits=1, user_api="blas")


def in_threads(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    precision: Precision,
    threads: int | None = None,
) -> list[Result]:
    """Map over the cores."""

    def run(item: Item) -> Result:
        with computing(precision):
            return work(item)

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with one_blas_thread(), ThreadPoolExecutor(threads or cores) as pool:
        return list(pool.map(run, items))  # an interrupt here cancels what has not started


def bucket(length: int) -> int:
    """The padded length, three to an octave, so that similar series share a compilation.

    The edges (..., 576, 704, 896, 1152, ...) avoid the round numbers that lengths cluster at.
    """
    unit = 2
    while 14 * unit < length:
        unit *= 2
    return next(n * unit for n in (9, 11, 14) if n * unit >= length)


def pad(array: np.ndarray, length: int, axis: int = 0, fill: Any = 0) -> np.ndarray:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, length - array.shape[axis])
    return np.pad(array, widths, constant_values=fill)


def seeded(*words: int) -> np.ndarray:
    """The words of a key for a seed and a purpose, made on the host to spare a compilation."""
    return np.random.SeedSequence(words).generate_state(2)


def stack(trees: Sequence[Any], axis: int = 0) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves, axis), *trees)


def concatenate(trees: Sequence[Any], axis: int = 0) -> Any:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves, axis), *trees)


def select(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def on_device(tree: Any, precision: Precision, sharding: Any = None) -> Any:
    """Transfer once, with every float in the working precision."""

    def cast(leaf: Any) -> np.ndarray:
        leaf = np.asarray(leaf)
        return leaf.astype(precision) if leaf.dtype.kind == "f" else leaf

    with computing(precision):
        return jax.device_put(jax.tree.map(cast, tree), sharding)


def call(function: Callable[..., Any], static: Any, *args: Any, precision: Precision) -> Any:
    """Call a jitted function with NumPy arrays in and out."""
    with computing(precision):
        return jax.device_get(function(static, *on_device(args, precision)))


def pooled(tree: Any) -> Any:
    """Merge the leading axes (chains, draws) into one."""
    return jax.tree.map(lambda leaf: leaf.reshape(math.prod(leaf.shape[:2]), *leaf.shape[2:]), tree)


def each(function: Callable[..., Any], *stacks: Any) -> Any:
    """Map over a short leading axis in compiled code: a loop on a CPU, a vmap elsewhere."""
    if len(jax.tree.leaves(stacks)[0]) == 1:
        return select(function(*select(stacks, 0)), None)
    if on_cpu():
        return jax.lax.map(lambda row: function(*row), stacks)
    return jax.vmap(function)(*stacks)
