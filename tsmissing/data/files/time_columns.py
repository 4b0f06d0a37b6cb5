"""Which of a sheet's columns hold the time."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsmissing.data.files.numbers import NumberReader
from tsmissing.data.files.sheet import Sheet
from tsmissing.data.files.spelling import folded, is_clock, is_date, is_time_name
from tsmissing.errors import InputError

Roles = dict[str, str]  # from "date", "number", "clock" or one of PARTS, to its column
TOP_ROWS = 1000


class Part(NamedTuple):
    names: str  # a pattern
    refines: tuple[str, ...]  # the roles that it may follow
    low: int
    high: int


PARTS = {
    "year": Part("years?|yr|yyyy|yy|jahr|año", (), 0, 9999),
    "month": Part("month|mon|mo|mm|monat|mes", ("year",), 1, 12),
    "quarter": Part("quarter|qtr", ("year",), 1, 4),
    "day": Part("day|dy|dd|da|tag|día", ("month",), 1, 31),
    "yearday": Part("doy|yday|jday|day|day of year|julian day", ("year",), 1, 366),
    "week": Part("week|wk", ("year",), 1, 53),
    "hour": Part("hour|hr|hh|hour (ending|beginning)", ("day", "yearday", "date"), 0, 24),
    "minute": Part("minute|min|mn|mi|mm( 2)?", ("hour",), 0, 59),
    "second": Part("second|sec|ss", ("minute",), 0, 59),
}
# Names that are as often a reading's: millimetres, a minimum, a heart rate.
_ALSO_READINGS = {("month", "mm"), ("minute", "min"), ("hour", "hr"), ("hour", "hour")}
_BARE_CLOCK = re.compile("time|hhmm(ss)?|hr mn|hour minute|(uhr)?zeit")  # 930 for 09:30


def time_columns(sheet: Sheet, named: list[str], taken: Collection[str]) -> Roles:
    """The `named` columns by role, or else those that look like the time. `taken` are not."""
    free = named or [name for name in sheet.names if name not in taken]
    clocks = [name for name in free if _mostly(sheet, name, is_clock)]
    dates = [n for n in free if sheet.cells[n].dtype.kind == "M" or _mostly(sheet, n, is_date)]
    # 18.00.00 may be either, and a date of export is the same in every row.
    dates.sort(key=lambda n: (n in clocks and "dat" not in folded(n), _is_fixed(sheet, n)))
    roles = {"date": dates[0]} if dates else {}
    if not (dates and _has_clock(sheet, dates[0])):
        roles = _with_parts(sheet, free, roles)
        roles = roles or _numbered(sheet, [n for n in free if n not in clocks], bool(clocks), named)
        clocks += [name for name in free if roles and _BARE_CLOCK.fullmatch(folded(name))]
        clocks = [name for name in clocks if name not in roles.values()]
        if clocks and "hour" not in roles and (named or not roles or _repeats(sheet, roles)):
            roles["clock"] = clocks[0]
    if not roles and len(sheet.names) > 1:  # to number the rows instead would hide absent ones
        unread = [name for name in free if _mostly(sheet, name, _mentions_a_time)]
        roles = {"date": unread[0]} if unread else {}
    if unused := [name for name in named if name not in roles.values()]:
        raise InputError(
            f"Column {unused[0]!r} does not combine with {list(roles.values())} into a time. Give "
            "--time one column, a date and a clock time, or columns named year, month, day, hour."
        )
    return roles


def _with_parts(sheet: Sheet, free: list[str], roles: Roles) -> Roles:
    """Add columns such as year, month and day, each of which refines the one before."""
    roles = dict(roles)
    for role, part in PARTS.items():
        finest = next(reversed(roles), None)
        if finest not in (part.refines or (None,)):
            continue
        for name in free:
            spelled = name not in roles.values() and re.fullmatch(part.names, folded(name))
            if spelled and ((role, folded(name)) not in _ALSO_READINGS or _repeats(sheet, roles)):
                roles[role] = name
                break
    return {"number": roles["year"]} if list(roles) == ["year"] else roles


def _numbered(sheet: Sheet, free: list[str], has_clock: bool, named: list[str]) -> Roles:
    """A column with a time's name; failing that and a clock, one that rises in equal steps."""
    if named or len(sheet.names) == 1:
        return {"number": free[0]} if named and free else {}
    timed = [name for name in free if is_time_name(name)]
    vague = [name for name in timed if len(name) < 3 or folded(name) in ("index", "period")]
    found = [name for name in timed if name not in vague]
    if not found and not has_clock:
        found = [name for name in vague if _evenness(sheet, name) > 0]
        found = found or [name for name in free if _evenness(sheet, name) > 0.7]
    return {"number": found[0]} if found else {}


def _mostly(sheet: Sheet, name: str, test: Callable[[str], bool]) -> bool:
    sample = sheet.sample(name)
    return 2 * sum(map(test, sample)) > len(sample)


def _mentions_a_time(cell: str) -> bool:
    """A clock time, or a year after something else."""
    return bool(re.search(r"\d:\d\d|\w\.?[ /-](19|20)\d\d\b", cell))


def _is_fixed(sheet: Sheet, name: str) -> bool:
    return len(set(sheet.sample(name))) == 1


def _has_clock(sheet: Sheet, name: str) -> bool:
    if not sheet.is_text(name):
        return not pd.DatetimeIndex(sheet.cells[name].dropna()).is_normalized
    return any(re.search(r"[1-9]\d?:\d\d|:\d?[1-9]", cell) for cell in sheet.sample(name))


def _repeats(sheet: Sheet, roles: Roles) -> bool:
    """Whether rows share these times. If not, a clock only says when a day's reading was made."""
    return bool(sheet.cells[list(roles.values())].iloc[:TOP_ROWS].duplicated().mean() > 0.2)


def _evenness(sheet: Sheet, name: str) -> float:
    """The share of a column's steps that are equal, or zero unless it mostly goes one way."""
    top = replace(sheet, cells=sheet.cells[[name]].iloc[:TOP_ROWS])
    values = NumberReader(top).read(name).values
    with np.errstate(all="ignore"):
        steps = np.diff(values[~np.isnan(values)])
        if not len(steps) or max(np.mean(steps > 0), np.mean(steps < 0)) < 0.9:
            return 0.0
        if name == sheet.names[0] and name in sheet.unnamed:  # as pandas writes an index
            return 1.0
        equal = np.mean(np.isclose(steps, np.median(steps), rtol=0.01))
    return float(max(equal * (len(steps) > 2), 0.01))
