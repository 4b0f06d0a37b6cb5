"""The time of each row, from the columns that hold it."""

import re
from functools import partial

import numpy as np
import pandas as pd

from tsmissing.data.files.dates import NOT_A_TIME, Stamps, micros, parse_clocks, parse_dates
from tsmissing.data.files.numbers import NumberReader
from tsmissing.data.files.sheet import Sheet
from tsmissing.data.files.spelling import MONTHS, folded, is_number, is_time_name
from tsmissing.data.files.time_columns import PARTS, Roles
from tsmissing.data.files.zones import from_offsets
from tsmissing.errors import InputError

SECONDS = {"hour": 3600, "minute": 60, "second": 1}
COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")


def row_times(
    sheet: Sheet, roles: Roles, dayfirst: bool | None, named: bool
) -> tuple[pd.Index, tuple[str, ...]]:
    """The times, and notices of what was inferred. `named` says that the user chose the columns."""
    if not roles:
        return pd.RangeIndex(len(sheet.cells)), ()
    name = next(iter(roles.values()))
    column = sheet.cells[name]
    if column.dtype.kind in "mM" and len(roles) == 1:
        return pd.Index(column).rename(name), ()
    later, offsets = np.zeros(len(column), "m8[us]"), None
    if "clock" in roles:
        later, offsets = parse_clocks(sheet, roles["clock"], _clock_cells(sheet, roles["clock"]))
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
            said = f"Column {name!r} goes in equal steps, so it was taken for the time."
            guessed = not (is_time_name(name) or named or name in sheet.unnamed)
            return pd.Index(numbers, name=name), (said,) if guessed else ()
        stamps = coded._replace(clock=coded.clock + later)
    else:  # a clock alone, which passes midnight
        days = np.append(0, np.cumsum(np.diff(later) < np.timedelta64(-12, "h")))
        return pd.TimedeltaIndex(later + days * np.timedelta64(1, "D"), name=name), ()

    index = pd.DatetimeIndex(stamps.clock, name=name if len(roles) == 1 else "time")
    offsets = offsets if stamps.offsets is None else stamps.offsets
    if offsets is None:
        return index, stamps.notices
    zoned, notices = from_offsets(index, offsets)
    return zoned.rename(index.name), stamps.notices + notices


def _clock_cells(sheet: Sheet, name: str) -> np.ndarray:
    """Where 09:30 is written 930, the leading zeros come back."""
    cells = sheet.cells[name].astype(str).to_numpy(object)
    if not all(cell.strip().isdecimal() for cell in cells[:: 1 + len(cells) // 100]):
        return cells
    width = max(len(cell.strip()) for cell in cells)
    return np.array([cell.strip().zfill(width + width % 2) for cell in cells], object)


def _numbers(sheet: Sheet, name: str) -> np.ndarray:
    column = sheet.cells[name]
    if column.dtype.kind in "iu":
        return column.to_numpy(np.int64)
    reader = NumberReader(sheet)
    numbers = reader.read(name)
    if (bad := np.isnan(numbers.values) | (np.abs(numbers.values) > 9e18)).any():
        sheet.refuse(name, bad, NOT_A_TIME)
    reader.refuse_misreadings(name, numbers)
    values = numbers.values
    return values.astype(np.int64) if (values == np.rint(values)).all() else values


def _whole_numbers(sheet: Sheet, name: str, part: str) -> np.ndarray:
    if part == "month" and sheet.is_text(name) and not any(map(is_number, sheet.sample(name))):
        which, texts = pd.factorize(sheet.cells[name].to_numpy())
        names = [text.strip()[:3].lower() for text in texts]
        values = (pd.Index(MONTHS).get_indexer(names) + 1)[which]
    else:
        values = _numbers(sheet, name)
    if (bad := (values < PARTS[part].low) | (values > PARTS[part].high) | (values % 1 != 0)).any():
        sheet.refuse(name, bad, f"which is no {part}. Correct it, or name the times with --time.")
    return values.astype(np.int64)


def _calendar_days(sheet: Sheet, roles: Roles) -> np.ndarray:
    parts = {p: _whole_numbers(sheet, name, p) for p, name in roles.items() if p in PARTS}
    years = parts["year"]
    if years.max() < 100 and folded(roles["year"]) == "yy":
        years = years + np.where(years < 50, 2000, 1900)
    months = (years - 1970) * 12 + parts.get("month", 3 * parts.get("quarter", 1) - 2) - 1
    firsts = months.astype("M8[M]").astype("M8[D]").astype(int)
    days = firsts + parts.get("day", parts.get("yearday", 1)) - 1
    if "day" in roles and (bad := days.astype("M8[D]").astype("M8[M]").astype(int) != months).any():
        sheet.refuse(roles["day"], bad, "which is past the end of its month. Correct it.")
    if "week" in roles:  # the first is the one that holds 4 January
        days = days + 3 - (days + 6) % 7 + 7 * (parts["week"] - 1)
    return days.astype("M8[D]").astype("M8[us]")


def _coded_dates(numbers: np.ndarray, name: str) -> Stamps | None:
    """Dates written as numbers: 20240331, seconds since 1970, or a spreadsheet's days."""
    low, high, words = numbers.min(), numbers.max(), folded(name)
    digits = len(str(int(low)))
    calendar = re.search(r"date|datum|day|week|month|period|stamp|yyyy", words)
    compact = numbers.dtype.kind == "i" and digits in COMPACT and (digits > 6 or calendar)
    if compact and (stamps := _compact_dates(numbers, digits, name)):
        return stamps
    said = f"The numbers in column {name!r} were read as "
    for power, unit in enumerate(("seconds", "milliseconds", "microseconds", "nanoseconds")):
        if 3e8 * 1000**power < low and high < 4e9 * 1000**power:
            ticks = np.rint(numbers * 1000.0 ** (2 - power)).astype(np.int64).astype("M8[us]")
            return Stamps(ticks, np.zeros(len(ticks), "m8[us]"), (f"{said}{unit} since 1970.",))
    within_days = "time" in words and high - low < len(numbers) / 2
    if low > 10_000 and high < 80_000 and (calendar or within_days):
        seconds = np.round(numbers * 86400.0, 3)
        return Stamps(SPREADSHEET_EPOCH + micros(seconds), None, (f"{said}a spreadsheet's days.",))
    return None


def _compact_dates(numbers: np.ndarray, digits: int, name: str) -> Stamps | None:
    """None unless nearly all of the first are dates. Then one that is none is a mistake."""
    unique, which = np.unique(numbers, return_inverse=True)
    first_year, last_year = unique[[0, -1]] // 10 ** (digits - 4)
    if first_year < 1500 or last_year >= 2200:
        return None
    parse = partial(pd.to_datetime, format=COMPACT[digits], errors="coerce")
    if parse(unique[:200].astype(str)).isna().mean() >= 0.1:
        return None
    days = parse(unique.astype(str))
    if days.hasnans:
        raise InputError(f"Column {name!r} holds {unique[days.isna()][0]}, {NOT_A_TIME}")
    return Stamps(days.as_unit("us").to_numpy()[which])
