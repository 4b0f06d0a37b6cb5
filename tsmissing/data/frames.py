"""Whatever holds a series in memory, as a float64 frame indexed by time."""

from typing import Any

import numpy as np
import pandas as pd

from tsmissing.errors import InputError

MOST_VARIABLES = 20


def is_pandas(y: Any) -> bool:
    return isinstance(y, pd.Series | pd.DataFrame)


def numeric_frame(y: Any, what: str) -> pd.DataFrame:
    """A float64 copy, or an error that says what is in the way."""
    frame = as_frame(y, what)
    if frame.empty:
        raise InputError(f"{what} is empty. Pass at least one reading.")
    if frame.shape[1] > MOST_VARIABLES:
        raise InputError(
            f"{what} has {frame.shape[1]} variables, past the limit of {MOST_VARIABLES}. "
            "Time must run down the rows."
        )
    index = frame.index
    if index.inferred_type in ("date", "datetime"):
        zoned = getattr(index[0], "tzinfo", None) is not None  # offsets may differ by row
        frame = frame.set_axis(index := pd.to_datetime(index, utc=zoned))
    if isinstance(index.dtype, pd.ArrowDtype):
        index = pd.Index(index.tolist(), name=index.name)
    timed = index.dtype.kind in "iufmM" or isinstance(index, pd.PeriodIndex)
    if not timed or index.hasnans or (index.dtype.kind == "f" and np.isinf(index).any()):
        raise InputError(
            f"{what} needs a date or a number in every row of its index, which begins with "
            f"{index[0]!r}. Convert it with pandas.to_datetime, and drop rows without a time."
        )
    if frame.columns.has_duplicates:
        raise InputError(f"{what} has columns of the same name. Rename them.")
    columns = [_numbers(column, what) for _, column in frame.items()]
    return pd.DataFrame(np.stack(columns, 1), index, frame.columns)


def as_frame(y: Any, what: str) -> pd.DataFrame:
    if is_pandas(y):
        return y.to_frame(y.name) if isinstance(y, pd.Series) else y
    try:
        array = np.asanyarray(y)
    except ValueError as error:
        raise InputError(f"{what} has rows of different lengths. Mark gaps with NaN.") from error
    if array.ndim not in (1, 2):
        raise InputError(
            f"{what} must be a pandas Series or DataFrame, or an array of shape (time,) or "
            f"(time, variables); got {type(y).__name__} of shape {array.shape}."
        )
    return pd.DataFrame(array, columns=[None] if array.ndim == 1 else None)


def _numbers(column: pd.Series, what: str) -> np.ndarray:
    where = what if column.name is None else f"{what}, in column {column.name!r},"
    if column.dtype.kind in "mMc":
        raise InputError(
            f"{where} holds {column.dtype} values, not real numbers. Times belong in the index."
        )
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~np.isfinite(numbers) & column.notna().to_numpy()).any():
        value = column[bad].iloc[0]
        kind = f"the text {value!r}" if isinstance(value, str) else f"{value}"
        raise InputError(
            f"{where} holds {kind} at {column.index[bad][0]}, which is not a finite number. "
            "Correct it, or mark it as a gap (NaN, or an empty cell)."
        )
    if column.dtype.kind == "O":  # pandas' own parser may round the last digit of text
        return column.astype(object).where(column.notna(), np.nan).to_numpy().astype(float)
    return numbers
