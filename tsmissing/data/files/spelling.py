"""What a cell looks like, before it is parsed: a number, a time, a word, or nothing."""

import re
import unicodedata

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
_DAY = r"\d{1,4}(?:st|nd|rd|th)?"
_DATE = "|".join(
    [
        r"\d{1,4}(?:-\d\d?-|/\d\d?/|\. ?\d\d?\. ?)\d{1,4}",
        r"\d{4}(?:[-/]|[- ]?[qmw]|年)\d\d?(?:-\d|月(?:\d\d?日)?)?|(?:\d\d?[-/]|q\d[-/ ]?)\d{4}",
        rf"(?:{_DAY}[-/. ]*)?{_MONTH}[-/., ]*{_DAY}(?:[-/, ]+\d{{2,4}})?|\d{{4}}[-/ ]{_MONTH}",
        r"\d{8}(?=[t_ ]\d)",
    ]
)
_ZONE = r"\s*(?:[ap]\.?m\.?)?\s*[a-z]{0,4}\s*(?:[-+]\d\d?(?::?\d\d)?)?"
_CLOCK = rf"\d\d?(?::\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?|\.\d\d\.\d\d){_ZONE}"

_DATE_TIME = re.compile(
    rf"(?:{WEEKDAY})?(?:{_DATE})(?:(?:t|[_: ]|, )\s*(?:{_CLOCK}|\d\d?[.h]?\d{{0,4}}{_ZONE}))?", re.I
)
_CLOCK_ALONE = re.compile(_CLOCK, re.I)
_NUMBER = re.compile(
    r"[<>≤≥(]?=? ?[-+\u2212]?[$€£¥]?"
    r"(?:\d{1,3}(?:[.,'\u00a0\u202f]\d{3})+|\d*)(?:[.,]?\d+|(?<=\d)\.?)(?:e[-+]?\d+)?[-)]? ?[%€]?",
    re.I,
)
_NO_READING = re.compile(
    r"[-.*?/#_\u2013\u2014]*|#.*[!?]|#?n/?a|[-+]?(?:nan|inf)|null|none|missing"
)
_TIME_NAME = re.compile(
    r"(?:(?:obs|observation|sample|local|utc|unix|elapsed|start|decimal) ?)?"
    r"(?:date ?time|time ?stamp|time ?step|date|time|epoch|year|month|week|day|hour|period|step"
    r"|index|t|ts|ds|datum|zeit|jahr|fecha)(?: (?:utc|gmt|local|s|sec|ms|min|h))?"
    r"|decimal|elapsed|unix|yyyymm(?:dd)?(?:hh)?"
)
LONGEST_VALUE = 64  # characters; it also bounds the time that the patterns can take


def is_date(cell: str) -> bool:
    return len(cell) <= LONGEST_VALUE and bool(_DATE_TIME.fullmatch(cell.strip()))


def is_clock(cell: str) -> bool:
    return len(cell) <= LONGEST_VALUE and bool(_CLOCK_ALONE.fullmatch(cell.strip()))


def is_number(cell: str) -> bool:
    return len(cell) <= LONGEST_VALUE and bool(_NUMBER.fullmatch(cell.strip()))


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_clock(cell)


def is_word(cell: str) -> bool:
    """Text that could be a name: neither a value nor a usual way to say that there is none."""
    return not (is_value(cell) or _NO_READING.fullmatch(cell.strip().lower()))


def folded(name: str) -> str:
    """A name without its letter case, and with only single spaces between its words."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def is_time_name(name: str) -> bool:
    """As "Date", "obs_time" and "t (s)" are. A unit in brackets does not count."""
    return bool(_TIME_NAME.fullmatch(folded(re.sub(r"[(\[].*", "", name))))
