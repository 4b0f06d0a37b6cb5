"""Feeds damaged files to the reader and the loader, and lists whatever is not a clear error.

Run from the repository's root with `python tests/fuzz.py SECONDS [SEED]`.
"""

import io
import json
import random
import sys
import time
import traceback
import warnings
import zipfile
from collections import Counter

import format_1
import pandas as pd
from test_files import FLOW, SPELLINGS
from test_storage import rewritten

import tsmissing as tsm
from tsmissing.cli.inspection import facts, in_words
from tsmissing.data.readings import Record

PIECES = [
    *'0123456789,;.:-+eE/ "\n\r\t#<>()TZ%\u00e9\u0663\u00b2\0',
    *("1e308", "-1e308", "1e-320", "9" * 20, "0000", "9999", "nan", "Jan", "Q5", "+25:00", "year"),
]
OPTIONS = [{}] * 8 + [{"freq": f} for f in ("h", "D", "B", "month", "2", "1ms")]
OPTIONS += [{"tz": "America/Santiago"}, {"dayfirst": True}, {"time": "flow"}, {"decimal": ","}]
STAMPS = ["%F", "%Y-%m", "%Y", "%j", "%d/%m/%y", "%H:%M", "%s", "%Y%m%d", "%FT%T+0%m:00", "%m.%d"]


def mutated(rng, content, pieces):
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at, piece = rng.randrange(len(content) + 1), rng.choice(pieces)
        if rng.random() < 0.15:  # everywhere at once, as a change of dialect would be
            content = content.replace(content[at : at + rng.randint(1, 3)] or piece, piece)
        else:
            content = content[:at] + piece + content[at + rng.choice([0, 1, 1, 3, 40]) :]
    return content[: rng.choice([None, None, 60, 200])]


def inspected(file, **options):
    found = facts(Record.of(tsm.read(file, **options)))
    return in_words(found), json.dumps(found, allow_nan=False)


def trials(rng):
    """Each kind of file, and a function that tries one damaged copy of it."""
    texts, frame, bytewise = list(SPELLINGS.values()), FLOW.to_frame("flow"), [b"\0", b"\xff", b"7"]
    for stamp in STAMPS:
        for freq in ("h", "B", "ME", "YS"):
            times = pd.date_range("2023-03-24", periods=20, freq=freq)
            texts.append("date,flow\n" + "".join(f"{t:{stamp}},{t.day}.5\n" for t in times))
    frame.to_excel(book := io.BytesIO())
    frame.to_parquet(parquet := io.BytesIO())
    model, encoded = format_1.MODEL.read_bytes(), [piece.encode() for piece in PIECES]

    def inside(file):
        """Past the archive's checksums."""
        names = zipfile.ZipFile(file).namelist()
        name = rng.choice([names[0], rng.choice(names), *(n for n in names if "sheet1" in n)])
        copy = rewritten(file, name, lambda content: mutated(rng, content, encoded))
        return io.BytesIO(copy.getvalue())

    def text():
        inspected(io.StringIO(mutated(rng, rng.choice(texts), PIECES)), **rng.choice(OPTIONS))

    return [("text", text)] * 6 + [
        ("workbook", lambda: inspected(inside(book))),
        ("Parquet", lambda: inspected(io.BytesIO(mutated(rng, parquet.getvalue(), bytewise)))),
        ("model", lambda: tsm.load(io.BytesIO(mutated(rng, model, bytewise))).summary()),
        ("model", lambda: tsm.load(inside(format_1.MODEL))),
    ]


def main(seconds, seed=0):
    rng, counts, faults = random.Random(seed), Counter(), {}
    kinds, stop = trials(rng), time.monotonic() + seconds
    while time.monotonic() < stop:
        kind, trial = rng.choice(kinds)
        try:
            with warnings.catch_warnings(action="error"):
                trial()
            counts[kind, "read"] += 1
        except tsm.InputError:
            counts[kind, "refused"] += 1
        except Exception as error:
            counts[kind, "FAULT"] += 1
            frames = [
                f for f in traceback.extract_tb(error.__traceback__) if "tsmissing" in f.filename
            ]
            faults[f"{frames[-1].filename}:{frames[-1].lineno}" if frames else kind] = repr(error)
    print(*sorted(counts.items()), *(f"{k}: {v:.200}" for k, v in faults.items()), sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
