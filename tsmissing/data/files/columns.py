"""Which columns are series, and not text, codes, counters or flags."""

import re

import numpy as np

from tsmissing.data.files.numbers import NumberReader, Numbers
from tsmissing.data.files.sheet import Sheet
from tsmissing.data.files.spelling import folded, is_clock, is_date, is_time_name, is_word
from tsmissing.data.frames import MOST_VARIABLES
from tsmissing.errors import InputError

_LABEL = re.compile(
    r"(?:.* )?(?:id|no|nr|cd|code|flags?|qc|qa|qualifier|status|attributes)(?: \d+)?"
    r"|(?:flag|qc|qa) .*|quality|station|site|record|row|counter|seq|sequence|unnamed \d+"
    r"|weekday|dow|day of (?:week|year)|doy|minute|second|quarter"
)
MOST_WORDS = 20  # different ones in a column of readings


def series_columns(reader: NumberReader, names: list[str]) -> tuple[dict[str, Numbers], list[str]]:
    """Those of `names` that are series, and a notice of the rest."""
    sheet, found, reasons = reader.sheet, {}, {}
    for name in names:
        if _is_text(sheet, name) and len(names) > 1:
            reasons[name] = "text"
            continue
        numbers = reader.read(name)
        read = numbers.known.sum()
        if not read and (len(names) > 1 or not numbers.unreadable.any()):
            worded = any(map(is_word, sheet.sample(name)))
            reasons[name] = "text" if worded else "no observed values"
        elif len(names) > 1 and numbers.unreadable.sum() > read:
            reasons[name] = "text"
        else:
            found[name] = numbers
    # Each kind gives way only to something that is more like a series.
    for reason, test in _NOT_SERIES.items():
        rest = {name: n for name, n in found.items() if not test(sheet, name, n.values[n.known])}
        if rest:
            reasons |= dict.fromkeys((name for name in found if name not in rest), reason)
            found = rest
    left_out = ", ".join(f"{name!r} ({reasons[name]})" for name in names[:50] if name in reasons)
    if not found:
        detail = f" ({left_out})" if left_out else ""
        raise InputError(
            f"{sheet.source} has no readings: no column beside the time holds numbers{detail}. "
            "Name the columns with --time and --value."
        )
    refuse_if_many(list(found), sheet)
    return found, [f"Left out {left_out}. --value names the columns to use."] if reasons else []


def refuse_if_many(names: list[str], sheet: Sheet) -> None:
    if len(names) > MOST_VARIABLES:
        raise InputError(
            f"{sheet.source} has {len(names)} variables, past the limit of {MOST_VARIABLES}. "
            f"Choose with --value from {names[:50]}."
        )


def _is_text(sheet: Sheet, name: str) -> bool:
    """Judged from a sample, to spare parsing. A few words may stand for missing readings."""
    if sheet.cells[name].dtype.kind in "mM":
        return True
    sample = sheet.sample(name)
    words = [cell for cell in sample if is_word(cell) or is_date(cell) or is_clock(cell)]
    measured = sum(bool(re.fullmatch(r"[-+]?[\d.,]+ ?[^\d\s:/.,-]\S*", cell)) for cell in words)
    varied = len(set(words)) > MOST_WORDS and len(words) > len(sample) / 2
    return bool(words) and 2 * measured < len(words) and (varied or len(words) == len(sample) > 100)


def _is_label(sheet: Sheet, name: str, values: np.ndarray) -> bool:
    named = _LABEL.fullmatch(folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    if named and name == "NO":  # nitric oxide
        return False
    timed = len(name) > 2 and is_time_name(name)  # "T" is as often a temperature
    rising, whole = not (np.diff(values) < 0).any(), (values == np.rint(values)).all()
    return (timed and rising) or (whole and bool(named or timed))


def _is_counter(sheet: Sheet, name: str, values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(steps) > 2 and max(np.mean(steps == 1), np.mean(steps == -1)) > 0.9


_NOT_SERIES = {
    "a code or a time": _is_label,
    "a counter": _is_counter,
    "constant": lambda sheet, name, values: len(values) > 0 and (values == values[0]).all(),
    "unnamed": lambda sheet, name, values: name in sheet.unnamed,
    "a flag": lambda sheet, name, values: np.isin(values, (0, 1)).all(),
}
