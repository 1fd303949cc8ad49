"""Each rater's ratings as one string of bytes, which is small, and quick to change or to pack."""

import struct
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from commonscale.core.arrays import Codes, starts_of, starts_of_equals
from commonscale.core.packing import Rows
from commonscale.core.shard import Shard

ENTRY = np.dtype([("item", "<u4"), ("rating", "<f8")])
SIZE = ENTRY.itemsize
BLOCK_ROWS = 1 << 17

entry = struct.Struct("<Id").pack


def without(record: bytes, item: int) -> bytes:
    """Give the record less its rating of that item, if it has one."""
    code = item.to_bytes(4, "little")
    at = record.find(code)
    if at > 0 and at % SIZE:  # those bytes are part of something else
        rows = np.flatnonzero(np.frombuffer(record, ENTRY)["item"] == item)
        at = SIZE * int(rows[0]) if len(rows) else -1
    return record if at < 0 else record[:at] + record[at + SIZE :]


def merged(record: bytes, newer: bytes) -> bytes:
    """Join two records of one rater. Where both rate an item, the newer counts."""
    if len(newer) == SIZE:
        return without(record, int.from_bytes(newer[:4], "little")) + newer
    old, new = np.frombuffer(record, ENTRY), np.frombuffer(newer, ENTRY)
    return (old[~np.isin(old["item"], new["item"])].tobytes() if record else b"") + newer


def records_of(shard: Shard, item_code: Codes) -> list[bytes]:
    """Give a record for each of a shard's raters. `item_code` turns the shard's codes into the store's."""
    entries = np.empty(len(shard.item), ENTRY)
    entries["item"], entries["rating"] = item_code.take(shard.item), shard.per_row(shard.mark)
    whole = entries.tobytes()
    return [whole[start:end] for start, end in pairwise((SIZE * shard.rater_rows).tolist())]


def blocks_of(records: list[bytes]) -> Iterator[Rows]:
    """Give the rows of records that are not empty, with each one's position as its rater."""
    lengths = np.fromiter(map(len, records), np.int64, len(records)) // SIZE
    for first, last in pairwise(starts_of_equals(starts_of(lengths)[:-1] // BLOCK_ROWS).tolist()):
        entries = np.frombuffer(b"".join(records[first:last]), ENTRY)
        raters = np.arange(first, last, dtype=np.uint32)
        yield Rows(raters, entries["item"].copy(), entries["rating"].copy(), lengths[first:last])
