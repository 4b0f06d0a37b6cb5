"""One function for each command. It returns whether the result can be trusted: see `main`."""

import json
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import tsmissing as tsm
from tsmissing.api.histories import future_of, scenarios, training_record
from tsmissing.api.prediction import MOST_SIMULATED_VALUES, Prediction
from tsmissing.cli import inputs, outputs
from tsmissing.cli.flags import parser
from tsmissing.cli.inspection import facts, in_words
from tsmissing.data.grid import MOST_STEPS
from tsmissing.data.readings import Record
from tsmissing.data.samples import CO2
from tsmissing.data.table import Table
from tsmissing.errors import InputError, require_whole

USUAL_CHAINS, USUAL_SAMPLES = 4, 500  # to size a forecast before JAX starts


def inspect(args: Namespace) -> bool:
    outputs.check_paths(args)
    readings, covariates = inputs.read_file(args)
    record = Record.of(readings)
    if covariates is not None:
        record = replace(record, covariates=record.table.beside(covariates, "covariates"))
    if args.plot:
        outputs.write_all({args.plot: outputs.picture_writer(readings.plot, args.plot)})
    found = facts(record)
    outputs.print_text((json.dumps(found, indent=2) if args.json else in_words(found)) + "\n")
    return True


def fit(args: Namespace) -> bool:
    outputs.check_paths(args)
    fitted = _fitted(args, *inputs.read_file(args))
    from tsmissing.storage.archive import write_fit  # only now, so that a refusal starts no JAX

    writers: dict[Any, outputs.Writer] = {args.out: lambda file: write_fit(fitted, file)}
    if args.plot:
        writers[args.plot] = outputs.picture_writer(lambda: fitted.plot("function"), args.plot)
    outputs.write_all(writers)
    return fitted.converged


def forecast(args: Namespace) -> bool:
    require_whole("--horizon", args.horizon, 1, MOST_STEPS)

    def predict(fitted: "tsm.Fit", **given: Any) -> Prediction:
        return fitted.forecast(args.horizon, start=args.start, signal=args.signal, **given)

    return _report(args, predict, _future)


def impute(args: Namespace) -> bool:
    if args.max_gap is not None:
        require_whole("--max-gap", args.max_gap, 0)

    def predict(fitted: "tsm.Fit", **given: Any) -> Prediction:
        filled = (fitted.smooth if args.signal else fitted.impute)(**given)
        return filled if args.max_gap is None else filled.without_long_gaps(args.max_gap)

    return _report(args, predict, lambda args, record: record)


def backtest(args: Namespace) -> bool:
    outputs.check_paths(args)
    (readings, covariates), model = inputs.read_file(args), inputs.model_of(args)
    options = {
        name: getattr(args, name) for name in ("origins", "level", "future_covariates", "seed")
    }
    result = tsm.backtest(
        readings, args.horizon, model, covariates, inputs.method_of(args), **options
    )
    print(result.summary(), file=sys.stderr)
    others = {args.plot: outputs.picture_writer(result.plot, args.plot)} if args.plot else {}
    outputs.write_results(result.to_frame().set_index("horizon"), args, others)
    return result.converged


def demo(args: Namespace) -> bool:
    args.folder.mkdir(parents=True, exist_ok=True)
    stem = args.folder / "co2_forecast"
    flags = ["--horizon=104", f"--out={stem}.csv", f"--plot={stem}.png"]
    return forecast(parser().parse_args(["forecast", str(CO2), *flags]))


def _report(
    args: Namespace, predict: Callable[..., Prediction], span: Callable[[Namespace, Record], Record]
) -> bool:
    """Fit or load, `predict`, and write. `span` gives the result's rows, to check them first."""
    outputs.check_paths(args)
    if not 0 < args.level < 1:
        raise InputError(f"--level must lie between 0 and 1, as 0.9 does, not {args.level}.")
    if args.id:
        return _report_each(args, predict, span)
    if args.resume:
        raise InputError("--resume goes with --id. To keep one fit, use the command fit.")
    fitted, readings, covariates = None, None, None
    if args.model:
        inputs.refuse_fitting_flags(args)
        fitted = tsm.load(args.model)
    if args.file or not fitted:
        readings, covariates = inputs.read_file(args, fitted._record if fitted else None)
    if fitted:
        record = scenarios(fitted._record, readings, covariates)[0]
    else:
        record = training_record(readings, covariates)
    total = _checked_total(args, span(args, record).table)

    given = {"history": readings, "covariates": covariates} if fitted else {}
    fitted = fitted or _fitted(args, readings, covariates)
    prediction = predict(fitted, seed=args.seed, **given)
    prediction = prediction if total is None else prediction.aggregate(total)
    for notice in prediction.notices:
        if args.model or notice not in fitted.notices:
            print(f"Notice: {notice}", file=sys.stderr)
    _write(args, prediction)
    from tsmissing.api.report import UNSETTLED_HISTORY  # JAX has started by now

    return fitted.converged and UNSETTLED_HISTORY not in prediction.notices


def _report_each(
    args: Namespace, predict: Callable[..., Prediction], span: Callable[[Namespace, Record], Record]
) -> bool:
    """As `_report`, for a long table. A series that fails is named, and the rest are written."""
    if args.model or args.plot or args.draws:
        raise InputError("--id writes one table. Drop --model, --plot and --draws.")
    series, covariates, totals, tables = {}, {}, {}, []
    errors: dict[Any, Exception] = {}
    for name, sheet in inputs.sheets_by_id(args).items():
        try:
            readings, covariates[name] = inputs.read_sheet(args, sheet)
            rows = span(args, training_record(readings, covariates[name])).table
            totals[name], series[name] = _checked_total(args, rows), readings
        except InputError as error:
            errors[name] = error
    with warnings.catch_warnings(action="ignore"):  # each is printed below
        settings = {"method": inputs.method_of(args), "seed": args.seed, "folder": args.resume}
        fits = tsm.fit_many(series, inputs.model_of(args), covariates=covariates, **settings)
    errors |= fits.errors
    for key, fitted in fits.items():
        try:
            prediction, total = predict(fitted, seed=args.seed), totals[str(key)]
        except InputError as error:
            errors[key] = error
            continue
        prediction = prediction if total is None else prediction.aggregate(total)
        tables.append(_table(args, prediction))
        tables[-1].insert(0, "id", key)
        print(
            *(f"Notice for {key}: {n}\n" for n in prediction.notices),
            sep="",
            end="",
            file=sys.stderr,
        )
    for key, cause in errors.items():
        print(f"No result for {key}: {cause}", file=sys.stderr)
    if not tables:
        raise InputError("No series gave a result. Check --id, which must name the column of ids.")
    table = pd.concat(tables)
    outputs.check_size(args.out, len(table), 1)
    outputs.write_results(table, args, {})
    return not errors and all(fitted.converged for fitted in fits.values())


def _fitted(args: Namespace, readings: Any, covariates: Any) -> "tsm.Fit":
    fitted = tsm.fit(readings, inputs.model_of(args), covariates, inputs.method_of(args), args.seed)
    print(fitted.summary(), file=sys.stderr)
    return fitted


def _future(args: Namespace, record: Record) -> Record:
    future = future_of(record, args.horizon, args.start)
    width = (
        len(record.table.names) + len(record.covariates.names) + getattr(args, "hidden_states", 0)
    )
    values = (future.table.stop - record.table.stop) * width
    draws = getattr(args, "chains", USUAL_CHAINS) * getattr(args, "samples", USUAL_SAMPLES)
    if values * draws > MOST_SIMULATED_VALUES and not args.model:  # which checks itself, at once
        raise InputError(
            f"{draws:,} draws of {values:,} future values pass the limit of "
            f"{MOST_SIMULATED_VALUES:,} numbers. Use a shorter --horizon, or fewer --samples."
        )
    return future


def _checked_total(args: Namespace, rows: Table) -> int | str | None:
    """What --total means for these rows. All that would fail only after the fit fails here."""
    require_whole("--draw-count", args.draw_count, 1)
    total, count = args.total, len(rows.index)
    if total is not None:
        total = count if total == "all" else int(total) if total.isdecimal() else total
        count = len(rows.periods(total)[0])
    count *= len(rows.names)
    outputs.check_size(args.out, count, 1)
    if args.draws:
        outputs.check_size(args.draws, count, args.draw_count + 1)
        require_whole(
            "--draw-count times the rows", args.draw_count * count, 1, MOST_SIMULATED_VALUES
        )
    return total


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
    if args.plot:
        others[args.plot] = outputs.picture_writer(lambda: prediction.plot(args.level), args.plot)
    outputs.write_results(table, args, others)
