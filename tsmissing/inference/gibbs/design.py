"""The transition as one linear regression for each state, along a path."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.model import transition
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Params, Structure


class Design(NamedTuple):
    """A state's weights run over the hidden units, `Params.linear`, then the earlier states."""

    inputs: Array  # (inputs + 1, time): of the hidden layer, with a last row of ones
    features: Array  # (features, time)
    used: Array  # (states, features)
    target: Array  # (states, time)
    weight: Array  # (states, time): one over the noise's scale, zero where f does not act
    precision: Array  # (features,)
    unit_precision: Array  # (units,)

    @classmethod
    def along(cls, joint: Joint, path: Array) -> "Design":
        structure, data, params = joint.structure, joint.data, joint.params
        window, states = transition.windows(path, structure.taps), structure.states
        inputs = transition.network_inputs(structure, data, window)
        target = window[0, -states:] - transition.given(structure, data, params.own, window)
        variance = joint.state_law(window, joint.times).variance
        sound = joint.modelled & jnp.isfinite(target + 1 / variance).all(0)
        target, coupled = jnp.where(sound, target, 0), max(structure.coupled - 1, 0)
        groups = np.append(structure.linear_groups, [structure.group("coupling")] * coupled)
        features = jnp.vstack([inputs[: structure.path_weights], data.calendar, target[:coupled]])
        return cls(
            inputs=jnp.pad(inputs, ((0, 1), (0, 0)), constant_values=1),
            features=features,
            used=jnp.hstack([jnp.ones((states, len(groups) - coupled)), _earlier(structure)]),
            target=target,
            weight=jnp.where(sound, variance**-0.5, 0),
            precision=params.precision[groups.astype(int)],
            unit_precision=jnp.full(
                len(params.hidden), params.precision[structure.group("output")]
            ),
        )


def packed(structure: Structure, params: Params) -> Array:
    """Each state's weights."""
    coupling = params.coupling[:, : _earlier(structure).shape[1]]
    return jnp.hstack([params.output, params.linear, coupling])


def unpacked(structure: Structure, params: Params, weights: Array) -> Params:
    units = structure.dynamics.hidden
    output, linear, coupling = jnp.split(weights, [units, units + params.linear.shape[1]], axis=1)
    coupling = params.coupling.at[:, : coupling.shape[1]].set(coupling * _earlier(structure))
    return params._replace(output=output, linear=linear, coupling=coupling)


def _earlier(structure: Structure) -> np.ndarray:
    """For each state, the states of the same step that it is coupled to."""
    lower = np.tri(structure.coupled, k=-1, dtype=bool)[:, :-1]
    return np.pad(lower, ((0, structure.states - structure.coupled), (0, 0)))
