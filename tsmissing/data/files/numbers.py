"""A column's cells as numbers, detection limits and words for a missing reading."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsmissing.data.files.sheet import Sheet
from tsmissing.data.files.spelling import LONGEST_VALUE

OTHER_MARK = {".": ",", ",": "."}
_SWAP_MARKS = str.maketrans({",": ".", ".": "!"})  # a cell with a point must fail as a plain float
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_NO_READING = re.compile(r"\D*|#.*|-?1\.#.*")  # words, #DIV/0!, and Windows' -1.#IND
_CELL = re.compile(
    r"(?P<side>[<>≤≥])?=? ?(?P<open>\()?(?P<sign>[-+])?(?P<before>[$€£¥] ?)?(?P<inner>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,]|[ '](?=\d{3}))*)(?P<power>[eE][-+]?\d+)?"
    r"(?(open)\)|(?P<after>-)?) ?(?P<unit>(?![dDeE][-+]?\d)[^\d\s.,()+-][^\s]{0,11})?"
)
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # a fraction, or thousands
_GROUPED = {
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:[, ']\d{2,3})*[, ']\d{3}|\d*)(?:\.\d*)?"),
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:[. ']\d{3})+|\d*)(?:,\d*)?"),
}


class Numbers(NamedTuple):
    values: np.ndarray  # NaN where there is no plain number
    lower: np.ndarray
    upper: np.ndarray
    words: Counter[str]  # what stood for a missing reading
    unreadable: np.ndarray  # cells with digits that make no number
    unit: str = ""  # that was typed beside the numbers
    doubtful: np.ndarray | None = None  # cells whose mark may be a decimal or a thousands one

    @property
    def known(self) -> np.ndarray:
        return ~(np.isnan(self.values) & np.isnan(self.lower) & np.isnan(self.upper))


@dataclass(frozen=True)
class NumberReader:
    """Reads the columns of one sheet. `na` lists words and numbers that mean no reading."""

    sheet: Sheet
    na: tuple[str, ...] = ()

    def refuse_misreadings(self, name: str, numbers: Numbers) -> None:
        if numbers.unreadable.any():
            remedy = "Correct it, or declare it a missing reading with --na."
            self.sheet.refuse(name, numbers.unreadable, f"which is not a number. {remedy}")
        if numbers.doubtful is not None:
            self.sheet.refuse(
                name,
                numbers.doubtful,
                "whose mark may be a decimal one or may separate thousands. Say which mark is the "
                "decimal one with --decimal . or --decimal ,",
            )

    def read(self, name: str) -> Numbers:
        """Cells that could be misread are only marked, since the column may prove to be text."""
        column = self.sheet.cells[name]
        if self.sheet.is_text(name):
            numbers = self._from_text(column.to_numpy())
        else:
            values = np.array(column.to_numpy(float, na_value=np.nan))
            none = np.full(len(values), np.nan)
            times = np.full(len(values), column.dtype.kind in "mM")
            numbers = Numbers(values, none, none, Counter(), unreadable=times)
        values = numbers.values
        codes = [_plain(word.replace(",", ".").replace("\u2212", "-")) for word in self.na]
        if column.dtype == np.float32:
            codes = list(np.array(codes, np.float32))
        dropped = np.isinf(values) | np.isin(values, codes)
        for value, count in zip(*np.unique(values[dropped], return_counts=True), strict=True):
            numbers.words[f"{value:.7g}"] += int(count)
        values[dropped] = np.nan
        return numbers

    def _from_text(self, cells: np.ndarray) -> Numbers:
        which, texts = pd.factorize(cells)  # each spelling is parsed once
        mark, doubt = self._mark(texts)
        plain = texts if mark == "." else [text.translate(_SWAP_MARKS) for text in texts]
        parsed = np.full((3, len(texts)), np.nan)
        parsed[0] = np.fromiter(map(_plain, plain), float, len(texts))
        counts, declared = np.bincount(which), {_tidy(word).casefold() for word in self.na}
        words, units = Counter[str](), {}
        unreadable = np.zeros(len(texts), bool)
        for i in np.flatnonzero(np.isnan(parsed[0])).tolist():
            text = _tidy(texts[i])
            if text.casefold() in declared or _NO_READING.fullmatch(text):
                words[text] += int(counts[i])
            elif cell := _parse(text, mark):
                side, value, units[i] = cell
                parsed[side, i] = value
            else:
                unreadable[i] = True
        del words[""]

        # A unit that most cells share is no news, while a stray suffix may change the meaning.
        tally = Counter[str]()
        for i, unit in units.items():
            tally[unit] += int(counts[i])
        total = counts[~np.isnan(parsed).all(0)].sum()
        unit = next((unit for unit, count in tally.items() if unit and 2 * count > total), "")
        unreadable[[i for i, own in units.items() if own not in ("", unit)]] = True
        doubtful = None
        if doubt:
            doubtful = np.array([bool(_EITHER.search(text)) for text in texts])[which]
        values, lower, upper = parsed[:, which]
        return Numbers(values, lower, upper, words, unreadable[which], unit, doubtful)

    def _mark(self, texts: np.ndarray) -> tuple[str, bool]:
        """The decimal mark, and whether it is in doubt."""
        if self.sheet.decimal:
            return self.sheet.decimal, False
        joined = "".join(texts)
        if "," not in joined and ("." not in joined or self._usual_mark != ","):
            return ".", False
        shown, either, whole = _marks_shown(texts[:: 1 + len(texts) // 20_000])
        if len(shown) or not either:
            mark = max(shown, key=shown.__getitem__, default=self._usual_mark or ".")
            return mark, either[OTHER_MARK[mark]] > shown[mark] + whole
        mark = max(either, key=either.__getitem__)
        if mark == self._usual_mark:
            return mark, len(either) > 1
        return OTHER_MARK[mark], not (self._usual_mark and (whole or self._shown_mark == "."))

    @cached_property
    def _shown_mark(self) -> str | None:
        samples = (cell for name in self.sheet.names for cell in self.sheet.sample(name))
        shown = _marks_shown(cell for cell in samples if cell.count(".") < 2)[0]
        return next(iter(shown)) if len(shown) == 1 else None

    @cached_property
    def _usual_mark(self) -> str | None:
        """What the rest of the file shows. Semicolons are used where commas mark decimals."""
        return self._shown_mark or {";": ",", ",": "."}.get(self.sheet.delimiter or "")


def _plain(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().translate(_TYPOGRAPHY)


def _marks_shown(texts: Iterable[str]) -> tuple[Counter[str], Counter[str], int]:
    """Counts of cells that show the decimal mark, that hold a doubtful one, and that have none."""
    shown, either, whole = Counter[str](), Counter[str](), 0
    for text in texts:
        if len(text) <= LONGEST_VALUE and (cell := _CELL.fullmatch(_tidy(text))):
            digits = cell["digits"]
            marks = [mark for mark, pattern in _GROUPED.items() if pattern.fullmatch(digits)]
            if len(marks) == 1:
                shown[marks[0]] += 1
            elif _EITHER.fullmatch(digits):
                either[digits[-4]] += 1
            else:
                whole += len(marks) == 2
    return shown, either, whole


def _parse(text: str, mark: str) -> tuple[int, float, str] | None:
    """0, 1 or 2 for a value, a lower or an upper bound; the number; and any unit beside it."""
    cell = _CELL.fullmatch(text) if len(text) <= LONGEST_VALUE else None
    marks = [m for m in (mark, OTHER_MARK[mark]) if cell and _GROUPED[m].fullmatch(cell["digits"])]
    if not cell or not marks:
        return None
    digits = re.sub(rf"[^\d{marks[0]}]", "", cell["digits"]).replace(",", ".")
    negative = cell["open"] or cell["inner"] or cell["after"] or cell["sign"] == "-"
    value = float(digits + (cell["power"] or "")) * (-1 if negative else 1)
    side = 0 if not cell["side"] else 1 if cell["side"] in ">≥" else 2
    unit = (cell["before"] or cell["unit"] or "").strip()
    return (side, value, unit) if math.isfinite(value) else None
