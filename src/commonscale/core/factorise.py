"""Gives ids of any type dense codes, in order of first appearance."""

from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Ints, starts_of_equals
from commonscale.core.kernel import kernel

_MOST_CHUNKS = 8
_GLANCE = 512


class Keyed(NamedTuple):
    """Ids with the numbers that the hash table knows them by."""

    ids: pl.Series
    keys: Ints

    @classmethod
    def of(cls, ids: pl.Series, seed: int = 0) -> "Keyed":
        keys = (ids if _is_own_key(ids) else ids.hash(seed)).to_numpy()
        keys = keys.view(np.int64) if keys.itemsize == 8 else keys.astype(np.int64)
        keys.flags.writeable = False  # one type of array, so one compiled loop
        return cls(ids, keys)


def runs_of(ids: pl.Series) -> tuple[pl.Series, Ints | None]:
    """One id for each run of equal ones, and the runs' lengths. Where runs are short: the ids, and None."""
    if len(ids) < _GLANCE or 4 * len(_run_starts(ids[:_GLANCE])) > _GLANCE:
        return ids, None
    starts = _run_starts(ids)
    return ids.gather(pl.Series(starts[:-1].astype(np.uint32))), np.diff(starts)


def _run_starts(ids: pl.Series) -> Ints:
    if _is_own_key(ids):
        return starts_of_equals(ids.to_numpy())
    return np.concatenate([[0], ids[1:].ne_missing(ids[:-1]).arg_true().to_numpy() + 1, [len(ids)]])


def _is_own_key(ids: pl.Series) -> bool:
    return ids.dtype.is_integer() and ids.dtype not in (pl.Int128, pl.UInt128)


class Factoriser:
    """Codes one column, a batch at a time."""

    def __init__(self) -> None:
        self.ids = pl.Series()
        self._slots = np.zeros((256, 2), np.int64)  # a hash table of (key, code + 1)

    def code(self, batch: Keyed, seed: int = 0) -> Codes:
        if len(self.ids) and batch.ids.dtype != self.ids.dtype:  # a column of SQLite can change its type on the way
            self._become_text()
            batch = Keyed.of(batch.ids.cast(pl.String))
        ids, keys = batch
        codes, done, n_codes = np.empty(len(ids), np.uint32), 0, len(self.ids)
        while done < len(ids):
            rows, n_codes = _code(keys[done:], self._slots, n_codes, codes[done:])
            if (done := done + rows) < len(ids):
                self._grow()
        if n_codes > len(self.ids):
            self._remember(ids, codes, n_codes)
        if not _is_own_key(ids) and not (found := self.ids.gather(pl.Series(codes))).equals(ids):
            clashes = np.flatnonzero(found.ne_missing(ids).to_numpy())  # two ids share a hash
            codes[clashes] = self.code(Keyed.of(ids.gather(clashes), seed + 1), seed + 1)
        return codes

    def _remember(self, ids: pl.Series, codes: Codes, n_codes: int) -> None:
        rows = np.flatnonzero(codes >= len(self.ids))[::-1]
        first_row = np.empty(n_codes - len(self.ids), np.uint32)
        first_row[codes[rows] - len(self.ids)] = rows  # the last write stays
        new = ids.gather(pl.Series(first_row))
        self.ids = self.ids.append(new) if len(self.ids) else new
        if self.ids.n_chunks() > _MOST_CHUNKS or len(self.ids) < len(ids):
            self.ids = self.ids.rechunk()

    def _become_text(self) -> None:
        if self.ids.dtype != pl.String:
            ids, self.ids, self._slots = self.ids.cast(pl.String), pl.Series(), np.zeros_like(self._slots)
            self.code(Keyed.of(ids))

    def _grow(self) -> None:
        used = self._slots[self._slots[:, 1] > 0]
        self._slots = np.zeros((len(self._slots) * (4 if len(self._slots) < 1 << 20 else 2), 2), np.int64)
        keys = np.empty(len(used), np.int64)
        keys[used[:, 1] - 1] = used[:, 0]
        keys.flags.writeable = False
        _code(keys, self._slots, 0, np.empty(len(keys), np.uint32))


@kernel
def _code(keys: Ints, slots: Ints, n_codes: int, codes: Codes) -> tuple[int, int]:
    """Code keys until the table is too full to be quick. Returns how many were done, and the number of codes."""
    mask, shift = len(slots) - 1, 64
    while 1 << (64 - shift) < len(slots):
        shift -= 1
    room = len(slots) // 8 if len(slots) < 1 << 20 else len(slots) // 2  # a large table is bound by memory instead
    for row in range(len(keys)):
        key = keys[row]
        slot = np.uint64((key * -0x61C8864680B583EB >> shift) & mask)
        while slots[slot, 0] != key and slots[slot, 1] != 0:
            slot = (slot + np.uint64(1)) & np.uint64(mask)
        if slots[slot, 1] == 0:
            if n_codes >= room:
                return row, n_codes
            n_codes += 1
            slots[slot, 0], slots[slot, 1] = key, n_codes
        codes[row] = slots[slot, 1] - 1
    return len(keys), n_codes
