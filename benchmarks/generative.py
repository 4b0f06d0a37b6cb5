"""The model run forwards in NumPy, sharing no code with the sampler. For checks of the sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsmissing.model.measurement import Evidence
from tsmissing.model.prior import (
    COVARIATE_NOISE_PRIOR,
    COVARIATE_WEIGHT_PRECISION,
    VARYING_PRIOR_WIDTH,
    GroupPrior,
    Priors,
)
from tsmissing.model.structure import Components, Data, Params, Structure

# Tighter than the defaults, whose heavy tails would draw exploding series.
TAME = Priors(
    *[GroupPrior(4.0, size) for size in (0.4, 0.7, 0.5, 0.4, 0.3, 0.3, 0.2, 0.05, 0.2, 0.6, 0.5)]
)
NOISE_PRIOR = (-1.0, 0.4)  # of the log of each noise scale
COVARIATE_RANGE = (-0.3, 1.5)
OWN_ERROR = 0.25


@dataclass(frozen=True)
class World:
    """A structure, with NumPy twins of the user's functions and distributions in it."""

    structure: Structure
    given: Callable[[np.ndarray, np.ndarray], Any] = lambda past, own: 0.0
    draw_own: Callable[[np.random.Generator], Any] = lambda rng: []
    draw_noise: Callable[[np.random.Generator], Any] | None = None
    measure: Callable[[np.ndarray], Any] | None = None

    def blank_data(self, known: np.ndarray, length: int, calendar: np.ndarray) -> Data:
        """Frozen standardisation. `known` marks the covariates and then the variables read.

        Noisy readings at every fourth step have their own error.
        """
        structure, count = self.structure, self.structure.covariates
        observed, inside = known[:, count:], np.arange(len(known))[:, None] < length
        zeros, ones = np.zeros(observed.shape), np.ones(structure.width)
        error = zeros - (not structure.measurement.exact)
        if not (structure.measurement.exact or structure.measurement.counts):
            error[::4] = OWN_ERROR
        evidence = Evidence(
            zeros, observed & inside, error, zeros - np.inf, zeros + np.inf, zeros, zeros + 1
        )
        unknown = np.ones((len(known), structure.width), bool)
        pinned = known.shape[1] if structure.measurement.exact else count
        unknown[:, :pinned] = ~known[:, :pinned]
        is_covariate = np.arange(structure.width) < count
        ends = np.where(is_covariate, np.transpose([COVARIATE_RANGE]), [[-np.inf], [np.inf]])
        components = Components(
            0 * ones, ones, 0.2 * ones, ones, 0.5 * ones, 0.7 * ones, 1.0 + is_covariate, *ends
        )
        return Data(
            evidence, 0.0 * unknown, unknown & inside, np.int32(length), calendar, components
        )

    def draw_params(self, rng: np.random.Generator) -> Params:
        structure = self.structure
        shape, rate = np.array([(p.shape, p.rate) for p in structure.group_priors]).T
        precision = rng.gamma(shape, 1 / rate)
        scale, units, states = precision**-0.5, structure.dynamics.hidden, structure.states
        count, linear = structure.covariates, structure.linear_groups
        coupling = np.tril(rng.normal(0, scale[structure.group("coupling")], (states, states)), -1)
        coupling[structure.coupled :] = 0
        columns = count * (1 + structure.covariate_taps) + structure.season_rows + 1
        covariate_weights = rng.normal(0, COVARIATE_WEIGHT_PRECISION**-0.5, (count, columns))
        covariate_weights[:, :count] *= np.tri(count, k=-1)
        noise_shape, noise_rate = COVARIATE_NOISE_PRIOR.shape, COVARIATE_NOISE_PRIOR.rate
        return Params(
            hidden=rng.normal(0, scale[structure.hidden_groups], (units, structure.inputs + 1)),
            output=rng.normal(0, scale[structure.group("output")], (states, units)),
            linear=rng.normal(0, scale[linear], (states, len(linear))),
            coupling=coupling,
            own=np.append(self.draw_own(rng), rng.normal(0, scale[structure.own_groups])),
            precision=precision,
            noise_scale=rng.lognormal(*NOISE_PRIOR, states),
            tail=np.log(rng.gamma(2, 10, states)),
            varying=rng.normal(0, VARYING_PRIOR_WIDTH, (states, structure.varying_features)),
            measurement_scale=rng.lognormal(*NOISE_PRIOR, structure.variables),
            covariate_weights=covariate_weights,
            covariate_scale=rng.gamma(noise_shape, 1 / noise_rate, count) ** -0.5,
        )

    def law(self, params: Params, data: Data, path: np.ndarray, t: int) -> tuple[Any, Any]:
        """Each component's mean given the earlier ones of step `t`, and its scale."""
        structure, count = self.structure, self.structure.covariates
        if t < structure.order:
            start, rho = data.components, data.components.start_correlation * (t > 0)
            mean = start.start_mean + rho * (path[t - 1] - start.start_mean)
            return mean, start.start_scale * np.sqrt(1 - rho**2)
        earlier = path[t - np.array([0, *structure.taps[:2]]), :count].ravel()
        seasons = data.calendar[: structure.season_rows, t]
        covariates = params.covariate_weights @ np.concatenate([earlier, seasons, [1]])

        past = path[t - np.array(structure.lags), count:]
        drivers = path[t - np.array(structure.delays, int), :count]
        inputs, given = np.append(past, drivers * np.abs(drivers)), self.given(past, params.own)
        mean = given + params.coupling @ (path[t, count:] - given)
        mean += params.output @ np.tanh(params.hidden @ np.append(inputs, [1.0]))
        mean += params.linear @ np.append(inputs[: structure.path_weights], data.calendar[:, t])
        odd = np.arcsinh(np.clip(np.append(path[t, :count], past[0]), -8, 8))
        steps = (
            np.abs(np.diff(past[: structure.newest_lags], axis=0)) / data.components.step[count:]
        )
        recent = np.average(steps, 0, 0.7 ** np.arange(len(steps))) if len(steps) else np.zeros(0)
        features = np.hstack([odd, np.hypot(0.5, odd) - 0.9, np.log(0.1 + 1.5 * recent.clip(0, 4))])
        features = features[: structure.varying_features]
        scale = params.noise_scale * np.exp(params.varying @ features)
        return np.append(covariates, mean), np.append(params.covariate_scale, scale)

    def draw_series(self, rng: np.random.Generator, data: Data, params: Params) -> tuple[Any, Data]:
        """A path, and `data` with its readings. If censored, every other gap has its sign read."""
        structure, count, evidence = self.structure, self.structure.covariates, data.evidence
        path, (low, high) = np.zeros(data.guess.shape), data.components[-2:]
        for t, d in np.ndindex(int(data.length), structure.width):
            mean, scale = self.law(params, data, path, t)
            if t < structure.order or d < count:
                noise = rng.normal()
            elif structure.noise.learns_tail:
                noise = rng.standard_t(4 + np.exp(params.tail[d - count]))
            else:
                noise = self.draw_noise(rng) if self.draw_noise else rng.normal()
            path[t, d] = np.clip(mean[d] + scale[d] * noise, low[d], high[d])

        states = path[:, count:]
        signal = self.measure(states) if self.measure else states[:, : structure.variables]
        if structure.measurement.counts:
            shape = params.measurement_scale**-2
            value = 1.0 * rng.negative_binomial(shape, shape / (shape + np.exp(signal)))
        else:
            value = rng.normal(
                signal, np.where(evidence.error < 0, params.measurement_scale, evidence.error)
            )
        t = np.arange(len(path))[:, None]
        signed = structure.censored & ~evidence.observed & (t % 2 == 0) & (t < data.length)
        evidence = evidence._replace(
            value=evidence.observed * value,
            lower=np.where(signed & (value > 0), 0, -np.inf),
            upper=np.where(signed & (value <= 0), 0, np.inf),
        )
        return path, data._replace(evidence=evidence, guess=np.where(data.unknown, 0, path))
