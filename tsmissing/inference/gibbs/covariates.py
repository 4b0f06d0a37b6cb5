"""The covariates' own model: a Gaussian autoregression, clipped to each covariate's range."""

import jax.numpy as jnp
import numpy as np
from jax import Array, random

from tsmissing.inference.gibbs.regression import draw_weights, prepare
from tsmissing.model.joint import Joint
from tsmissing.model.prior import COVARIATE_NOISE_PRIOR as NOISE_PRIOR
from tsmissing.model.prior import COVARIATE_WEIGHT_PRECISION
from tsmissing.model.structure import Params
from tsmissing.model.transition import windows
from tsmissing.numerics.draws import gamma, open_uniform
from tsmissing.numerics.normal import truncated
from tsmissing.numerics.runtime import each


def update_covariate_model(key: Array, joint: Joint, path: Array) -> Params:
    """Draw what each clipped value would have been; the rest is then conjugate."""
    structure, params, count = joint.structure, joint.params, joint.structure.covariates
    unclipped_key, normal_key, scale_key = random.split(key, 3)
    window = windows(path, structure.taps)
    law, values = joint.groups[0].law(window, joint.times), window[0, :count]
    at_low, at_high = values <= law.low, values >= law.high
    uniform = open_uniform(unclipped_key, values.shape).astype(path.dtype)
    ends = jnp.where(at_high, values, -jnp.inf), jnp.where(at_low, values, jnp.inf)
    target = jnp.where(
        at_low | at_high, truncated(uniform, *ends, law.mean(values), law.scale), values
    )

    lagged = window[: 1 + structure.covariate_taps, :count].reshape(-1, len(path))
    seasons = joint.data.calendar[: structure.season_rows]
    features = jnp.vstack([lagged, seasons, jnp.ones(len(path))])
    used = np.pad(np.tri(count, k=-1), ((0, 0), (0, len(features) - count)), constant_values=1)

    def draw(used: Array, target: Array, scale: Array, normal: Array) -> Array:
        precision = jnp.full(len(features), COVARIATE_WEIGHT_PRECISION)
        weight = joint.modelled / scale
        regression = prepare(features * used[:, None], precision, jnp.zeros(0), target, weight)
        return used * draw_weights(regression, jnp.zeros((0, 0)), normal)[0]

    normals = random.normal(normal_key, used.shape)
    weights = each(draw, jnp.asarray(used), target, params.covariate_scale, normals)
    squares = jnp.sum(joint.modelled * (target - weights @ features) ** 2, 1)
    shape = jnp.full(count, NOISE_PRIOR.shape + joint.modelled.sum() / 2)
    scale = jnp.sqrt((NOISE_PRIOR.rate + squares / 2) / gamma(scale_key, shape))
    return params._replace(covariate_weights=weights, covariate_scale=scale)
