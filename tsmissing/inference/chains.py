"""Running chains in short compiled bursts, between which Ctrl-C and the progress bar work."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jax import Array, lax

from tsmissing.inference.starts import starting_chain
from tsmissing.inference.sweep import Chain, sweep
from tsmissing.latent.schedule import Schedule, plan
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.runtime import (
    Precision,
    computing,
    concatenate,
    in_threads,
    lean_jit,
    on_cpu,
    on_device,
    select,
    stack,
)

Kept = tuple[Params, np.ndarray]  # parameters and unknown states, over (chains, draws)

BURST_CELLS = 2**17  # sweeps times cells in a burst: a fraction of a second


@lean_jit
def _burst(
    structure: Structure, data: Data, schedule: Schedule, warmup: Array, count: Array, group: Chain
) -> tuple[Chain, tuple[Params, Array]]:
    """Advance a stack of chains by `count` sweeps, recording each."""

    def run(chain: Chain) -> tuple[Chain, tuple[Params, Array]]:
        def record(index: Array, carry: tuple) -> tuple:
            chain = sweep(structure, data, schedule, warmup, carry[0])
            new = chain.params, chain.path
            return chain, jax.tree.map(lambda rows, row: rows.at[index].set(row), carry[1], new)

        empty = jax.tree.map(
            lambda leaf: lax.broadcast(leaf, (_burst_length(data),)), (chain.params, chain.path)
        )
        return lax.fori_loop(0, count, record, (chain, empty))

    if len(group.sweeps) > 1:
        return jax.vmap(run)(group)
    return select(run(select(group, 0)), None)  # vmap would turn each loop's end into a select


def _burst_length(data: Data) -> int:
    return min(max(BURST_CELLS // data.guess.size, 1), 128)


class Chains:
    """Independent chains on one series: a thread each on a CPU, one vmap on an accelerator."""

    def __init__(
        self, structure: Structure, data: Data, count: int, seed: int, precision: Precision
    ) -> None:
        self.structure, self.precision = structure, precision
        self._unknown = data.unknown
        schedule = plan(structure, self._unknown, data.length)
        chains = [starting_chain(structure, data, seed, index) for index in range(count)]
        groups = [stack([chain]) for chain in chains] if on_cpu() else [stack(chains)]
        self._data, self._schedule, self._groups = on_device((data, schedule, groups), precision)
        self.sweeps = 0
        # Compile here, once. Left to the threads, each would do it.
        with computing(precision):
            self._advance(np.int32(0), np.int32(0), np.arange(0), self._groups[0])

    def run(self, sweeps: int, thin: int | None, tick: Callable[[int], object]) -> Kept:
        """Keep every `thin`th of the next sweeps. With None, tune the sampler and keep none."""
        warmup = np.int32(self.sweeps + sweeps if thin is None else 0)
        kept, burst = [], _burst_length(self._data)
        for done in range(0, sweeps, burst):
            count = min(burst, sweeps - done)
            rows = np.flatnonzero((done + 1 + np.arange(count)) % (thin or sweeps + 1) == 0)
            work = partial(self._advance, warmup, np.int32(count), rows)
            results = in_threads(work, self._groups, self.precision)
            self._groups = [group for group, _ in results]
            kept.append(concatenate([draws for _, draws in results]))
            tick(count)
        self.sweeps += sweeps
        return concatenate(kept, axis=1)

    def _advance(
        self, warmup: np.int32, count: np.int32, rows: np.ndarray, group: Chain
    ) -> tuple[Chain, Kept]:
        group, record = _burst(self.structure, self._data, self._schedule, warmup, count, group)
        params, paths = select(jax.device_get(record), np.s_[:, rows])
        return group, (params, paths[:, :, self._unknown])
