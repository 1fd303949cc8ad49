"""What one chunk of a table becomes, whether the table is long or wide."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from commonscale.core.arrays import Codes, Floats
from commonscale.reading.layout.roles import Layout
from commonscale.reading.sources.table import Chunk, RowNumbers, Table
from commonscale.reading.vocabulary.headers import (
    IdRole,
)


@dataclass
class RowCounts:
    """How many of the source's rows met each fate that a note reports."""

    unrated: int = 0
    blank_id: int = 0
    repeated_header: int = 0
    empty: int = 0
    totals: int = 0
    weightless: int = 0
    partly_rated: int = 0
    """These rows were kept, though some of their criteria are blank."""
    wide_rows: int = 0
    """All the rows of a wide table, rated or not, for which a list of ids must account."""

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(**{name: rows + getattr(other, name) for name, rows in vars(self).items()})


@dataclass(frozen=True)
class Entries:
    """The ratings in one chunk, an entry for each, with their ids as the source has them."""

    ids: dict[IdRole, pl.Series]
    ratings: list[Floats]
    """One array for each criterion, with NaN for a blank."""
    row_numbers: RowNumbers
    counts: RowCounts
    total_labels: list[Any] = field(default_factory=list)
    """The labels of the rows and columns that were left out as totals."""
    id_positions: dict[IdRole, Codes] = field(default_factory=dict)
    """A wide table lists each id once, and not for every entry. This is each entry's position in `ids`."""
    unrated_ids: dict[IdRole, pl.Series] = field(default_factory=dict)
    """The ids of the rows and columns without a rating. They may have one elsewhere in the source."""


def id_columns(table: Table, layout: Layout, chunk: Chunk) -> dict[IdRole, pl.Series]:
    """Give a chunk's ids by role. An id that several columns make up is a struct."""
    ids, columns = {}, iter(chunk.columns)
    for role, positions in layout.ids.items():
        parts = [hashable(next(columns)).alias(table.headers[at]) for at in positions]
        ids[role] = parts[0] if len(parts) == 1 else pl.DataFrame(parts).to_struct(role)
    return ids


def hashable(ids: pl.Series) -> pl.Series:
    """Give ids in a form in which equal ones hash alike in every chunk."""
    if ids.dtype in (pl.Categorical, pl.Enum):
        return ids.cast(pl.String)
    return ids.fill_nan(None) + 0.0 if ids.dtype.is_float() else ids  # adding 0 joins -0.0 and 0.0
