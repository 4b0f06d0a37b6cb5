"""Which columns hold the time, and the time of each row."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsmissing.data.files.dates import NOT_A_TIME, Stamps, micros, parse_clocks, parse_dates
from tsmissing.data.files.numbers import NumberReader
from tsmissing.data.files.sheet import Sheet
from tsmissing.data.files.spelling import MONTHS, folded, is_clock, is_date, is_number, is_time_name
from tsmissing.data.files.zones import from_offsets
from tsmissing.errors import InputError

# Each part of a time that may have a column: its names, what it refines, and its range.
PARTS = {
    "year": ("years?|yr|yyyy|yy|jahr|año", None, 0, 9999),
    "month": ("month|mon|mo|mm|monat|mes", "year", 1, 12),
    "quarter": ("quarter|qtr", "year", 1, 4),
    "day": ("day|dy|dd|da|tag|día", "month", 1, 31),
    "yearday": ("doy|yday|jday|day|day of year|julian day", "year", 1, 366),
    "week": ("week|wk", "year", 1, 53),
    "hour": ("hour|hr|hh|hour ending|hour beginning", "day", 0, 24),
    "minute": ("minute|min|mn|mi|mm", "hour", 0, 59),
    "second": ("second|sec|ss", "minute", 0, 59),
}
SECONDS = {"hour": 3600, "minute": 60, "second": 1}
COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")

Roles = dict[str, str]  # from "date", "clock", "number" or a part, to its column


class Times(NamedTuple):
    index: pd.Index  # type: ignore[assignment]
    notices: tuple[str, ...] = ()


def time_columns(sheet: Sheet, named: list[str], taken: Collection[str]) -> Roles:
    """The `named` columns by role, or else those that look like the time. `taken` are not."""
    free = named or [name for name in sheet.names if name not in taken]
    dated = [n for n in free if sheet.cells[n].dtype.kind == "M" or _mostly(sheet, n, is_date)]
    # A date of export is the same in every row, and 18.00.00 is a clock time.
    dated.sort(key=lambda n: (_mostly(sheet, n, is_clock), len(set(sheet.sample(n))) == 1))
    if dated and len(dated) > 1 and len(set(sheet.sample(dated[0]))) == 1:
        dated.sort(key=lambda n: _mostly(sheet, n, is_clock) and "date" not in folded(n))
    roles = {"date": dated[0]} if dated else _parts(sheet, free, {})
    if not roles:
        timed = [n for n in free if is_time_name(n) and not _mostly(sheet, n, is_clock)]
        roles = {"number": timed[0]} if timed else {}
    clocks = [n for n in free if n not in roles.values() and _mostly(sheet, n, is_clock)]
    whole = bool(dated) and _has_clock(sheet, dated[0])
    if (
        clocks
        and not whole
        and "hour" not in roles
        and (not roles or _repeats(sheet, roles) or named)
    ):
        roles["clock"] = clocks[0]
    elif dated and not whole and _repeats(sheet, roles):
        roles |= _parts(sheet, free, {"day": dated[0]})
    if not roles:
        counters = named or [name for name in free if _counts_rows(sheet, name)]
        roles = {"number": counters[0]} if counters and (named or len(sheet.names) > 1) else {}
    if unused := [name for name in named if name not in roles.values()]:
        raise InputError(
            f"Column {unused[0]!r} does not combine with {list(roles.values())} into a time. Give "
            "--time one column, a date and a clock time, or columns named year, month, day, hour."
        )
    return roles


def row_times(sheet: Sheet, roles: Roles, dayfirst: bool | None) -> Times:
    if not roles:
        return Times(pd.RangeIndex(len(sheet.cells)))
    name = next(iter(roles.values()))
    column = sheet.cells[name]
    if column.dtype.kind in "mM" and len(roles) == 1:
        return Times(pd.Index(column).rename(name))
    later, offsets = np.zeros(len(column), "m8[us]"), None
    if "clock" in roles:
        cells = sheet.cells[roles["clock"]].to_numpy()
        later, offsets = parse_clocks(sheet, roles["clock"], cells)
    for part in SECONDS.keys() & roles.keys():
        later = later + micros(_whole_numbers(sheet, roles[part], part) * SECONDS[part])

    if "date" in roles and sheet.is_text(name):
        stamps = parse_dates(sheet, name, dayfirst, later)
    elif "date" in roles:
        stamps = Stamps(column.dt.tz_localize(None).to_numpy("M8[us]") + later)
    elif "year" in roles:
        stamps = Stamps(_calendar_days(sheet, roles) + later)
    elif "number" in roles:
        numbers = _numbers(sheet, name)
        if (coded := _coded_dates(numbers, name)) is None:
            if "clock" in roles:
                sheet.refuse(name, np.ones(len(column), bool), NOT_A_TIME)
            return Times(pd.Index(numbers, name=name))
        stamps = coded._replace(clock=coded.clock + later)
    else:  # a clock alone, which passes midnight
        days = np.append(0, np.cumsum(np.diff(later) < np.timedelta64(-12, "h")))
        return Times(pd.TimedeltaIndex(later + days * np.timedelta64(1, "D"), name=name))

    index, said = pd.DatetimeIndex(stamps.clock), ""
    if (offsets := offsets if stamps.offsets is None else stamps.offsets) is not None:
        index, said = from_offsets(index, offsets)
    name = name if len(roles) == 1 else "time"
    return Times(index.rename(name), (*stamps.notices, *filter(None, [said])))


def _mostly(sheet: Sheet, name: str, test: Callable[[str], bool]) -> bool:
    sample = sheet.sample(name)
    return 2 * sum(map(test, sample)) > len(sample)


def _has_clock(sheet: Sheet, name: str) -> bool:
    if not sheet.is_text(name):
        return not pd.DatetimeIndex(sheet.cells[name].dropna()).is_normalized
    return any(re.search(r"[1-9]\d?:\d\d|:\d?[1-9]", cell) for cell in sheet.sample(name))


def _repeats(sheet: Sheet, roles: Roles) -> bool:
    """Whether rows share a day. If not, a clock time only says when the day's reading was made."""
    days = sheet.cells[list(roles.values())].iloc[:1000]
    return bool(days.duplicated().mean() > 0.2)


def _parts(sheet: Sheet, free: list[str], given: Roles) -> Roles:
    """Columns such as year, month and day, each of which refines one found before."""
    found = dict(given)
    for part, (names, coarser, _, _) in PARTS.items():
        refined = {"month", "quarter", "yearday", "week"} & found.keys()
        if part == "hour" and "yearday" in found:
            coarser = "yearday"
        if (coarser == "year" and refined) or (coarser not in found if coarser else given):
            continue
        for name in free:
            spelled = name not in found.values() and re.fullmatch(
                names, folded(name).split(" 2")[0]
            )
            if spelled and (not coarser or _repeats(sheet, found) or coarser in ("year", "month")):
                if part != "month" or folded(name) != "mm" or _repeats(sheet, found):
                    found[part] = name
                    break
    found = {part: name for part, name in found.items() if part not in given}
    return {"number": found["year"]} if list(found) == ["year"] else found


def _counts_rows(sheet: Sheet, name: str) -> bool:
    """Whether a column rises or falls in steps that are mostly equal, as no reading does."""
    values = NumberReader(Sheet(sheet.cells[[name]].iloc[:1000], "", frozenset())).leniently(name)
    steps = np.diff(values.values[~np.isnan(values.values)])
    if not len(steps) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    unnamed = name == sheet.names[0] and name in sheet.unnamed
    share = np.mean(np.isclose(steps, np.median(steps), rtol=0.01))
    return len(steps) >= (1 if unnamed else 3) and share > (0.3 if unnamed else 0.7)


def _numbers(sheet: Sheet, name: str) -> np.ndarray:
    column = sheet.cells[name]
    if column.dtype.kind in "iu":
        return column.to_numpy(np.int64)
    reader = NumberReader(sheet)
    numbers = reader.leniently(name)
    if (bad := np.isnan(numbers.values) | (np.abs(numbers.values) > 9e18)).any():
        sheet.refuse(name, bad, NOT_A_TIME)
    values = reader.strictly(name, numbers).values
    return values.astype(np.int64) if (values == np.rint(values)).all() else values


def _whole_numbers(sheet: Sheet, name: str, part: str) -> np.ndarray:
    if part == "month" and sheet.is_text(name) and not _mostly(sheet, name, is_number):
        which, texts = pd.factorize(sheet.cells[name].to_numpy())
        names = [text.strip()[:3].lower() for text in texts]
        values = (pd.Index(MONTHS).get_indexer(names) + 1)[which]
    else:
        values = _numbers(sheet, name)
    low, high = PARTS[part][2:]
    if (bad := (values < low) | (values > high) | (values % 1 != 0)).any():
        sheet.refuse(name, bad, f"which is no {part}. Correct it, or name the times with --time.")
    return values.astype(np.int64)


def _calendar_days(sheet: Sheet, roles: Roles) -> np.ndarray:
    parts = {p: _whole_numbers(sheet, name, p) for p, name in roles.items() if p in PARTS}
    years = parts["year"]
    if years.max() < 100 and folded(roles["year"]) == "yy":
        years = years + np.where(years < 50, 2000, 1900)
    months = (years - 1970) * 12 + parts.get("month", 3 * parts.get("quarter", 1) - 2) - 1
    days = months.astype("M8[M]").astype("M8[D]") + parts.get("day", parts.get("yearday", 1)) - 1
    if "day" in roles and (bad := days.astype("M8[M]").astype(int) != months).any():
        sheet.refuse(roles["day"], bad, "which is past the end of its month. Correct it.")
    if "week" in roles:  # the first is the one that holds 4 January
        days = days + 3 - (days.astype(int) + 6) % 7 + 7 * (parts["week"] - 1)
    return days.astype("M8[us]")


def _coded_dates(numbers: np.ndarray, name: str) -> Stamps | None:
    """Dates written as numbers: 20240331, seconds since 1970, or a spreadsheet's days."""
    low, high, words = numbers.min(), numbers.max(), folded(name)
    digits = len(str(int(low)))
    calendar = re.search(r"date|datum|day|week|month|period|stamp|yyyy", words)
    if numbers.dtype.kind == "i" and digits in COMPACT and (digits > 6 or calendar):
        unique, which = np.unique(numbers, return_inverse=True)
        if 1500 <= low // 10 ** (digits - 4) <= high // 10 ** (digits - 4) < 2200:
            sample = pd.to_datetime(
                unique[:200].astype(str), format=COMPACT[digits], errors="coerce"
            )
            if sample.isna().mean() < 0.1:
                days = pd.to_datetime(unique.astype(str), format=COMPACT[digits], errors="coerce")
                if days.hasnans:
                    raise InputError(
                        f"Column {name!r} holds {unique[days.isna()][0]}, {NOT_A_TIME}"
                    )
                return Stamps(days.as_unit("us").to_numpy()[which])
    said = f"The numbers in column {name!r} were read as "
    for power, unit in enumerate(("seconds", "milliseconds", "microseconds", "nanoseconds")):
        if 3e8 * 1000**power < low and high < 4e9 * 1000**power:
            ticks = np.rint(numbers * 1000.0 ** (2 - power)).astype(np.int64).astype("M8[us]")
            return Stamps(ticks, np.zeros(len(ticks), "m8[us]"), (f"{said}{unit} since 1970.",))
    if (
        low > 10_000
        and high < 80_000
        and (calendar or ("time" in words and high - low < len(numbers) / 2))
    ):
        seconds = np.round(numbers * 86400.0, 3)
        return Stamps(SPREADSHEET_EPOCH + micros(seconds), None, (f"{said}a spreadsheet's days.",))
    return None
