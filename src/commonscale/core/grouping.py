"""A stable counting sort."""

import numpy as np

from commonscale.core.arrays import Codes, Ints, starts_of
from commonscale.core.kernel import kernel


def group_by(key: Codes, n_keys: int, payload: Codes | None = None) -> tuple[Codes, Ints]:
    """The payload (by default the positions) in order of key, and where each key starts, followed by the end."""
    counts = np.zeros(n_keys, np.int64)
    _count(key, counts)
    starts = starts_of(counts)
    return deal(key, starts[:-1].copy(), np.arange(len(key), dtype=np.uint32) if payload is None else payload), starts


def deal(key: Codes, first_place: Ints, payload: Codes) -> Codes:
    """The payload, with each key's entries from that key's place on. It uses up `first_place`."""
    dealt = np.empty_like(payload)
    _deal(key, first_place, payload, dealt)
    return dealt


@kernel
def _count(key: Codes, counts: Ints) -> None:
    for row in range(len(key)):
        counts[key[row]] += 1


@kernel
def _deal(key: Codes, free: Ints, payload: Codes, dealt: Codes) -> None:
    for row in range(len(key)):
        own = key[row]
        place = free[own]
        free[own] = place + 1
        dealt[np.uint64(place)] = payload[row]
