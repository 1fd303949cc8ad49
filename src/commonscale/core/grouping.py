"""A stable counting sort."""

import numpy as np

from commonscale.core.arrays import Codes, Ints
from commonscale.core.kernel import kernel


def group_by(key: Codes, n_keys: int, payload: Codes | None = None) -> tuple[Codes, Ints]:
    """The payload (by default the positions) in order of key, and where each key starts, followed by the end."""
    payload = np.arange(len(key), dtype=np.uint32) if payload is None else payload
    grouped, starts = np.empty_like(payload), np.zeros(n_keys + 2, np.int64)
    _group_by(key, payload, starts, grouped)
    return grouped, starts[:-1]


@kernel
def _group_by(key: Codes, payload: Codes, starts: Ints, grouped: Codes) -> None:
    counts, free = starts[2:], starts[1:]  # offset so that filling a group leaves the start of the next behind
    for row in range(len(key)):
        counts[key[row]] += 1
    for group in range(1, len(starts)):
        starts[group] += starts[group - 1]
    for row in range(len(key)):
        place = free[key[row]]
        free[key[row]] = place + 1
        grouped[np.uint64(place)] = payload[row]
