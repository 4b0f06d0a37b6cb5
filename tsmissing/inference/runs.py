"""The one loop of every method: chains advance in short compiled bursts.

Between bursts Ctrl-C and the progress bar work. A chain is any named tuple with `sweeps`, `params`
and `path`. Chains get a thread each on a CPU; elsewhere they are vmapped, and sharded over devices.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from tqdm import tqdm

from tsmissing.inference.posterior import Job
from tsmissing.latent.schedule import Schedule, plan
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.runtime import (
    Precision,
    computing,
    concatenate,
    default_precision,
    in_threads,
    jitted,
    on_cpu,
    on_device,
    select,
    stack,
)

Kept = tuple[Params, np.ndarray]  # parameters and unknown states, over (chains, draws)
# Hashable and pure. Its fourth argument is the sweep until which it may tune or learn.
Step = Callable[[Structure, Data, Schedule, Array, Any], Any]

BURST_CELLS = 2**17  # sweeps times cells in a burst: a fraction of a second
DEVICE_CELLS = 2**20  # chains times cells that an accelerator takes at once
LEAN_CELLS = 5000  # up to here, compiling takes about as long as running
CHAINS = PartitionSpec("chains")


@dataclass
class Run:
    """The chains on one series."""

    data: Data
    schedule: Schedule
    chains: list[Any]

    @classmethod
    def of(cls, structure: Structure, data: Data, chains: list[Any]) -> "Run":
        return cls(data, plan(structure, data.unknown, data.length), chains)


class _Program(NamedTuple):
    step: Step
    structure: Structure
    mesh: Mesh | None


class _Lane(NamedTuple):
    data: Data
    schedule: Schedule
    warmup: Any
    chain: Any


class Runner:
    """Advances the runs of a job. Use it in a `with`, which closes its progress bar."""

    def __init__(self, job: Job, precision: Precision | None) -> None:
        self.job, self.precision = job, precision or default_precision()
        self.bar = tqdm(total=0, unit="sweep", disable=not job.progress)
        devices = jax.local_devices()
        self._mesh = Mesh(np.array(devices), ("chains",)) if len(devices) > 1 else None
        self._widths: dict[Step, int] = {}

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()

    def expect(self, sweeps: int, doing: str) -> None:
        self.bar.total += sweeps
        self.bar.set_description(doing)

    def advance(
        self, step: Step, runs: Sequence[Run], sweeps: int, thin: int | None = None
    ) -> list[Kept]:
        """Keep every `thin`th of the next sweeps. With None, the step may tune; none is kept."""
        owners = [(run, i) for run in runs for i in range(len(run.chains))]
        if not owners:
            return []
        lanes = [
            _Lane(run.data, run.schedule, np.int32(0 if thin else chain.sweeps + sweeps), chain)
            for run in runs
            for chain in run.chains
        ]
        width = self._widths.setdefault(step, self._width(lanes))
        members = [lanes[i : i + width] for i in range(0, len(lanes), width)]
        sharding = self._mesh and NamedSharding(self._mesh, CHAINS)
        filled = [stack(own + own[:1] * (width - len(own))) for own in members]
        groups = on_device(filled, self.precision, sharding)
        program = _Program(step, self.job.structure, self._mesh)
        compiled = _compiled_burst(lanes[0].data.guess.size * self.job.alike < LEAN_CELLS)

        def burst(count: int, rows: np.ndarray, index: int) -> list[Kept]:
            chains, record = compiled(program, np.int32(count), groups[index])
            groups[index] = groups[index]._replace(chain=chains)
            params, paths = select(jax.device_get(record), np.s_[:, rows])
            own = enumerate(members[index])
            return [(select(params, i), paths[i][:, lane.data.unknown]) for i, lane in own]

        with computing(self.precision):  # compile here, once: left to the threads, each would
            burst(0, np.arange(0), 0)
        kept: list[list[Kept]] = [[] for _ in lanes]
        longest, threads = _burst_length(lanes[0].data), 1 if sharding or not on_cpu() else None
        for done in range(0, sweeps, longest):
            count = min(longest, sweeps - done)
            rows = np.flatnonzero((done + 1 + np.arange(count)) % (thin or sweeps + 1) == 0)
            work = partial(burst, count, rows)
            results = in_threads(work, range(len(groups)), self.precision, threads)
            for pieces, piece in zip(kept, (p for r in results for p in r), strict=True):
                pieces.append(piece)
            self.bar.update(count)

        chains = jax.device_get([group.chain for group in groups])
        for index, (run, i) in enumerate(owners):
            run.chains[i] = select(chains[index // width], index % width)
        return [stack([concatenate(kept.pop(0)) for _ in run.chains]) for run in runs]

    def _width(self, lanes: list[_Lane]) -> int:
        devices = self._mesh.size if self._mesh else 1
        room = 1 if on_cpu() else max(DEVICE_CELLS // lanes[0].data.guess.size, 1)
        return devices * min(self.job.batch or room, -(-len(lanes) // devices))


@cache
def _compiled_burst(lean: bool) -> Callable[..., Any]:
    return jitted(_burst, lean)


def _burst(program: _Program, count: Array, group: _Lane) -> tuple[Any, tuple[Params, Array]]:
    """Advance a stack of chains by `count` sweeps, recording each."""

    def run(count: Array, lane: _Lane) -> tuple[Any, tuple[Params, Array]]:
        def record(index: Array, carry: tuple) -> tuple:
            chain = program.step(program.structure, lane.data, lane.schedule, lane.warmup, carry[0])
            new = chain.params, chain.path
            return chain, jax.tree.map(lambda rows, row: rows.at[index].set(row), carry[1], new)

        first, length = (lane.chain.params, lane.chain.path), _burst_length(lane.data)
        empty = jax.tree.map(lambda leaf: lax.broadcast(leaf, (length,)), first)
        return lax.fori_loop(0, count, record, (lane.chain, empty))

    def run_all(count: Array, group: _Lane) -> Any:
        if len(group.warmup) > 1:
            return jax.vmap(run, (None, 0))(count, group)
        return select(run(count, select(group, 0)), None)  # a vmap would run both arms of a cond

    if program.mesh is None:
        return run_all(count, group)
    specs: Any = {"in_specs": (PartitionSpec(), CHAINS), "out_specs": CHAINS}
    return jax.shard_map(run_all, mesh=program.mesh, check_vma=False, **specs)(count, group)


def _burst_length(data: Data) -> int:
    """Even a long series takes several sweeps, since each burst must allocate its memory anew."""
    return min(max(BURST_CELLS // data.guess.size, 6), 128)
