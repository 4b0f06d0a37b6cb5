"""What `forecast` and `impute` share: check, fit or load, predict, and write."""

import sys
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import tsmissing as tsm
from tsmissing.api.histories import future_of, scenarios, training_record
from tsmissing.api.prediction import MOST_SIMULATED_VALUES, Prediction
from tsmissing.cli import inputs, outputs
from tsmissing.data.readings import Record
from tsmissing.data.table import Table
from tsmissing.errors import InputError, require_whole

USUAL_CHAINS, USUAL_SAMPLES = 4, 500  # to size a forecast before JAX starts


def run(args: Namespace) -> bool:
    outputs.check_paths(args)
    require_whole("--draw-count", args.draw_count, 1)
    if not 0 < args.level < 1:
        raise InputError(f"--level must lie between 0 and 1, as 0.9 does, not {args.level}.")
    if args.id and (args.model or args.plot or args.draws):
        raise InputError("--id writes one table. Drop --model, --plot and --draws.")
    if args.resume and not args.id:
        raise InputError("--resume goes with --id. To keep one fit, use the command fit.")
    return _many_series(args) if args.id else _one_series(args)


def fit_and_summarise(args: Namespace, readings: Any, covariates: Any) -> "tsm.Fit":
    fitted = tsm.fit(readings, inputs.model_of(args), covariates, inputs.method_of(args), args.seed)
    print(fitted.summary(), file=sys.stderr)
    return fitted


def _one_series(args: Namespace) -> bool:
    if args.model:
        inputs.refuse_fitting_flags(args)
        fitted = tsm.load(args.model)
        history, covariates = inputs.read_file(args, fitted._record) if args.file else (None, None)
        _check_result(args, scenarios(fitted._record, history, covariates)[0])
        prediction = _predict(args, fitted, history=history, covariates=covariates)
    else:
        readings, covariates = inputs.read_file(args)
        _check_result(args, training_record(readings, covariates))
        fitted = fit_and_summarise(args, readings, covariates)
        prediction = _predict(args, fitted)
    for notice in prediction.notices:
        if args.model or notice not in fitted.notices:  # or else the summary has shown it
            print(f"Notice: {notice}", file=sys.stderr)
    _write(args, prediction)
    from tsmissing.api.report import UNSETTLED_HISTORY  # JAX has started by now

    return fitted.converged and UNSETTLED_HISTORY not in prediction.notices


def _many_series(args: Namespace) -> bool:
    """A series that fails is named, and the rest are written."""
    series, covariates, tables = {}, {}, []
    errors: dict[Any, Exception] = {}
    for name, sheet in inputs.sheets_by_id(args).items():
        try:
            readings, covariates[name] = inputs.read_sheet(args, sheet)
            _check_result(args, training_record(readings, covariates[name]))
            series[name] = readings
        except InputError as error:
            errors[name] = error
    with warnings.catch_warnings(action="ignore"):  # each is printed below
        settings = {"method": inputs.method_of(args), "seed": args.seed, "folder": args.resume}
        fits = tsm.fit_many(series, inputs.model_of(args), covariates=covariates, **settings)
    errors |= fits.errors
    for key, fitted in fits.items():
        try:
            prediction = _predict(args, fitted)
        except InputError as error:
            errors[key] = error
            continue
        tables.append(_table(args, prediction))
        tables[-1].insert(0, "id", key)
        for notice in prediction.notices:
            print(f"Notice for {key}: {notice}", file=sys.stderr)
    for key, cause in errors.items():
        print(f"No result for {key}: {cause}", file=sys.stderr)
    if not tables:
        raise InputError("No series gave a result. Check --id, which must name the column of ids.")
    table = pd.concat(tables)
    outputs.check_size(args.out, len(table), 1)
    outputs.write_results(table, args, {})
    return not errors and all(fitted.converged for fitted in fits.values())


def _predict(args: Namespace, fitted: "tsm.Fit", **given: Any) -> Prediction:
    given["seed"] = args.seed
    if args.command == "forecast":
        prediction = fitted.forecast(args.horizon, start=args.start, signal=args.signal, **given)
    else:
        prediction = (fitted.smooth if args.signal else fitted.impute)(**given)
        if args.max_gap is not None:
            prediction = prediction.without_long_gaps(args.max_gap)
    if args.total is None:
        return prediction
    return prediction.aggregate(_period(args.total, len(prediction.index)))


def _period(total: str, rows: int) -> int | str:
    if total.isdecimal():
        return require_whole("--total", int(total), 1)
    return rows if total == "all" else total


def _check_result(args: Namespace, record: Record) -> None:
    """Refuse now what would otherwise fail only after the fit."""
    table = _checked_future(args, record) if args.command == "forecast" else record.table
    times = len(table.index)
    if args.total is not None:
        times = len(table.periods(_period(args.total, times))[0])
    rows = times * len(table.names)
    outputs.check_size(args.out, rows, 1)
    if args.draws:
        outputs.check_size(args.draws, rows, args.draw_count + 1)
        values = args.draw_count * rows
        require_whole("--draw-count times the rows", values, 1, MOST_SIMULATED_VALUES)


def _checked_future(args: Namespace, record: Record) -> Table:
    future = future_of(record, args.horizon, args.start).table
    hidden = getattr(args, "hidden_states", 0)
    width = len(record.table.names) + len(record.covariates.names) + hidden
    values = (future.stop - record.table.stop) * width
    draws = getattr(args, "chains", USUAL_CHAINS) * getattr(args, "samples", USUAL_SAMPLES)
    if values * draws > MOST_SIMULATED_VALUES and not args.model:  # which checks itself, at once
        raise InputError(
            f"{draws:,} draws of {values:,} future values pass the limit of "
            f"{MOST_SIMULATED_VALUES:,} numbers. Use a shorter --horizon, or fewer --samples."
        )
    return future


def _table(args: Namespace, prediction: Prediction) -> pd.DataFrame:
    table = prediction.to_frame(args.level)
    if "variable" not in table:
        name = getattr(prediction.mean, "name", None)
        table.insert(0, "variable", "value" if name is None else name)
    if args.exceed is not None:
        table["exceedance"] = np.ravel(prediction.exceedance(args.exceed))
    if "incomplete" in table:
        table["incomplete"] = table["incomplete"].astype(int)
    return table


def _write(args: Namespace, prediction: Prediction) -> None:
    table, others = _table(args, prediction), {}
    if args.draws:
        paths = prediction.sample(args.draw_count).reshape(-1, len(table))
        draws = pd.DataFrame(paths.T, table.index, [f"draw_{i + 1}" for i in range(len(paths))])
        draws.insert(0, "variable", table["variable"].array)
        others[args.draws] = outputs.table_writer(draws, args.draws)
    others |= outputs.picture(args.plot, lambda: prediction.plot(args.level))
    outputs.write_results(table, args, others)
