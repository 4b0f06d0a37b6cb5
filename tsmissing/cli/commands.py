"""One function for each command. It returns whether the result can be trusted: see `main`."""

import json
import sys
from argparse import Namespace
from dataclasses import replace

import tsmissing as tsm
from tsmissing.cli import inputs, outputs, predicting
from tsmissing.cli.flags import parser
from tsmissing.cli.inspection import facts, in_words
from tsmissing.data.grid import MOST_STEPS
from tsmissing.data.readings import Record
from tsmissing.data.samples import CO2
from tsmissing.errors import require_whole


def inspect(args: Namespace) -> bool:
    outputs.check_paths(args)
    readings, covariates = inputs.read_file(args)
    record = Record.of(readings)
    if covariates is not None:
        record = replace(record, covariates=record.table.beside(covariates, "covariates"))
    outputs.write_all(outputs.picture(args.plot, readings.plot))
    found = facts(record)
    outputs.print_text((json.dumps(found, indent=2) if args.json else in_words(found)) + "\n")
    return True


def fit(args: Namespace) -> bool:
    outputs.check_paths(args)
    fitted = predicting.fit_and_summarise(args, *inputs.read_file(args))
    from tsmissing.storage.archive import write_fit  # only now, so that a refusal starts no JAX

    picture = outputs.picture(args.plot, lambda: fitted.plot("function"))
    outputs.write_all({args.out: lambda file: write_fit(fitted, file), **picture})
    return fitted.converged


def forecast(args: Namespace) -> bool:
    require_whole("--horizon", args.horizon, 1, MOST_STEPS)
    return predicting.run(args)


def impute(args: Namespace) -> bool:
    if args.max_gap is not None:
        require_whole("--max-gap", args.max_gap, 0)
    return predicting.run(args)


def backtest(args: Namespace) -> bool:
    outputs.check_paths(args)
    readings, covariates = inputs.read_file(args)
    result = tsm.backtest(
        readings,
        args.horizon,
        inputs.model_of(args),
        covariates,
        inputs.method_of(args),
        origins=args.origins,
        level=args.level,
        future_covariates=args.future_covariates,
        seed=args.seed,
    )
    print(result.summary(), file=sys.stderr)
    scores = result.to_frame().set_index("horizon")
    outputs.write_results(scores, args, outputs.picture(args.plot, result.plot))
    return result.converged


def demo(args: Namespace) -> bool:
    args.folder.mkdir(parents=True, exist_ok=True)
    stem = args.folder / "co2_forecast"
    flags = ["--horizon=104", f"--out={stem}.csv", f"--plot={stem}.png"]
    return forecast(parser().parse_args(["forecast", str(CO2), *flags]))
