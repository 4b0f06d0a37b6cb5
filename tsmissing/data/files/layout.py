"""Finding the table among a file's cells: below titles and units, above totals and notes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tsmissing.data.files.sheet import Sheet
from tsmissing.data.files.spelling import is_date, is_number, is_time_name, is_value, is_word
from tsmissing.errors import InputError

TOP_ROWS = 400
MOST_HEADER_ROWS = 5
MOST_DETAIL_ROWS = 30  # of "name, value" pairs, or of a small table, above the real one
_UNIT = re.compile(r"[(\[].*[)\]]|\d+[a-z]")

Row = list[str]


def find_table(cells: pd.DataFrame, source: str, delimiter: str | None) -> Sheet:
    """`cells` is text, indexed by line from 0."""
    rows = [[cell.strip() for cell in row] for row in cells.iloc[:TOP_ROWS].to_numpy()]
    valued = np.array([list(map(is_value, row)) for row in rows], bool)
    if not valued.any():
        if cells.shape[1] == 1 and len(rows) == TOP_ROWS:  # a long gap may open a lone column
            return Sheet.named(cells.iloc[1:].rename(lambda line: line + 1), rows[0], source)
        raise InputError(
            f"{source} has no readings: no numbers were found in it. It should be a table with "
            "a row for each time."
        )
    key, keyed = _key_column(rows, valued)
    first = _first_row(rows, valued, keyed)
    header, start = _header(rows[:first], rows[first], valued, key)
    body = cells.iloc[start:].set_axis(cells.index[start:] + 1)
    notices = []
    if (stop := _end(body, key)) < len(body):
        line, text = body.index[stop], " ".join(" ".join(body.iloc[stop]).split())
        notices.append(f"Left out the rows below the table, from line {line} ({text[:40]!r}).")
        body = body.iloc[:stop]
    if header and header[key] and body.shape[1] > 1:
        body = body[body[key].to_numpy() != header[key]]  # files that were joined repeat it

    header = header or [""] * body.shape[1]
    used = [i for i, name in enumerate(header) if name or any(map(str.strip, body[i].to_numpy()))]
    sheet = Sheet.named(body[used], [header[i] for i in used], source)
    last = sheet.names[-1]
    if delimiter in (",", " ") and any(header) and last in sheet.unnamed:
        numbers = np.fromiter(map(is_number, sheet.cells[last].to_numpy()), bool)
        if numbers.any():
            sheet.refuse(
                last,
                numbers,
                "past the last name in the header. Name every column, and put quotation marks "
                "round numbers and times that hold commas or spaces.",
            )
    return replace(sheet, delimiter=delimiter).noting(*notices)


def _key_column(rows: list[Row], valued: np.ndarray) -> tuple[int, np.ndarray]:
    """The column that best tells rows of data from others, and the rows where it has a value."""
    dated = np.array([list(map(is_date, row)) for row in rows], bool)
    kind = dated if 2 * dated.sum(0).max() >= valued.sum(0).max() else valued
    key = int(np.argmax(kind.sum(0) >= 0.9 * kind.sum(0).max()))
    return key, kind[:, key]


def _first_row(rows: list[Row], valued: np.ndarray, keyed: np.ndarray) -> int:
    """Of data. Values above a later row of names were details of the export."""
    main = 2 * valued.sum(0) >= valued.sum(0).max()
    first = int(keyed.argmax())
    for at in range(first + 1, len(rows)):
        above = keyed[:at].sum()
        if above > min(MOST_DETAIL_ROWS, keyed[at:].sum()):
            break
        names = {cell for cell, counts in zip(rows[at], main, strict=True) if counts}
        if not valued[at].any() and sum(map(is_word, names)) > 1 and rows[at] not in rows[:at]:
            first = at + int(keyed[at:].argmax())
    return first


def _header(above: list[Row], first: Row, valued: np.ndarray, key: int) -> tuple[Row, int]:
    """The names, if there are any, and the row at which the data begin."""
    worded = [at for at, row in enumerate(above) if any(map(is_word, row))]
    if not worded:  # pandas heads a nameless series ",0"
        filled = [at for at, row in enumerate(above) if any(row)]
        if filled and valued[filled[0]].any() and not above[filled[0]][key] and key == 0:
            return above[filled[0]], filled[0] + 1
        return [], min([*filled, len(above)])
    block = [at for at in worded if at > worded[-1] - MOST_HEADER_ROWS]
    data = np.array(valued[len(above) :].any(0))
    data[key] = data.sum() <= 1  # the times' column may lack a name, unless it is the only one

    def merit(at: int) -> tuple:
        row = above[at]
        names = {cell for cell, wanted in zip(row, data, strict=True) if wanted and cell}
        units = any(map(_UNIT.fullmatch, names))
        timed = is_time_name(row[key]) * (len(above) - at)  # names come before units
        return len(names), not valued[at].any(), timed, bool(row[key]), not units

    best = max(reversed(block), key=merit)
    if not merit(best)[0] and not is_time_name(above[best][key]):
        return [], len(above)  # only a title
    # Units follow the names. A row of dashes is units too, unless rows have no times to lack.
    has_times = is_date(first[key]) or is_time_name(above[best][key])
    bare = range(best, len(above)) if has_times else block
    return above[best], 1 + max([best, *(at for at in bare if not valued[at].any())])


def _end(body: pd.DataFrame, key: int) -> int:
    """Where totals and notes begin: rows with words, but no value in the key column."""
    tail = body.iloc[-TOP_ROWS:].to_numpy()
    stop = len(tail)
    for at in reversed(range(len(tail))):
        words = [cell for cell in tail[at] if is_word(cell)]
        total = any(re.match(r"\s*(grand )?(total|sum|mean|average)\b", w, re.I) for w in words[:1])
        if is_value(tail[at][key]) and (not total or is_date(tail[at][key]) or not key):
            return len(body) - len(tail) + stop
        if total or (words and (len(tail[at]) > 1 or " " in words[0].strip())):
            stop = at
    return len(body)
