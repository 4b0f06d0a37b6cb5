"""A recurrent network, trained as a controller whose action is its own next state.

With y[t] = network(y[t - 1], inputs[t]) + noise, equation 12 scores that noise against the errors
of the measured components. The hidden ones need no targets, and nothing is propagated back in time.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from tsmissing.control.policy import Controller, Policy
from tsmissing.control.rollout import full_products
from tsmissing.control.system import System, as_floats
from tsmissing.control.training import Result, train
from tsmissing.errors import InputError, require_whole

FIRST_MEMORY = 0.8  # at zero weights, hidden units would carry nothing and get no gradient


@dataclass(frozen=True, eq=False)
class Recurrent:
    """Call it on inputs of shape (sequences, time[, inputs]), of any length, for its outputs.

    `result.cost` is the mean squared error of a measured target, over the targets' variance.
    """

    result: Result
    input_units: np.ndarray  # (2, inputs): mean and standard deviation
    target_units: np.ndarray
    flat: bool  # the targets had no axis of components

    def __call__(self, inputs: Any) -> np.ndarray:
        inputs, (centre, unit) = _sequences("inputs", inputs), self.input_units
        if inputs.shape[-1] != len(centre):
            raise InputError(f"The network reads {len(centre)} inputs, not {inputs.shape[-1]}.")
        with full_products():
            states = np.asarray(_unroll(self.result.policy, (inputs - centre) / unit))
        centre, unit = self.target_units
        outputs = centre + unit * states[..., : len(centre)]
        if not np.isfinite(outputs).all():
            raise InputError("The network blew up. Use sequences as long as those it trained on.")
        return outputs[..., 0] if self.flat else outputs


def train_recurrent(
    inputs: Any, targets: Any, hidden: int = 4, layers: Any = (), seed: int = 0, **settings: Any
) -> Recurrent:
    """Learn to give `targets` from `inputs`, both of shape (sequences, time[, components]).

    A NaN target is not measured. The state starts at zero, and holds the outputs and `hidden`
    units that saturate at ±1. `layers` adds tanh layers to the step from one state to the next.
    The other `settings` are those of `train`.
    """
    x, y = _sequences("inputs", inputs), _sequences("targets", targets, gaps=True)
    if x.shape[:2] != y.shape[:2]:
        raise InputError(
            f"inputs and targets must have the same (sequences, time); got {x.shape[:2]} and "
            f"{y.shape[:2]}."
        )
    if np.isnan(y).all((0, 1)).any():
        raise InputError("A component of targets is never measured. Leave it to the hidden units.")
    units = _units(x), _units(y)
    x, y = ((values - centre) / unit for values, (centre, unit) in zip((x, y), units, strict=True))
    outputs, width = y.shape[-1], y.shape[-1] + require_whole("hidden", hidden, 0, 256)

    rng = np.random.default_rng(require_whole("seed", seed, 0))
    gain = np.zeros((width, width + x.shape[-1]))
    gain[outputs:, outputs:width] = FIRST_MEMORY * np.linalg.qr(rng.normal(size=(hidden,) * 2))[0]
    gain[outputs:, width:] = rng.normal(0, 0.3 / x.shape[-1] ** 0.5, (hidden, x.shape[-1]))
    settings = {"exploration": 0.2, "tolerance": 0.002} | settings
    result = train(_system(x, y, width), Policy(layers, gain=gain), seed=seed, **settings)
    return Recurrent(result, *units, flat=np.ndim(targets) == 2)


def _system(inputs: np.ndarray, targets: np.ndarray, width: int) -> System:
    """Its state is the network's, then the index of the sequence and the time."""
    sequences, horizon, outputs = targets.shape
    weight = ~np.isnan(targets) * sequences / np.isfinite(targets).sum()

    def now(values: np.ndarray, state: Array) -> Array:
        return as_floats(values)[state[-2].astype(int), state[-1].astype(int)]

    def reset(key: Array) -> Array:
        return jnp.zeros(width + 2).at[-2].set(random.randint(key, (), 0, sequences))

    def step(state: Array, action: Array, key: Array) -> tuple[Array, Array]:
        error = action[:outputs] - now(np.nan_to_num(targets), state)
        return jnp.append(action, state[-2:] + np.array([0, 1])), now(weight, state) @ error**2

    def observe(state: Array) -> Array:
        return jnp.append(state[:-2], now(inputs, state))

    high = np.where(np.arange(width) < outputs, np.inf, 1)
    return System(reset, step, width, 0.0, horizon, 1.0, (-high, high), observe)


@jax.jit
def _unroll(network: Controller, inputs: Array) -> Array:
    def step(states: Array, inputs: Array) -> tuple[Array, Array]:
        return (network(jnp.hstack([states, inputs])),) * 2

    first = jnp.zeros((len(inputs), len(network.unit)))
    return lax.scan(step, first, inputs.swapaxes(0, 1))[1].swapaxes(0, 1)


def _sequences(name: str, values: Any, gaps: bool = False) -> np.ndarray:
    try:
        array = np.array(values, float)
    except (TypeError, ValueError):
        array = np.zeros(0)
    if array.ndim not in (2, 3) or not array.size:
        raise InputError(
            f"{name} must be numbers of shape (sequences, time) or (sequences, time, components); "
            f"got shape {array.shape}."
        )
    if (np.isinf(array) if gaps else ~np.isfinite(array)).any():
        raise InputError(f"{name} must be finite. Only targets may have gaps, as NaN.")
    return np.atleast_3d(array)


def _units(values: np.ndarray) -> np.ndarray:
    spread = np.nanstd(values, (0, 1))
    return np.stack([np.nanmean(values, (0, 1)), np.where(spread > 0, spread, 1)])
