"""The command line. Results go to standard output or --out, everything else to standard error.

Only `flags` is imported at once, and JAX only by the commands that fit, so the rest answer fast.
"""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from tsmissing.cli.cache import keep_compilations
from tsmissing.cli.flags import parser
from tsmissing.errors import ConvergenceWarning, InputError

REFUSED, UNCONVERGED, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` this is the program itself, which may set up and end its own process."""
    args = parser().parse_args(argv)
    try:
        if argv is None and args.command != "inspect":
            keep_compilations()
        command = getattr(import_module("tsmissing.cli.commands"), args.command)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # it is printed as a notice
            return 0 if command(args) else UNCONVERGED
    except BrokenPipeError:  # as after `| head`; Python would fail again on its last flush
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (InputError, OSError) as error:
        return _stop(str(error), REFUSED)
    except MemoryError:
        return _stop("Memory ran out. Use part of the series, or a shorter horizon.", REFUSED)
    except KeyboardInterrupt:
        _stop("Interrupted.", INTERRUPTED)
        if argv is None:  # JAX may still be compiling: Python's shutdown would wait, then crash
            os._exit(INTERRUPTED)
        return INTERRUPTED


def _stop(message: str, status: int) -> int:
    print(f"tsmissing: {message}", file=sys.stderr, flush=True)
    return status
