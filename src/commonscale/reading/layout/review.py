"""Checks a layout against all of a table, since the first rows of a sorted file may be unlike the rest."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from commonscale.core.messages import Message
from commonscale.reading.layout.misfits import ask_about, find_misfits
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.namesakes import distinguishing_columns, namesake_notes, title_pairs
from commonscale.reading.layout.odd_rows import check_outer_rows
from commonscale.reading.layout.ranks import with_direction
from commonscale.reading.layout.roles import Layout
from commonscale.reading.layout.sample import Sample
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.table import SAMPLE_ROWS, Chunk, Table, Task

_CELLS_KEPT = 200_000  # of each chunk
_MOST_COLUMNS = 1000  # a program wrote a wider table, and put nothing beside its marks


class Review:
    """Gives a `table` that keeps rows from all over as it is read, and then judges the layout by those."""

    def __init__(self, source: Table, layout: Layout, options: ReadingOptions) -> None:
        self._source, self._layout, self._options, self.table = source, layout, options, source
        self._rows: dict[int, list[pl.Series]] = {}
        self._pairs: dict[int, list[pl.DataFrame]] = {}
        # Title rows and a condition make the sample shorter than its limit, though more rows follow.
        if 2 * len(source.peek(layout.rating_columns[0])) < SAMPLE_ROWS and options.where is None:
            return
        self._named = NamedColumns.of(source, options)
        is_noted = any(note.kind == "namesakes" for note in layout.notes)
        self._details = [] if is_noted else distinguishing_columns(source, layout, self._named.free)
        is_wide = layout.across and source.has_header and not layout.rater_columns
        self._keeps_rows = is_wide and len(layout.rating_columns) <= _MOST_COLUMNS
        if self._details or self._keeps_rows:
            self.table = replace(source, read=self._read)

    def notes(self) -> list[Message]:
        """Give the notes that the first rows did not, once the table has been read, or ask what they left unasked."""
        notes = list(self._check_wide()) if self._rows else []
        for at, *pairs in zip(self._details, *self._pairs.values(), strict=True) if self._pairs else ():
            notes += namesake_notes(self._source, self._layout, at, pl.concat(pairs))
        return [note for note in notes if note not in self._layout.notes]

    def _check_wide(self) -> Iterator[Message]:
        layout = self._layout
        assert layout.across
        pieces = zip(layout.columns, *(rows for _, rows in sorted(self._rows.items())), strict=True)
        cells = {
            at: pl.concat([part.to_frame("") for part in parts], how="vertical_relaxed")[""] for at, *parts in pieces
        }
        blank = pl.Series([None] * len(cells[layout.rating_columns[0]]), dtype=pl.String)
        sample = Sample(replace(self._source, peek=lambda at: cells.get(at, blank)), self._options)
        if not self._named.criteria:
            misfits = find_misfits(sample, layout.rating_columns, layout.across)
            if odd := [at for at in misfits.plain + misfits.doubtful if len(sample.values(at))]:
                raise ask_about(sample, odd, layout.along)
        with_direction(sample, layout, may_reverse=layout.is_ranking)
        if len(row_ids := layout.ids.get(layout.along, [])) == 1:
            yield from check_outer_rows(sample, row_ids[0], layout.rating_columns, layout.along)

    def _read(self, wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        positions = [*wanted, *(at for at in self._details if at not in wanted)]
        for number, task in enumerate(self._source.read(positions, numeric)):
            yield partial(self._load, number, task, positions, len(wanted))

    def _load(self, number: int, task: Task, positions: list[int], n_wanted: int) -> Chunk:
        columns, row_numbers = task()
        cells = dict(zip(positions, columns, strict=True))
        if self._details:
            self._pairs[number] = [title_pairs(cells[self._layout.ids["item"][0]], cells[at]) for at in self._details]
        if self._keeps_rows and (n_rows := len(row_numbers)):
            rows = np.linspace(0, n_rows - 1, min(n_rows, _CELLS_KEPT // n_wanted)).round().astype(np.uint32)
            self._rows[number] = [cells[at].gather(rows) for at in self._layout.columns]
        return Chunk(columns[:n_wanted], row_numbers)
