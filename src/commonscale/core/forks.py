"""Tells whether Polars still has its threads, which a forked process does not inherit.

Polars starts one pool of threads at its first use, and never another. In a child that is forked after that, whatever
hands work to the pool waits for ever. Our own threads last for one pass, so they are not affected.
"""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread

import polars as pl

from commonscale.core.messages import Message

_THREADS = Path("/proc/self/task")
# In seconds, for a task of two rows. Where the system lists threads, a slow pool is not taken for a lost one.
_TIMEOUT = 0.5 if _THREADS.exists() else 10


def has_polars_threads() -> bool:
    return not _probe(os.getpid()).is_alive() or _lists_polars_thread()


def require_polars_threads(purpose: str) -> None:
    """Raise an error where Polars would wait for ever. `purpose` says what needs it."""
    if not has_polars_threads():
        raise RuntimeError(
            Message(
                "forked_process",
                "{purpose} needs the threads of Polars, which this process lost when it was forked. Do it before the "
                "fork, or start processes with multiprocessing.get_context('spawn'), or run gunicorn without preload.",
                purpose=purpose,
            )
        )


@cache
def _probe(_process: int) -> Thread:
    """Give the pool one small task in each process, from a thread that can be left waiting."""
    pl.thread_pool_size()  # this starts the pool, unless the parent had
    # Hashing goes to the pool even if that has only one thread, which sorting does not.
    probe = Thread(target=pl.DataFrame({"a": [1, 0], "b": [0, 1]}).hash_rows, daemon=True)
    probe.start()
    probe.join(_TIMEOUT)
    return probe


def _lists_polars_thread() -> bool:
    for name in _THREADS.glob("*/comm"):
        with suppress(OSError):  # the thread has just ended
            if name.read_bytes() == b"polars-0\n":
                return True
    return False
