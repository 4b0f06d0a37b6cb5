"""Structures written out by hand, for tests below the public interface."""

from dataclasses import replace

import numpyro.distributions as dist

import tsmissing as tsm
from benchmarks.generative import NOISE_PRIOR, TAME
from tsmissing.model.structure import Structure
from tsmissing.model.transform import IDENTITY, LOG

PRIOR = dist.LogNormal(*NOISE_PRIOR)


def structure_of(
    lags, dynamics=None, noise=None, measurement=None, states=1, variables=None, **settings
):
    variables, measurement = variables or states, measurement or tsm.Exact()
    if not measurement.exact:
        measurement = replace(measurement, scale=(PRIOR,) * variables)
    return Structure(
        tuple(sorted(lags)),
        dynamics or tsm.Linear(),
        replace(noise or tsm.Gaussian(), scale=(PRIOR,) * states),
        measurement,
        (LOG if measurement.counts else IDENTITY,) * states,
        variables,
        **{"calendar_groups": ("baseline",), "priors": TAME} | settings,
    )
