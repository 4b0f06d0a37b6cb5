"""States of a new history, for parameters drawn from the training posterior and left unchanged.

Each parameter draw gets a pair of chains, whose agreement shows whether the states have mixed.
"""

from functools import partial
from typing import NamedTuple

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
LONGEST_THINNING = 16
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
    unknown = data.unknown
    schedule = plan(structure, unknown, data.length)
    rng = np.random.default_rng(seed)
    chosen = np.linspace(0, len(params.tail) - 1, PAIRS).astype(int).repeat(2)
    starts = np.stack([starting_path(rng, structure, data) for _ in chosen])
    everything = select(params, chosen), starts
    groups = [select(everything, np.s_[i : i + GROUP]) for i in range(0, len(chosen), GROUP)]
    turn, nearby = 0, {}
    warmup = _warmup(structure)
    judged = whole | (np.nonzero(unknown)[0] >= data.length - structure.order)

    def advance(index: int, thin: int) -> tuple[Params, np.ndarray]:
        shared = data, schedule, seeded(seed, turn, index), np.int32(turn), np.int32(thin)
        if turn <= warmup:
            nearby[index] = groups[index][1]
        own = *groups[index], nearby[index]
        params, paths = call(_burst, structure, *shared, *own, precision=precision)
        groups[index] = select((params, paths), np.s_[:, -1])
        return params, paths[:, :, unknown]

    def run(bursts: int, thin: int) -> tuple[Params, np.ndarray]:
        nonlocal turn
        kept = []
        for _ in range(bursts):
            work = partial(advance, thin=thin)
            kept.append(concatenate(in_threads(work, range(len(groups)), precision)))
            turn += BURST * thin
        return concatenate(kept, axis=1)

    bursts, thin = max(2, -(-draws // (BURST * len(chosen)))), 1
    run(warmup // BURST, 1)
    while True:
        kept = run(bursts, thin)
        converged = _pairs_agree(kept[1][..., judged])
        if converged or thin == LONGEST_THINNING:
            break
        thin *= 2
    chain = np.arange(draws) * len(chosen) // draws  # so the draws of one pair stay together
    params, states = select(kept, (chain, np.searchsorted(chain, chain) - np.arange(draws) - 1))
    return Conditioned(params, states, converged)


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
