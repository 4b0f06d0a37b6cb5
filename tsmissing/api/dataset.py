"""A posterior as named arrays, in the user's units."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from tsmissing.api.problem import Problem
from tsmissing.data.readings import Record
from tsmissing.inference.posterior import Posterior
from tsmissing.model.user_dynamics import Known
from tsmissing.numerics.runtime import computing

if TYPE_CHECKING:
    import xarray

Named = dict[str, tuple[list[str], np.ndarray]]  # each array's axes after (chain, draw), and it


def parameters(problem: Problem, posterior: Posterior) -> Named:
    """The scales, and the params of `Known`."""
    structure, params, encoding = problem.structure, posterior.params, problem.encoding
    state = _state_axis(problem)
    unit = problem.units.unit.copy()
    if not structure.measurement.function:
        unit[: structure.variables] *= np.isnan(encoding.constant)
    mixing = np.linalg.inv(np.eye(structure.states) - params.coupling)
    root = mixing * params.noise_scale[..., None, :]
    scale = np.linalg.norm(root, axis=-1)
    named: Named = {"noise_scale": ([state], scale * unit)}
    named |= {name: ([state], v) for name, v in structure.noise.named(params.tail).items()}
    if structure.coupled:
        root /= scale[..., None]
        named["noise_correlation"] = [state, f"other_{state}"], root @ root.swapaxes(-1, -2)
    if not structure.measurement.exact:
        named["measurement_scale"] = ["variable"], params.measurement_scale * encoding.units.unit
    if isinstance(structure.dynamics, Known) and params.own.size:
        with computing(posterior.precision):
            own = jax.device_get(jax.vmap(jax.vmap(structure.dynamics.own.unpack))(params.own))
        for name, _ in structure.dynamics.own.priors:
            named[name] = [f"{name}_dim_{i}" for i in range(own[name].ndim - 2)], own[name]
    return named


def relevance(problem: Problem, posterior: Posterior) -> Named:
    """The prior scale of each input's weights, if there are any."""
    structure = problem.structure
    if not (structure.dynamics.linear or structure.dynamics.hidden):
        return {}
    scales = posterior.params.precision[..., : structure.inputs] ** -0.5
    states, covariates = np.split(scales, [len(structure.lags) * structure.states], -1)
    draws = scales.shape[:2]
    states = states.reshape(*draws, -1, structure.states)
    named: Named = {"relevance": (["lag", _state_axis(problem)], states)}
    if structure.delays:
        covariates = covariates.reshape(*draws, -1, structure.covariates)
        named["covariate_relevance"] = ["delay", "covariate"], covariates
    return named


def dataset(record: Record, problem: Problem, posterior: Posterior) -> "xarray.Dataset":
    import xarray  # slow to import, and most runs never need it

    structure, count, state = problem.structure, problem.structure.covariates, _state_axis(problem)
    named = parameters(problem, posterior) | relevance(problem, posterior)
    states, fitted = np.array(problem.names, object), problem.informative(record)
    rows, columns = np.nonzero(problem.unknown(fitted))
    steps, is_state = rows + fitted.table.start, columns >= count
    if len(rows):
        values = np.empty(posterior.states.shape)
        cells = posterior.states[..., is_state], steps[is_state], columns[is_state] - count
        values[..., is_state] = problem.restore(*cells)
        cells_before = posterior.states[..., ~is_state], columns[~is_state]
        values[..., ~is_state] = problem.covariates.decode(*cells_before)
        named["unknown_value"] = ["unknown"], values

    chains, draws = posterior.states.shape[:2]
    labels: dict[str, Any] = {
        "chain": np.arange(chains),
        "draw": np.arange(draws),
        "variable": record.table.names.to_numpy(),
        state: states,
        f"other_{state}": states,
        "lag": list(structure.lags),
        "delay": list(structure.delays),
        "covariate": record.covariates.names.to_numpy(),
    }
    result = xarray.Dataset({k: (("chain", "draw", *axes), v) for k, (axes, v) in named.items()})
    result = result.assign_coords({axis: labels[axis] for axis in labels if axis in result.dims})
    if len(rows):
        result.coords["unknown_step"] = "unknown", steps
        if structure.width > 1:
            components = np.append(labels["covariate"], states)
            result.coords["unknown_variable"] = "unknown", components[columns]
    lone = [a for a in ("variable", "state") if record.table.is_flat and result.sizes.get(a) == 1]
    return result.isel(dict.fromkeys(lone, 0), drop=True)


def _state_axis(problem: Problem) -> str:
    structure = problem.structure
    same = structure.states == structure.variables and not structure.measurement.function
    return "variable" if same else "state"
