"""What a settled model compiles to, for a given series."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from tsmissing.api.encoding import Link
from tsmissing.api.model import Model, delays_of, lags_of
from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.errors import InputError
from tsmissing.model.calendar import Calendar
from tsmissing.model.prior import LINEAR_PRIORS, Priors
from tsmissing.model.scales import for_each
from tsmissing.model.structure import Structure
from tsmissing.model.transform import IDENTITY, NONNEGATIVE
from tsmissing.model.user_dynamics import Known

HIDDEN_SCALE = 0.3  # a learned hidden state has no unit until its noise gives it one


def state_names(model: Any, table: Table) -> list[Hashable]:
    if not model.measurement.function:
        return [*table.names, *(f"hidden {i + 1}" for i in range(model.hidden_states))]
    count = model.measurement.states or len(table.names) + model.hidden_states
    return [f"state {i + 1}" for i in range(count)]


def structure_of(model: Model, record: Record, link: Link, calendar: Calendar) -> Structure:
    settled: Any = model
    table, names, covariates = record.table, state_names(model, record.table), record.covariates
    dynamics, noise, measurement = settled.dynamics, settled.noise, settled.measurement
    direct = 0 if measurement.function else len(table.names)

    scales = for_each("The noise's scale", noise.scale, names)
    if direct and not isinstance(dynamics, Known) and not isinstance(noise.scale, tuple):
        scales = scales[:direct] + (HIDDEN_SCALE,) * (len(names) - direct)
    if not measurement.exact:
        given = for_each("The measurement's scale", measurement.scale, list(table.names))
        columns = zip(given, link.errors(record).T, link.intervals(record)[0].T, strict=True)
        measurement = replace(measurement, scale=tuple(_measurement_scale(*c) for c in columns))
    transforms = link.transforms[:direct] + (IDENTITY,) * (len(names) - direct)
    if not (isinstance(dynamics, Known) or callable(noise.varying)):  # nothing compiled reads them
        transforms = (IDENTITY,) * len(names)
    reads = bool(len(covariates.names) and (dynamics.linear or dynamics.hidden))
    structure = Structure(
        lags=lags_of(model),
        dynamics=dynamics,
        noise=replace(noise, scale=scales),
        measurement=measurement,
        transforms=tuple(IDENTITY if t == NONNEGATIVE else t for t in transforms),
        variables=len(table.names),
        calendar_groups=calendar.groups,
        priors=Priors() if dynamics.hidden else LINEAR_PRIORS,
        coupled=direct if direct > 1 and noise.scale is None else 0,
        covariates=len(covariates.names),
        delays=delays_of(model) if reads else (),
    )
    if structure.order >= len(table.values) and structure.order > 1:
        raise InputError(
            f"The longest lag, {structure.order}, needs more than the series' {len(table.values)} "
            "steps. Use shorter lags or a longer series."
        )
    return structure


def _measurement_scale(given: Any, errors: np.ndarray, values: np.ndarray) -> Any:
    """If every reading has its own error, future ones are taken to have the typical one."""
    errors = errors[~np.isnan(values)]
    if given is None and len(errors) and not np.isnan(errors).any():
        return float(np.sqrt(np.mean(errors**2)))
    return given
