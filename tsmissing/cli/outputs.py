"""Writing results: checked before any work, and in place only once all of them are whole."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from tsmissing.data.files.atomic import replacing
from tsmissing.data.files.sources import import_extra
from tsmissing.errors import InputError

PICTURES = (".png", ".svg", ".pdf")
EXTRAS = {".xlsx": ("openpyxl", "excel"), ".parquet": ("pyarrow", "parquet")}
SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_383  # below the header, and beside the times
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"

Writer = Callable[[BinaryIO], object]


def check_paths(args: Namespace) -> None:
    given = vars(args)
    taken = {_identity(given[name]) for name in ("file", "model") if given.get(name)}
    for flag in ("out", "plot", "draws"):
        if (path := given.get(flag)) is None or (flag == "out" and _is_stdout(path, args)):
            continue
        if _identity(path) in taken:
            raise InputError(
                f"--{flag} {path} is the input or another output. Choose another name."
            )
        taken.add(_identity(path))
        folder = path.resolve().parent
        if path.is_dir() or not folder.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        needed = [path] if path.exists() else [folder]
        if path.is_file():  # its successor is drafted beside it
            needed.append(folder)
        if not all(os.access(place, os.W_OK) for place in needed):
            raise InputError(f"Cannot write {path}: it or its folder is read-only. Choose another.")
        if flag == "plot" and path.suffix.lower() not in PICTURES:
            raise InputError(f"--plot must end in .png, .svg or .pdf, unlike {path}.")
        if needs := EXTRAS.get(path.suffix.lower()):
            import_extra(*needs)


def check_size(path: Path | None, rows: int, columns: int) -> None:
    if path and path.suffix.lower() == ".xlsx" and (rows > SHEET_ROWS or columns > SHEET_COLUMNS):
        raise InputError(f"{path} would be too large for Excel. Write CSV or Parquet instead.")


def write_all(writers: dict[Path, Writer]) -> None:
    with ExitStack() as drafts:
        for path, write in writers.items():
            file = drafts.enter_context(replacing(path))
            write(file)
            file.flush()
    for path in writers:
        print(f"Wrote {path}", file=sys.stderr)


def write_results(table: pd.DataFrame, args: Namespace, others: dict[Path, Writer]) -> None:
    """The main table goes to --out, or else to standard output."""
    if args.out and not _is_stdout(args.out, args):
        write_all({args.out: table_writer(table, args.out)} | others)
    else:
        write_all(others)
        print_text(_delimited(table, ","))


def print_text(text: str) -> None:
    """As UTF-8 whatever the locale, so that what is printed can be read back."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(text)
    sys.stdout.flush()


def table_writer(table: pd.DataFrame, path: Path) -> Writer:
    """`table` is indexed by time or horizon, and has a column that names the variables."""
    kind = path.suffix.lower()
    if kind == ".parquet":
        return lambda file: table.reset_index().to_parquet(file, index=False)
    if kind == ".xlsx":
        return lambda file: _write_workbook(table, file)
    return lambda file: file.write(_delimited(table, "\t" if kind == ".tsv" else ",").encode())


def picture(path: Path | None, draw: Callable[[], Any]) -> dict[Path, Writer]:
    """The writer of --plot, if that was given."""
    if path is None:
        return {}

    def write(file: BinaryIO) -> None:
        import matplotlib.pyplot as plt  # slow to import

        figure = np.ravel(draw())[0].figure
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
        plt.close(figure)

    return {path: write}


def iso_times(index: pd.Index, dates: bool = True) -> pd.Index:
    """With `dates`, a time of day is left out if it is always midnight. Numbers stay numbers."""
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if index.dtype.kind not in "mM":
        return index
    if isinstance(index, pd.TimedeltaIndex) or index.tz is not None:
        return index.map(lambda time: time.isoformat())
    whole = (index == index.floor("s")).all()
    unit: Any = "D" if dates and index.is_normalized else "s" if whole else index.unit
    return pd.Index(np.datetime_as_string(index.to_numpy(), unit), name=index.name)


def _delimited(table: pd.DataFrame, delimiter: str) -> str:
    table = table.set_axis(iso_times(table.index))
    for column in table.columns.intersection(["id", "variable"]):
        names = table[column].astype(str)  # a spreadsheet would run one that begins like a formula
        table[column] = names.str.replace(FORMULA_START, r"'\1", regex=True).array
    return table.to_csv(sep=delimiter, lineterminator="\n")


def _write_workbook(table: pd.DataFrame, file: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    page = book.create_sheet("tsmissing")
    page.column_dimensions["A"].width = 26

    def cell(value: Any) -> Any:
        if isinstance(value, str):  # a formula is only ever text here
            typed = WriteOnlyCell(page, ILLEGAL_CHARACTERS_RE.sub(" ", value))
            typed.data_type = "s"
        elif isinstance(value, float) and not np.isnan(value):  # the library would keep 16 digits
            typed = WriteOnlyCell(page, repr(value))
            typed.data_type = "n"
        else:
            return None if pd.isna(value) else value
        return typed

    index = table.index
    native = isinstance(index, pd.DatetimeIndex) and index.tz is None and index[0].year > 1900
    table = table if native else table.set_axis(iso_times(index))  # Excel has no zones
    page.append([cell(index.name), *map(cell, table.columns)])
    for row in table.itertuples():
        page.append([cell(value) for value in row])
    book.save(file)


def _is_stdout(path: Path, args: Namespace) -> bool:
    return str(path) == "-" and args.command != "fit"


def _identity(path: str | Path) -> object:
    """The same for every name of a file: links, other letter case, redirected standard input."""
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
        return status.st_dev, status.st_ino
    return Path(path).resolve()
