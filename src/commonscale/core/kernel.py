"""Runs a plain Python loop as it is on little data, and compiled by Numba on much."""

import logging
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from commonscale.core.prefetch import teach_numba

P = ParamSpec("P")
R = TypeVar("R")

# Loading Numba costs about as long as one fit of this many ratings takes without it.
LARGE_INPUT = 10_000
# Many small jobs in one process add up to a large one. Interpreting so many rows takes as long as loading Numba twice.
MOST_INTERPRETED_ROWS = 600_000

_interpreted_rows = 0
_lock = threading.Lock()


def kernel(loop: Callable[P, R]) -> Callable[P, R]:
    """Mark a loop whose work grows with the length of its first argument."""

    @wraps(loop)
    def run(*args: Any, **kwargs: Any) -> R:
        global _interpreted_rows
        if len(args[0]) < LARGE_INPUT and _interpreted_rows < MOST_INTERPRETED_ROWS:
            _interpreted_rows += len(args[0])
            with np.errstate(over="ignore"):  # hashes wrap around on purpose
                return loop(*args, **kwargs)
        _interpreted_rows = MOST_INTERPRETED_ROWS
        with _lock:
            compiled: Callable[..., R] = _compiled(loop)
        return compiled(*args)

    return run


@cache
def _compiled(loop: Callable[..., Any]) -> Any:
    import numba

    _prepare_numba()
    try:
        return numba.njit(loop, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # no folder is writable
        return numba.njit(loop, nogil=True, error_model="numpy")


@cache
def _prepare_numba() -> None:
    teach_numba()
    _explain_the_wait()


def _explain_the_wait() -> None:
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        spoken = False

        def on_start(self, compiling: Any) -> None:
            if not self.spoken and compiling.data["dispatcher"].py_func.__module__.startswith("commonscale."):
                self.spoken = True
                logging.getLogger("commonscale").warning(
                    "Compiling commonscale's loops for large inputs. This takes a few seconds, "
                    "and later runs skip it if a cache folder is writable."
                )

        def on_end(self, compiling: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
