"""What every source looks like to the rest of the reader."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.errors import NoRatings
from commonscale.core.formatting import quoted
from commonscale.core.messages import Message
from commonscale.core.roster import Roster

CHUNK_ROWS = 1 << 18
SAMPLE_ROWS = 200

_SMALLEST_USEFUL_CHUNK = CHUNK_ROWS // 8

RowNumbers = range | Ints
"""For each row, the number of the line or row that a message should name."""


class Chunk(NamedTuple):
    """Some consecutive rows of the columns that were asked for."""

    columns: list[pl.Series]
    row_numbers: RowNumbers


Task = Callable[[], Chunk]
"""Loads one chunk. Tasks may run at the same time."""

Reader = Callable[[Sequence[int], Collection[int]], Iterator[Task]]
"""Reads the columns at the first positions. Those at the second should hold numbers, which a source may exploit."""


@dataclass(frozen=True)
class Table:
    """An open source, whose rows have not been read yet. Columns are known by their positions."""

    name: str
    """What an error calls the source."""
    headers: list[str]
    peek: Callable[[int], pl.Series]
    """The first rows of the column at a position."""
    read: Reader
    unit: str = "row"
    """What a message calls a row."""
    first_number: int = 1
    """The number of the first row below the header."""
    is_typed: bool = True
    """Whether the columns have types of their own. In text files and sheets every cell is text."""
    has_header: bool = True
    decimal: str | None = None
    """The decimal separator, where the format suggests one."""
    labels: Sequence[Any] | None = None
    """The headers as ids, where they have a type of their own."""
    final_ids: Callable[[int, pl.Series], pl.Series] = lambda _column, ids: ids
    """Turns a column's distinct values, as they were read, into the ids to report."""
    notes: tuple[Message, ...] = ()
    codes: Sequence[str] = ()
    """The columns' second names, such as a survey's `Q1_1`, by which an option may also name them."""
    faulty: Collection[int] = ()
    """The columns that cannot be read, as a cell of theirs holds an error."""
    roster: Roster | None = None
    """What review workbooks remember of their plan."""

    @cached_property
    def positions_by_header(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, header in enumerate(self.headers):
            positions.setdefault(header, []).append(position)
        return positions

    def locate(self, number: object, column: object = None) -> str:
        """Name a row or a cell for an error, as in `r.csv, line 4, column 'score'`."""
        return f"{self.name}, {self.unit} {number}" + ("" if column is None else f", column {quoted(column)}")

    def row_ids(self, row_numbers: Ints) -> pl.Series:
        """Make ids for rows that no column names."""
        return pl.Series(row_numbers - self.first_number)

    @property
    def row_naming(self) -> str:
        """How a note describes the `row_ids`."""
        return "numbered from 0"


def row_numbers_at(row_numbers: RowNumbers, rows: Ints) -> Ints:
    """Give the numbers of the rows at some positions."""
    return rows + row_numbers.start if isinstance(row_numbers, range) else np.asarray(row_numbers[rows])


def frame_reader(frame: pl.DataFrame, first_number: int = 1) -> Reader:
    """Make the `Table.read` of a frame in memory."""

    def read(wanted: Sequence[int], _numeric: Collection[int]) -> Iterator[Task]:
        chosen = frame[:, list(wanted)]
        # Following the frame's own chunks saves copying them, unless they are tiny.
        has_large_chunks = len(frame) > chosen.n_chunks() * _SMALLEST_USEFUL_CHUNK
        lengths = chosen.to_series().chunk_lengths() if has_large_chunks else [len(frame)]
        stored = map(chosen.slice, accumulate(lengths, initial=0), lengths)
        return tasks_of((chunk for rows in stored for chunk in rows.iter_slices(CHUNK_ROWS)), first_number)

    return read


def tasks_of(frames: Iterator[pl.DataFrame], first_number: int = 1) -> Iterator[Task]:
    """Make tasks of chunks that are loaded already, and number their rows."""
    for frame in frames:
        chunk = Chunk(frame.get_columns(), range(first_number, first_number + len(frame)))
        first_number += len(frame)
        yield lambda chunk=chunk: chunk  # type: ignore[misc]


def empty_error(name: str) -> NoRatings:
    return NoRatings("no_ratings", "{source} holds no ratings: it is empty.", source=name)
