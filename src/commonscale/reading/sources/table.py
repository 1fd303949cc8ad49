"""What every source looks like to the rest of the reader."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.formatting import quoted

BATCH_ROWS = 1 << 18
SAMPLE_ROWS = 200

Numbers = range | Ints


class Batch(NamedTuple):
    columns: list[pl.Series]
    numbers: Numbers
    """Per row: the line or row that a message should name."""


Task = Callable[[], Batch]
"""Parses one batch. Tasks may run at the same time."""


@dataclass(frozen=True)
class Table:
    name: str
    headers: list[str]
    peek: Callable[[int], pl.Series]
    """The first rows of the column at a position."""
    read: Callable[[Sequence[int], Collection[int]], Iterator[Task]]
    """Reads the columns at the first positions. The second should hold numbers, which a source may use."""
    unit: str = "row"
    first_number: int = 1
    """The number of the first row below the header."""
    is_typed: bool = True
    """False where people typed the cells, so that spaces and the form of accents mean nothing."""
    has_header: bool = True
    decimal: str | None = None
    """The decimal mark, where the format suggests one."""
    labels: Sequence[Any] | None = None
    """The headers as ids, where they have a type of their own."""
    final_ids: Callable[[int, pl.Series], pl.Series] = lambda _column, ids: ids
    """Turns a column's distinct values, as they were read, into the ids to report."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def named(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, header in enumerate(self.headers):
            positions.setdefault(header, []).append(position)
        return positions

    def place(self, number: object, column: object = None) -> str:
        return f"{self.name}, {self.unit} {number}" + ("" if column is None else f", column {quoted(column)}")


def pick(numbers: Numbers, rows: Ints) -> Ints:
    return rows + numbers.start if isinstance(numbers, range) else np.asarray(numbers[rows])


def slices(frame: pl.DataFrame, first_number: int = 1) -> Callable[[Sequence[int], Collection[int]], Iterator[Task]]:
    """`Table.read` for a frame in memory."""

    def read(wanted: Sequence[int], _numeric: Collection[int]) -> Iterator[Task]:
        chosen = frame[:, list(wanted)]
        # Following the frame's own chunks saves copying them, unless they are tiny.
        lengths = (
            chosen.to_series().chunk_lengths() if len(frame) > chosen.n_chunks() * BATCH_ROWS / 8 else [len(frame)]
        )
        chunks = map(chosen.slice, accumulate(lengths, initial=0), lengths)
        return tasks_of((part for chunk in chunks for part in chunk.iter_slices(BATCH_ROWS)), first_number)

    return read


def tasks_of(frames: Iterator[pl.DataFrame], first_number: int = 1) -> Iterator[Task]:
    for frame in frames:
        batch = Batch(frame.get_columns(), range(first_number, first_number + len(frame)))
        first_number += len(frame)
        yield lambda batch=batch: batch  # type: ignore[misc]
