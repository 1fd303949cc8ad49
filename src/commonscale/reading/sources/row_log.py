"""Notes down every row that a source has, whether or not it holds a rating."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from commonscale.core.arrays import Ints, starts_of_equals
from commonscale.core.origin import compact, expanded
from commonscale.reading.sources.table import Chunk, RowNumbers, Table, Task


@dataclass(frozen=True)
class RowLog:
    """The rows of a source, with which a table of its ratings can be lined up."""

    index: Any = None
    """The index of a pandas frame, as it was when the frame was read."""
    _pieces: list[RowNumbers] = field(default_factory=list)

    def watching(self, table: Table) -> Table:
        """Give the same table, whose rows are noted down as they are read."""
        return replace(table, read=partial(self._read, table))

    def numbers(self) -> Ints:
        """Give the number of each row, in order."""
        numbers = np.sort(expanded(self._pieces), kind="stable")
        return numbers[starts_of_equals(numbers)[:-1]]

    def _read(self, table: Table, wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        return (partial(self._load, task) for task in table.read(wanted, numeric))

    def _load(self, task: Task) -> Chunk:
        chunk = task()
        if len(numbers := chunk.row_numbers):
            # The cells of a sparse matrix each bear the number of their row.
            self._pieces.append(
                numbers if isinstance(numbers, range) else compact(numbers[starts_of_equals(numbers)[:-1]])
            )
        return chunk
