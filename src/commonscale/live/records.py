"""Each rater's ratings as one string of bytes, which is small, and quick to change or to pack."""

import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from commonscale.core.arrays import Codes, Floats, Ints, starts_of, starts_of_equals
from commonscale.core.packing import Rows
from commonscale.reading.options import ReadingOptions

BLOCK_ROWS = 1 << 17
LONG_RECORD = 3000  # bytes; beyond this, NumPy finds an item sooner than a search of the bytes does

Entries = NDArray[np.void]
"""Ratings in the `dtype` of a `RecordFormat`."""


class RecordFormat:
    """The entries of a record: an item's code and a rating, and the stated weight and the time where those are used."""

    def __init__(self, *, has_weight: bool = False, has_time: bool = False) -> None:
        self.has_weight, self.has_time = has_weight, has_time
        self.extras = ["weight"] * has_weight + ["time"] * has_time
        self.dtype = np.dtype([("item", "<u4"), *((name, "<f8") for name in ("rating", *self.extras))])
        self.size = self.dtype.itemsize
        self._layout = "<Id" + "d" * len(self.extras)

    @classmethod
    def of(cls, options: ReadingOptions) -> Self:
        return cls(has_weight=options.weight is not None, has_time=options.half_life is not None)

    def entry(self, item: int, rating: float, weight: float = 1.0, time: float = 0.0) -> bytes:
        """Give a record of one rating. What the format has no place for is left out."""
        if not self.extras:
            return struct.pack(self._layout, item, rating)
        return struct.pack(self._layout, item, rating, *[weight] * self.has_weight, *[time] * self.has_time)

    def without(self, record: bytes, item: int) -> bytes:
        """Give the record less its rating of that item, or the very same record if it has none."""
        size, is_long = self.size, len(record) > LONG_RECORD
        at = -1 if is_long else record.rfind(item.to_bytes(4, "little"))
        if is_long or (at > 0 and at % size):  # those bytes may be part of something else
            is_match = np.frombuffer(record, "<u4")[:: size // 4] == item
            row = int(is_match.argmax())
            at = size * row if is_match[row] else -1
        return record if at < 0 else record[:at] + record[at + size :]

    def merged(self, record: bytes, newer: bytes) -> bytes:
        """Join two records of one rater. Where both rate an item, the newer counts."""
        if len(newer) == self.size:
            return self.without(record, int.from_bytes(newer[:4], "little")) + newer
        old, new = self.entries(record), self.entries(newer)
        return (old[~np.isin(old["item"], new["item"])].tobytes() if record else b"") + newer

    def entries(self, record: bytes) -> Entries:
        """View a record, or several that are joined, as an array."""
        return np.frombuffer(record, self.dtype)

    def records(self, entries: Entries, starts: Ints) -> list[bytes]:
        """Cut entries into records. `starts` is where each one starts, followed by where the last one ends."""
        whole = entries.tobytes()
        return [whole[start:end] for start, end in pairwise((self.size * starts).tolist())]

    def blocks(self, records: list[bytes]) -> Iterator["Block"]:
        """Join records that are not empty into blocks, with each one's position as its rater."""
        lengths = np.fromiter(map(len, records), np.int64, len(records)) // self.size
        for first, last in pairwise(starts_of_equals(starts_of(lengths)[:-1] // BLOCK_ROWS).tolist()):
            raters = np.arange(first, last, dtype=np.uint32)
            yield Block(raters, lengths[first:last], self.entries(b"".join(records[first:last])))


class Block(NamedTuple):
    """The entries of some whole raters."""

    raters: Codes
    lengths: Ints
    entries: Entries

    def shifted(self, first: int) -> "Block":
        """Number the raters from `first` on, and not from 0."""
        return self._replace(raters=self.raters + np.uint32(first))

    def rows(self, weight: Floats | None = None) -> Rows:
        return Rows(self.raters, self.entries["item"].copy(), self.entries["rating"].copy(), self.lengths, weight)
