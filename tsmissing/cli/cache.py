"""Compiled code kept between runs, so that a second run on similar data starts fast."""

import os
import stat
from pathlib import Path

from platformdirs import user_cache_path

MOST_BYTES = 256 * 2**20  # JAX drops what was used least recently


def keep_compilations() -> None:
    """Call before JAX is imported. The user's own settings for JAX's cache stand."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := private_folder()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(MOST_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def private_folder() -> Path | None:
    """None unless it is the user's alone, since whoever can write there can run code as them."""
    chosen = os.environ.get("TSMISSING_CACHE")
    if chosen == "":
        return None
    folder = Path(chosen or user_cache_path("tsmissing")).absolute() / "compiled"
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    if os.name != "posix":
        return folder
    mine = status.st_uid == os.getuid() and stat.S_ISDIR(status.st_mode)
    return folder if mine and stat.S_IMODE(status.st_mode) == 0o700 else None
