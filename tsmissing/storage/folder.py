"""A folder of the fits that a batch has finished, from which it can resume."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from tsmissing.api.fit import Fit
from tsmissing.api.model import Model
from tsmissing.data.readings import Record
from tsmissing.errors import InputError
from tsmissing.storage.archive import load
from tsmissing.storage.codec import Encoder


class Folder:
    """A file is named after its readings and settings, so a changed series is fitted anew."""

    def __init__(self, path: str | os.PathLike[str], model: Model, *settings: Any) -> None:
        self._path, self._model, self._settings = Path(path), model, repr(settings)
        try:
            self._path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make {path}: {error.strerror}. Choose another.") from error

    def find(self, record: Record) -> Fit | None:
        file, functions = self._place(record)
        try:
            return load(file, **functions)
        except InputError:  # absent, damaged, or made with other functions
            return None

    def keep(self, fit: Fit) -> None:
        fit.save(self._place(fit._record)[0])

    def _place(self, record: Record) -> tuple[Path, dict[str, Any]]:
        encoder = Encoder()
        parts = encoder.encode(self._model, "model"), encoder.encode(record, "record")
        digest = hashlib.sha256(json.dumps([*parts, self._settings]).encode())
        for array in encoder.arrays:
            digest.update(array.tobytes())
        return self._path / f"{digest.hexdigest()[:24]}.tsm", encoder.left_out
