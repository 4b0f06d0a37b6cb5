"""Numbers such as -9999 that stand for a missing reading, told from readings that equal them."""

import re

import numpy as np

CODE = re.compile(r"9{2,}(\.9+)?|-9\.9+|-9{2,}(\.9+)?|-?(8{4,}|7{4,}|[67]999|9998|3276[78]|65535)")
FILL_VALUE = 1e30  # netCDF and others fill with numbers beyond this
EXTREMES = 4  # how many of the lowest and highest values may be codes


def missing_codes(values: np.ndarray) -> list[float]:
    """Values that look like a code and also lie far outside all the others."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    ends = sorted({*range(len(distinct))[:EXTREMES], *range(len(distinct))[-EXTREMES:]})
    suspects = [i for i in ends if _looks_like_a_code(distinct[i])]
    others = np.delete(distinct, suspects)
    if not len(others):
        return [float(distinct[i]) for i in suspects if distinct[i] <= -999]
    low, high = float(others[0]), float(others[-1])
    found = []
    for i in suspects:
        code, repeated = float(distinct[i]), counts[i] > 1
        if code < min(low, 0):
            is_code = low >= 0 or low - code > max(high - low, -low)
        else:
            # A spike may reach 99, so a short code must recur, and lie further out.
            reach = max(high - low, high / 2) * (1 if repeated and code > 100 else 3)
            is_code = code - high > reach and (repeated or code > 100)
        if is_code:
            found.append(code)
    return found


def suspected_code(values: np.ndarray) -> float | None:
    """A recurring whole number far outside the others, which only the user can judge."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 10:
        return None
    for end, inner, far in ((0, 1, -1), (-1, -2, 0)):
        code, near, other = (float(distinct[i]) for i in (end, inner, far))
        if counts[end] > 1 and code.is_integer() and abs(code - near) > 3 * abs(near - other):
            return code
    return None


def _looks_like_a_code(value: float) -> bool:
    return abs(value) >= FILL_VALUE or bool(CODE.fullmatch(f"{value:.7g}"))
