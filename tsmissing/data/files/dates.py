"""Dates and clock times from text, however they are spelled."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsmissing.data.files.sheet import Sheet
from tsmissing.data.files.spelling import LONGEST_VALUE, WEEKDAY

NOT_A_TIME = (
    "which is not a date or time that can be read. Correct it (2024-03-31 14:00 always works), "
    "or name the column of times with --time."
)
PLAIN_FORMATS = (
    *("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%G w %V %u"),
)
ORDERS = {
    "day first": ("%d %m %Y", "%d %m %y"),
    "month first": ("%m %d %Y", "%m %d %y"),
    "year first": ("%y %m %d",),
}
_CLOCK = re.compile(
    r"(\d\d?)(?:[:.h]?(\d\d)(?:[:.]?(\d\d)(?:[.,](\d+))?)?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt|[a-z]{2,4}t)?\s*(?:([-+])(\d\d?):?(\d\d)?)?"
)
_CLOCK_WITHOUT_COLON = re.compile(
    r"(?:\d{8}|\d[-/.]\w+[-/.]\d+|[a-z] \d{4})([Tt_ ])(?:\d\d?(?:[.h]\d\d[\d.]*)?|\d{4}|\d{6})Z?$"
)
_UTC = ("z", "utc", "gmt")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")


class Stamps(NamedTuple):
    clock: np.ndarray  # datetime64[us], as written
    offsets: np.ndarray | None = None  # timedelta64[us] ahead of UTC, if they were written
    notices: tuple[str, ...] = ()


def parse_dates(sheet: Sheet, name: str, dayfirst: bool | None, later: np.ndarray) -> Stamps:
    """`later` is a time of day from other columns, which helps to tell days from months."""
    cells = sheet.cells[name].to_numpy()
    if _ISO.fullmatch(cells[0]) and len(set(map(len, cells))) == 1:
        times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True, cache=False)
        if not times.hasnans:
            return Stamps(times.tz_localize(None).as_unit("us").to_numpy() + later)
    date_cells, clock_cells = _split(cells)
    clock, offsets = parse_clocks(sheet, name, clock_cells)
    which, texts = pd.factorize(date_cells)
    words = pd.Index([_words(text) for text in texts], dtype=object)
    plain = _by_formats(words, PLAIN_FORMATS, np.full(len(words), "NaT", "M8[us]"))
    if not np.isnat(plain).any():
        return Stamps(plain[which] + clock + later, offsets)

    orders = list(ORDERS) if dayfirst is None else ["day first" if dayfirst else "month first"]
    tried = {order: _by_formats(words, ORDERS[order], plain)[which] for order in orders}
    valid = {o: days + clock + later for o, days in tried.items() if not np.isnat(days).any()}
    if not valid:
        best = min(tried, key=lambda order: np.isnat(tried[order]).sum())
        bad = np.isnat(tried[best])
        order_mattered = (bad != np.isnat(plain[which])).any()
        sheet.refuse(name, bad, f"read {best}, {NOT_A_TIME}" if order_mattered else NOT_A_TIME)
    order = _most_regular(valid)
    if order is None:
        sheet.refuse(
            name,
            np.not_equal(*list(valid.values())[:2]),
            "and the whole column has an ambiguous day/month order. Say which comes first with "
            "--dayfirst or --monthfirst (dayfirst= in read).",
        )
    said = f"Dates were read {order}, since only then are they evenly spaced."
    return Stamps(valid[order], offsets, (said,) if len(valid) > 1 else ())


def parse_clocks(
    sheet: Sheet, name: str, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """The time since midnight, and the offsets from UTC if there are any."""
    which, texts = pd.factorize(cells)
    clock, offsets = np.array([_clock(text) for text in texts]).T[:, which]
    if np.isnan(clock).any():
        sheet.refuse(name, np.isnan(clock), NOT_A_TIME)
    zoned = ~np.isnan(offsets)
    if zoned.any() and not zoned.all():
        remedy = "but only some times have an offset from UTC. Give it to all of them, or none."
        sheet.refuse(name, zoned != (zoned.mean() > 0.5), remedy)
    return micros(clock), micros(offsets) if zoned.any() else None


def micros(seconds: np.ndarray) -> np.ndarray:
    return np.rint(seconds * 1e6).astype(np.int64).astype("m8[us]")


def _split(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's date and its clock time, of which there are far fewer different ones."""
    if match := _CLOCK_WITHOUT_COLON.search(cells[0].strip()):
        cuts = [cell.rstrip().rfind(match[1]) + 1 or None for cell in cells]
    else:
        cuts = [at - 2 if (at := cell.find(":")) > 2 else None for cell in cells]
    dates = [cell[:cut] for cell, cut in zip(cells, cuts, strict=True)]
    clocks = [cell[cut:] if cut else "0" for cell, cut in zip(cells, cuts, strict=True)]
    return np.array(dates, object), np.array(clocks, object)


def _clock(text: str) -> tuple[float, float]:
    """Seconds since midnight and ahead of UTC. NaN for what is wrong or absent."""
    match = _CLOCK.fullmatch(text.strip().lower().removeprefix("t"))
    if not match or len(text) > LONGEST_VALUE:
        return np.nan, np.nan
    half, zone, sign, hours, minutes = match.groups("")[4:]
    hour, minute = int(match[1]), int(match[2] or 0)
    second = float(f"{match[3] or 0}.{match[4] or 0}")
    if minute > 59 or second >= 61 or hour > (12 if half else 24) or int(hours or 0) > 14:
        return np.nan, np.nan
    hour = hour % 12 + 12 * (half == "p") if half else hour
    offset = int(f"{sign}1") * (int(hours or 0) * 3600 + int(minutes or 0) * 60)
    return hour * 3600 + minute * 60 + second, offset if sign or zone in _UTC else np.nan


def _words(text: str) -> str:
    """A date's parts between single spaces, with months in three letters."""
    text = unicodedata.normalize("NFKC", text[:LONGEST_VALUE]).strip().lower()
    text = re.sub(rf"^{WEEKDAY}|(?<=\d)(?:st|nd|rd|th|t$)|(?<=\d)m(?=\d)|[年月日]", " ", text)
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)\b", r"\1 \2 \3", text.replace("_", " "))
    text = re.sub(r"q([1-4])", lambda quarter: f" {3 * int(quarter[1]) - 2} ", text)
    parts = [part[:3] if part.isalpha() else part for part in re.findall(r"\d+|[^\W\d]+", text)]
    return " ".join(parts + ["1"] * (len(parts) == 3 and parts[1] == "w"))


def _by_formats(words: pd.Index, formats: tuple[str, ...], days: np.ndarray) -> np.ndarray:
    """Fill in those of `days` that are still unknown."""
    days = days.copy()
    for spelling in formats:
        if (unknown := np.isnat(days)).any():
            found = pd.to_datetime(words[unknown], format=spelling, errors="coerce")
            days[unknown] = (_one_century(found) if "%y" in spelling else found).as_unit("us")
    return days


def _one_century(days: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Two-digit years turn over in 1969, which would cut a record from 1950 in two."""
    years = np.unique(days.dropna().year)
    gaps = np.diff(years)
    if not len(gaps) or gaps.max() <= 100 - np.ptp(years):
        return days
    return days.where(days.year <= years[gaps.argmax()], days - pd.DateOffset(years=100))


def _most_regular(readings: dict[str, np.ndarray]) -> str | None:
    """The reading that fills its span far better than any other that differs from it."""

    def occupancy(times: np.ndarray) -> float:
        gaps = np.diff(np.unique(times)).astype(float)
        return np.median(gaps) / gaps.mean() if len(gaps) else 1.0

    if len(readings) == 1:
        return next(iter(readings))
    scores = {order: occupancy(times) for order, times in readings.items()}
    scores["year first"] = scores.get("year first", 0) / 4  # it is rare
    best = max(readings, key=scores.__getitem__)
    rivals = [o for o, times in readings.items() if not np.array_equal(times, readings[best])]
    return best if all(scores[best] > 3 * scores[order] for order in rivals) else None
