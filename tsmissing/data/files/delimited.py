"""Splitting text into cells."""

import csv
import io
import re
from collections import Counter

import pandas as pd

from tsmissing.data.files.sheet import refuse_if_large
from tsmissing.data.files.spelling import is_number, is_value
from tsmissing.errors import InputError

DELIMITERS = ("\t", ";", "|", ",", " ")  # of two that explain as much, the earlier wins
SAMPLE_LINES = 400
SKIPPED = "\x07"  # stands in for a line without data, so that the others keep their numbers
NO_DELIMITER = "\x1f"  # the parsers need one, even for a lone column
# No comments: a spreadsheet's #N/A, #NV, #DIV/0! and ####, or a first column that is named "#".
_COMMENT = re.compile(r"\n *(?:#(?!N/A|N/?[A-Z]\n|[A-Z/0]+[!?]|#+\n|[,;] ?\w)|```)[^\n]*")


def split_text(text: str, name: str) -> tuple[pd.DataFrame, str | None]:
    """Cells of text, indexed by line from 0, and the delimiter unless there is one column."""
    if "\0" in text:
        raise InputError(
            f"{name} holds NUL bytes, so it is damaged, binary, or UTF-16 (--encoding utf-16)."
        )
    if not text or text.isspace():
        raise InputError(f"{name} is empty. Check the export.")
    text = "\n" + text.replace("\r\n", "\n").replace("\r", "\n")
    refuse_if_large(lines := text.count("\n") - 1, 1, name)
    top = text[: 1 << 22].split("\n", 10 * SAMPLE_LINES)[1:]
    if "#" in text or "```" in text:
        text = _COMMENT.sub(f"\n{SKIPPED}", text)
    sample = [line for line in top if not _is_comment(line)][:SAMPLE_LINES]
    bottom = text[-4000:].split("\n")[1:]  # a note below the table may be wider than it
    try:
        delimiter = _delimiter(sample)
        width = max(map(len, _split(sample + bottom, delimiter)), default=1) or 1
        refuse_if_large(lines, width, name)
        if delimiter:  # only in a lone column is an empty line a gap
            text = re.sub(r"\n *(?=\n)", f"\n{SKIPPED}", text)
        cells = pd.read_csv(
            io.BytesIO(text[1:].encode(errors="replace")),
            sep=r"\s+" if delimiter == " " else delimiter or NO_DELIMITER,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
        if len(cells) < lines:
            _refuse_swallowed_rows(cells, delimiter, name)
        cells = cells[cells[0].to_numpy() != SKIPPED]
        return _with_commented_header(cells, top, delimiter), delimiter
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).split("error: ")[-1].strip()
        raise InputError(
            f"{name} is not a table: {cause}. Look there for a stray delimiter or quotation mark."
        ) from error


def _refuse_swallowed_rows(cells: pd.DataFrame, delimiter: str | None, name: str) -> None:
    """A quoted remark may span lines, but two stray quotation marks would hide the rows between."""
    for _, column in cells.items():
        for line, cell in enumerate(column.to_numpy(), 1):
            if "\n" not in cell:
                continue
            rows = (inner.split(delimiter) for inner in cell.split("\n")[1:])
            if any(len(row) >= cells.shape[1] and _digits(row) for row in rows):
                raise InputError(
                    f"{name} has a quotation mark near line {line} that is closed only on a later "
                    "row. Delete it."
                )


def _is_comment(line: str) -> bool:
    return bool(_COMMENT.match(f"\n{line}\n"))


def _split(lines: list[str], delimiter: str | None) -> list[list[str]]:
    if delimiter == " ":
        lines = [" ".join(re.split(r"[ \t]+", line.strip(" \t"))) for line in lines]
    return list(csv.reader(lines, delimiter=delimiter or NO_DELIMITER, skipinitialspace=True))


def _delimiter(lines: list[str]) -> str | None:
    """The one that leaves most digits in cells that are numbers or times.

    The standard sniffer goes by how often characters recur, so titles and decimal commas fool it.
    """
    best, most = None, 0
    for delimiter in DELIMITERS:
        if not any(delimiter in line for line in lines):
            continue
        rows = [(len(row), _digits(row)) for row in _split(lines, delimiter)]
        widths = Counter(width > 1 for width, digits in rows if digits)
        digits = sum(digits for _, digits in rows)
        if delimiter == " " and best and any(best in line for line in _words_above(lines, best)):
            break  # spaces also lie within cells, and the header shows another delimiter
        if widths[True] > widths[False] and digits > most:
            best, most = delimiter, digits
    if best in (",", " "):
        whole = [is_number(line) or not any(map(is_number, line.split(best))) for line in lines]
        first = next((i for i, line in enumerate(lines) if is_number(line)), 0)
        if all(whole) and first and best not in lines[first - 1]:
            return None  # one column, with decimal commas
    return best


def _words_above(lines: list[str], delimiter: str) -> list[str]:
    """The last line before any that holds a value."""
    first = next((i for i, row in enumerate(_split(lines, delimiter)) if _digits(row)), 0)
    return [line for line in lines[:first] if line.strip()][-1:]


def _digits(row: list[str]) -> int:
    return sum(sum(map(str.isdigit, cell)) for cell in row[:100] if is_value(cell))


def _with_commented_header(
    cells: pd.DataFrame, top: list[str], delimiter: str | None
) -> pd.DataFrame:
    """Where data follow comments at once, the last comments may hold the names, as NumPy's do."""
    if cells.empty or not any(map(is_value, cells.iloc[0])):
        return cells
    first = cells.index[0]
    for line in top[max(first - 2, 0) : first]:
        if _is_comment(line):
            names = _split([line.lstrip(" #") or "#"], delimiter)[0]
            if len(names) == cells.shape[1] and not any(map(is_value, names)):
                return pd.concat([pd.DataFrame([names], [first - 1], dtype=object), cells])
    return cells
