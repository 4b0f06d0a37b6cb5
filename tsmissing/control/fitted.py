"""A `Fit` as the plant. This is the only file here that knows what is inside one."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random

from tsmissing.control.checks import check_result
from tsmissing.control.system import System, as_floats
from tsmissing.errors import ConvergenceWarning, InputError
from tsmissing.model import transition
from tsmissing.model.frame import Frame
from tsmissing.model.user_dynamics import Custom, Known
from tsmissing.numerics.runtime import Precision, computing, pooled, select

if TYPE_CHECKING:
    from tsmissing.api.fit import Fit

MOST_DRAWS = 512


def from_fit(
    fit: "Fit",
    cost: Callable[[Array, Array], Any],
    start: Callable[[Array], Any] | None = None,
    horizon: int = 50,
    discount: float = 1.0,
    bounds: Any = None,
    action_first: bool = False,
) -> System:
    """The system that a log describes, where the fit's covariates are the actions.

    Each episode runs under its own draw from the posterior. `cost(readings, action)` and
    `start(key)` are in the log's units; by default an episode starts somewhere in the log. A
    network's actions are by default bounded by those in the log, beyond which it knows nothing.

    The controller sees the readings back to the longest lag, newest first, and then any earlier
    actions that still act. With one lag and one delay that is just the latest readings.

    Fit with `delays=[1, ...]` if each row's action was chosen after its reading. If it came before
    the reading, fit with `delays=[0]`, or with more delays and pass `action_first=True`.
    """
    _require_representable(fit, action_first)
    problem, record = fit._problem, fit._record
    structure, data = problem.structure, problem.data(record)
    count, order = structure.covariates, structure.order
    # The structure may leave out the transforms, which learned dynamics never read.
    frame = Frame(problem.encoding.link.transforms, data.components.centre, data.components.unit)
    delays = structure.delays or (0,)
    wait = min(delays[0], 1)  # rows from the action being chosen to the next reading
    draws = pooled(fit._posterior.params)
    draws = select(draws, np.s_[:: -(-len(draws.noise_scale) // MOST_DRAWS)])
    offsets = transition.calendar_terms(structure, draws, data.calendar[:, :1])[:, 0, count:]
    centre, unit, power = (getattr(data.components, n)[:count] for n in ("centre", "unit", "power"))

    following = partial(transition.of_states, structure, jax.tree.map(np.copy, data))
    if isinstance(structure.dynamics, Known | Custom) or callable(structure.noise.varying):
        following = _in_precision(following, fit._posterior.precision)

    # The state is the last `order` rows, standardised and newest first, and then the draw's index.
    def rows_of(state: Array) -> Array:
        return state[:-1].reshape(order, structure.width)

    def reset(key: Array) -> Array:
        draw_key, row_key, start_key = random.split(key, 3)
        stop = random.randint(row_key, (), order, int(data.length) + 1)
        rows = jax.lax.dynamic_slice_in_dim(as_floats(data.guess), stop - order, order)[::-1]
        if start:
            rows = rows.at[:, count:].set(frame.standardise(as_floats(start(start_key))))
        return jnp.append(rows, random.randint(draw_key, (), 0, len(offsets)))

    def step(state: Array, action: Array, key: Array) -> tuple[Array, Any]:
        draw = state[-1].astype(int)
        params, offset = jax.tree.map(lambda leaf: as_floats(leaf)[draw], (draws, offsets))
        rows = jnp.pad(rows_of(state), ((1, 0), (0, 0)))
        rows = rows.at[wait, :count].set(_raised((action - centre) / unit, 1 / power))
        window = rows[np.array([0, *structure.taps]), :, None]
        mean, coupling, scale = following(params, window)
        own = mean[:, 0] + offset + scale[:, 0] * structure.noise.draw(key, params.tail)
        new = own
        for _ in range(structure.coupled - 1):  # each pass settles one more component
            new = own + coupling @ new
        after = jnp.append(rows.at[0, count:].set(new)[:-1], state[-1])
        return after, cost(frame.states(rows[1, count:]), action)

    def observe(state: Array) -> Array:
        rows = rows_of(state)
        acting = centre + unit * _raised(rows[wait : delays[-1], :count], power)
        return jnp.append(frame.states(rows[: structure.lags[-1], count:]), acting)

    readings = np.zeros(structure.states)
    check_result("cost(readings, action)", cost, readings, np.zeros(count), shape=())
    if start:
        check_result("start(key)", start, jax.eval_shape(random.key, 0), shape=readings.shape)
    if bounds is None and (structure.dynamics.hidden or isinstance(structure.dynamics, Custom)):
        bounds = np.nanmin(record.inputs, 0), np.nanmax(record.inputs, 0)
    return System(reset, step, count, 0.0, horizon, discount, bounds, observe)


def _in_precision(function: Callable[..., Any], precision: Precision) -> Any:
    """Run `function(params, window)`, and its derivative in the window, in the fit's precision.

    JAX 0.10 fails on a user's function whose NumPy arrays it first met in another precision.
    """

    def precisely(function: Callable[..., Any], *arguments: Any) -> Any:
        outside = as_floats(0).dtype
        with computing(precision):
            found = function(*jax.tree.map(as_floats, arguments))
            return jax.tree.map(lambda leaf: leaf.astype(outside), found)

    def derivative(arguments: tuple, tangents: tuple) -> tuple:
        slopes = precisely(jax.jacfwd(function, 1), *arguments)
        moves = jax.tree.map(lambda s: jnp.tensordot(s, tangents[1], tangents[1].ndim), slopes)
        return wrapped(*arguments), moves

    wrapped: Any = jax.custom_jvp(partial(precisely, function))
    wrapped.defjvp(derivative)
    return wrapped


def _raised(values: Array, power: Any) -> Array:
    """An odd power, with a finite slope at zero."""
    return values * jnp.where(values == 0, 1, jnp.abs(values)) ** (power - 1)


def _require_representable(fit: Any, action_first: bool) -> None:
    if not hasattr(fit, "_posterior"):
        raise InputError(f"from_fit needs the result of tsmissing.fit, not {type(fit).__name__}.")
    if obstacle := _obstacle(fit, action_first):
        raise InputError(f"This fit cannot be a plant: it {obstacle}.")
    if not fit.converged:
        message = "The fit did not converge, so this plant may be wrong. See fit.summary()."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _obstacle(fit: "Fit", action_first: bool) -> str | None:
    structure, inputs = fit._problem.structure, fit._record.inputs
    delays = structure.delays
    if not structure.covariates:
        return "has no covariates to act through. Refit with covariates=actions"
    if fit.model.season or fit.model.trend or structure.calendar_groups not in ((), ("baseline",)):
        return (
            "has a season or a trend, and a plant must not change with time. Refit with "
            "Model(season=None, trend=None)"
        )
    if structure.latent:
        return (
            "has noisy readings, counts or hidden states, and the controller must see the state. "
            "Refit with Model(measurement=Exact()) and more lags in their place"
        )
    fixed_action = (np.nanmin(inputs, 0) == np.nanmax(inputs, 0)).any()
    if fixed_action or not np.isnan(fit._problem.encoding.constant).all():
        return (
            "has a variable or an action that never changed, so nothing is known of its effect. "
            "Leave it out, or vary it in the log"
        )
    if len(delays) > 1 and delays[0] == 0 and not action_first:
        return (
            "lets an action move the reading in its own row. If each action was chosen after that "
            "reading, refit with Model(delays=[1, ...]). If before, pass action_first=True"
        )
    if action_first and delays and delays[0] > 0:
        return (
            "does not let an action move the reading in its own row, as action_first says it does. "
            "Refit with Model(delays=[0, ...])"
        )
    return None
