"""All the ratings of a source as codes, while each can still be traced to its line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats, Ints, Mask
from commonscale.core.counting_sort import sort_by_key
from commonscale.core.factorise import Factoriser, Keyed
from commonscale.reading.parse.entries import RowCounts
from commonscale.reading.sources.table import RowNumbers, row_numbers_at
from commonscale.reading.vocabulary.headers import IdRole

_SPARSE_CODES = 200  # with so many codes to a row, sorting the rows is quicker than a pass over the codes


@dataclass
class Part:
    """The ratings of one chunk, with codes in place of ids."""

    codes: dict[IdRole, Codes]
    """For `item`, and for `rater` and `group` where the data has them."""
    ratings: list[Floats]
    """One array for each criterion, with NaN for a blank."""
    row_numbers: RowNumbers
    run_lengths: Ints | None = None
    """If set, each rater's code stands for a run of so many rows."""

    def column(self, role: IdRole) -> Codes:
        """Give a code for every row, also where the raters are stored as runs."""
        if role == "rater" and self.run_lengths is not None:
            return np.repeat(self.codes[role], self.run_lengths)
        return self.codes[role]

    def take(self, rows: Ints) -> "Part":
        codes = {role: self.column(role)[rows] for role in self.codes}
        return Part(codes, [column[rows] for column in self.ratings], row_numbers_at(self.row_numbers, rows))


@dataclass
class CodedRatings:
    """The ratings of a source in its own order, with the ids kept apart. The later stages change it in place."""

    parts: list[Part]
    ids: dict[IdRole, pl.Series]
    """The distinct ids, by code, which is their order of first appearance."""
    counts: RowCounts = field(default_factory=RowCounts)
    total_labels: list[Any] = field(default_factory=list)
    """The labels of the rows and columns that were left out as totals."""

    @classmethod
    def concatenated(cls, pieces: Iterable["CodedRatings"]) -> "CodedRatings":
        """Join pieces that were each coded on their own. The pieces are used up."""
        whole, factorisers = cls([], {}), defaultdict[IdRole, Factoriser](Factoriser)
        for piece in pieces:
            for role, ids in piece.ids.items():
                piece.recode(role, factorisers[role].code(Keyed.of(ids)), ids)
            whole.parts += piece.parts
            whole.counts += piece.counts
        whole.ids = {role: factoriser.ids.rechunk() for role, factoriser in factorisers.items()}
        return whole

    @property
    def n_rows(self) -> int:
        return sum(len(part.row_numbers) for part in self.parts)

    def whole(self) -> Part:
        """Copy all rows into one part."""
        codes = {role: np.concatenate([part.column(role) for part in self.parts]) for role in self.ids}
        ratings = [np.concatenate(column) for column in zip(*(part.ratings for part in self.parts), strict=True)]
        row_numbers = [row_numbers_at(part.row_numbers, np.arange(len(part.row_numbers))) for part in self.parts]
        return Part(codes, ratings, np.concatenate(row_numbers))

    def recode(self, role: IdRole, new_code: Codes, ids: pl.Series) -> None:
        """Replace each code of a role by its entry in `new_code`, and the role's ids by `ids`."""
        for part in self.parts:
            part.codes[role] = new_code.take(part.codes[role])
        self.ids[role] = ids

    def drop(self, role: IdRole, is_dropped: Mask) -> int:
        """Drop some ids' rows, and with them the ids that have no other. Give the number of rows that went."""
        before = self.n_rows
        kept = (part.take(np.flatnonzero(~is_dropped[part.column(role)])) for part in self.parts)
        self.parts = [part for part in kept if len(part.row_numbers)]
        for each, ids in self.ids.items():
            is_used = np.zeros(len(ids), bool)
            for part in self.parts:
                is_used[part.codes[each]] = True
            self.recode(each, (np.cumsum(is_used) - 1).astype(np.uint32), ids.filter(is_used))
        return before - self.n_rows

    def split(self, role: IdRole) -> Iterator["CodedRatings"]:
        """Give the rows of each id of a role, coded on their own, in order of the ids. This empties `parts`."""
        whole = self.whole()
        self.parts.clear()
        order, starts = sort_by_key(whole.codes.pop(role), len(self.ids[role]))
        for code in self.ids[role].arg_sort():
            part, ids = whole.take(order[starts[code] : starts[code + 1]].astype(np.int64)), {}
            for other, codes in part.codes.items():
                used, part.codes[other] = _renumbered(codes, len(self.ids[other]))
                ids[other] = self.ids[other].gather(used)
            yield CodedRatings([part], ids)


def _renumbered(codes: Codes, n_codes: int) -> tuple[Ints, Codes]:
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
