"""Dispersed starting points, so that agreement between chains means something."""

from typing import Any

import numpy as np

from tsmissing.inference.gibbs.anchor import Anchor
from tsmissing.inference.gibbs.hmc import Tuning
from tsmissing.inference.gibbs.sweep import Chain, Tuned
from tsmissing.latent.stand_in import reach_of
from tsmissing.model.prior import is_learned, typical_draws
from tsmissing.model.structure import Data, Params, Structure
from tsmissing.numerics.runtime import seeded

UNMEASURED_SCATTER = 0.3


def starting_chain(structure: Structure, data: Data, seed: int, index: int) -> Chain:
    rng = np.random.default_rng([seed, index])
    path, params = starting_path(rng, structure, data), starting_params(rng, structure, data)
    tuning = Tuning(np.float64(0.1), np.zeros((structure.inputs + 1,) * 2))
    slopes = np.zeros((path.size * structure.latent, reach_of(structure)))
    tuned = Tuned(
        path,
        tuning,
        tuning,
        Anchor(params, path, slopes, np.ones(structure.width)),
        np.float64(0.1),
    )
    return Chain(seeded(seed, index), np.int32(0), params, path, tuned)


def starting_path(rng: np.random.Generator, structure: Structure, data: Data) -> np.ndarray:
    """The guess, with its gaps scattered by the size of a typical step and kept within bounds.

    They also stay within the data's range: beyond it, f may offer explanations that trap a chain.
    """
    guess, evidence = data.guess, data.evidence
    step = np.sqrt(np.sum(np.diff(guess[: data.length], axis=0) ** 2, 0) / data.length)
    scatter = data.unknown * np.where(step > 0, step, UNMEASURED_SCATTER)
    low, high = (np.tile(end, (len(guess), 1)) for end in data.components[-2:])
    if not structure.measurement.function:
        measured = np.s_[:, structure.covariates : structure.covariates + structure.variables]
        scatter[measured] *= np.where(evidence.observed, 0.1, 1)
        low[measured], high[measured] = evidence.lower, evidence.upper
    path = guess + scatter * rng.normal(size=guess.shape)
    within = (path >= guess.min(0)) & (path <= guess.max(0)) | (step == 0)
    return np.where(within & (path >= low) & (path <= high), path, guess)


def starting_params(rng: np.random.Generator, structure: Structure, data: Data) -> Params:
    units, states, covariates = structure.dynamics.hidden, structure.states, structure.covariates

    def scale(given: Any, unit: float, typical: float) -> float:
        if given is None:
            return typical * rng.lognormal(0, 0.3)
        return (np.median(np.abs(typical_draws(given))) if is_learned(given) else given) / unit

    noise = zip(structure.noise.scale, data.components.unit[covariates:], strict=True)
    measurement = zip(structure.measurement_scales, data.evidence.unit[0], strict=True)
    autoregression = covariates * (1 + structure.covariate_taps) + structure.season_rows + 1
    return Params(
        hidden=rng.normal(size=(units, structure.inputs + 1)) / np.sqrt(structure.inputs + 1),
        output=np.zeros((states, units)),
        linear=np.zeros((states, len(structure.linear_groups))),
        coupling=np.zeros((states, states)),
        own=structure.dynamics.own.start(rng),
        precision=rng.lognormal(1, 0.5, len(structure.group_priors)),
        noise_scale=np.array([scale(*pair, 0.4) for pair in noise]),
        tail=rng.normal(2.5, 0.3, states),
        varying=np.zeros((states, structure.varying_features)),
        measurement_scale=np.array([scale(*pair, 0.2) for pair in measurement]),
        covariate_weights=np.zeros((covariates, autoregression)),
        covariate_scale=np.ones(covariates),
    )
