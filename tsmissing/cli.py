"""The command line. Results go to standard output or --out, everything else to standard error."""

import argparse
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import tsmissing as tsm
from tsmissing.errors import ConvergenceWarning, InputError, require_whole

if TYPE_CHECKING:
    import pandas as pd

REFUSED, UNCONVERGED, INTERRUPTED = 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # it is printed as a notice
            return _run(_demo(args.folder) if args.command == "demo" else args)
    except (InputError, OSError) as error:
        print(f"tsmissing: {error}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        print("tsmissing: interrupted", file=sys.stderr)
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tsmissing", description="Forecast and fill time series with gaps."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    forecast = commands.add_parser("forecast", help="predict the next readings")
    forecast.add_argument("--horizon", type=int, required=True, help="how many steps ahead")
    impute = commands.add_parser("impute", help="fill the gaps")
    for command in (forecast, impute):
        add = command.add_argument
        add("file", type=Path, help="a CSV with a header; an empty cell or absent row is a gap")
        add("--time", help="the column of ISO times or numbers (default: the first)")
        add("--value", action="append", help="a column to model; repeatable (default: all others)")
        add("--out", type=Path, help="write the table here, not to standard output")
        add("--plot", type=Path, help="draw to this file (.png, .svg or .pdf)")
        add("--level", type=float, default=0.9, help="of the interval (default: 0.9)")
        add("--seed", type=int, default=0, help="the same seed gives the same result")
    demo = commands.add_parser("demo", help="forecast two years of the Mauna Loa CO2 record")
    demo.add_argument("folder", type=Path, nargs="?", default=Path("demo"), help="(default: demo)")
    return parser


def _demo(folder: Path) -> argparse.Namespace:
    from tsmissing.data.files import CO2

    folder.mkdir(parents=True, exist_ok=True)
    outputs = f"--out={folder / 'co2_forecast.csv'}", f"--plot={folder / 'co2_forecast.png'}"
    return _parser().parse_args(["forecast", str(CO2), "--horizon=104", *outputs])


def _run(args: argparse.Namespace) -> int:
    from tsmissing.data.files import read_csv

    _check(args)
    fit = tsm.fit(read_csv(args.file, args.time, args.value), seed=args.seed)
    if args.command == "forecast":
        prediction = fit.forecast(args.horizon, seed=args.seed)
    else:
        prediction = fit.impute(seed=args.seed)
    print(fit.summary(), file=sys.stderr)
    for notice in prediction.notices[len(fit.notices) :]:
        print(f"Notice: {notice}", file=sys.stderr)

    text = _csv(prediction.to_frame(args.level))
    if args.out:
        _write(args.out, lambda path: path.write_text(text, encoding="utf-8"))
    else:
        sys.stdout.write(text)
    if args.plot:
        import matplotlib.pyplot as plt

        prediction.plot(args.level)
        _write(args.plot, lambda path: plt.savefig(path, dpi=150))
        plt.close()
    return 0 if fit.converged else UNCONVERGED


def _check(args: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail only after the fit."""
    if args.command == "forecast":
        require_whole("--horizon", args.horizon, 1, 25_000)
    if not 0 < args.level < 1:
        raise InputError(f"--level must lie between 0 and 1, as 0.9 does, not {args.level}.")
    if args.plot and args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot must end in .png, .svg or .pdf, unlike {args.plot}.")
    taken = {args.file.resolve()}
    for path in filter(None, (args.out, args.plot)):
        if path.resolve() in taken:
            raise InputError(f"{path} is the input or the other output. Choose another name.")
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        taken.add(path.resolve())


def _csv(frame: "pd.DataFrame") -> str:
    import pandas as pd

    times = frame.index
    if isinstance(times, pd.DatetimeIndex):
        dates = times.tz is None and times.is_normalized
        frame.index = times.map(lambda time: (time.date() if dates else time).isoformat())
    # A spreadsheet would run a name that begins like a formula.
    frame["variable"] = frame["variable"].str.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    return frame.to_csv(lineterminator="\n")


def _write(path: Path, write: Callable[[Path], object]) -> None:
    """Replace a file only once its successor is whole."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        write(path)
        return
    target = path.resolve()
    draft = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        write(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    print(f"Wrote {path}", file=sys.stderr)
