"""Gives ids of any type dense codes, in order of first appearance.

The hash table is written out here because it lasts from one chunk to the next, which those of Polars and pandas do not.
`benchmarks/factorising.py` measures it against them.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Ints, starts_of_equals
from commonscale.core.ids import keys_of
from commonscale.core.kernel import kernel

_MOST_CHUNKS = 8  # of the distinct ids, which get slow to gather from when they are in many pieces
_RUN_SAMPLE = 512
_SHORTEST_USEFUL_RUN = 4
_FIRST_SLOTS = 256
_LARGE_TABLE = 1 << 20  # from so many slots on, memory costs more than collisions do
_FIBONACCI_MULTIPLIER = -0x61C8864680B583EB  # 2**64 over the golden ratio, as a signed integer
_HASH, _CODE = 0, 1  # the columns of a slot; the code is stored plus one, so that 0 means empty


class Hashed(NamedTuple):
    """Ids with their hashes. Hashing is apart from coding so that it can be done in parallel."""

    ids: pl.Series
    hashes: Ints

    @classmethod
    def of(cls, ids: pl.Series, seed: int = 0) -> "Hashed":
        hashes = (ids if _is_own_hash(ids) else ids.hash(seed)).to_numpy()
        hashes = hashes.view(np.int64) if hashes.itemsize == 8 else hashes.astype(np.int64)
        hashes.flags.writeable = False  # one type of array, so one compiled loop
        return cls(ids, hashes)


def _as_text(ids: pl.Series) -> pl.Series:
    return ids if ids.dtype == pl.String else keys_of(ids)


def runs_of(ids: pl.Series) -> tuple[pl.Series, Ints | None]:
    """Run-length encode ids: give one for each run, and the lengths. Where runs are short, give all, and None."""
    if len(ids) < _RUN_SAMPLE or _SHORTEST_USEFUL_RUN * len(_run_starts(ids[:_RUN_SAMPLE])) > _RUN_SAMPLE:
        return ids, None
    starts = _run_starts(ids)
    return ids.gather(pl.Series(starts[:-1].astype(np.uint32))), np.diff(starts)


def _run_starts(ids: pl.Series) -> Ints:
    if _is_own_hash(ids):
        return starts_of_equals(ids.to_numpy())
    return np.concatenate([[0], ids[1:].ne_missing(ids[:-1]).arg_true().to_numpy() + 1, [len(ids)]])


def _is_own_hash(ids: pl.Series) -> bool:
    return ids.dtype.is_integer() and ids.dtype not in (pl.Int128, pl.UInt128)


class Factoriser:
    """Codes one column, a chunk at a time. `ids` holds the distinct ids so far, by code."""

    def __init__(self) -> None:
        self.ids = pl.Series()
        self._slots = np.zeros((_FIRST_SLOTS, 2), np.int64)

    def code(self, chunk: Hashed, seed: int = 0) -> Codes:
        """Give each id's code. Ids whose hash is taken by another are hashed again with the next seed."""
        if len(self.ids) and chunk.ids.dtype != self.ids.dtype:  # a column of SQLite can change its type on the way
            self._become_text()
            chunk = Hashed.of(_as_text(chunk.ids))
        ids, hashes = chunk
        codes, done, n_codes = np.empty(len(ids), np.uint32), 0, len(self.ids)
        while done < len(ids):
            rows, n_codes = _code(hashes[done:], self._slots, _shift(self._slots), n_codes, codes[done:])
            if (done := done + rows) < len(ids):
                self._grow()
        if n_codes > len(self.ids):
            self._remember(ids, codes, n_codes)
        if not _is_own_hash(ids) and not (found := self.ids.gather(pl.Series(codes))).equals(ids):
            clashes = np.flatnonzero(found.ne_missing(ids).to_numpy())  # two ids share a hash
            codes[clashes] = self.code(Hashed.of(ids.gather(clashes), seed + 1), seed + 1)
        return codes

    def _remember(self, ids: pl.Series, codes: Codes, n_codes: int) -> None:
        """Append the ids that got their codes in this chunk."""
        rows = np.flatnonzero(codes >= len(self.ids))[::-1]
        first_row = np.empty(n_codes - len(self.ids), np.uint32)
        first_row[codes[rows] - len(self.ids)] = rows  # the last write stays
        new = ids.gather(pl.Series(first_row))
        self.ids = self.ids.append(new) if len(self.ids) else new
        if self.ids.n_chunks() > _MOST_CHUNKS or len(self.ids) < len(ids):
            self.ids = self.ids.rechunk()

    def _become_text(self) -> None:
        if self.ids.dtype != pl.String:
            ids, self.ids, self._slots = _as_text(self.ids), pl.Series(), np.zeros_like(self._slots)
            self.code(Hashed.of(ids))

    def _grow(self) -> None:
        old = self._slots
        self._slots = np.zeros((len(old) * (4 if len(old) < _LARGE_TABLE else 2), 2), np.int64)
        _move(np.flatnonzero(old[:, _CODE]), old, self._slots, _shift(self._slots))


def _shift(slots: Ints) -> int:
    """Say by how many bits to shift a product, so that what is left is the number of a slot."""
    return 65 - len(slots).bit_length()


@kernel
def _move(used: Ints, old: Ints, slots: Ints, shift: int) -> None:
    """Fill a larger table. Slots are in order of the hashes' top bits, so this runs through both tables in order."""
    mask = len(slots) - 1
    for at in used:
        slot = (old[at, _HASH] * _FIBONACCI_MULTIPLIER >> shift) & mask
        while slots[slot, _CODE]:
            slot = (slot + 1) & mask
        slots[slot, _HASH], slots[slot, _CODE] = old[at, _HASH], old[at, _CODE]


@kernel
def _code(hashes: Ints, slots: Ints, shift: int, n_codes: int, codes: Codes) -> tuple[int, int]:
    """Code hashes by linear probing until the table is too full. Give the rows done, and the number of codes."""
    mask = len(slots) - 1
    room = len(slots) // 8 if len(slots) < _LARGE_TABLE else len(slots) // 2
    for row in range(len(hashes)):
        hashed = hashes[row]
        slot = np.uint64((hashed * _FIBONACCI_MULTIPLIER >> shift) & mask)
        while slots[slot, _HASH] != hashed and slots[slot, _CODE] != 0:
            slot = (slot + np.uint64(1)) & np.uint64(mask)
        if slots[slot, _CODE] == 0:
            if n_codes >= room:
                return row, n_codes
            n_codes += 1
            slots[slot, _HASH], slots[slot, _CODE] = hashed, n_codes
        codes[row] = slots[slot, _CODE] - 1
    return len(hashes), n_codes
