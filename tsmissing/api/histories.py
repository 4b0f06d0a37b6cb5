"""Putting the series, histories and covariates that a user passes on one grid."""

from dataclasses import replace
from typing import Any

import numpy as np

from tsmissing.api.warning import warn
from tsmissing.data.frames import is_pandas
from tsmissing.data.grid import MOST_STEPS
from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.errors import InputError, require_whole


def training_record(y: Any, covariates: Any) -> Record:
    record = _without_blanks(Record.of(y))
    table = record.table
    if covariates is not None:
        if _is_ensemble(covariates):
            raise InputError("fit takes one table of covariates. Give an ensemble to forecast.")
        beside = table.beside(covariates, "covariates")
        record = replace(record, covariates=_spanning(beside, covariates, table))
    for part in (table, record.covariates.rows(table.start, table.stop)):
        for variable in np.flatnonzero(~part.observed.any(0)).tolist():
            raise InputError(
                f"There are no readings in {part.describe(variable)}"
                f"{'' if part is table else ' of the covariates'} from {table.index[0]} to "
                f"{table.index[-1]}: it has no observed values. Pass at least one."
            )
    return record


def scenarios(training: Record, history: Any, covariates: Any) -> list[Record]:
    """The history under each table of covariates.

    The training covariates fill the rows that a table lacks, unless the history is another run.
    """
    record, known = training, training.covariates
    if history is not None:
        record = Record.of(history, training.table, "history")
        if not record.informed.any():
            raise InputError("There are no readings in history. Pass at least one observed value.")
        before = training.table.rows(record.table.start, record.table.stop).values
        shared = record.table.observed & ~np.isnan(before)
        if (record.table.values != before)[shared].sum() > shared.sum() / 2:
            known = known.holding(known.values * np.nan, known.start)
    return with_covariates(replace(record, covariates=known), covariates)


def with_covariates(record: Record, covariates: Any) -> list[Record]:
    known = record.covariates
    if covariates is None:
        return [record]
    if not len(known.names):
        raise InputError("This model was fitted without covariates. Pass them to fit as well.")
    tables = covariates if _is_ensemble(covariates) else [covariates]
    given = (_spanning(known.align(each, "covariates"), each, record.table) for each in tables)
    return [replace(record, covariates=_laid_over(table, known)) for table in given]


def future_of(record: Record, horizon: int, start: Any) -> Record:
    require_whole("horizon", horizon, 1, MOST_STEPS)
    table = record.table
    first = table.stop if start is None else table.grid.position(start, "start")
    if first < table.stop:
        raise InputError(
            f"start ({start}) must come after the last row ({table.index[-1]}). To forecast "
            "from earlier, pass a shorter history."
        )
    return record.rows(first, first + horizon)


def _without_blanks(record: Record) -> Record:
    """Nothing can be learned of a variable without readings, but the others need not suffer."""
    blank = record.table.observed.sum(0) == 0
    if blank.all() or not blank.any():
        return record
    names = ", ".join(record.table.describe(i) for i in np.flatnonzero(blank).tolist())
    notice = f"There are no observed values in {names}, which stays missing in every result."
    warn(notice)
    return record.without(blank, notice)


def _is_ensemble(covariates: Any) -> bool:
    tables = isinstance(covariates, list | tuple) and len(covariates) > 0
    return tables and all(is_pandas(t) or isinstance(t, np.ndarray) for t in covariates)


def _spanning(covariates: Table, given: Any, table: Table) -> Table:
    if not is_pandas(given) and covariates.stop < table.stop:
        raise InputError(
            f"covariates ({covariates.describe_all()}) has {len(covariates.values)} rows and so "
            f"ends at {covariates.index[-1]}, before the series does ({table.index[-1]}). An array "
            "starts where the training data started: give a row for every step, NaN if unknown."
        )
    return covariates


def _laid_over(new: Table, old: Table) -> Table:
    merged = old.rows(min(old.start, new.start), max(old.stop, new.stop))
    merged.values[new.times - merged.start] = new.values
    return merged
