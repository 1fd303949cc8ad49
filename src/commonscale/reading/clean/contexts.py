"""Takes a column such as `prompt` as the context, where it tells a rater's repeats of an item apart."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from commonscale.core.factorise import Factoriser, Hashed
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.clean.ids import comparable
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedRatings, repeated_rows
from commonscale.reading.parse.entries import hashable
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import holds_objects
from commonscale.reading.vocabulary.headers import is_context

BLANK = "(blank)"
"""The context of the ratings that have none in a column which was taken unasked."""


def context_columns(table: Table, layout: Layout, options: ReadingOptions) -> tuple[int, ...]:
    """Find the unused columns that are plainly named as contexts, unless the options name one."""
    if options.context is not None or not any(map(is_context, table.headers)):
        return ()
    free = set(NamedColumns.of(table, options).free) - {*layout.columns, *table.faulty}
    return tuple(at for at in sorted(free) if is_context(table.headers[at]))


@dataclass(frozen=True)
class Separation:
    """How far a column tells repeats apart. Those of different raters can be added."""

    n_repeated: int = 0
    """The pairs of a rater and an item that have several rows, or without raters the items that do."""
    n_separated: int = 0
    """Those of them whose rows differ in the column."""
    n_values: int = 0
    n_filled: int = 0
    """The numbers of the column's distinct values, and of its cells that have one."""

    @classmethod
    def of(cls, coded: CodedRatings, positions: Sequence[int]) -> Self:
        """Judge the last of some columns, on the repeats that the others leave."""
        keys = coded.row_keys()
        if not len(repeated := repeated_rows(keys)):
            return cls()
        rows = pl.DataFrame({"key": keys[repeated]})
        for at in positions:
            codes, ids = _coded_cells(coded.cells(at).gather(repeated))
            rows = rows.with_columns(codes.set(_is_blank(ids).gather(codes), None).alias(str(at)))
        *others, last = rows.columns
        pairs = rows.group_by(others).agg(n=pl.len(), differs=pl.col(last).min() < pl.col(last).max())
        n_repeated, n_separated = int((pairs["n"] > 1).sum()), int(pairs["differs"].sum())
        if not n_separated:
            return cls(n_repeated)
        cells = coded.cells(positions[-1]).drop_nulls()
        return cls(n_repeated, n_separated, cells.n_unique(), len(cells))

    def __add__(self, other: "Separation") -> "Separation":
        return Separation(*(one + another for one, another in zip(astuple(self), astuple(other), strict=True)))

    @property
    def tells_apart(self) -> bool:
        """Whether most repeats differ in it. A context also recurs, unlike a question that each judge types."""
        return 2 * self.n_separated > self.n_repeated and 3 * self.n_values <= 2 * self.n_filled


def guess_contexts(coded: CodedRatings, table: Table) -> list[Message]:
    """Make a context of each candidate that tells further repeats apart, in place, and give the note on that."""
    taken = separating(coded.raw.contexts if coded.chunks else (), partial(Separation.of, coded))
    take_contexts(coded, table, taken)
    return [context_note(table, taken)] if taken else []


def separating(candidates: Sequence[int], separation_of: Callable[[list[int]], Separation]) -> list[int]:
    """Choose each candidate that tells apart the repeats which those before it leave."""
    taken: list[int] = []
    for at in candidates:
        if separation_of([*taken, at]).tells_apart:
            taken.append(at)
    return taken


def take_contexts(coded: CodedRatings, table: Table, positions: Sequence[int]) -> None:
    """Code these of the candidates as the context, and forget the others."""
    parts = []
    for at in positions:
        codes, ids = _coded_cells(coded.cells(at))
        if (is_blank := _is_blank(ids)).any():
            ids = ids.cast(pl.String).set(is_blank, BLANK)
        elif not holds_objects(table.peek(at)):  # those stay the text that parsing made of them
            ids = table.final_ids(at, ids)
        parts.append((codes.alias(str(at)), ids.alias(table.headers[at])))
    if parts:
        codes, ids = parts[0]
        if len(parts) > 1:
            codes, combined = _factorised(pl.DataFrame([codes for codes, _ in parts]).to_struct())
            columns = zip(parts, combined.struct.unnest(), strict=True)
            ids = pl.DataFrame([ids.gather(own) for (_, ids), own in columns]).to_struct("context")
        coded.ids["context"] = ids
        ends = np.cumsum([len(chunk.row_numbers) for chunk in coded.chunks])
        for chunk, own in zip(coded.chunks, np.split(codes.to_numpy(), ends[:-1]), strict=True):
            chunk.codes["context"] = own
    needed = coded.raw._replace(contexts=()).positions
    for chunk in coded.chunks:
        chunk.cells = {at: chunk.cells[at] for at in needed}
    coded.raw = coded.raw._replace(contexts=tuple(positions))


def context_setting(table: Table, positions: Sequence[int]) -> dict[str, str | list[str]]:
    """Give the option that names the columns which were taken, if any were."""
    headers = [table.headers[at] for at in positions]
    return {"context": headers[0] if len(headers) == 1 else headers} if headers else {}


def context_note(table: Table, positions: Sequence[int]) -> Message:
    headers = [table.headers[at] for at in positions]
    return Message(
        "context_taken",
        "Took {columns} as the context, as an item's repeated ratings differ in it. To undo that, give {ignore}.",
        columns=Ids.of("column", headers),
        ignore=Option("ignore", headers[0] if len(headers) == 1 else None),
    )


def _coded_cells(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Give each row's code in a column, and the distinct values. All spellings of one value share a code."""
    codes, ids = _factorised(hashable(cells))
    if (keys := comparable(ids)).equals(ids):
        return codes, ids
    merged, keys = _factorised(keys)
    return merged.gather(codes), keys


def _factorised(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    factoriser = Factoriser()
    codes = factoriser.code(Hashed.of(cells.cast(pl.String).fill_null("") if cells.null_count() else cells))
    return pl.Series(codes), factoriser.ids.rechunk()


def _is_blank(ids: pl.Series) -> pl.Series:
    return ids == "" if ids.dtype == pl.String else ids.is_null()
