"""Which unknown values are redrawn side by side. Planned on the host, from the gaps alone.

A cell is one component of one step, numbered `time * components + component`. Arrays are padded to
sizes that depend only on the length bucket, and carry their true counts, so the work follows the
number of gaps while any pattern of gaps shares one compilation.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from tsmissing.model.structure import Structure
from tsmissing.numerics.runtime import on_cpu, pad, stack

LAYOUTS = 12
SHORT_BLOCK = 12
LATENT_BLOCK = 32  # long enough for small noise to grow into a different path
LONG_BLOCK = 96
CPU_LANES = 32


class Sites(NamedTuple):
    """Batches of cells that share no factor. An index past the last cell is padding."""

    cells: Any  # (batches, width)
    count: Any


class Layout(NamedTuple):
    """Blocks of steps with free cells, each followed by the steps whose transitions read it.

    Blocks share no factor. They are dealt to lanes, which walk through `steps` in lockstep.
    """

    steps: Any  # (time,): those that some block visits, block by block
    lane_start: Any  # (lanes,): positions in `steps`
    lane_length: Any  # (lanes,)
    free: Any  # (time, components)
    opens: Any  # (time,)
    closes: Any  # (time,)

    def at(self, turn: Any) -> Any:
        """The step at which each lane stands: past the last one once it has finished."""
        done = turn >= self.lane_length
        return self.steps[self.lane_start + turn] * ~done + len(self.steps) * done


class Schedule(NamedTuple):
    sites: Sites
    layouts: Layout  # stacked; sweeps take them in turn


def plan(structure: Structure, unknown: np.ndarray, length: int) -> Schedule:
    """Schedule the cells marked in `unknown`, of padded shape (time, components)."""
    lanes = max(len(unknown) // 24, 1)
    lanes = min(lanes, CPU_LANES) if on_cpu() else lanes
    steps = np.any(unknown, axis=1)
    layouts = [
        _layout(unknown & chosen[:, None], structure.order, length, lanes)
        for chosen in _blocks(steps, structure.order, structure.latent)
    ]
    # A covariate's value may sit on an atom, which no lattice would hit.
    states = unknown & (np.arange(structure.width) >= structure.covariates)
    return Schedule(_sites(states, structure.taps, lanes), stack(layouts))


def _sites(unknown: np.ndarray, taps: tuple[int, ...], width: int) -> Sites:
    """Colour the steps by time modulo a number that divides no distance within a factor."""
    reach = np.array([0, *taps])
    distances = np.setdiff1d(np.abs(reach[:, None] - reach), 0)
    modulus = next(m for m in itertools.count(2) if (distances % m).all())
    cells, colours = np.flatnonzero(unknown), modulus * unknown.shape[1]
    members = [cells[cells % colours == colour] for colour in range(colours)]
    padded = [pad(m, -(-len(m) // width) * width, fill=unknown.size) for m in members]
    batches = np.concatenate(padded).reshape(-1, width).astype(np.int32)
    room = unknown.size // width + colours
    return Sites(pad(batches, room, fill=unknown.size), np.int32(len(batches)))


def _blocks(steps: np.ndarray, order: int, latent: bool) -> list[np.ndarray]:
    """The steps that each layout frees: mostly short blocks, and a few that span whole gaps.

    Short blocks are cheap and nearly always move; only a long one can move a long gap as a whole.
    """
    times = np.flatnonzero(steps)
    cluster, first, last = _clusters(times, order)
    position, span = times - first[cluster], (last - first + 1)[cluster]
    short = max(LATENT_BLOCK if latent else SHORT_BLOCK, 2 * order)
    longest = max(short, 2 * _longest_run(times))
    # Latent states are one gap as long as the series, which a single lane would have to walk.
    long = min(longest, max(LONG_BLOCK, 4 * order)) if latent else longest
    sizes = [short, long, short, int(np.sqrt(short * long))] * (LAYOUTS // 4)
    sizes[1] = longest
    chosen = np.zeros((LAYOUTS, len(steps)), bool)
    for index, size in enumerate(sizes):
        shift = (size + order) * (5 * index % LAYOUTS) // LAYOUTS
        chosen[index, times] = (span <= size) | ((position + shift) % (size + order) < size)
    return list(chosen)


def _clusters(times: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Group times that no `order` fixed steps separate: each one's group, and the groups' ends."""
    opens = np.diff(times, prepend=-np.inf) > order
    return np.cumsum(opens) - 1, times[opens], times[np.roll(opens, -1)]


def _longest_run(times: np.ndarray) -> int:
    _, first, last = _clusters(times, 1)
    return int(np.max(last - first + 1, initial=0))


def _layout(free: np.ndarray, order: int, length: int, lanes: int) -> Layout:
    _, begin, last = _clusters(np.flatnonzero(free.any(1)), order)
    # Neighbours go to different lanes, which then stay within one cached stretch of a long series.
    dealt = np.argsort(np.arange(len(begin)) % lanes, kind="stable")
    begin, end = begin[dealt], np.minimum(last[dealt] + order + 1, length)
    edges = np.append(0, np.cumsum(end - begin))
    steps = np.arange(edges[-1]) + np.repeat(begin - edges[:-1], end - begin)
    cuts = _deal(edges, lanes)
    return Layout(
        steps=pad(steps, len(free)).astype(np.int32),
        lane_start=cuts[:-1].astype(np.int32),
        lane_length=np.diff(cuts).astype(np.int32),
        free=free,
        opens=np.bincount(begin, minlength=len(free)) > 0,
        closes=np.bincount(end - 1, minlength=len(free)) > 0,
    )


def _deal(edges: np.ndarray, lanes: int) -> np.ndarray:
    """Cut at block edges so that the longest lane, which sets the cost, is about shortest."""
    capacity = max(int(np.max(np.diff(edges), initial=0)), edges[-1] // lanes)
    while True:
        cuts = [0]
        for _ in range(lanes):
            cuts.append(edges[np.searchsorted(edges, cuts[-1] + capacity, "right") - 1])
        if cuts[-1] == edges[-1]:
            return np.array(cuts)
        capacity += 1 + capacity // 32
