"""The quantities that the data identify, on which alone convergence can be judged.

Weights are not among them, nor are hidden states that only a network gives a meaning to.
"""

import numpy as np

from tsmissing.inference.diagnostics import Check, check
from tsmissing.latent.simulate import Ahead, evaluate, least_log_transition, roll_out
from tsmissing.model.noise import OUTSIDE_SUPPORT
from tsmissing.model.prior import SMALLEST_SCALE
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.model.transition import calendar_terms
from tsmissing.model.user_dynamics import Known
from tsmissing.numerics.runtime import Precision, call, pooled, seeded, select

PROBES = 64  # the pasts at which f is checked
NEXT_STEPS = 4
NEGLIGIBLE = 20 * SMALLEST_SCALE  # as the whole range of a standardised quantity's draws


def check_identified(
    structure: Structure, data: Data, params: Params, states: np.ndarray, precision: Precision
) -> dict[str, Check]:
    """`params` and `states` have leading axes (chains, draws)."""
    known = isinstance(structure.dynamics, Known)
    meant = structure.states if known else min(structure.states, structure.variables)
    judged = np.nonzero(data.unknown)[1] < structure.covariates + meant
    quantities = {
        "unknown values": states if judged.all() else states[..., judged],
        "measurement scale": params.measurement_scale,
        "params": params.own if known else params.own[..., :0],
    }
    path = data.guess.copy()
    path[data.unknown] = states[0, -1]
    if meant < structure.states:  # such states can also take over any share of the noise
        ahead = _next_steps(structure, data, pooled(params), pooled(states), precision)
        quantities["next steps"] = ahead[..., : structure.covariates + meant].reshape(
            *states.shape[:2], -1
        )
    else:
        quantities["noise scale"] = params.noise_scale
    if meant == structure.states and (structure.regresses or params.own.size):
        times = np.linspace(structure.order, data.length - 1, PROBES).astype(int)
        probes = path[times[:, None] - np.array([0, *structure.taps])], data.calendar[:, times]
        values = call(evaluate, structure, data, pooled(params), *probes, precision=precision)
        quantities["values of f"] = values.reshape(*states.shape[:2], -1)
    # Where there is no noise to speak of, chains may differ for ever by far too little to matter.
    for name in quantities.keys() - {"params"}:
        quantities[name] = quantities[name][..., ~(np.ptp(quantities[name], (0, 1)) < NEGLIGIBLE)]
    checks = check(quantities)
    if not structure.noise.mixture:
        last = select(params, (0, -1)), path
        if (
            not call(least_log_transition, structure, data, *last, precision=precision)
            > OUTSIDE_SUPPORT / 2
        ):
            checks["steps larger than the noise's distribution allows"] = Check(np.inf, 0.0)
    return checks


def _next_steps(
    structure: Structure, data: Data, params: Params, states: np.ndarray, precision: Precision
) -> np.ndarray:
    last = np.s_[data.length - structure.order : data.length]
    recent, unknown = np.tile(data.guess[last], (len(states), 1, 1)), data.unknown[last]
    recent[:, unknown] = states[:, -unknown.sum() :]
    offset = calendar_terms(structure, params, data.calendar[:, [data.length - 1] * NEXT_STEPS])
    ahead = Ahead(recent, offset, np.full((NEXT_STEPS, structure.width), np.nan), np.inf)  # type: ignore[arg-type]
    return call(roll_out, structure, data, params, ahead, seeded(0), precision=precision)[0]
