"""`read`: a file to `Readings` on their grid, with a notice of each thing that was inferred."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tsmissing.data.files.codes import missing_codes, suspected_code
from tsmissing.data.files.columns import refuse_if_many, series_columns
from tsmissing.data.files.numbers import NumberReader, Numbers
from tsmissing.data.files.sheet import Sheet
from tsmissing.data.files.sources import Source, open_sheet
from tsmissing.data.files.spelling import MONTHS, folded
from tsmissing.data.files.time_columns import Roles, time_columns
from tsmissing.data.files.times import row_times
from tsmissing.data.files.zones import in_zone
from tsmissing.data.placing import place
from tsmissing.data.readings import Readings
from tsmissing.errors import InputError

Names = str | Sequence[str] | None


def read(
    path: Source,
    time: Names = None,
    value: Names = None,
    na: Any = (),
    dayfirst: bool | None = None,
    freq: Any = None,
    tz: Any = None,
    *,
    errors: Names = None,
    decimal: str | None = None,
    keep_codes: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Readings:
    """Read delimited text, an Excel workbook or Parquet from a path, an open file or "-".

    The result's `values` has a row for every time of the grid. It is a Series if there is one
    variable, unless `value` is a list. Its `notices` say what was inferred and left out.

    time, value: the columns of the times and of the readings. By default they are recognised.
    na: further words or numbers that mean no reading.
    dayfirst: whether 03/04/2024 is in April, where the file does not show it.
    freq: a spacing such as "10min" or "month". Readings that share a step are averaged.
    tz: the zone of clock times, or the one to convert to if they have offsets.
    errors: for each variable, the column of its standard errors.
    decimal: "." or ",", where the file does not show which marks decimals.
    keep_codes: take numbers such as -9999 as readings, however far out they lie.
    encoding, sheet: by default UTF-8, and a workbook's first sheet that holds a table.
    """
    request = Request(time, value, na, dayfirst, freq, tz, errors, decimal, keep_codes)
    return request.applied_to(open_sheet(path, encoding, sheet))[0]


@dataclass(frozen=True)
class Request:
    """What to take from a sheet, in `read`'s terms, and which columns are covariates."""

    time: Names = None
    value: Names = None
    na: Any = ()
    dayfirst: bool | None = None
    freq: Any = None
    tz: Any = None
    errors: Names = None
    decimal: str | None = None
    keep_codes: bool = False
    covariates: Names = None

    def applied_to(self, sheet: Sheet) -> tuple[Readings, pd.DataFrame | None]:
        """The readings, and the covariates if any were asked for."""
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , and not {self.decimal!r}.")
        sheet = replace(sheet, decimal=self.decimal)
        asked = (self.time, self.value, self.errors, self.covariates)
        time, value, errors, covariates = (_columns(sheet, names) for names in asked)
        if twice := [n for n, count in Counter(time + value + covariates).items() if count > 1]:
            raise InputError(f"Column {twice[0]!r} is asked for twice. Name it once.")
        roles = time_columns(sheet, time, {*value, *errors, *covariates})
        if not value:
            sheet, roles = _months_in_a_column(sheet, roles)
        sheet = _timed_rows(sheet, roles)
        index, notices = row_times(sheet, roles, self.dayfirst, named=bool(time))
        index = index if self.tz is None else in_zone(index, self.tz)

        rest = [name for name in sheet.names if name not in {*roles.values(), *errors, *covariates}]
        found, beside, said = self._numbers(sheet, value, rest, errors + covariates)
        if errors and len(errors) != len(found):
            raise InputError(f"--errors must name a column for each of {list(found)}, in order.")
        errors_of = dict(zip(found, errors, strict=False))
        found, left_out = _with_readings(found, sheet)
        parts = {
            "values": {name: numbers.values for name, numbers in found.items()},
            "lower": {name: numbers.lower for name, numbers in found.items()},
            "upper": {name: numbers.upper for name, numbers in found.items()},
            "errors": {name: beside[errors_of[name]] for name in found if errors},
        }
        parts = {k: part for k, part in parts.items() if not np.isnan(list(part.values())).all()}
        if covariates:
            parts["covariates"] = {name: beside[name] for name in covariates}
        frames, placed = _on_a_grid(parts, index, sheet.source, self.freq)
        driving = frames.pop("covariates", None)
        flat = len(found) == 1 and (self.value is None or isinstance(self.value, str))
        fields = {part: frame.iloc[:, 0] if flat else frame for part, frame in frames.items()}
        notices = (*sheet.notices, *notices, *placed, *said, *left_out)
        return Readings(**fields, notices=notices), driving

    def _numbers(
        self, sheet: Sheet, value: list[str], candidates: list[str], others: list[str]
    ) -> tuple[dict[str, Numbers], dict[str, np.ndarray], list[str]]:
        """The series, which are `value` or else among `candidates`; the `others`; and notices."""
        reader = NumberReader(sheet, tuple(map(str, _listed(self.na))))
        refuse_if_many(value, sheet)
        if value:
            found, said = {name: reader.read(name) for name in value}, list[str]()
        else:
            found, said = series_columns(reader, candidates)
        beside = {name: reader.read(name) for name in others}
        for name, numbers in (found | beside).items():
            reader.refuse_misreadings(name, numbers)
            said += self._clean(name, numbers)
        return found, {name: numbers.values for name, numbers in beside.items()}, said

    def _clean(self, name: str, numbers: Numbers) -> list[str]:
        """Blank a column's missing-value codes, and say what it held besides plain numbers."""
        values, words, said = numbers.values, numbers.words, []
        codes = [] if self.keep_codes else missing_codes(values)
        for code in codes:
            words[f"{code:.7g}"] = int(np.sum(values == code))
            values[values == code] = np.nan
        if words:
            listed = ", ".join(f"{word[:20]!r} ({n:,})" for word, n in words.most_common(10))
            remedy = " --keep-codes keeps such numbers." if codes else ""
            said.append(f"these were read as missing: {listed}.{remedy}")
        if (odd := suspected_code(values)) is not None:
            whole = f"{odd:.17g}"  # --na must match it exactly
            said.append(f"{whole} recurs far from the rest. If it means missing, use --na={whole}.")
        if count := np.sum(numbers.known & np.isnan(values)):
            said.append(f"cells with < or > ({count:,}) are censored: only their bound is known.")
        if numbers.unit:
            said.append(f"the unit {numbers.unit!r} was dropped from the numbers.")
        return [f"In column {name!r}, {text}" for text in said]


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _columns(sheet: Sheet, names: Names) -> list[str]:
    """One name may list several with commas, unless a column is called just that."""
    given = [str(name) for name in _listed(names)]
    known = set(map(folded, sheet.names))
    parts = ([name] if folded(name) in known else name.split(",") for name in given)
    return [sheet.find(name.strip()) for part in parts for name in part]


def _months_in_a_column(sheet: Sheet, roles: Roles) -> tuple[Sheet, Roles]:
    """A table with a row for each year and a column for each month is one monthly series."""
    months = {folded(name)[:3]: name for name in reversed(sheet.names)}
    if list(roles) != ["number"] or not months.keys() >= set(MONTHS):
        return sheet, roles
    wide = sheet.cells[[months[month] for month in MONTHS]]
    years = sheet.cells[roles["number"]].repeat(12)
    numbers = np.tile(np.arange(1, 13), len(wide))
    values = wide.to_numpy().ravel()
    cells = years.to_frame("year").assign(month=numbers, value=values)
    cells = cells.astype({"value": values.dtype})[~np.repeat(sheet.is_blank(roles["number"]), 12)]
    said = "The twelve months' columns were read as one series. --value names a column instead."
    return replace(sheet, cells=cells).noting(said), {"year": "year", "month": "month"}


def _timed_rows(sheet: Sheet, roles: Roles) -> Sheet:
    """Without the blank rows, which are gaps only where rows have no times."""
    if not roles:
        if len(sheet.unnamed) == len(sheet.names) > 1:
            raise InputError(
                f"{sheet.source} begins with numbers, not a header, and no column looks like the "
                "time. Add a row of column names."
            )
        return sheet.noting("No column holds times, so rows are numbered and blank ones are gaps.")
    name = next(iter(roles.values()))
    untimed = sheet.is_blank(name)
    if untimed.all():
        raise InputError(f"Column {name!r} holds no times. Name another with --time.")
    if untimed.any():
        rest = sheet.keeping(untimed)
        if (filled := ~rest.blank_rows()).any():
            rest.refuse(name, filled, "so the row has no time. Give it one, or delete the row.")
    return sheet.keeping(~untimed)


def _with_readings(found: dict[str, Numbers], sheet: Sheet) -> tuple[dict[str, Numbers], list[str]]:
    blank = [name for name, numbers in found.items() if np.isnan(numbers.values).all()]
    if len(blank) == len(found):
        raise InputError(
            f"{sheet.source}: column {blank[0]} has no observed values, so there are no readings. "
            f"Choose another with --value, from {sheet.names[:50]}."
        )
    said = [f"Column {name!r} has no observed values, and was left out." for name in blank]
    return {name: numbers for name, numbers in found.items() if name not in blank}, said


def _on_a_grid(
    parts: dict[str, dict[str, np.ndarray]], index: pd.Index, source: str, freq: Any
) -> tuple[dict[str, pd.DataFrame], tuple[str, ...]]:
    """All the columns are placed together, since they share their rows."""
    stacked = np.stack([column for part in parts.values() for column in part.values()])
    values, grid, start, notices = place(pd.DataFrame(stacked.T, index), source, freq=freq)
    labels, frames = grid.labels(start, start + len(values)), {}
    for part, columns in parts.items():
        own, values = values[:, : len(columns)], values[:, len(columns) :]
        frames[part] = pd.DataFrame(own, labels, list(columns))
        if part in ("lower", "upper"):  # a step that also holds a plain reading keeps that
            frames[part] = frames[part].where(frames["values"].isna())
    return frames, notices
