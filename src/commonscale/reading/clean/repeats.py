"""Asks what repeats mean where they are the rule, as averaging them would then hide the design of a study."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import is_context, is_metadata

# Every source passes through here, so a large one is judged by some of its raters, or of a few raters' items.
_ENOUGH_ROWS, _ENOUGH_RATERS, _ENOUGH_ITEMS = 20_000, 100, 100
_FEWEST_REPEATS = 5  # fewer are corrections, however small the panel
_SHARE_OF_RATERS = 0.1  # fewer who give most ratings by repeating themselves are voting twice, and not by design
_SHARE_DIFFERING = 0.2  # on a short scale many true repeats have equal marks, but in a doubled file all do


@dataclass(frozen=True)
class RepeatCounts:
    """How common it is for a rater to rate an item again. Those of different raters can be added."""

    n_raters: int = 0
    n_repeating: int = 0
    """The raters who rated most of their items more than once."""
    n_ratings: int = 0
    n_by_repeating: int = 0
    """The ratings that those raters gave."""
    n_repeated: int = 0
    """The pairs of a rater and an item that have ratings in several rows."""
    n_differing: int = 0
    """Those of them whose marks differ."""

    @classmethod
    def of(cls, coded: CodedRatings) -> Self:
        if "rater" not in coded.ids:
            return cls()
        sample = _sample(coded)
        keys, rows = sample.row_keys(), sample.whole()
        if np.diff(np.sort(keys)).all():
            return cls(n_raters=len(np.unique(rows.codes["rater"])), n_ratings=len(keys))
        marks = {f"mark {at}": column for at, column in enumerate(rows.ratings)}
        table = pl.DataFrame({"key": keys, "rater": rows.codes["rater"], "row": rows.row_numbers, **marks})
        # A wide table with two columns of one name shows its repeats in one row, where they are plainly meant.
        n, differs = pl.col("row").n_unique(), pl.any_horizontal(pl.col(list(marks)).n_unique() > 1)
        pairs = table.group_by("key", "rater").agg(n=n, differs=differs)
        raters = pairs.group_by("rater").agg(pl.col("n").sum(), share=(pl.col("n") > 1).mean())
        repeating, repeated = raters.filter(pl.col("share") > 0.5), pairs.filter(pl.col("n") > 1)
        return cls(
            n_raters=len(raters),
            n_repeating=len(repeating),
            n_ratings=int(raters["n"].sum()),
            n_by_repeating=int(repeating["n"].sum()),
            n_repeated=len(repeated),
            n_differing=int(repeated["differs"].sum()),
        )

    def __add__(self, other: "RepeatCounts") -> "RepeatCounts":
        return RepeatCounts(*(one + another for one, another in zip(astuple(self), astuple(other), strict=True)))

    @property
    def are_the_rule(self) -> bool:
        """Whether most raters repeat their items, or several who gave most ratings do, and with differing marks."""
        are_many = self.n_repeating >= max(2, _SHARE_OF_RATERS * self.n_raters)
        is_usual = 2 * self.n_repeating > self.n_raters or (are_many and 2 * self.n_by_repeating > self.n_ratings)
        return (
            is_usual and self.n_repeated >= _FEWEST_REPEATS and self.n_differing >= _SHARE_DIFFERING * self.n_repeated
        )

    def check(self, table: Table, layout: Layout, options: ReadingOptions) -> None:
        """Ask what the repeats mean, if they are the rule and `duplicates=` was not given."""
        if options.duplicates is not None or not self.are_the_rule:
            return
        advice = Message("advice", "If a column says what each was rated on, name it with {--context}.")
        if headers := _explaining_headers(table, layout, options):
            advice = Message(
                "advice",
                "If another column says what each was rated on, name it, as in {context}. It could be among {columns}."
                if len(headers) > 1
                else "If {columns} says what each was rated on, give {context}.",
                columns=Ids.of("column", headers),
                context=Option("context", headers[0]),
            )
        raise DataError(
            "unexplained_repeats",
            "{source}: {who} rated most of their items more than once{where}, with differing marks. {advice} "
            "Otherwise give {keep} to count each rating, {mean} to average a rater's repeats, or {last} to keep the "
            "latest.",
            who="most raters" if 2 * self.n_repeating > self.n_raters else "the raters who gave most of the ratings",
            source=table.name,
            where=" in one context" if column_names(options.context) else "",
            advice=advice,
            **{choice: Option("duplicates", choice) for choice in ("keep", "mean", "last")},
        )


def _sample(coded: CodedRatings) -> CodedRatings:
    """Keep all the rows of some pairs of a rater and an item."""
    spare = coded.n_rows // _ENOUGH_ROWS
    rater_step = _power_of_two(min(spare, len(coded.ids["rater"]) // _ENOUGH_RATERS))
    item_step = _power_of_two(min(spare // rater_step, len(coded.ids["item"]) // _ENOUGH_ITEMS))
    if rater_step == item_step == 1:
        return coded
    chunks = []
    for chunk in coded.chunks:
        is_chosen = chunk.codes["rater"] & (rater_step - 1) == 0
        rows = np.flatnonzero(is_chosen if chunk.run_lengths is None else np.repeat(is_chosen, chunk.run_lengths))
        chunks.append(chunk.take(rows[chunk.codes["item"][rows] & (item_step - 1) == 0]))
    return CodedRatings(chunks, coded.ids)


def _power_of_two(most: int) -> int:
    return 1 << max(most.bit_length() - 1, 0)


def _explaining_headers(table: Table, layout: Layout, options: ReadingOptions) -> list[str]:
    """List the unused columns that tell the repeats in the first rows apart, or all of them if those have none."""
    unused = sorted(set(NamedColumns.of(table, options).free) - {*layout.columns, *table.faulty})
    ids = [table.peek(at) for columns in layout.ids.values() for at in columns]
    pairs = list(zip(*(map(str, column) for column in ids), strict=True))
    n_repeated, likelihood = _n_repeated(pairs), {}
    for at in unused:
        cells, header = list(map(str, table.peek(at))), table.headers[at]
        n_told_apart = _n_repeated(pair for pair, _ in set(zip(pairs, cells, strict=False)))
        if header and not is_metadata(header) and 2 * n_told_apart >= n_repeated:
            likelihood[header] = (not is_context(header), -n_told_apart, len(set(cells)))
    return sorted(likelihood, key=likelihood.__getitem__)


def _n_repeated(values: Iterable[Hashable]) -> int:
    return sum(n > 1 for n in Counter(values).values())
