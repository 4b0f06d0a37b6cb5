"""A long series in miniature: windows from all along it, laid end to end."""

import numpy as np

from tsmissing.model.structure import Data, Structure
from tsmissing.numerics.runtime import select

BATCH_STEPS = 4096
SHORTEST_WINDOW = 128


def minibatch(rng: np.random.Generator, structure: Structure, data: Data) -> Data:
    """One window from each equal part of the series. Each begins with a start of its own."""
    window = min(max(SHORTEST_WINDOW, 8 * structure.order), int(data.length))
    count = max(BATCH_STEPS // window, 1)
    # Windows that would overhang an end are pushed inside, so the ends are not seen less often.
    centres = (np.arange(count) + rng.random(count)) * data.length / count
    first = np.clip(centres.astype(int) - window // 2, 0, data.length - window)
    rows = (first[:, None] + np.arange(window)).ravel()
    starts = np.arange(len(rows)) % window < structure.order
    components = data.components
    return Data(
        select(data.evidence, rows),
        data.guess[rows],
        data.unknown[rows],
        length=np.int32(len(rows)),
        calendar=data.calendar[:, rows],
        components=components._replace(
            start_scale=1 + components.start_scale, start_correlation=0 * components.step
        ),
        skipped=starts if data.skipped is None else starts | data.skipped[rows],
    )
