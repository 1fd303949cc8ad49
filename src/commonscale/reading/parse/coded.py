"""All the ratings of a source as codes, while each can still be traced to its line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats, Ints, Mask
from commonscale.core.counting_sort import sort_by_key
from commonscale.core.factorise import Factoriser, Keyed
from commonscale.reading.parse.entries import Entries
from commonscale.reading.sources.table import Numbers, pick


@dataclass
class Part:
    codes: dict[str, Codes]
    """For `item`, and for `rater` and `group` where the data has them."""
    marks: list[Floats]
    numbers: Numbers
    lengths: Ints | None = None
    """If set, each rater's code stands for a run of so many rows."""

    def column(self, role: str) -> Codes:
        is_in_runs = role == "rater" and self.lengths is not None
        return np.repeat(self.codes[role], self.lengths) if is_in_runs else self.codes[role]  # type: ignore[arg-type]

    def take(self, rows: Ints) -> "Part":
        codes = {role: self.column(role)[rows] for role in self.codes}
        return Part(codes, [column[rows] for column in self.marks], pick(self.numbers, rows))


@dataclass
class Coded:
    parts: list[Part]
    ids: dict[str, pl.Series]
    dropped: Counter[str] = field(default_factory=Counter)
    summaries: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, batches: Iterable[Entries]) -> "Coded":
        coded, factorisers = cls([], {}), defaultdict[str, Factoriser](Factoriser)
        for batch in batches:
            coded.dropped += batch.dropped
            coded.summaries += [label for label in batch.summaries if label not in coded.summaries]
            if len(batch.numbers):
                codes = {role: factorisers[role].code(keyed) for role, keyed in batch.keyed.items()}
                codes |= {role: codes[role].take(places) for role, places in batch.positions.items()}
                if len(factorisers["item"].ids) <= 1 << 16:  # fresh memory is the larger part of the cost of reading
                    codes["item"] = codes["item"].astype(np.uint16)
                coded.parts.append(Part(codes, batch.marks, batch.numbers, batch.lengths))
        coded.ids = {role: factoriser.ids.rechunk() for role, factoriser in factorisers.items()}
        return coded

    @classmethod
    def joined(cls, pieces: Iterable["Coded"]) -> "Coded":
        """Pieces that were each coded on their own."""
        whole, factorisers = cls([], {}), defaultdict[str, Factoriser](Factoriser)
        for piece in pieces:
            for role, ids in piece.ids.items():
                piece.recode(role, factorisers[role].code(Keyed.of(ids)), ids)
            whole.parts += piece.parts
            whole.dropped += piece.dropped
        whole.ids = {role: factoriser.ids.rechunk() for role, factoriser in factorisers.items()}
        return whole

    @property
    def n_rows(self) -> int:
        return sum(len(part.numbers) for part in self.parts)

    def whole(self) -> Part:
        codes = {role: np.concatenate([part.column(role) for part in self.parts]) for role in self.ids}
        marks = [np.concatenate(column) for column in zip(*(part.marks for part in self.parts), strict=True)]
        numbers = [pick(part.numbers, np.arange(len(part.numbers))) for part in self.parts]
        return Part(codes, marks, np.concatenate(numbers))

    def recode(self, role: str, new_code: Codes, ids: pl.Series) -> None:
        for part in self.parts:
            part.codes[role] = new_code.take(part.codes[role])
        self.ids[role] = ids

    def drop(self, role: str, is_dropped: Mask) -> int:
        """Drop some ids' rows, and with them the ids that have no other. Returns how many rows went."""
        before = self.n_rows
        kept = (part.take(np.flatnonzero(~is_dropped[part.column(role)])) for part in self.parts)
        self.parts = [part for part in kept if len(part.numbers)]
        for each, ids in self.ids.items():
            is_used = np.zeros(len(ids), bool)
            for part in self.parts:
                is_used[part.codes[each]] = True
            self.recode(each, (np.cumsum(is_used) - 1).astype(np.uint32), ids.filter(is_used))
        return before - self.n_rows

    def groups(self) -> Iterator["Coded"]:
        """Each group's rows, coded on their own, in order of the groups' names."""
        whole = self.whole()
        self.parts.clear()
        order, starts = sort_by_key(whole.codes.pop("group"), len(self.ids["group"]))
        for code in self.ids["group"].arg_sort():
            part, ids = whole.take(order[starts[code] : starts[code + 1]].astype(np.int64)), {}
            for role, codes in part.codes.items():
                used, part.codes[role] = _renumbered(codes, len(self.ids[role]))
                ids[role] = self.ids[role].gather(used)
            yield Coded([part], ids)


def _renumbered(codes: Codes, n_codes: int) -> tuple[Ints, Codes]:
    """The codes in use, and each one's place among those, in the narrowest type."""
    if n_codes > 200 * len(codes):
        distinct, places = np.unique(codes, return_inverse=True)
        return distinct.astype(np.int64), places.astype(np.min_scalar_type(len(distinct)))
    is_used = np.zeros(n_codes, bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used)
    place = np.empty(n_codes, np.min_scalar_type(len(used)))
    place[used] = np.arange(len(used))
    return used, place.take(codes)
