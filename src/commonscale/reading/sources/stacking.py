"""Puts several tables one below the other, such as the files of two rounds or a sheet for each judge."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Message
from commonscale.reading.sources.table import Chunk, Table, Task
from commonscale.reading.vocabulary.headers import role_of
from commonscale.reading.wording import quoted_list

# A row's number also says which table it is from, as a table's length is not known until it has been read.
_ROWS_PER_TABLE = 10**10

_Key = tuple[str, int]
"""A header, and how many columns before it in its table have the same."""


@dataclass(frozen=True)
class _Stack(Table):
    """A table whose errors name the part that a row came from."""

    parts: Sequence[Table] = ()
    part_names: Sequence[str] = ()

    def locate(self, number: Any, column: object = None) -> str:
        part, row = divmod(int(number), _ROWS_PER_TABLE)
        return self.parts[part].locate(row, column)

    def row_ids(self, row_numbers: Ints) -> pl.Series:
        parts, rows = divmod(row_numbers, _ROWS_PER_TABLE)
        starts = pl.Series([f"{name}, {part.unit} " for name, part in zip(self.part_names, self.parts, strict=True)])
        return starts.gather(parts) + pl.Series(rows).cast(pl.String)

    @property
    def row_naming(self) -> str:
        return "named by where it stands"


def stacked(tables: Sequence[Table], names: Sequence[str], label_header: str | None = None) -> Table:
    """Stack tables by their headers. A column that a table lacks is blank in its rows, and a note says so.

    Each table has a short name of its own in `names`. With `label_header`, a last column holds these.
    """
    if len(tables) == 1 and label_header is None:
        return tables[0]
    first, positions = tables[0], [_positions(table) for table in tables]
    if odd := [table for table in tables if table.has_header != first.has_header]:
        raise DataError(
            "unlike_tables",
            "Only one of {first} and {other} has a header, so their columns cannot be matched. Give each a header.",
            first=first.name,
            other=odd[0].name,
        )
    keys = list(dict.fromkeys(key for own in positions for key in own))
    holders = [[(table, own[key]) for table, own in zip(tables, positions, strict=True) if key in own] for key in keys]

    def column(part: int, at: int, cells: dict[int, pl.Series], n_rows: int, blank: Any = pl.String) -> pl.Series:
        """Give a column of the stack for some rows of one part, whose own columns are in `cells`."""
        if at == len(keys):
            return pl.repeat(names[part], n_rows, dtype=pl.String, eager=True)
        own = positions[part].get(keys[at])
        return pl.repeat(None, n_rows, dtype=blank, eager=True) if own is None else cells[own]

    @cache
    def peek(at: int) -> pl.Series:
        samples = []
        for part, table in enumerate(tables):
            own = positions[part].get(keys[at], 0) if at < len(keys) else 0
            sample = table.peek(own)
            samples.append(column(part, at, {own: sample}, len(sample), pl.Null))
        dtypes = {sample.dtype for sample in samples} - {pl.Null} or {pl.String()}
        is_numeric = all(dtype.is_numeric() for dtype in dtypes)
        common = dtypes.pop() if len(dtypes) == 1 else pl.Float64 if is_numeric else pl.String
        return pl.concat([sample.cast(common, strict=False) for sample in samples])

    def load(part: int, task: Task, own: list[int], wanted: Sequence[int], numeric: Collection[int]) -> Chunk:
        columns, rows = task()
        cells, shift = dict(zip(own, columns, strict=True)), part * _ROWS_PER_TABLE
        return Chunk(
            [column(part, at, cells, len(rows), pl.Float64 if at in numeric else pl.String) for at in wanted],
            range(rows.start + shift, rows.stop + shift) if isinstance(rows, range) else rows.astype("int64") + shift,
        )

    def read(wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        for part, table in enumerate(tables):
            found = {at: positions[part][keys[at]] for at in wanted if at < len(keys) and keys[at] in positions[part]}
            own = list(found.values()) or [0]  # some column must be read, to count the rows
            for task in table.read(own, {found[at] for at in numeric if at in found}):
                yield partial(load, part, task, own, wanted, numeric)

    def final_ids(at: int, ids: pl.Series) -> pl.Series:
        if at == len(keys) or len({(table.is_typed, table.peek(own).dtype) for table, own in holders[at]}) > 1:
            return ids
        table, own = holders[at][0]
        return table.final_ids(own, ids)

    added, origins = [] if label_header is None else [label_header], [held[0] for held in holders]
    headers = [table.headers[at] for table, at in origins]
    has_labels = not added and all(table.labels is not None for table in tables)
    has_codes = all(len(table.codes) == len(table.headers) for table in tables)
    notes = [note for table in tables for note in table.notes]
    if partial_headers := [header for header, held in zip(headers, holders, strict=True) if len(held) < len(tables)]:
        notes.append(
            Message(
                "unshared_columns",
                "Not all of the {tables} have {headers}. Where a column is lacking, it counts as blank.",
                tables=count(len(tables), "table"),
                headers=quoted_list(partial_headers),
            )
        )
    return _Stack(
        f"{first.name} (and {len(tables) - 1} more)" if len(tables) > 1 else first.name,
        headers + added,
        peek,
        read,
        unit=first.unit,
        first_number=first.first_number,
        is_typed=all(table.is_typed for table in tables),
        has_header=first.has_header,
        decimal=first.decimal if all(table.decimal == first.decimal for table in tables) else None,
        labels=[(table.labels or table.headers)[at] for table, at in origins] if has_labels else None,
        codes=[table.codes[at] for table, at in origins] + added if has_codes else (),
        faulty={at for at, held in enumerate(holders) if any(own in table.faulty for table, own in held)},
        final_ids=final_ids,
        notes=tuple(dict.fromkeys(notes)),
        parts=tables,
        part_names=names,
    )


def _positions(table: Table) -> dict[_Key, int]:
    """Give the columns by their keys. `Score` matches `score`, but a header that may be an id keeps its case."""
    positions, seen = {}, Counter[str]()
    for at, header in enumerate(table.headers):
        name = header.casefold() if role_of(header) else header
        positions[name, seen[name]] = at
        seen[name] += 1
    return positions
