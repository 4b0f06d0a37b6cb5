"""Reading a clean CSV: a header, times in the first column, readings in the others."""

from pathlib import Path

import pandas as pd

from tsmissing.errors import InputError

CO2 = Path(__file__).with_name("co2_weekly.csv")


def read_csv(path: Path, time: str | None = None, value: list[str] | None = None) -> pd.DataFrame:
    """Readings stay text, for `Table` to convert. In a lone column, blank lines are gaps."""
    try:
        frame = pd.read_csv(path, skip_blank_lines=False, dtype=str)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise InputError(f"{path} is not comma-separated UTF-8 text: {error}") from error
    names = list(frame.columns)
    if not isinstance(frame.index, pd.RangeIndex):
        raise InputError(f"{path} has more fields than headers. Use commas only between columns.")
    if pd.to_numeric(frame.columns[-1:], errors="coerce").notna().any():
        raise InputError(f"{path} begins with a number, not a header. Add a row of column names.")
    if unknown := [name for name in [time, *(value or [])] if name and name not in names]:
        raise InputError(f"{path} has no column {unknown[0]!r}. Choose from {names}.")
    if time or (len(names) > 1 and names[0] not in (value or [])):
        frame = frame.dropna(how="all").set_index(time or names[0])
        frame.index = _times(frame.index)
    return frame[value] if value else frame


def _times(column: pd.Index) -> pd.Index:
    if not (numbers := pd.to_numeric(column, errors="coerce")).hasnans:
        return numbers
    # Offsets may change with the clocks, which only UTC can hold in one index.
    instants = bool(column.astype(str).str.contains(r":\d\d(?:\.\d+)? ?[+-]\d").any())
    times = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=instants)
    if times.hasnans:
        raise InputError(
            f"Column {column.name!r} holds {column[times.isna()][0]!r}, which is not an ISO time "
            "such as 2024-03-31 or 2024-03-31T12:00. Rewrite it, or name the times with --time."
        )
    return times


def co2() -> pd.Series:
    """Weekly CO2 at Mauna Loa in ppm, 1958 to 2001, with its real gaps. Public domain.

    Measured by C. D. Keeling and T. P. Whorf, Scripps Institution of Oceanography; this copy
    comes from statsmodels.
    """
    return read_csv(CO2)["co2"].astype(float)
