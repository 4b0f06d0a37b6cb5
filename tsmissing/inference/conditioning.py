"""States of a new history, for parameters drawn from the training posterior and left unchanged.

Each parameter draw gets a pair of chains, whose agreement shows whether the states have mixed.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.inference.gibbs.sweep import annealed
from tsmissing.inference.gibbs.weights import update_trend
from tsmissing.inference.starts import starting_path
from tsmissing.latent.schedule import Schedule, plan
from tsmissing.latent.update import needs_crowd, update_states
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.draws import as_key
from tsmissing.numerics.runtime import (
    Precision,
    call,
    concatenate,
    in_threads,
    lean_jit,
    seeded,
    select,
)

PAIRS = 64
GROUP = 32  # chains in one vmap
BURST = 4
CROWD_EVERY = 5
LINEAR_WARMUP, WARMUP, LATENT_WARMUP = 4, 16, 48  # sweeps
LONGEST_THINNING = 8
PAIR_RHAT_LIMIT = 1.2  # on chains of 8 draws: each must be worth about two independent ones


class Conditioned(NamedTuple):
    params: Params  # over draws
    states: np.ndarray  # (draws, unknown cells)
    converged: bool


def condition(
    structure: Structure,
    data: Data,
    params: Params,
    draws: int,
    seed: int,
    precision: Precision,
    whole: bool = True,
) -> Conditioned:
    """Draw the unknown states, and a trend's weights, given a stack of `params`.

    Unless the `whole` path is wanted, only its last past has to mix.
    """
    chains = _Chains(structure, data, params, 2, seed, precision)
    judged = whole | (np.nonzero(data.unknown)[0] >= data.length - structure.order)
    bursts, thin = max(2, -(-draws // (BURST * 2 * PAIRS))), 1
    chains.run(_warmup(structure) // BURST, 1)
    while True:
        kept = chains.run(bursts, thin)
        converged = _pairs_agree(kept[1][..., judged])
        if converged or thin == LONGEST_THINNING:
            break
        thin *= 2
    params, states = _dealt(kept, draws)
    return Conditioned(params, states, converged)


def with_trend_redrawn(
    structure: Structure, data: Data, params: Params, seed: int, precision: Precision
) -> Params:
    """As many draws as `params` has. Under exact readings, gaps hardly hold a trend back."""
    chains, count = _Chains(structure, data, params, 1, seed, precision), len(params.tail)
    chains.run(_warmup(structure) // BURST, 1)
    return _dealt(chains.run(1, 1)[0], count)


def _dealt(kept: Any, count: int) -> Any:
    """`count` of (chains, draws), the latest first. The draws of one chain stay together."""
    chains, draws = jax.tree.leaves(kept)[0].shape[:2]
    chain = np.arange(count) * chains // count
    return select(kept, (chain, (np.searchsorted(chain, chain) - np.arange(count) - 1) % draws))


class _Chains:
    """Some `copies` of a chain for each of `PAIRS` draws of the parameters."""

    def __init__(
        self,
        structure: Structure,
        data: Data,
        params: Params,
        copies: int,
        seed: int,
        precision: Precision,
    ) -> None:
        self.structure, self.data, self.seed, self.precision = structure, data, seed, precision
        self.schedule, rng = plan(structure, data.unknown, data.length), np.random.default_rng(seed)
        chosen = np.linspace(0, len(params.tail) - 1, PAIRS).astype(int).repeat(copies)
        starts = np.stack([starting_path(rng, structure, data) for _ in chosen])
        everything = select(params, chosen), starts, starts
        self.groups = [
            select(everything, np.s_[i : i + GROUP]) for i in range(0, len(chosen), GROUP)
        ]
        self.turn = 0
        self._advance(0, thin=0)  # compile here, once: left to the threads, each would

    def run(self, bursts: int, thin: int) -> tuple[Params, np.ndarray]:
        kept, work = [], partial(self._advance, thin=thin)
        for _ in range(bursts):
            kept.append(concatenate(in_threads(work, range(len(self.groups)), self.precision)))
            self.turn += BURST * thin
        return concatenate(kept, axis=1)

    def _advance(self, index: int, thin: int) -> tuple[Params, np.ndarray]:
        params, paths, nearby = self.groups[index]
        nearby = paths if self.turn <= _warmup(self.structure) else nearby
        key, turns = seeded(self.seed, self.turn, index), np.array([self.turn, thin], np.int32)
        arguments = self.data, self.schedule, key, *turns, params, paths, nearby
        params, paths = call(_burst, self.structure, *arguments, precision=self.precision)
        self.groups[index] = *select((params, paths), np.s_[:, -1]), nearby
        return params, paths[:, :, self.data.unknown]


@lean_jit
def _burst(
    structure: Structure,
    data: Data,
    schedule: Schedule,
    key: Array,
    turn: Array,
    thin: Array,
    params: Params,
    paths: Array,
    nearby: Array,
) -> tuple[Params, Array]:
    # Decided once for the group: under a vmap, a choice for each chain would run both branches.
    folds = needs_crowd(Joint.of(structure, data, select(params, 0)), nearby[0])

    def run(key: Array, params: Params, path: Array, nearby: Array) -> tuple[Params, Array]:
        def sweep(turn: Array, state: tuple[Params, Array]) -> tuple[Params, Array]:
            states_key, trend_key = random.split(random.fold_in(key, turn))
            params, path = state
            progress = jnp.ones(()) if _warmup(structure) < WARMUP else turn / _warmup(structure)
            joint = Joint.of(structure, data, annealed(params, progress))
            crowded = folds & (turn % CROWD_EVERY == 0)
            joint, path = update_states(states_key, joint, schedule, nearby, turn, crowded, path)
            return params._replace(linear=update_trend(trend_key, joint, path).linear), path

        def keep(state: tuple[Params, Array], first: Array) -> tuple:
            return (lax.fori_loop(first, first + thin, sweep, state),) * 2

        return lax.scan(keep, (params, path), turn + thin * jnp.arange(BURST, dtype=turn.dtype))[1]

    return jax.vmap(run)(random.split(as_key(key), len(paths)), params, paths, nearby)


def _warmup(structure: Structure) -> int:
    return LATENT_WARMUP if structure.latent else LINEAR_WARMUP if structure.is_linear else WARMUP


def _pairs_agree(states: np.ndarray) -> bool:
    """R-hat for many short chains: spread across a pair against spread along a chain."""
    if not states.size:
        return True
    within = states.var(1, ddof=1).mean(0)
    between = np.mean(np.diff(states.mean(1), axis=0)[::2] ** 2, 0) / 2
    limit = PAIR_RHAT_LIMIT**2 - 1 + 1 / states.shape[1]
    return bool(np.mean(between <= limit * within) >= 0.99)
