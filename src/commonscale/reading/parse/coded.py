"""All the ratings of a source as codes, while each can still be traced to its line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats, Ints, Mask
from commonscale.core.counting_sort import sort_by_key
from commonscale.core.factorise import Factoriser, Hashed
from commonscale.core.ids import key_of
from commonscale.core.messages import Message, Quoted
from commonscale.reading.parse.entries import RowCounts
from commonscale.reading.parse.raw import RawColumns
from commonscale.reading.sources.table import RowNumbers, row_numbers_at
from commonscale.reading.vocabulary.headers import IdRole

_SPARSE_CODES = 200  # with so many codes to a row, sorting the rows is quicker than a pass over the codes


@dataclass
class CodedChunk:
    """The ratings of one chunk, with codes in place of ids."""

    codes: dict[IdRole, Codes]
    """For `item`, and for `rater`, `group` and `context` where the data has them."""
    ratings: list[Floats]
    """One array for each criterion, with NaN for a blank."""
    row_numbers: RowNumbers
    run_lengths: Ints | None = None
    """If set, each rater's code stands for a run of so many rows."""
    weight: Floats | None = None
    """Where ratings have weights, each row's. Until `pack.weighting` has checked them, they are as stated."""
    cells: dict[int, pl.Series] = field(default_factory=dict)
    """The cells of the `RawColumns`, by the column's position."""
    times: tuple[Floats, ...] = ()
    """Once the cells of times have been read, each reading of them."""

    def column(self, role: IdRole) -> Codes:
        """Give a code for every row, also where the raters are stored as runs."""
        if role == "rater" and self.run_lengths is not None:
            return np.repeat(self.codes[role], self.run_lengths)
        return self.codes[role]

    def take(self, rows: Ints) -> "CodedChunk":
        codes = {role: self.column(role)[rows] for role in self.codes}
        return CodedChunk(
            codes,
            [column[rows] for column in self.ratings],
            row_numbers_at(self.row_numbers, rows),
            weight=None if self.weight is None else self.weight[rows],
            cells={at: column.gather(rows) for at, column in self.cells.items()},
            times=tuple(reading[rows] for reading in self.times),
        )

    def quoted(self, at: int, row: int) -> Quoted | str:
        """Give a raw cell as an error names it."""
        cell = self.cells[at][row]
        return "a blank" if cell is None or cell == "" else Quoted(cell)


@dataclass
class CodedRatings:
    """The ratings of a source in its own order, with the ids kept apart. The later stages change it in place."""

    chunks: list[CodedChunk]
    ids: dict[IdRole, pl.Series]
    """The distinct ids, by code, which is their order of first appearance."""
    counts: RowCounts = field(default_factory=RowCounts)
    total_labels: list[Any] = field(default_factory=list)
    """The labels of the rows and columns that were left out as totals."""
    unrated_ids: dict[IdRole, list[pl.Series]] = field(default_factory=dict)
    """The ids that were seen without a rating, in pieces. They may have one in another row."""
    raw: RawColumns = field(default_factory=RawColumns)
    notes: list[Message] = field(default_factory=list)
    """How the cells were read."""

    @classmethod
    def concatenated(cls, pieces: Iterable["CodedRatings"]) -> "CodedRatings":
        """Join pieces that were each coded on their own. The pieces are used up."""
        whole, factorisers = cls([], {}), defaultdict[IdRole, Factoriser](Factoriser)
        for piece in pieces:
            for role, ids in piece.ids.items():
                piece.recode(role, factorisers[role].code(Hashed.of(ids)), ids)
            whole.chunks += piece.chunks
            whole.counts += piece.counts
            for role, unrated in piece.unrated_ids.items():
                whole.unrated_ids.setdefault(role, []).extend(unrated)
            if piece.chunks:
                whole.raw = piece.raw
        whole.ids = {role: factoriser.ids.rechunk() for role, factoriser in factorisers.items()}
        return whole

    @property
    def n_rows(self) -> int:
        return sum(len(chunk.row_numbers) for chunk in self.chunks)

    def whole(self) -> CodedChunk:
        """Copy all rows into one chunk."""
        codes = {role: np.concatenate([chunk.column(role) for chunk in self.chunks]) for role in self.ids}
        ratings = [np.concatenate(column) for column in zip(*(chunk.ratings for chunk in self.chunks), strict=True)]
        row_numbers = [row_numbers_at(chunk.row_numbers, np.arange(len(chunk.row_numbers))) for chunk in self.chunks]
        weights = [chunk.weight for chunk in self.chunks if chunk.weight is not None]
        return CodedChunk(
            codes,
            ratings,
            np.concatenate(row_numbers),
            weight=np.concatenate(weights) if weights else None,
            cells={at: self.cells(at).rechunk() for at in self.chunks[0].cells},
            times=tuple(map(np.concatenate, zip(*(chunk.times for chunk in self.chunks), strict=True))),
        )

    def cells(self, at: int) -> pl.Series:
        """Give all rows of one of the raw columns."""
        return pl.concat([chunk.cells[at].to_frame("") for chunk in self.chunks], how="vertical_relaxed")[""]

    def row_keys(self) -> Ints:
        """Give each row a number that it shares with the rows that have all the same ids."""
        keys = np.zeros(self.n_rows, np.int64)
        for role, ids in self.ids.items():
            keys = keys * len(ids) + np.concatenate([chunk.column(role) for chunk in self.chunks])
        return keys

    def names(self, role: IdRole, codes: Codes) -> list[str]:
        """Give some ids as a message names them."""
        return [key_of(each) for each in self.ids[role].gather(codes)]

    def recode(self, role: IdRole, new_code: Codes, ids: pl.Series) -> None:
        """Replace each code of a role by its entry in `new_code`, and the role's ids by `ids`."""
        for chunk in self.chunks:
            chunk.codes[role] = new_code.take(chunk.codes[role])
        self.ids[role] = ids

    def drop(self, role: IdRole, is_dropped: Mask, *, keep_unrated: bool = False) -> int:
        """Drop some ids' rows, and with them the ids that have no other. Give the number of rows that went."""
        before = self.n_rows
        kept = (chunk.take(np.flatnonzero(~is_dropped[chunk.column(role)])) for chunk in self.chunks)
        self.replace_rows(kept, keep_unrated=keep_unrated)
        return before - self.n_rows

    def replace_rows(self, chunks: Iterable[CodedChunk], *, keep_unrated: bool = True) -> None:
        """Keep only these rows and their ids. With `keep_unrated`, the other ids are remembered as unrated."""
        self.chunks = [chunk for chunk in chunks if len(chunk.row_numbers)]
        for each, ids in self.ids.items():
            is_used = np.zeros(len(ids), bool)
            for chunk in self.chunks:
                is_used[chunk.codes[each]] = True
            if keep_unrated:
                self.unrated_ids.setdefault(each, []).append(ids.filter(~is_used))
            self.recode(each, (np.cumsum(is_used) - 1).astype(np.uint32), ids.filter(is_used))

    def split(self, role: IdRole) -> Iterator["CodedRatings"]:
        """Give the rows of each id of a role, coded on their own, in order of the ids. This empties `chunks`."""
        whole = self.whole()
        self.chunks.clear()
        order, starts = sort_by_key(whole.codes.pop(role), len(self.ids[role]))
        for code in self.ids[role].arg_sort():
            chunk, ids = whole.take(order[starts[code] : starts[code + 1]].astype(np.int64)), {}
            for other, codes in chunk.codes.items():
                used, chunk.codes[other] = renumbered(codes, len(self.ids[other]))
                ids[other] = self.ids[other].gather(used)
            yield CodedRatings([chunk], ids, raw=self.raw)


def repeated_rows(keys: Ints) -> Ints:
    """Find the rows whose key is also that of another."""
    in_order = np.sort(keys)
    return np.flatnonzero(pl.Series(keys).is_in(pl.Series(in_order[1:][np.diff(in_order) == 0]).implode()))


def renumbered(codes: Codes | Ints, n_codes: int) -> tuple[Ints, Codes]:
    """Give the codes in use, and each row's position among those, in the narrowest type."""
    if n_codes > _SPARSE_CODES * len(codes):
        distinct, places = np.unique(codes, return_inverse=True)
        return distinct.astype(np.int64), places.astype(np.min_scalar_type(len(distinct)))
    is_used = np.zeros(n_codes, bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used)
    place = np.empty(n_codes, np.min_scalar_type(len(used)))
    place[used] = np.arange(len(used))
    return used, place.take(codes)
