"""Giving a file's times their zone."""

from datetime import timezone
from typing import Any

import numpy as np
import pandas as pd

from tsmissing.errors import InputError

# One zone for each widely kept rule of daylight saving.
RULES = (
    *("Europe/London", "Europe/Berlin", "Europe/Helsinki", "Atlantic/Azores", "Asia/Jerusalem"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Anchorage", "America/Halifax", "America/St_Johns", "America/Santiago"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Africa/Cairo"),
)


def from_offsets(
    clock: pd.DatetimeIndex, offsets: np.ndarray
) -> tuple[pd.DatetimeIndex, tuple[str, ...]]:
    """Instants in a zone that shows them as they were written, and a notice if it is a guess."""
    instants = (clock - offsets).tz_localize("UTC")
    if (offsets == offsets[0]).all():
        return instants.tz_convert(timezone(offsets[0].item())), ()
    changes = np.flatnonzero(offsets[1:] != offsets[:-1])[:100]
    rows = np.r_[0, changes, changes + 1, -1]
    for zone in RULES:
        if (instants[rows].tz_convert(zone).tz_localize(None) == clock[rows]).all():
            said = f"The offsets from UTC change as in {zone}, so future times follow that zone."
            return instants.tz_convert(zone), (f"{said} --tz names another.",)
    return instants, ("The offsets from UTC vary, so times are given in UTC. --tz names a zone.",)


def in_zone(times: pd.Index, zone: Any) -> pd.DatetimeIndex:
    """Convert instants, or take clock times as local. The rows' order settles a repeated hour."""
    if not isinstance(times, pd.DatetimeIndex):
        raise InputError(f"The times are not dates (the first is {times[0]}). Drop --tz.")
    try:
        zone = pd.Timestamp(0, tz=zone).tz
    except (KeyError, ValueError, TypeError, OSError) as error:
        raise InputError(
            f"{zone!r} is not a time zone. Give --tz a name such as Europe/Paris, or UTC."
        ) from error
    if times.tz is not None:
        return times.tz_convert(zone)
    forward = slice(None, None, 1 if times[0] <= times[-1] else -1)
    times = times[forward]
    went_back = pd.Series(np.append(False, times[1:] <= times[:-1]))
    summer = ~went_back.groupby(times.normalize()).cummax().to_numpy()
    skipped = "shift_forward" if times.is_normalized else "NaT"
    local = times.tz_localize(zone, ambiguous=summer, nonexistent=skipped)
    if local.hasnans:
        raise InputError(
            f"Clocks in {zone} skipped {times[local.isna()][0]}, so the file does not keep that "
            "zone's daylight saving. Drop --tz, or give a fixed offset such as UTC+01:00."
        )
    return local[forward]
