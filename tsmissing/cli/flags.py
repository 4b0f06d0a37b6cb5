"""The commands and their flags. A group of flags is one function, for any command to take."""

import math
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path
from typing import Any

METHODS = {
    "bayes": "Bayes",
    "em": "StochasticEM",
    "laplace": "Laplace",
    "substitution": "Substitution",
}


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="tsmissing", description="Forecast and fill time series with gaps.")
    commands = top.add_subparsers(dest="command", required=True)
    for name, (usage, purpose, groups) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=purpose,
            usage=f"%(prog)s {usage} [flags]",
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            allow_abbrev=False,
        )
        for group in groups:
            group(command)
    return top


def _reading(command: ArgumentParser) -> None:
    optional = "?" if command.prog.endswith(("forecast", "impute")) else None  # given --model
    kinds = "delimited text, .xlsx or Parquet; - for standard input"
    command.add_argument("file", metavar="FILE", nargs=optional, help=kinds)
    add = command.add_argument_group("reading (by default, recognised from the file)").add_argument
    columns: Any = {"action": "append", "metavar": "COLUMN"}
    add("--time", **columns, help="the times; repeat it for a date and a clock time")
    add("--value", **columns, help="a series to model; repeatable")
    add("--covariate", **columns, help="a series that drives the others; repeatable")
    add("--errors", **columns, help="standard errors, for each series in turn; or one number")
    add("--na", action="append", metavar="WORD", help="also means no reading; repeatable")
    add("--keep-codes", action="store_true", help="take numbers such as -9999 as readings")
    add("--dayfirst", action="store_const", const=True, help="03/04/2024 is in April")
    add("--monthfirst", dest="dayfirst", action="store_const", const=False, help="it is in March")
    add("--freq", metavar="STEP", help="average onto this spacing: 10min, hour, day, month, ...")
    add("--tz", metavar="ZONE", help="the time zone, such as Europe/Paris")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="of text (default: UTF-8)")
    add("--sheet", metavar="NAME", help="of a workbook")


def _modelling(command: ArgumentParser) -> None:
    """Flags that are not given stay absent, so the library's own defaults apply."""
    title = "model (by default, chosen from the data)"
    add = command.add_argument_group(title, argument_default=SUPPRESS).add_argument
    add("--lags", type=_lags, metavar="N", help="how many steps back; or a list such as 1,2,12")
    add("--dynamics", choices=["net", "linear"])
    add("--hidden", type=int, metavar="N", help="the network's tanh units")
    add("--noise", choices=["gaussian", "student-t"], help="the shape of the process noise")
    add("--noise-scale", type=_number, metavar="X", help="its scale, if known")
    add("--varying-noise", action="store_true", help="learn how it changes with the state")
    add("--measurement", choices=["exact", "noisy", "counts"])
    add("--measurement-scale", type=_number, metavar="X", help="of noisy readings, if known")
    add("--season", type=_or_none(_list(_number)), metavar="STEPS", help="such as 24,168; or none")
    add("--trend", action=BooleanOptionalAction, help="a level and slope that may drift")
    add("--drift", action=BooleanOptionalAction, help="let the season's shape drift too")
    add("--spikes", action=BooleanOptionalAction, help="keep lone leaps out of the dynamics")
    add("--transform", type=_transform, metavar="HOW", help="log, sqrt, nonnegative, none or 0,100")
    add("--hidden-states", type=int, metavar="N", help="parts of the state never measured")
    add("--delays", type=_list(int), metavar="STEPS", help="at which covariates act, such as 0,1")
    add = command.add_argument_group("training", argument_default=SUPPRESS).add_argument
    add("--method", choices=METHODS, help="(default: bayes)")
    add("--chains", type=int, metavar="N")
    add("--warmup", type=int, metavar="N", help="sweeps of each chain before any is kept")
    add("--samples", type=int, metavar="N", help="draws kept from each chain")
    add("--seed", type=int, default=0, metavar="N", help="the same seed gives the same result")


def _predicting(command: ArgumentParser) -> None:
    command.add_argument("--model", type=Path, help="made by `fit`; FILE is then its history")
    add = command.add_argument_group("results").add_argument
    _results(add)
    add("--draws", type=Path, metavar="FILE", help="a table with a column for each joint draw")
    add("--draw-count", type=int, default=100, metavar="N", help="in that table (default: 100)")
    add("--exceed", type=_number, metavar="X", help="add the probability of a value above X")
    add("--total", metavar="PERIOD", help="give sums by day, month, year, N steps, or all")
    add("--signal", action="store_true", help="leave out measurement noise")


def _collecting(command: ArgumentParser) -> None:
    add = command.add_argument_group("many series in one long table").add_argument
    add("--id", metavar="COLUMN", help="says which series a row is of; each is fitted on its own")
    add("--resume", type=Path, metavar="FOLDER", help="keep finished fits there, and reuse them")


def _results(add: Callable[..., Any]) -> None:
    add("--out", type=Path, metavar="FILE", help="the table: CSV, .tsv, .xlsx or .parquet")
    add("--plot", type=Path, metavar="FILE", help="a picture of it: .png, .svg or .pdf")
    add("--level", type=_number, default=0.9, metavar="P", help="of the interval (default: 0.9)")


def _backtesting(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--horizon", type=int, required=True, metavar="N", help="how many steps to predict")
    add("--origins", type=int, default=10, metavar="N", help="how many forecasts (default: 10)")
    add("--future-covariates", action="store_true", help="hand forecasts the realised ones")
    _results(add)


def _forecasting(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--horizon", type=int, required=True, metavar="N", help="how many steps to predict")
    add("--start", metavar="TIME", help="the first of them (default: after the last row)")


def _imputing(command: ArgumentParser) -> None:
    command.add_argument("--max-gap", type=int, metavar="N", help="leave longer gaps empty")


def _inspecting(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="for programs")
    command.add_argument("--plot", type=Path, metavar="FILE", help="the map of the gaps")


def _saving(command: ArgumentParser) -> None:
    command.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the model file")
    command.add_argument("--plot", type=Path, metavar="FILE", help="the learned function")


def _demonstrating(command: ArgumentParser) -> None:
    command.add_argument("folder", type=Path, nargs="?", default=Path("demo"), metavar="FOLDER")


_PREDICTING = (_predicting, _collecting, _reading, _modelling)
# Usage, purpose and groups of flags. Each is run by the function of its name in `commands`.
COMMANDS = {
    "forecast": ("FILE --horizon N", "predict the next readings", (_forecasting, *_PREDICTING)),
    "impute": ("FILE", "fill the gaps", (_imputing, *_PREDICTING)),
    "backtest": (
        "FILE --horizon N",
        "score forecasts and fills beside baselines",
        (_backtesting, _reading, _modelling),
    ),
    "inspect": ("FILE", "show what is read: grid, gaps and notices", (_inspecting, _reading)),
    "fit": ("FILE --out MODEL", "learn a model and save it", (_saving, _reading, _modelling)),
    "demo": ("[FOLDER]", "forecast two years of the Mauna Loa CO2 record", (_demonstrating,)),
}


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number such as 2.5")


def _list(kind: Callable[[str], Any]) -> Callable[[str], list]:
    def numbers(text: str) -> list:
        return [kind(part) for part in text.split(",") if part]

    return numbers


def _or_none(kind: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: None if text.lower() == "none" else kind(text)


def _lags(text: str) -> int | list[int]:
    try:
        return _list(int)(text) if "," in text else int(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is neither a count nor a list such as 1,2,12") from None


def _transform(text: str) -> Any:
    if "," in text:
        return tuple(_number(end) if end else None for end in text.split(","))
    return _or_none(str.lower)(text)
