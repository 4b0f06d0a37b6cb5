"""A file's table as named columns of cells, each of which knows its line."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from tsmissing.data.files.spelling import folded
from tsmissing.data.grid import MOST_STEPS
from tsmissing.errors import InputError

MOST_COLUMNS = 2000
MOST_CELLS = 30_000_000
SAMPLE = 300


@dataclass(frozen=True)
class Sheet:
    """A column of `cells` is text, or else numbers or times that the format itself typed."""

    cells: pd.DataFrame  # indexed by line
    source: str
    unnamed: frozenset[str]  # the names made up for columns that had none
    delimiter: str | None = None
    decimal: str | None = None  # the mark, if the user named it
    notices: tuple[str, ...] = ()

    @classmethod
    def named(cls, cells: pd.DataFrame, header: list[str], source: str) -> "Sheet":
        names, unnamed, seen = [], set(), Counter[str]()
        for number, given in enumerate(header, 1):
            made_up = "value" if len(header) == 1 else f"column {number}"
            name = base = " ".join(given.split()) or made_up
            while seen[name]:
                seen[base] += 1
                name = f"{base} ({seen[base]})"
            seen[name] += 1
            names.append(name)
            if not given.strip():
                unnamed.add(name)
        cells = cells.set_axis(pd.Index(names, dtype=object), axis=1)
        return cls(cells, source, frozenset(unnamed))

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, name: Any) -> str:
        """The column that a user means, whatever its letter case and punctuation."""
        name = str(name)
        for plain in (str, str.casefold, folded):
            if len(matches := [own for own in self.names if plain(own) == plain(name)]) == 1:
                return matches[0]
        raise InputError(f"{self.source} has no column {name!r}. Choose from {self.names[:50]}.")

    def is_text(self, name: str) -> bool:
        return self.cells[name].dtype == object

    def sample(self, name: str) -> list[str]:
        """Cells that are not blank, from all along a column."""
        cells = self.cells[name].to_numpy() if self.is_text(name) else np.zeros(0, object)
        cells = cells[:: 1 + len(cells) // SAMPLE]
        return [cell.strip() for cell in cells if cell.strip()]

    def is_blank(self, name: str) -> np.ndarray:
        column = self.cells[name]
        if not self.is_text(name):
            return column.isna().to_numpy()
        return np.fromiter((not cell or cell.isspace() for cell in column.to_numpy()), bool)

    def blank_rows(self) -> np.ndarray:
        return np.all([self.is_blank(name) for name in self.names], 0)

    def keeping(self, rows: np.ndarray) -> "Sheet":
        return self if rows.all() else replace(self, cells=self.cells[rows])

    def noting(self, *notices: str) -> "Sheet":
        return replace(self, notices=(*self.notices, *notices))

    def refuse(self, name: str, bad: np.ndarray, reason: str) -> NoReturn:
        """Raise an error that quotes the first `bad` cell of a column."""
        row = int(np.argmax(bad))
        raise InputError(
            f"{self.source}, line {self.cells.index[row]}: column {name!r} holds "
            f"{str(self.cells[name].iloc[row])[:80]!r}, {reason}"
        )


def refuse_if_large(rows: int, columns: int, source: str) -> None:
    """A few rows are allowed for whatever stands above and below the table."""
    for size, most, what in (
        (rows - 1000, MOST_STEPS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (rows * columns, MOST_CELLS, "cells"),
    ):
        if size > most:
            raise InputError(
                f"{source} has more {what} than the limit of {most:,}. Export part of it, with "
                "time running down the rows."
            )
