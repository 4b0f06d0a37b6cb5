"""The file: an uncompressed zip of a JSON manifest and plain NumPy arrays.

It holds the settled model, the readings and the draws. All else is rebuilt from those.
"""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from tsmissing.api.fit import Fit
from tsmissing.api.problem import Problem
from tsmissing.data.files.atomic import replacing
from tsmissing.data.readings import Record
from tsmissing.errors import InputError
from tsmissing.storage.codec import Decoder, Encoder

FORMAT = 1
PRODUCT = "tsmissing"
CHECKED_STEPS = 3  # of the iterated predictor, which show whether a function is the one saved


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    try:
        with replacing(path) as file:
            write_fit(fit, file)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def write_fit(fit: Fit, file: BinaryIO) -> None:
    encoder = Encoder()
    parts = {"model": fit.model, "record": fit._record, "posterior": fit._posterior}
    manifest = {name: encoder.encode(part, name) for name, part in parts.items()}
    manifest["outline"] = _outline(fit._problem, fit._record)
    if encoder.left_out:
        manifest["check"] = encoder.encode(_behaviour(fit), "check")
    header = {"product": PRODUCT, "format": FORMAT, "passed": [*encoder.left_out]}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(header | manifest))
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str], **functions: Any) -> Fit:
    """A fit saved by `Fit.save`. It gives the same draws as it did before.

    Your own functions are not in the file. Pass each again by the name of its argument:
    `load(path, f=...)` for `Known`, and `load(path, apply=..., init=...)` for `Custom`.
    """
    with _unless_damaged(path), zipfile.ZipFile(path) as archive:
        if any(member.compress_type for member in archive.infolist()):
            raise ValueError("it is compressed")  # so memory use is bounded by its size
        manifest = json.loads(archive.read("manifest.json"))
        _check_manifest(manifest, path, functions)

        def array(number: int) -> np.ndarray:
            with archive.open(f"{number}.npy") as member:
                values = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # reaching the end is what verifies the checksum
                    raise ValueError("an array is longer than its header says")
                return values

        decode = Decoder(array, functions).decode
        model, record, posterior = (decode(manifest[k]) for k in ("model", "record", "posterior"))
        problem = Problem.of(model, record)
        outline = _outline(problem, record)
        if outline[0] != posterior.states.shape[2]:
            raise ValueError("its draws do not match its readings")
        if not np.allclose(outline, manifest["outline"], rtol=1e-6):
            raise InputError(
                f"This version of tsmissing builds the model in {path} differently from the one "
                "that saved it, so its weights would mean something else. Fit again."
            )
        fit = Fit(model, record, problem, posterior)
        if functions:
            tolerance = 1e-4 * problem.encoding.units.unit.min()
            if not np.allclose(_behaviour(fit), decode(manifest["check"]), 1e-4, tolerance):
                raise InputError(
                    f"With the {' and '.join(functions)} given, {path} does not predict as it did "
                    "when saved. Pass what it was fitted with, or fit again."
                )
        return fit


def _check_manifest(manifest: dict[str, Any], path: Any, functions: dict[str, Any]) -> None:
    if manifest["product"] != PRODUCT:
        raise ValueError("another program wrote it")
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{path} has format {manifest['format']}, newer than the {FORMAT} that this version "
            "reads. Upgrade tsmissing."
        )
    if set(functions) != set(needed := manifest["passed"]):
        arguments = "".join(f", {name}=..." for name in needed)
        raise InputError(
            f"{path} was fitted with {'your own' if needed else 'no'} functions, and a file holds "
            f"no code. Load it in Python as tsmissing.load(path{arguments})."
        )


@contextmanager
def _unless_damaged(path: Any) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except Exception as error:  # damage can surface in any of the layers that parse the file
        raise InputError(
            f"{path} is damaged, or is not a tsmissing model ({error!r:.200}). Restore it from a "
            "copy, or fit again."
        ) from error


def _outline(problem: Problem, record: Record) -> list[float]:
    """A few numbers that change if what is rebuilt on loading does."""
    stretch = problem.informative(record)
    features = problem.calendar.features(stretch.table.times)
    scaled = problem.evidence(stretch).value
    sizes = problem.unknown(stretch).sum(), len(features), len(problem.structure.group_priors)
    return [*map(float, sizes), float(np.abs(features).sum()), float(np.abs(scaled).sum())]


def _behaviour(fit: Fit) -> np.ndarray:
    return np.nan_to_num(fit.iterate(CHECKED_STEPS).draws)
