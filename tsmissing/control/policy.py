"""The control law: a `Policy` says what kind, and a `Controller` is one with its weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tsmissing.control.checks import check_result
from tsmissing.control.system import as_floats, unchanged
from tsmissing.errors import InputError, require_whole


@dataclass(frozen=True, eq=False)
class Policy:
    """action = gain @ x + constant + a tanh network of x, where x = features(state).

    `hidden` gives the width of each tanh layer, so `hidden=()` is linear. `features` might turn
    an angle into its cosine and sine. `gain`, of shape (actions, features), is where training
    starts; by default it is zero.
    """

    hidden: Sequence[int] = ()
    features: Callable[[Array], Any] = unchanged
    gain: Any = None

    def __post_init__(self) -> None:
        widths = self.hidden if isinstance(self.hidden, Sequence) else [self.hidden]
        hidden = tuple(require_whole("A width in hidden", width, 1, 1024) for width in widths)
        object.__setattr__(self, "hidden", hidden)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Controller:
    """A deterministic control law. Call it on a state, or on an array of them (..., states).

    It is a JAX function and a pytree, so it can be jitted, vmapped and differentiated.
    """

    weights: Any  # one vector, from standardised features to standardised actions
    centre: Any  # features = centre + scale * standardised
    scale: Any
    rest: Any  # action = rest + unit * standardised
    unit: Any
    bounds: Any  # (2, actions)
    policy: Policy = field(metadata={"static": True})
    observations: int = field(metadata={"static": True})

    def __call__(self, state: Any) -> Array:
        state = as_floats(state)
        if state.shape[-1:] != (self.observations,):
            raise InputError(
                f"The controller reads {self.observations} numbers along the last axis; got shape "
                f"{state.shape}."
            )
        return _act(self, state)

    def inputs(self, observation: Array) -> Array:
        return (as_floats(self.policy.features(observation)) - self.centre) / self.scale

    def output(self, inputs: Array) -> Array:
        """The standardised action, before any noise or bound."""
        linear, *layers = self.layers(self.weights)
        output, values = _affine(linear, inputs), inputs
        for layer in layers[:-1]:
            values = jnp.tanh(_affine(layer, values))
        return output + layers[-1] @ values if layers else output

    def action(self, output: Array) -> Array:
        return jnp.clip(self.rest + self.unit * output, *self.bounds)

    def layers(self, weights: Any) -> list[Any]:
        """The linear path, then the network. All but its last layer end in a column of biases."""
        shapes = _shapes(len(self.centre), self.policy.hidden, len(self.rest))
        ends = np.cumsum([0, *map(math.prod, shapes)])
        return [weights[a:b].reshape(s) for (a, b), s in zip(pairwise(ends), shapes, strict=True)]

    def weighted(self, weights: Any) -> "Controller":
        return replace(self, weights=weights)

    def measured_in(self, centre: Any, scale: Any, unit: Any) -> "Controller":
        """The same linear path in other units. The network's share must still be zero."""
        weights = np.array(self.weights)
        linear = self.layers(weights)[0]
        gain = linear[:, :-1] / self.scale
        linear[:, -1] += gain @ (centre - self.centre)
        linear[:, :-1] = gain * scale
        linear *= (self.unit / unit)[:, None]
        return replace(self, weights=weights, centre=centre, scale=scale, unit=unit)


def controller_of(
    policy: Policy | Controller, observations: int, bounds: np.ndarray, rng: np.random.Generator
) -> Controller:
    if isinstance(policy, Policy):
        return _untrained(policy, observations, bounds, rng)
    if not isinstance(policy, Controller):
        raise InputError(f"policy must be a Policy, as in Policy(hidden=(16,)), not {policy!r}.")
    own, wanted = (policy.observations, len(policy.unit)), (observations, bounds.shape[1])
    if own != wanted:
        raise InputError(
            f"This controller has {own} (states, actions), and the problem {wanted}. Start from a "
            "new Policy."
        )
    return replace(policy, bounds=bounds)


def _untrained(
    policy: Policy, observations: int, bounds: np.ndarray, rng: np.random.Generator
) -> Controller:
    """It acts by the policy's gain alone, about the middle of the bounds or else about zero."""
    inputs = check_result("features(state)", policy.features, np.zeros(observations))[0]
    actions = bounds.shape[1]
    gain = np.zeros((actions, inputs)) if policy.gain is None else np.array(policy.gain, float)
    if gain.shape != (actions, inputs) or not np.isfinite(gain).all():
        raise InputError(
            f"gain must be finite numbers of shape {(actions, inputs)}; got shape {gain.shape}."
        )
    shapes = _shapes(inputs, policy.hidden, actions)
    layers = [np.pad(gain, ((0, 0), (0, 1)))]
    layers += [rng.normal(0, shape[1] ** -0.5, shape) for shape in shapes[1:-1]]
    if policy.hidden:
        layers.append(np.zeros(shapes[-1]))
    finite = np.where(np.isfinite(bounds).all(0), bounds, 0)
    rest = np.clip(finite.mean(0), *bounds) * (policy.gain is None)
    weights = np.concatenate([layer.ravel() for layer in layers])
    units = np.zeros(inputs), np.ones(inputs), rest, np.ones(actions)
    return Controller(weights, *units, bounds, policy, observations)


@jax.jit
def _act(controller: Controller, states: Array) -> Array:
    def one(state: Array) -> Array:
        return controller.action(controller.output(controller.inputs(state)))

    return jnp.vectorize(one, signature="(n)->(m)")(states)


def _affine(layer: Array, values: Array) -> Array:
    return layer[:, :-1] @ values + layer[:, -1]


def _shapes(inputs: int, hidden: Sequence[int], actions: int) -> list[tuple[int, int]]:
    tanh_layers = [(after, before + 1) for before, after in pairwise([inputs, *hidden])]
    return [(actions, inputs + 1), *tanh_layers, *[(actions, width) for width in hidden[-1:]]]
