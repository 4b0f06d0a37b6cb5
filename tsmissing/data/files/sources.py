"""Opening a file of any supported kind as a sheet."""

import io
import os
import re
import sys
import warnings
import zipfile
from importlib import import_module
from typing import IO, Any

import pandas as pd

from tsmissing.data.files.delimited import split_text
from tsmissing.data.files.layout import find_table
from tsmissing.data.files.sheet import Sheet, refuse_if_large
from tsmissing.data.files.spelling import is_value
from tsmissing.errors import InputError

Source = str | os.PathLike[str] | IO[Any]
MOST_BYTES = 500_000_000


def open_sheet(source: Source, encoding: str | None, sheet: str | None) -> Sheet:
    """The kind is told by the first bytes, since names mislead and standard input has none."""
    name, content = _content(source)
    if isinstance(content, bytes) and content.startswith(b"PK\x03\x04"):
        return _workbook(content, name, sheet)
    if sheet is not None:
        raise InputError(f"{name} is not an Excel workbook, so it has no sheets. Drop --sheet.")
    if isinstance(content, bytes) and content.startswith(b"PAR1"):
        return _parquet(content, name)
    if isinstance(content, bytes) and content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    text = content if isinstance(content, str) else _decoded(content, name, encoding or "utf-8")
    cells, delimiter = split_text(text.replace("\ufeff", ""), name)  # joined files have several
    return find_table(cells, name, delimiter)


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{extra.capitalize()} files need an extra package. Install it with: "
            f'pip install "tsmissing[{extra}]"'
        ) from error


def _content(source: Source) -> tuple[str, bytes | str]:
    name = "The input"
    try:
        if isinstance(source, str | os.PathLike) and source != "-":
            name = os.fspath(source)
            _refuse_if_heavy(os.stat(source).st_size, name)
            with open(source, "rb") as file:
                return name, _drain(file, name)
        if source != "-" and not hasattr(source, "read"):
            raise InputError(f"read takes a path or an open file, not a {type(source).__name__}.")
        return name, _drain(sys.stdin.buffer if source == "-" else source, name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error


def _drain(file: Any, name: str) -> bytes | str:
    """In pieces, since a pipe does not say how long it is."""
    pieces, size = [], 0
    while piece := file.read(1 << 24):
        pieces.append(piece)
        _refuse_if_heavy(size := size + len(piece), name)
    return piece.join(pieces)


def _refuse_if_heavy(size: int, name: str) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{name} holds more than the limit of {MOST_BYTES // 10**6} MB. Export fewer rows or "
            "columns."
        )


def _decoded(content: bytes, name: str, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError as error:
        raise InputError(f"--encoding {encoding} is unknown. Try cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text ({error}). Name its encoding with --encoding: cp1252 "
            "and utf-16 are usual on Windows."
        ) from error


def _workbook(content: bytes, name: str, wanted: str | None) -> Sheet:
    openpyxl = import_extra("openpyxl", "excel")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _refuse_if_heavy(sum(member.file_size for member in archive.infolist()), name)
        with warnings.catch_warnings(action="ignore"):  # of styles and the like, which are unused
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            pages = {page.title: page for page in book.worksheets}
            title = _sheet_title(pages, wanted, name)
            rows = _rows(pages[title], name)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the library raises whatever its parsers do
        raise InputError(
            f"{name} is not a whole Excel workbook ({error!r}). Save it again, or unzip it."
        ) from error
    sheet = find_table(pd.DataFrame(rows, dtype=object), name, None)
    if wanted is None and len(pages) > 1:
        sheet = sheet.noting(f"Read sheet {title!r} of {list(pages)}. --sheet names another.")
    return sheet


def _sheet_title(pages: dict[str, Any], wanted: str | None, name: str) -> str:
    """By default the first whose top holds a good share of values, as a page of notes does not."""
    if wanted is None:
        counts = {
            title: sum(is_value(cell) for row in _rows(page, name, 200) for cell in row)
            for title, page in pages.items()
        }
        return next(title for title, count in counts.items() if 10 * count >= max(counts.values()))
    for title in pages:
        if title.casefold() == str(wanted).casefold():
            return title
    raise InputError(f"{name} has no sheet {wanted!r}. Choose from {list(pages)}.")


def _rows(page: Any, name: str, most: int | None = None) -> list[list[str]]:
    page.reset_dimensions()  # some programs record a wrong size
    rows, width = [], 0
    for row in page.iter_rows(max_row=most, values_only=True):
        cells = [_as_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        rows.append(cells)
        refuse_if_large(len(rows), width := max(width, len(cells)), name)
    return [row + [""] * (width - len(row)) for row in rows]


def _as_text(cell: Any) -> str:
    """A typed 1.234 gets a fourth decimal, so that its point cannot pass for a thousands mark."""
    if isinstance(cell, float):
        return re.sub(r"\.\d{3}(?!\d)", r"\g<0>0", repr(cell))
    return "" if cell is None else str(cell)


def _parquet(content: bytes, name: str) -> Sheet:
    parquet = import_extra("pyarrow.parquet", "parquet")
    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        refuse_if_large(file.metadata.num_rows, file.metadata.num_columns, name)
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
        if frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [_plain(column) for _, column in frame.items()]
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{name} is not a whole Parquet file ({error!r}). Write it again."
        ) from error
    if frame.empty:
        raise InputError(f"{name} has no rows of readings. Check the export.")
    cells = pd.concat(columns, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Sheet.named(cells, list(map(str, frame.columns)), name)


def _plain(column: pd.Series) -> pd.Series:
    """Numbers and times stay as they are, and all else is read as text would be."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind in "iufmM":
        return column
    return column.astype(object).where(column.notna(), "").map(str).astype(object)
