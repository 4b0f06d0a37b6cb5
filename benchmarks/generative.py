"""The model run forwards in NumPy, sharing no code with the sampler. For checks of the sampler."""

import numpy as np

from tsmissing.model.prior import GroupPrior, Priors
from tsmissing.model.structure import Data, Params, Structure

# Tighter than the defaults, whose heavy tails would draw exploding series.
TAME = Priors(*[GroupPrior(4.0, size) for size in (0.4, 0.7, 0.5, 0.4, 0.3, 0.2, 0.05)])
NOISE_PRIOR = (-1.0, 0.4)  # of the log of each noise scale


def blank_data(observed: np.ndarray, length: int, calendar: np.ndarray) -> Data:
    """Frozen standardisation: the readings are used as they are."""
    ones = np.ones(observed.shape[1])
    start = 0.2 * ones, ones, 0.5 * ones
    return Data(0.0 * observed, observed, np.int32(length), calendar, 0 * ones, ones, *start)


def draw_params(rng: np.random.Generator, structure: Structure) -> Params:
    shape, rate = np.array([(p.shape, p.rate) for p in structure.group_priors]).T
    precision = rng.gamma(shape, 1 / rate)
    scale, units, states = precision**-0.5, structure.dynamics.hidden, structure.states
    return Params(
        hidden=rng.normal(0, scale[structure.hidden_groups], (units, structure.inputs + 1)),
        output=rng.normal(0, scale[structure.group("output")], (states, units)),
        linear=rng.normal(
            0, scale[structure.linear_groups], (states, len(structure.linear_groups))
        ),
        precision=precision,
        noise_scale=rng.lognormal(*NOISE_PRIOR, states),
        tail=np.log(rng.gamma(2, 10, states)),
        measurement_scale=rng.lognormal(*NOISE_PRIOR, states),
    )


def mean_of(params: Params, past: np.ndarray, calendar: np.ndarray) -> np.ndarray:
    units = np.tanh(params.hidden @ np.append(past, 1))
    return params.output @ units + params.linear @ np.append(past, calendar)


def draw_series(
    rng: np.random.Generator, structure: Structure, data: Data, params: Params
) -> tuple[np.ndarray, Data]:
    """A path, and `data` with its readings."""
    path = np.zeros(data.readings.shape)
    for t in range(data.length):
        if t < structure.order:
            rho = data.start_correlation * (t > 0)
            mean = data.start_mean + rho * (path[t - 1] - data.start_mean)
            path[t] = rng.normal(mean, data.start_scale * np.sqrt(1 - rho**2))
        else:
            df = 2 + np.exp(params.tail)
            noise = rng.standard_t(df) if structure.noise.learns_tail else rng.normal(size=len(df))
            past = path[t - np.array(structure.lags)]
            path[t] = mean_of(params, past, data.calendar[:, t]) + params.noise_scale * noise
    error = 0 if structure.measurement.exact else params.measurement_scale
    return path, data._replace(readings=data.observed * rng.normal(path, error))
