"""Leaves out the rows that do not meet `where=`. The others keep their numbers."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from commonscale.core.errors import DataError, NoRatings, OptionError
from commonscale.core.formatting import count
from commonscale.core.messages import Message
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.conditions import Condition
from commonscale.reading.sources.table import Chunk, Table, Task, row_numbers_at

_SMALLEST_SAMPLE = 2


class RowFilter:
    """Gives a `table` of the rows that meet the condition, and counts the others as it is read."""

    def __init__(self, whole: Table, options: ReadingOptions) -> None:
        self._whole, self.table = whole, whole
        self.counts: list[tuple[int, int, int]] = []  # for each chunk: its rows, those kept, and those left open
        if options.where is not None:
            self._condition = Condition.of(options.where, whole, options.decimal)
            self.table = replace(whole, peek=self._peek, read=self._read)

    def notes(self) -> list[Message]:
        """Say how many rows were left out, once the table has been read. It is an error if all were."""
        if not self.counts:
            return []
        n_rows, n_kept, n_open = map(sum, zip(*self.counts, strict=True))
        blanks = f" In {n_open:,} of them a cell that it tests is blank, which IS NULL finds." if n_open else ""
        if n_rows and not n_kept:
            raise NoRatings(
                "no_ratings", "No row of {source} meets {--where}.{blanks}", source=self._whole.name, blanks=blanks
            )
        template = "{--where} left out {left:,} of {rows}.{blanks}"
        return [Message("rows_filtered", template, left=n_rows - n_kept, rows=count(n_rows, "row"), blanks=blanks)]

    @cached_property
    def _sampled(self) -> pl.Series | None:
        """Which of the first rows to show, or None for all where too few would be left to tell the layout."""
        columns = [self._whole.peek(at) for at in self._condition.positions.values()]
        with suppress(DataError, OptionError):  # reading raises it again, and knows the row's number
            met = self._condition(columns, len(self._whole.peek(0)), lambda _row, _name: "")
            return met if met.sum() >= _SMALLEST_SAMPLE else None
        return None

    def _peek(self, at: int) -> pl.Series:
        cells = self._whole.peek(at)
        return cells if self._sampled is None else cells.filter(self._sampled)

    def _read(self, wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        self.counts.clear()
        tested = self._condition.positions
        positions = list(dict.fromkeys([*wanted, *tested.values()]))
        texts = {at for name, at in tested.items() if self._condition.uses[name] == "text"}
        for task in self._whole.read(positions, set(numeric) - texts):
            yield partial(self._load, task, positions, wanted)

    def _load(self, task: Task, positions: list[int], wanted: Sequence[int]) -> Chunk:
        columns, row_numbers = task()
        cells = dict(zip(positions, columns, strict=True))
        tested = [cells[at] for at in self._condition.positions.values()]
        met = self._condition(tested, len(row_numbers), lambda row, name: self._whole.locate(row_numbers[row], name))
        is_met = met.fill_null(False)
        self.counts.append((len(met), int(is_met.sum()), met.null_count()))
        return self._chosen(Chunk([cells[at] for at in wanted], row_numbers), wanted, is_met)

    def _chosen(self, chunk: Chunk, wanted: Sequence[int], is_met: pl.Series) -> Chunk:
        rows = np.flatnonzero(is_met.to_numpy())
        return Chunk([cells.gather(rows) for cells in chunk.columns], row_numbers_at(chunk.row_numbers, rows))
