"""On-line adaptation as pure functions. In Tresp and Hofmann's terms, at every step

    a = trace_decay * a + (d output / d weights)' noise / noise variance
    e = momentum * e + signal * a

and the weights move against e. The signal is the cost, or with a value function its surprise.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.scipy.stats import norm

from tsmissing.control import value
from tsmissing.control.policy import Controller

MEMORY, SHORT_MEMORY = 500, 250  # steps over which moments, and sizes, are averaged
REFRESH = 25  # steps between fits of the value function
WARM_UP = 100
USUAL = 5.0  # inputs count for less once their square passes this multiple of the typical one
RIDGE, WHITENING_RIDGE = 1e-5, 1e-3
LONGEST_STEP = 3.0  # relative to the usual one
AVERAGED = 0.1  # the share of the past over which the reported weights are averaged


@dataclass(frozen=True)
class Rule:
    discount: float
    horizon: int
    trace_decay: float
    momentum: float
    penalty: float
    baseline: bool
    rate: float
    optimizer: optax.GradientTransformation | None


class Step(NamedTuple):
    before: Any  # the controller's inputs
    after: Any
    noise: Any  # standard normal, which times `spread` was added to the standardised action
    spread: Any
    cost: Any
    alive: Any  # 0 if no cost can follow, else 1


class Moments(NamedTuple):
    """Running means over transitions, with x and x' the value's terms before and after."""

    log_size: Any  # of the inputs
    gram: Any  # x x
    onward: Any  # x x'
    cost: Any  # x cost


class Critic(NamedTuple):
    before: Any  # the terms' weights in the cost of this step and `horizon` more
    after: Any  # and in the cost of `horizon` steps
    whitener: Any  # the inverse second moment of the inputs and a constant


class Memory(NamedTuple):
    steps: Any
    weights: Any
    average: Any
    trace: Any  # a
    gradient: Any  # e
    power: Any  # the running mean square of e, whitened
    moments: Moments
    critic: Critic
    optimizer: Any


def begin(rule: Rule, controller: Controller) -> Memory:
    inputs, weights = len(controller.centre), controller.weights
    terms, zero = jax.eval_shape(value.terms, np.zeros(inputs)).shape[0], np.zeros(())
    vector, matrix = np.zeros(terms), np.zeros((terms, terms))
    moments = Moments(zero, matrix, matrix, vector)
    critic = Critic(vector, vector, np.zeros((inputs + 1,) * 2))
    state = rule.optimizer.init(weights) if rule.optimizer else ()
    return Memory(zero, weights, weights, 0 * weights, 0 * weights, zero, moments, critic, state)


def act(controller: Controller, weights: Array, inputs: Array, noise: Array) -> Array:
    return controller.action(controller.weighted(weights).output(inputs) + noise)


def update(rule: Rule, controller: Controller, memory: Memory, step: Step) -> tuple[Memory, Array]:
    """The memory after one more step, and whether what it learned is finite."""
    inputs, following = step.before, step.after
    output, back = jax.vjp(lambda w: controller.weighted(w).output(inputs), memory.weights)
    trace = rule.trace_decay * memory.trace + back(_score(controller, output, step))[0]

    steps, critic, signal = memory.steps + 1, memory.critic, step.cost
    before, after = value.terms(inputs), step.alive * value.terms(following)
    size = jnp.log(inputs @ inputs + following @ following + 1e-20)
    moments, trust = _observed(memory.moments, steps, size, before, after, step.cost)
    if rule.baseline:
        signal = trust * (signal + rule.discount * after @ critic.after - before @ critic.before)
    gradient = rule.momentum * memory.gradient + signal * trace + 2 * rule.penalty * memory.weights

    power, state = memory.power, memory.optimizer
    if rule.optimizer:
        change, state = rule.optimizer.update(gradient, state, memory.weights)
    else:
        direction = _whitened(controller, critic.whitener, gradient)
        power = _blend(power, direction @ gradient, steps - WARM_UP, SHORT_MEMORY)
        length = jnp.sqrt(jnp.maximum(power, direction @ gradient / LONGEST_STEP**2))
        change = -rule.rate * step.spread.mean() * direction / jnp.where(length > 0, length, 1)
    weights = memory.weights + change

    average = _blend(memory.average, weights, AVERAGED * steps, np.inf)
    finite = jnp.isfinite(weights.sum() + power + moments.gram.sum())
    return Memory(steps, weights, average, trace, gradient, power, moments, critic, state), finite


def _score(controller: Controller, output: Array, step: Step) -> Array:
    """Of the action taken. On a bound, it is known only that the noise reached that far."""
    low, high = ((controller.bounds - controller.rest) / controller.unit - output) / step.spread
    side = jnp.where(step.noise > high, 1, -1)
    edge = jnp.where(step.noise > high, high, -low)
    mean_beyond = side * jnp.exp(norm.logpdf(edge) - norm.logsf(edge))
    inside = (low <= step.noise) & (step.noise <= high)
    return jnp.where(inside, step.noise, mean_beyond) / step.spread


def _observed(
    moments: Moments, steps: Array, size: Array, before: Array, after: Array, cost: Array
) -> tuple[Moments, Array]:
    """The moments with one more step, and that step's weight: a runaway must not drown the rest."""
    typical = _blend(moments.log_size, size, steps, SHORT_MEMORY)
    trust = 1 / (1 + (jnp.exp(size - typical) / USUAL) ** 2)
    fading = jnp.exp(2 * jnp.minimum(typical - moments.log_size, 0))  # nor outlast its cure
    means = (
        _blend(fading * mean, jnp.multiply.outer(trust * before, new), steps, MEMORY)
        for mean, new in zip(moments[1:], (before, after, cost), strict=True)
    )
    return Moments(typical, *means), trust


def fit_critic(rule: Rule, inputs: int, moments: Moments) -> Critic:
    """Back the value up a fixed number of steps.

    Its fixed point would be negative, and mislead, along any direction that is not yet stabilised.
    """
    solved = value.solve(moments.gram, jnp.column_stack([moments.onward, moments.cost]), RIDGE)

    def back_up(_: Any, weights: Array) -> Array:
        return solved[:, -1] + rule.discount * solved[:, :-1] @ weights

    after = lax.fori_loop(0, rule.horizon, back_up, 0 * moments.cost)
    order = np.roll(np.arange(inputs + 1), -1)  # a layer has its constant last
    whitener = value.solve(moments.gram[order][:, order], jnp.eye(inputs + 1), WHITENING_RIDGE)
    return Critic(back_up(None, after), after, whitener)


def _whitened(controller: Controller, whitener: Array, gradient: Array) -> Array:
    """For a linear policy, the natural gradient. Nothing moves until there is a whitener."""
    layers, ready = controller.layers(gradient), whitener[-1, -1] > 0
    scaled = [g @ whitener if i < 2 else g * ready for i, g in enumerate(layers)]
    return jnp.concatenate([layer.ravel() for layer in scaled])


def _blend(mean: Array, new: Array, count: Array, memory: float) -> Array:
    """A plain mean of `count` values, which past `memory` of them starts to forget."""
    return mean + (new - mean) / jnp.clip(count, 1, memory)
