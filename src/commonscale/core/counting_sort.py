"""A stable counting sort."""

import numpy as np

from commonscale.core.arrays import Codes, Ints, starts_of
from commonscale.core.kernel import kernel


def sort_by_key(key: Codes, n_keys: int, payload: Codes | None = None) -> tuple[Codes, Ints]:
    """Give the payload in order of key, and where each key starts, followed by the end.

    Without a payload, the positions are sorted.
    """
    counts = np.zeros(n_keys, np.int64)
    _count(key, counts)
    starts = starts_of(counts)
    return scatter(
        key, starts[:-1].copy(), np.arange(len(key), dtype=np.uint32) if payload is None else payload
    ), starts


def scatter(key: Codes, first_place: Ints, payload: Codes) -> Codes:
    """Reorder the payload, so that each key's entries start at that key's place. This uses up `first_place`."""
    scattered = np.empty_like(payload)
    _scatter(key, first_place, payload, scattered)
    return scattered


@kernel
def _count(key: Codes, counts: Ints) -> None:
    for row in range(len(key)):
        counts[key[row]] += 1


@kernel
def _scatter(key: Codes, free: Ints, payload: Codes, scattered: Codes) -> None:
    for row in range(len(key)):
        own = key[row]
        place = free[own]
        free[own] = place + 1
        scattered[np.uint64(place)] = payload[row]
